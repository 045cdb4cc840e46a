//! A failed run leaves things no worse.

use super::{RELEASE, mirror, mirrored};
use crate::support::*;

#[test]
fn a_marker_stays_on_a_release_that_a_run_fails_to_extend() {
    let world = mirrored();
    let before = world.contents("m/release");
    world.server.behave(|_, _| Reply::status(404));
    mirror(&world, "1.80 --kind client --platform darwin/arm64").exits(3);
    assert_eq!(world.contents("m/release"), before);
}

#[test]
fn a_marker_in_someone_elses_copy_moves_back_only_on_removal() {
    for has_the_release in [true, false] {
        let world = World::with(&["v1.79.0", "v1.80.0"]);
        if has_the_release {
            world.write(&format!("{RELEASE}/bin/linux/amd64/kubelet"), "theirs");
        }
        world.write("m/release/stable.txt", "v1.80.0\n");
        for _ in 0..2 {
            mirror(&world, "1.79").exits(0);
            assert_eq!(world.text("m/release/stable.txt"), "v1.80.0\n");
        }
        mirror(&world, "--remove 1.80.0").exits(0);
        assert_eq!(world.text("m/release/stable.txt"), "v1.79.0");
    }
}

#[test]
fn a_sums_list_keeps_the_lines_of_files_that_could_not_be_checked() {
    let world = mirrored();
    let lists =
        || ["SHA256SUMS", "SHA512SUMS"].map(|list| world.text(&format!("{RELEASE}/{list}")));
    let before = lists();
    world.remove(&format!("{RELEASE}/{SERVER}"));
    world.server.behave(|_, _| Reply::status(404));
    mirror(&world, "").exits(3);
    assert_eq!(lists(), before);
}

#[cfg(unix)]
#[test]
fn a_want_of_descriptors_harms_no_healthy_mirror() {
    let world = mirrored();
    let before = world.contents("m");
    let mut failures = 0;
    for limit in 12..40 {
        for flags in ["", "--no-binaries"] {
            let script = format!(
                "ulimit -n {limit}; kubesum mirror {flags} --retries 0 --changelog site -o m"
            );
            let run = world.shell(&script).finish();
            assert!(matches!(run.code, Some(0 | 3)), "{run:?}");
            failures += usize::from(run.code == Some(3));
            assert_eq!(world.contents("m"), before, "{script}");
        }
    }
    assert!(failures > 0, "no limit was low enough to make a run fail");
}

#[test]
fn runs_into_one_folder_take_turns() {
    let (world, versions) = (World::empty(), ["v1.79.0", "v1.80.0"]);
    versions.iter().for_each(|version| world.publish(version));
    let names = "kubeadm kubelet kubectl kube-proxy kube-log-runner kubectl-convert";
    for command in [format!("install $V {names}"), "fetch $V --kind all".to_owned()] {
        let line = |version: &str, folder: &str| {
            let command = command.replace("$V", version);
            format!("{command} --platform linux/amd64 --changelog site -o {folder}")
        };
        let whole = versions.map(|version| {
            world.run(&line(version, "out")).exits(0);
            (world.contents("out"), world.remove("out")).0
        });
        for _ in 0..20 {
            let runs =
                versions.map(|version| world.command(&line(version, "out")).spawn().unwrap());
            runs.into_iter()
                .for_each(|run| drop(Run::from(run.wait_with_output().unwrap()).exits(0)));
            assert!(whole.contains(&world.contents("out")), "{command} left a mix");
            world.remove("out");
        }
    }
}

#[test]
fn a_marker_in_the_wrong_form_does_not_move_back() {
    let world = mirrored();
    world.write("m/release/stable.txt", "v1.80.0\r\n");
    world.remove("site/release/v1.80.0/kubernetes-client-darwin-arm64.tar.gz");
    mirror(&world, "1.80 --kind client --platform darwin/arm64").exits(3);
    assert_eq!(world.text("m/release/stable.txt"), "v1.80.0");
}

#[cfg(unix)]
#[test]
fn markers_stay_when_a_removal_cannot_begin() {
    let world = mirrored();
    std::fs::rename(world.path(RELEASE), world.path("elsewhere")).unwrap();
    world.link(RELEASE, "elsewhere");
    mirror(&world, "--remove 1.80").exits(3);
    assert_eq!(world.text("m/release/stable.txt"), "v1.80.0");
}
