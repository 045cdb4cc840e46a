//! kubesum changes and removes only its own files.

use std::collections::BTreeSet;

use super::{BIN, RELEASE, copy_of_upstream, mirror, mirrored};
use crate::support::*;

const HOMEMADE: &str = "kubernetes-node-linux-riscv64.tar.gz";

#[test]
fn removal_leaves_what_neither_the_source_nor_the_lock_explains() {
    for has_lock in [true, false] {
        let world = mirrored();
        if !has_lock {
            world.remove("m/kubesum.lock");
        }
        world.write(&format!("{BIN}/crictl"), "mine");
        world.write(&format!("{BIN}/crictl.sha256"), sha256(b"mine"));
        world.write(&format!("{BIN}/kubelet"), "my own build");
        world.write(&format!("{RELEASE}/{HOMEMADE}"), "mine");
        world.write(&format!("{RELEASE}/kubernetes-node-linux-arm64.tar.gz"), "mine");
        let list = format!("{}  bin/linux/amd64/crictl\n", sha256(b"mine"));
        world.write(&format!("{RELEASE}/SHA256SUMS"), list);

        mirror(&world, "--remove 1.80 -q").exits(0).says("kubelet").says(HOMEMADE);
        let mine = [
            "SHA256SUMS",
            "bin/linux/amd64/crictl",
            "bin/linux/amd64/crictl.sha256",
            "bin/linux/amd64/kubelet",
            "kubernetes-node-linux-arm64.tar.gz",
            HOMEMADE,
        ];
        // Without the lock, nothing shows whose list it is that names the kubelet.
        let left = world.files(RELEASE).into_iter().filter(|file| has_lock || file != "SHA512SUMS");
        assert_eq!(left.collect::<Vec<_>>(), mine, "lock: {has_lock}");
    }
}

#[test]
fn the_mirrors_lock_explains_a_release_that_the_source_has_dropped() {
    let world = mirrored();
    world.corrupt(&format!("m/release/v1.79.0/{NODE}"));
    world.remove("site/CHANGELOG-1.79.md");
    mirror(&world, "--remove 1.79").exits(0);
    assert!(!world.path("m/release/v1.79.0").exists());
}

#[test]
fn a_differing_file_in_someone_elses_copy_stops_the_run_before_any_change() {
    let world = copy_of_upstream();
    let before = world.times("m");
    for arguments in ["1.80", "1.79", "1.80 --dry-run"] {
        mirror(&world, arguments).exits(2).says("v1.80.0/SHA512SUMS").says("v1.80.0/SHA256SUMS");
        assert_eq!(world.times("m"), before);
    }

    ["SHA256SUMS", "SHA512SUMS"].iter().for_each(|list| world.remove(&format!("{RELEASE}/{list}")));
    for theirs in
        [format!("{BIN}/kubelet"), format!("{BIN}/kubectl.sha256"), format!("{RELEASE}/{NODE}")]
    {
        let genuine = world.read(&theirs);
        world.write(&theirs, "theirs");
        let before = world.times("m");
        mirror(&world, "1.80").exits(2).says(&theirs);
        assert_eq!(world.times("m"), before);
        world.write(&theirs, genuine);
    }
    let before = world.times("m");
    mirror(&world, "1.80").exits(0);
    assert!(before.iter().all(|(file, time)| world.times("m")[file] == *time));
}

#[test]
fn bare_binaries_are_taken_over_only_if_they_are_genuine() {
    let world = World::with(&["v1.80.0"]);
    mirror(&world, "1.80 --kind client --platform darwin/arm64").exits(0);
    world.write(&format!("{BIN}/kubectl"), "my own build");
    let before = world.times("m");
    mirror(&world, "1.80 --platform linux/amd64").exits(2).says("linux/amd64/kubectl");
    assert_eq!(world.times("m"), before);
    world.write(&format!("{BIN}/kubectl"), binary("v1.80.0", "linux-amd64", "kubectl"));
    mirror(&world, "1.80 --platform linux/amd64").exits(0);
}

#[test]
fn a_projects_lock_is_no_mirror_to_remove_from() {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    world.run_on_site("lock 1.80 --lock m/kubesum.lock").exits(0);
    for has_a_folder_of_that_name in [false, true] {
        if has_a_folder_of_that_name {
            world.write("m/release/publish.sh", "");
        }
        let before = world.times("m");
        for arguments in ["--remove 1.80", "1.79 --remove 1.80"] {
            mirror(&world, arguments).exits(2).says("nothing to remove");
        }
        assert_eq!(world.times("m"), before);
    }
}

#[test]
fn a_dry_run_lists_every_change_of_the_real_run() {
    let world = World::with(&["v1.78.0", "v1.79.0", "v1.80.0"]);
    mirror(&world, "1.78 --kind client --platform linux/amd64").exits(0);
    mirror(&world, "1.79 --kind server --no-binaries").exits(0);
    world.remove(&format!("m/release/v1.79.0/{SERVER}.sha256"));

    let (before, arguments) = (world.contents("m"), "1.80 --kind node --remove 1.78");
    mirror(&world, &format!("{arguments} --dry-run"))
        .exits(0)
        .says("would unpack 12 binaries")
        .says("about 6 binaries")
        .says("it would name v1.80.0");
    let json = mirror(&world, &format!("{arguments} --dry-run --format json")).exits(0).json();
    assert_eq!((world.contents("m"), &json["changed"]), (before.clone(), &false.into()));
    let listed =
        json["artifacts"].as_array().unwrap().iter().filter(|file| file["action"] != "kept");
    let listed: BTreeSet<_> =
        listed.map(|file| file["path"].as_str().unwrap().replace('\\', "/")).collect();

    mirror(&world, arguments).exits(0);
    let after = world.contents("m");
    let changed =
        before.keys().chain(after.keys()).filter(|file| before.get(*file) != after.get(*file));
    let changed: BTreeSet<_> = changed.map(|file| format!("m/{file}")).collect();
    // A sidecar goes with its file, and a binary that is still on the server with its folder.
    for file in &changed {
        assert!(
            listed.iter().any(|listed| file.starts_with(listed)),
            "{file} is not in {listed:#?}"
        );
    }
    for path in &listed {
        assert!(changed.iter().any(|file| file.starts_with(path)), "{path} did not change");
    }
}

#[test]
fn a_project_with_releases_of_its_own_keeps_its_pins() {
    let world = World::with(&["v1.80.0"]);
    world.write("m/release/v1.4.3/app", "mine");
    world.run_on_site("lock 1.80 --lock m/kubesum.lock").exits(0);
    let before = world.contents("m");
    mirror(&world, "--remove 1.80").exits(2);
    assert_eq!(world.contents("m"), before);
}

#[test]
fn pinned_binaries_leave_with_their_release_even_without_its_tarballs() {
    let world = mirrored();
    world.remove(&format!("{RELEASE}/{SERVER}"));
    mirror(&world, "--remove 1.80 --offline").exits(0);
    assert_eq!(world.files(RELEASE), [""; 0]);
}
