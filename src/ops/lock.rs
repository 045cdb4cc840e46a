//! Writing, moving and checking pins. No operation here changes a pinned digest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Kubesum;
use crate::catalog::lock::{Lock, Request};
use crate::catalog::{Artifact, Digests, Filter, Sources};
use crate::concurrent::blocking;
use crate::error::{Error, Result};
use crate::progress::Level;
use crate::release::{Selector, Series, Version};
use crate::report::{Action, Entry, Report, Status};
use crate::store::{self, Partial, Sweep};
use crate::text::{count, list};

/// What a newer patch release means to [`Kubesum::check_lock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        let mut sources = self.sources();
        let mut wanted = Vec::new();
        for release in releases {
            let table = sources.resolve(release).await?;
            let request = Request::new(release.clone(), table.version.clone(), filter);
            wanted.push((request, filter.select([&*table])?));
        }
        if wanted.is_empty() {
            return Err(Error::request("no release is named"));
        }
        let file = self.edit_lock(path).await?;
        let mut lock = read_if_present(path).await?;
        let mut entries = Vec::new();
        for (request, artifacts) in wanted {
            entries.extend(artifacts.into_iter().map(|artifact| pin(&mut lock, artifact)));
            lock.requests.insert(request);
        }
        let report = Report::of(entries).conclude("pin")?;
        file.finish(&lock, report).await
    }

    /// Moves each series in the lock file, and `stable`, to its newest final release.
    pub async fn update_lock(&self, path: &Path) -> Result<Report> {
        let file = self.edit_lock(path).await?;
        let (mut sources, mut lock) = (self.fresh_sources(), read(path).await?);

        let (mut moved, mut notes) = (Vec::new(), Vec::new());
        for request in std::mem::take(&mut lock.requests) {
            let table = match request.release {
                Selector::Exact(_) => None,
                _ => Some(sources.resolve(&request.release).await?),
            };
            let Some(table) = table.filter(|table| table.version > request.resolved) else {
                lock.requests.insert(request);
                continue;
            };
            // Fails if the new release has dropped a kind or platform that was asked for.
            request.filter().select([&*table])?;
            notes.push(format!("{}: {} -> {}", request.release, request.resolved, table.version));
            lock.requests.insert(Request::new(
                request.release.clone(),
                table.version.clone(),
                &request.filter(),
            ));
            moved.push(request);
        }
        let requests = lock.requests.clone();
        lock.retain(|pin| {
            requests.iter().any(|r| r.covers(pin)) || !moved.iter().any(|r| r.covers(pin))
        });

        let mut entries = compare(&lock, &mut sources).await?;
        let arrivals = unpinned(&lock, &mut sources).await?;
        entries.extend(arrivals.into_iter().map(|artifact| pin(&mut lock, artifact)));
        notes.dedup();
        let mut report = Report::of(entries).conclude("pin")?;
        report.notes = if notes.is_empty() { vec!["nothing moved".to_owned()] } else { notes };
        file.finish(&lock, report).await
    }

    /// Compares every pin with a fresh changelog, never with the built-in digests. Writes nothing.
    pub async fn check_lock(&self, path: &Path, outdated: Outdated) -> Result<Report> {
        let (mut sources, lock) = (self.fresh_sources(), read(path).await?);
        let newest_pins: BTreeMap<Series, Version> =
            lock.releases().into_iter().map(|version| (version.series(), version)).collect();
        let mut behind = Vec::new();
        for (series, pinned) in newest_pins {
            let newer = sources.newest_final(series).await?.filter(|newest| *newest > pinned);
            behind.extend(newer.map(|newest| format!("{pinned} is outdated: {newest} is out")));
        }
        let entries = compare(&lock, &mut sources).await?;
        let mut notes = behind.clone();
        let unpinned = unpinned(&lock, &mut sources).await?;
        notes.extend(
            unpinned.iter().map(|a| format!("{a} is requested, but has no pin; --update adds it")),
        );
        for note in notes.iter().skip(if outdated == Outdated::Deny { behind.len() } else { 0 }) {
            self.checker.client.progress.say(Level::Warning, note);
        }
        let report = Report { notes, ..Report::of(entries) }.conclude("pin")?;
        if outdated == Outdated::Deny && !behind.is_empty() {
            return Err(Error::verification(list(behind))
                .with_hint(
                    "`kubesum lock --update` moves a series; to replace an exact version, delete the lock file and make it anew",
                )
                .with_report(report));
        }
        Ok(report)
    }

    /// Offline, the cache is the freshest there is.
    fn fresh_sources(&self) -> Sources {
        let refresh = !self.checker.client.network.offline;
        self.sources_from(&Digests { refresh, ..self.digests.clone() }).without_built_in()
    }

    /// A link to a lock file stays a link.
    async fn edit_lock(&self, path: &Path) -> Result<LockFile> {
        let path = path.to_owned();
        let path = blocking(move || {
            if path == Path::new("-") {
                return Err(Error::request("a lock file is written to a file, not to `-`"));
            }
            store::create_folder(store::folder_of(&path))?;
            Ok(if path.is_symlink() { path.canonicalize().unwrap_or(path) } else { path })
        });
        self.claim_lock(path.await?).await
    }

    /// Waits until no other run is editing the lock file at `path`.
    pub(super) async fn claim_lock(&self, path: PathBuf) -> Result<LockFile> {
        Ok(LockFile { _turn: self.checker.claim(&path, "turn").await?, path })
    }
}

/// A lock file that only this run may write, for as long as this lives.
pub(super) struct LockFile {
    path: PathBuf,
    _turn: Partial,
}

impl LockFile {
    /// Leaves the file alone, with its comments and line ends, if it already says the same.
    pub(super) async fn write(&self, lock: &Lock) -> Result<bool> {
        let (path, text) = (self.path.clone(), lock.to_text());
        blocking(move || {
            let name = path.file_name().unwrap_or_default();
            store::sweep(store::folder_of(&path), Sweep::Shared, |of| name == of);
            let is_same =
                !path.is_symlink() && Lock::read(&path).is_ok_and(|old| old.to_text() == text);
            Ok(!is_same && store::write_if_different(&path, text.as_bytes())?)
        })
        .await
    }

    async fn finish(self, lock: &Lock, mut report: Report) -> Result<Report> {
        report.changed = self.write(lock).await?;
        let (pins, path) = (count(lock.artifacts().count(), "pin"), self.path.display());
        let verb = if report.changed { "now holds" } else { "is unchanged, with" };
        report.notes.push(format!("{path} {verb} {pins}"));
        Ok(report)
    }
}

pub(super) async fn read_if_present(path: &Path) -> Result<Lock> {
    let path = path.to_owned();
    blocking(move || if path.exists() { Lock::read(&path) } else { Ok(Lock::default()) }).await
}

async fn read(path: &Path) -> Result<Lock> {
    let owned = path.to_owned();
    let lock = blocking(move || Lock::read(&owned)).await.map_err(|error| match error.hint() {
        None => error.with_hint("`kubesum lock RELEASE` makes a lock file, and --lock names one"),
        Some(_) => error,
    })?;
    if lock.artifacts().next().is_none() {
        return Err(Error::request(format!("{} pins nothing", path.display())));
    }
    Ok(lock)
}

/// Adds `published` unless the file is pinned already, in which case the two must agree.
pub(super) fn pin(lock: &mut Lock, published: Artifact) -> Entry {
    if let Some(pinned) = lock.get(&published) {
        return agreement(pinned, &published);
    }
    let entry = Entry::from(&published).with_action(Action::Pinned);
    lock.insert(published);
    entry
}

/// Every pin beside what `sources` says.
pub(super) async fn compare(lock: &Lock, sources: &mut Sources) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for pinned in lock.artifacts() {
        let table = sources.lookup(&pinned.release).await?;
        entries.push(match table.as_ref().and_then(|table| table.get(&pinned.name)) {
            Some(published) => agreement(pinned, published),
            None => Entry::from(pinned)
                .with_status(Status::Missing)
                .with_note(format!("it is pinned, but {} has no digest for it", sources.name()))
                .with_hint("name a source that has every pinned release"),
        });
    }
    Ok(entries)
}

/// What the lock's requests choose, and it has no pin for.
async fn unpinned(lock: &Lock, sources: &mut Sources) -> Result<Vec<Artifact>> {
    let mut lacking = Lock::default();
    for request in &lock.requests {
        let table = sources.lookup(&request.resolved).await?;
        let chosen = table.iter().flat_map(|table| table.artifacts()).filter(|a| request.covers(a));
        chosen
            .filter(|a| lock.get(a).is_none())
            .for_each(|artifact| lacking.insert(artifact.clone()));
    }
    Ok(lacking.artifacts().cloned().collect())
}

fn agreement(pinned: &Artifact, published: &Artifact) -> Entry {
    let mut entry = Entry::from(pinned).with_status(Status::Verified);
    entry.actual = Some(published.digest);
    if pinned.digest == published.digest {
        return entry;
    }
    entry
        .with_status(Status::Mismatch)
        .with_note(format!("the pin differs from the digest in {}", published.origin))
        .with_hint(
            "a pin is never changed for you. Find out why it differs; to re-pin on purpose, \
             delete its [[artifact]] entry from the lock file, and run `kubesum lock --update` (for a mirror, `kubesum mirror`)",
        )
}
