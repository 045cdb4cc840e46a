//! Where things lie in a mirror.

use std::path::{Component, Path, PathBuf};

use crate::catalog::Artifact;
use crate::hash::{Algorithm, Digest};
use crate::location::Address;
use crate::release::{ArtifactName, Companion, CompanionVersion, Form, Platform, Version};
use crate::signature::ENDINGS;

pub const RELEASES: &str = "release";
pub const BIN: &str = "bin";
pub const IMAGES: &str = "images";
pub const COMPANION_DEPTH: usize = 5;
/// No more of a release's sums list is read. Real ones have under 100 KB.
pub const MAX_SUMS_LIST: u64 = 1 << 20;

pub fn release_folder(root: &Path, release: &Version) -> PathBuf {
    root.join(RELEASES).join(release.to_string())
}

pub fn download(root: &Path, artifact: &Artifact) -> PathBuf {
    let folder = match artifact.companion_version() {
        Some(of) => companion_folder(root, &of),
        None => release_folder(root, &artifact.release),
    };
    folder.join(artifact.name.as_str())
}

pub fn companion_folder(root: &Path, of: &CompanionVersion) -> PathBuf {
    of.folder().split('/').fold(root.to_owned(), |path, step| path.join(step))
}

/// Whose folder this is, [`COMPANION_DEPTH`] steps below some root.
pub fn companion_in(folder: &Path) -> Option<CompanionVersion> {
    let version = Version::from_tag(file_name(folder))?;
    let mut all =
        Companion::all().map(|companion| CompanionVersion { companion, version: version.clone() });
    all.find(|of| folder.ends_with(of.folder()))
}

/// Where below a mirror's address a file may be that has this path on its project's host. Only
/// dl.k8s.io lets `release/` be left out.
pub fn places(artifact: &Artifact, short_path: String) -> Vec<String> {
    let in_releases = artifact.kubernetes_release().map(|_| format!("{RELEASES}/{short_path}"));
    in_releases.into_iter().chain([short_path]).collect()
}

/// The files that give the digests of `file`, which lies at or below `folder`.
pub fn checksum_files(
    folder: &Path,
    file: &Path,
    companion: Option<Companion>,
) -> Vec<(PathBuf, Algorithm, Form)> {
    let bare = |algorithm| (sidecar(file, algorithm), algorithm, Form::Bare);
    let Some(companion) = companion else {
        let list = |algorithm| (sums_list(folder, algorithm), algorithm, Form::List);
        return [Algorithm::ALL.map(bare), Algorithm::ALL.map(list)].concat();
    };
    // image-builder asks for the publisher's, and kOps for a sidecar. They may be one file.
    let (name, form) = companion.checksum_file(file_name(file));
    let mut files = vec![(folder.join(name), Algorithm::Sha256, form), bare(Algorithm::Sha256)];
    files.dedup_by(|a, b| a.0 == b.0);
    files
}

/// All that a mirror has for a companion's pin, the download last.
pub fn files_of_companion(root: &Path, pin: &Artifact) -> impl Iterator<Item = PathBuf> + use<> {
    let file = download(root, pin);
    let checksums = checksum_files(file.parent().unwrap_or(root), &file, pin.companion);
    checksums.into_iter().map(|(path, ..)| path).chain([file])
}

pub fn bin_folder(release_folder: &Path, platform: &Platform) -> PathBuf {
    release_folder.join(BIN).join(platform.os()).join(platform.arch())
}

/// `v1.36.1/bin/linux/amd64/kubelet`, as a URL has it.
pub fn short_path_of_binary(tarball: &Artifact, name: &ArtifactName) -> String {
    let platform = tarball.platform.as_ref().map(Platform::to_string).unwrap_or_default();
    format!("{}/{BIN}/{platform}/{name}", tarball.release)
}

/// Where it is published, which is beside its tarball.
pub fn url_of_binary(tarball: &Artifact, name: &ArtifactName) -> Address {
    let short_path = short_path_of_binary(tarball, name);
    tarball.url.sibling(short_path.split_once('/').map_or("", |(_, within)| within))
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

pub fn signature_files(file: &Path) -> [PathBuf; 2] {
    ENDINGS.map(|ending| file.with_added_extension(ending))
}

/// The file that a `.sig` or `.cert` file speaks for.
pub fn signed_by(path: &Path) -> Option<PathBuf> {
    ENDINGS
        .iter()
        .any(|ending| path.extension() == Some(ending.as_ref()))
        .then(|| path.with_extension(""))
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
