//! Container images, from the lock file to a container runtime.

mod mirror;
mod pins;
#[cfg(target_os = "linux")]
mod programs;
mod publisher;
mod push;
mod registries;
mod serve;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

pub use publisher::Publisher;

use crate::support::*;

const PIN: &str = "--kind client --platform linux/amd64 --images";
const SOURCES: &str = "--changelog site --image-digests images.yaml";
const MIRROR: &str = "mirror --lock kubesum.lock --from $SITE -o m";
const VERIFY: &str = "verify m --lock kubesum.lock --offline";

fn lock(world: &World, arguments: &str) -> Run {
    world.run(&format!("lock {arguments} {SOURCES}"))
}

fn pinned() -> Publisher {
    let mut site = Publisher::new();
    site.release("v1.80.0");
    lock(&site, &format!("1.80 {PIN}")).exits(0);
    site
}

fn mirrored() -> Publisher {
    let site = pinned();
    site.run(MIRROR).exits(0);
    site
}

fn blob(digest: &str) -> String {
    format!("m/images/blobs/sha256/{}", digest.trim_start_matches("sha256:"))
}

/// A process that ends with the test.
pub struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Returns its URL too.
fn start_serving(command: &mut Command) -> (Running, String) {
    let (mut child, mut line) = (command.spawn().unwrap(), String::new());
    let mut out = BufReader::new(child.stdout.take().unwrap());
    out.read_line(&mut line).unwrap();
    std::thread::spawn(move || out.lines().count());
    (Running(child), line.split_whitespace().last().expect("it starts").to_owned())
}

pub fn serve(world: &World, flags: &str) -> (Running, String) {
    start_serving(&mut world.command(&format!("serve m --listen 127.0.0.1:0 {flags}")))
}

/// For a namespace that has its own `/run`, and a mirror on port 8080.
#[cfg(target_os = "linux")]
pub fn containerd_config(world: &World) -> String {
    let root = world.path("").display().to_string();
    format!(
        r#"version = 2
            root = "{root}/root"
            state = "/run/state"
            grpc.address = "/run/socket"
            [plugins."io.containerd.internal.v1.opt"]
            path = "{root}/opt"
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "127.0.0.1:8080/pause:3.10.1"
            containerd.snapshotter = "native"
            cni.conf_dir = "{root}/cni"
            registry.config_path = "{root}/certs.d""#
    )
}
