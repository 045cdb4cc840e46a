use super::{PIN, genuine, pinned, without_line};
use crate::support::*;

#[test]
fn binaries_are_pinned_from_one_download_and_follow_an_update() {
    let world = pinned();
    assert_eq!(world.server.paths(), [format!("/release/v1.80.0/{NODE}")]);
    let lock = world.text("kubesum.lock");
    assert!(
        lock.contains(&format!(
            "binaries.\"kubelet\" = \"sha256:{}\"\n",
            sha256(&genuine("kubelet"))
        ))
    );
    assert!(lock.contains("\npins = 7\n"), "{lock}");

    world.remove("home");
    world.run_on_site(&format!("{PIN} --offline")).exits(0).says("unchanged");
    world.publish("v1.80.1");
    world.run_on_site("lock --update").exits(0);
    let lock = world.text("kubesum.lock");
    assert!(lock.contains(&sha256(&binary("v1.80.1", "linux-amd64", "kubelet"))));
    assert!(!lock.contains("v1.80.0"));
}

#[test]
fn a_corrupt_tarball_pins_nothing() {
    let world = World::with(&["v1.80.0"]);
    world.corrupt(&format!("site/release/v1.80.0/{NODE}"));
    world.run_on_site(PIN).exits(1);
    assert!(!world.path("kubesum.lock").exists());
}

#[test]
fn binaries_can_be_added_to_a_lock_that_has_none() {
    let (world, right) = (World::with(&["v1.80.0"]), pinned());
    world.run_on_site("lock 1.80 --kind node --platform linux/amd64").exits(0);
    world.run_on_site("lock --binaries").exits(0);
    assert_eq!(
        world.text("kubesum.lock").replace(&world.server.url, &right.server.url),
        right.text("kubesum.lock")
    );
}

#[test]
fn the_check_derives_each_binary_again() {
    let world = pinned();
    let (lock, digest) = (world.text("kubesum.lock"), sha256(&genuine("kubelet")));
    world.run_on_site("lock --check").exits(0);
    let extra = format!("binaries.\"evil\" = \"sha256:{digest}\"\nbinaries.\"kubelet\"");
    for (altered, failure) in [
        (lock.replace(&digest, &sha256(b"evil")), "mismatch kubelet"),
        (without_line(&lock, &digest).replace("pins = 7", "pins = 6"), "missing kubelet"),
        (
            lock.replace("binaries.\"kubelet\"", &extra).replace("pins = 7", "pins = 8"),
            "missing evil",
        ),
    ] {
        world.write("kubesum.lock", &altered);
        assert_eq!(world.run_on_site("lock --check --format json").exits(1).failures(), [failure]);
        assert_eq!(world.text("kubesum.lock"), altered);
    }
}

#[test]
fn every_command_notices_a_lost_entry_without_a_changelog() {
    let world = pinned();
    let lock = world.text("kubesum.lock");
    world.write("bin/kubectl", genuine("kubectl"));
    for damaged in
        [without_line(&lock, "\"kubelet\""), lock[..lock.find("[[artifact]]").unwrap()].to_owned()]
    {
        world.write("kubesum.lock", &damaged);
        for command in [
            "list",
            "releases",
            "fetch",
            "verify bin",
            "verify --installed bin",
            "install 1.80 kubectl -o bin",
            "mirror -o m",
        ] {
            world
                .run(&format!("{command} --lock kubesum.lock --offline"))
                .exits(2)
                .says("7 pins")
                .says("--update");
        }
        world.run_on_site("lock 1.79").exits(2);
        world.run_on_site("lock --check").exits(1);
        world.run_on_site("lock --update").exits(0);
        assert_eq!(world.text("kubesum.lock"), lock);
    }
}

#[test]
fn a_lock_that_is_cut_at_any_byte_is_refused() {
    let world = pinned();
    let lock = world.text("kubesum.lock");
    for length in 0..lock.trim_end().len() {
        world.write("cut.lock", &lock[..length]);
        assert!(kubesum::Lock::read(&world.path("cut.lock")).is_err(), "{}", &lock[..length]);
    }
}

#[test]
fn an_upgrade_keeps_the_choices_and_drops_the_old_series() {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    world.run_on_site("lock 1.79 --kind node --platform linux/amd64 --binaries").exits(0);
    world.run_on_site(&format!("{PIN} --lock right.lock")).exits(0);
    for _ in 0..2 {
        world.run_on_site("lock 1.80 --remove 1.79").exits(0);
        let text = world.text("kubesum.lock");
        assert_eq!(text, world.text("right.lock"));
    }
    world.run_on_site("lock --remove 1.79").exits(2).says("v1.80.0");
    world.run_on_site("lock 1.81 --remove 1.80").exits(2);
    assert_eq!(world.text("kubesum.lock"), world.text("right.lock"));
    world.run("lock --remove 1.80.0 --offline").exits(0).says("0 pins");
}

#[test]
fn a_mirror_pins_what_it_unpacks_and_so_misses_it() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("mirror 1.80 --kind client --platform linux/amd64 -o m").exits(0);
    for gone in ["bin", "SHA256SUMS", "SHA512SUMS"] {
        world.remove(&format!("m/release/v1.80.0/{gone}"));
    }
    let failures = world.run_on_site("verify m --format json").exits(1).failures();
    assert!(failures.contains(&"missing kubectl".to_owned()), "{failures:?}");
    world.run_on_site("mirror -o m --no-binaries").exits(0);
    world.run_on_site("verify m").exits(0).says("kubectl-convert");
}

#[test]
fn a_mirrors_own_pin_of_a_binary_is_not_believed() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("mirror 1.80 --kind client --platform linux/amd64 -o m").exits(0);
    let before = world.contents("m");
    world.write("m/release/v1.80.0/bin/linux/amd64/kubectl", "evil");
    world.replace_in("m/kubesum.lock", &sha256(&genuine("kubectl")), &sha256(b"evil"));
    let failures = world.run_on_site("verify m --format json").exits(1).failures();
    assert_eq!(failures, ["mismatch kubectl", "mismatch kubesum.lock"]);
    world.run_on_site("mirror -o m").exits(1).says("kubesum.lock");
    world.write("m/kubesum.lock", without_line(&world.text("m/kubesum.lock"), &sha256(b"evil")));
    world.run_on_site("mirror -o m").exits(0);
    assert_eq!(world.contents("m"), before);
}

#[test]
fn binaries_that_the_source_pins_are_audited_without_unpacking() {
    let world = pinned();
    world.run("mirror --lock kubesum.lock -o m").exits(0);
    // No binary can come out of this, so only the pins can vouch for them.
    let (tarball, old) = (format!("m/release/v1.80.0/{NODE}"), world.published("v1.80.0", NODE));
    world.write(&tarball, "no archive");
    world.replace_in("kubesum.lock", &sha512(&old), &sha512(b"no archive"));
    world.remove("m/kubesum.lock");
    world
        .run("verify m/release/v1.80.0/bin --lock kubesum.lock --offline")
        .exits(0)
        .says("kubelet");
}

#[test]
fn a_request_that_is_behind_or_was_edited_fails_the_check_until_an_update() {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    world.run_on_site("lock 1.80").exits(0);
    world.publish("v1.80.1");
    world.run_on_site("lock 1.80").exits(0);
    world.run_on_site("lock --check --deny-outdated").exits(1).says("v1.80.0 is outdated");
    world.run_on_site("lock --update").exits(0);

    world.replace_in("kubesum.lock", "release = \"1.80\"", "release = \"v1.79.0\"");
    world.run_on_site("lock --check").exits(1).says("v1.79.0 is asked for, and v1.80.1 is pinned");
    world.run_on_site("lock --update").exits(0);
    assert!(!world.text("kubesum.lock").contains("v1.80"));
    world.run_on_site("lock --check").exits(0);
}

#[test]
fn a_pin_that_no_request_asks_for_is_named_and_can_be_removed() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("lock 1.80 --kind node").exits(0);
    world.replace_in("kubesum.lock", "platform = \"all\"", "platform = \"linux/amd64\"");
    world.publish("v1.80.1");
    world
        .run_on_site("lock --update")
        .exits(0)
        .says("no request asks for kubernetes-node-linux-arm64");
    world.run_on_site("lock --remove 1.80.0").exits(0);
    assert!(!world.text("kubesum.lock").contains("v1.80.0"));
}
