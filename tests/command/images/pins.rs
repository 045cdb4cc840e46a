use super::{PIN, Publisher, lock, pinned};
use crate::support::*;

fn listed(site: &Publisher) -> Vec<String> {
    site.run("list --images --lock kubesum.lock")
        .exits(0)
        .stdout
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_seven_images_take_the_lists_digests_and_no_registry_is_asked() {
    let site = pinned();
    let right: Vec<_> = site
        .digests
        .iter()
        .map(|(image, digest)| format!("registry.k8s.io/{image}@{digest}"))
        .collect();
    assert_eq!((listed(&site), right.len()), (right, 7));
    assert_eq!(site.server.paths(), ["/release/v1.80.0/kubernetes-src.tar.gz"]);
    lock(&site, &format!("1.80 {PIN}")).exits(0).says("unchanged");
    let json = lock(&site, "--check --format json").exits(0).json();
    assert_eq!(
        json["artifacts"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|pin| pin["type"] == "image" && pin["status"] == "verified")
            .count(),
        7
    );

    site.run("fetch --lock kubesum.lock -o flat").exits(0);
    assert_eq!(site.files("flat"), [CLIENT]);
    site.run("verify flat --lock kubesum.lock").exits(0);
}

#[test]
fn images_follow_an_update_an_upgrade_and_new_platforms() {
    let mut site = pinned();
    site.release("v1.80.1");
    lock(&site, "--update").exits(0);
    assert!(listed(&site).iter().any(|line| line.contains("kube-proxy:v1.80.1@")));
    site.release("v1.81.0");
    lock(&site, "1.81 --remove 1.80").exits(0);
    assert_eq!((listed(&site).len(), site.text("kubesum.lock").contains("1.80")), (7, false));
    lock(&site, "1.81 --kind node --platform linux/arm64").exits(0);
    assert_eq!(
        site.text("kubesum.lock").matches("platform = \"linux/amd64,linux/arm64\"").count(),
        7
    );
    site.replace_in("kubesum.lock", "linux/amd64,linux/arm64", "linux/amd64");
    assert_eq!(lock(&site, "--check --format json").exits(1).failures().len(), 7);
    lock(&site, "--remove 1.81").exits(0).says("0 pins");
}

#[test]
fn a_tag_that_the_lists_lack_or_have_twice_pins_nothing() {
    let site = pinned();
    site.remove("kubesum.lock");
    let list = site.text("images.yaml");
    let twice =
        format!("{list}- name: pause\n  dmap:\n    \"sha256:{}\": [3.10.1]\n", sha256(b"x"));
    for (text, words) in [
        (list.replace("3.6.5-0", "3.6.4-0"), "no registry.k8s.io/etcd:3.6.5-0 in"),
        (twice, "two digests"),
    ] {
        site.write("images.yaml", text);
        lock(&site, &format!("1.80 {PIN}")).exits(2).says(words).says("--image NAME:TAG@sha256:");
    }
    site.write("images.yaml", "<html>");
    lock(&site, &format!("1.80 {PIN}")).exits(2).says("no list of images");
    site.run_on_site(&format!("lock 1.80 {PIN}")).exits(2).says("--image-digests");
    site.write("images.yaml", utf16(&list));
    lock(&site, "1.80 --platform darwin/arm64 --images").exits(2).says("Linux");
    site.corrupt("site/release/v1.80.0/kubernetes-src.tar.gz");
    lock(&site, &format!("1.80 {PIN} --no-cache")).exits(1);
    assert!(!site.path("kubesum.lock").exists());
    lock(&site, &format!("1.80 {PIN}")).exits(0);
}

#[test]
fn the_check_proves_each_image_again() {
    let site = pinned();
    let whole = site.text("kubesum.lock");
    let (pause, cut) =
        ("registry.k8s.io/pause:3.10.1", &whole[..whole.rfind("\n[[image]]").unwrap()]);
    for (text, failures) in [
        (
            whole.replace(&site.digests["pause:3.10.1"], &site.digests["etcd:3.6.5-0"]),
            vec![format!("mismatch {pause}")],
        ),
        (
            whole.replace("pause:3.10.1", "pause:old"),
            vec![format!("missing {pause}"), "missing registry.k8s.io/pause:old".to_owned()],
        ),
        (cut.to_owned(), vec![format!("missing {pause}")]),
    ] {
        site.write("kubesum.lock", text);
        assert_eq!(lock(&site, "--check --format json").exits(1).failures(), failures);
    }
    site.run("list --lock kubesum.lock").exits(2).says("8 pins");
    lock(&site, "--update").exits(0);
    assert_eq!(site.text("kubesum.lock"), whole);
}

#[test]
fn one_more_image_takes_a_listed_a_given_or_its_registrys_digest() {
    let mut site = pinned();
    ["pause:3.10", "calico/node:v3"].into_iter().for_each(|image| site.image(image, 10));
    let (registry, authority) = Server::start_tls(&site.path("site"));
    site.write("ca.pem", authority);
    let (own, given) = (
        format!("127.0.0.1:{}/calico/node:v3", registry.port),
        format!("nginx:1@sha256:{}", sha256(b"x")),
    );
    lock(&site, &format!("--image registry.k8s.io/pause:3.10 --image {given}"))
        .exits(0)
        .hides("first use");
    lock(&site, &format!("--image {own} --ca-file ca.pem -q")).exits(0).says("trust on first use");
    let first = format!("{own}@{}", site.digests["calico/node:v3"]);
    let right = [
        first.clone(),
        format!("docker.io/library/{given}"),
        format!("registry.k8s.io/pause:3.10@{}", site.digests["pause:3.10"]),
    ];
    assert_eq!(listed(&site)[..3], right);
    lock(&site, "--check --ca-file ca.pem").exits(0);

    site.image("calico/node:v3", 11);
    lock(&site, "--check --ca-file ca.pem")
        .exits(1)
        .says("has moved")
        .says(&site.digests["calico/node:v3"][7..]);
    lock(&site, &format!("--image {own} --ca-file ca.pem")).exits(1);
    lock(&site, "--update").exits(0);
    assert_eq!(listed(&site)[0], first);
    lock(&site, &format!("--remove {own} --image {own} --ca-file ca.pem")).exits(0);
    lock(&site, "--check --ca-file ca.pem").exits(0);

    // Nothing could ask for a lost one again, so an update must not paper over it.
    let whole = site.text("kubesum.lock");
    site.write(
        "kubesum.lock",
        whole
            .split("\n\n")
            .filter(|entry| !entry.contains("nginx"))
            .collect::<Vec<_>>()
            .join("\n\n"),
    );
    lock(&site, "--update").exits(2);
}

#[test]
fn the_commands_of_the_guide_work() {
    let mut site = Publisher::new();
    site.release("v1.80.0");
    site.image("pause:3.10", 10);
    let guide = std::fs::read_to_string(in_repository("docs/images.md")).unwrap();
    let blocks = guide.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let mut shell = site.shell(&blocks.collect::<String>().replace("1.36", "1.80"));
    shell.env("KUBESUM_FROM", &site.server.url).env("KUBESUM_IMAGE_DIGESTS", "images.yaml");
    shell.finish().exits(0).says("verified   registry.k8s.io/pause:3.10\n");
}
