//! Signals and kills.

use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};

use crate::images::Publisher;
use crate::support::*;

#[test]
fn after_any_signal_the_next_run_resumes() {
    let fetch = "fetch 1.80 --platform linux/amd64 -o out --changelog site --format json";
    for (signal, code) in
        [(Signal::INT, Some(130)), (Signal::TERM, Some(130)), (Signal::KILL, None)]
    {
        let (world, right) = World::with_one_file(1_000_000);
        world.server.behave(|_, reply| reply.stall_after(400_001));
        let child = world.command(fetch).spawn().unwrap();
        wait_until(|| {
            world
                .files("out")
                .iter()
                .any(|file| world.read(&format!("out/{file}")).len() == 400_001)
        });
        kill_process(Pid::from_child(&child), signal).unwrap();
        let run = Run::from(child.wait_with_output().unwrap());
        assert_eq!(run.code, code);
        assert!(code.is_none() || run.json()["ok"] == false);
        assert!(!world.path("out").join(CLIENT).exists());

        world.server.behave_well();
        world.run(fetch).exits(0);
        assert_eq!(world.server.requests()[0].range().unwrap().0, 400_001);
        assert!(world.files("out") == [CLIENT] && world.read(&format!("out/{CLIENT}")) == right);
    }
}

/// Whatever an index or a manifest names for amd64 is there.
fn assert_whole(world: &World, document: &[u8]) {
    let document: serde_json::Value = serde_json::from_slice(document).unwrap();
    let read = |part: &serde_json::Value| {
        world.read(&format!("out/images/blobs/sha256/{}", &part["digest"].as_str().unwrap()[7..]))
    };
    let parts = |name: &str| document[name].as_array().into_iter().flatten();
    parts("manifests")
        .filter(|child| child["platform"]["architecture"] != "arm64")
        .for_each(|child| assert_whole(world, &read(child)));
    parts("layers").chain(document.get("config")).for_each(|part| drop(read(part)));
}

/// Kills `arguments` at 100 moments spread over its run. `prepare` makes the state before it.
fn kill_at_random_moments(world: &World, prepare: &str, arguments: &str) {
    let reset =
        || drop(world.shell(&format!("rm -rf out home/.cache; {prepare}")).finish().exits(0));
    world.server.behave(|_, reply| reply.paced(100_000, 2));
    reset();
    let before = world.contents("out");
    let start = Instant::now();
    world.run(arguments).exits(0);
    let (length, after) = (start.elapsed(), world.contents("out"));

    let start_afresh = || {
        reset();
        world.command(arguments)
    };
    kill_a_hundred_times(length, start_afresh, || {
        for (file, digest) in
            world.contents("out").iter().filter(|(file, _)| !file.ends_with("-partial"))
        {
            let is_right = [&before, &after].iter().any(|state| state.get(file) == Some(digest));
            assert!(
                is_right || file == "kubesum.lock" || file == "images/index.json",
                "{file} is wrong"
            );
            if file == "images/index.json" {
                assert_whole(world, &world.read("out/images/index.json"));
            }
            if file.starts_with("release/stable") {
                let folder = format!("release/{}/", world.text(&format!("out/{file}")));
                let mut named =
                    before.keys().chain(after.keys()).filter(|path| path.starts_with(&folder));
                assert!(
                    named.all(|path| world.path("out").join(path).exists()),
                    "{file} ran ahead of {folder}"
                );
            }
        }
        world.run(arguments).exits(0);
        assert_eq!(world.contents("out"), after);
    });
}

#[test]
fn fetch_can_be_killed_at_any_moment() {
    let world = World::with(&["v1.80.0", "v1.80.1"]);
    kill_at_random_moments(
        &world,
        "cp -r site/release/v1.80.0 out",
        "fetch 1.80.1 --kind all --platform all -o out --changelog site",
    );
}

#[test]
fn install_can_be_killed_at_any_moment() {
    let world = World::with(&["v1.80.0"]);
    let install =
        "install 1.80.0 kubeadm kubelet kubectl --platform linux/amd64 -o out --changelog site";
    kill_at_random_moments(&world, "mkdir out; echo old > out/kubelet", install);
}

#[test]
fn mirror_can_be_killed_at_any_moment() {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    world.run_on_site("mirror 1.79 --kind client,node --platform linux/amd64 -o old").exits(0);
    kill_at_random_moments(
        &world,
        "cp -r old out",
        "mirror 1.80 --remove 1.79 -o out --changelog site",
    );
}

#[test]
fn a_mirror_with_images_companions_and_signatures_can_be_killed_at_any_moment() {
    let (mut site, sigstore) = (Publisher::new(), Sigstore::new());
    let lock = "lock 1.80 --kind client --platform linux/amd64 --images --signatures --image-digests images.yaml --companion-digests site";
    let mirror = "mirror --lock kubesum.lock --trusted-root root.json --from $SITE";
    for (version, runc, folder) in
        [("v1.80.0", "runc@1.4.0", "old"), ("v1.80.1", "runc@1.4.1", "new")]
    {
        site.release(version);
        site.publish_companion(runc);
        sigstore.sign_release(&site, version);
        site.run_on_site(&format!("{lock} --with {runc} --trusted-root root.json --remove 1.80"))
            .exits(0);
        site.run(&format!("{mirror} -o {folder}")).exits(0);
    }
    kill_at_random_moments(
        &site,
        "cp -r old out",
        &format!("{mirror} --remove 1.80.0 --remove runc@1.4.0 -o out"),
    );
    assert_eq!(site.contents("out"), site.contents("new"));
}

#[test]
fn a_signal_ends_a_run_that_is_stuck_on_a_full_pipe() {
    let world = World::empty();
    world.write("a", "");
    world.write("SUMS", format!("{}  a\n", sha512(b"")).repeat(2000));
    let mut child = world.command("verify --sums SUMS --format json").spawn().unwrap();
    let mut stdout = child.stdout.take().unwrap();
    std::io::Read::read_exact(&mut stdout, &mut [0]).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
