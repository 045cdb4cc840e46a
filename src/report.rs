//! What an operation found and did.

use std::path::PathBuf;

use crate::catalog::{Artifact, Origin};
use crate::error::{Error, ErrorKind, Result};
use crate::hash::Digest;
use crate::release::{Kind, Platform, Version};
use crate::text::count;
use crate::transfer::Location;

/// The result of an operation. A failed operation has its report in [`Error::report`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// One for each file or pin.
    pub entries: Vec<Entry>,
    /// Remarks on the whole, such as how many files were passed over.
    pub notes: Vec<String>,
    /// Whether the destination was changed. The cache does not count.
    pub changed: bool,
    /// The SHA-256 of the lock file that a mirror got, or that a check was made against.
    pub lock_sha256: Option<Digest>,
}

/// The verdict on one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It is the published file.
    Verified,
    /// It is not.
    Mismatch,
    /// It should be there, and is not.
    Missing,
    /// It is there, and nothing accounts for it.
    Unexpected,
    /// It could not be checked.
    Error,
}

impl Status {
    /// The name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Mismatch => "mismatch",
            Self::Missing => "missing",
            Self::Unexpected => "unexpected",
            Self::Error => "error",
        }
    }
}

/// What was done to a file, or would be in a dry run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It was already right.
    Kept,
    /// It came from a source.
    Downloaded,
    /// It was unpacked or derived.
    Written,
    /// A wrong file made way for it.
    Replaced,
    /// It is in the lock file.
    Pinned,
    /// It is gone.
    Removed,
    /// A real run would download it.
    WouldDownload,
    /// A real run would remove it.
    WouldRemove,
}

impl Action {
    /// The name in lower case, with spaces.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kept => "kept",
            Self::Downloaded => "downloaded",
            Self::Written => "written",
            Self::Replaced => "replaced",
            Self::Pinned => "pinned",
            Self::Removed => "removed",
            Self::WouldDownload => "would download",
            Self::WouldRemove => "would remove",
        }
    }

    pub(crate) fn is_change(self) -> bool {
        matches!(self, Self::Downloaded | Self::Written | Self::Replaced | Self::Removed)
    }
}

/// One file or pin. What is not known is `None`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Entry {
    /// The release that it belongs to.
    pub release: Option<Version>,
    /// Its published name, or else its own.
    pub name: String,
    /// The kind of the tarball that it is, or came from.
    pub kind: Option<Kind>,
    /// Its platform.
    pub platform: Option<Platform>,
    /// Where it was downloaded from, or else where it is published.
    pub url: Option<Location>,
    /// The digest that it should have.
    pub digest: Option<Digest>,
    /// Where the expected digest was read.
    pub origin: Option<Origin>,
    /// Where it is on disk.
    pub path: Option<PathBuf>,
    /// `None` if nothing was to be checked, as for a removed file.
    pub status: Option<Status>,
    /// What was done to it.
    pub action: Option<Action>,
    /// The digest that it has.
    pub actual: Option<Digest>,
    /// Its size in bytes.
    pub size: Option<u64>,
    /// Causes and remarks.
    pub notes: Vec<String>,
    /// The next step for a user to take, if it failed.
    pub hint: Option<String>,
    retryable: bool,
}

impl Entry {
    /// Whether it makes the operation fail.
    pub fn is_failure(&self) -> bool {
        self.status.is_some_and(|status| status != Status::Verified)
    }

    /// A file that is known only by its path.
    pub(crate) fn at(path: impl Into<PathBuf>) -> Self {
        let path: PathBuf = path.into();
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        Self { name, path: Some(path), ..Self::default() }
    }

    /// A file that was unpacked from `tarball`, or should match a member of it.
    pub(crate) fn member(tarball: &Artifact, path: impl Into<PathBuf>) -> Self {
        let Self { release, kind, platform, origin, .. } = tarball.into();
        Self { release, kind, platform, origin, ..Self::at(path) }
    }

    pub(crate) fn with_path(self, path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    pub(crate) fn with_status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    pub(crate) fn with_action(self, action: Action) -> Self {
        Self { action: Some(action), ..self }
    }

    pub(crate) fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Records what was found on disk or downloaded.
    pub(crate) fn with_actual(self, found: &crate::hash::Fingerprint) -> Self {
        let like_expected = self.digest.and_then(|expected| found.digest(expected.algorithm()));
        let actual = like_expected.or(found.digests.first().copied());
        Self { actual, size: Some(found.size), ..self }
    }

    /// It could not be checked.
    pub(crate) fn with_error(self, error: &Error) -> Self {
        let (hint, retryable) = (error.hint().map(str::to_owned), error.is_retryable());
        Self { hint, retryable, ..self }.with_status(Status::Error).with_note(error.to_string())
    }
}

impl From<&Artifact> for Entry {
    fn from(artifact: &Artifact) -> Self {
        Self {
            release: Some(artifact.release.clone()),
            name: artifact.name.to_string(),
            kind: artifact.name.kind(),
            platform: artifact.name.platform(),
            url: Some(Location::Url(artifact.url.clone())),
            digest: Some(artifact.digest),
            origin: Some(artifact.origin.clone()),
            ..Self::default()
        }
    }
}

impl Report {
    pub(crate) fn of(entries: Vec<Entry>) -> Self {
        let changed = entries.iter().any(|entry| entry.action.is_some_and(Action::is_change));
        Self { entries, changed, ..Self::default() }
    }

    /// An error if any entry failed, so that no caller can overlook it. `noun` names an entry.
    pub(crate) fn conclude(self, noun: &str) -> Result<Self> {
        let failures: Vec<_> = self.entries.iter().filter(|entry| entry.is_failure()).collect();
        let unchecked = failures.iter().filter(|entry| entry.status == Some(Status::Error)).count();
        let all = count(self.entries.len(), noun);
        let (kind, message) = match (failures.len() - unchecked, unchecked) {
            (0, 0) => return Ok(self),
            (0, _) => {
                (ErrorKind::Unavailable, format!("{unchecked} of {all} could not be checked"))
            }
            (wrong, 0) => {
                (ErrorKind::Verification, format!("{wrong} of {all} failed verification"))
            }
            (wrong, _) => (
                ErrorKind::Verification,
                format!(
                    "{wrong} of {all} failed verification, and {unchecked} could not be checked"
                ),
            ),
        };
        let retryable = kind == ErrorKind::Unavailable && failures.iter().all(|e| e.retryable);
        Err(Error::new(kind, message).retryable(retryable).with_report(self))
    }
}
