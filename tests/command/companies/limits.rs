//! Files far larger than real ones, on a machine with little memory.

use crate::support::*;

/// The run with its JSON, and its peak memory in MiB.
fn within_2_gb(world: &World, arguments: &str) -> (Run, u64) {
    let script = format!(
        "ulimit -v 2000000; /usr/bin/time -q -f %M -o peak kubesum {arguments} --format json"
    );
    let run = world.shell(&script).finish();
    assert!(run.json()["ok"].is_boolean());
    (run, world.text("peak").trim().parse::<u64>().unwrap() / 1024)
}

fn pins(releases: usize, each: usize) -> String {
    let pin = |index: usize| {
        let (release, name) = (
            format!("v1.80.{}", index / each),
            format!("kubernetes-node-linux-{}.tar.gz", index % each),
        );
        let digest = sha512(&index.to_le_bytes());
        format!(
            "[[artifact]]\nrelease = \"{release}\"\nname = \"{name}\"\nurl = \"https://dl.example/{release}/{name}\"\ndigest = \"sha512:{digest}\"\n\n"
        )
    };
    "version = 1\n".to_owned() + &(0..releases * each).map(pin).collect::<String>()
}

#[test]
fn a_lock_is_refused_past_its_limits_and_cheap_below_them() {
    if std::env::var_os("KUBESUM_TEST_BINARY").is_some() {
        return skipped("this would measure the memory of an emulator");
    }
    if !has_program("/usr/bin/time") {
        return;
    }
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("mirror 1.80 --kind source -o m").exits(0);
    let ones = |bytes: usize| format!("x = [{}1]\n", "1,".repeat(bytes / 2));
    for (lock, code, cause) in [
        (ones(60 << 20), 2, "16 MiB"),
        (ones(15 << 20), 1, "longer than 1 MiB"),
        (format!("version = 1\n[[artifact]]\n{}", ones(1_000_000)), 1, "unknown field"),
        (format!("version = 1\n{}", "[[\n".repeat(5 << 20)), 1, "damaged"),
        (pins(10_001, 1), 2, "more than 10000 releases"),
    ] {
        world.write("m/kubesum.lock", lock);
        let (run, peak) = within_2_gb(&world, "verify m --changelog site");
        run.exits(code).says(cause);
        assert!(peak < 256, "{cause}: {peak} MiB");
    }
    world.write("m/kubesum.lock", pins(10_000, 5));
    within_2_gb(&world, "verify m --lock m/kubesum.lock").0.exits(1);

    world.write("m/kubesum.lock", pins(600, 25));
    let (run, peak) = within_2_gb(&world, "list --lock m/kubesum.lock");
    assert_eq!(run.json()["artifacts"].as_array().unwrap().len(), 15_000);
    assert!(peak < 128, "{peak} MiB");
    let (run, peak) = within_2_gb(&world, "verify m --lock m/kubesum.lock");
    assert!(run.code == Some(1) && peak < 128, "{peak} MiB");
}

#[test]
fn a_changelog_is_refused_past_its_limits_and_finishes_below_them() {
    if !has_program("/usr/bin/time") {
        return;
    }
    let world = World::empty();
    let lines = |count: usize, line: &dyn Fn(usize) -> String| {
        (0..count).rev().map(line).collect::<String>()
    };
    let start = "## Downloads for v1.80.0\n";
    let rows = |count| {
        let row = |index| format!("[f{index}](https://dl.example/) | {}\n", "a".repeat(64));
        format!("{start}filename | sha256 hash\n--- | ---\n{}", lines(count, &row))
    };
    for (changelog, code, cause) in [
        (lines(4_000_000, &|index| format!("# v1.80.{index}\n")), 2, "more than 10000 releases"),
        (lines(3_000_000, &|index| format!("[v1.80.{index}](#v)\n")), 2, "no download tables"),
        (
            format!(
                "{}name | architectures\n--- | ---\nx:v1.80.0 | {}a",
                rows(1),
                "a, ".repeat(20_000_000)
            ),
            0,
            "f0",
        ),
        (rows(250_001), 2, "more than 250000 rows"),
        (rows(250_000), 0, "f249999"),
    ] {
        world.write("log.md", changelog);
        assert!(
            within_2_gb(&world, "list --changelog log.md").0.exits(code).stdout.contains(cause),
            "{cause}"
        );
    }
}
