//! Proxies, as the environment names them.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use super::{SECRET, fetch};
use crate::support::*;

#[test]
fn a_proxy_variable_that_does_not_parse_is_an_error() {
    let (world, _) = World::with_one_file(1000);
    let host = world.server.url.trim_start_matches("http://");
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "all_proxy"] {
        for value in [
            "http://u:SECRET^@HOST",
            "u:SECRET word@HOST",
            "http://u:1/SECRET@HOST",
            "http://u:1#SECRET@HOST",
            "ftp://HOST",
            "http://HOST:port",
        ] {
            let value = value.replace("SECRET", SECRET).replace("HOST", host);
            fetch(&world, "-v", &[(name, &value)])
                .exits(2)
                .says(name)
                .hides(SECRET)
                .hides("trying again");
        }
    }
    assert_eq!(world.server.paths(), [""; 0]);
    fetch(&world, "--from site", &[("HTTP_PROXY", "ftp://unused")]).exits(0);
    fetch(&world, "--from http://origin.test", &[("HTTP_PROXY", &format!("u:{SECRET}%5E@{host}"))])
        .exits(0);
    assert_eq!(
        world.server.requests()[0].header("proxy-authorization"),
        Some("Basic dTpzM2NyZXRe")
    );
}

#[cfg(unix)]
#[test]
fn an_empty_variable_does_not_hide_its_other_spelling() {
    let (world, _) = World::with_one_file(1000);
    let (tls, certificate) = Server::start_tls(&world.path("site"));
    world.write("ca.pem", certificate);
    let flags = format!("--from https://origin.test:{} --ca-file ca.pem --retries 0", tls.port);
    for other in ["https_proxy", "ALL_PROXY"] {
        fetch(&world, &flags, &[("HTTPS_PROXY", ""), (other, &world.server.url)]).exits(0);
    }
}

#[test]
fn a_proxys_refusal_is_named_and_only_its_outage_is_retried() {
    let (world, _) = World::with_one_file(1000);
    for scheme in ["http", "https"] {
        for status in [403, 407, 502] {
            world.server.behave(move |_, _| Reply::status(status));
            let flags = format!("--from {scheme}://origin.test:8 --retries 1 --format json");
            let run = fetch(&world, &flags, &[("HTTP_PROXY", &world.server.url)])
                .exits(3)
                .says(&status.to_string());
            assert_eq!(run.stderr.contains("trying again"), status == 502, "{run:?}");
            assert_eq!(run.json()["error"]["retryable"], status == 502);
            assert!(
                status == 502
                    || run.json()["artifacts"][0]["notes"][0]
                        .as_str()
                        .unwrap()
                        .contains("the proxy")
            );
        }
    }
}

/// A SOCKS5 proxy that wants a password, and tells what it was sent. Every host is loopback to it.
fn socks_proxy() -> (u16, mpsc::Receiver<String>) {
    let (listener, (log, heard)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        let take = |client: &mut TcpStream, length: usize| {
            let mut bytes = vec![0; length];
            client.read_exact(&mut bytes).map(|()| bytes).unwrap()
        };
        let counted = |client: &mut TcpStream, skip: usize| {
            let length = take(client, skip + 1)[skip];
            String::from_utf8_lossy(&take(client, length.into())).into_owned()
        };
        counted(&mut client, 1);
        client.write_all(&[5, 2]).unwrap();
        let (user, password) = (counted(&mut client, 1), counted(&mut client, 0));
        client.write_all(&[1, 0]).unwrap();
        let (host, port) = (counted(&mut client, 4), take(&mut client, 2));
        log.send(format!("{user}:{password}@{host}")).unwrap();
        let mut origin =
            TcpStream::connect(("127.0.0.1", u16::from_be_bytes([port[0], port[1]]))).unwrap();
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        let (mut up, mut down) = (client.try_clone().unwrap(), origin.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut up, &mut down));
        let _ = std::io::copy(&mut origin, &mut client);
    });
    (port, heard)
}

#[test]
fn a_socks_proxy_carries_plain_and_secure_downloads() {
    let (world, _) = World::with_one_file(300_000);
    let (tls, certificate) = Server::start_tls(&world.path("site"));
    world.write("ca.pem", certificate);
    for (scheme, port) in [("http", world.server.port), ("https", tls.port)] {
        let (proxy, heard) = socks_proxy();
        let variables = [
            ("HTTPS_PROXY", ""),
            ("ALL_PROXY", &format!("socks5h://bob:{SECRET}@127.0.0.1:{proxy}")),
        ];
        fetch(
            &world,
            &format!("-v --from {scheme}://origin.test:{port} --ca-file ca.pem"),
            &variables,
        )
        .exits(0)
        .hides(SECRET);
        assert_eq!(heard.try_recv().unwrap(), format!("bob:{SECRET}@origin.test"));
    }
}
