use serde_json::json;

use super::{MIRROR, PIN, Publisher, SOURCES, VERIFY, blob, lock, mirrored, pinned};
use crate::support::*;

const INDEX: &str = "m/images/index.json";

fn failures(site: &Publisher) -> Vec<String> {
    site.run(&format!("{VERIFY} --format json")).exits(1).failures()
}

#[test]
fn every_manifest_and_the_chosen_blobs_are_fetched_once_byte_for_byte() {
    let site = pinned();
    site.server.behave_well();
    site.run(MIRROR).exits(0).says("registry.k8s.io/pause:3.10.1 (downloaded)");
    let blobs = site.files("m/images/blobs/sha256");
    // Of each: an index, two manifests, a config and a layer. And the base.
    assert_eq!((blobs.len(), site.server.paths().len()), (7 * 5 + 1, 7 * 5 + 2));
    blobs.iter().for_each(|hex| assert_eq!(&sha256(&site.read(&blob(hex))), hex));
    for (label, digest) in &site.layers {
        assert_eq!(site.path(&blob(digest)).exists(), label.ends_with("amd64"), "{label}");
    }
    let index: serde_json::Value = serde_json::from_slice(&site.read(INDEX)).unwrap();
    let name = "registry.k8s.io/coredns/coredns:v1.12.1";
    assert_eq!(
        index["manifests"][0]["annotations"],
        json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name})
    );

    let before = site.times("m");
    assert_eq!(
        site.run("mirror --lock kubesum.lock --offline -o m --format json").exits(0).json()["changed"],
        false
    );
    assert_eq!(site.times("m"), before);
    for arguments in [
        VERIFY,
        "verify m/images --lock kubesum.lock",
        &format!("verify m {SOURCES}"),
        "verify m --lock m/kubesum.lock",
    ] {
        site.run(arguments).exits(0).says("verified   registry.k8s.io/etcd:3.6.5-0");
    }
    site.run_on_site("verify m").exits(2).says("--image-digests");
    site.run("mirror --lock kubesum.lock --offline --from m -o copy").exits(0);
    assert_eq!(site.contents("copy"), site.contents("m"));
}

#[test]
fn the_audit_finds_each_kind_of_damage_and_a_run_repairs_it() {
    let site = mirrored();
    let (sound, layer, etcd) =
        (site.contents("m"), &site.layers["pause:3.10.1 amd64"], &site.digests["etcd:3.6.5-0"]);
    let repair = || {
        let run = site.run(MIRROR).exits(0);
        assert_eq!(site.contents("m"), sound);
        run
    };
    let both = |status, hex: &str, image| {
        vec![format!("{status} {}", &hex[7..]), format!("{status} registry.k8s.io/{image}")]
    };
    site.corrupt(&blob(layer));
    assert_eq!(failures(&site), both("mismatch", layer, "pause:3.10.1"));
    repair().says("was wrong, and is replaced");
    site.remove(&blob(layer));
    assert_eq!(failures(&site), both("missing", layer, "pause:3.10.1"));
    repair();
    // What only this index explains is not called a stranger.
    site.corrupt(&blob(etcd));
    assert_eq!(failures(&site), both("mismatch", etcd, "etcd:3.6.5-0"));
    repair();
    site.replace_in(INDEX, &site.digests["pause:3.10.1"], etcd);
    assert_eq!(failures(&site), ["mismatch index.json"]);
    repair().says("was wrong");
    site.replace_in(
        INDEX,
        "image.name\": \"registry.k8s.io/pause",
        "image.name\": \"registry.k8s.io/evil",
    );
    assert_eq!(failures(&site), ["mismatch index.json"]);
    repair();
    site.remove("m/images");
    assert_eq!(failures(&site).len(), 14);
    repair();
    site.write(&blob(&sha256(b"mine")), "mine");
    assert_eq!(failures(&site), [format!("unexpected {}", sha256(b"mine"))]);
}

#[test]
fn a_mirror_that_agrees_with_itself_is_not_believed() {
    let site = mirrored();
    let (pause, etcd) = (&site.digests["pause:3.10.1"], &site.digests["etcd:3.6.5-0"]);
    [INDEX, "m/kubesum.lock"].iter().for_each(|file| site.replace_in(file, pause, etcd));
    assert!(failures(&site).contains(&"mismatch registry.k8s.io/pause:3.10.1".to_owned()));
    site.run(&format!("verify m {SOURCES}")).exits(1);
    site.run(MIRROR).exits(1).says("nothing was changed");
    site.replace_in("m/kubesum.lock", "\"published\"", "\"given\"");
    site.run(&format!("verify m {SOURCES}")).exits(2).says("only a lock file");
}

#[test]
fn a_mirror_without_the_locks_images_lacks_them() {
    let site = pinned();
    site.run_on_site("mirror 1.80 --kind client --platform linux/amd64 -o m").exits(0);
    assert!(failures(&site).contains(&"missing registry.k8s.io/pause:3.10.1".to_owned()));
}

#[test]
fn a_removal_takes_only_the_blobs_that_nothing_else_needs() {
    let mut site = mirrored();
    site.release("v1.81.0");
    site.image("calico/node:v3", 10);
    lock(
        &site,
        &format!(
            "1.81 --remove 1.80 --image quay.example/calico/node:v3@{}",
            site.digests["calico/node:v3"]
        ),
    )
    .exits(0);
    site.run(&MIRROR.replace("-o m", "-o fresh")).exits(0);
    let (before, upgrade) = (site.contents("m"), format!("{MIRROR} --remove 1.80"));
    site.run(&format!("{upgrade} --dry-run"))
        .exits(0)
        .says("would download registry.k8s.io/kube-proxy:v1.81.0")
        .says("would remove m/images/blobs");
    assert_eq!(site.contents("m"), before);

    // While a new image is lacking, the old ones stay, and it is not named.
    let layer = site.layers["kube-proxy:v1.81.0 amd64"].clone();
    site.server.behave(move |request, reply| {
        if request.path.ends_with(&layer[7..]) { Reply::status(404) } else { reply }
    });
    site.run(&upgrade).exits(3);
    assert!(
        site.text(INDEX).contains("kube-proxy:v1.80.0")
            && !site.text(INDEX).contains("kube-proxy:v1.81.0")
    );
    assert_eq!(site.text("m/release/stable.txt"), "v1.80.0");
    site.server.behave_well();
    assert_eq!(site.run(&format!("{upgrade} -q")).exits(0).stderr, "");
    assert_eq!(site.contents("m"), site.contents("fresh"));

    lock(&site, "--remove quay.example/calico/node:v3").exits(0);
    site.run(MIRROR).exits(0).says("--remove quay.example/calico/node:v3");
    site.run(VERIFY).exits(1).says("unexpected quay.example/calico/node:v3");
    site.write("m/images/notes.txt", "mine");
    site.run(&format!("{MIRROR} --remove quay.example/calico/node:v3 --remove 1.81")).exits(0);
    assert_eq!(site.files("m"), ["images/notes.txt", "kubesum.lock"]);
}

#[test]
fn someone_elses_tags_are_not_dropped() {
    let site = mirrored();
    site.replace_in(INDEX, "registry.k8s.io/pause:3.10.1", "mine.example/pause:1");
    for _ in 0..2 {
        let before = site.contents("m");
        site.run(MIRROR).exits(2).says("index.json");
        assert_eq!(site.contents("m"), before);
        let _ = std::fs::remove_file(site.path("m/kubesum.lock"));
    }
}

#[test]
fn a_lock_of_only_images_is_mirrored_for_all_linux_or_fewer_platforms() {
    let mut site = Publisher::new();
    site.image("pause:3.10", 10);
    lock(&site, "--image registry.k8s.io/pause:3.10").exits(0);
    site.run(&format!("{MIRROR} --platform linux/arm64")).exits(0);
    site.run(&format!("{VERIFY} --platform linux/arm64")).exits(0);
    site.run(VERIFY).exits(1);
    site.run(MIRROR).exits(0);
    site.run(VERIFY).exits(0);
    assert_eq!(site.files("m/images/blobs").len(), 9);
}

#[test]
fn a_manifest_that_lies_or_is_too_large_is_refused() {
    let mut site = Publisher::new();
    let good = site.put("a", "config", b"{}");
    let with = |key: &str, value: serde_json::Value| {
        let mut config = good.clone();
        config[key] = value;
        json!({"schemaVersion": 2, "config": config, "layers": []})
    };
    for (document, code, words) in [
        (with("size", json!(1)), 1, "its size is not the 1 bytes"),
        (with("size", json!(3)), 1, "its size is not the 3 bytes"),
        (with("digest", json!("sha256:../../../../escaped")), 2, "no SHA-256"),
        (with("digest", json!(format!("sha512:{}", sha512(b"{}")))), 2, "no SHA-256"),
        (with("padding", json!("x".repeat(4 << 20))), 3, "limit of 4.0 MiB"),
        (json!({"schemaVersion": 2, "config": good, "manifests": []}), 2, "neither"),
        (json!({"schemaVersion": 2, "manifests": []}), 2, "nothing for Linux"),
    ] {
        site.tag("a:1", &document);
        lock(&site, &format!("--image a.example/a:1@{} --lock a.lock", site.digests["a:1"]))
            .exits(0);
        site.run("mirror --lock a.lock --from $SITE -o m").exits(code).says(words);
        assert!(!site.path(INDEX).exists() && !site.path("escaped").exists());
        ["a.lock", "m"].iter().for_each(|path| site.remove(path));
    }
    site.release("v1.80.0");
    lock(&site, &format!("1.80 {PIN}")).exits(0);
    site.corrupt(&format!("site/v2/pause/blobs/{}", site.layers["pause:3.10.1 amd64"]));
    site.run(MIRROR).exits(1);
    assert!(!site.path(&blob(&site.layers["pause:3.10.1 amd64"])).exists());
}

#[test]
fn an_image_without_an_index_must_be_for_a_chosen_platform() {
    let mut site = Publisher::new();
    let config = site.put("a", "config", br#"{"os": "linux", "architecture": "amd64"}"#);
    site.tag("a:1", &json!({"schemaVersion": 2, "config": config, "layers": []}));
    let pin = |platform| {
        lock(&site, &format!("--image a.example/a:1@{} --platform {platform}", site.digests["a:1"]))
            .exits(0)
    };
    pin("linux/arm64");
    site.run(MIRROR).exits(2).says("it is for `linux/amd64`");
    site.run(VERIFY).exits(2);
    pin("linux/amd64");
    site.run(MIRROR).exits(0).says("nothing for linux/arm64");
}

#[test]
fn a_tag_moves_only_when_its_new_image_is_whole_and_leaves_nothing_behind() {
    let mut site = Publisher::new();
    let pin = |site: &mut Publisher, size| {
        site.image("a:1", size);
        lock(
            site,
            &format!("--remove a.example/a:1 --image a.example/a:1@{}", site.digests["a:1"]),
        )
        .exits(0);
    };
    pin(&mut site, 1);
    site.run(MIRROR).exits(0);
    site.run(&format!("{MIRROR} --remove a.example/a:1")).exits(0).says("still pins it");
    let (before, old) = (site.contents("m"), site.digests["a:1"].clone());
    pin(&mut site, 2);
    site.run("mirror --lock kubesum.lock --offline --remove a.example/a:1 -o m").exits(3);
    assert_eq!(site.contents("m"), before);

    site.remove(&blob(&old));
    site.run(&format!("{MIRROR} --remove a.example/a:1")).exits(0);
    site.run(&MIRROR.replace("-o m", "-o fresh")).exits(0);
    assert_eq!(site.contents("m"), site.contents("fresh"));
}

#[test]
fn a_tag_that_the_user_gave_a_pinned_image_is_not_dropped() {
    let site = mirrored();
    let mut index: serde_json::Value =
        serde_json::from_slice(&site.read("m/images/index.json")).unwrap();
    let mut own = index["manifests"][0].clone();
    own["annotations"] = serde_json::json!({"org.opencontainers.image.ref.name": "mine"});
    index["manifests"].as_array_mut().unwrap().push(own);
    site.write("m/images/index.json", index.to_string());
    site.run(MIRROR).exits(2).says("index.json");
    assert_eq!(site.read("m/images/index.json"), index.to_string().as_bytes());
}
