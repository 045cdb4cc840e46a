//! A lock file on disk, and its pins beside the published digests.

use std::path::{Path, PathBuf};

use crate::catalog::lock::{Lock, Miscount};
use crate::catalog::{Artifact, Catalog};
use crate::cause::{Cause, Result};
use crate::check::Checker;
use crate::concurrent::blocking;
use crate::judge::{self, Content, Objection, Seen};
use crate::report::{Action, Entry, Reason};
use crate::store::{self, Partial, Sweep};

/// A lock file that only this run may write, for as long as this lives.
pub(super) struct LockFile {
    pub path: PathBuf,
    _turn: Partial,
}

impl LockFile {
    /// Waits until no other run is editing it.
    pub async fn claim(checker: &Checker, path: PathBuf) -> Result<Self> {
        Ok(Self { _turn: checker.claim(&path, "turn").await?, path })
    }

    /// Leaves the file alone, with its comments and line ends, if it already says the same.
    pub async fn write(&self, lock: &Lock) -> Result<bool> {
        let (path, text) = (self.path.clone(), lock.to_text());
        blocking(move || {
            let name = path.file_name().unwrap_or_default();
            store::sweep(store::folder_of(&path), Sweep::Shared, |of| name == of);
            let is_same =
                !path.is_symlink() && Lock::read(&path).is_ok_and(|old| old.to_text() == text);
            if is_same { Ok(false) } else { store::write(&path, text.as_bytes()).map(|()| true) }
        })
        .await
    }
}

/// Without such a file, the error is [`Cause::NoLock`].
pub(super) async fn read_to_mend(path: &Path) -> Result<(Lock, Miscount)> {
    let owned = path.to_owned();
    match blocking(move || Lock::read_to_mend(&owned)).await {
        Err(Cause::NoSuchFile(_)) => Err(Cause::NoLock(path.to_owned())),
        read => read,
    }
}

/// The verdict on a pin's digest.
pub(super) fn compare(pin: &Artifact, catalog: &Catalog) -> Entry {
    judge_pin(pin, Content::Pin { pin: pin.clone().into(), url_counts: false }, catalog)
}

pub(super) fn judge_pin(pin: &Artifact, content: Content, catalog: &Catalog) -> Entry {
    let seen = match catalog.published(pin) {
        Ok(published) => published.map(Box::new).map_or(Seen::Absent, Seen::Published),
        Err(cause) => Seen::Unreadable(cause),
    };
    let source = if pin.companion.is_some() && !catalog.is_lock {
        "its checksum file"
    } else {
        &catalog.name
    };
    let note = format!("it is pinned, but {source} has no digest for it");
    judge::pin_entry(content, Objection::new(Reason::PinUnpublished, note), seen)
}

/// What the lock's requests choose and it has no pin for, and whether that is known for them all.
pub(super) fn unpinned(lock: &Lock, catalog: &Catalog) -> (Vec<Artifact>, Result<()>) {
    let (mut lacking, mut outage) = (Lock::default(), Ok(()));
    for request in &lock.requests {
        let release = catalog.release(&request.resolved).map_err(|cause| outage = Err(cause));
        let chosen = release
            .iter()
            .flatten()
            .flat_map(|release| release.artifacts())
            .filter(|a| request.covers(a));
        for artifact in chosen.filter(|a| lock.get(a).is_none()) {
            lacking.insert(artifact.clone());
        }
    }
    (lacking.artifacts().cloned().collect(), outage)
}

pub(super) fn newly_pinned(artifact: &Artifact) -> Entry {
    Entry { action: Some(Action::Pinned), ..artifact.into() }
}

/// The verdict on a pin that a mirror's own lock has, and that the source has no word on.
pub(super) fn surplus(pin: Entry, objection: Objection) -> Entry {
    let judged = judge::pin_entry(Content::Nothing(objection), Reason::Absent, Seen::Unread);
    Entry { status: judged.status, notes: judged.notes, trouble: judged.trouble, ..pin }
}
