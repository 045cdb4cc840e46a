use super::*;

const BIN: &str = "release/v1.80.0/bin/linux/amd64";

fn signers(run: Run) -> Vec<bool> {
    let is_signed = |file: &serde_json::Value| {
        file["signer"].as_str().inspect(|signer| assert_eq!(*signer, SIGNER)).is_some()
    };
    run.exits(0).json()["artifacts"].as_array().unwrap().iter().map(is_signed).collect()
}

#[test]
fn fetch_keeps_the_pair_so_that_verify_needs_no_network() {
    let (world, sigstore) = signed();
    let fetch = |flags: &str| run(&world, &format!("fetch {NODES} -o dl --format json {flags}"));
    assert_eq!(signers(world.run_on_site(&format!("fetch {NODES} -o dl --format json"))), [false]);
    run(&world, "verify dl --offline").exits(1).says("signature is missing");
    assert_eq!(signers(run(&world, "verify dl --format json")), [true]);
    assert_eq!(world.files("dl"), [NODE]);

    assert_eq!(fetch("").exits(0).json()["changed"], true);
    assert_eq!(fetch("--offline").exits(0).json()["changed"], false);
    for path in ["dl".to_owned(), format!("dl/{NODE}"), format!("dl/{NODE} --release 1.80")] {
        assert_eq!(signers(run(&world, &format!("verify {path} --offline --format json"))), [true]);
    }

    // The pair of the last release makes way, and someone else's file does not.
    sigstore.sign_at(&world, &format!("dl/{NODE}"), b"the last release", Leaf::default());
    assert_eq!(
        run(&world, "verify dl --format json").exits(1).failures(),
        [format!("mismatch {NODE}")]
    );
    let before = world.contents("dl");
    fetch("").exits(0).says("another pair holds, but");
    assert_eq!(world.contents("dl"), before);
    world.write(&format!("dl/{NODE}"), "the last release");
    fetch("").exits(0);
    run(&world, "verify dl --offline").exits(0);
    world.remove(&format!("dl/{NODE}.cert"));
    world.write(&format!("dl/{NODE}.sig"), "my own");
    let before = world.contents("dl");
    fetch("").exits(0);
    assert_eq!(world.contents("dl"), before);
}

#[test]
fn an_outage_is_not_a_finding_and_costs_no_second_download() {
    let (world, _) = signed();
    world.write(&format!("dl/{NODE}"), "the last release");
    let fetch = |flags: &str| {
        run(&world, &format!("fetch {NODES} -o dl --retries 0 --format json {flags}"))
    };
    world.server.behave(
        |request, reply| if request.path.ends_with(".cert") { Reply::status(503) } else { reply },
    );
    assert_eq!(fetch("").exits(3).json()["error"]["retryable"], true);
    assert_eq!(world.text(&format!("dl/{NODE}")), "the last release");
    world.server.behave_well();
    fetch("").exits(0);
    assert_eq!(world.server.requests().len(), 2);

    world.remove("dl");
    world.server.behave(
        |request, reply| if request.path.ends_with(".sig") { Reply::whole("AAAA") } else { reply },
    );
    fetch("--from $SITE --from site").exits(0).says("recovered from a bad signature");
    world.remove("dl");
    world.corrupt(PUBLISHED);
    fetch("--from site").exits(1).hides("did match");
}

#[test]
fn a_release_from_before_signing_is_a_wrong_request() {
    let world = World::with(&[
        "v1.21.14",
        "v1.24.8",
        "v1.25.4",
        "v1.25.5",
        "v1.26.0-beta.0",
        "v1.26.0-rc.1",
    ]);
    let sigstore = Sigstore::new();
    for version in ["v1.25.5", "v1.26.0-rc.1"] {
        sigstore.sign_release(&world, version);
        run(&world, &format!("lock {version} --kind source")).exits(0);
    }
    world.server.behave_well();
    for version in ["v1.21.14", "v1.24.8", "v1.25.4", "v1.26.0-beta.0"] {
        run(&world, &format!("fetch {version}")).exits(2).says("before Kubernetes signed");
        world.run_on_site(&format!("lock {version}")).exits(2).says("before Kubernetes signed");
    }
    assert_eq!(world.server.requests().len(), 0);
}

#[test]
fn nothing_is_unpacked_from_a_tarball_whose_signature_fails() {
    let (world, sigstore) = signed();
    let install = |flags: &str| {
        run(
            &world,
            &format!("install 1.80 kubelet --platform linux/amd64 -o bin --format json {flags}"),
        )
    };
    assert_eq!(signers(install("")), [true, true]);
    assert_eq!(signers(install("--offline")), [true, true]);
    assert_eq!(
        signers(run(
            &world,
            "verify bin/kubelet --release 1.80 --platform linux/amd64 --offline --format json"
        )),
        [true]
    );
    world.run("cache clean").exits(0);
    assert_eq!(world.files("home"), [""; 0]);

    // Neither a cached tarball nor a pin stands in for a signature that was never checked.
    world.run_on_site(&format!("lock {NODES} --binaries")).exits(0);
    sigstore.sign_at(&world, PUBLISHED, b"other", Leaf::default());
    obey(&world, "verify --installed bin").exits(0).hides("signed");
    obey(&world, "verify --installed bin --signatures").exits(1);
    obey(&world, "install 1.80 kubelet --platform linux/amd64 -o bin --signatures").exits(1);
    world.write("bin/kubelet", "old");
    install("").exits(1);
    run(&world, &format!("mirror {NODES} -o m")).exits(1);
    assert_eq!(
        (world.text("bin/kubelet"), world.files("m")),
        ("old".to_owned(), vec!["kubesum.lock".to_owned()])
    );
}

#[test]
fn a_lock_checks_signatures_and_then_demands_them() {
    let (world, sigstore) = signed();
    world.publish_companion("runc@1.4.0");
    let lock = |arguments: &str| {
        world.run_on_site(&format!(
            "lock {arguments} --trusted-root root.json --companion-digests site --from $SITE"
        ))
    };
    lock(&format!("{NODES} --with runc@1.4.0")).exits(0);
    let unsigned = world.text("kubesum.lock");
    sigstore.sign_at(&world, PUBLISHED, b"other", Leaf::default());
    lock("--signatures").exits(1).says("digest did match");
    assert_eq!(world.text("kubesum.lock"), unsigned);
    sigstore.sign_release(&world, "v1.80.0");
    lock("--signatures --no-cache").exits(0);
    assert_eq!(signers(lock("--check --no-cache --format json")), [true, false]);
    assert_eq!(signers(obey(&world, "fetch --from $SITE -o dl --format json")), [true, false]);
    assert_eq!(signers(obey(&world, "verify dl --offline --format json")), [true, false]);

    world.remove(&format!("{PUBLISHED}.sig"));
    for arguments in
        ["fetch -o other", "mirror -o m", "install 1.80 kubelet --platform linux/amd64 -o bin"]
    {
        obey(&world, &format!("{arguments} --from $SITE")).exits(1).says("signature is missing");
    }
    lock("--check").exits(1);

    // Neither an update nor a further release drops the demand.
    ["v1.80.1", "v1.81.0"].into_iter().for_each(|version| world.publish(version));
    for (arguments, version) in [("--update", "v1.80.1"), ("1.81 --kind source", "v1.81.0")] {
        lock(arguments).exits(1).says("signature is missing");
        sigstore.sign_release(&world, version);
        lock(arguments).exits(0);
    }
    assert_eq!(world.text("kubesum.lock").matches("signatures = true").count(), 2);
}

#[test]
fn a_mirror_keeps_them_for_tarballs_and_binaries() {
    let (world, sigstore) = signed();
    run(&world, "lock 1.80 --platform linux/amd64").exits(0);
    let (mirror, audit) =
        (|| obey(&world, "mirror -o m"), || obey(&world, "verify m --offline --format json"));
    mirror().exits(0);
    let pairs = |folder| {
        world
            .contents(folder)
            .into_iter()
            .filter(|(file, _)| file.ends_with(".sig") || file.ends_with(".cert"))
            .collect::<Vec<_>>()
    };
    assert_eq!(pairs("m").len(), 2 * (4 + 11));
    assert!(pairs("m").iter().all(|pair| pairs("site").contains(pair)));
    assert!(signers(audit()).into_iter().all(|is_signed| is_signed));
    world.run_on_site("verify m --offline").exits(0).says("passed over 30 files");
    let sound = (world.contents("m"), world.times("m"));
    obey(&world, "mirror -o m --offline").exits(0).says("nothing changed");
    assert_eq!(world.times("m"), sound.1);

    sigstore.sign_at(&world, &format!("m/{BIN}/kubelet"), b"other", Leaf::default());
    sigstore.sign_at(&world, &format!("m/release/v1.80.0/{CLIENT}"), b"other", Leaf::default());
    world.remove(&format!("m/{BIN}/kubeadm.cert"));
    let failures = [
        "mismatch kubelet.cert",
        "mismatch kubelet.sig",
        &format!("mismatch {CLIENT}"),
        "missing kubeadm.cert",
    ];
    assert_eq!(audit().exits(1).failures(), failures);
    obey(&world, "mirror -o m --dry-run").exits(0).says("would write");
    mirror().exits(0).says("was wrong, and is replaced");
    assert_eq!(world.contents("m"), sound.0);

    let (_server, url) = crate::images::serve(&world, "");
    obey(&world, &format!("mirror --from {url} -o copy")).exits(0);
    assert_eq!(world.contents("copy"), sound.0);
    world.run_on_site("mirror --remove 1.80 -o copy").exits(0);
    assert_eq!(world.files("copy"), ["kubesum.lock"]);

    sigstore.sign_at(&world, &format!("site/{BIN}/kubectl"), b"other", Leaf::default());
    assert_eq!(
        obey(&world, "mirror -o bad --format json").exits(1).failures(),
        ["mismatch kubectl.cert", "mismatch kubectl.sig"]
    );
    assert!(
        !world.path("bad/release/stable.txt").exists()
            && !world.path(&format!("bad/{BIN}/kubectl.sig")).exists()
    );
}

#[test]
fn a_mirror_without_binaries_carries_their_signatures_across_the_gap() {
    for flags in ["", "--binaries"] {
        let (world, _) = signed();
        run(&world, &format!("lock 1.80 --platform linux/amd64 {flags}")).exits(0);
        obey(&world, "mirror -o whole").exits(0);
        obey(&world, "mirror --no-binaries -o m").exits(0);
        obey(&world, "mirror --no-binaries -o leaving").exits(0);
        world.remove("site/release");
        obey(&world, "mirror --from nowhere -o skipped").exits(3).hides("mismatch");
        world.remove("leaving/kubesum.lock");
        obey(&world, "mirror --no-binaries --offline -o leaving").exits(0);
        obey(&world, "verify m --offline").exits(0).says("30 .sig and .cert files are right");
        obey(&world, "mirror --offline -o m").exits(0);
        assert_eq!(world.contents("m"), world.contents("whole"));
        world.run_on_site("mirror --remove 1.80 -o leaving").exits(0);
        assert_eq!(world.files("leaving"), ["kubesum.lock"]);
    }
}

#[test]
fn a_mirror_gains_them_later_without_replacing_the_users_files() {
    let (world, _) = signed();
    world.run_on_site(&format!("mirror {NODES} -o m")).exits(0);
    world.write(&format!("m/{BIN}/kubelet.sig"), "my own");
    run(&world, "mirror -o m").exits(2).says("kubelet.sig");
    world.remove(&format!("m/{BIN}/kubelet.sig"));
    run(&world, "mirror -o m").exits(0);
    run(&world, "verify m --offline").exits(0).says("14 .sig and .cert files are right");
}

#[test]
fn a_bare_binary_from_a_mirror_needs_its_own() {
    let (world, sigstore) = signed();
    run(&world, &format!("lock {NODES} --binaries --no-cache")).exits(0);
    obey(&world, "mirror -o m").exits(0);
    world.remove(&format!("m/release/v1.80.0/{NODE}"));
    let install = |folder: &str| {
        obey(
            &world,
            &format!(
                "install 1.80 kubelet kubeadm --platform linux/amd64 --from m --offline --format json -o {folder}"
            ),
        )
    };
    assert_eq!(signers(install("bin")), [true, true]);
    assert_eq!(
        signers(obey(&world, "verify --installed bin --offline --format json")),
        [true, true]
    );

    sigstore.sign_at(&world, &format!("m/{BIN}/kubelet"), b"other", Leaf::default());
    install("other").exits(1).says("not over this file");
    world.remove(&format!("m/{BIN}/kubelet.sig"));
    install("other").exits(1).says("signature is missing");
    assert_eq!(world.files("other"), [""; 0]);
}

#[test]
fn pins_of_binaries_are_derived_again_before_they_inherit_a_signature() {
    let (world, _) = signed();
    world.run_on_site(&format!("lock {NODES} --binaries")).exits(0);
    world.replace_in(
        "kubesum.lock",
        &sha256(&binary("v1.80.0", "linux-amd64", "kubelet")),
        &sha256(b"forged"),
    );
    let before = world.text("kubesum.lock");
    assert_eq!(run(&world, "lock --format json").exits(1).failures(), ["mismatch kubelet"]);
    assert_eq!(world.text("kubesum.lock"), before);
    run(&world, "lock --remove 1.80").exits(0).says("records no demand");
}
