//! `verify` on a mirror.

use crate::support::*;

const RELEASE: &str = "m/release/v1.80.0";
const BIN: &str = "m/release/v1.80.0/bin/linux/amd64";

fn mirrored() -> World {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    world.run_on_site("mirror 1.79 1.80 --platform linux/amd64 -o m").exits(0);
    world
}

/// `damage` must be found from every starting point, with the mirror's lock and without.
#[track_caller]
fn is_found(damage: impl Fn(&World), expected: &[&str]) {
    let world = mirrored();
    damage(&world);
    for has_lock in [true, false] {
        if !has_lock {
            world.remove("m/kubesum.lock");
        }
        for path in [".//m", "m/release", RELEASE] {
            let run = world.run_on_site(&format!("verify {path} --format json")).exits(1);
            assert_eq!(run.failures(), expected, "{path}, lock: {has_lock}");
        }
    }
}

#[test]
fn a_sound_mirror_passes_from_every_starting_point() {
    let world = mirrored();
    world.write(&format!("{BIN}/._kubelet"), "");
    for path in ["m", "m/release", RELEASE, "m --release 1.79"] {
        world.run_on_site(&format!("verify {path}")).exits(0).says("kubelet").hides("other file");
        world
            .run(&format!("verify {path} --lock m/kubesum.lock --offline"))
            .exits(0)
            .says("accidents, not tampering");
    }
    world
        .command("verify . --changelog ../../site")
        .current_dir(world.path("m/release"))
        .finish()
        .exits(0)
        .hides("other file");
    world.write("carried.lock", world.read("m/kubesum.lock"));
    world
        .run("verify m --lock carried.lock")
        .exits(0)
        .says(&sha256(&world.read("carried.lock")))
        .hides("accidents");
}

#[test]
fn a_replaced_binary_fails_with_all_that_was_made_to_match_it() {
    let replace = |world: &World| {
        let old = world.read(&format!("{BIN}/kubelet"));
        world.corrupt(&format!("{BIN}/kubelet"));
        let new = world.read(&format!("{BIN}/kubelet"));
        for (algorithm, old, new) in
            [("512", sha512(&old), sha512(&new)), ("256", sha256(&old), sha256(&new))]
        {
            world.write(&format!("{BIN}/kubelet.sha{algorithm}"), &new);
            world.replace_in(&format!("{RELEASE}/SHA{algorithm}SUMS"), &old, &new);
        }
    };
    is_found(
        replace,
        &[
            "mismatch SHA256SUMS",
            "mismatch SHA512SUMS",
            "mismatch kubelet",
            "mismatch kubelet.sha256",
            "mismatch kubelet.sha512",
        ],
    );
}

#[test]
fn corrupt_files_are_found() {
    is_found(|world| world.corrupt(&format!("{RELEASE}/{NODE}")), &[&format!("mismatch {NODE}")]);
    is_found(
        |world| world.write(&format!("{RELEASE}/{NODE}.sha256"), sha256(b"")),
        &[&format!("mismatch {NODE}.sha256")],
    );
    is_found(|world| world.write(&format!("{RELEASE}/SHA512SUMS"), ""), &["mismatch SHA512SUMS"]);
    let with_name = |world: &World| {
        world.write(
            &format!("{BIN}/kubectl.sha256"),
            world.text(&format!("{BIN}/kubectl.sha256")) + "  kubectl",
        )
    };
    is_found(with_name, &["mismatch kubectl.sha256"]);
}

#[test]
fn missing_files_are_found() {
    is_found(|world| world.remove(&format!("{RELEASE}/{NODE}")), &[&format!("missing {NODE}")]);
    is_found(|world| world.remove(&format!("{BIN}/kubeadm")), &["missing kubeadm"]);
    is_found(|world| world.remove(&format!("{BIN}/kubeadm.sha256")), &["missing kubeadm.sha256"]);
    is_found(|world| world.remove(&format!("{RELEASE}/SHA256SUMS")), &["missing SHA256SUMS"]);

    let world = mirrored();
    world.remove("m/release/v1.80.0/bin");
    assert_eq!(world.run_on_site("verify m --format json").exits(1).failures().len(), 12);
    world.remove("m/release/v1.80.0");
    world.run_on_site("verify m").exits(1).says("the mirror's lock names it");
}

#[test]
fn anything_unexplained_under_bin_fails() {
    is_found(|world| world.write(&format!("{BIN}/crictl"), ""), &["unexpected crictl"]);
    is_found(
        |world| world.write(&format!("{BIN}/crictl.sha256"), ""),
        &["unexpected crictl.sha256"],
    );
    is_found(
        |world| world.write(&format!("{RELEASE}/bin/linux/arm64/kubelet"), ""),
        &["unexpected kubelet"],
    );
    is_found(
        |world| world.write(&format!("{BIN}/deep/{NODE}"), world.published("v1.80.0", NODE)),
        &[&format!("unexpected {NODE}")],
    );
    #[cfg(unix)]
    {
        is_found(
            |world| world.link(&format!("{RELEASE}/bin/linux/arm64"), BIN),
            &["unexpected arm64"],
        );
        let to_a_true_copy = |world: &World| {
            std::fs::rename(world.path(BIN).join("kubelet"), world.path("copy")).unwrap();
            world.link(&format!("{BIN}/kubelet"), "copy");
        };
        is_found(to_a_true_copy, &["mismatch kubelet"]);
    }

    let world = mirrored();
    std::fs::rename(world.path(RELEASE), world.path("renamed")).unwrap();
    world.run_on_site("verify renamed").exits(0);
    world.corrupt("renamed/bin/linux/amd64/kubelet");
    world.run_on_site("verify renamed").exits(1);
}

#[test]
fn markers_must_name_the_newest_complete_release() {
    let world = mirrored();
    world.write("m/release/stable.txt", "v1.79.0");
    world.write("m/release/stable-1.txt", "v1.80.9");
    world.write("m/release/stable-1.79.txt", "v1.80.0");
    world.write("m/release/latest.txt", "v1.80.0");
    world.remove("m/release/stable-1.80.txt");
    let expected = [
        "mismatch stable-1.79.txt",
        "mismatch stable-1.txt",
        "mismatch stable.txt",
        "missing stable-1.80.txt",
        "unexpected latest.txt",
    ];
    assert_eq!(world.run_on_site("verify m --format json").exits(1).failures(), expected);
    world.remove("m/kubesum.lock");
    assert_eq!(world.run_on_site("verify m/release --format json").exits(1).failures(), expected);
}

#[test]
fn the_mirrors_own_lock_is_believed_only_when_named() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("mirror 1.80 --no-binaries -o m").exits(0);
    let old = world.published("v1.80.0", NODE);
    world.write(&format!("{RELEASE}/{NODE}"), "evil");
    for file in world
        .files("m")
        .iter()
        .filter(|file| !file.ends_with(".gz"))
        .map(|file| format!("m/{file}"))
    {
        world.write(
            &file,
            world
                .text(&file)
                .replace(&sha512(&old), &sha512(b"evil"))
                .replace(&sha256(&old), &sha256(b"evil")),
        );
    }
    let failures = world.run_on_site("verify m --format json").exits(1).failures();
    assert!(
        failures.contains(&format!("mismatch {NODE}"))
            && failures.contains(&"mismatch kubesum.lock".to_owned())
    );
    world.run("verify m --offline").exits(3).says("carry that file across");
    world.run("verify m --lock m/kubesum.lock").exits(0).says("accidents, not tampering");
    world.write("m/kubesum.lock", "rubbish");
    world.run_on_site("verify m").exits(1).says("the lock file is damaged");
}

#[test]
fn other_files_fail_only_against_a_lock() {
    let world = mirrored();
    world.write("m/containerd.tar.gz", "");
    world.write(&format!("{RELEASE}/README"), "");
    world.run_on_site("verify m").exits(0).says("passed over 2 other files");
    let run = world.run("verify m --lock m/kubesum.lock --format json").exits(1);
    assert_eq!(run.failures(), ["unexpected README", "unexpected containerd.tar.gz"]);
}

#[test]
fn a_sidecar_is_missed_even_with_the_sums_lists_gone() {
    let damage = |world: &World| {
        ["SHA256SUMS", "SHA512SUMS", "bin/linux/amd64/kubelet.sha256"]
            .iter()
            .for_each(|file| world.remove(&format!("{RELEASE}/{file}")))
    };
    is_found(damage, &["missing SHA256SUMS", "missing SHA512SUMS", "missing kubelet.sha256"]);
}

#[test]
fn binaries_cannot_hide_behind_a_name() {
    is_found(|world| world.write(&format!("{BIN}/._evil"), ""), &["unexpected ._evil"]);
    let world = mirrored();
    world.write("m/release/1.80.0/bin/linux/amd64/kubelet", "");
    assert_eq!(
        world.run_on_site("verify m --format json").exits(1).failures(),
        ["unexpected kubelet"]
    );
}

#[cfg(unix)]
#[test]
fn a_release_that_is_reached_by_a_link_is_audited_all_the_same() {
    let world = mirrored();
    world.link("current", RELEASE);
    world.run_on_site("verify current").exits(0).hides("passed over");
    std::fs::rename(world.path(RELEASE).join("bin"), world.path("elsewhere")).unwrap();
    world.link(&format!("{RELEASE}/bin"), "elsewhere");
    world.run_on_site("verify current").exits(1);
    std::fs::rename(world.path(RELEASE), world.path("renamed")).unwrap();
    world.run_on_site("verify renamed").exits(1);
}
