//! The machines, networks and input that companies really have.

mod archives;
mod input;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod machines;
mod proxies;
mod secrets;
mod servers;
mod tls;

use crate::support::*;

const FETCH: &str = "fetch 1.80.0 --platform linux/amd64 -o out --changelog site";
const SECRET: &str = "s3cret";

/// Fetches the one file afresh, with these variables set.
fn fetch(world: &World, flags: &str, variables: &[(&str, &str)]) -> Run {
    let _ = std::fs::remove_dir_all(world.path("out"));
    world.command(&format!("{FETCH} {flags}")).envs(variables.iter().copied()).finish()
}
