//! TLS, proxies, redirects and credentials.

use crate::support::*;

const FETCH: &str = "fetch 1.80.0 --platform linux/amd64 -o out --changelog site";
const SECRET: &str = "s3cret";

fn with_tls() -> (World, Server) {
    let (world, _) = World::with_one_file(300_000);
    let (tls, certificate) = Server::start_tls(&world.path("site"));
    world.write("ca.pem", certificate);
    (world, tls)
}

#[test]
fn an_authority_is_trusted_only_when_named() {
    let (world, tls) = with_tls();
    let fetch = format!("{FETCH} --from {}", tls.url);
    world.run(&fetch).exits(3).says("certificate").says("--ca-file").hides("trying again");
    world.run(&format!("{fetch} --ca-file site/CHANGELOG-1.80.md")).exits(2).says("no certificate");
    world.run(&format!("{fetch} --ca-file ca.pem")).exits(0);
    world.remove("out");
    world.command(&fetch).env("SSL_CERT_FILE", "ca.pem").finish().exits(0);
    world.write("windows.pem", utf16(&world.text("ca.pem")));
    world.run(&format!("list 1.80 --changelog {}/ --ca-file windows.pem", tls.url)).exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_machine_without_roots_can_do_all_but_unnamed_tls() {
    let (world, tls) = with_tls();
    world.write("none.pem", "");
    let fetch = |flags: &str| {
        let _ = std::fs::remove_dir_all(world.path("out"));
        let mut command = world.command(&format!("{FETCH} {flags}"));
        command
            .env("SSL_CERT_FILE", "none.pem")
            .env("SSL_CERT_DIR", "home")
            .env("HTTP_PROXY", &world.server.url)
            .finish()
    };
    for from in ["site", "$SITE", "http://origin.test", &format!("{} --ca-file ca.pem", tls.url)] {
        fetch(&format!("--from {from}")).exits(0);
    }
    fetch(&format!("--from {}", tls.url)).exits(3).says("no root certificates");
}

#[test]
fn proxies_carry_everything_but_loopback() {
    let (world, tls) = with_tls();
    let proxy = Server::start(&world.path("site"));
    let fetch = |from: &str, no_proxy: &str| {
        let _ = std::fs::remove_dir_all(world.path("out"));
        proxy.behave_well();
        let url = proxy.url.replace("://", &format!("://user:{SECRET}@"));
        let mut command =
            world.command(&format!("{FETCH} -v --retries 0 --ca-file ca.pem --from {from}"));
        command
            .env("HTTP_PROXY", &url)
            .env("HTTPS_PROXY", &url)
            .env("NO_PROXY", no_proxy)
            .finish()
            .exits(0)
            .hides(SECRET);
        proxy.requests()
    };
    assert!(
        fetch("http://origin.test", "other.test")[0]
            .target
            .starts_with("http://origin.test/release/")
    );
    let tunnel = &fetch(&format!("https://origin.test:{}", tls.port), "")[0];
    assert_eq!(tunnel.target, format!("origin.test:{}", tls.port));
    assert!(tunnel.header("proxy-authorization").is_some());
    assert!(fetch("$SITE", "").is_empty());

    // This address reaches the server on loopback, but does not look like loopback to kubesum.
    #[cfg(target_os = "linux")]
    {
        let disguised = format!("http://[::ffff:127.0.0.1]:{}", world.server.port);
        assert_eq!(fetch(&disguised, "").len(), 1);
        if std::net::TcpStream::connect(&disguised["http://".len()..]).is_ok() {
            assert!(fetch(&disguised, "::ffff:127.0.0.1").is_empty());
        } else {
            skipped("the test of NO_PROXY needs IPv6");
        }
    }
}

#[test]
fn redirects_are_followed_but_never_out_of_tls() {
    let (world, tls) = with_tls();
    let (secure, plain) = (tls.url.clone(), world.server.url.clone());
    world.server.behave(move |request, _| Reply::redirect(format!("{secure}{}", request.path)));
    world.run(&format!("{FETCH} --ca-file ca.pem")).exits(0);

    world.remove("out");
    world.server.behave_well();
    tls.behave(move |request, _| {
        Reply::redirect(format!("{plain}{}?signature={SECRET}", request.path))
    });
    world
        .run(&format!("{FETCH} --ca-file ca.pem --from {}", tls.url))
        .exits(3)
        .says("HTTPS to plain HTTP")
        .hides(SECRET);
    assert_eq!((tls.requests().len(), world.server.requests().len()), (1, 0));
}

#[test]
fn credentials_go_to_their_origin_alone() {
    let (world, _) = World::with_one_file(1000);
    let other = Server::start(&world.path("site"));
    let with_password = world.server.url.replace("://", &format!("://user:{SECRET}@"));
    for (from, expected) in
        [(&with_password, "Basic dXNlcjpzM2NyZXQ="), (&world.server.url, "Bearer s3cret")]
    {
        let (here, elsewhere) = (world.server.url.clone(), other.url.clone());
        world.server.behave(move |request, _| match request.path.strip_prefix("/moved") {
            None => Reply::redirect(format!("{here}/moved{}", request.path)),
            Some(path) => Reply::redirect(format!("{elsewhere}{path}")),
        });
        world
            .command(&format!("{FETCH} -v --from {from}?signature={SECRET}"))
            .env("KUBESUM_TOKEN", SECRET)
            .finish()
            .exits(0)
            .hides(SECRET);
        assert!(
            world.server.requests()[0].target.ends_with(&format!("{CLIENT}?signature={SECRET}"))
        );
        assert_eq!(
            world
                .server
                .requests()
                .iter()
                .map(|r| r.header("authorization").unwrap())
                .collect::<Vec<_>>(),
            [expected; 2]
        );
        world.remove("out");
    }

    // Nor does the token go to a second mirror, a changelog, or the URLs in one.
    world.server.behave(
        |request, reply| if request.path.ends_with(".md") { reply } else { Reply::status(401) },
    );
    let arguments = format!("{FETCH} --changelog $SITE/ --from $SITE --from {}", other.url);
    world.command(&arguments).env("KUBESUM_TOKEN", SECRET).finish().exits(0);
    assert_eq!(world.server.requests()[0].header("authorization"), None);
    assert_eq!(other.requests().len(), 3);
    assert!(
        !format!("{:?}", other.requests()).contains(SECRET)
            && other.requests().iter().all(|r| r.header("authorization").is_none())
    );
    world.remove("out");
    world.server.behave_well();
    world.command(FETCH).env("KUBESUM_TOKEN", SECRET).finish().exits(0);
    assert_eq!(world.server.requests()[0].header("authorization"), None);
}

#[test]
fn secrets_are_never_printed_or_stored() {
    let world = World::with(&["v1.80.0"]);
    let base = world.server.url.replace("://", &format!("://user:{SECRET}@"));
    let signed = format!("{base}/?signature={SECRET}");
    world.run(&format!("mirror 1.80 -o out -v --format json --changelog {signed} --from {signed} --cache-dir out/cache")).exits(0).hides(SECRET);
    world.replace_in("site/CHANGELOG-1.80.md", &world.server.url, &base);
    world.run_on_site("lock 1.80 --lock out/own.lock --format json").exits(0).hides(SECRET);
    for file in world.files("out") {
        assert!(
            !file.contains(SECRET)
                && !String::from_utf8_lossy(&world.read(&format!("out/{file}"))).contains(SECRET),
            "{file}"
        );
    }

    for reply in [
        Reply::status(0),
        Reply::status(403),
        Reply::whole(SECRET),
        Reply::redirect(format!("ftp://{SECRET}")),
    ] {
        world.server.behave(move |_, _| reply.clone());
        for format in ["text", "json", "junit"] {
            assert_ne!(
                world
                    .run(&format!("{FETCH} -v --retries 0 --format {format} --from {signed}"))
                    .hides(SECRET)
                    .code,
                Some(0)
            );
        }
    }
    for mistake in [
        format!("fetch {signed}"),
        format!("fetch 1.80 --retries {signed}"),
        format!("fetch 1.80 --from http://u:{SECRET}@h:x/"),
    ] {
        world.run(&mistake).exits(2).hides(SECRET);
    }
    world
        .command("fetch --help")
        .env("KUBESUM_FROM", &signed)
        .env("KUBESUM_TOKEN", SECRET)
        .finish()
        .exits(0)
        .hides(SECRET);
}

#[test]
fn a_url_that_is_mistyped_or_misplaced_keeps_its_secret() {
    let (world, _) = World::with_one_file(10);
    let url = format!("https://bob:{SECRET}@origin.test/k?signature={SECRET}");
    for arguments in [
        format!("list --lock {url}"),
        format!("verify --sums {url}"),
        format!("verify {url}"),
        format!("{FETCH} --from https://{SECRET}/more@origin.test/k"),
        format!("{FETCH} --from https://bob:12/{SECRET}/4@origin.test/k"),
        format!("{FETCH} --from bob:{SECRET}@origin.test/k"),
    ] {
        world.run(&format!("{arguments} --offline")).exits(2).hides(SECRET);
    }
    let with_commas = format!(
        "{}?protocols=https,http&signature={SECRET}",
        world.server.url.replace("://", "://bob:a,b@")
    );
    world
        .command(&format!("{FETCH} -v"))
        .env("KUBESUM_FROM", format!("empty,{with_commas},./other"))
        .finish()
        .exits(0)
        .hides(SECRET);
    assert!(world.server.requests()[0].target.ends_with(&format!("https,http&signature={SECRET}")));
}
