//! The contents of one changelog or lock file.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;

use super::lock::{Lock, Request};
use super::{Artifact, PinnedImage, Release};
use crate::hash::{Algorithm, Digest};
use crate::release::{ArtifactName, Series, Version};

/// All that one changelog or lock file says.
#[derive(Debug, Default)]
pub struct Listing {
    pub(super) releases: BTreeMap<Version, Release>,
    pub(super) warnings: Vec<(Option<Version>, String)>,
    /// Of a lock file's bytes, exactly as they were parsed.
    pub(super) sha256: Option<Digest>,
    /// A lock file's.
    pub(super) requests: BTreeSet<Request>,
    /// A lock file's.
    pub(super) images: Vec<PinnedImage>,
    /// A lock file's.
    pub(super) companions: Vec<Artifact>,
    index: OnceLock<Index>,
}

/// For searches across releases. It is built at the first one.
#[derive(Debug, Default)]
pub(super) struct Index {
    releases_by_digest: HashMap<Digest, Vec<Version>>,
    /// The release, tarball and name of each pinned binary.
    pub(super) binaries: HashMap<Digest, Vec<(Version, ArtifactName, ArtifactName)>>,
    pub(super) names: HashSet<ArtifactName>,
    pub(super) has_sha256: bool,
}

impl Listing {
    /// `sha256` is of the bytes that `lock` was parsed from.
    pub(super) fn of_lock(lock: &Lock, sha256: Option<Digest>) -> Self {
        let mut listing = Self {
            requests: lock.requests.clone(),
            images: lock.images().cloned().collect(),
            companions: lock.companions().cloned().collect(),
            sha256,
            ..Self::default()
        };
        for pin in lock.artifacts() {
            listing.release_mut(&pin.release).add(pin.clone());
        }
        listing
    }

    /// Every row, even of a damaged release.
    pub(crate) fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.releases.values().flat_map(Release::artifacts)
    }

    pub(super) fn versions_in(&self, series: Series) -> impl Iterator<Item = &Version> {
        let from_start = self.releases.range(series.start()..).map(|(version, _)| version);
        from_start.take_while(move |version| version.series() == series)
    }

    pub(super) fn release_mut(&mut self, version: &Version) -> &mut Release {
        self.releases.entry(version.clone()).or_insert_with(|| Release::new(version.clone()))
    }

    /// A warning about one release is shown only when that release is used.
    pub(super) fn warn(&mut self, release: Option<&Version>, text: impl FnOnce() -> String) {
        if self.warnings.len() < 20 {
            self.warnings.push((release.cloned(), text()));
        }
    }

    /// The releases that hold a file with this digest.
    pub(super) fn releases_with(&self, digest: &Digest) -> &[Version] {
        self.index().releases_by_digest.get(digest).map_or(&[], Vec::as_slice)
    }

    pub(super) fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index { has_sha256: !self.companions.is_empty(), ..Index::default() };
            for artifact @ Artifact { release, name, digest, binaries, .. } in self.artifacts() {
                index.releases_by_digest.entry(*digest).or_default().push(release.clone());
                for (binary, digest) in binaries {
                    index.binaries.entry(*digest).or_default().push((
                        release.clone(),
                        name.clone(),
                        binary.clone(),
                    ));
                }
                index.names.insert(name.clone());
                index.has_sha256 |= digest.algorithm() == Algorithm::Sha256
                    || !binaries.is_empty()
                    || artifact.needs_signature();
            }
            index
        })
    }
}
