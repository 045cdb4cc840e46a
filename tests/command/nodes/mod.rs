//! From the lock file to the binaries on a node.

mod cves;
#[cfg(unix)]
mod executables;
mod identify;
mod install;
mod pins;
mod version_1;

use crate::support::*;

const PIN: &str = "lock 1.80 --kind node --platform linux/amd64 --binaries";

fn pinned() -> World {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    world.run_on_site(PIN).exits(0);
    world
}

fn genuine(name: &str) -> Vec<u8> {
    binary("v1.80.0", "linux-amd64", name)
}

/// Leaves nothing that a tarball could come from.
fn cut_off(world: &World) {
    world.remove("site/release");
    world.remove("home");
}

fn without_line(text: &str, part: &str) -> String {
    assert!(text.contains(part));
    text.split_inclusive('\n').filter(|line| !line.contains(part)).collect()
}
