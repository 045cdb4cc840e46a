//! What a run is to bring about. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::confirm::names_in;
use super::found::Found;
use crate::catalog::lock::Lock;
use crate::catalog::{Binaries, Catalog, Filter, Release, Sources};
use crate::cause::{self, Cause};
use crate::error::Result;
use crate::layout::{self, IMAGES};
use crate::oci::Reference;
use crate::ops::Kubesum;
use crate::ops::lock_file::unpinned;
use crate::plan::{add_extras, next_lock};
use crate::release::{NamedCompanion, Selector, Version};
use crate::survey::Survey;
use crate::text::list;

/// What [`Kubesum::mirror`] is to do. Start from the default and change what you need.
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

pub(super) struct Update<'a> {
    pub root: &'a Path,
    pub survey: Survey,
    /// The mirror's lock as it was.
    pub old: Lock,
    /// What the run is to check and bring about. Its binaries are those that the source pins.
    pub new: Lock,
    /// The part of `old` that is to be removed.
    pub gone: Lock,
    /// The part that the source does not cover, and that is left as it is.
    pub uncovered: Lock,
    /// The names of what is in that, and of such releases that have no pins.
    pub left_alone: BTreeSet<String>,
    pub leaving: BTreeSet<Version>,
    /// The releases that a marker need not move away from.
    pub present: BTreeSet<Version>,
    /// Each marker's name, with the release that it names.
    pub markers: BTreeMap<String, Version>,
}

impl Update<'_> {
    pub fn with_uncovered(&self, new: &Lock) -> Lock {
        self.uncovered.clone().with(new)
    }

    /// The lock for as long as nothing is removed. A tag that is to move stays where it was.
    pub fn with_leaving(&self, new: &Lock) -> Lock {
        let mut lock = self.gone.clone().with(&self.with_uncovered(new));
        self.gone.images().for_each(|pin| lock.insert_image(pin.clone()));
        lock
    }
}

impl MirrorOptions {
    fn removes_anything(&self) -> bool {
        self.remove.len() + self.remove_images.len() + self.remove_companions.len() > 0
    }

    fn removes(&self, release: &Version) -> bool {
        self.remove.iter().any(|selector| selector.covers(release))
    }

    /// The releases that are asked for, resolved before anything is created.
    pub(super) async fn wanted(
        &self,
        sources: &mut Sources,
        root: &Path,
    ) -> cause::Result<Vec<Arc<Release>>> {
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

impl Kubesum {
    pub(super) async fn prepare<'a>(
        &self,
        sources: &mut Sources,
        root: &'a Path,
        wanted: &[Arc<Release>],
        options: &MirrorOptions,
    ) -> Result<Update<'a>> {
        let found = Found::at(root).await?;
        let pins_releases = found.lock.as_ref().is_some_and(|old| old.artifacts().next().is_some());
        if !options.remove.is_empty()
            && !found.holds_releases()
            && (pins_releases || wanted.is_empty())
        {
            return Err(Cause::NothingToRemove(root.to_owned()).into());
        }
        let old = self.mended_lock(sources, &found).await?;
        if self.digests.since.is_some() {
            // The source has lost all that the older lock pins, and so cannot speak for that.
            let catalog = sources.catalog();
            let has_more = old.downloads().any(|pin| catalog.lacks(pin))
                || old.images().any(|pin| catalog.passes_over(pin));
            if has_more || options.removes_anything() {
                return Err(Cause::NoDelta(root.to_owned()).into());
            }
        }
        let (leaving, gone) = self.leaving(&found, &old, options)?;
        // After an update, `--remove 1.36` hardly means the patch that has just been pinned too.
        let pinned = sources.catalog().versions();
        for series in options.remove.iter().filter(|_| sources.catalog().is_lock) {
            let is_superseded =
                |release: &Version| series.covers(release) && !pinned.contains(release);
            if let Some(&both) = pinned
                .iter()
                .find(|release| series.covers(release) && leaving.iter().any(is_superseded))
            {
                return Err(Cause::AskedAndRemoved(both.clone()).into());
            }
        }
        let (mut on_disk, astray, kept) =
            (found.downloads(), found.astray(), old.clone().without(&gone));
        on_disk.retain(|release, _| !leaving.contains(release));

        let met = on_disk.keys().chain(astray.difference(&leaving)).cloned();
        sources.prepare(kept.releases().into_iter().chain(met).collect()).await;
        sources.prepare_companions(kept.companions.keys().cloned().collect()).await;
        let catalog = sources.catalog();
        let uncovered = self.uncovered_part(catalog, &kept).await?;
        let kept = kept.without(&uncovered);

        let is_whole_lock = catalog.is_lock && options.releases.is_empty();
        let models = (!is_whole_lock).then(|| gone.clone().with(&uncovered));
        let mut new =
            next_lock(catalog, (&kept, models.as_ref()), &on_disk, (wanted, &options.filter))?;
        let is_left_out = |release: &Version| match is_whole_lock {
            true => options.removes(release),
            false => !wanted.iter().any(|wanted| wanted.version == *release),
        };
        add_extras(&mut new, catalog, (wanted, &options.filter), is_left_out);
        new.record_signatures();
        self.warn_of_what_stays(catalog, (&old, &new), options);
        if new.is_empty() && !options.removes_anything() {
            let (digests, root) = (catalog.name.clone(), root.to_owned());
            return Err(if uncovered.is_empty() {
                Cause::NothingToMirror(root)
            } else {
                Cause::NothingCovered { digests, root }
            }
            .into());
        }

        let mut present = found.present();
        // In our own mirror, a marker on a release that was never published is just damage.
        let is_meant = |named: &&Version| {
            found.lock.is_none()
                || catalog.is_lock
                || leaving.contains(named)
                || !matches!(catalog.release(named), Ok(None))
        };
        for named in astray.iter().filter(is_meant) {
            if !leaving.contains(named) && new.pins_of(named).next().is_none() {
                self.warn(format!("a marker names {named}, which is not here; it moves back only when that release is removed"));
            }
            present.insert(named.clone());
        }
        let unpinned =
            on_disk.keys().filter(|version| matches!(catalog.release(version), Ok(None)));
        let left_alone =
            names_in(&uncovered).into_iter().chain(unpinned.map(Version::to_string)).collect();
        let Found { survey, markers, .. } = found;
        Ok(Update {
            root,
            survey,
            old,
            new,
            gone,
            uncovered,
            left_alone,
            leaving,
            present,
            markers,
        })
    }

    async fn mended_lock(&self, sources: &mut Sources, found: &Found<'_>) -> cause::Result<Lock> {
        let mut old = found.lock.clone().unwrap_or_default();
        if let Some(miscount) = &found.miscount {
            self.warn(format!("{miscount}; what its requests ask for is pinned afresh"));
            sources.prepare(old.mentioned()).await;
            let (lost, outage) = unpinned(&old, sources.catalog());
            outage?;
            lost.into_iter()
                .for_each(|artifact| old.insert(artifact.with_binaries(Binaries::new())));
        }
        Ok(old)
    }

    /// The releases that are to be removed, and all pins that are.
    fn leaving(
        &self,
        found: &Found<'_>,
        old: &Lock,
        options: &MirrorOptions,
    ) -> cause::Result<(BTreeSet<Version>, Lock)> {
        let on_disk =
            found.folders().map(|(version, _)| version).chain(found.markers.values().cloned());
        let of_images = old.images().filter_map(|pin| pin.release.clone());
        let all = old.releases().into_iter().chain(on_disk).chain(of_images);
        let leaving: BTreeSet<_> = all.filter(|release| options.removes(release)).collect();
        for gone in
            options.remove.iter().filter(|gone| !leaving.iter().any(|release| gone.covers(release)))
        {
            self.warn(format!(
                "the mirror has no {gone} to remove; it has {}",
                list(old.releases())
            ));
        }
        let mut gone = old.part(|release| leaving.contains(release));

        // A project's own lock may pin images and companions too, and is no mirror's.
        for image in &options.remove_images {
            let cause = Cause::ImageNotPinned(image.clone());
            match old.image(image) {
                None => self.warn(cause.to_string()),
                Some(_) if !found.root.join(IMAGES).is_dir() => return Err(cause),
                Some(_) => old
                    .images()
                    .filter(|pin| pin.reference == *image)
                    .for_each(|pin| gone.insert_image(pin.clone())),
            }
        }
        let (pinned, has_folder) =
            (old.companion_versions(), |of| layout::companion_folder(found.root, of).is_dir());
        for named in &options.remove_companions {
            let cause = |pinned| Cause::CompanionNotPinned { named: named.clone(), pinned };
            if !pinned.iter().any(|of| named.covers(of)) {
                self.warn(cause(list(&pinned)).to_string());
            } else if !found.holds_releases() && !pinned.iter().any(has_folder) {
                return Err(cause("none".to_owned()));
            }
            old.companions
                .iter()
                .filter(|((of, _), _)| named.covers(of))
                .for_each(|(_, pin)| gone.insert(pin.clone()));
        }
        Ok((leaving, gone))
    }

    fn warn_of_what_stays(
        &self,
        catalog: &Catalog,
        (old, new): (&Lock, &Lock),
        options: &MirrorOptions,
    ) {
        let digest_in = |lock: &Lock, image| lock.image(image).map(|pin| pin.digest);
        let images = options.remove_images.iter().filter(|image| {
            new.image(image).is_some() && digest_in(new, image) == digest_in(old, image)
        });
        let mut companions = new.companion_versions();
        companions.retain(|of| {
            old.companion_versions().contains(of)
                && options.remove_companions.iter().any(|named| named.covers(of))
        });
        for name in
            images.map(ToString::to_string).chain(companions.iter().map(ToString::to_string))
        {
            self.warn(format!("{name} stays, since {} still pins it", catalog.name));
        }
    }
}
