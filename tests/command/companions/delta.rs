use super::*;
use crate::images::Publisher;

const SERVE: &str = "mirror --lock kubesum.lock --offline -o served";

fn pin(site: &World, arguments: &str) {
    lock(site, &format!("{arguments} --image-digests images.yaml")).exits(0);
}

/// `served` holds v1.80.0, with its images, runc and containerd.
fn served() -> Publisher {
    let mut site = Publisher::new();
    site.release("v1.80.0");
    ALL[..2].iter().for_each(|named| drop(site.publish_companion(named)));
    pin(
        &site,
        &format!("1.80 --kind node --platform linux/amd64 --images --with {}", ALL[..2].join(",")),
    );
    site.run("mirror --lock kubesum.lock --from $SITE -o served").exits(0);
    site
}

fn upgrade(site: &mut Publisher, patch: u8) {
    site.write("old.lock", site.read("kubesum.lock"));
    site.release(&format!("v1.80.{patch}"));
    pin(site, "--update");
}

fn delta(site: &World, folder: &str) {
    site.run(&format!("mirror --lock kubesum.lock --since old.lock --from $SITE -o {folder}"))
        .exits(0);
}

fn names(run: Run) -> Vec<String> {
    run.json()["artifacts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| file["name"].as_str().unwrap().replace("registry.k8s.io/", ""))
        .collect()
}

#[test]
fn a_delta_has_only_the_news_and_completes_the_served_mirror() {
    let mut site = served();
    upgrade(&mut site, 1);
    site.publish_companion("runc@1.4.1");
    pin(&site, "--with runc@1.4.1");
    delta(&site, "delta");
    let audit = "verify delta --lock kubesum.lock --since old.lock --offline --format json";
    let images = ["apiserver", "controller-manager", "proxy", "scheduler"]
        .map(|name| format!("kube-{name}:v1.80.1"));
    assert_eq!(
        names(site.run(audit).exits(0)),
        [&["runc.amd64".to_owned(), NODE.to_owned()][..], &images].concat()
    );
    site.run("verify delta --lock kubesum.lock --offline").exits(1).says("containerd");

    let before = site.contents("served");
    site.run(&format!("{SERVE} --from delta --since old.lock")).exits(2).says("drop --since");
    assert_eq!(site.contents("served"), before);
    let run = site.run(&format!("{SERVE} --from delta")).exits(0).hides("missing");
    run.says("v1.80.0 is in the mirror, and is left unchecked")
        .says("--remove runc@1.4.0 --remove v1.80.0");
    let (after, is_moving) = (site.contents("served"), |file: &String| {
        file.ends_with(".txt") || file.ends_with(".json") || file == "kubesum.lock"
    });
    assert!(before.iter().all(|(file, digest)| after[file] == *digest || is_moving(file)));
    assert_eq!(site.text("served/release/stable.txt"), "v1.80.1");
    assert!(site.text("served/images/index.json").contains("kube-proxy:v1.80.0"));
    site.run(SERVE).exits(0).says("nothing changed");
    site.run("verify served --lock kubesum.lock --offline")
        .exits(1)
        .hides("missing")
        .says("does not cover it")
        .says("--remove");

    site.run(&format!("{SERVE} --remove 1.80")).exits(2).says("exact versions");
    let run = site
        .run(&format!("{SERVE} --remove v1.80.0 --remove runc@1.4.0"))
        .exits(0)
        .hides("unchecked");
    run.says("removed    registry.k8s.io/kube-proxy:v1.80.0")
        .hides("removed    registry.k8s.io/pause");
    site.run("mirror --lock kubesum.lock --from $SITE -o fresh").exits(0);
    assert_eq!(site.contents("served"), site.contents("fresh"));

    site.remove("delta/opencontainers");
    assert_eq!(site.run(audit).exits(1).failures(), ["missing runc.amd64"]);
}

#[test]
fn a_skipped_delta_is_named_and_harms_nothing() {
    let mut site = served();
    site.write("old.lock", site.read("kubesum.lock"));
    site.publish_companion("runc@1.4.1");
    pin(&site, "--with runc@1.4.1");
    delta(&site, "first");
    upgrade(&mut site, 1);
    delta(&site, "second");

    let before = site.contents("served");
    let run = site
        .run(&format!("{SERVE} --from second --remove v1.80.0 --remove runc@1.4.0 --format json"))
        .exits(3);
    assert_eq!(run.says("skipped").failures(), ["error runc.amd64"]);
    assert!(before.keys().all(|file| site.path(&format!("served/{file}")).exists()));
    site.run(&format!("{SERVE} --from first --remove v1.80.0 --remove runc@1.4.0")).exits(0);
    site.run("verify served --lock kubesum.lock --offline").exits(0);
}

#[test]
fn a_new_platform_or_just_an_image_is_news_too() {
    let mut site = served();
    site.write("old.lock", site.read("kubesum.lock"));
    site.run("mirror --lock kubesum.lock --since old.lock -o none").exits(2).says("nothing is new");
    site.run_on_site("mirror 1.80 --since old.lock -o none").exits(2).says("--lock");
    assert!(!site.path("none").exists());

    pin(&site, "1.80 --kind node --platform linux/arm64");
    site.image("addon:1", 3000);
    pin(&site, "--image registry.k8s.io/addon:1");
    delta(&site, "delta");
    site.run("verify delta --lock kubesum.lock --since old.lock --offline").exits(0).hides("amd64");
    assert!(
        !site
            .files("delta")
            .iter()
            .any(|file| file.ends_with(&site.layers["pause:3.10.1 amd64"][7..]))
    );
    site.run(&format!("{SERVE} --from delta")).exits(0).hides("unchecked");
    site.run("verify served --lock kubesum.lock --offline").exits(0);
}

#[test]
fn what_the_source_does_not_cover_is_never_believed_or_called_missing() {
    let site = served();
    site.publish("v1.81.0");
    site.run_on_site("lock 1.81 --kind node --platform linux/amd64 --lock other.lock").exits(0);
    site.corrupt(&format!("served/release/v1.80.0/{NODE}"));
    let run = site.run("mirror --lock other.lock --from $SITE -o served --format json").exits(0);
    assert!(
        !run.stdout.contains("v1.80.0/")
            && run.json()["notes"].to_string().contains("containerd@2.1.4 is in the mirror")
    );
    site.run(SERVE).exits(1);

    site.run_on_site("lock 1.80 --kind client --platform linux/amd64 --lock part.lock").exits(0);
    site.run("mirror --lock part.lock --from $SITE -o served")
        .exits(1)
        .hides("missing")
        .says("covers only other files of v1.80.0");
}
