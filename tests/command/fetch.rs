//! `fetch` from servers that work, and what it says of wrong files.

use crate::support::*;

const FETCH: &str = "fetch 1.80.0 --platform linux/amd64 -o out";

#[test]
fn it_fetches_what_is_chosen_and_keeps_what_is_right() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site(FETCH).exits(0).says("linux-amd64.tar.gz (v1.80.0, downloaded)");
    assert_eq!(world.files("out"), [CLIENT]);
    assert_eq!(world.server.requests().len(), 1, "a small file takes one request");

    world.publish_file("v1.80.0", "kubernetes-sbom.json", b"{}");
    let everything = "fetch 1.80 --kind all --platform all -o out --format json";
    assert_eq!(world.run_on_site(everything).exits(0).json()["changed"], true);
    assert_eq!(world.contents("out"), world.contents("site/release/v1.80.0"));

    let times = world.times("out");
    world.server.behave_well();
    assert_eq!(world.run_on_site(everything).exits(0).json()["changed"], false);
    assert_eq!((world.times("out"), world.server.requests().len()), (times, 0));
    world.run_on_site("verify out").exits(0).says("kubernetes-sbom.json").hides("passed over");
}

#[test]
fn a_wrong_file_is_replaced_only_by_a_verified_one() {
    let (world, right) = World::with_one_file(100_000);
    world.write(&format!("out/{CLIENT}"), "old");
    world.server.behave(|_, _| Reply::whole("also wrong"));
    world.run_on_site(FETCH).exits(1).says("is still there");
    assert_eq!(
        (world.files("out").len(), world.text(&format!("out/{CLIENT}"))),
        (1, "old".to_owned())
    );
    world.server.behave(|_, _| Reply::status(404));
    world.run_on_site(FETCH).exits(3).says("is still there");
    world.server.behave_well();
    world.run_on_site(FETCH).exits(0).says("replaced");
    assert!(world.read(&format!("out/{CLIENT}")) == right);
}

#[test]
fn a_mismatch_tells_all_that_is_known() {
    let world = World::with(&["v1.80.0"]);
    let (right, node) = (world.published("v1.80.0", CLIENT), world.published("v1.80.0", NODE));
    for (body, cause) in [
        (b"<!DOCTYPE html><title>Sign in</title>".to_vec(), "an HTML page".to_owned()),
        (b"<?xml version='1.0'?><Error/>".to_vec(), "an XML page".to_owned()),
        (Vec::new(), "is empty".to_owned()),
        (node, format!("really {NODE} of v1.80.0")),
        ([&right[..], b"x"].concat(), "tampered".to_owned()),
    ] {
        world.write(&format!("site/release/v1.80.0/{CLIENT}"), &body);
        let run = world
            .run_on_site(FETCH)
            .exits(1)
            .says(&cause)
            .says(&sha512(&right))
            .says(&sha512(&body));
        run.says(&format!("{} bytes", body.len()))
            .says(&world.server.url)
            .says("CHANGELOG-1.80.md, line 8");
        assert_eq!(world.files("out"), [""; 0]);
    }
}

#[test]
fn one_failure_stops_no_other_file_and_a_mismatch_wins() {
    let world = World::with(&["v1.80.0"]);
    let fetch = format!("{FETCH} --kind client,node,server --format json");
    world.remove(&format!("site/release/v1.80.0/{NODE}"));
    let run = world.run_on_site(&fetch).exits(3);
    assert_eq!(
        (run.failures(), world.files("out")),
        (vec![format!("error {NODE}")], vec![CLIENT.to_owned(), SERVER.to_owned()])
    );
    assert_eq!(run.json()["error"]["retryable"], false);

    world.remove("out");
    world.corrupt(&format!("site/release/v1.80.0/{SERVER}"));
    assert_eq!(
        world.run_on_site(&fetch).exits(1).failures(),
        [format!("error {NODE}"), format!("mismatch {SERVER}")]
    );
    assert_eq!(world.files("out"), [CLIENT]);
}

#[test]
fn mirrors_are_tried_in_order_and_no_other_host() {
    let (world, right) = World::with_one_file(100_000);
    world.write(&format!("short/v1.80.0/{CLIENT}"), &right);
    world.run_on_site(&format!("{FETCH} --from empty")).exits(3).says("empty");
    world.run_on_site(&format!("{FETCH} --offline")).exits(3).says("--offline");
    world
        .run_on_site(&format!("{FETCH} --offline --from $SITE --from empty --from short"))
        .exits(0);
    assert_eq!(world.server.paths(), [""; 0]);

    world.remove("out");
    world.server.behave(|_, _| Reply::whole("wrong"));
    let run =
        world.run_on_site(&format!("{FETCH} --from $SITE --from short --format json -q")).exits(0);
    assert_eq!(world.server.requests().len(), 2, "once more from the start, then the next mirror");
    assert!(
        run.stderr.contains("recovered from a mismatch")
            && run.stdout.contains("recovered from a mismatch")
    );
    assert!(world.read(&format!("out/{CLIENT}")) == right);
}

#[test]
fn old_releases_are_verified_with_sha256() {
    let (world, right) = World::with_one_file(700_000);
    world.replace_in("site/CHANGELOG-1.80.md", &sha512(&right), &sha256(&right));
    world.replace_in("site/CHANGELOG-1.80.md", "sha512 hash", "sha256 hash");
    assert_eq!(
        world.run_on_site(&format!("{FETCH} --format json")).exits(0).json()["artifacts"][0]["algorithm"],
        "sha256"
    );
    world.run_on_site("verify out").exits(0);
    world.corrupt(&format!("out/{CLIENT}"));
    world.run_on_site("verify out").exits(1);
}

#[test]
fn every_back_end_fetches_many_files_side_by_side() {
    let world = World::empty();
    for index in 0..20 {
        let name = format!("kubernetes-node-linux-{index}.tar.gz");
        world.publish_file("v1.80.0", &name, &noise(&name, 300_000 + 70_001 * index));
    }
    for backend in kubesum::Backend::available() {
        for arguments in ["fetch 1.80 --kind all --platform all -o out", "verify out"] {
            world
                .command(arguments)
                .env("KUBESUM_CHANGELOG", "site")
                .env("KUBESUM_HASH", backend.to_string())
                .finish()
                .exits(0);
        }
        assert_eq!(world.contents("out"), world.contents("site/release/v1.80.0"));
        world.remove("out");
    }
}

#[test]
fn mistakes_are_usage_errors_that_create_nothing() {
    let world = World::with(&["v1.80.0"]);
    world
        .command("fetch --changelog site -o out")
        .arg("")
        .finish()
        .exits(2)
        .says("is a variable unset?");
    world.run_on_site("fetch -o out").exits(2).says("no release is named");
    world.run_on_site("fetch latest -o out").exits(2).says("`stable`");
    world.run_on_site("fetch 1.80 --kind sever -o out").exits(2).says("server");
    world.run_on_site("fetch 1.80 --lock a.lock -o out").exits(2);
    world.run_on_site("fetch 1.80 --connections 0 -o out").exits(2);
    assert!(!world.path("out").exists());
    world.write("out", "a file");
    world.run_on_site(FETCH).exits(2).says("is a file");
}

#[cfg(unix)]
#[test]
fn files_get_the_mode_that_the_umask_gives() {
    let (world, _) = World::with_one_file(10);
    world.shell(&format!("umask 027; kubesum {FETCH} --changelog site")).finish().exits(0);
    assert_eq!(world.mode(&format!("out/{CLIENT}")), 0o640);
}

#[cfg(unix)]
#[test]
fn a_disk_that_takes_no_more_is_a_clear_error() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site(FETCH).exits(0);
    let limited = format!("ulimit -f 100; kubesum {FETCH} --kind client,node --changelog site");
    world.shell(&limited).finish().exits(3).says("cannot write").hides("panic");
    assert_eq!(world.files("out"), [CLIENT]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_that_cannot_be_written_is_a_clear_error() {
    // Not even root can write here.
    let (world, _) = World::with_one_file(10);
    world
        .run_on_site("fetch 1.80 --platform linux/amd64 -o /proc/self")
        .exits(3)
        .says("cannot write in /proc/self");
}
