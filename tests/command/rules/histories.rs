//! Seeded histories of runs, outages, damage and the user's own files in one mirror.

use std::collections::{BTreeMap, BTreeSet};

use super::mirror;
use crate::support::*;

const VERSIONS: [&str; 3] = ["v1.79.0", "v1.80.0", "v1.80.1"];
const CHOICES: [&str; 4] = [
    "--kind client --platform linux/amd64",
    "--kind node,server --platform linux/amd64",
    "--kind client --platform darwin/arm64",
    "--kind node --platform linux/arm64 --no-binaries",
];
/// The first is under `bin`, where the audit objects to it.
const USER_FILES: [&str; 4] =
    ["bin/linux/amd64/crictl", "notes.txt", "patches/0001.diff", "runc.sha256"];

struct History {
    world: World,
    random: fastrand::Rng,
    user_files: BTreeMap<String, String>,
    /// Files that were changed or deleted behind kubesum's back, with what they should hold.
    damaged: BTreeMap<String, String>,
    steps: Vec<String>,
}

#[test]
fn random_histories_keep_the_four_rules() {
    let seeds = std::env::var("HISTORIES").map_or(12, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (world, random) = (World::with(&VERSIONS), fastrand::Rng::with_seed(seed));
        let (user_files, damaged, steps) =
            (BTreeMap::new(), BTreeMap::new(), vec![format!("seed {seed}")]);
        let mut history = History { world, random, user_files, damaged, steps };
        history.run(&format!("{} {}", VERSIONS[0], CHOICES[0]));
        for _ in 0..20 {
            history.step();
        }
    }
}

impl History {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())].clone()
    }

    fn step(&mut self) {
        let (version, choice) = (self.pick(&VERSIONS), self.pick(&CHOICES));
        match self.random.usize(..10) {
            0 | 1 => self.run(&format!("{version} {choice}")),
            2 => self.run(""),
            3 => self.run(&format!("--remove {version}")),
            4 | 5 => {
                let victim = self.pick(&["", "client", "node", "server"]);
                let reply =
                    self.pick(&[Reply::status(404), Reply::status(503), Reply::whole("lie")]);
                self.steps.push(format!("the server answers {} for `{victim}`", reply.status));
                self.world.server.behave(move |request, right| {
                    if request.path.contains(victim) { reply.clone() } else { right }
                });
                let other = self.pick(&VERSIONS);
                let removal =
                    if other == version { String::new() } else { format!("--remove {other}") };
                self.run(&format!("{version} {choice} {removal}"));
                self.world.server.behave_well();
            }
            6 => {
                let path = format!("release/{version}/{}", self.pick(&USER_FILES));
                self.steps.push(format!("the user writes {path}"));
                self.world.write(&format!("m/{path}"), "mine");
                self.user_files.insert(path, sha512(b"mine"));
            }
            _ => self.damage(),
        }
        self.audit();
    }

    fn damage(&mut self) {
        let mut files = self.world.contents("m");
        files.retain(|file, _| {
            file != "kubesum.lock"
                && !self.user_files.contains_key(file)
                && !self.damaged.contains_key(file)
        });
        if files.is_empty() {
            return;
        }
        let (path, digest) = self.pick(&Vec::from_iter(files));
        let deletes = self.random.bool();
        self.steps.push(format!("{path} is {}", if deletes { "deleted" } else { "overwritten" }));
        match deletes {
            true => self.world.remove(&format!("m/{path}")),
            false => self.world.write(&format!("m/{path}"), "evil"),
        }
        self.damaged.insert(path, digest);
    }

    fn run(&mut self, arguments: &str) {
        self.steps.push(format!("mirror {arguments}"));
        let (world, steps) = (&self.world, self.steps.join("\n"));
        let marker = || {
            std::fs::read_to_string(world.path("m/release/stable.txt"))
                .ok()?
                .parse::<kubesum::Version>()
                .ok()
        };
        let lines =
            |list: &str| std::fs::read_to_string(world.path("m").join(list)).unwrap_or_default();
        let (before, marked) = (world.contents("m"), marker());
        let lists: Vec<_> = before
            .keys()
            .filter(|file| file.ends_with("SUMS"))
            .map(|list| (list, lines(list)))
            .collect();
        let run = mirror(world, &format!("{arguments} --retries 0 --format json"));
        let after = world.contents("m");

        for (path, digest) in &self.user_files {
            assert_eq!(after.get(path), Some(digest), "the user's {path} changed after\n{steps}");
        }
        let removed = arguments.split("--remove ").nth(1).filter(|_| run.code == Some(0));
        if marked.as_ref().is_some_and(|marked| Some(&*marked.to_string()) != removed) {
            assert!(marker() >= marked, "the marker moved back after\n{steps}");
        }
        if run.code != Some(0) {
            for (path, digest) in
                before.iter().filter(|(path, _)| !self.damaged.contains_key(*path))
            {
                let may_grow =
                    path.ends_with("SUMS") || path.ends_with(".txt") || path == "kubesum.lock";
                assert!(
                    after.get(path).is_some_and(|now| now == digest || may_grow),
                    "{path} suffered after\n{steps}"
                );
            }
            for (list, text) in lists.iter().filter(|(list, _)| !self.damaged.contains_key(*list)) {
                assert!(
                    text.lines().all(|line| lines(list).contains(line)),
                    "{list} shrank after\n{steps}"
                );
            }
        }
        // A repair leaves a trace of what it found.
        let evil = sha512(b"evil");
        for (path, _) in before.iter().filter(|(path, digest)| {
            **digest == evil && after.get(*path).is_some_and(|now| *now != evil)
        }) {
            assert!(
                run.stderr.contains(&format!("{path}: it was wrong")),
                "{path} was repaired in silence after\n{steps}"
            );
        }

        // What a removal could not show to be the release's is the user's from now on.
        let is_left =
            |path: &&String| removed.is_some_and(|version| path.contains(&format!("{version}/")));
        self.user_files.extend(
            after
                .iter()
                .filter(|(path, _)| is_left(path))
                .map(|(path, digest)| (path.clone(), digest.clone())),
        );
        let lock = world.text("m/kubesum.lock");
        self.damaged.retain(|path, _| {
            let is_pinned = path
                .split('/')
                .nth(1)
                .is_some_and(|version| lock.contains(&format!("\"{version}\"")));
            let is_owed = run.code != Some(0) && (is_pinned || path.ends_with(".txt"));
            !self.user_files.contains_key(path)
                && after.get(path).map_or(is_owed, |now| *now == evil)
        });
        if run.code == Some(0) {
            let stays = self.damaged.keys().find(|path| !path.ends_with(".txt"));
            assert_eq!(stays, None, "a run that succeeded left damage after\n{steps}");
        }
    }

    /// Whatever the audit objects to is damaged, the user's, or still to come; and damage is found.
    fn audit(&self) {
        let (world, steps) = (&self.world, self.steps.join("\n"));
        let run = world.run_on_site("verify m --retries 0 --format json");
        let files = run.json()["artifacts"].as_array().unwrap().clone();
        let path = |file: &serde_json::Value| {
            file["path"].as_str().unwrap_or("m/").strip_prefix("m/").unwrap().to_owned()
        };
        let with = |statuses: &[&str]| -> BTreeSet<_> {
            files
                .iter()
                .filter(|file| statuses.iter().any(|status| file["status"] == *status))
                .map(path)
                .collect()
        };
        let contents = world.contents("m");
        for path in with(&["mismatch", "unexpected"]) {
            let is_deserved =
                self.damaged.contains_key(&path) || self.user_files.contains_key(&path);
            let is_a_consequence =
                path.ends_with(".txt") && !(self.damaged.is_empty() && self.user_files.is_empty());
            assert!(
                is_deserved || is_a_consequence,
                "{path} is blamed after\n{steps}\n{}",
                run.stderr
            );
        }
        for path in with(&["missing"]) {
            assert!(!contents.contains_key(&path), "{path} is not missing after\n{steps}");
        }
        let is_evil = |path: &&String| contents.get(*path) == Some(&sha512(b"evil"));
        for path in self.damaged.keys().filter(is_evil) {
            assert!(
                with(&["mismatch", "unexpected", "error"]).contains(path),
                "{path} passed after\n{steps}"
            );
        }
        if self.damaged.keys().any(|path| !path.ends_with(".txt")) {
            assert_eq!(
                run.code,
                Some(1),
                "{:?} went unnoticed after\n{steps}",
                self.damaged.keys()
            );
        }
    }
}
