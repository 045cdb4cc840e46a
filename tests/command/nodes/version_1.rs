//! A mirror as kubesum 0.1.0 wrote it.

use crate::support::*;

const BIN: &str = "m/release/v1.99.0/bin/linux/amd64";

fn stored() -> World {
    let world = World::empty();
    for (from, to) in [("fixtures/version-1-mirror", "m"), ("fixtures/sample", "sample")] {
        let from = in_repository(from);
        for file in world.files(from.to_str().unwrap()) {
            world.write(&format!("{to}/{file}"), std::fs::read(from.join(file)).unwrap());
        }
    }
    assert!(world.text("m/kubesum.lock").contains("version = 1\n"));
    world
}

fn run(world: &World, arguments: &str) -> Run {
    world.run(&format!("{arguments} --changelog sample --from sample --offline"))
}

#[test]
fn it_is_audited_against_the_changelog_or_its_own_lock() {
    let world = stored();
    run(&world, "verify m").exits(0).says("kubelet");
    world.run("verify m --lock m/kubesum.lock --offline").exits(0).says("kubelet");
    world.corrupt(&format!("{BIN}/kubelet"));
    assert_eq!(run(&world, "verify m --format json").exits(1).failures(), ["mismatch kubelet"]);
}

#[test]
fn an_update_only_adds_the_pins_of_its_binaries() {
    let world = stored();
    let before = world.times("m/release");
    run(&world, "mirror -o m").exits(0);
    assert_eq!(world.times("m/release"), before);
    run(&world, "mirror 1.99 --kind client,node --platform linux/amd64 -o fresh").exits(0);
    assert_eq!(world.contents("m"), world.contents("fresh"));
    assert!(world.text("m/kubesum.lock").contains(&sha256(&world.read(&format!("{BIN}/kubelet")))));
}

#[test]
fn its_release_is_removed_whole() {
    let world = stored();
    run(&world, "mirror --remove 1.99 -o m").exits(0);
    assert_eq!(world.files("m"), ["kubesum.lock"]);
}
