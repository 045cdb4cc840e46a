//! Where things lie in a mirror, for the code that writes one and the code that audits one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::hash::Algorithm;
use crate::release::{Platform, Version};

pub(super) const RELEASES: &str = "release";
pub(super) const BIN: &str = "bin";

/// Whether this is the folder in which a mirror keeps its releases.
pub(super) fn is_releases(folder: &Path) -> bool {
    folder.ends_with(RELEASES)
}

pub(super) fn release_folder(root: &Path, release: &Version) -> PathBuf {
    root.join(RELEASES).join(release.to_string())
}

pub(super) fn bin_folder(release_folder: &Path, platform: &Platform) -> PathBuf {
    release_folder.join(BIN).join(platform.os()).join(platform.arch())
}

/// The platform of a folder named `bin/OS/ARCH`.
pub(super) fn platform_of(folder: &Path) -> Option<Platform> {
    let mut names = folder.iter().rev().map(|name| name.to_str());
    let (arch, os) = (names.next()??, names.next()??);
    Platform::from_words(os, arch).filter(|_| names.next() == Some(Some(BIN)))
}

pub(super) fn sidecar(file: &Path, algorithm: Algorithm) -> PathBuf {
    file.with_added_extension(algorithm.name())
}

/// The file that a sidecar speaks for.
pub(super) fn subject_of(sidecar: &Path) -> Option<PathBuf> {
    let is_sidecar = Algorithm::ALL.iter().any(|a| sidecar.extension() == Some(a.name().as_ref()));
    is_sidecar.then(|| sidecar.with_extension(""))
}

pub(super) fn sums_list(release_folder: &Path, algorithm: Algorithm) -> PathBuf {
    release_folder.join(format!("{}SUMS", algorithm.name().to_uppercase()))
}

/// Each marker's name, with the newest final release among `releases` that it could name.
pub(super) fn markers<'a>(
    releases: impl IntoIterator<Item = &'a Version>,
) -> BTreeMap<String, Version> {
    let mut markers = BTreeMap::<String, Version>::new();
    for release in releases.into_iter().filter(|release| release.is_final()) {
        let series = release.series();
        for scope in [String::new(), format!("-{}", series.major()), format!("-{series}")] {
            let newest =
                markers.entry(format!("stable{scope}.txt")).or_insert_with(|| release.clone());
            *newest = release.max(newest).clone();
        }
    }
    markers
}

/// Whether an installer might read this name as a marker.
pub(super) fn is_marker(name: &str) -> bool {
    let scope = name.strip_prefix("stable").or(name.strip_prefix("latest"));
    scope.and_then(|scope| scope.strip_suffix(".txt")).is_some_and(|scope| {
        scope.is_empty()
            || scope
                .strip_prefix('-')
                .is_some_and(|n| n.chars().all(|c| c.is_ascii_digit() || c == '.'))
    })
}

/// The start of a marker or a sidecar. Blocks.
pub(super) fn read_small(path: &Path) -> std::io::Result<String> {
    use std::io::Read;
    let mut bytes = Vec::new();
    crate::store::open_regular(path)?.take(1024).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
