//! A finding is never invented.

use super::{BIN, RELEASE, copy_of_upstream, mirror, mirrored};
use crate::support::*;

#[test]
fn any_folder_or_file_of_a_mirror_can_be_audited() {
    let world = mirrored();
    let kubelet = format!("{BIN}/kubelet");
    let (sidecar, list) = (format!("{kubelet}.sha256"), format!("{RELEASE}/SHA512SUMS"));
    let (bin, linux) = (format!("{RELEASE}/bin"), format!("{RELEASE}/bin/linux"));
    let tarball_sidecar = format!("{RELEASE}/{NODE}.sha512");
    world.server.behave_well();
    for (path, victim) in [
        (BIN, &*kubelet),
        (&linux, &kubelet),
        (&bin, &sidecar),
        (&kubelet, &kubelet),
        (&sidecar, &sidecar),
        (&tarball_sidecar, &tarball_sidecar),
        (&list, &list),
        ("m/release/stable.txt", "m/release/stable.txt"),
        ("m/kubesum.lock", "m/kubesum.lock"),
    ] {
        world.run_on_site(&format!("verify {path}")).exits(0).hides("remove");
        world.run(&format!("verify {path} --lock m/kubesum.lock")).exits(0);
        let genuine = world.read(victim);
        world.corrupt(victim);
        let failures =
            world.run_on_site(&format!("verify {path} --format json")).exits(1).failures();
        assert_eq!(failures, [format!("mismatch {}", victim.rsplit('/').next().unwrap())]);
        world.write(victim, genuine);
    }
    assert_eq!(world.server.paths(), [""; 0], "the mirror's own tarballs will do");

    world.corrupt(&format!("{RELEASE}/kubernetes-src.tar.gz"));
    let mut inside = world.command("verify . --changelog ../../../../../../site");
    inside.current_dir(world.path(BIN)).finish().exits(0).says("kubelet").hides("kubernetes-src");
}

#[test]
fn a_programs_own_version_in_the_path_is_no_kubernetes_release() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("lock 1.80 --kind client,node --platform linux/amd64").exits(0);
    for folder in ["app/v1.4.3/vendor", "other/v1.4.3", "third/v1.80.7/vendor"] {
        world.run(&format!("fetch --lock kubesum.lock -o {folder}")).exits(0);
        for path in [folder, folder.split('/').next().unwrap(), &format!("{folder}/{NODE}")] {
            world.run(&format!("verify {path} --lock kubesum.lock")).exits(0);
        }
    }
    world.run_on_site("verify app other").exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn what_cannot_be_read_is_no_finding() {
    let world = mirrored();
    world.write("carried.lock", world.read("m/kubesum.lock"));
    world.run("fetch 1.80 --lock carried.lock -o dl/inner").exits(0);
    for (closed, verify) in [
        ("m/kubesum.lock", "m --lock carried.lock"),
        ("m/release", "m --lock carried.lock"),
        (RELEASE, "m --lock carried.lock"),
        (RELEASE, "m --changelog site"),
        (BIN, "m --changelog site"),
        (&format!("{RELEASE}/{SERVER}"), "m --changelog site"),
        (&format!("{RELEASE}/SHA512SUMS"), "m --changelog site"),
        ("dl/inner", "dl --release 1.80 --lock carried.lock"),
    ] {
        let script = format!(
            "chmod 0 {closed}; trap 'chmod 755 {closed}' EXIT; {} kubesum verify {verify} --format json",
            bound_by_modes()
        );
        let failures = world.shell(&script).finish().exits(3).failures();
        assert!(
            failures.iter().all(|failure| failure.starts_with("error ")),
            "{closed}: {failures:?}"
        );
    }
}

#[test]
fn a_mirrors_lock_from_the_future_asks_for_a_newer_kubesum() {
    let world = mirrored();
    world.write("m/kubesum.lock", "version = 99\n");
    world.run_on_site("verify m").exits(2).says("upgrade kubesum").hides("mismatch");
}

#[test]
fn a_faithful_copy_of_upstream_passes() {
    let world = copy_of_upstream();
    world.run_on_site("verify m").exits(0).says("of upstream's");
    world.run_on_site("lock 1.80 --platform linux/amd64").exits(0);
    world.run("verify m --lock kubesum.lock").exits(1).says("kubelet.sig");

    // For some years, upstream's lists had the paths of the machine that built the release.
    world.replace_in(&format!("{RELEASE}/SHA256SUMS"), "  ", "  /workspace/gcs-stage/v1.80.0/");
    world.run_on_site("verify m").exits(0);
    world.replace_in(
        &format!("{RELEASE}/SHA256SUMS"),
        &sha256(&world.published("v1.80.0", NODE)),
        &sha256(b"x"),
    );
    world.write(&format!("{BIN}/evil.sig"), "");
    let failures = world.run_on_site("verify m --format json").exits(1).failures();
    assert_eq!(failures, ["mismatch SHA256SUMS", "unexpected evil.sig"]);
}

#[test]
fn a_copy_of_bare_binaries_is_checked_against_the_published_tarballs() {
    let world = World::with(&["v1.80.0"]);
    let kubelet = binary("v1.80.0", "linux-amd64", "kubelet");
    world.write(&format!("{BIN}/kubelet.sha256"), sha256(&kubelet));
    world.write(&format!("{BIN}/kubelet"), kubelet);
    world.write("m/release/stable.txt", "v1.80.0");
    world.run_on_site("verify m").exits(0).says("kubelet");
    world.corrupt(&format!("{BIN}/kubelet"));
    assert_eq!(
        world.run_on_site("verify m --format json").exits(1).failures(),
        ["mismatch kubelet"]
    );
}

#[test]
fn hints_blame_no_genuine_file() {
    let world = World::with(&["v1.80.0", "v1.80.1"]);
    world.run_on_site("fetch 1.80.0 --kind client,node --platform linux/amd64 -o dl").exits(0);
    world.run_on_site("lock 1.80.1 --kind client --platform linux/amd64").exits(0);
    let run = world.run("verify dl --lock kubesum.lock").exits(1).says("another release");
    run.hides("tamper").hides("remove").hides("delete");

    let world = mirrored();
    world.remove(&format!("{RELEASE}/{SERVER}"));
    let run = world.run_on_site("verify m --format json").exits(1).hides("remove").hides("delete");
    assert!(!run.failures().iter().any(|failure| failure.starts_with("unexpected")), "{run:?}");
}

#[test]
fn a_file_may_be_named_along_with_its_folder_or_its_sidecar() {
    let world = mirrored();
    let tarball = format!("{RELEASE}/{NODE}");
    for paths in [
        format!("m {BIN}/kubelet"),
        format!("{BIN}/kubelet m"),
        format!("{tarball} {tarball}.sha256 {RELEASE}/SHA256SUMS"),
    ] {
        world.run_on_site(&format!("verify {paths}")).exits(0);
    }
}

#[test]
fn removing_the_newest_release_warns_of_nothing() {
    let world = mirrored();
    assert_eq!(mirror(&world, "--remove 1.80 -q").exits(0).stderr, "");
    mirror(&world, "--remove 1.79").exits(0);
    mirror(&world, "1.80 --remove 1.79 --platform linux/amd64").exits(0);
}

#[test]
fn binaries_that_a_removal_leaves_do_not_call_for_markers() {
    let world = mirrored();
    world.remove("m/kubesum.lock");
    [CLIENT, NODE, SERVER].iter().for_each(|name| world.remove(&format!("{RELEASE}/{name}")));
    mirror(&world, "--remove 1.80").exits(0).says("these stay");
    assert_eq!(world.text("m/release/stable.txt"), "v1.79.0");
    world.run_on_site("verify m").hides("stable");
}
