//! What a run is to bring about. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::confirm::names_in;
use super::found::FoundMirror;
use super::options::MirrorOptions;
use crate::catalog::lock::Lock;
use crate::catalog::{Binaries, Catalog, Release, Sources};
use crate::cause::{self, Cause};
use crate::error::Result;
use crate::layout::{self, IMAGES};

use crate::ops::Kubesum;
use crate::ops::lock_file::unpinned;
use crate::plan::{add_extras, next_lock};
use crate::release::Version;
use crate::survey::Survey;
use crate::text::list;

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
        for pin in self.gone.images() {
            lock.insert_image(pin.clone());
        }
        lock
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
        let found = FoundMirror::at(root).await?;
        options.refuse_empty_removal(&found, wanted)?;
        let old = self.mended_lock(sources, &found).await?;
        if self.digests.since.is_some()
            && (has_more(&old, sources.catalog()) || options.removes_anything())
        {
            return Err(Cause::NoDelta(root.to_owned()).into());
        }
        let (leaving, gone) = self.leaving(&found, &old, options)?;
        options.refuse_ambiguous_series(sources.catalog(), &leaving)?;

        let mut on_disk = found.downloads();
        let astray = found.astray();
        let kept = old.clone().without(&gone);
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
            next_lock(catalog, &kept, models.as_ref(), &on_disk, wanted, &options.filter)?;
        let is_left_out = |release: &Version| {
            if is_whole_lock {
                options.removes(release)
            } else {
                !wanted.iter().any(|wanted| wanted.version == *release)
            }
        };
        add_extras(&mut new, catalog, wanted, &options.filter, is_left_out);
        new.record_signatures();
        self.warn_of_what_stays(catalog, &old, &new, options);
        if new.is_empty() && !options.removes_anything() {
            let (digests, root) = (catalog.name.clone(), root.to_owned());
            return Err(if uncovered.is_empty() {
                Cause::NothingToMirror(root)
            } else {
                Cause::NothingCovered { digests, root }
            }
            .into());
        }

        let present = self.present(&found, catalog, &new, &leaving);
        let unpinned =
            on_disk.keys().filter(|version| matches!(catalog.release(version), Ok(None)));
        let left_alone =
            names_in(&uncovered).into_iter().chain(unpinned.map(Version::to_string)).collect();
        let FoundMirror { survey, markers, .. } = found;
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

    /// The releases that a marker need not move away from.
    fn present(
        &self,
        found: &FoundMirror<'_>,
        catalog: &Catalog,
        new: &Lock,
        leaving: &BTreeSet<Version>,
    ) -> BTreeSet<Version> {
        let mut present = found.present();
        // In our own mirror, a marker on a release that was never published is just damage.
        let is_meant = |named: &&Version| {
            found.lock.is_none()
                || catalog.is_lock
                || leaving.contains(named)
                || !matches!(catalog.release(named), Ok(None))
        };
        for named in found.astray().iter().filter(is_meant) {
            if !leaving.contains(named) && new.pins_of(named).next().is_none() {
                self.warn(format!(
                    "a marker names {named}, which is not here; it moves back only when that \
                     release is removed"
                ));
            }
            present.insert(named.clone());
        }
        present
    }

    async fn mended_lock(
        &self,
        sources: &mut Sources,
        found: &FoundMirror<'_>,
    ) -> cause::Result<Lock> {
        let mut old = found.lock.clone().unwrap_or_default();
        if let Some(miscount) = &found.miscount {
            self.warn(format!("{miscount}; what its requests ask for is pinned afresh"));
            sources.prepare(old.mentioned()).await;
            let (lost, outage) = unpinned(&old, sources.catalog());
            outage?;
            for artifact in lost {
                old.insert(artifact.with_binaries(Binaries::new()));
            }
        }
        Ok(old)
    }

    /// The releases that are to be removed, and all pins that are.
    fn leaving(
        &self,
        found: &FoundMirror<'_>,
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
        let pinned = old.companion_versions();
        let has_folder = |of| layout::companion_folder(found.root, of).is_dir();
        for named in &options.remove_companions {
            let cause = |pinned| Cause::CompanionNotPinned { named: named.clone(), pinned };
            if !pinned.iter().any(|of| named.covers(of)) {
                self.warn(cause(list(&pinned)).to_string());
            } else if !found.holds_releases() && !pinned.iter().any(has_folder) {
                return Err(cause("none".to_owned()));
            }
            for (_, pin) in old.companions.iter().filter(|((of, _), _)| named.covers(of)) {
                gone.insert(pin.clone());
            }
        }
        Ok((leaving, gone))
    }

    fn warn_of_what_stays(
        &self,
        catalog: &Catalog,
        old: &Lock,
        new: &Lock,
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

/// Whether a folder's lock has more than the source, which for a delta has lost all older pins.
fn has_more(own: &Lock, catalog: &Catalog) -> bool {
    own.downloads().any(|pin| catalog.lacks(pin))
        || own.images().any(|pin| catalog.passes_over(pin))
}
