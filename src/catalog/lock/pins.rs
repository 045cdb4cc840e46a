//! A lock in memory.

use std::collections::{BTreeMap, BTreeSet};

use super::Request;
use crate::catalog::{Artifact, Binaries, Choice, PinnedImage};
use crate::oci::Reference;
use crate::release::{ArtifactName, Version};

/// The pins of a lock file.
#[derive(Clone, Debug, Default)]
pub struct Lock {
    pub(crate) requests: BTreeSet<Request>,
    pub(super) artifacts: BTreeMap<Version, BTreeMap<ArtifactName, Artifact>>,
    pub(crate) images: BTreeMap<(Option<Version>, Reference), PinnedImage>,
}

impl Lock {
    /// The pinned files, sorted by release and name.
    pub fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.artifacts.values().flat_map(BTreeMap::values)
    }

    /// The pinned images: those that were named by themselves, and then by release and name.
    pub fn images(&self) -> impl Iterator<Item = &PinnedImage> {
        self.images.values()
    }

    /// The releases that have pins.
    pub fn releases(&self) -> BTreeSet<Version> {
        self.artifacts.keys().cloned().collect()
    }

    /// The releases that have pins or requests.
    pub(crate) fn mentioned(&self) -> BTreeSet<Version> {
        self.artifacts
            .keys()
            .chain(self.requests.iter().map(|request| &request.resolved))
            .cloned()
            .collect()
    }

    /// The digests that it holds, of tarballs, binaries and images.
    pub(crate) fn pin_count(&self) -> usize {
        self.artifacts().map(|pin| 1 + pin.binaries.len()).sum::<usize>() + self.images.len()
    }

    /// An image that was named by itself is its own request: nothing else could ask for it again.
    pub(crate) fn request_count(&self) -> usize {
        self.requests.len() + self.images().filter(|pin| pin.release.is_none()).count()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.artifacts.is_empty() && self.images.is_empty()
    }

    /// Any pin of this tag. They all have the same digest.
    pub(crate) fn image(&self, reference: &Reference) -> Option<&PinnedImage> {
        self.images().find(|pin| pin.reference == *reference)
    }

    /// Adds to the platforms of the same pin. It replaces any other digest, so compare first.
    pub(crate) fn insert_image(&mut self, mut pin: PinnedImage) {
        self.images.retain(|_, old| old.reference != pin.reference || old.digest == pin.digest);
        let key = (pin.release.clone(), pin.reference.clone());
        let both = self
            .images
            .get(&key)
            .and_then(|old| Choice::linux_of([&old.platforms, &pin.platforms]));
        pin.platforms = both.unwrap_or(pin.platforms);
        self.images.insert(key, pin);
    }

    pub(crate) fn pins_of(&self, release: &Version) -> impl Iterator<Item = &Artifact> {
        self.artifacts.get(release).into_iter().flat_map(BTreeMap::values)
    }

    /// The pin for the same release and name.
    pub(crate) fn get(&self, like: &Artifact) -> Option<&Artifact> {
        self.artifacts.get(&like.release)?.get(&like.name)
    }

    /// Replaces any pin for the same file, so compare digests first.
    pub(crate) fn insert(&mut self, artifact: Artifact) {
        let pins = self.artifacts.entry(artifact.release.clone()).or_default();
        pins.insert(artifact.name.clone(), artifact);
    }

    /// Asking for the same files again can add to what is pinned of them, but never takes away.
    pub(crate) fn request(&mut self, request: Request) {
        let (fullest, mut merged) = (request.clone().with(true, true), request);
        for old in self.requests.extract_if(.., |old| old.clone().with(true, true) == fullest) {
            merged = merged.with(old.binaries, old.images);
        }
        self.requests.insert(merged);
    }

    /// Drops these requests, and the pins that only they asked for.
    pub(crate) fn withdraw(&mut self, gone: &[Request]) {
        self.requests.retain(|request| !gone.contains(request));
        let requests = self.requests.clone();
        self.retain(|pin| {
            requests.iter().any(|r| r.covers(pin)) || !gone.iter().any(|r| r.covers(pin))
        });
        self.images.retain(|(release, _), _| {
            let is_of = |request: &Request| Some(&request.resolved) == release.as_ref();
            requests.iter().any(|request| request.images && is_of(request))
                || !gone.iter().any(is_of)
        });
    }

    /// The pins that no request asks for, as a merge can leave them.
    pub(crate) fn unrequested(&self) -> impl Iterator<Item = &Artifact> {
        self.artifacts().filter(|pin| !self.requests.iter().any(|request| request.covers(pin)))
    }

    pub(crate) fn wants_binaries(&self, tarball: &Artifact) -> bool {
        tarball.binaries_for().is_some()
            && self.requests.iter().any(|request| request.binaries && request.covers(tarball))
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&Artifact) -> bool) {
        self.artifacts.values_mut().for_each(|pins| pins.retain(|_, pin| keep(pin)));
        self.artifacts.retain(|_, pins| !pins.is_empty());
    }

    /// The requests and pins of the releases that `belongs` accepts.
    pub(crate) fn part(&self, belongs: impl Fn(&Version) -> bool) -> Self {
        let mut part = self.clone();
        part.requests.retain(|request| belongs(&request.resolved));
        part.retain(|pin| belongs(&pin.release));
        part.images.retain(|(release, _), _| release.as_ref().is_some_and(&belongs));
        part
    }

    /// This lock with all that `other` has too.
    pub(crate) fn with(mut self, other: &Self) -> Self {
        self.requests.extend(other.requests.iter().cloned());
        other.artifacts().for_each(|pin| self.insert(pin.clone()));
        other.images().for_each(|pin| self.insert_image(pin.clone()));
        self
    }

    /// This lock with other pins for the binaries.
    pub(crate) fn with_binaries(mut self, of: impl Fn(&Artifact) -> Binaries) -> Self {
        self.artifacts
            .values_mut()
            .flat_map(BTreeMap::values_mut)
            .for_each(|pin| pin.binaries = of(pin));
        self
    }
}
