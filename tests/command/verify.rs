//! `verify` on tarballs and plain folders.

use crate::support::*;

fn world() -> World {
    World::with(&["v1.80.0", "v1.80.1"])
}

#[test]
fn a_folder_is_checked_to_any_depth_and_other_files_are_counted() {
    let world = world();
    world.write(&format!("dl/a/b/{NODE}"), world.published("v1.80.0", NODE));
    world.write(&format!("dl/{NODE}"), world.published("v1.80.1", NODE));
    world.write("dl/notes.txt", "");
    world.write("dl/bin/tool", "");
    world
        .run_on_site("verify dl")
        .exits(0)
        .says("v1.80.0")
        .says("v1.80.1")
        .says("passed over 2 other files");
    world.corrupt(&format!("dl/a/b/{NODE}"));
    let run = world.run_on_site("verify dl --format json").exits(1).says("--release");
    assert_eq!(run.failures(), [format!("mismatch {NODE}")]);
}

#[test]
fn the_release_comes_from_the_flag_and_then_from_the_path() {
    let world = world();
    world.write(&format!("v1.80.0/deep/{NODE}"), world.published("v1.80.1", NODE));
    for path in ["v1.80.0", "v1.80.0/deep", &format!("v1.80.0/deep/{NODE}")] {
        world
            .run_on_site(&format!("verify {path}"))
            .exits(1)
            .says(&format!("really {NODE} of v1.80.1"));
        world.run_on_site(&format!("verify {path} --release 1.80.1")).exits(0);
    }
    world
        .command("verify . --changelog ../../site")
        .current_dir(world.path("v1.80.0/deep"))
        .finish()
        .exits(1);
    world.run_on_site("verify site/release/v1.80.0 --release 1.80").exits(1);
    world.run_on_site("verify site/release --release 1.80").exits(0);
    world.run_on_site("verify site/release --release 1.80.7").exits(2);

    world.write(&format!("v1.80.7/{NODE}"), world.published("v1.80.1", NODE));
    world.run_on_site("verify v1.80.7").exits(1).says("no such file in v1.80.7");
}

#[test]
fn a_file_may_have_any_name_but_another_artifacts() {
    let world = world();
    world.write("download (1).bin", world.published("v1.80.0", NODE));
    let verify = |flags| {
        world.command(&format!("verify --changelog site {flags}")).arg("download (1).bin").finish()
    };
    verify("").exits(0).says(&format!("{NODE} of v1.80.0, renamed"));
    verify("--release 1.80.0").exits(0);
    verify("--release 1.80.1").exits(1).says("of v1.80.0");
    verify("--platform linux/arm64").exits(1);

    for name in ["kubernetes-node-linux-arm64.tar.gz", "kubernetes-node-linux-s390x.tar.gz"] {
        world.write(name, world.published("v1.80.0", NODE));
        for flags in ["", "--release 1.80.0"] {
            world
                .run_on_site(&format!("verify {name} {flags}"))
                .exits(1)
                .says(&format!("really {NODE} of v1.80.0"));
        }
    }
}

#[test]
fn what_a_filter_names_must_be_there() {
    let world = world();
    world.run_on_site("fetch 1.80 --platform linux/amd64 -o dl").exits(0);
    world.run_on_site("verify dl --kind client --platform linux/amd64").exits(0);
    let run = world
        .run_on_site("verify dl --kind client,node --platform linux/amd64 --format json")
        .exits(1);
    assert_eq!(run.failures(), [format!("missing {NODE}")]);
    world.run_on_site("verify home --kind server --release 1.80").exits(1).says(SERVER);
}

#[test]
fn checking_nothing_is_a_failure() {
    let world = world();
    world.run_on_site("verify home").exits(2).says("nothing to check");
    world.run_on_site("verify home --release 1.80").exits(2);
    world.run_on_site("verify absent").exits(1).says("missing");
    world.run("verify").exits(2);
}

#[test]
fn a_tarball_that_a_browser_unzipped_is_named() {
    let world = world();
    let zipped = world.published("v1.80.0", CLIENT);
    let mut unzipped = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(&zipped[..]), &mut unzipped).unwrap();
    world.write(&format!("a/{CLIENT}"), &unzipped);
    world.write("b/kubernetes-client-linux-amd64.tar", &unzipped);
    world.run_on_site("verify a").exits(1).says("unzipped");
    world.run("verify b/kubernetes-client-linux-amd64.tar --offline").exits(1).says("unzipped");
    world.run_on_site("verify b").exits(2).says("unzipped");
}

#[test]
fn a_sidecar_proves_nothing() {
    let world = world();
    world.write(&format!("dl/{NODE}"), "evil");
    world.write(&format!("dl/{NODE}.sha512"), sha512(b"evil"));
    world.write(
        "dl/CHANGELOG-1.80.md",
        world
            .text("site/CHANGELOG-1.80.md")
            .replace(&sha512(&world.published("v1.80.0", NODE)), &sha512(b"evil")),
    );
    let run = world.run_on_site("verify dl --release 1.80.0 --format json").exits(1);
    assert_eq!(run.failures(), [format!("mismatch {NODE}"), format!("mismatch {NODE}.sha512")]);
}

#[cfg(unix)]
#[test]
fn odd_entries_neither_hang_nor_pass() {
    let world = world();
    world.link(&format!("dl/{NODE}"), &format!("site/release/v1.80.0/{NODE}"));
    world.link("dl/loop", "dl");
    world.run_on_site("verify dl").exits(0);
    world.link(&format!("dl/{SERVER}"), "nowhere");
    world.shell(&format!("mkfifo dl/{CLIENT}")).finish().exits(0);
    assert_eq!(
        world.run_on_site("verify dl --format json").exits(3).failures(),
        [format!("error {CLIENT}"), format!("error {SERVER}")]
    );
}

#[cfg(unix)]
#[test]
fn many_files_need_few_descriptors() {
    let (world, bytes) = World::with_one_file(70_000);
    (0..700).for_each(|index| {
        world.write(&format!("dl/{}/kubernetes-{index}.tar.gz", index % 300), &bytes)
    });
    let run = world.shell("ulimit -n 256; kubesum verify dl --changelog site").finish().exits(0);
    assert_eq!(run.stdout.matches("verified").count(), 700);
}

#[test]
fn a_list_of_all_that_is_published_may_lie_beside_one_download() {
    let world = world();
    world.run_on_site("fetch 1.80.0 --platform linux/amd64 -o v1.80.0").exits(0);
    world.write("v1.80.0/SHA512SUMS", world.run_on_site("list 1.80.0 --format sums").stdout);
    world.run_on_site("verify v1.80.0").exits(0);
    world.write("v1.80.0/SHA512SUMS", world.run_on_site("list 1.80.1 --format sums").stdout);
    world.run_on_site("verify v1.80.0").exits(1);
}
