//! A made-up Kubernetes project to run the binary against.

#[cfg(unix)]
mod companions;
mod server;
#[cfg(unix)]
mod signing;
#[cfg(unix)]
mod sigstore;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, Mutex};
#[cfg(unix)]
use std::time::Duration;
use std::time::SystemTime;

use serde_json::Value;
use sha2::Digest;

pub use server::{Framing, Reply, Request, Server, self_signed, short_lived};
#[cfg(unix)]
pub use sigstore::{Leaf, Sigstore};

pub const CLIENT: &str = "kubernetes-client-linux-amd64.tar.gz";
pub const NODE: &str = "kubernetes-node-linux-amd64.tar.gz";
pub const SERVER: &str = "kubernetes-server-linux-amd64.tar.gz";

/// A temporary folder whose `site` is served. `site` holds the changelogs and `release/V/NAME`.
pub struct World {
    folder: tempfile::TempDir,
    pub server: Server,
    digests: Mutex<BTreeMap<kubesum::Version, BTreeMap<String, String>>>,
}

impl World {
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("home")).unwrap();
        fs::create_dir(folder.path().join("site")).unwrap();
        Self {
            server: Server::start(&folder.path().join("site")),
            folder,
            digests: Mutex::default(),
        }
    }

    pub fn with(versions: &[&str]) -> Self {
        let world = Self::empty();
        versions.iter().for_each(|version| world.publish(version));
        world
    }

    /// A world whose v1.80.0 has one client tarball, of this size.
    pub fn with_one_file(size: usize) -> (Self, Vec<u8>) {
        let (world, bytes) = (Self::empty(), noise("one file", size));
        world.publish_file("v1.80.0", CLIENT, &bytes);
        (world, bytes)
    }

    /// Seven tarballs, shaped like the real ones.
    pub fn publish(&self, version: &str) {
        let client = "kubectl kubectl-convert";
        let node = format!("{client} kubeadm kubelet kube-proxy kube-log-runner");
        let server = format!(
            "{node} kube-apiserver kube-apiserver.tar kube-apiserver.docker_tag \
             kube-controller-manager.tar kube-scheduler.tar kube-proxy.tar"
        );
        for (kind, platform, names) in [
            ("client", "linux-amd64", client),
            ("client", "darwin-arm64", client),
            ("client", "windows-amd64", "kubectl.exe kubectl-convert.exe"),
            ("node", "linux-amd64", &node),
            ("node", "linux-arm64", &node),
            ("server", "linux-amd64", &server),
        ] {
            let member =
                |name| (format!("kubernetes/{kind}/bin/{name}"), binary(version, platform, name));
            let mut members: Vec<_> = names.split(' ').map(member).collect();
            members.push((
                format!("kubernetes/LICENSES/{}/LICENSE", "long".repeat(30)),
                b"text".to_vec(),
            ));
            self.publish_file(
                version,
                &format!("kubernetes-{kind}-{platform}.tar.gz"),
                &tarball(&members),
            );
        }
        self.publish_file(
            version,
            "kubernetes-src.tar.gz",
            &tarball(&[("README.md".into(), version.into())]),
        );
    }

    pub fn publish_file(&self, version: &str, name: &str, bytes: &[u8]) {
        self.write(&format!("site/release/{version}/{name}"), bytes);
        let (version, mut all): (kubesum::Version, _) =
            (version.parse().unwrap(), self.digests.lock().unwrap());
        all.entry(version.clone()).or_default().insert(name.to_owned(), sha512(bytes));

        let mut text = String::new();
        for (release, files) in
            all.iter().rev().filter(|(release, _)| release.series() == version.series())
        {
            text += &format!(
                "# {release}\n\n## Downloads for {release}\n\nfilename | sha512 hash\n--- | ---\n"
            );
            for (name, digest) in files {
                text +=
                    &format!("[{name}]({}/release/{release}/{name}) | {digest}\n", self.server.url);
            }
            text += &format!(
                "\nname | architectures\n--- | ---\nimages.example/kube-proxy:{release} | amd64, arm64\n\n## Notes\n\n"
            );
        }
        self.write(&format!("site/CHANGELOG-{}.md", version.series()), text);
    }

    /// Gives every series before 1.79 a changelog, as upstream has no gaps.
    pub fn fill_in_older_series(&self) {
        (2..79).for_each(|minor| {
            self.publish_file(&format!("v1.{minor}.0-alpha.99"), CLIENT, &[minor])
        });
    }

    /// The binary, cut off from this machine's settings and from every default host.
    /// `$SITE` in `arguments` is the server.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.isolated(under_test());
        command.args(arguments.replace("$SITE", &self.server.url).split_whitespace());
        command
    }

    pub fn isolated(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().stdin(Stdio::null());
        command.envs(
            std::env::vars_os()
                .filter(|(name, _)| name == "PATH" || name.eq_ignore_ascii_case("SystemRoot")),
        );
        command.env("HOME", self.path("home")).env("KUBESUM_UPSTREAM", &self.server.url);
        command.env("HTTPS_PROXY", &self.server.url).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A shell script in which `kubesum` is the binary under test.
    #[cfg(unix)]
    pub fn shell(&self, script: &str) -> Command {
        let folder = Path::new(under_test()).parent().unwrap().display();
        let mut command = self.isolated("bash");
        let script = script.replace("$SITE", &self.server.url);
        command.args(["-euo", "pipefail", "-c", &format!("PATH={folder}:$PATH\n{script}")]);
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.command(arguments).finish()
    }

    /// With `site` as the source of digests.
    pub fn run_on_site(&self, arguments: &str) -> Run {
        self.run(&format!("{arguments} --changelog site"))
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn read(&self, relative: &str) -> Vec<u8> {
        fs::read(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    pub fn text(&self, relative: &str) -> String {
        String::from_utf8(self.read(relative)).unwrap()
    }

    pub fn published(&self, version: &str, name: &str) -> Vec<u8> {
        self.read(&format!("site/release/{version}/{name}"))
    }

    pub fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), bytes).unwrap();
    }

    pub fn replace_in(&self, relative: &str, old: &str, new: &str) {
        let text = self.text(relative);
        assert!(text.contains(old), "{relative} has no {old}");
        self.write(relative, text.replace(old, new));
    }

    /// Changes one bit, and keeps the size.
    pub fn corrupt(&self, relative: &str) {
        let mut bytes = self.read(relative);
        *bytes.last_mut().unwrap() ^= 1;
        self.write(relative, bytes);
    }

    pub fn remove(&self, relative: &str) {
        fs::remove_file(self.path(relative))
            .or_else(|_| fs::remove_dir_all(self.path(relative)))
            .unwrap();
    }

    #[cfg(unix)]
    pub fn link(&self, relative: &str, target: &str) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(self.path(target), self.path(relative)).unwrap();
    }

    #[cfg(unix)]
    pub fn mode(&self, relative: &str) -> u32 {
        std::os::unix::fs::MetadataExt::mode(&fs::metadata(self.path(relative)).unwrap()) & 0o7777
    }

    /// All that is not a folder, hidden files too, by relative path.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let root = self.path(folder);
        let entries = walkdir::WalkDir::new(&root)
            .into_iter()
            .flatten()
            .filter(|entry| !entry.file_type().is_dir());
        let relative = |entry: walkdir::DirEntry| {
            entry.path().strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/")
        };
        let mut files: Vec<_> = entries.map(relative).collect();
        files.sort();
        files
    }

    /// Each file's digest.
    pub fn contents(&self, folder: &str) -> BTreeMap<String, String> {
        self.files(folder)
            .into_iter()
            .map(|file| (file.clone(), sha512(&self.read(&format!("{folder}/{file}")))))
            .collect()
    }

    /// Shows a file that was written again even with the same bytes.
    pub fn times(&self, folder: &str) -> BTreeMap<String, SystemTime> {
        let time =
            |file: &String| fs::metadata(self.path(folder).join(file)).unwrap().modified().unwrap();
        self.files(folder).into_iter().map(|file| (file.clone(), time(&file))).collect()
    }
}

pub trait Finish {
    fn finish(&mut self) -> Run;
}

impl Finish for Command {
    fn finish(&mut self) -> Run {
        self.output().unwrap().into()
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn hides(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "`{text}` in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// From JSON: the status and the file name of all that is not verified, sorted.
    pub fn failures(&self) -> Vec<String> {
        let json = self.json();
        let failed = json["artifacts"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|file| file["status"] != "verified");
        let mut failures: Vec<_> = failed
            .map(|file| format!("{} {}", file["status"], file["name"]).replace('"', ""))
            .collect();
        failures.sort();
        failures
    }
}

pub fn sha512(bytes: &[u8]) -> String {
    hex::encode(sha2::Sha512::digest(bytes))
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(sha2::Sha256::digest(bytes))
}

pub fn noise(seed: &str, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(u64::from_str_radix(&sha256(seed.as_bytes())[..16], 16).unwrap())
        .fill(&mut bytes);
    bytes
}

/// kubelet is longer than one of kubesum's chunks.
pub fn binary(version: &str, platform: &str, name: &str) -> Vec<u8> {
    let size = if name == "kubelet" { 600_000 } else { 5000 };
    [b"\x7fELF", &noise(&format!("{version} {platform} {name}"), size)[..]].concat()
}

pub fn tarball(members: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o750);
        // The builder would drop a leading `./`.
        if path.starts_with("./") {
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_cksum();
            archive.append(&header, &bytes[..]).unwrap();
        } else {
            archive.append_data(&mut header, path, &bytes[..]).unwrap();
        }
    }
    gzip(&archive.into_inner().unwrap())
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

/// The binary of this build, unless `KUBESUM_TEST_BINARY` names another that is called `kubesum`.
pub fn under_test() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        std::env::var("KUBESUM_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_kubesum").to_owned())
    });
    &PATH
}

pub fn in_repository(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// Past the test harness's capture, so that nobody takes a skipped test for a passed one.
pub fn skipped(why: &str) {
    assert!(std::env::var_os("KUBESUM_TEST_NO_SKIPS").is_none(), "this would be skipped: {why}");
    std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED: {why}\n").as_bytes())
        .unwrap();
}

#[cfg(unix)]
pub fn has_program(name: &str) -> bool {
    let is_there = Command::new(name).arg("--version").output().is_ok();
    if !is_there {
        skipped(&format!("a test needs {name}"));
    }
    is_there
}

/// Kills what `start` gives at moments spread over its run, which takes about `length`.
#[cfg(unix)]
pub fn kill_a_hundred_times(
    mut length: Duration,
    mut start: impl FnMut() -> Command,
    mut check: impl FnMut(),
) {
    let (mut random, mut kills) = (fastrand::Rng::with_seed(7), 0);
    while kills < 100 {
        let mut child = start().spawn().unwrap();
        std::thread::sleep(length.mul_f64(random.f64()));
        child.kill().unwrap();
        if child.wait().unwrap().code().is_some() {
            length = length.mul_f64(0.97).max(Duration::from_millis(1));
            continue;
        }
        kills += 1;
        check();
    }
}

#[track_caller]
#[cfg(unix)]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let is_met =
        (0..6000).any(|_| condition() || (std::thread::sleep(Duration::from_millis(10)), false).1);
    assert!(is_met, "it never happened");
}

/// The start of a command that may not read past a file's mode, as root otherwise does.
#[cfg(target_os = "linux")]
pub fn bound_by_modes() -> &'static str {
    let is_root = rustix::process::geteuid().is_root();
    if is_root { "setpriv --bounding-set -dac_override,-dac_read_search" } else { "" }
}
