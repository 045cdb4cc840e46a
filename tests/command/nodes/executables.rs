//! Real executables, which say in their own bytes what they are.

use std::path::PathBuf;

use crate::support::*;

/// Stamped as Kubernetes stamps its programs: twice, by the linker.
const PROGRAM: &str =
    "package main\nvar first, second string\nfunc main() { println(first, second) }\n";

fn compile(world: &World, platform: &str, version: &str) -> Vec<u8> {
    world.write("go/go.mod", "module k8s.io/kubernetes/cmd/kubectl\ngo 1.21\n");
    world.write("go/main.go", PROGRAM);
    let (os, arch) = platform.split_once('/').unwrap();
    let cache = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("go");
    let mut go = world.isolated("go");
    go.current_dir(world.path("go")).env("GOCACHE", cache);
    go.envs([
        ("GOOS", os),
        ("GOARCH", arch),
        ("CGO_ENABLED", "0"),
        ("GOTOOLCHAIN", "local"),
        ("GOPROXY", "off"),
    ]);
    let flags = format!("-ldflags=-s -X main.first={version} -X main.second={version}");
    go.args(["build", "-buildvcs=false", "-o", "out", &flags]).finish().exits(0);
    world.read("go/out")
}

#[test]
fn elf_mach_o_and_pe_files_are_placed_by_what_they_claim() {
    if !has_program("go") {
        return;
    }
    for (platform, name) in
        [("linux/arm64", "kubectl"), ("darwin/arm64", "kubectl"), ("windows/amd64", "kubectl.exe")]
    {
        let world = World::with(&["v1.79.0"]);
        let publish = |release, platform: &str, bytes| {
            let members = [(format!("kubernetes/client/bin/{name}"), bytes)];
            world.publish_file(
                release,
                &format!("kubernetes-client-{}.tar.gz", platform.replace('/', "-")),
                &tarball(&members),
            );
        };
        let built = compile(&world, platform, "v1.80.0");
        publish("v1.80.0", platform, built.clone());
        publish("v1.80.1", platform, compile(&world, platform, "v1.80.1"));
        for file in [name, "renamed"] {
            world.write(file, &built);
            world
                .run_on_site(&format!("verify {file}"))
                .exits(0)
                .says(&format!("v1.80.0, {platform}"));
        }
        let really = format!("really kubectl of v1.80.0 for {platform}");
        world.run_on_site(&format!("verify {name} --release 1.80.1")).exits(1).says(&really);
        if name == "kubectl" {
            publish("v1.80.0", "linux/s390x", b"another".to_vec());
            world.run_on_site("verify kubectl --platform linux/s390x").exits(1).says(&really);
        }
        world.write(name, compile(&world, platform, "v1.80.0-eks-a1b2c3d"));
        world
            .run_on_site(&format!("verify {name}"))
            .exits(1)
            .says("v1.80.0-eks-a1b2c3d")
            .says("vendor");
    }
}

#[test]
fn a_real_node_is_audited_with_pins_and_without() {
    let Some(folder) = std::env::var_os("KUBESUM_TEST_EXECUTABLES").map(PathBuf::from) else {
        return skipped("KUBESUM_TEST_EXECUTABLES names no folder with a real kubeadm and kubelet");
    };
    let world = World::with(&["v1.80.0"]);
    for name in ["kubeadm", "kubelet"] {
        world.write(
            &format!("kubernetes/node/bin/{name}"),
            std::fs::read(folder.join(name)).unwrap(),
        );
    }
    let said = world
        .isolated(folder.join("kubelet").to_str().unwrap())
        .arg("--version")
        .finish()
        .exits(0)
        .stdout;
    let release = said.trim().trim_start_matches("Kubernetes ");
    world.shell("tar -c kubernetes | gzip -1 >node.tar.gz").finish().exits(0);
    // That is not this test's own where it runs in an emulator.
    let machine = std::fs::read(folder.join("kubelet")).unwrap()[18];
    let platform = if machine == 183 { "linux/arm64" } else { "linux/amd64" };
    world.publish_file(
        release,
        &format!("kubernetes-node-{}.tar.gz", platform.replace('/', "-")),
        &world.read("node.tar.gz"),
    );

    let verify = "verify --installed kubernetes/node/bin";
    world
        .run_on_site(verify)
        .exits(0)
        .says(&format!("kubelet ({release}, {platform}"))
        .says("kubeadm");
    world.run_on_site(&format!("lock {release} --binaries")).exits(0);
    world.corrupt("kubernetes/node/bin/kubelet");
    world.run_on_site(verify).exits(1).says(&format!("claims to be kubelet of {release}"));
    super::cut_off(&world);
    let run = world.run(&format!("{verify} --lock kubesum.lock --offline --format json")).exits(1);
    assert_eq!(run.failures(), ["mismatch kubelet"]);
}
