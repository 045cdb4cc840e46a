//! A lock in memory.

use std::collections::{BTreeMap, BTreeSet};

use super::Request;
use crate::catalog::{Artifact, Binaries, Choice, PinnedImage, Signing, Slot};
use crate::oci::Reference;
use crate::release::{ArtifactName, CompanionVersion, Platform, Version};

/// The pins of a lock file.
#[derive(Clone, Debug, Default)]
pub struct Lock {
    pub(crate) requests: BTreeSet<Request>,
    pub(super) artifacts: BTreeMap<Version, BTreeMap<ArtifactName, Artifact>>,
    pub(crate) images: BTreeMap<(Option<Version>, Reference), PinnedImage>,
    pub(crate) companions: BTreeMap<Slot, Artifact>,
}

impl Lock {
    /// The pinned files of Kubernetes, sorted by release and name.
    pub fn artifacts(&self) -> impl Iterator<Item = &Artifact> + Clone {
        self.artifacts.values().flat_map(BTreeMap::values)
    }

    /// The pinned files of companions, sorted by name, version and platform.
    pub fn companions(&self) -> impl Iterator<Item = &Artifact> + Clone {
        self.companions.values()
    }

    pub(crate) fn downloads(&self) -> impl Iterator<Item = &Artifact> + Clone {
        self.artifacts().chain(self.companions())
    }

    pub(crate) fn companion_versions(&self) -> BTreeSet<CompanionVersion> {
        self.companions.keys().map(|(of, _)| of.clone()).collect()
    }

    /// Those that its tarballs are for.
    pub(crate) fn linux_platforms(&self) -> BTreeSet<Platform> {
        self.artifacts()
            .filter_map(|pin| pin.platform.clone())
            .filter(|platform| platform.os() == "linux")
            .collect()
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

    /// The digests that it holds, of downloads, binaries and images.
    pub(crate) fn pin_count(&self) -> usize {
        self.downloads().map(|pin| 1 + pin.binaries.len()).sum::<usize>() + self.images.len()
    }

    /// A companion, or an image that was named by itself, is its own request: nothing else could
    /// ask for it again.
    pub(crate) fn request_count(&self) -> usize {
        self.requests.len()
            + self.companion_versions().len()
            + self.images().filter(|pin| pin.release.is_none()).count()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.downloads().next().is_none() && self.images.is_empty()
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
        match like.slot() {
            Some(slot) => self.companions.get(&slot),
            None => self.artifacts.get(&like.release)?.get(&like.name),
        }
    }

    /// Replaces any pin for the same file, so compare digests first.
    pub(crate) fn insert(&mut self, artifact: Artifact) {
        match artifact.slot() {
            Some(slot) => self.companions.insert(slot, artifact),
            None => self
                .artifacts
                .entry(artifact.release.clone())
                .or_default()
                .insert(artifact.name.clone(), artifact),
        };
    }

    /// Asking for the same files again can add to what is pinned of them, but never takes away.
    pub(crate) fn request(&mut self, request: Request) {
        let mut merged = request.clone();
        for old in self.requests.extract_if(.., |old| old.is_like(&request)) {
            merged.signatures |= old.signatures;
            merged = merged.with(old.binaries, old.images);
        }
        self.requests.insert(merged);
    }

    /// The releases whose files need a signature.
    pub(crate) fn signed(&self) -> BTreeSet<Version> {
        self.requests
            .iter()
            .filter(|request| request.signatures)
            .map(|request| request.resolved.clone())
            .collect()
    }

    /// Adds that demand to the requests whose pins have it for this run.
    pub(crate) fn record_signatures(&mut self) {
        let mut signed = self.signed();
        signed.extend(
            self.artifacts().filter(|pin| pin.needs_signature()).map(|pin| pin.release.clone()),
        );
        self.sign_requests(|release| signed.contains(release));
    }

    fn sign_requests(&mut self, is_signed: impl Fn(&Version) -> bool) {
        let signed = |request: Request| request.signed_if(&is_signed);
        self.requests = std::mem::take(&mut self.requests).into_iter().map(signed).collect();
    }

    /// This lock with that demand for just these releases, in its requests and on its pins.
    pub(crate) fn signed_if(mut self, is_signed: impl Fn(&Version) -> bool) -> Self {
        self.sign_requests(&is_signed);
        for pin in self.artifacts.values_mut().flat_map(BTreeMap::values_mut) {
            pin.signing =
                if is_signed(&pin.release) { Signing::Recorded } else { Signing::Unasked };
        }
        self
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
        let is_asked = |request: &Request| request.binaries && request.covers(tarball);
        tarball.has_members()
            && if tarball.companion.is_some() {
                self.wants_companions_binaries()
            } else {
                self.requests.iter().any(is_asked)
            }
    }

    /// Companions have no requests, so they go by the rest of the lock.
    pub(crate) fn wants_companions_binaries(&self) -> bool {
        self.requests.iter().any(|request| request.binaries)
            || self.companions().any(|pin| !pin.binaries.is_empty())
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&Artifact) -> bool) {
        for pins in self.artifacts.values_mut() {
            pins.retain(|_, pin| keep(pin));
        }
        self.artifacts.retain(|_, pins| !pins.is_empty());
    }

    /// The requests and pins of the releases that `belongs` accepts.
    pub(crate) fn part(&self, belongs: impl Fn(&Version) -> bool) -> Self {
        let mut part = self.clone();
        part.requests.retain(|request| belongs(&request.resolved));
        part.retain(|pin| belongs(&pin.release));
        part.images.retain(|(release, _), _| release.as_ref().is_some_and(&belongs));
        part.companions.clear();
        part
    }

    /// This lock without the pins that `other` has for the same files, whatever their digests.
    pub(crate) fn without(mut self, other: &Self) -> Self {
        self.requests.retain(|request| !other.requests.contains(request));
        self.retain(|pin| other.get(pin).is_none());
        self.images.retain(|key, _| !other.images.contains_key(key));
        self.companions.retain(|slot, _| !other.companions.contains_key(slot));
        self
    }

    /// What a mirror of `old` lacks to be one of this lock.
    pub(crate) fn news_since(mut self, old: &Self) -> Self {
        let is_new = |pin: &Artifact| {
            old.get(pin).is_none_or(|had| had.digest != pin.digest || had.signing < pin.signing)
        };
        let carried: Vec<_> = self.artifacts().filter(|pin| !is_new(pin)).cloned().collect();
        self.requests.retain(|request| !carried.iter().any(|pin| request.covers(pin)));
        self.retain(is_new);
        self.companions.retain(|_, pin| is_new(pin));
        self.images.retain(|_, pin| {
            let same = old
                .images()
                .filter(|had| had.reference == pin.reference && had.digest == pin.digest);
            let lacking = match (Choice::linux_of(same.map(|had| &had.platforms)), &pin.platforms) {
                (Some(Choice::All), _) => None,
                (Some(had), Choice::Only(all)) => {
                    Choice::linux(all.iter().filter(|one| !had.allows(Some(one))))
                }
                _ => Some(pin.platforms.clone()),
            };
            lacking.map(|lacking| pin.platforms = lacking).is_some()
        });
        self
    }

    /// This lock with all that `other` has too.
    pub(crate) fn with(mut self, other: &Self) -> Self {
        self.requests.extend(other.requests.iter().cloned());
        for pin in other.downloads() {
            self.insert(pin.clone());
        }
        for pin in other.images() {
            self.insert_image(pin.clone());
        }
        self
    }

    /// This lock with other pins for Kubernetes' binaries.
    pub(crate) fn with_binaries(mut self, of: impl Fn(&Artifact) -> Binaries) -> Self {
        for pin in self.artifacts.values_mut().flat_map(BTreeMap::values_mut) {
            pin.binaries = of(pin);
        }
        self
    }
}
