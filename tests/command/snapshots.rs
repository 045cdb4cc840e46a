//! Whole outputs with their exit status, as a CI log has them: both streams in one.
//!
//! `UPDATE_SNAPSHOTS=1 cargo test` writes them anew, for review in the diff.

use crate::support::*;

/// Runs each line of `script`, and compares the log with `tests/snapshots/NAME.txt`.
#[track_caller]
fn assert_log(world: &World, name: &str, script: &[&str]) {
    let mut log = String::new();
    for line in script {
        let run = world.shell(&format!("{line} 2>&1")).env("KUBESUM_CHANGELOG", "site").finish();
        log += &format!("$ {line}\n{}[exit {}]\n\n", run.stdout, run.code.unwrap());
    }
    // Ports, waits, and the digests and sizes of compressed files differ from run to run.
    let log = log.replace(&world.server.url, "SERVER");
    let varying = regex::Regex::new(r"[0-9a-f]{64,}|\d+(\.\d)? (bytes|KiB|s\n)").unwrap();
    let log = varying.replace_all(&log, "[..] $2").replace("[..]  ", "[..] ").replace(" \n", "\n");
    let path = in_repository(&format!("tests/snapshots/{name}.txt"));
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &log).unwrap();
    }
    assert!(log == std::fs::read_to_string(path).unwrap(), "{name} differs:\n{log}");
}

#[test]
fn fetching_and_gating() {
    let script = [
        "kubesum lock 1.80 --kind client,node --platform linux/amd64",
        "kubesum fetch 1.80 --kind client,node --platform linux/amd64 -o dl",
        &format!("echo >> dl/{NODE}; rm dl/{CLIENT}; touch dl/a dl/b"),
        "KUBESUM_CHANGELOG= kubesum verify dl --lock kubesum.lock",
        "kubesum install 1.80 kubeadm kubelet --platform linux/amd64 -o bin",
        "kubesum verify bin",
        "kubesum fetch 1.80.9",
    ];
    assert_log(&World::with(&["v1.80.0"]), "fetching", &script);
}

#[test]
fn keeping_a_mirror() {
    let script = [
        "kubesum mirror 1.79 --kind client --platform linux/amd64 -o m",
        "kubesum mirror -o m",
        "kubesum mirror -o m -v",
        "echo evil > m/release/v1.79.0/bin/linux/amd64/kubectl",
        "kubesum verify m",
        "kubesum mirror -o m",
        "kubesum mirror 1.80 --remove 1.79 --dry-run -o m",
    ];
    assert_log(&World::with(&["v1.79.0", "v1.80.0"]), "mirroring", &script);
}

#[test]
fn a_cause_that_many_files_share_is_told_once() {
    let world = World::with(&["v1.80.0"]);
    world.server.behave(|_, _| Reply::status(503));
    let script = [
        "kubesum mirror 1.80 --retries 0 -o m",
        "kubesum install 1.80 kubeadm kubelet --platform linux/amd64 --retries 0 -o bin",
    ];
    assert_log(&world, "outage", &script);
    let run = world.run_on_site("mirror 1.80 --retries 2 -o m").exits(3);
    assert_eq!(run.stderr.matches("trying again").count(), 2, "{run:?}");
}
