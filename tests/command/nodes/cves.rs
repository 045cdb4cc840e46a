use std::collections::BTreeSet;

use crate::support::*;

const CHANGELOG: &str = "site/CHANGELOG-1.80.md";

/// v1.80.1 fixes a CVE, and its other notes mention a second.
fn patched() -> World {
    let world = World::with(&["v1.80.0", "v1.80.1"]);
    let section = "## Important Security Information\n\n### CVE-2099-1234: A <b>hole</b>\n\n\
                   A security issue, unlike CVE-2099-1111.\n\n## Notes\n\nUpdates a library for CVE-2099-2222.\n\n# v1.80.0";
    world.replace_in(CHANGELOG, "## Notes\n\n# v1.80.0", section);
    world
}

fn ids(run: &Run) -> Vec<String> {
    run.json()["cves"]
        .as_array()
        .unwrap()
        .iter()
        .map(|cve| cve["id"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn only_headings_of_later_patches_are_listed_and_nothing_is_called_safe() {
    let world = patched();
    for _ in 0..2 {
        assert_eq!(
            ids(&world.run_on_site("list 1.80.0 --cves --format json").exits(0)),
            ["CVE-2099-1234"]
        );
        world.run_on_site("list 1.80.0 --cves").exits(0).says("A <b>hole</b>").says("v1.80.1");
        world
            .run_on_site("list 1.80.1 --cves")
            .exits(0)
            .says("no later release of 1.80 to search")
            .hides("CVE-")
            .hides("not affected");
        world.write(CHANGELOG, world.text(CHANGELOG).replace('\n', " "));
    }
    world.run_on_site("lock 1.80.0").exits(0);
    world.run("list 1.80.0 --cves --lock kubesum.lock").exits(2).says("CVEs");
}

#[test]
fn the_check_reports_cves_and_old_series_and_fails_only_when_told_to() {
    let world = patched();
    world.run_on_site("lock 1.80.0").exits(0);
    world.run_on_site("lock --check").exits(0).says("CVE-2099-1234");
    assert_eq!(
        ids(&world.run_on_site("lock --check --deny-cves --format json").exits(1)),
        ["CVE-2099-1234"]
    );
    world.run_on_site("lock 1.80.1 --remove 1.80.0").exits(0);

    ["v1.81.0", "v1.82.0", "v1.83.0-rc.1"].iter().for_each(|release| world.publish(release));
    world.run_on_site("lock --check --deny-cves --deny-unsupported").exits(0);
    world.publish("v1.83.0");
    world.run_on_site("lock --check").exits(0).says("not among the three newest");
    world.run_on_site("lock --check --deny-unsupported").exits(1).says("1.83");
}

#[test]
fn the_real_changelogs_have_the_cves_that_they_are_known_to_have() {
    let Some(corpus) = std::env::var_os("KUBESUM_TEST_CORPUS").map(std::path::PathBuf::from) else {
        return skipped("KUBESUM_TEST_CORPUS names no folder of real changelogs");
    };
    let world = World::empty();
    let list = |release: &str, set| {
        ids(&world
            .command(&format!("list {release} --cves --format json --changelog"))
            .arg(corpus.join(set))
            .finish()
            .exits(0))
    };
    assert_eq!(list("1.28.0", "historic").len(), 3);
    assert_eq!(list("1.28.1", "historic").len(), 1);
    assert_eq!(list("1.32.0", "recent"), ["CVE-2024-9042"]);
    let all: BTreeSet<_> =
        [list("", "historic"), list("", "recent")].concat().into_iter().collect();
    assert_eq!(all.len(), 11, "{all:?}");
}
