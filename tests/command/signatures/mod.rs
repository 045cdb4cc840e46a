//! Sigstore signatures: each of the `checks` alone, and then in every command.

mod checks;
mod commands;

use crate::support::*;

const SIGNER: &str = "krel-staging@k8s-releng-prod.iam.gserviceaccount.com";
const PUBLISHED: &str = "site/release/v1.80.0/kubernetes-node-linux-amd64.tar.gz";
const NODES: &str = "1.80 --kind node --platform linux/amd64";

fn signed() -> (World, Sigstore) {
    let (world, sigstore) = (World::with(&["v1.80.0"]), Sigstore::new());
    sigstore.sign_release(&world, "v1.80.0");
    (world, sigstore)
}

/// With the changelog as the source, and the flag.
fn run(world: &World, arguments: &str) -> Run {
    world.run_on_site(&format!("{arguments} --signatures --trusted-root root.json"))
}

/// With the lock as the source, and no flag.
fn obey(world: &World, arguments: &str) -> Run {
    world.run(&format!("{arguments} --lock kubesum.lock --trusted-root root.json"))
}
