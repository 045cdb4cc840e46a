use serde_json::json;

use super::{cut_off, genuine, pinned};
use crate::support::*;

#[test]
fn a_pinned_binary_is_known_under_any_name() {
    let world = pinned();
    cut_off(&world);
    let bytes = genuine("kubelet");
    for name in ["kubelet", "kubelet-old", "k.bak"] {
        world.write(name, &bytes);
        let verify = format!("verify {name} --lock kubesum.lock --offline");
        let file = &world.run(&format!("{verify} --format json")).exits(0).json()["artifacts"][0];
        let found = ["release", "platform", "algorithm", "digest", "actual", "size"]
            .map(|key| file[key].clone());
        let digest = sha256(&bytes);
        assert_eq!(
            json!(found),
            json!(["v1.80.0", "linux/amd64", "sha256", digest, digest, bytes.len()])
        );
        world
            .run(&format!("{verify} --format junit"))
            .exits(0)
            .says(&format!(r#"name="actual" value="{digest}""#));
    }
}

#[test]
fn a_genuine_binary_under_another_ones_name_fails() {
    let world = pinned();
    world.write("kubelet", genuine("kubectl"));
    world.run("verify kubelet --lock kubesum.lock --offline").exits(1).says("kubectl of v1.80.0");
}

#[test]
fn a_genuine_binary_that_was_not_asked_for_is_named() {
    let world = pinned();
    world.run_on_site("lock 1.79 1.80 --kind node --binaries").exits(0);
    cut_off(&world);
    world.write("kubelet", binary("v1.79.0", "linux-arm64", "kubelet"));
    let verify =
        |asked| world.run(&format!("verify kubelet --lock kubesum.lock --offline {asked}"));
    verify("").exits(0).says("v1.79.0, linux/arm64");
    for asked in ["--release 1.80", "--platform linux/amd64"] {
        verify(asked).exits(1).says("kubelet of v1.79.0 for linux/arm64");
    }
}

#[cfg(unix)]
#[test]
fn installed_binaries_are_found_on_the_path_and_need_only_the_lock() {
    let world = pinned();
    cut_off(&world);
    world.write("opt/kubelet-1.80", genuine("kubelet"));
    world.link("bin/kubelet", "opt/kubelet-1.80");
    world.write("sbin/kubeadm", genuine("kubeadm"));
    world.write("sbin/crictl", "another program");
    let verify = |folders: &str| {
        let path = ["bin", "nowhere", "sbin"].map(|folder| world.path(folder));
        let mut command =
            world.command(&format!("verify --installed {folders} --lock kubesum.lock --offline"));
        command.env("PATH", std::env::join_paths(path).unwrap()).finish()
    };
    verify("")
        .exits(0)
        .says("bin/kubelet (v1.80.0, linux/amd64")
        .says("sbin/kubeadm")
        .hides("crictl");
    verify("sbin").exits(0).hides("kubelet");
    verify("opt").exits(2).says("no Kubernetes binary");

    world.corrupt("opt/kubelet-1.80");
    let run = verify("--format json").exits(1);
    assert_eq!(run.failures(), ["mismatch kubelet"]);
    assert!(run.stdout.contains(&sha256(&world.read("bin/kubelet"))));
    assert_eq!(world.files("home"), [""; 0]);
}

#[cfg(unix)]
#[test]
fn the_guides_jq_line_merges_the_reports_of_nodes() {
    if !has_program("jq") {
        return;
    }
    let (world, mut expected) = (pinned(), String::new());
    for (node, bytes, status) in
        [("a", genuine("kubelet"), "verified"), ("b", b"evil".to_vec(), "mismatch")]
    {
        world.write("bin/kubelet", &bytes);
        let report = world.run("verify --installed bin --lock kubesum.lock --platform linux/amd64 --offline --format json").stdout;
        world.write(&format!("reports/{node}.json"), report);
        expected += &format!(
            "reports/{node}.json\tbin/kubelet\t{status}\tv1.80.0\t{}\t{}\n",
            sha256(&bytes),
            bytes.len()
        );
    }
    let guide = std::fs::read_to_string(in_repository("docs/provisioning.md")).unwrap();
    let line = guide.lines().find(|line| line.starts_with("jq ")).unwrap();
    assert_eq!(world.shell(line).finish().exits(0).stdout, expected);
}

#[test]
fn an_installed_binary_of_a_kind_that_is_not_pinned_is_a_finding() {
    let world = pinned();
    world.write("bin/kube-apiserver", genuine("kube-apiserver"));
    world
        .run("verify --installed bin --lock kubesum.lock --platform linux/amd64 --offline")
        .exits(1)
        .says("no server tarball");
}

#[test]
fn a_binary_for_a_platform_that_the_lock_lacks_is_a_finding() {
    let world = pinned();
    world.write("bin/kubelet", "\x7fELF\0v1.80.0\0\nbuild\tGOOS=linux\nbuild\tGOARCH=s390x\n");
    let run = world.run("verify --installed bin --lock kubesum.lock --offline").exits(1);
    run.says("the lock pins no tarball for linux/s390x");
}
