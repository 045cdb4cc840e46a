//! `install`, and `verify` on a bare binary.

use crate::support::*;

fn install(world: &World, arguments: &str) -> Run {
    world.run_on_site(&format!(
        "install {arguments} --platform linux/amd64 -o bin --cache-dir cache"
    ))
}

#[test]
fn it_takes_the_smallest_tarball_that_holds_them_all() {
    let world = World::with(&["v1.80.0"]);
    for (names, tarball) in
        [("kubectl", CLIENT), ("kubeadm kubectl kubelet", NODE), ("kube-apiserver kubectl", SERVER)]
    {
        world.server.behave_well();
        install(&world, &format!("1.80.0 {names}")).exits(0);
        assert_eq!(world.server.paths(), [format!("/release/v1.80.0/{tarball}")]);
        assert_eq!(world.files("bin").join(" "), names);
        for name in names.split(' ') {
            assert!(world.read(&format!("bin/{name}")) == binary("v1.80.0", "linux-amd64", name));
        }
        world.remove("bin");
    }
    world
        .run_on_site("install 1.80 kubectl --platform linux/arm64 -o arm")
        .exits(0)
        .says("kubernetes-node-linux-arm64");
    world.run_on_site("install 1.80 kubectl --platform windows/amd64 -o windows").exits(0);
    assert_eq!(world.files("windows"), ["kubectl.exe"]);
}

#[test]
fn a_second_run_changes_nothing_but_damage() {
    let world = World::with(&["v1.80.0"]);
    let run = || {
        install(&world, "1.80.0 kubeadm kubelet --format json").exits(0).json()["changed"].clone()
    };
    assert_eq!(run(), true);
    let (times, contents) = (world.times("bin"), world.contents("bin"));
    world.server.behave_well();
    assert_eq!(run(), false);
    assert_eq!((world.times("bin"), world.server.requests().len()), (times.clone(), 0));

    world.corrupt("bin/kubelet");
    world.corrupt(&format!("cache/{}", world.files("cache")[0]));
    assert_eq!(run(), true);
    assert_eq!((world.contents("bin"), world.server.requests().len()), (contents, 1));
    assert_eq!(world.times("bin")["kubeadm"], times["kubeadm"]);
}

#[test]
fn nothing_is_replaced_unless_all_can_be() {
    let world = World::with(&["v1.80.0"]);
    world.write("bin/kubectl", "old");
    install(&world, "1.80.0 kubectl kubelt").exits(2).says("did you mean kubelet?");
    install(&world, "1.80.0 kubectl ../kubelet").exits(2).says("kubeadm");
    assert_eq!(world.server.paths(), [""; 0]);
    install(&world, "1.80.0 kubectl hyperkube")
        .exits(2)
        .says("has no binary hyperkube")
        .says("kube-apiserver.tar");
    std::fs::create_dir(world.path("bin/kubelet")).unwrap();
    install(&world, "1.80.0 kubectl kubelet").exits(3);
    world.corrupt(&format!("site/release/v1.80.0/{CLIENT}"));
    install(&world, "1.80.0 kubectl").exits(1);
    assert_eq!((world.files("bin").len(), world.text("bin/kubectl")), (1, "old".to_owned()));
}

#[test]
fn without_a_cache_nothing_is_left_behind() {
    let world = World::with(&["v1.80.0"]);
    let arguments = "install 1.80.0 kubectl --platform linux/amd64 --changelog $SITE/ -o bin";
    let before = world.files(".");
    world.run(&format!("{arguments} --no-cache")).exits(0);
    world.command(arguments).env_remove("HOME").finish().exits(0);
    world
        .command(arguments)
        .env("HOME", world.path("absent"))
        .finish()
        .exits(0)
        .says("nothing changed");
    assert_eq!(world.files("."), [vec!["bin/kubectl".to_owned()], before].concat());
}

/// A tarball with paths and types that no careful packer would write.
fn odd_tarball(members: &[(&str, tar::EntryType, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, kind, text) in members {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(*kind);
        let body = if kind.is_file() {
            text.as_bytes()
        } else {
            header.set_link_name(text).map(|()| &[][..]).unwrap()
        };
        header.set_size(body.len() as u64);
        header.set_cksum();
        archive.append(&header, body).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn odd_members_do_no_harm() {
    use tar::EntryType::{Link, Regular, Symlink};
    let world = World::empty();
    let (kubectl, convert) =
        ("kubernetes/client/bin/kubectl", "kubernetes/client/bin/kubectl-convert");
    let big = "x".repeat(100_000);
    let cases = [
        (
            odd_tarball(&[(kubectl, Symlink, "../../secret"), (convert, Regular, "b")]),
            2,
            "has no binary kubectl",
        ),
        (
            odd_tarball(&[(convert, Regular, "b"), (kubectl, Link, convert)]),
            3,
            "kubectl is a hard link",
        ),
        (
            odd_tarball(&[
                ("/kubectl", Regular, "a"),
                ("kubernetes/client/bin/../../../kubectl", Regular, "a"),
            ]),
            2,
            "has no binary",
        ),
        (
            odd_tarball(&[
                (kubectl, Regular, "a"),
                (kubectl, Regular, "evil"),
                (convert, Regular, "b"),
            ]),
            3,
            "kubectl twice",
        ),
        (odd_tarball(&[(kubectl, Regular, "a"), (convert, Regular, &big)]), 3, "--max-size"),
        (
            odd_tarball(&[(kubectl, Regular, "a"), (convert, Regular, &big[..9000])])[..5000]
                .to_vec(),
            3,
            "ends inside a member",
        ),
    ];
    for (tar, code, message) in cases {
        world.publish_file("v1.80.0", CLIENT, &gzip(&tar));
        let before = world.files(".");
        install(&world, "1.80.0 kubectl kubectl-convert --max-size 50k --no-cache")
            .exits(code)
            .says(message);
        assert_eq!(world.files("."), before);
    }
    world.publish_file("v1.80.0", CLIENT, b"not gzip at all");
    install(&world, "1.80.0 kubectl").exits(3).says("cannot unpack");
}

#[cfg(unix)]
#[test]
fn binaries_are_renamed_into_place_with_mode_755() {
    let world = World::with(&["v1.80.0"]);
    world.write("elsewhere", "precious");
    world.link("bin/kubectl", "elsewhere");
    world.write("bin/kubelet", "running");
    let running = std::fs::File::open(world.path("bin/kubelet")).unwrap();
    let script = "umask 077; kubesum install 1.80 kubectl kubelet --platform linux/amd64 --changelog site -o bin";
    world.shell(script).finish().exits(0);
    assert_eq!(
        (std::io::read_to_string(running).unwrap(), world.text("elsewhere")),
        ("running".into(), "precious".into())
    );
    world.shell(&format!("chmod 4777 bin/kubelet; {script}")).finish().exits(0).says("replaced");
    assert_eq!((world.mode("bin/kubectl"), world.mode("bin/kubelet")), (0o755, 0o755));
}

#[test]
fn a_bare_binary_is_compared_with_the_verified_member() {
    let world = World::with(&["v1.80.0", "v1.80.1"]);
    install(&world, "1.80.0 kubelet kubectl").exits(0);
    world.write("bin/kubectl-1.80", world.read("bin/kubectl"));
    let verify =
        |arguments| world.run_on_site(&format!("verify --platform linux/amd64 {arguments}"));
    verify("bin/kubelet").exits(2).says("--release");
    let run = verify("bin/kubelet bin/kubectl bin/kubectl-1.80 --release 1.80.0").exits(0);
    assert_eq!(run.stdout.matches("verified").count(), 3);

    world.corrupt("bin/kubectl");
    let before = (world.times("bin"), world.contents("bin"));
    verify("bin/kubelet --release 1.80.1").exits(1).says("distributions");
    verify("bin/kubectl --release 1.80.0").exits(1);
    assert_eq!((world.times("bin"), world.contents("bin")), before);

    world.write("v1.80.1/bin/linux/arm64/kubeadm", binary("v1.80.1", "linux-arm64", "kubeadm"));
    world
        .run_on_site("verify v1.80.1/bin/linux/arm64/kubeadm")
        .exits(0)
        .says("verified   v1.80.1/bin/linux/arm64/kubeadm");
}
