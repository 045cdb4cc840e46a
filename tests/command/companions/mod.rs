//! containerd and its like, from their checksum files to a node; and carrying only what is new.

mod delta;
mod install;
mod mirror;
mod pins;

use crate::support::*;

const ALL: [&str; 5] =
    ["containerd@2.1.4", "runc@1.4.0", "cni-plugins@1.7.1", "crictl@1.80.0", "etcd@3.6.5"];
const RUNC: &str = "opencontainers/runc/releases/download/v1.4.0";
const CONTAINERD: &str =
    "containerd/containerd/releases/download/v2.1.4/containerd-2.1.4-linux-amd64.tar.gz";
const MIRROR: &str = "mirror --lock kubesum.lock --from $SITE -o m";
const VERIFY: &str = "verify m --lock kubesum.lock --offline";

fn published() -> World {
    let world = World::with(&["v1.80.0"]);
    ALL.into_iter().for_each(|named| drop(world.publish_companion(named)));
    world
}

fn lock(world: &World, arguments: &str) -> Run {
    world.run_on_site(&format!("lock {arguments} --companion-digests $SITE --from $SITE"))
}

fn pinned(flags: &str) -> World {
    let world = published();
    lock(
        &world,
        &format!("1.80 --kind node --platform linux/amd64 --with {} {flags}", ALL.join(",")),
    )
    .exits(0);
    world
}
