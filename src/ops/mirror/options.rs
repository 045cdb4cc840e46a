//! What a run on a mirror is asked to do, and the requests that make no sense.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::found::FoundMirror;
use crate::catalog::{Catalog, Filter, Release, Sources};
use crate::cause::{Cause, Result};
use crate::oci::Reference;
use crate::release::{NamedCompanion, Selector, Version};

/// What [`Kubesum::mirror`](crate::Kubesum::mirror) is to do. Start from the default and change
/// what you need.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MirrorOptions {
    /// Releases to add. With none: all that a lock file source pins, or else what the mirror has.
    pub releases: Vec<Selector>,
    /// What is left open is what the mirror already has, or everything for a new mirror.
    pub filter: Filter,
    /// Unpack nothing, except for platforms whose binaries are already there.
    pub no_binaries: bool,
    /// Versions and whole series to remove, if the rest succeeds.
    pub remove: Vec<Selector>,
    /// Images to remove, if the rest succeeds. Those of a release go with it by themselves.
    pub remove_images: Vec<Reference>,
    /// Companions to remove, if the rest succeeds. What a lock file source pins stays.
    pub remove_companions: Vec<NamedCompanion>,
    /// Only report what would change.
    pub dry_run: bool,
}

impl MirrorOptions {
    pub(super) fn removes_anything(&self) -> bool {
        self.remove.len() + self.remove_images.len() + self.remove_companions.len() > 0
    }

    pub(super) fn removes(&self, release: &Version) -> bool {
        self.remove.iter().any(|selector| selector.covers(release))
    }

    pub(super) fn refuse_empty_removal(
        &self,
        found: &FoundMirror<'_>,
        wanted: &[Arc<Release>],
    ) -> Result<()> {
        let pins_releases = found.lock.as_ref().is_some_and(|old| old.artifacts().next().is_some());
        if !self.remove.is_empty()
            && !found.holds_releases()
            && (pins_releases || wanted.is_empty())
        {
            return Err(Cause::NothingToRemove(found.root.to_owned()));
        }
        Ok(())
    }

    /// After an update, removing 1.36 hardly means the patch that has just been pinned too.
    pub(super) fn refuse_ambiguous_series(
        &self,
        catalog: &Catalog,
        leaving: &BTreeSet<Version>,
    ) -> Result<()> {
        let pinned = catalog.versions();
        for series in self.remove.iter().filter(|_| catalog.is_lock) {
            let is_superseded =
                |release: &Version| series.covers(release) && !pinned.contains(release);
            if let Some(&both) = pinned.iter().find(|release| series.covers(release))
                && leaving.iter().any(is_superseded)
            {
                return Err(Cause::AskedAndRemoved(both.clone()));
            }
        }
        Ok(())
    }

    /// The releases that are asked for, resolved before anything is created.
    pub(super) async fn wanted(
        &self,
        sources: &mut Sources,
        root: &Path,
    ) -> Result<Vec<Arc<Release>>> {
        if self.remove.contains(&Selector::Stable) {
            return Err(Cause::RemoveStable);
        }
        let mut wanted = sources.resolve_all(&self.releases).await?;
        if let Some(both) = wanted.iter().find(|release| self.removes(&release.version)) {
            return Err(Cause::AskedAndRemoved(both.version.clone()));
        }
        if wanted.is_empty() && sources.catalog().is_lock {
            wanted = sources.all_pinned().await?;
            wanted.retain(|release| !self.removes(&release.version));
        }
        if wanted.is_empty() && !sources.catalog().has_only_extras() && !root.exists() {
            let cause = if !self.removes_anything() {
                Cause::NothingToMirror
            } else {
                Cause::NothingToRemove
            };
            return Err(cause(root.to_owned()));
        }
        Ok(wanted)
    }
}
