//! The one error type.

use std::io;
use std::path::Path;

use crate::Report;

/// A result whose error is kubesum's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The three ways to fail. When a run meets several, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorKind {
    /// It could not be checked: the network, an HTTP error, the disk or permissions.
    Unavailable,
    /// The request is wrong: no such release or platform, an unusable source, nothing to check.
    Request,
    /// A mismatch, an unknown digest, a missing or unexpected file, or a pin that differs.
    Verification,
}

/// Why an operation failed. Its text never holds credentials, but may hold odd file names.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    retryable: bool,
    report: Option<Box<Report>>,
}

impl Error {
    /// An error without a hint or a report.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, retryable: false, report: None }
    }

    /// Adds the next step for a user to take.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Which way it failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The next step for a user to take.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// Whether the same call may succeed later with nothing changed.
    pub fn is_retryable(&self) -> bool {
        self.retryable
    }

    /// What became of each file, if the operation came as far as files.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_deref()
    }

    pub(crate) fn request(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Request, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn verification(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Verification, message)
    }

    /// `verb` completes "cannot ... PATH".
    pub(crate) fn io(verb: &str, path: &Path, cause: &io::Error) -> Self {
        use io::ErrorKind::*;
        let error = Self::unavailable(format!("cannot {verb} {}: {cause}", path.display()));
        match cause.kind() {
            StorageFull | QuotaExceeded => error.with_hint("free some space, then run this again"),
            PermissionDenied | ReadOnlyFilesystem => {
                error.with_hint("choose another place, or run as a user who has access to this one")
            }
            IsADirectory => error.with_hint("a file belongs there; move the folder away"),
            _ => error,
        }
    }

    pub(crate) fn retryable(self, retryable: bool) -> Self {
        Self { retryable, ..self }
    }

    pub(crate) fn with_report(self, report: Report) -> Self {
        Self { report: Some(Box::new(report)), ..self }
    }
}

/// Gives an I/O error its verb and path.
pub(crate) trait IoContext<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(verb, path, &cause))
    }
}
