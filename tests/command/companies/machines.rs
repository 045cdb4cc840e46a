//! Homes, limits and file systems.

use std::os::unix::fs::{MetadataExt, chown};
use std::time::{Duration, SystemTime};

use super::FETCH;
use crate::support::*;

const INSTALL: &str = "install 1.80.0 kubectl --platform linux/amd64 --changelog $SITE/ -o bin";
const NOBODY: Option<u32> = Some(65534);

fn is_root() -> bool {
    let is_root = rustix::process::geteuid().is_root();
    if !is_root {
        skipped("a test needs root, to give files away");
    }
    is_root
}

#[test]
fn a_cache_in_another_users_home_is_neither_used_nor_made() {
    if !is_root() {
        return;
    }
    let world = World::with(&["v1.80.0"]);
    chown(world.path("home"), NOBODY, NOBODY).unwrap();
    world.run(INSTALL).exits(0);
    world.command(INSTALL).env("XDG_CACHE_HOME", world.path("home/.cache")).finish().exits(0);
    assert!(!world.path("home/.cache").exists());

    world.shell("mkdir -p home/.cache/kubesum; chown -R 65534 home").finish().exits(0);
    world.run(INSTALL).exits(0);
    world
        .command(INSTALL)
        .env("HOME", "/")
        .env("XDG_CACHE_HOME", world.path("home/.cache"))
        .finish()
        .exits(0);
    assert_eq!(std::fs::read_dir(world.path("home/.cache/kubesum")).unwrap().count(), 0);
}

#[test]
fn any_number_of_releases_needs_few_descriptors() {
    let versions: Vec<_> = (0..24).map(|patch| format!("v1.80.{patch}")).collect();
    let world = World::with(&versions.iter().map(String::as_str).collect::<Vec<_>>());
    world.server.behave(|_, reply| reply.paced(200_000, 2));
    for (limit, from) in [(256, "$SITE"), (64, "$SITE"), (64, "site")] {
        let script = format!(
            "ulimit -n {limit}; export KUBESUM_CHANGELOG=site KUBESUM_FROM={from} KUBESUM_CONNECTIONS=32
            kubesum mirror {} -o m; kubesum mirror -o m; kubesum verify m
            kubesum verify --sums m/release/v1.80.0/SHA512SUMS
            kubesum verify m/release/*/bin/linux/amd64/kube{{let,ctl}}
            kubesum mirror --remove 1.80 -o m; test ! -e m/release/v1.80.0; rm -r m",
            versions.join(" ")
        );
        world.shell(&script).finish().exits(0).hides("Too many open files");
    }
}

/// strace makes the kernel answer as CIFS does for a lock that someone holds.
#[test]
fn a_held_lock_on_cifs_is_waited_for() {
    if !has_program("strace") {
        return;
    }
    let (world, right) = World::with_one_file(300_000);
    world.server.behave(|_, reply| reply.paced(10_000, 50));
    let first = world.command(FETCH).spawn().unwrap();
    wait_until(|| {
        world.files("out").iter().any(|file| !world.read(&format!("out/{file}")).is_empty())
    });
    let second = format!(
        "strace -f -o calls -e inject=flock:error=EACCES kubesum {FETCH}; grep -q INJECTED calls"
    );
    world.shell(&second).finish().exits(0).says("kept");
    Run::from(first.wait_with_output().unwrap()).exits(0);
    assert!(
        world.server.requests().len() == 1
            && world.files("out") == [CLIENT]
            && world.read(&format!("out/{CLIENT}")) == right
    );
}

/// The kernel tells of a failed write-back once, so the last sync would find nothing wrong.
#[test]
fn a_sync_that_fails_during_the_download_fails_the_file() {
    if !has_program("strace") {
        return;
    }
    let (world, _) = World::with_one_file(9_000_000);
    let fetch = format!("strace -f -o calls -e inject=fdatasync:error=EIO kubesum {FETCH}");
    world.shell(&fetch).finish().exits(3).says("Input/output error");
    assert!(world.files("out").is_empty());

    // The source goes away first, and what came so far would be the next run's head start.
    let (world, right) = World::with_one_file(20_000_000);
    world.server.behave(|request, reply| match request.nth {
        0 => reply.cut(9_000_000),
        _ => Reply::status(404),
    });
    world.shell(&format!("{fetch} --connections 1")).finish().exits(3);
    assert!(
        world
            .files("out")
            .iter()
            .all(|name| !world.read(&format!("out/{name}")).starts_with(&right[..100]))
    );
}

#[test]
fn direct_writes_are_for_local_disks_only() {
    if !has_program("strace") {
        return;
    }
    let (world, _) = World::with_one_file(1_000_000);
    let [disk, other] =
        [env!("CARGO_TARGET_TMPDIR"), "/dev/shm"].map(|place| tempfile::tempdir_in(place).unwrap());
    for (folder, is_direct) in [(disk, true), (other, false)] {
        let fetch = FETCH.replace("-o out", &format!("-o {}", folder.path().display()));
        world
            .shell(&format!("strace -f -o calls -e trace=fcntl kubesum {fetch}"))
            .finish()
            .exits(0);
        assert_eq!(world.text("calls").contains("O_DIRECT"), is_direct, "{folder:?}");
    }
}

#[test]
fn the_cache_evicts_the_least_recently_used_tarballs() {
    let world = World::with(&["v1.80.0"]);
    let install = || world.run(&format!("{INSTALL} --cache-dir cache")).exits(0);
    install();
    let real = world.files("cache/tarballs").remove(0);
    let aged = |name: String, size: u64, days: u64| {
        let file = std::fs::File::options()
            .append(true)
            .create(true)
            .open(world.path("cache/tarballs").join(&name))
            .unwrap();
        (size > 0).then(|| file.set_len(size).unwrap());
        file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
        name
    };
    aged(real.clone(), 0, 9);
    let [newer, new, _old] =
        [1, 2, 3].map(|days| aged(format!("{}.tar.gz", sha512(&[days])), 900 << 20, days.into()));
    aged(format!(".{}.tar.gz.0123.kubesum-partial", sha512(b"dead")), 900 << 20, 4);
    let mine = aged("mine.tar.gz".to_owned(), 3 << 30, 8);
    install();
    let mut expected = [real, newer, new, mine];
    expected.sort();
    assert_eq!(world.files("cache/tarballs"), expected);
}

#[test]
fn without_a_cache_no_tarball_goes_to_the_temporary_folder() {
    if !has_program("strace") {
        return;
    }
    let world = World::with(&["v1.80.0"]);
    world.write("kubelet", binary("v1.80.0", "linux-amd64", "kubelet"));
    let verify = "kubesum verify kubelet --release 1.80.0 --platform linux/amd64 --changelog site --no-cache";
    world
        .shell(&format!("TMPDIR=/dev/shm strace -f -o calls -e trace=%file {verify}"))
        .finish()
        .exits(0);
    assert!(world.text("calls").contains("/var/tmp") && !world.text("calls").contains("/dev/shm"));
}

#[test]
fn a_rewritten_lock_keeps_its_mode_and_owner() {
    if !is_root() {
        return;
    }
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    for (command, path) in [("lock", "kubesum.lock"), ("mirror -o m", "m/kubesum.lock")] {
        world.run_on_site(&format!("{command} 1.79")).exits(0);
        world.shell(&format!("chown 65534:65534 {path}; chmod 660 {path}")).finish().exits(0);
        world.run_on_site(&format!("{command} 1.80")).exits(0);
        let found = std::fs::metadata(world.path(path)).unwrap();
        assert!(world.text(path).contains("v1.80.0"));
        assert_eq!(
            (world.mode(path), Some(found.uid()), Some(found.gid())),
            (0o660, NOBODY, NOBODY)
        );
    }
}

#[test]
fn a_pipe_in_place_of_a_lock_is_an_error_and_no_hang() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("mirror 1.80 -o m").exits(0);
    world
        .shell(
            "kubesum list --lock <(cat m/kubesum.lock); rm m/kubesum.lock; mkfifo m/kubesum.lock",
        )
        .finish()
        .exits(0);
    let on_it = ["lock 1.80", "lock --update", "lock --check", "list"]
        .map(|command| format!("{command} --lock m/kubesum.lock"));
    for command in on_it.iter().map(String::as_str).chain(["mirror -o m", "verify m"]) {
        world.shell(&format!("timeout 60 kubesum {command}")).finish().exits(2).says("is a pipe");
    }
}
