//! The downloads of one release.

use indexmap::IndexMap;

use super::{Artifact, Image};
use crate::cause::{Cause, Result};
use crate::release::{ArtifactName, Version};

/// The most in one changelog or lock file. Kubernetes has made under 1,000.
pub(super) const MAX_RELEASES: usize = 10_000;

#[derive(Clone, Debug)]
pub struct Release {
    pub version: Version,
    artifacts: IndexMap<ArtifactName, Artifact>,
    images: IndexMap<String, Image>,
    /// The CVEs that it says it fixes, with their titles.
    pub(super) cves: IndexMap<String, String>,
    /// The first fault, which makes every row suspect.
    damage: Option<Cause>,
    image_damage: Option<Cause>,
    /// It has rows with only SHA-1 and MD5.
    pub(super) has_weak_rows: bool,
}

impl Release {
    pub(super) fn new(version: Version) -> Self {
        let (artifacts, images) = (IndexMap::new(), IndexMap::new());
        Self {
            version,
            artifacts,
            images,
            cves: IndexMap::new(),
            damage: None,
            image_damage: None,
            has_weak_rows: false,
        }
    }

    /// In the order of the source.
    pub fn artifacts(&self) -> impl ExactSizeIterator<Item = &Artifact> {
        self.artifacts.values()
    }

    pub fn get(&self, name: &ArtifactName) -> Option<&Artifact> {
        self.artifacts.get(name)
    }

    pub(super) fn rows(&self) -> usize {
        self.artifacts.len() + self.images.len()
    }

    pub fn images(&self) -> Result<Vec<Image>> {
        self.image_damage.clone().map_or_else(|| Ok(self.images.values().cloned().collect()), Err)
    }

    /// Whether it has, or was meant to have, anything to verify with.
    pub(super) fn has_digests(&self) -> bool {
        !self.artifacts.is_empty() || self.damage.is_some()
    }

    pub(super) fn damage(&self) -> Option<&Cause> {
        self.damage.as_ref()
    }

    /// The release, if it can be trusted.
    pub(super) fn usable(self) -> Result<Self> {
        let version = &self.version;
        let empty = || self.artifacts().find_map(|artifact| artifact.refuse_if_empty().err());
        match self.damage.clone().or_else(empty) {
            Some(damage) => Err(damage),
            None if !self.artifacts.is_empty() => Ok(self),
            None if self.has_weak_rows => Err(Cause::WeakDigests(version.clone())),
            None => Err(Cause::NeverPublished(version.clone())),
        }
    }

    pub(super) fn add(&mut self, new: Artifact) {
        match self.artifacts.get(&new.name) {
            Some(old) if old.digest != new.digest => {
                let [first, second] = [old, &new].map(|a| format!("{} ({})", a.digest, a.origin));
                self.damage.get_or_insert(Cause::TwoDigests {
                    file: old.to_string(),
                    first,
                    second,
                });
            }
            Some(_) => {}
            None => drop(self.artifacts.insert(new.name.clone(), new)),
        }
    }

    pub(super) fn add_image(&mut self, image: Image) {
        self.images.entry(image.name.clone()).or_insert(image);
    }

    pub(super) fn add_damage(&mut self, damage: impl FnOnce() -> Cause) {
        self.damage.get_or_insert_with(damage);
    }

    pub(super) fn add_image_damage(&mut self, damage: impl FnOnce() -> Cause) {
        self.image_damage.get_or_insert_with(damage);
    }

    pub(super) fn with_signatures(mut self) -> Result<Self> {
        for artifact in self.artifacts.values_mut() {
            *artifact = artifact.clone().with_signature()?;
        }
        Ok(self)
    }

    /// Points every link at dl.k8s.io.
    pub(super) fn relink(&mut self) {
        for artifact in self.artifacts.values_mut() {
            artifact.url = artifact.upstream_url();
        }
    }

    /// Adds what another source says about the same release.
    pub(super) fn merge(mut self, other: Self) -> Self {
        self.damage = self.damage.or(other.damage);
        self.image_damage = self.image_damage.or(other.image_damage);
        self.cves.extend(other.cves);
        self.has_weak_rows |= other.has_weak_rows;
        for artifact in other.artifacts.into_values() {
            self.add(artifact);
        }
        for image in other.images.into_values() {
            self.add_image(image);
        }
        self
    }
}
