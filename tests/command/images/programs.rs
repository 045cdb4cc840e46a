//! With docker-registry, skopeo, containerd and kubeadm. The last two run in a network namespace
//! that has only loopback.

use std::cell::Cell;
use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::time::Instant;

use super::{
    MIRROR, PIN, Publisher, Running, VERIFY, blob, containerd_config, lock, mirrored, pinned, serve,
};
use crate::support::*;

/// The password is `p@ss`.
const HTPASSWD: &str = "user:$2b$04$7bWk.cTINGb.Yl7gYAB/Wu6GrLp1VBbplw96n7h/xKGniak6QfB2e";

/// Returns its host and port too. A guarded one has TLS, from `cert.pem`, and wants a password.
fn registry(world: &World, storage: &str, is_guarded: bool) -> (Running, String) {
    let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut config = format!(
        "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {storage}}}}}\nhttp:\n  addr: {host}\n"
    );
    if is_guarded {
        let made = self_signed(short_lived(&["127.0.0.1"]));
        world.write("cert.pem", made.cert.pem());
        world.write("key.pem", made.signing_key.serialize_pem());
        world.write("htpasswd", HTPASSWD);
        config += "  tls: {certificate: cert.pem, key: key.pem}\nauth: {htpasswd: {realm: test, path: htpasswd}}\n";
    }
    world.write("registry.yml", config);
    let log = File::create(world.path(&format!("{storage}.log"))).unwrap();
    let child = world
        .isolated("docker-registry")
        .args(["serve", "registry.yml"])
        .stderr(log.try_clone().unwrap())
        .stdout(log)
        .spawn();
    let running = Running(child.unwrap());
    wait_until(|| TcpStream::connect(&host).is_ok());
    (running, host)
}

/// The digest of what skopeo finds, which it has copied for amd64 too.
fn pulled(world: &World, image: &str) -> String {
    let script = format!(
        "skopeo --insecure-policy --override-arch amd64 copy -q --src-tls-verify=false {image} dir:$(mktemp -dp .)
         skopeo inspect --raw --tls-verify=false {image} | sha256sum"
    );
    format!("sha256:{}", &world.shell(&script).finish().exits(0).stdout[..64])
}

fn has_programs() -> bool {
    has_program("docker-registry") && has_program("skopeo")
}

#[test]
fn a_guarded_registry_is_a_source_and_a_target() {
    if !has_programs() {
        return;
    }
    let site = pinned();
    let (_registry, host) = registry(&site, "storage", true);
    let mirror = format!(
        "mirror --lock kubesum.lock --from $SITE/nothing --from https://{host} --ca-file cert.pem -o m"
    );
    site.run_on_site("mirror 1.80 --kind client --platform linux/amd64 -o m").exits(0);
    site.run(&mirror).exits(3).says("401");
    site.run(&format!("push m {host}/k8s --ca-file cert.pem")).exits(1).hides("pushed");
    site.write(
        "home/.docker/config.json",
        format!(r#"{{"auths": {{"{host}": {{"auth": "dXNlcjpwQHNz"}}}}}}"#),
    );
    site.run(&mirror).exits(0);
    site.run(VERIFY).exits(0);
    site.run(&format!("push m {host}/k8s --ca-file cert.pem")).exits(0).says("is believed");
    site.remove("home/.docker");
    site.run(&format!("push m {host}/other --ca-file cert.pem")).exits(3).says("docker login");
    site.run(&format!("push m https://user:p%40ss@{host}/other --ca-file cert.pem -v"))
        .exits(0)
        .hides("p%40ss");
    site.run(&format!("push https://user:p%40ss@{host}/other m")).exits(2).hides("p%40ss");
}

#[test]
fn a_push_keeps_digests_where_it_can_and_sends_each_blob_once() {
    if !has_programs() {
        return;
    }
    let site = mirrored();
    let (_registry, host) = registry(&site, "target", false);
    let push = |flags: &str| {
        site.run(&format!("push m http://{host}/a/b --lock kubesum.lock {flags}")).exits(0)
    };
    push("--dry-run").says("would push 7");
    assert_eq!(site.files("target"), [""; 0]);
    let json =
        push("--format json").says("the mirror has only linux/amd64").hides("believed").json();
    let found = pulled(&site, &format!("docker://{host}/a/b/coredns:v1.12.1"));
    assert!(
        found != site.digests["coredns/coredns:v1.12.1"]
            && json["artifacts"][0]["actual"] == found[7..]
    );
    let uploads = || {
        site.text("target.log")
            .lines()
            .filter(|line| line.contains("\"PUT /v2/") && line.contains("/uploads/"))
            .count()
    };
    assert_eq!(uploads(), 7 * 2 + 1);
    assert_eq!(push("--format json").json()["changed"], false);

    lock(&site, "1.80 --kind node --platform linux/arm64 --images").exits(0);
    site.run(MIRROR).exits(0);
    push("").says(&format!("has moved from {found}")).hides("has only");
    assert_eq!(uploads(), 2 * (7 * 2 + 1));
    for (image, digest) in &site.digests {
        assert_eq!(
            &pulled(
                &site,
                &format!("docker://{host}/a/b/{}", image.trim_start_matches("coredns/"))
            ),
            digest
        );
    }
    // The mirror's own lock does not narrow what it has, and a dry run misses a layer.
    let own = site.text("m/kubesum.lock");
    site.write("m/kubesum.lock", own.replace("linux/amd64,linux/arm64", "linux/arm64"));
    assert_eq!(push("--format json").json()["changed"], false);
    site.write("m/kubesum.lock", own);
    site.remove(&blob(&site.layers["base arm64"]));
    site.run(&format!("push m http://{host}/c --dry-run")).exits(1);
    site.run(MIRROR).exits(0);
    // What was pushed is a source again, under kubeadm's names.
    site.run(&format!("mirror --lock kubesum.lock --from http://{host}/a/b --from m -o copy -v"))
        .exits(0)
        .says("/v2/a/b/coredns/blobs/");
    assert_eq!(site.contents("copy"), site.contents("m"));
}

#[test]
fn a_wrong_blob_is_never_sent_whole_and_its_image_gets_no_tag() {
    if !has_programs() {
        return;
    }
    let site = mirrored();
    let ((_registry, host), layer) =
        (registry(&site, "target", false), &site.layers["pause:3.10.1 amd64"]);
    let push = || site.run(&format!("push m http://{host} --lock kubesum.lock --format json"));
    site.corrupt(&blob(layer));
    assert_eq!(
        push().exits(1).failures(),
        [format!("mismatch {}", &layer[7..]), "mismatch registry.k8s.io/pause:3.10.1".to_owned()]
    );
    assert!(!site.text("target.log").contains("digest invalid"));
    let tags = || site.files("target").iter().filter(|file| file.ends_with("current/link")).count();
    assert_eq!(tags(), 6);
    site.run(MIRROR).exits(0);
    push().exits(0);
    assert_eq!(tags(), 7);

    site.replace_in("m/kubesum.lock", &site.digests["pause:3.10.1"], &site.digests["etcd:3.6.5-0"]);
    site.run(&format!("push m http://{host} --image-digests images.yaml")).exits(1);
    site.run_on_site(&format!("push m http://{host}")).exits(2).says("--image-digests");
}

#[test]
fn a_push_can_be_killed_at_any_moment() {
    if !has_programs() {
        return;
    }
    let mut site = Publisher::new();
    for (image, size) in [("big:1", 2 << 20), ("small:1", 3000)] {
        site.image(image, size);
        lock(&site, &format!("--image registry.k8s.io/{image}")).exits(0);
    }
    site.run(MIRROR).exits(0);
    let ((_registry, host), round) = (registry(&site, "target", false), Cell::new(0));
    let push =
        || site.command(&format!("push m http://{host}/{} --lock kubesum.lock", round.get()));
    let tags = || {
        let folder = format!("target/docker/registry/v2/repositories/{}", round.get());
        let links = site.files(&folder).into_iter().filter(|file| file.ends_with("current/link"));
        links.map(|link| site.text(&format!("{folder}/{link}"))).collect::<Vec<_>>()
    };
    let (start, right) = (Instant::now(), Vec::from_iter(site.digests.values().cloned()));
    push().finish().exits(0);

    let into_a_new_project = || {
        round.set(round.get() + 1);
        push()
    };
    kill_a_hundred_times(start.elapsed(), into_a_new_project, || {
        assert!(tags().iter().all(|digest| right.contains(digest)));
        push().finish().exits(0);
        assert_eq!(tags(), right);
    });
    assert_eq!(pulled(&site, &format!("docker://{host}/{}/big:1", round.get())), right[0]);
}

#[test]
fn skopeo_reads_the_layout_and_pulls_from_the_server() {
    if !has_programs() {
        return;
    }
    let site = mirrored();
    let image = "kube-proxy:v1.80.0";
    assert_eq!(
        pulled(&site, &format!("oci:m/images:registry.k8s.io/{image}")),
        site.digests[image]
    );
    let (_server, url) = serve(&site, "");
    for image in [image, "pause:3.10.1"] {
        assert_eq!(
            pulled(&site, &format!("{}/{image}", url.replace("http", "docker"))),
            site.digests[image]
        );
    }
}

#[test]
fn kubeadm_pulls_all_seven_through_containerd_from_a_served_mirror() {
    let Some(programs) = std::env::var_os("KUBESUM_TEST_EXECUTABLES") else {
        return skipped("KUBESUM_TEST_EXECUTABLES names no folder with a real kubeadm");
    };
    if !has_program("containerd") || !rustix::process::geteuid().is_root() {
        return skipped("a test needs containerd and root");
    }
    let mut site = Publisher::new();
    site.release("v1.34.3");
    lock(
        &site,
        &format!(
            "1.34.3 {}",
            PIN.replace("linux/amd64", "linux/amd64,linux/arm64").replace("client", "node")
        ),
    )
    .exits(0);
    site.run(MIRROR).exits(0);
    site.write("containerd.toml", containerd_config(&site));
    site.write(
        "inside.sh",
        r#"ip link set lo up; mount -t tmpfs none /run
        kubesum serve m >settings & server=$!
        containerd --config containerd.toml 2>containerd.log & runtime=$!
        trap 'kill $server $runtime; wait' EXIT
        for _ in {1..300}; do grep -q capabilities settings && grep -q 'successfully booted' containerd.log && break; sleep 0.1; done
        # Exactly what the server says to use.
        mkdir -p certs.d/127.0.0.1:8080; sed '1,/^each hold/d' settings >certs.d/127.0.0.1:8080/hosts.toml
        "$PROGRAMS/kubeadm" config images pull --kubernetes-version v1.34.3 --cri-socket unix:///run/socket $(sed -n 's/^kubeadm: *//p' settings)
        ctr -a /run/socket -n k8s.io images list
        tar -C m/images -cf images.tar .
        ctr -a /run/socket -n imported images import --snapshotter native images.tar
        ctr -a /run/socket -n imported images list"#,
    );
    let run = site
        .shell("unshare -n -m bash -euo pipefail inside.sh")
        .env("PROGRAMS", programs)
        .env_remove("HTTPS_PROXY")
        .finish()
        .exits(0);
    assert_eq!(run.stdout.matches("Pulled 127.0.0.1:8080/").count(), 7, "{run:?}");
    for (image, digest) in &site.digests {
        for name in [
            format!("127.0.0.1:8080/{} ", image.trim_start_matches("coredns/")),
            format!("registry.k8s.io/{image} "),
        ] {
            assert!(
                run.stdout.lines().any(|line| line.starts_with(&name) && line.contains(digest)),
                "{name}: {run:?}"
            );
        }
    }
}
