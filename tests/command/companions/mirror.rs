use super::*;

fn mirrored() -> World {
    let world = pinned("");
    world.run(MIRROR).exits(0);
    world
}

#[test]
fn a_mirror_has_githubs_paths_and_the_checksum_files_that_installers_ask_for() {
    let world = mirrored();
    let files: Vec<_> =
        world.files("m").into_iter().filter(|file| file.contains("/releases/download/")).collect();
    assert_eq!(files.len(), 13);
    for file in files.iter().filter(|file| !file.to_lowercase().contains("sha256")) {
        let digest = sha256(&world.read(&format!("site/{file}")));
        assert_eq!(sha256(&world.read(&format!("m/{file}"))), digest);
        assert_eq!(world.text(&format!("m/{file}.sha256")).split(' ').next(), Some(&*digest));
    }
    let check = "for list in $(find m/*/*/releases -name '*sum' -o -name '*SUMS' -o -name 'cni*.sha256'); do (cd ${list%/*}; sha256sum -c ${list##*/}); done";
    assert_eq!(world.shell(check).finish().exits(0).stdout.matches(": OK").count(), 4);

    let before = world.times("m");
    world.run(&format!("{MIRROR} --offline")).exits(0).says("nothing changed");
    assert_eq!(world.times("m"), before);
    world.run("mirror --lock kubesum.lock --from m --offline -o copy").exits(0);
    assert_eq!(world.contents("copy"), world.contents("m"));
    world.run_on_site("lock --check --companion-digests m").exits(0);

    let (_server, url) = crate::images::serve(&world, "");
    world.run(&format!("mirror --lock kubesum.lock --from {url} -o served")).exits(0);
    world.run_on_site(&format!("lock --check --companion-digests {url}")).exits(0);
}

#[test]
fn the_audit_finds_every_change_and_a_run_repairs_it() {
    let world = mirrored();
    let sound = world.contents("m");
    for file in sound.keys().filter(|file| file.contains("/releases/download/")) {
        let (path, name) = (format!("m/{file}"), file.rsplit('/').next().unwrap());
        let mut bytes = world.read(&path);
        bytes[0] = if bytes[0] == b'0' { b'1' } else { b'0' };
        world.write(&path, bytes);
        assert_eq!(
            world.run(&format!("{VERIFY} --format json")).exits(1).failures(),
            [format!("mismatch {name}")]
        );
        world.run(&format!("verify {path} --lock kubesum.lock --offline")).exits(1);
        world.run(MIRROR).exits(0).says("was wrong, and is replaced");
        world.remove(&path);
        assert_eq!(
            world.run(&format!("{VERIFY} --format json")).exits(1).failures(),
            [format!("missing {name}")]
        );
        world.run(MIRROR).exits(0);
        assert_eq!(world.contents("m"), sound);
    }
    world.write(&format!("m/{RUNC}/runc.arm64"), "planted");
    world.remove("m/etcd-io");
    let failures = ["missing etcd-v3.6.5-linux-amd64.tar.gz", "unexpected runc.arm64"];
    assert_eq!(world.run(&format!("{VERIFY} --format json")).exits(1).failures(), failures);
    world.remove("m/kubesum.lock");
    assert_eq!(world.run(&format!("{VERIFY} --format json")).exits(1).failures(), failures);
}

#[test]
fn any_part_is_judged_by_itself_and_no_version_is_taken_for_a_release() {
    let world = mirrored();
    world.server.behave_well();
    for part in [
        "release",
        "release/v1.80.0",
        "containerd",
        "kubernetes-sigs/cri-tools/releases",
        RUNC,
        CONTAINERD,
    ] {
        world.run(&format!("verify m/{part} --lock kubesum.lock --offline")).exits(0);
    }
    world.run("verify m --companion-digests $SITE").exits(0);
    assert!(
        world
            .server
            .paths()
            .iter()
            .all(|path| !path.contains("CHANGELOG") || path.contains("1.80"))
    );
    world.run_on_site("verify m").exits(2).says("--companion-digests");

    // The mirror's own lock and checksums prove nothing.
    let (old, new) = (sha256(&world.read(&format!("m/{RUNC}/runc.amd64"))), sha256(b"forged"));
    world.write(&format!("m/{RUNC}/runc.amd64"), "forged");
    for file in
        ["kubesum.lock", &format!("{RUNC}/runc.sha256sum"), &format!("{RUNC}/runc.amd64.sha256")]
    {
        world.replace_in(&format!("m/{file}"), &old, &new);
    }
    world.run_on_site("verify m --companion-digests site").exits(1);
    world.run(VERIFY).exits(1);
    world.run(MIRROR).exits(1).says("nothing was changed");
    world.remove("m/kubesum.lock");
    world
        .run_on_site("verify m --companion-digests site")
        .exits(1)
        .says("mismatch   m/opencontainers");
}

#[test]
fn a_flat_folder_has_them_too() {
    let world = pinned("");
    world.run("fetch --lock kubesum.lock --from $SITE -o vendor").exits(0);
    let verify = |path: &str| {
        world.run(&format!("verify {path} --lock kubesum.lock --offline --format json"))
    };
    assert_eq!(verify("vendor").exits(0).json()["artifacts"].as_array().unwrap().len(), 6);
    verify("vendor/runc.amd64").exits(0);
    world.write("download.bin", world.read(&format!("site/{CONTAINERD}")));
    verify("download.bin").exits(0);
    world.corrupt("vendor/runc.amd64");
    world.remove("vendor/crictl-v1.80.0-linux-amd64.tar.gz");
    assert_eq!(
        verify("vendor").exits(1).failures(),
        ["mismatch runc.amd64", "missing crictl-v1.80.0-linux-amd64.tar.gz"]
    );
    verify("vendor/runc.amd64").exits(1);

    world.run("fetch --lock kubesum.lock --kind node --from $SITE -o few").exits(0);
    verify("few --kind node").exits(0);
    assert_eq!(world.files("few"), [NODE]);
}

#[test]
fn the_users_files_are_neither_replaced_nor_removed() {
    let world = pinned("");
    for name in ["runc.amd64", "runc.sha256sum", "runc.amd64.sha256"] {
        world.write(&format!("m/{RUNC}/{name}"), format!("{}  mine\n", sha256(b"mine")));
        let before = world.contents("m");
        world.run(MIRROR).exits(2).says(name);
        assert_eq!(world.contents("m"), before);
        world.remove("m");
    }
    world.run(MIRROR).exits(0);
    world.write(&format!("m/{RUNC}/notes.txt"), "mine");
    world.run(&format!("{MIRROR} --remove runc")).exits(0).says("runc@1.4.0 stays");
    lock(&world, "--remove runc --remove etcd").exits(0);
    let before = world.contents("m");
    world
        .run(&format!("{MIRROR} --remove runc --remove etcd@3.6.5 --dry-run"))
        .exits(0)
        .says("would remove 6");
    assert_eq!(world.contents("m"), before);
    world.run(&format!("{MIRROR} --remove runc --remove etcd@3.6.5")).exits(0);
    assert!(
        world.files(&format!("m/{RUNC}")) == ["notes.txt"] && !world.path("m/etcd-io").exists()
    );

    // A project's own lock is no mirror's.
    let before = world.text("kubesum.lock");
    world.run_on_site("mirror --remove containerd --companion-digests site -o .").exits(2);
    assert_eq!(world.text("kubesum.lock"), before);
}

#[test]
fn a_lock_of_nothing_but_companions_works() {
    let world = published();
    lock(&world, "--with runc@1.4.0").exits(0);
    world.run(MIRROR).exits(0);
    world.run(VERIFY).exits(0).says("2 verified");
    world.run("fetch --lock kubesum.lock --from m -o flat").exits(0);
    assert_eq!(world.files("flat"), ["runc.amd64", "runc.arm64"]);
}
