//! The error of an operation: a cause, and the report if the run came as far as files.

use std::fmt;

use crate::cause::{Cause, ErrorKind};
use crate::parse::ParseError;
use crate::report::{Reason, Report, Status};

/// A result whose error is kubesum's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. It displays as its [`Cause`], and has the same `source`.
#[derive(Clone, Debug)]
pub struct Error {
    cause: Cause,
    report: Option<Box<Report>>,
}

impl Error {
    /// What went wrong. For [`Cause::Failed`], each entry of the report has its own reason.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    /// Which way it failed.
    pub fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }

    /// Whether the same call may succeed later with nothing changed.
    pub fn is_retryable(&self) -> bool {
        self.cause.is_retryable()
    }

    /// What became of each file, if the operation came as far as files.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_deref()
    }

    pub(crate) fn with_report(cause: Cause, report: Report) -> Self {
        Self { cause, report: Some(Box::new(report)) }
    }
}

/// An error if any entry failed, so that no caller can overlook it. `noun` names an entry.
pub fn conclude(report: Report, noun: &'static str) -> Result<Report> {
    let failures = || report.entries.iter().filter(|entry| entry.is_failure());
    let causes = || {
        failures().filter_map(|entry| match entry.reason() {
            Some(Reason::Unchecked(cause)) => Some(cause),
            _ => None,
        })
    };
    let wrong = failures().filter(|entry| entry.status != Some(Status::Error)).count();
    let kinds = causes().map(Cause::kind).chain((wrong > 0).then_some(ErrorKind::Verification));
    let Some(kind) = kinds.max() else { return Ok(report) };

    // A binary that waits for its tarball fares as that does.
    let mut own = causes()
        .filter(|cause| !matches!(cause, Cause::NoVerifiedTarball(_) | Cause::Withheld))
        .peekable();
    let is_retryable = wrong == 0 && own.peek().is_some() && own.all(Cause::is_retryable);
    let (unchecked, total) = (causes().count(), report.entries.len());
    let cause = Cause::Failed { wrong, unchecked, total, noun, kind, is_retryable };
    Err(Error::with_report(cause, report))
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self { cause, report: None }
    }
}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        Cause::Parse(error).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}
