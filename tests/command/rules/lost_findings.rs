//! A finding is never lost.

use super::{BIN, RELEASE, mirror, mirrored};
use crate::support::*;

fn tampered_kubelet(world: &World, path: &str) {
    world.write(path, binary("v1.80.0", "linux-amd64", "kubelet"));
    world.corrupt(path);
}

#[test]
fn a_file_that_cannot_be_checked_hides_no_other() {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    tampered_kubelet(&world, "kubelet");
    world.write("runc", b"\x7fELF and more");
    let verify = |arguments: &str| {
        world.run_on_site(&format!("verify {arguments} --platform linux/amd64 --format json"))
    };
    assert_eq!(
        verify("kubelet runc --release 1.80").exits(1).failures(),
        ["error runc", "mismatch kubelet"]
    );
    verify("runc --release 1.80").exits(2);

    let corrupt = format!("v1.80.0/{NODE}");
    world.write(&corrupt, "corrupt");
    assert_eq!(verify(&format!("{corrupt} kubelet")).exits(1).failures().len(), 2);
    world.write("v1.79.0/kubelet", binary("v1.79.0", "linux-amd64", "kubelet"));
    world.write(&format!("v1.79.0/{CLIENT}"), world.published("v1.79.0", CLIENT));
    world.server.behave(|request, reply| match request.path.contains("1.79") {
        true => Reply::status(503),
        false => reply,
    });
    let expected =
        ["error kubelet".to_owned(), format!("error {CLIENT}"), format!("mismatch {NODE}")];
    let arguments =
        format!("verify v1.79.0/kubelet v1.79.0/{CLIENT} {corrupt} --retries 0 --format json");
    assert_eq!(world.run(&arguments).exits(1).failures(), expected);
    world.write("site/CHANGELOG-1.79.md", "<html>Sign in");
    assert_eq!(world.run_on_site(&arguments).exits(1).failures(), expected);
}

#[test]
fn a_tampered_tarball_is_a_mismatch_even_when_the_server_is_down() {
    let world = mirrored();
    let path = format!("{RELEASE}/{NODE}");
    world.corrupt(&path);
    world.server.behave(|_, _| Reply::status(503));
    let run = mirror(&world, "--retries 0 --format json").exits(1).says("503");
    assert_eq!(run.failures(), [format!("mismatch {NODE}")]);
    assert_eq!(run.json()["error"]["retryable"], false);

    let fetch = format!(
        "fetch 1.80 --kind node --platform linux/amd64 --retries 0 -o {RELEASE} --format json"
    );
    let json = world.run_on_site(&fetch).exits(3).json();
    assert_eq!(json["artifacts"][0]["actual"], sha512(&world.read(&path)));
}

#[test]
fn a_binary_in_a_folder_is_checked_or_fails_the_run() {
    let world = World::with(&["v1.80.0"]);
    world.write(&format!("dl/{NODE}"), world.published("v1.80.0", NODE));
    world.write("dl/kubelet", binary("v1.80.0", "linux-amd64", "kubelet"));
    world.run_on_site("verify dl --offline").exits(0).says("dl/kubelet");
    tampered_kubelet(&world, "dl/kubelet");
    world.run_on_site("verify dl -q").exits(1).says("dl/kubelet");

    world.remove("dl/kubelet");
    tampered_kubelet(&world, "dl/elsewhere/kubelet");
    world.run_on_site("verify dl -q").exits(2).says("elsewhere/kubelet").says("--release");
    world
        .run_on_site("verify dl -q --release 1.80 --platform linux/amd64")
        .exits(1)
        .says("elsewhere/kubelet");
}

#[test]
fn a_repair_in_a_mirror_keeps_the_evidence() {
    let world = mirrored();
    let small = [
        format!("{BIN}/kubelet.sha256"),
        format!("{RELEASE}/SHA256SUMS"),
        "m/release/stable.txt".into(),
    ];
    for path in [format!("{BIN}/kubelet"), format!("{RELEASE}/{NODE}")].iter().chain(&small) {
        for flags in ["-q --dry-run", "-q", "--format json"] {
            world.write(path, "evil");
            let run = mirror(&world, flags).exits(0);
            let found = if path.ends_with(NODE) { sha512(b"evil") } else { sha256(b"evil") };
            assert!(run.stderr.contains("warning") && run.stderr.contains(&found), "{run:?}");
            if flags.ends_with("json") {
                let files = run.json()["artifacts"].as_array().unwrap().clone();
                let replaced: Vec<_> =
                    files.iter().filter(|file| file["action"] == "replaced").collect();
                assert!(
                    matches!(replaced[..], [file] if file["replaced"] == found),
                    "{replaced:?}"
                );
            }
        }
    }
}

#[test]
fn the_check_of_a_lock_fails_for_a_lost_pin_and_a_moved_url() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("lock 1.80 --kind client,node --platform linux/amd64").exits(0);
    let whole = world.text("kubesum.lock");
    world.write("kubesum.lock", &whole[..whole.rfind("[[artifact]]").unwrap()]);
    let run = world.run_on_site("lock --check --format json").exits(1);
    assert_eq!(run.failures(), [format!("missing {NODE}")]);

    for (old, new) in [(&*world.server.url, "https://elsewhere.test"), ("/release/", "/uploads/")] {
        world.write("kubesum.lock", whole.replacen(old, new, 1));
        for source in ["", "--changelog site"] {
            let run = world.run(&format!("lock --check --format json {source}")).exits(1).says(new);
            assert_eq!(run.failures(), [format!("mismatch {CLIENT}")]);
        }
    }
}

#[test]
fn the_digest_of_nothing_is_refused() {
    let (world, right) = World::with_one_file(10);
    world.run_on_site("lock 1.80").exits(0);
    let pinned = world.text("kubesum.lock");
    world.replace_in("site/CHANGELOG-1.80.md", &sha512(&right), &sha512(b""));
    for empty in [format!("sha512:{}", sha512(b"")), format!("sha256:{}", sha256(b""))] {
        world.write("kubesum.lock", pinned.replace(&format!("sha512:{}", sha512(&right)), &empty));
        for source in ["--lock kubesum.lock", "--changelog site"] {
            for command in ["fetch", "mirror"] {
                let arguments = format!("{command} 1.80 --platform linux/amd64 {source} -o out");
                world.run(&arguments).exits(2).says("empty input").says("download that failed");
            }
        }
    }
    assert!(!world.path("out").exists());
}

#[test]
fn a_binary_beside_the_tarballs_of_a_mirror_is_checked() {
    let world = mirrored();
    world.write(&format!("{RELEASE}/kubelet"), binary("v1.80.0", "linux-amd64", "kubelet"));
    world.run_on_site("verify m").exits(0);
    world.corrupt(&format!("{RELEASE}/kubelet"));
    assert_eq!(
        world.run_on_site("verify m --format json").exits(1).failures(),
        ["mismatch kubelet"]
    );
}

#[test]
fn a_list_that_sha256sum_would_fail_on_fails() {
    let (world, list) = (mirrored(), format!("{RELEASE}/SHA256SUMS"));
    let right = world.text(&list);
    let padded =
        format!("{right}{}{}  bin/linux/amd64/kubelet\n", "\n".repeat(1 << 20), sha256(b"x"));
    for wrong in [padded, right.replace("  bin/", "  /x/v1.0.0/bin/")] {
        world.write(&list, wrong);
        assert_eq!(
            world.run_on_site("verify m --format json").exits(1).failures(),
            ["mismatch SHA256SUMS"]
        );
        mirror(&world, "").exits(0);
        assert_eq!(world.text(&list), right);
    }
}

#[test]
fn a_tarball_that_cannot_be_had_does_not_make_genuine_files_foreign() {
    let world = World::with(&["v1.80.0"]);
    world.write(&format!("{BIN}/kubectl"), binary("v1.80.0", "linux-amd64", "kubectl"));
    world.write(&format!("{RELEASE}/{CLIENT}.sha512"), sha512(&world.published("v1.80.0", CLIENT)));
    world.write(&format!("bad/v1.80.0/{CLIENT}"), "wrong");
    let choice = "1.80 --kind client --platform linux/amd64";
    mirror(&world, &format!("{choice} --from home")).exits(3).hides("move them");
    mirror(&world, &format!("{choice} --from bad")).exits(1).hides("move them");
    mirror(&world, choice).exits(0);
}

#[test]
fn a_pin_whose_url_has_gained_a_secret_fails_the_check() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("lock 1.80").exits(0);
    world.replace_in("kubesum.lock", &format!("/{NODE}"), &format!("/{NODE}?x=hidden"));
    world.run_on_site("lock --check").exits(1).says("a query").hides("hidden");
}
