//! The four rules that every command keeps: by example, and over random histories.

#[cfg(unix)]
mod histories;
mod invented_findings;
mod lost_findings;
mod no_worse;
mod own_files;

use crate::support::*;

const RELEASE: &str = "m/release/v1.80.0";
const BIN: &str = "m/release/v1.80.0/bin/linux/amd64";

fn mirror(world: &World, arguments: &str) -> Run {
    world.run_on_site(&format!("mirror -o m {arguments}"))
}

fn mirrored() -> World {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    mirror(&world, "1.79 1.80 --platform linux/amd64").exits(0);
    world
}

/// `m` as a copy of the bucket behind dl.k8s.io, with all that upstream keeps beside v1.80.0.
fn copy_of_upstream() -> World {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    mirror(&world, "1.80 --platform linux/amd64").exits(0);
    world.remove("m/kubesum.lock");
    let signed =
        world.files(RELEASE).into_iter().filter(|file| !file.to_lowercase().contains("sha"));
    for file in signed {
        world.write(&format!("{RELEASE}/{file}.sig"), "signature");
        world.write(&format!("{RELEASE}/{file}.cert"), "certificate");
    }
    for (algorithm, hash) in [("512", sha512 as fn(&[u8]) -> String), ("256", sha256)] {
        let list = format!("{RELEASE}/SHA{algorithm}SUMS");
        let mut sums = world.text(&list);
        for name in [
            "kubernetes-test-portable.tar.gz",
            "kubernetes-manifests.tar.gz",
            "kubernetes-release.spdx",
        ] {
            world.write(&format!("{RELEASE}/{name}"), name);
            world.write(&format!("{RELEASE}/{name}.sha{algorithm}"), hash(name.as_bytes()));
            sums += &format!("{}  {name}\n", hash(name.as_bytes()));
        }
        // The copy leaves out a platform, and upstream's list has no last line end.
        world.write(&list, sums + &format!("{}  bin/linux/s390x/kubectl", hash(b"s390x")));
    }
    world.write(&format!("{RELEASE}/provenance.json"), "{}");
    world.write("m/release/latest.txt", "v1.81.0-alpha.0");
    world
}
