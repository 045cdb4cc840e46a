//! A lock file on disk, and its pins beside the published digests.

use std::path::{Path, PathBuf};

use crate::catalog::lock::Lock;
use crate::catalog::{Artifact, Catalog};
use crate::cause::Result;
use crate::check::Checker;
use crate::concurrent::blocking;
use crate::judge::{self, Content, Expected, Objection, Place, Seen};
use crate::report::{Entry, Reason};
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

pub(super) async fn read_if_present(path: &Path) -> Result<Option<Lock>> {
    let path = path.to_owned();
    blocking(move || path.exists().then(|| Lock::read(&path)).transpose()).await
}

/// The verdict on a pin's digest.
pub(super) fn compare(pin: &Artifact, catalog: &Catalog) -> Entry {
    judge_pin(pin, Content::Pin(pin.clone()), catalog)
}

pub(super) fn judge_pin(pin: &Artifact, content: Content, catalog: &Catalog) -> Entry {
    let seen = match catalog.artifact(&pin.release, &pin.name) {
        Ok(published) => published.map(Box::new).map_or(Seen::Absent, Seen::Published),
        Err(cause) => Seen::Unreadable(cause),
    };
    let note = format!("it is pinned, but {} has no digest for it", catalog.name);
    let expected =
        Expected::new(content, Place::Flat).due(Objection::new(Reason::PinUnpublished, note));
    judge::entry(None, &expected, &seen.into(), catalog)
}
