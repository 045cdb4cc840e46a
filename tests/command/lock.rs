//! Lock files: writing, using, checking and updating them.

use crate::support::*;

const LOCK: &str = "lock 1.80 --kind client,node --platform linux/amd64";

fn locked() -> World {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    world.run_on_site(LOCK).exits(0);
    world
}

#[test]
fn the_same_pins_give_the_same_bytes_in_any_order() {
    let world = locked();
    let first = world.text("kubesum.lock");
    assert_eq!(first.matches("[[artifact]]").count(), 2);
    assert_eq!(world.run_on_site(&format!("{LOCK} --format json")).json()["changed"], false);

    world.run_on_site("lock 1.79.0").exits(0);
    world.run_on_site("lock 1.79.0 --lock other.lock").exits(0);
    world
        .run_on_site("lock 1.80 --platform linux/amd64 --kind node --kind client --lock other.lock")
        .exits(0);
    assert_eq!(world.text("kubesum.lock"), world.text("other.lock"));
    assert_eq!(world.text("kubesum.lock").matches("[[artifact]]").count(), 9);
    assert_eq!(world.server.paths(), [""; 0]);
}

#[test]
fn a_version_1_file_opens_and_is_rewritten_only_when_its_pins_change() {
    let world = World::empty();
    let stored = std::fs::read_to_string(in_repository("fixtures/version-1.lock")).unwrap();
    for saved in [
        stored.clone().into_bytes(),
        utf16(&stored),
        format!("\u{feff}{}", stored.replace('\n', "\r\n")).into(),
    ] {
        world.write("stored.lock", saved);
        let json = world.run("list stable --lock stored.lock --format json").exits(0).json();
        assert_eq!(json["artifacts"][1]["name"], NODE);
        assert!(json["artifacts"][1]["digest"].as_str().unwrap().starts_with("4241d7"));
    }
    let arguments = "lock 1.36 --kind client,node --platform linux/amd64 --changelog";
    let lock = || {
        world.command(arguments).arg(in_repository("fixtures/CHANGELOG-1.36.md")).finish().exits(0)
    };
    lock();
    let counted = stored.replace("version = 1\n", "version = 2\nrequests = 1\npins = 2\n");
    assert_eq!(world.text("kubesum.lock"), counted);
    world.write("kubesum.lock", &stored);
    lock();
    assert_eq!(world.text("kubesum.lock"), stored);
}

#[test]
fn a_lock_is_the_only_source() {
    let world = locked();
    world.publish("v1.80.1");
    world.run("fetch --lock kubesum.lock -o dl").exits(0);
    assert_eq!(world.files("dl"), [CLIENT, NODE]);
    world
        .run("install stable kubelet --platform linux/amd64 --lock kubesum.lock -o bin")
        .exits(0)
        .says("v1.80.0");
    world.run("fetch 1.36.1 --lock kubesum.lock").exits(2).says("v1.80.0");
    world.run("fetch --kind server --lock kubesum.lock").exits(2);
    world
        .run("install stable kube-apiserver --platform linux/amd64 --lock kubesum.lock -o bin")
        .exits(2)
        .says("server tarball");
    assert!(world.server.paths().iter().all(|path| path.ends_with(".tar.gz")));
    world.run_on_site("lock 1.79").exits(0);
    world.run("fetch --lock kubesum.lock").exits(2).says("several releases");
}

#[test]
fn the_gate_wants_all_that_is_pinned_and_nothing_else() {
    let world = locked();
    let gate = |flags| world.run(&format!("verify dl --lock dl/pins.lock --format json {flags}"));
    world.run("fetch --lock kubesum.lock -o dl").exits(0);
    world.write("dl/pins.lock", world.read("kubesum.lock"));
    world.write("dl/.DS_Store", "");
    world.write(&format!("dl/._{NODE}"), "");
    gate("")
        .exits(0)
        .says(".DS_Store")
        .says("accidents, not tampering")
        .says(&sha256(&world.read("kubesum.lock")));

    world.remove(&format!("dl/{NODE}"));
    assert_eq!(gate("").exits(1).failures(), [format!("missing {NODE}")]);
    gate("--kind client").exits(0);
    world.write("dl/deep/script.sh", "");
    world.write(&format!("dl/{SERVER}"), world.published("v1.80.0", SERVER));
    world.corrupt(&format!("dl/{CLIENT}"));
    let expected = [
        format!("mismatch {CLIENT}"),
        format!("unexpected {SERVER}"),
        "unexpected script.sh".to_owned(),
    ];
    assert_eq!(gate("--kind client").exits(1).failures(), expected);
    world.run("verify home --lock kubesum.lock").exits(1).says("2 of 2");
}

#[test]
fn check_reports_newer_patches_and_update_moves_to_them() {
    let world = locked();
    world.run_on_site("lock 1.79.0 --kind source").exits(0);
    world.run("lock --check --deny-outdated").exits(0);
    world.publish("v1.80.1");
    let before = world.text("kubesum.lock");
    world.run("lock --check").exits(0).says("v1.80.0 is outdated: v1.80.1 is out");
    world.run("lock --check --deny-outdated --format junit").exits(1).says("<failure");
    assert_eq!(world.text("kubesum.lock"), before);

    world.publish("v1.79.1");
    world.run_on_site("lock --update").exits(0).says("1.80: v1.80.0 -> v1.80.1");
    assert_eq!(world.run("releases --lock kubesum.lock").stdout, "v1.80.1\nv1.79.0\n");
    assert_eq!(world.run("list --lock kubesum.lock").stdout.lines().count(), 3);
    world.run_on_site("lock --update").exits(0).says("nothing moved");
}

#[test]
fn no_command_changes_a_pinned_digest() {
    let world = locked();
    let (before, pinned) = (world.text("kubesum.lock"), sha512(&world.published("v1.80.0", NODE)));
    world.run("lock --check").exits(0);
    world.publish_file("v1.80.0", NODE, b"rebuilt");
    for command in [LOCK, "lock --update", "lock --check"] {
        world
            .run_on_site(command)
            .exits(1)
            .says(&pinned)
            .says(&sha512(b"rebuilt"))
            .says("re-pin on purpose");
    }
    world.run("lock --check").exits(1);
    world.replace_in("site/CHANGELOG-1.80.md", "node-linux-amd64", "node-linux-s390x");
    world.run_on_site("lock --check").exits(1).says("has no digest for it");
    assert_eq!(world.text("kubesum.lock"), before);
    assert_eq!(world.files(".").iter().filter(|file| file.contains("kubesum.lock")).count(), 1);
}

#[test]
fn check_never_asks_the_built_in_digests() {
    let world = World::with(&["v1.36.1"]);
    world.run("lock 1.36.1 --kind node --platform linux/amd64").exits(0);
    assert!(world.text("kubesum.lock").contains("sha512:4241d7"));
    world.run("lock --check --offline").exits(3);
    world.run("lock --check").exits(1);
}

#[test]
fn a_damaged_lock_is_refused_with_its_place_and_left_alone() {
    let world = locked();
    let good = world.text("kubesum.lock");
    let digest = sha512(&world.published("v1.80.0", CLIENT));
    let pin = &good[good.rfind("[[artifact]]").unwrap()..];
    for (text, message) in [
        (
            good.replace("version = 2", "version = 3\nnovelty = true"),
            "line 2: the lock file has format version 3",
        ),
        (
            good.replace("[[request]]", "<<<<<<< HEAD\n[[request]]"),
            "line 6: the lock file is damaged: it has a merge conflict",
        ),
        (
            good.replace(&format!("\"{CLIENT}"), "\"../../etc/passwd"),
            "line 14: the lock file is damaged: `../../etc/passwd` is not a safe",
        ),
        (
            good.replace(&digest, &digest[..64]),
            "line 12: the lock file is damaged: the digest has 64",
        ),
        (good.replace("url =", "link ="), "line 15"),
        (good[..good.len() - 20].to_owned(), "line 22"),
        (
            format!("{good}{}", pin.replace(&sha512(&world.published("v1.80.0", NODE)), &digest)),
            "has another digest at kubesum.lock, line 18",
        ),
        (String::new(), "missing field `version`"),
    ] {
        world.write("kubesum.lock", &text);
        world.run("fetch --lock kubesum.lock").exits(2).says(message);
        world.run_on_site(LOCK).exits(2).says(message);
        assert_eq!(world.text("kubesum.lock"), text);
    }
}

#[test]
fn nothing_in_a_path_or_a_name_weakens_the_gate() {
    let world = locked();
    for folder in ["app/v1.4.2/vendor", "app/v1.4.3"] {
        world.write(&format!("{folder}/v1.80.0/{CLIENT}"), world.published("v1.80.0", CLIENT));
        let run = world.run(&format!("verify {folder} --lock kubesum.lock --format json")).exits(1);
        assert_eq!(run.failures(), [format!("missing {NODE}")]);
    }
    world.write("dl/kubernetes-old.tar.gz", world.published("v1.80.0", CLIENT));
    world.run("verify dl --lock kubesum.lock --kind client").exits(1).says("its published name");

    let whole = world.text("kubesum.lock");
    world.write("kubesum.lock", &whole[..whole.rfind("[[artifact]]").unwrap()]);
    world
        .run_on_site("lock --check -q")
        .says(&format!("{NODE} of v1.80.0 is requested, but has no pin"));
    world.run_on_site("lock --update").exits(0);
    assert_eq!(world.text("kubesum.lock"), whole);
    world.run("list --changelog kubesum.lock").exits(2).says("--lock");
    world.run("list --lock site/CHANGELOG-1.80.md").exits(2).says("--changelog").hides("delete");
}
