//! Adding and removing pins.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::companions::{self, Platforms};
use super::finish::Derive;
use super::images::ImagePins;
use crate::catalog::lock::{Lock, Request};
use crate::catalog::{Catalog, Choice, Filter, PinnedImage, Release};
use crate::cause::{self, Cause};
use crate::error::Result;
use crate::oci::{NamedImage, Reference};
use crate::ops::Kubesum;
use crate::ops::lock_file::{compare, newly_pinned, read_to_mend};
use crate::release::{CompanionVersion, NamedCompanion, Selector, Version};
use crate::report::{Action, Entry, Report};
use crate::text::list;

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
    /// Companions to pin for the same platforms, each in place of any other version.
    pub companions: Vec<CompanionVersion>,
    /// Versions and whole series to drop.
    pub remove: Vec<Selector>,
    /// Images to drop, of those that were named by themselves.
    pub remove_images: Vec<Reference>,
    /// Companions to drop.
    pub remove_companions: Vec<NamedCompanion>,
}

impl LockOptions {
    fn adds(&self) -> bool {
        self.releases.len() + self.extra_images.len() + self.companions.len() > 0
    }

    fn changes(&self) -> bool {
        let removals = self.remove.len() + self.remove_images.len() + self.remove_companions.len();
        self.adds() || removals > 0 || self.binaries || self.images
    }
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
    ///
    /// With [`Digests::signatures`](crate::Digests::signatures), every tarball is downloaded to
    /// check its signature, and the lock demands one from then on, also of releases that are added
    /// later.
    pub async fn edit_lock(&self, path: &Path, options: &LockOptions) -> Result<Report> {
        CompanionVersion::refuse_two(options.companions.iter().cloned())
            .map_err(|(a, b)| Cause::TwoVersions(a, b))?;
        let (mut sources, mut wanted) = (self.sources(), Vec::new());
        for selector in &options.releases {
            let release = sources.resolve(selector).await?;
            options.filter.select([&*release])?;
            wanted.push((selector, release));
        }
        if !options.changes() && !self.digests.signatures {
            return Err(Cause::NoneNamed("release").into());
        }

        let file = self.claim_lock(path).await?;
        let before = match read_to_mend(path).await {
            Err(Cause::NoLock(_)) if options.adds() => Lock::default(),
            Ok((_, Some(miscount))) => return Err(miscount.into()),
            read => read?.0,
        };
        let mut lock = before.clone();
        let gone = self.remove_releases(&mut lock, options)?;
        let removed_images = self.remove_extras(&mut lock, options)?;
        let notes: BTreeSet<_> = gone
            .iter()
            .map(|request| format!("the request for {} is dropped", request.release))
            .collect();
        let mut entries =
            add_releases(&before, &mut lock, sources.catalog(), wanted, &gone, options)?;

        // A companion is for every platform that the cluster has, or gains.
        let platforms = Platforms::of(&lock, options.filter.platforms.as_ref());
        for named in &options.companions {
            entries.extend(companions::pin(&mut sources, &mut lock, named, &platforms).await?);
        }
        let gained = Platforms::of(&lock, None).gained_since(&Platforms::of(&before, None));
        entries.extend(companions::fill_gaps(&mut sources, &mut lock, &gained).await?);
        entries.extend(removed(&before, &lock, &removed_images));

        let mut pins = ImagePins::new(self, self.demands_signatures(&before));
        pins.pin_requested(&mut sources, &mut lock, false).await?;
        add_images(&mut pins, &mut lock, options).await?;
        entries.append(&mut pins.entries);

        let report = Report { notes: notes.into_iter().collect(), ..Report::of(entries) };
        let of_companions =
            options.binaries || before.companions().any(|pin| !pin.binaries.is_empty());
        self.finish_lock(
            &mut sources,
            file,
            lock,
            report,
            Derive { may_have_gaps: false, of_companions, before },
        )
        .await
    }

    /// Returns the requests that are dropped.
    fn remove_releases(
        &self,
        lock: &mut Lock,
        options: &LockOptions,
    ) -> cause::Result<Vec<Request>> {
        let names = |selector: &Selector, request: &Request| match selector {
            Selector::Stable => request.release == Selector::Stable,
            _ => selector.covers(&request.resolved),
        };
        let drops = |selector: &Selector, release: &Version| {
            *selector != Selector::Stable && selector.covers(release)
        };
        let remove = &options.remove;
        let gone: Vec<_> =
            lock.requests.iter().filter(|r| remove.iter().any(|s| names(s, r))).cloned().collect();
        let is_there = |selector: &Selector| {
            gone.iter().any(|request| names(selector, request))
                || lock.releases().iter().any(|release| drops(selector, release))
        };
        if let Some(selector) = remove.iter().find(|selector| !is_there(selector)) {
            let cause =
                Cause::NotPinned { selector: selector.clone(), pinned: list(lock.releases()) };
            self.nothing_to_remove(cause, !options.releases.is_empty())?;
        }
        lock.withdraw(&gone);
        lock.retain(|pin| !remove.iter().any(|selector| drops(selector, &pin.release)));
        Ok(gone)
    }

    /// Removes companions and images, and returns the images.
    fn remove_extras(
        &self,
        lock: &mut Lock,
        options: &LockOptions,
    ) -> cause::Result<Vec<PinnedImage>> {
        let pinned = lock.companion_versions();
        for named in &options.remove_companions {
            if !pinned.iter().any(|of| named.covers(of)) {
                self.nothing_to_remove(
                    Cause::CompanionNotPinned { named: named.clone(), pinned: list(&pinned) },
                    options.adds(),
                )?;
            }
            lock.companions.retain(|(of, _), _| !named.covers(of));
        }
        let mut removed = Vec::new();
        for image in &options.remove_images {
            match lock.images.remove(&(None, image.clone())) {
                Some(pin) => removed.push(pin),
                None => {
                    self.nothing_to_remove(Cause::ImageNotPinned(image.clone()), options.adds())?
                }
            }
        }
        Ok(removed)
    }

    /// An upgrade may be run twice.
    fn nothing_to_remove(&self, cause: Cause, is_upgrade: bool) -> cause::Result<()> {
        if !is_upgrade {
            return Err(cause);
        }
        self.warn(cause.to_string());
        Ok(())
    }
}

/// With none `wanted`, the flags go for every request. A release takes over from those that are
/// `gone`.
fn add_releases(
    before: &Lock,
    lock: &mut Lock,
    catalog: &Catalog,
    wanted: Vec<(&Selector, Arc<Release>)>,
    gone: &[Request],
    LockOptions { filter, binaries, images, remove, .. }: &LockOptions,
) -> cause::Result<Vec<Entry>> {
    if wanted.is_empty() {
        let has_linux = |request: &Request| Choice::linux_of([&request.platform]).is_some();
        if *images && !lock.requests.iter().any(has_linux) {
            return Err(Cause::NoLinux);
        }
        for request in lock.requests.clone() {
            let images = *images && has_linux(&request);
            lock.request(request.with(*binaries, images));
        }
    }

    // A second run of an upgrade finds its choices in what the first one left.
    let models: Vec<_> = if gone.is_empty() && !remove.is_empty() {
        before.requests.iter().collect()
    } else {
        gone.iter().collect()
    };
    let mut usual: Vec<_> = models
        .iter()
        .map(|request| (filter.or(request.filter()), request.binaries, request.images))
        .collect();
    if usual.is_empty() {
        usual.push((filter.clone(), false, false));
    }

    let mut entries = Vec::new();
    for (selector, release) in wanted {
        let mut chosen = Lock::default();
        for (filter, had_binaries, had_images) in &usual {
            for artifact in filter.select([&*release])? {
                chosen.insert(artifact);
            }
            let request = Request::new(selector.clone(), release.version.clone(), filter);
            lock.request(request.with(*binaries || *had_binaries, *images || *had_images));
        }
        for artifact in chosen.artifacts() {
            let pinned = before.get(artifact);
            entries
                .push(pinned.map_or_else(|| newly_pinned(artifact), |pin| compare(pin, catalog)));
            lock.insert(pinned.unwrap_or(artifact).clone());
        }
    }
    Ok(entries)
}

async fn add_images(
    pins: &mut ImagePins<'_>,
    lock: &mut Lock,
    options: &LockOptions,
) -> cause::Result<()> {
    let (asked, named): (Vec<_>, _) = (
        lock.requests.iter().map(|request| request.platform.clone()).collect(),
        &options.filter.platforms,
    );
    for image in &options.extra_images {
        let platforms =
            Choice::linux_of(asked.iter().chain(named)).or(named.is_none().then_some(Choice::All));
        pins.pin_named(lock, image, platforms.ok_or(Cause::NoLinux)?).await?;
    }
    // An image of no release is for every platform that the cluster gains.
    if let Some(platforms) = Choice::linux_of(&asked) {
        let extra: Vec<_> = lock.images().filter(|pin| pin.release.is_none()).cloned().collect();
        for pin in extra {
            lock.insert_image(PinnedImage { platforms: platforms.clone(), ..pin });
        }
    }
    Ok(())
}

/// An entry for each pin that has left, and for these `images`.
fn removed(before: &Lock, lock: &Lock, images: &[PinnedImage]) -> Vec<Entry> {
    let files = before.downloads().filter(|pin| lock.get(pin).is_none()).flat_map(|pin| {
        let binaries = pin.binaries.iter().map(|(name, digest)| Entry::binary(pin, name, *digest));
        binaries.chain([pin.into()])
    });
    let staying = lock.mentioned();
    let with_their_release = before
        .images()
        .filter(|pin| pin.release.as_ref().is_some_and(|release| !staying.contains(release)));
    let all = files.chain(images.iter().chain(with_their_release).map(Entry::from));
    all.map(|entry| Entry { action: Some(Action::Removed), ..entry }).collect()
}
