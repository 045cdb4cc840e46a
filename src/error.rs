//! The error of an operation: a cause, and the report if the run came as far as files.

use std::fmt;

use crate::cause::{Cause, ErrorKind};
use crate::parse::ParseError;
use crate::report::{Entry, Reason, Report, Status};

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
    let mut tally = Tally::default();
    for entry in &report.entries {
        tally.add(entry);
    }
    tally.conclude(report, noun)
}

/// What entries add up to, for a run that does not keep them all.
#[derive(Default)]
pub struct Tally {
    pub total: usize,
    wrong: usize,
    unchecked: usize,
    kind: Option<ErrorKind>,
    /// Whether waiting may cure every cause so far.
    is_retryable: Option<bool>,
}

impl Tally {
    pub fn add(&mut self, entry: &Entry) {
        self.total += 1;
        match entry.reason().filter(|_| entry.status == Some(Status::Error)) {
            Some(Reason::Unchecked(cause)) => {
                (self.unchecked, self.kind) =
                    (self.unchecked + 1, self.kind.max(Some(cause.kind())));
                // A binary that waits for its tarball fares as that does.
                if !matches!(cause, Cause::RestsOnUnverified(_) | Cause::Withheld) {
                    self.is_retryable =
                        Some(self.is_retryable.unwrap_or(true) && cause.is_retryable());
                }
            }
            _ if entry.is_failure() => {
                (self.wrong, self.kind) = (self.wrong + 1, Some(ErrorKind::Verification))
            }
            _ => {}
        }
    }

    pub fn conclude(self, report: Report, noun: &'static str) -> Result<Report> {
        let Self { total, wrong, unchecked, kind: Some(kind), is_retryable } = self else {
            return Ok(report);
        };
        let is_retryable = wrong == 0 && is_retryable == Some(true);
        Err(Error::with_report(
            Cause::Failed { wrong, unchecked, total, noun, kind, is_retryable },
            report,
        ))
    }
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
