//! Versions, names and files as people have them.

use crate::support::*;

#[test]
fn a_series_is_taken_in_kubeadms_and_other_tools_words() {
    let world = World::with(&["v1.79.3", "v1.80.0"]);
    for (words, release) in [
        ("stable-1.79", "v1.79.3"),
        ("1.79.x", "v1.79.3"),
        ("v1.79.x", "v1.79.3"),
        ("stable-1", "v1.80.0"),
    ] {
        assert_eq!(
            world.run_on_site(&format!("list {words} --format json")).exits(0).json()["artifacts"]
                [0]["release"],
            release
        );
    }
    world.run_on_site("list latest-1.79").exits(2);
}

#[test]
fn a_vendors_version_is_refused_with_upstreams_named_and_no_request() {
    let world = World::with(&["v1.36.1"]);
    for (version, upstream) in [
        ("v1.36.1-gke.2100", "v1.36.1"),
        ("v1.36.1-eks-a1b2c3d", "v1.36.1"),
        ("v1.36.1+k3s1", "v1.36.1"),
        ("1.36.1-1.1", "v1.36.1"),
        ("1.36.1-00", "v1.36.1"),
        ("1:1.36.1-150500.1.1", "v1.36.1"),
        ("1.37.0~rc.1-1.1", "v1.37.0-rc.1"),
        ("v1.37.0-alpha.1.139+150247a304f2cb", "v1.37.0-alpha.1"),
    ] {
        for command in [
            "fetch V",
            "install V kubectl -o bin",
            "verify home --release V",
            "lock V --changelog $SITE/",
        ] {
            let json = world
                .run(&format!("{} --format json", command.replacen('V', version, 1)))
                .exits(2)
                .json();
            let hint = json["error"]["hint"].as_str().unwrap();
            assert!(hint.contains("not upstream's build") && hint.ends_with(upstream), "{hint}");
        }
    }
    assert_eq!(world.server.paths(), [""; 0]);

    world.publish("v1.36.1-ours.2");
    world.run_on_site("lock v1.36.1-ours.2").exits(0);
    world.run("list v1.36.1-ours.2 --lock kubesum.lock").exits(0);
}

#[test]
fn a_bare_sidecar_checks_the_file_that_it_is_named_after() {
    let world = World::empty();
    for (ending, hex) in [("sha256", sha256(b"right")), ("sha512", sha512(b"right"))] {
        for saved in [
            hex.clone().into_bytes(),
            format!("{hex}\n").into(),
            utf16(&format!("{}\n", hex.to_uppercase())),
        ] {
            world.write(&format!("dl/kubectl.{ending}"), saved);
            for (contents, code) in [("right", 0), ("wrong", 1)] {
                world.write("dl/kubectl", contents);
                world
                    .run(&format!("verify --sums dl/kubectl.{ending}"))
                    .exits(code)
                    .hides("missing");
            }
        }
    }
    world.write("dl/SUMS", sha256(b"wrong"));
    world.run("verify --sums dl/SUMS").exits(2).says("malformed");
}

#[test]
fn offline_releases_are_the_built_in_and_cached_ones() {
    let world = World::with(&["v1.80.0"]);
    let offline = |flags: &str| {
        world
            .run(&format!("releases --offline {flags}"))
            .exits(0)
            .says("there may be others")
            .stdout
    };
    let built_in = offline("");
    assert!(
        built_in.ends_with("v1.32.1\nv1.32.0\n")
            && built_in.contains("v1.36.1\n")
            && !built_in.contains("-rc")
    );
    assert!(offline("--pre").contains("v1.37.0-rc.1\n") && !offline("1.36").contains("1.32"));
    world.run("releases 1.80 --offline").exits(3).says("not cached");
    assert_eq!(world.server.paths(), [""; 0]);
    world.run("list 1.80.0").exits(0);
    assert_eq!(offline(""), format!("v1.80.0\n{built_in}"));
}

#[test]
fn an_unknown_binary_is_refused_before_any_download_unless_the_release_is_new() {
    let world = World::with(&["v1.16.0", "v1.33.0", "v1.80.0"]);
    world.write("helm", b"\x7fELF");
    let run = |arguments: &str| {
        world.run_on_site(&format!("{arguments} --platform linux/amd64")).exits(2)
    };
    run("install 1.33 kubelet helm -o bin").says("there is no binary `helm`").says("kubeadm");
    run("install 1.16 helm -o bin");
    run("verify helm --release 1.33").says("there is no binary `helm`");
    assert_eq!(world.server.paths(), [""; 0]);
    run("install 1.16 hyperkube -o bin").says("has no binary hyperkube");
    run("install 1.80 kube-novelty -o bin").says("has no binary kube-novelty");
}
