//! Signals and kills.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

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

/// Kills `arguments` at 100 moments spread over its run. `prepare` makes the state before it.
fn kill_at_random_moments(world: &World, prepare: &str, arguments: &str) {
    let reset =
        || drop(world.shell(&format!("rm -rf out home/.cache; {prepare}")).finish().exits(0));
    world.server.behave(|_, reply| reply.paced(100_000, 2));
    reset();
    let before = world.contents("out");
    let start = Instant::now();
    world.run(arguments).exits(0);
    let (mut length, after) = (start.elapsed(), world.contents("out"));

    let (mut random, mut kills) = (fastrand::Rng::with_seed(7), 0);
    while kills < 100 {
        reset();
        let mut child = world.command(arguments).spawn().unwrap();
        std::thread::sleep(length.mul_f64(random.f64()));
        child.kill().unwrap();
        if child.wait().unwrap().code().is_some() {
            length = length.mul_f64(0.97).max(Duration::from_millis(1));
            continue;
        }
        kills += 1;

        for (file, digest) in
            world.contents("out").iter().filter(|(file, _)| !file.ends_with("-partial"))
        {
            let is_right = [&before, &after].iter().any(|state| state.get(file) == Some(digest));
            assert!(is_right || file == "kubesum.lock", "{file} is wrong");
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
    }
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
