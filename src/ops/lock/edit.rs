//! Adding, removing and moving pins.

use std::collections::BTreeSet;
use std::path::Path;

use super::binaries::Unpinned;
use super::images::ImagePins;
use crate::catalog::lock::{Lock, Request};
use crate::catalog::{Artifact, Choice, Filter, PinnedImage, Sources};
use crate::cause::{self, Cause};
use crate::concurrent::blocking;
use crate::error::{Result, conclude};
use crate::oci::{NamedImage, Reference};
use crate::ops::Kubesum;
use crate::ops::lock_file::{LockFile, compare, read_to_mend, unpinned};
use crate::release::{Selector, Version};
use crate::report::{Action, Entry, Report};
use crate::store;
use crate::text::{count, list};

/// What [`Kubesum::edit_lock`] is to do. Start from the default and change what you need.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LockOptions {
    /// Releases to add.
    pub releases: Vec<Selector>,
    /// What is left open is as it was for the releases that are removed, or else everything.
    pub filter: Filter,
    /// Also pin the binaries in the tarballs, which are downloaded for that. With no `releases`,
    /// this goes for all that the lock has.
    pub binaries: bool,
    /// Also pin the images that kubeadm needs, for the Linux platforms. With no `releases`, this
    /// goes for all that the lock has.
    pub images: bool,
    /// Further images to pin, for the lock's Linux platforms and those of `filter`.
    pub extra_images: Vec<NamedImage>,
    /// Versions and whole series to drop.
    pub remove: Vec<Selector>,
    /// Images to drop, of those that were named by themselves.
    pub remove_images: Vec<Reference>,
}

impl Kubesum {
    /// Adds the chosen tarballs of `releases` to the lock file at `path`, or creates it.
    ///
    /// The filter's defaults are all kinds and platforms. Nothing is downloaded.
    pub async fn lock(
        &self,
        releases: &[Selector],
        filter: &Filter,
        path: &Path,
    ) -> Result<Report> {
        let (releases, filter) = (releases.to_vec(), filter.clone());
        self.edit_lock(path, &LockOptions { releases, filter, ..LockOptions::default() }).await
    }

    /// Adds to the lock file at `path` and removes from it, all at once or not at all.
    pub async fn edit_lock(&self, path: &Path, options: &LockOptions) -> Result<Report> {
        let LockOptions { releases, filter, binaries, images, extra_images, remove, remove_images } =
            options;
        let (mut sources, mut wanted) = (self.sources(), Vec::new());
        for selector in releases {
            let release = sources.resolve(selector).await?;
            filter.select([&*release])?;
            wanted.push((selector, release));
        }
        let adds = !wanted.is_empty() || !extra_images.is_empty();
        if !adds && remove.is_empty() && remove_images.is_empty() && !binaries && !images {
            return Err(Cause::NoneNamed("release").into());
        }
        let file = self.claim_lock(path).await?;
        let mut lock = match read_to_mend(path).await {
            Err(Cause::NoLock(_)) if adds => Lock::default(),
            Ok((_, Some(miscount))) => return Err(miscount.into()),
            read => read?.0,
        };

        let names = |selector: &Selector, request: &Request| match selector {
            Selector::Stable => request.release == Selector::Stable,
            _ => selector.covers(&request.resolved),
        };
        let drops = |selector: &Selector, release: &Version| {
            *selector != Selector::Stable && selector.covers(release)
        };
        let gone: Vec<_> =
            lock.requests.iter().filter(|r| remove.iter().any(|s| names(s, r))).cloned().collect();
        let is_there = |selector: &Selector| {
            gone.iter().any(|request| names(selector, request))
                || lock.releases().iter().any(|release| drops(selector, release))
        };
        if let Some(selector) = remove.iter().find(|selector| !is_there(selector)) {
            let cause =
                Cause::NotPinned { selector: selector.clone(), pinned: list(lock.releases()) };
            // An upgrade may be run twice.
            if wanted.is_empty() { Err(cause)? } else { self.warn(cause.to_string()) }
        }
        let (before, mut entries) = (lock.clone(), Vec::new());
        lock.withdraw(&gone);
        lock.retain(|pin| !remove.iter().any(|selector| drops(selector, &pin.release)));
        for image in remove_images {
            let cause = Cause::ImageNotPinned(image.clone());
            match lock.images.remove(&(None, image.clone())) {
                Some(pin) => entries.push(Entry { action: Some(Action::Removed), ..(&pin).into() }),
                None if adds => self.warn(cause.to_string()),
                None => return Err(cause.into()),
            }
        }
        let notes =
            gone.iter().map(|request| format!("the request for {} is dropped", request.release));
        let notes = Vec::from_iter(notes.collect::<BTreeSet<_>>());
        if wanted.is_empty() {
            let has_linux = |request: &Request| Choice::linux_of([&request.platform]).is_some();
            if *images && !lock.requests.iter().any(has_linux) {
                return Err(Cause::NoLinux.into());
            }
            for request in lock.requests.clone() {
                let images = *images && has_linux(&request);
                lock.request(request.with(*binaries, images));
            }
        }
        // A second run of an upgrade finds its choices in what the first one left.
        let models = if gone.is_empty() && !remove.is_empty() {
            Vec::from_iter(before.requests.clone())
        } else {
            gone
        };
        let mut usual: Vec<_> = models
            .iter()
            .map(|request| (filter.or(request.filter()), request.binaries, request.images))
            .collect();
        usual.extend(usual.is_empty().then(|| (filter.clone(), false, false)));
        for (selector, release) in wanted {
            let mut chosen = Lock::default();
            for (filter, had_binaries, had_images) in &usual {
                filter
                    .select([&*release])?
                    .into_iter()
                    .for_each(|artifact| chosen.insert(artifact));
                let request = Request::new(selector.clone(), release.version.clone(), filter);
                lock.request(request.with(*binaries || *had_binaries, *images || *had_images));
            }
            for artifact in chosen.artifacts() {
                let pinned = before.get(artifact);
                entries.push(
                    pinned.map_or_else(
                        || newly_pinned(artifact),
                        |pin| compare(pin, sources.catalog()),
                    ),
                );
                lock.insert(pinned.unwrap_or(artifact).clone());
            }
        }
        let removed = before.artifacts().filter(|pin| lock.get(pin).is_none());
        let removed = removed.flat_map(|pin| {
            let binaries =
                pin.binaries.iter().map(|(name, digest)| Entry::binary(pin, name, *digest));
            binaries.chain([pin.into()])
        });
        let (mut pins, has_left) = (ImagePins::new(self), |pin: &PinnedImage| {
            pin.release.as_ref().is_some_and(|release| !lock.mentioned().contains(release))
        });
        let removed = removed.chain(before.images().filter(|pin| has_left(pin)).map(Entry::from));
        entries.extend(removed.map(|entry| Entry { action: Some(Action::Removed), ..entry }));

        pins.pin_requested(&mut sources, &mut lock, false).await?;
        let asked: Vec<_> = lock.requests.iter().map(|request| request.platform.clone()).collect();
        for named in extra_images {
            let platforms = Choice::linux_of(asked.iter().chain(&filter.platforms));
            let platforms = platforms
                .or(filter.platforms.is_none().then_some(Choice::All))
                .ok_or(Cause::NoLinux)?;
            pins.pin_named(&mut lock, named, platforms).await?;
        }
        // An image of no release is for every platform that the cluster gains.
        if let Some(platforms) = Choice::linux_of(&asked) {
            let extra: Vec<_> =
                lock.images().filter(|pin| pin.release.is_none()).cloned().collect();
            extra.into_iter().for_each(|pin| {
                lock.insert_image(PinnedImage { platforms: platforms.clone(), ..pin })
            });
        }
        entries.append(&mut pins.entries);
        self.finish_lock(&mut sources, file, lock, Report { notes, ..Report::of(entries) }, false)
            .await
    }

    /// Moves each series in the lock file, and `stable`, to its newest final release. Whatever a
    /// request asks for and has no pin is pinned afresh.
    pub async fn update_lock(&self, path: &Path) -> Result<Report> {
        let file = self.claim_lock(path).await?;
        let (mut sources, (mut lock, miscount)) = (self.fresh_sources(), read_to_mend(path).await?);
        if lock.is_empty() {
            return Err(Cause::NoPins(path.to_owned()).into());
        }
        let (mut moved, mut notes) = (Vec::new(), Vec::new());
        for request in
            lock.requests.clone().into_iter().filter(|request| {
                !matches!(request.release, Selector::Exact(_)) || request.is_astray()
            })
        {
            let newest = sources.resolve(&request.release).await?;
            if newest.version > request.resolved || request.is_astray() {
                // Fails if the new release has dropped a kind or platform that was asked for.
                request.filter().select([&*newest])?;
                notes.push(format!(
                    "{}: {} -> {}",
                    request.release, request.resolved, newest.version
                ));
                lock.request(request.clone().moved_to(newest.version.clone()));
                moved.push(request);
            }
        }
        lock.withdraw(&moved);

        sources.prepare(lock.mentioned()).await;
        let mut entries: Vec<_> =
            lock.artifacts().map(|pin| compare(pin, sources.catalog())).collect();
        let (unpinned, outage) = unpinned(&lock, sources.catalog());
        entries.extend(unpinned.iter().map(newly_pinned));
        unpinned.into_iter().for_each(|artifact| lock.insert(artifact));
        let mut report = conclude(Report::of(entries), "pin")?;
        outage?;
        let mut pins = ImagePins::new(self);
        pins.pin_requested(&mut sources, &mut lock, miscount.is_some()).await?;
        report.entries.append(&mut pins.entries);
        notes.dedup();
        report.notes = if notes.is_empty() { vec!["nothing moved".to_owned()] } else { notes };
        self.finish_lock(&mut sources, file, lock, report, miscount.is_some()).await
    }

    pub(super) fn warn_of_unrequested(&self, lock: &Lock) {
        for pin in lock.unrequested() {
            self.warn(format!(
                "no request asks for {pin}; it stays pinned until its release is removed"
            ));
        }
    }

    /// A link to a lock file stays a link.
    async fn claim_lock(&self, path: &Path) -> cause::Result<LockFile> {
        let path = path.to_owned();
        let path = blocking(move || {
            if path == Path::new("-") {
                return Err(Cause::LockToStream);
            }
            store::create_folder(store::folder_of(&path))?;
            Ok(if path.is_symlink() { path.canonicalize().unwrap_or(path) } else { path })
        });
        LockFile::claim(&self.checker, path.await?).await
    }

    /// Pins the binaries that are wanted, and writes the file if nothing has failed.
    async fn finish_lock(
        &self,
        sources: &mut Sources,
        file: LockFile,
        mut lock: Lock,
        report: Report,
        may_have_gaps: bool,
    ) -> Result<Report> {
        let mut report = conclude(report, "pin")?;
        let tarballs = lock
            .artifacts()
            .filter(|pin| lock.wants_binaries(pin) && (may_have_gaps || pin.binaries.is_empty()));
        let tarballs = tarballs.cloned().collect();
        report
            .entries
            .extend(self.derive_binaries(sources, &mut lock, tarballs, Unpinned::Pin).await);
        let mut report = conclude(report, "pin")?;

        self.warn_of_unrequested(&lock);
        report.changed = file.write(&lock).await?;
        let verb = if report.changed { "now holds" } else { "is unchanged, with" };
        report.notes.push(format!(
            "{} {verb} {}",
            file.path.display(),
            count(lock.pin_count(), "pin")
        ));
        Ok(report)
    }
}

fn newly_pinned(artifact: &Artifact) -> Entry {
    Entry { action: Some(Action::Pinned), ..artifact.into() }
}
