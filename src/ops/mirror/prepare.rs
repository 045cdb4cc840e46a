//! What a run is to bring about. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use crate::catalog::lock::{FILE_NAME, Lock};
use crate::catalog::{Binaries, Filter, Release, Sources};
use crate::cause::{self, Cause};
use crate::concurrent::blocking;
use crate::error::{Error, Result, conclude};
use crate::layout::{self, IMAGES, RELEASES, file_name};
use crate::oci::Reference;
use crate::ops::Kubesum;
use crate::ops::lock_file::{compare, read_to_mend, unpinned};
use crate::plan::{add_images, next_lock};
use crate::release::{Selector, Version};
use crate::report::{Entry, Report, Status};
use crate::survey::{Survey, is_tarball_name};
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
    /// Only report what would change.
    pub dry_run: bool,
}

pub(super) struct Update<'a> {
    pub root: &'a Path,
    pub survey: Survey,
    /// The mirror's lock as it was.
    pub old: Lock,
    /// What the mirror should hold afterwards. Its binaries are those that the source pins.
    pub new: Lock,
    /// The part of `old` that is to be removed.
    pub gone: Lock,
    pub leaving: BTreeSet<Version>,
    /// The releases that a marker need not move away from.
    pub present: BTreeSet<Version>,
    /// Each marker's name, with the release that it names.
    pub markers: BTreeMap<String, Version>,
}

impl MirrorOptions {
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
        if sources.catalog().is_lock {
            sources.load_for_search().await?;
        }
        let has_images = sources.catalog().pinned_images().next().is_some();
        let has_only_images = has_images && sources.catalog().versions().is_empty();
        if wanted.is_empty() && sources.catalog().is_lock && !has_only_images {
            wanted = sources.all().await?;
            wanted.retain(|release| !self.removes(&release.version));
        }
        if wanted.is_empty() && !has_only_images && !root.exists() {
            let cause = if self.remove.is_empty() {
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
        let (mut old, mut miscount, releases) = (None, None, root.join(RELEASES));
        match read_to_mend(&root.join(FILE_NAME)).await {
            Err(Cause::NoLock(_)) => {}
            read => (old, miscount) = read.map(|(lock, miscount)| (Some(lock), miscount))?,
        }
        let owned = releases.clone();
        let survey = blocking(move || Survey::of(&[owned])).await;
        // A plan made from half a view would take the other half for gone.
        let is_ours = |path: &Path| {
            path.strip_prefix(&releases).is_ok_and(|rest| {
                rest.iter().next().is_none_or(|first| Version::of_folder(first.as_ref()).is_some())
            })
        };
        if let Some((_, cause)) = survey.unreadable.iter().find(|(path, _)| is_ours(path)) {
            return Err(cause.clone().into());
        }
        let top = survey.folders.get(&releases);
        if !options.remove.is_empty()
            && !top.is_some_and(|top| survey.holds_releases(top, old.as_ref()))
            && (old.as_ref().is_some_and(|old| old.artifacts().next().is_some())
                || wanted.is_empty())
        {
            return Err(Cause::NothingToRemove(root.to_owned()).into());
        }

        let markers = top.into_iter().flat_map(|top| &top.markers);
        let markers: BTreeMap<_, _> = markers
            .filter_map(|(path, named)| Some((file_name(path).to_owned(), named.clone()?)))
            .collect();
        let folders = survey.folders.values().filter_map(|folder| Some((folder.named()?, folder)));
        let folders: BTreeMap<_, _> = folders
            .filter(|(version, folder)| folder.path == layout::release_folder(root, version))
            .collect();
        let (is_known, mut old) = (old.is_some(), old.unwrap_or_default());
        if let Some(miscount) = miscount {
            self.warn(format!("{miscount}; what its requests ask for is pinned afresh"));
            sources.prepare(old.mentioned()).await;
            let (lost, outage) = unpinned(&old, sources.catalog());
            outage?;
            lost.into_iter()
                .for_each(|artifact| old.insert(artifact.with_binaries(Binaries::new())));
        }
        let mut leaving: BTreeSet<_> = old
            .releases()
            .into_iter()
            .chain(folders.keys().chain(markers.values()).cloned())
            .collect();
        leaving.retain(|release| options.removes(release));
        for gone in
            options.remove.iter().filter(|gone| !leaving.iter().any(|release| gone.covers(release)))
        {
            self.warn(format!(
                "the mirror has no {gone} to remove; it has {}",
                list(old.releases())
            ));
        }

        // A folder that only holds the user's own files needs no digests.
        let staying = folders.iter().filter(|(version, folder)| {
            !leaving.contains(version) && folder.files.keys().any(|path| is_tarball_name(path))
        });
        let on_disk: BTreeMap<_, Vec<_>> = staying
            .map(|(version, folder)| {
                (
                    version.clone(),
                    folder
                        .files
                        .keys()
                        .filter(|path| !folder.is_in_bin(path))
                        .filter_map(|path| file_name(path).parse().ok())
                        .collect(),
                )
            })
            .collect();
        let mut present: BTreeSet<_> = folders
            .iter()
            .filter(|(_, folder)| !folder.files.is_empty())
            .map(|(version, _)| version.clone())
            .collect();
        let astray: BTreeSet<_> = markers
            .iter()
            .filter(|(name, named)| {
                layout::markers_of(named).contains(name) && !present.contains(named)
            })
            .map(|(_, named)| named.clone())
            .collect();
        let kept = old.part(|release| !leaving.contains(release));
        sources
            .prepare(
                kept.releases()
                    .into_iter()
                    .chain(on_disk.keys().chain(astray.difference(&leaving)).cloned())
                    .collect(),
            )
            .await;
        let catalog = sources.catalog();

        let mut gone = old.part(|release| leaving.contains(release));
        for image in &options.remove_images {
            // A project's own lock may pin images too, and is no mirror's.
            if old.image(image).is_none() || !root.join(IMAGES).is_dir() {
                let cause = Cause::ImageNotPinned(image.clone());
                if old.image(image).is_some() { Err(cause)? } else { self.warn(cause.to_string()) }
            }
            old.images()
                .filter(|pin| pin.reference == *image)
                .for_each(|pin| gone.insert_image(pin.clone()));
        }
        let staying =
            old.images.iter().filter(|(key, _)| !gone.images.contains_key(key)).map(|(_, pin)| pin);
        let (images, mut doubtful) = self.confirm_images(catalog, staying.cloned().collect()).await;
        doubtful
            .extend(kept.artifacts().map(|pin| compare(pin, catalog)).filter(Entry::is_failure));
        let pins = doubtful.iter().filter(|entry| entry.status != Some(Status::Error)).count();
        if pins > 0 {
            return Err(Error::with_report(
                Cause::UnconfirmedPins { digests: catalog.name.clone(), pins },
                Report::of(doubtful),
            ));
        }
        conclude(Report::of(doubtful), "pin")?;
        for version in on_disk.keys().filter(|version| matches!(catalog.release(version), Ok(None)))
        {
            self.warn(format!(
                "{version} is left unchecked: {} has no digests for it",
                catalog.name
            ));
        }
        let is_whole_lock = catalog.is_lock && options.releases.is_empty();
        let models = (!is_whole_lock).then_some(&gone);
        let mut new = next_lock(catalog, (&kept, models), &on_disk, (wanted, &options.filter))?;
        new.images.clear();
        images.into_iter().for_each(|pin| new.insert_image(pin));
        add_images(&mut new, catalog, wanted, &options.filter);
        let digest_in = |lock: &Lock, image| lock.image(image).map(|pin| pin.digest);
        for image in options.remove_images.iter().filter(|image| {
            new.image(image).is_some() && digest_in(&new, image) == digest_in(&old, image)
        }) {
            self.warn(format!("{image} stays, since {} still pins it", catalog.name));
        }
        if new.is_empty() && options.remove.is_empty() && options.remove_images.is_empty() {
            return Err(Cause::NothingToMirror(root.to_owned()).into());
        }

        // In our own mirror, a marker on a release that was never published is just damage.
        for named in astray.iter().filter(|named| {
            !is_known
                || catalog.is_lock
                || leaving.contains(named)
                || !matches!(catalog.release(named), Ok(None))
        }) {
            if !leaving.contains(named) && new.pins_of(named).next().is_none() {
                self.warn(format!("a marker names {named}, which is not here; it moves back only when that release is removed"));
            }
            present.insert(named.clone());
        }
        Ok(Update { root, survey, old, new, gone, leaving, present, markers })
    }
}
