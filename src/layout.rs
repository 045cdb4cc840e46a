//! Where things lie in a mirror.

use std::path::{Component, Path, PathBuf};

use crate::catalog::Artifact;
use crate::hash::{Algorithm, Digest};
use crate::release::{ArtifactName, Platform, Version};

pub const RELEASES: &str = "release";
pub const BIN: &str = "bin";
pub const IMAGES: &str = "images";
/// No more of a release's sums list is read. Real ones have under 100 KB.
pub const MAX_SUMS_LIST: u64 = 1 << 20;

pub fn release_folder(root: &Path, release: &Version) -> PathBuf {
    root.join(RELEASES).join(release.to_string())
}

pub fn download(root: &Path, artifact: &Artifact) -> PathBuf {
    release_folder(root, &artifact.release).join(artifact.name.as_str())
}

pub fn bin_folder(release_folder: &Path, platform: &Platform) -> PathBuf {
    release_folder.join(BIN).join(platform.os()).join(platform.arch())
}

/// `v1.36.1/bin/linux/amd64/kubelet`, as a URL has it.
pub fn short_path_of_binary(tarball: &Artifact, name: &ArtifactName) -> String {
    let platform = tarball.platform.as_ref().map(Platform::to_string).unwrap_or_default();
    format!("{}/{BIN}/{platform}/{name}", tarball.release)
}

/// The platform of a folder named `bin/OS/ARCH`.
pub fn platform_of(folder: &Path) -> Option<Platform> {
    let mut names = folder.iter().rev().map(|name| name.to_str());
    let (arch, os) = (names.next()??, names.next()??);
    Platform::from_words(os, arch).filter(|_| names.next() == Some(Some(BIN)))
}

pub fn sidecar(file: &Path, algorithm: Algorithm) -> PathBuf {
    file.with_added_extension(algorithm.name())
}

/// The file that a sidecar speaks for.
pub fn subject_of(sidecar: &Path) -> Option<PathBuf> {
    let is_sidecar = Algorithm::ALL.iter().any(|a| sidecar.extension() == Some(a.name().as_ref()));
    is_sidecar.then(|| sidecar.with_extension(""))
}

pub fn sums_list(release_folder: &Path, algorithm: Algorithm) -> PathBuf {
    release_folder.join(format!("{}SUMS", algorithm.name().to_uppercase()))
}

/// What a sums list calls a file below its release's folder. For some years, upstream's lists had
/// the whole path on the machine that built the release.
pub fn listed_name(path: &Path) -> String {
    let steps = path.components().rev().filter(|step| *step != Component::CurDir);
    let steps = steps.map(|step| step.as_os_str().to_string_lossy());
    let mut steps: Vec<_> =
        steps.take_while(|step| !path.has_root() || Version::from_tag(step).is_none()).collect();
    steps.reverse();
    steps.join("/")
}

/// The markers that may name `release`.
pub fn markers_of(release: &Version) -> Vec<String> {
    let series = release.series();
    let scopes = [String::new(), format!("-{}", series.major()), format!("-{series}")];
    scopes.iter().filter(|_| release.is_final()).map(|scope| format!("stable{scope}.txt")).collect()
}

/// Whether an installer might read this name as a marker.
pub fn is_marker(name: &str) -> bool {
    let scope = name.strip_prefix("stable").or(name.strip_prefix("latest"));
    let is_numbers = |text: &str| text.chars().all(|c| c.is_ascii_digit() || c == '.');
    scope
        .and_then(|scope| scope.strip_suffix(".txt"))
        .is_some_and(|scope| scope.is_empty() || scope.strip_prefix('-').is_some_and(is_numbers))
}

/// The last step of a path, or nothing if that is not text.
pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn blobs_folder(root: &Path) -> PathBuf {
    root.join(IMAGES).join("blobs").join("sha256")
}

pub fn blob(root: &Path, digest: &Digest) -> PathBuf {
    blobs_folder(root).join(digest.to_string())
}

pub fn short_path_of_blob(digest: &Digest) -> String {
    format!("{IMAGES}/blobs/sha256/{digest}")
}

pub fn image_index(root: &Path) -> PathBuf {
    root.join(IMAGES).join("index.json")
}

pub fn layout_version(root: &Path) -> PathBuf {
    root.join(IMAGES).join("oci-layout")
}
