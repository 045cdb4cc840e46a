//! Which files are taken for those of companions. Only a pin makes one so: a distribution's runc is
//! no business of a lock that has none.

use std::path::Path;

use super::scope::{Audit, Site};
use crate::catalog::{Artifact, Slot};
use crate::judge::{Observation, Observations};
use crate::layout::file_name;
use crate::release::{ArtifactName, Platform, binary};

impl Audit<'_> {
    /// The download that has the name of `path`, by a pin in the source or in the mirror's own
    /// lock, or by a checksum file.
    pub(super) fn companions_download(&self, site: &Site<'_>, path: &Path) -> Option<Slot> {
        let pins = self.catalog.pinned_companions().rev().chain(&site.folder.pins);
        let mut named =
            pins.filter(|pin| pin.name.as_str() == file_name(path)).filter_map(Artifact::slot);
        named.find(|(of, _)| site.companion.as_ref().is_none_or(|own| own == of)).or_else(|| {
            let of = site.companion.clone()?;
            of.platform_of(file_name(path))
                .map(|platform| (of, platform))
                .filter(|slot| self.catalog.was_asked_for(slot))
        })
    }

    /// Whether a pin has the digest of a binary with the name of `path`.
    pub(super) fn is_companions_binary(&self, path: &Path) -> bool {
        let mut known = self
            .catalog
            .pinned_companions()
            .filter(|pin| !pin.has_members() || !pin.binaries.is_empty());
        known.any(|pin| pin.programs().contains(&file_name(path)))
    }

    /// The download that a binary is to be compared with, and its name in there. Of those that
    /// may have its name, its digest chooses, then the platform that it claims, then this host.
    pub(super) fn place_companions_binary(
        &self,
        path: &Path,
        seen: &Observations,
    ) -> Option<(Artifact, ArtifactName)> {
        let (name, catalog) = (file_name(path), self.catalog);
        let same = seen
            .get(path)
            .and_then(Observation::fingerprint)
            .and_then(|found| catalog.companions_binary_with(found));
        let is_allowed = |pin: &Artifact| self.scope.filter.allows_platform(pin);
        let holders: Vec<_> =
            catalog.pinned_companions().filter(|pin| pin.programs().contains(&name)).collect();
        if holders.is_empty() {
            // A binary may have any name, except that of another.
            let same =
                same.filter(|(pin, _)| is_allowed(pin) && binary::smallest_kind(name).is_none());
            return same.map(|(pin, name)| (pin.clone(), name));
        }
        let claimed = self.survey.claims.get(path).and_then(|claims| claims.platform.clone());
        let best = holders.into_iter().max_by_key(|pin| {
            let is_same = same.as_ref().is_some_and(|(same, _)| same.slot() == pin.slot());
            (
                is_allowed(pin),
                is_same,
                pin.platform == claimed,
                pin.platform == Some(Platform::host()),
            )
        });
        best.cloned().zip(name.parse().ok())
    }
}
