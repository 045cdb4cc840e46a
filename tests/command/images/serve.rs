use std::io::{Read, Write};
use std::net::TcpStream;

use super::{MIRROR, Publisher, lock, mirrored, serve};
use crate::support::*;

fn send(url: &str, request: &str, header: &str) -> TcpStream {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    write!(stream, "{request} HTTP/1.1\r\nHost: h\r\nConnection: close\r\n{header}\r\n").unwrap();
    stream
}

/// The status, the head in lower case, and the body.
fn receive(mut stream: impl Read) -> (u16, String, Vec<u8>) {
    let mut all = Vec::new();
    stream.read_to_end(&mut all).unwrap();
    let end = all.windows(4).position(|four| four == b"\r\n\r\n").unwrap();
    let head = String::from_utf8_lossy(&all[..end]).to_lowercase();
    (head[9..12].parse().unwrap(), head, all.split_off(end + 4))
}

fn get(url: &str, path: &str) -> (u16, String, Vec<u8>) {
    receive(send(url, &format!("GET {path}"), ""))
}

#[test]
fn every_file_of_the_mirror_is_served_whole_or_in_part() {
    let site = mirrored();
    let (_server, url) = serve(&site, "");
    for file in site.files("m") {
        assert!(get(&url, &format!("/{file}")).2 == site.read(&format!("m/{file}")), "{file}");
    }
    let (path, bytes) = (format!("/release/v1.80.0/{CLIENT}"), site.published("v1.80.0", CLIENT));
    let (status, head, body) = receive(send(&url, &format!("HEAD {path}"), ""));
    assert!(
        status == 200
            && head.contains(&format!("content-length: {}", bytes.len()))
            && body.is_empty()
    );
    for (range, status, part) in [
        ("5-9", 206, &bytes[5..10]),
        ("7-99999999", 206, &bytes[7..]),
        ("-3", 206, &bytes[bytes.len() - 3..]),
        ("99999999-", 416, &[]),
        ("0-1,5-6", 200, &bytes),
    ] {
        let (found, _, body) =
            receive(send(&url, &format!("GET {path}"), &format!("Range: bytes={range}\r\n")));
        assert!((found, &body[..]) == (status, part), "{range}");
    }
    site.run(&format!("mirror --lock kubesum.lock --from {url} -o copy")).exits(0);
    assert_eq!(site.contents("copy"), site.contents("m"));
}

#[test]
fn tags_are_listed_in_order_and_in_pages() {
    let mut site = mirrored();
    site.image("pause:3.6", 1);
    lock(&site, "--image registry.k8s.io/pause:3.6").exits(0);
    site.run(MIRROR).exits(0);
    let (_server, url) = serve(&site, "");
    for (query, tags) in
        [("", r#""3.10.1","3.6""#), ("?n=1", r#""3.10.1""#), ("?last=3.10.1", r#""3.6""#)]
    {
        let body = String::from_utf8(get(&url, &format!("/v2/pause/tags/list{query}")).2).unwrap();
        assert_eq!(body, format!(r#"{{"name":"pause","tags":[{tags}]}}"#));
    }
    assert_eq!(get(&url, "/v2/other/tags/list").0, 404);
}

#[test]
fn an_image_answers_to_its_names_with_its_own_media_type() {
    let mut site = mirrored();
    let (_server, url) = serve(&site, "");
    assert_eq!(get(&url, "/v2/").0, 200);
    assert_eq!(get(&url, "/v2/pause/manifests/3.10.1?ns=other.example").0, 404);
    assert_eq!(get(&url, "/v2/pause/manifests/3.10.1?ns=h").0, 200);
    site.image("pause:other", 1);
    lock(&site, &format!("--image other.example/pause:3.10.1@{}", site.digests["pause:other"]))
        .exits(0);
    site.run(MIRROR).exits(0);
    assert!(get(&url, "/v2/pause/manifests/3.10.1").1.contains(&site.digests["pause:3.10.1"]));
    for (name, image, media_type) in [
        ("coredns", "coredns/coredns:v1.12.1", "oci.image.index.v1+json"),
        ("coredns/coredns", "coredns/coredns:v1.12.1", "oci.image.index.v1+json"),
        ("pause", "pause:3.10.1", "docker.distribution.manifest.list.v2+json"),
    ] {
        let digest = &site.digests[image];
        for wanted in [image.split(':').nth(1).unwrap(), digest, &digest.replace(':', "%3A")] {
            let (_, head, body) =
                get(&url, &format!("/v2/{name}/manifests/{wanted}?ns=registry.k8s.io"));
            assert!(
                head.contains(media_type)
                    && head.contains(&format!("docker-content-digest: {digest}"))
                    && sha256(&body) == digest[7..],
                "{head}"
            );
        }
    }
}

#[test]
fn two_registries_images_of_one_name_are_never_mixed_up() {
    let mut site = Publisher::new();
    let digests = [("a", 1), ("b", 2)].map(|(host, size)| {
        site.image("app:1", size);
        lock(&site, &format!("--image {host}.example/app:1@{}", site.digests["app:1"])).exits(0);
        site.digests["app:1"].clone()
    });
    site.run(MIRROR).exits(0);
    let (_server, url) = serve(&site, "");
    assert_eq!(get(&url, "/v2/app/manifests/1").0, 404);
    assert!(get(&url, "/v2/app/manifests/1?ns=a.example").1.contains(&digests[0]));
    assert!(get(&url, "/v2/b.example/app/manifests/1").1.contains(&digests[1]));
    site.run("push m $SITE").exits(2).says("the same name");
}

#[test]
fn nothing_else_is_served_and_nothing_is_written() {
    let site = mirrored();
    let (stray, bin) = (sha256(b"mine"), "release/v1.80.0/bin/linux/amd64");
    let strangers = [
        "notes.txt".to_owned(),
        "release/v1.80.0/.a.0.kubesum-partial".to_owned(),
        format!("{bin}/kubelet"),
        format!("images/blobs/sha256/{stray}"),
        "release/stable-1.2.txt".to_owned(),
    ];
    strangers.iter().for_each(|file| site.write(&format!("m/{file}"), "mine"));
    site.write("outside/kubectl", "mine");
    site.remove(&format!("m/release/v1.80.0/{CLIENT}"));
    site.link(&format!("m/release/v1.80.0/{CLIENT}"), "outside/kubectl");
    site.remove(&format!("m/{bin}/kubectl"));
    let (_server, url) = serve(&site, "");
    let others = [
        "",
        "release",
        "../images.yaml",
        "release/%2e%2e/%2e%2e/images.yaml",
        "v2/pause/manifests/..%2f..%2findex.json",
        "v2/pause/manifests/3.9",
    ]
    .map(str::to_owned);
    let more = [
        format!("release/v1.80.0/{CLIENT}"),
        format!("v2/pause/blobs/sha256:{stray}"),
        format!("v2/pause/blobs/{}", site.layers["etcd:3.6.5-0 amd64"]),
    ];
    for path in strangers.iter().chain(&others).chain(&more) {
        assert_eq!(get(&url, &format!("/{path}")).0, 404, "{path}");
    }
    site.remove(&format!("m/{bin}"));
    site.link(&format!("m/{bin}"), "outside");
    assert_eq!(get(&url, &format!("/{bin}/kubectl")).0, 404);
    for request in
        ["PUT /v2/pause/manifests/3.10.1", "POST /v2/pause/blobs/uploads/", "DELETE /kubesum.lock"]
    {
        assert_eq!(receive(send(&url, request, "")).0, 405);
    }
    site.run("serve outside --listen 127.0.0.1:0").exits(2).says("kubesum.lock");
    site.run(&format!("serve m --listen {}", url.trim_start_matches("http://")))
        .exits(3)
        .says("--listen");
}

#[test]
fn an_update_is_seen_without_a_restart() {
    let mut site = mirrored();
    let (_server, url) = serve(&site, "");
    let statuses = || {
        ["v1.80.0", "v1.81.0"].map(|tag| get(&url, &format!("/v2/kube-proxy/manifests/{tag}")).0)
    };
    assert_eq!(statuses(), [200, 404]);
    site.release("v1.81.0");
    lock(&site, "1.81 --remove 1.80").exits(0);
    site.run(&format!("{MIRROR} --remove 1.80")).exits(0);
    assert_eq!((statuses(), get(&url, "/release/stable.txt").2), ([404, 200], b"v1.81.0".to_vec()));
}

#[test]
fn it_speaks_tls_with_a_certificate() {
    let site = mirrored();
    let made = self_signed(short_lived(&["127.0.0.1"]));
    site.write("cert.pem", made.cert.pem());
    site.write("key.pem", made.signing_key.serialize_pem());
    let (_server, url) = serve(&site, "--tls-cert cert.pem --tls-key key.pem");
    assert!(url.starts_with("https://"));
    site.run(&format!("mirror --lock kubesum.lock --from {url} --ca-file cert.pem -o copy"))
        .exits(0);
    site.run("serve m --tls-cert cert.pem --tls-key cert.pem").exits(2).says("private key");
}

#[cfg(target_os = "linux")]
#[test]
fn two_hundred_clients_get_right_bytes_in_little_memory_and_sigterm_lets_one_finish() {
    let mut site = Publisher::new();
    site.image("big:1", 12 << 20);
    lock(&site, "--image registry.k8s.io/big:1 --platform linux/amd64").exits(0);
    site.run(MIRROR).exits(0);
    let (mut server, url) = serve(&site, "");
    let (request, right) = (
        format!("GET /v2/big/blobs/{}", site.layers["big:1 amd64"]),
        site.read(&super::blob(&site.layers["big:1 amd64"])),
    );
    let _idle: Vec<_> =
        (0..20).map(|_| TcpStream::connect(url.trim_start_matches("http://")).unwrap()).collect();
    // All have asked, and none reads until its turn.
    let mut slow: Vec<_> = (0..200).map(|_| send(&url, &request, "")).collect();
    slow.iter().for_each(|stream| assert_eq!(stream.peek(&mut [0]).unwrap(), 1));
    std::thread::sleep(std::time::Duration::from_millis(500));
    let last = slow.pop().unwrap();
    std::thread::scope(|scope| {
        for some in slow.chunks(25) {
            scope.spawn(|| some.iter().for_each(|stream| assert!(receive(stream).2 == right)));
        }
    });
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.0.id())).unwrap();
    let peak: u64 =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak < 128 << 10, "{peak} KiB");

    rustix::process::kill_process(
        rustix::process::Pid::from_child(&server.0),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    assert!(receive(last).2 == right);
    assert_eq!(server.0.wait().unwrap().code(), Some(0));
}
