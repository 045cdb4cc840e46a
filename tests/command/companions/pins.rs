use super::*;

fn pins(world: &World) -> Vec<String> {
    let json = world.run("list --lock kubesum.lock --format json").exits(0).json();
    let companions =
        json["artifacts"].as_array().unwrap().iter().filter(|file| file["type"] == "companion");
    companions
        .map(|file| format!("{} {}", file["companion"], file["platform"]).replace('"', ""))
        .collect()
}

#[test]
fn each_form_of_checksum_file_gives_its_pin_and_nothing_else_is_downloaded() {
    let world = pinned("");
    assert_eq!(world.server.requests().len(), 5);
    let json = world.run("list --lock kubesum.lock --format json").json();
    for file in &json["artifacts"].as_array().unwrap()[1..] {
        let path = file["url"].as_str().unwrap().replace("https://github.com", "site");
        assert_eq!(file["digest"], sha256(&world.read(&path)));
        assert!(file["release"].is_null());
    }
    assert_eq!(pins(&world).len(), 5);

    let before = world.times(".");
    lock(&world, "--with runc@v1.4.0").exits(0).says("unchanged");
    world.run_on_site("lock --update").exits(0).says("unchanged");
    lock(&world, "--check").exits(0).says("6 verified");
    assert_eq!(world.times(".")["kubesum.lock"], before["kubesum.lock"]);
}

#[test]
fn checksum_files_are_read_as_they_really_are() {
    let world = published();
    let (digest, file) = (
        sha256(&world.read(&format!("site/{CONTAINERD}"))),
        format!("site/{CONTAINERD}.sha256sum"),
    );
    let name = CONTAINERD.rsplit('/').next().unwrap();
    let pin = || {
        world.run_on_site(
            "lock --with containerd@2.1.4 --platform linux/amd64 --companion-digests site",
        )
    };
    for text in [
        format!("{digest}  /home/runner/work/{name}\n").into(),
        utf16(&format!("{digest} *{name} \n")),
        format!("{}\r\n", digest.to_uppercase()).into(),
    ] {
        world.write(&file, text);
        pin().exits(0);
        assert!(world.text("kubesum.lock").contains(&digest));
        world.remove("kubesum.lock");
    }
    for (text, cause) in [
        (format!("{digest}  other-{name}\n"), "publishes no checksum"),
        (format!("{digest}  {name}\n{}  a/{name}\n", sha256(b"a")), "two digests"),
        (format!("{}  {name}\n", sha256(b"")), "empty input"),
        (
            format!("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n{digest}  {name}\n"),
            "cut short",
        ),
        (String::new(), "lists no file"),
        ("<html>Sign in</html>".to_owned(), "malformed"),
    ] {
        world.write(&file, text);
        pin().exits(2).says(cause);
        assert!(!world.path("kubesum.lock").exists());
    }
    // Bare hex in a shared list does not say which platform it is for.
    world.write(&format!("site/{RUNC}/runc.sha256sum"), digest);
    lock(&world, "--with runc@1.4.0").exits(2);
}

#[test]
fn a_wrong_request_changes_nothing() {
    let world = pinned("");
    let before = world.text("kubesum.lock");
    for (arguments, cause) in [
        ("--with runc@1.4.1", "no checksum of runc@1.4.1 for linux/amd64"),
        ("--with runc@1.4.0 --platform linux/s390x", "runc@1.4.0 for linux/s390x"),
        ("--with containerd@2.1", "exact version"),
        ("--with containerd", "exact version"),
        ("--with docker@1.0.0", "containerd, runc, cni-plugins, crictl, etcd"),
        ("--with runc@1.4.0,runc@1.3.0", "two versions"),
        ("--remove runc@1.3.0", "runc@1.4.0"),
    ] {
        lock(&world, arguments).exits(2).says(cause);
    }
    world.server.behave_well();
    world.run_on_site("lock --with runc@1.4.0").exits(2).says("--companion-digests");
    world.run("lock --with runc@1.4.0").exits(2).says("--companion-digests");
    world
        .run("lock --with runc@1.4.0 --companion-digests http://mirror.test")
        .exits(2)
        .says("plain HTTP");
    assert_eq!(world.server.requests().len(), 0);
    world.server.behave(|_, _| Reply::status(503));
    lock(&world, "--with runc@1.4.0 --retries 0").exits(3);
    assert_eq!(world.text("kubesum.lock"), before);
}

#[test]
fn companions_follow_the_platforms_and_a_new_version_replaces_the_old() {
    let world = published();
    world.publish_companion("runc@1.4.1");
    lock(&world, "1.80 --kind client --platform darwin/arm64 --with runc@1.4.0")
        .exits(2)
        .says("Linux");
    lock(
        &world,
        "1.80 --kind client --platform linux/amd64,darwin/arm64 --with runc@1.4.0,etcd@3.6.5",
    )
    .exits(0);
    lock(&world, "1.80 --kind node --platform linux/arm64").exits(0);
    lock(&world, "--with runc@1.4.1 --remove etcd")
        .exits(0)
        .says("removed    runc@1.4.0/runc.arm64");
    assert_eq!(pins(&world), ["runc@1.4.1 linux/amd64", "runc@1.4.1 linux/arm64"]);

    // `all` includes platforms that only kubectl is built for.
    world.remove("kubesum.lock");
    world.publish_file("v1.80.0", "kubernetes-client-linux-386.tar.gz", b"386");
    lock(&world, "1.80 --with runc@1.4.0").exits(0);
    lock(&world, "--check").exits(0);
    world.run_on_site("lock --update").exits(0);
    assert_eq!(pins(&world).len(), 2);
}

#[test]
fn a_pin_never_changes_and_a_lost_one_is_noticed() {
    let world = pinned("--binaries");
    lock(&world, "1.80 --kind node --platform linux/arm64").exits(0);
    let before = world.text("kubesum.lock");
    assert!(
        before.contains("\"brand-new\"")
            && !before.contains("stress")
            && !before.contains("LICENSE")
    );

    let paragraphs = || before.split("\n\n");
    let without = |part: &str| {
        paragraphs().filter(|text| !text.contains(part)).collect::<Vec<_>>().join("\n\n")
    };
    world.write("kubesum.lock", without("containerd-2.1.4-linux-arm64"));
    lock(&world, "--check").exits(1).says("has no pin");
    lock(&world, "--update").exits(0);
    assert_eq!(world.text("kubesum.lock"), before);
    world.write("kubesum.lock", without("runc@"));
    lock(&world, "--update").exits(2).says("lost or gained");
    world.write("kubesum.lock", before.replace("runc@1.4.0", "runc@1.4.1"));
    world.run(MIRROR).exits(2).says("not that of runc@1.4.1");

    world.write(
        "kubesum.lock",
        before.replace(&sha256(&binary("etcd@3.6.5", "amd64", "etcdctl")), &sha256(b"other")),
    );
    assert_eq!(lock(&world, "--check --format json").exits(1).failures(), ["mismatch etcdctl"]);
    world.write("kubesum.lock", &before);
    world.publish_programs("runc@1.4.0", |arch, _| format!("swapped {arch}").into());
    lock(&world, "--check").exits(1).says("--remove NAME --with");
    lock(&world, "--with runc@1.4.0").exits(1);
    assert_eq!(world.text("kubesum.lock"), before);
    lock(&world, "--remove runc --with runc@1.4.0").exits(0);
    lock(&world, "--check").exits(0);
}
