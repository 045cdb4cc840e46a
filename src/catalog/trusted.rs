//! All that one operation believes. Asking it reads nothing and makes no request.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::built_in::BuiltIn;
use super::lock::{Lock, Request};
use super::{Artifact, Cve, Listing, PinnedImage, Release, Slot};
use crate::cause::{Cause, Result};
use crate::hash::{Algorithm, Digest, Fingerprint};
use crate::release::{ArtifactName, NamedCompanion, Platform, Selector, Series, Version};

/// Only [`Sources`](super::Sources) adds to it, so it cannot change while work borrows it.
#[derive(Clone, Default)]
pub struct Catalog {
    /// What messages call the source.
    pub name: String,
    pub is_upstream: bool,
    pub is_lock: bool,
    pub(super) asks_for_signatures: bool,
    pub(super) listings: Vec<Arc<Listing>>,
    pub(super) built_in: Option<BuiltIn<'static>>,
    /// What was asked for by version, or why that could not be had.
    pub(super) resolved: BTreeMap<Version, Result<Option<Arc<Release>>>>,
    /// The same for the downloads of companions.
    pub(super) checksums: BTreeMap<Slot, Result<Option<Artifact>>>,
}

impl Catalog {
    /// `None` if the source does not have it; an error if it is unusable or out of reach.
    pub fn release(&self, version: &Version) -> Result<Option<Arc<Release>>> {
        match self.resolved.get(version) {
            Some(resolved) => resolved.clone(),
            None => self.merged(version, self.built_in.and_then(|all| all.release(version))),
        }
    }

    pub(super) fn merged(
        &self,
        version: &Version,
        built_in: Option<Release>,
    ) -> Result<Option<Arc<Release>>> {
        let merged = self.listed(version).cloned().chain(built_in).reduce(Release::merge);
        let asked = |release: Release| {
            if self.asks_for_signatures { release.with_signatures() } else { Ok(release) }
        };
        merged.map(|release| release.usable().and_then(asked).map(Arc::new)).transpose()
    }

    /// What is believed of the file that `pin` speaks of.
    pub fn published(&self, pin: &Artifact) -> Result<Option<Artifact>> {
        match pin.slot() {
            Some(slot) => self.companion(&slot),
            None => {
                Ok(self.release(&pin.release)?.and_then(|release| release.get(&pin.name).cloned()))
            }
        }
    }

    /// Whether the source is known to have no word on that file.
    pub fn lacks(&self, pin: &Artifact) -> bool {
        matches!(self.published(pin), Ok(None))
    }

    pub fn companion(&self, slot: &Slot) -> Result<Option<Artifact>> {
        let pinned = || self.pinned_companions().find(|pin| pin.slot().as_ref() == Some(slot));
        self.checksums.get(slot).cloned().unwrap_or_else(|| Ok(pinned().cloned()))
    }

    pub fn was_asked_for(&self, slot: &Slot) -> bool {
        self.checksums.contains_key(slot)
    }

    /// Those of the lock file, if that is the source.
    pub fn pinned_companions(&self) -> impl DoubleEndedIterator<Item = &Artifact> {
        self.listings.iter().flat_map(|listing| &listing.companions)
    }

    /// Whether it is a lock file with companions or images, and no release.
    pub fn has_only_extras(&self) -> bool {
        self.all_listed().next().is_none()
            && (self.pinned_companions().next().is_some() || self.pinned_images().next().is_some())
    }

    /// A mirror's lock may pin two versions, and then the user must choose.
    pub fn the_pin_of(&self, named: &NamedCompanion, platform: &Platform) -> Result<&Artifact> {
        let is_meant = |pin: &&Artifact| {
            pin.slot().is_some_and(|(of, own)| named.covers(&of) && own == *platform)
        };
        match self.pinned_companions().filter(is_meant).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => {
                Err(Cause::UnpinnedCompanion { named: named.clone(), platform: platform.clone() })
            }
            ref several => Err(Cause::SeveralVersions {
                digests: self.name.clone(),
                versions: several.iter().filter_map(|pin| pin.companion_version()).collect(),
            }),
        }
    }

    /// The pinned binary of a companion that a file with these digests is.
    pub fn companions_binary_with(&self, file: &Fingerprint) -> Option<(&Artifact, ArtifactName)> {
        self.pinned_companions().find_map(|pin| {
            let known = pin.clone().with_known_binaries().binaries;
            Some((pin, known.into_iter().find(|(_, digest)| file.matches(digest))?.0))
        })
    }

    /// A catalog in which `lock` speaks for its own files, by their digests alone, and this one
    /// for all others.
    pub fn overlaid_with(&self, lock: &Lock) -> Self {
        let mut overlaid = Self { is_lock: false, ..self.clone() };
        for (version, mut pinned) in
            Listing::of_lock(&lock.clone().signed_if(|_| false), None).releases
        {
            let published = self.release(&version).ok().flatten();
            for artifact in published.iter().flat_map(|release| release.artifacts()) {
                if pinned.get(&artifact.name).is_none() {
                    pinned.add(artifact.clone());
                }
            }
            overlaid.resolved.insert(version, Ok(Some(Arc::new(pinned))));
        }
        overlaid
    }

    /// What a file with these digests is. Newest release first.
    pub fn identify(&self, file: &Fingerprint) -> Result<Vec<Artifact>> {
        let mut versions = BTreeSet::new();
        for digest in &file.digests {
            versions.extend(self.built_in.iter().flat_map(|all| all.releases_with(digest)));
            versions.extend(self.listings.iter().flat_map(|l| l.releases_with(digest)).cloned());
        }
        let mut found = Vec::new();
        for version in versions.iter().rev() {
            let release = self.release(version)?;
            let artifacts = release.iter().flat_map(|release| release.artifacts());
            found.extend(artifacts.filter(|artifact| file.matches(&artifact.digest)).cloned());
        }
        found.extend(self.pinned_companions().filter(|pin| file.matches(&pin.digest)).cloned());
        Ok(found)
    }

    /// The pinned binaries that a file with these digests is, each with its tarball. Newest first.
    pub fn binaries_with(
        &self,
        file: &Fingerprint,
    ) -> impl Iterator<Item = (&Artifact, &ArtifactName)> {
        let sha256 = file.digest(Algorithm::Sha256);
        self.listings.iter().filter(|_| self.is_lock).flat_map(move |listing| {
            let found = sha256.and_then(|digest| listing.index().binaries.get(&digest));
            found.into_iter().flatten().rev().filter_map(|(release, tarball, name)| {
                Some((listing.releases.get(release)?.get(tarball)?, name))
            })
        })
    }

    pub fn has_binaries(&self) -> bool {
        self.is_lock && self.listings.iter().any(|listing| !listing.index().binaries.is_empty())
    }

    /// What the later releases of a series say that they fix, and what was searched for that.
    pub fn cves_after(&self, release: &Version) -> (Vec<Cve>, String) {
        let later: BTreeSet<_> =
            self.versions_in(release.series()).filter(|version| *version > release).collect();
        let mut cves = Vec::<Cve>::new();
        for fixing in later.iter().flat_map(|version| self.listed(version)) {
            for (id, title) in &fixing.cves {
                if !cves.iter().any(|cve| cve.id == *id) {
                    cves.push(Cve {
                        release: release.clone(),
                        id: id.clone(),
                        title: title.clone(),
                        fixed_in: fixing.version.clone(),
                    });
                }
            }
        }
        let searched = match later.first().zip(later.last()) {
            None => format!("{} has no later release of {} to search", self.name, release.series()),
            Some((only, last)) if only == last => {
                format!("searched the security section of {only} in {}", self.name)
            }
            Some((first, last)) => {
                format!("searched the security sections of {first} to {last} in {}", self.name)
            }
        };
        (cves, format!("CVEs fixed after {release}: {searched}. Changelogs leave some CVEs out"))
    }

    /// The algorithms that a file of unknown release must be hashed with.
    pub fn algorithms(&self) -> Vec<Algorithm> {
        let has_sha256 = self.asks_for_signatures
            || self.listings.iter().any(|listing| listing.index().has_sha256);
        if has_sha256 { Algorithm::ALL.to_vec() } else { vec![Algorithm::Sha512] }
    }

    /// Whether any release has a file of this name.
    pub fn has_name(&self, name: &ArtifactName) -> bool {
        self.listings.iter().any(|listing| listing.index().names.contains(name))
    }

    /// The one artifact with this name, if a given source leaves no doubt about the release.
    pub fn only_one_named(&self, name: &ArtifactName) -> Option<Artifact> {
        let mut named = self.all_listed().filter_map(|release| release.get(name));
        named.next().filter(|_| named.next().is_none() && !self.is_upstream).cloned()
    }

    /// Every version in the changelogs or the lock, usable or not.
    pub fn versions(&self) -> BTreeSet<&Version> {
        self.all_listed().map(|release| &release.version).collect()
    }

    pub fn versions_in(&self, series: Series) -> impl Iterator<Item = &Version> {
        self.listings.iter().flat_map(move |listing| listing.versions_in(series))
    }

    /// The error for a release that the source lacks.
    pub fn no_such(&self, selector: &Selector) -> Cause {
        let is_upstream = self.is_upstream;
        let mut near: Vec<_> = self.versions().into_iter().rev().cloned().collect();
        let is_near = |version: &Version| Some(version.series()) == selector.series();
        if is_upstream || near.iter().any(is_near) {
            near.retain(is_near);
        }
        let (digests, selector) = (self.name.clone(), selector.clone());
        Cause::NoSuchRelease { digests, selector, near, is_upstream }
    }

    /// The SHA-256 of the lock file, if that is the source.
    pub fn lock_sha256(&self) -> Option<Digest> {
        self.listings.iter().find_map(|listing| listing.sha256)
    }

    /// What the lock file, if that is the source, says was asked for of this release.
    pub fn requests_for(&self, version: &Version) -> impl Iterator<Item = &Request> {
        let requests = self.listings.iter().flat_map(|listing| &listing.requests);
        requests.filter(move |request| request.resolved == *version)
    }

    /// Those of the lock file, if that is the source.
    pub fn pinned_images(&self) -> impl Iterator<Item = &PinnedImage> {
        self.listings.iter().flat_map(|listing| &listing.images)
    }

    /// Whether it is a lock file that says nothing of this image's tag.
    pub fn passes_over(&self, image: &PinnedImage) -> bool {
        self.is_lock && !self.pinned_images().any(|pin| pin.reference == image.reference)
    }

    pub(super) fn listed(&self, version: &Version) -> impl Iterator<Item = &Release> {
        self.listings.iter().filter_map(|listing| listing.releases.get(version))
    }

    pub(super) fn all_listed(&self) -> impl Iterator<Item = &Release> {
        self.listings.iter().flat_map(|listing| listing.releases.values())
    }
}

#[cfg(test)]
impl Catalog {
    pub fn of_changelog(text: &str) -> Self {
        let listing = super::changelog::parse(text.as_bytes(), "log").unwrap();
        Self { name: "log".to_owned(), listings: vec![Arc::new(listing)], ..Self::default() }
    }
}
