//! Writing, moving and checking pins. No operation here changes a pinned digest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Kubesum;
use super::lock_file::{LockFile, compare, judge_pin, read_if_present};
use crate::catalog::lock::{Lock, Request};
use crate::catalog::{Artifact, Catalog, Digests, Filter, Sources};
use crate::cause::{self, Cause};
use crate::concurrent::blocking;
use crate::error::{Error, Result, conclude};
use crate::judge::{self, Content, Expected, Objection, Place, Seen};
use crate::release::{Selector, Series, Version};
use crate::report::{Action, Entry, Reason, Report};
use crate::store;
use crate::text::count;

/// What a newer patch release means to [`Kubesum::check_lock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outdated {
    /// A note.
    Allow,
    /// A failure.
    Deny,
}

impl Kubesum {
    /// Adds the chosen artifacts of `releases` to the lock file at `path`, or creates it.
    ///
    /// The filter's defaults are all kinds and platforms. No tarball is downloaded.
    pub async fn lock(
        &self,
        releases: &[Selector],
        filter: &Filter,
        path: &Path,
    ) -> Result<Report> {
        let (mut sources, mut wanted) = (self.sources(), Vec::new());
        for selector in releases {
            let release = sources.resolve(selector).await?;
            let request = Request::new(selector.clone(), release.version.clone(), filter);
            wanted.push((request, filter.select([&*release])?));
        }
        if wanted.is_empty() {
            return Err(Cause::NoneNamed("release").into());
        }
        let file = self.edit_lock(path).await?;
        let (mut lock, mut entries) =
            (read_if_present(path).await?.unwrap_or_default(), Vec::new());
        for (request, artifacts) in wanted {
            entries.extend(
                artifacts.into_iter().map(|artifact| pin(&mut lock, artifact, sources.catalog())),
            );
            lock.requests.insert(request);
        }
        finish(file, &lock, Report::of(entries)).await
    }

    /// Moves each series in the lock file, and `stable`, to its newest final release.
    pub async fn update_lock(&self, path: &Path) -> Result<Report> {
        let file = self.edit_lock(path).await?;
        let (mut sources, mut lock) = (self.fresh_sources(), read(path).await?);
        let (mut moved, mut notes) = (Vec::new(), Vec::new());
        for request in lock
            .requests
            .clone()
            .into_iter()
            .filter(|request| !matches!(request.release, Selector::Exact(_)))
        {
            let newest = sources.resolve(&request.release).await?;
            if newest.version > request.resolved {
                // Fails if the new release has dropped a kind or platform that was asked for.
                request.filter().select([&*newest])?;
                notes.push(format!(
                    "{}: {} -> {}",
                    request.release, request.resolved, newest.version
                ));
                lock.requests.remove(&request);
                lock.requests.insert(Request::new(
                    request.release.clone(),
                    newest.version.clone(),
                    &request.filter(),
                ));
                moved.push(request);
            }
        }
        let requests = lock.requests.clone();
        lock.retain(|pin| {
            requests.iter().any(|r| r.covers(pin)) || !moved.iter().any(|r| r.covers(pin))
        });

        sources.prepare(mentioned(&lock)).await;
        let catalog = sources.catalog();
        let mut entries: Vec<_> = lock.artifacts().map(|pin| compare(pin, catalog)).collect();
        let (unpinned, outage) = unpinned(&lock, catalog);
        entries.extend(unpinned.into_iter().map(|artifact| pin(&mut lock, artifact, catalog)));
        let mut report = conclude(Report::of(entries), "pin")?;
        outage?;
        notes.dedup();
        report.notes = if notes.is_empty() { vec!["nothing moved".to_owned()] } else { notes };
        finish(file, &lock, report).await
    }

    /// Compares every pin with a fresh changelog, never with the built-in digests. Writes nothing.
    pub async fn check_lock(&self, path: &Path, outdated: Outdated) -> Result<Report> {
        let (mut sources, lock) = (self.fresh_sources(), read(path).await?);
        sources.prepare(mentioned(&lock)).await;
        let catalog = sources.catalog();
        let pins =
            lock.artifacts().map(|pin| judge_pin(pin, Content::PinAndUrl(pin.clone()), catalog));
        let lacking = |artifact| {
            let due = Objection::new(
                Reason::Unpinned,
                format!("{artifact} is requested, but has no pin"),
            );
            let expected = Expected::new(Content::Download(artifact), Place::Flat).due(due);
            judge::entry(None, &expected, &Seen::Absent.into(), catalog)
        };
        let (unpinned, outage) = unpinned(&lock, catalog);
        let mut report =
            conclude(Report::of(pins.chain(unpinned.into_iter().map(lacking)).collect()), "pin")?;
        outage?;

        let newest_pins: BTreeMap<Series, Version> =
            lock.releases().into_iter().map(|version| (version.series(), version)).collect();
        for (series, pinned) in newest_pins {
            let newer = sources.newest_final(series).await?.filter(|newest| *newest > pinned);
            report
                .notes
                .extend(newer.map(|newest| format!("{pinned} is outdated: {newest} is out")));
        }
        if outdated == Outdated::Deny && !report.notes.is_empty() {
            return Err(Error::with_report(
                Cause::Outdated(std::mem::take(&mut report.notes)),
                report,
            ));
        }
        Ok(report)
    }

    /// Offline, the cache is the freshest there is.
    fn fresh_sources(&self) -> Sources {
        let refresh = !self.checker.client.network.offline;
        self.sources_from(&Digests { refresh, ..self.digests.clone() }).without_built_in()
    }

    /// A link to a lock file stays a link.
    async fn edit_lock(&self, path: &Path) -> cause::Result<LockFile> {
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
}

async fn finish(file: LockFile, lock: &Lock, report: Report) -> Result<Report> {
    let mut report = conclude(report, "pin")?;
    report.changed = file.write(lock).await?;
    let (pins, path) = (count(lock.artifacts().count(), "pin"), file.path.display());
    let verb = if report.changed { "now holds" } else { "is unchanged, with" };
    report.notes.push(format!("{path} {verb} {pins}"));
    Ok(report)
}

async fn read(path: &Path) -> cause::Result<Lock> {
    let owned = path.to_owned();
    match blocking(move || Lock::read(&owned)).await {
        Ok(lock) if lock.requests.is_empty() && lock.artifacts().next().is_none() => {
            Err(Cause::NoPins(path.to_owned()))
        }
        Err(Cause::NoSuchFile(_)) => Err(Cause::NoLock(path.to_owned())),
        read => read,
    }
}

fn mentioned(lock: &Lock) -> BTreeSet<Version> {
    lock.releases()
        .into_iter()
        .chain(lock.requests.iter().map(|request| request.resolved.clone()))
        .collect()
}

/// Adds `published` unless the file is pinned already, in which case the two must agree.
fn pin(lock: &mut Lock, published: Artifact, catalog: &Catalog) -> Entry {
    if let Some(pinned) = lock.get(&published) {
        return compare(pinned, catalog);
    }
    let entry = Entry { action: Some(Action::Pinned), ..Entry::from(&published) };
    lock.insert(published);
    entry
}

/// What the lock's requests choose and it has no pin for, and whether that is known for them all.
fn unpinned(lock: &Lock, catalog: &Catalog) -> (Vec<Artifact>, cause::Result<()>) {
    let (mut lacking, mut outage) = (Lock::default(), Ok(()));
    for request in &lock.requests {
        let release = catalog.release(&request.resolved).map_err(|cause| outage = Err(cause));
        let chosen = release
            .iter()
            .flatten()
            .flat_map(|release| release.artifacts())
            .filter(|a| request.covers(a));
        chosen
            .filter(|a| lock.get(a).is_none())
            .for_each(|artifact| lacking.insert(artifact.clone()));
    }
    (lacking.artifacts().cloned().collect(), outage)
}
