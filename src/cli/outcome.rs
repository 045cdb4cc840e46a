//! What a command has to show, whether it went well or not.

use std::path::PathBuf;

use kubesum::{Artifact, Error, ErrorKind, Image, ParseError, PinnedImage, Report, Version};

use crate::hints;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub enum Output {
    Report(Report),
    Releases(Vec<Version>),
    Artifacts(Vec<Artifact>),
    Images(Vec<Image>),
    PinnedImages(Vec<PinnedImage>),
    Folder(PathBuf),
    /// Ready to print.
    Text(String),
}

/// An error of the library or of the command itself, in the command's words.
pub struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    /// The next steps for a user to take, each once.
    pub hints: Vec<String>,
    pub error: Option<Box<Error>>,
}

impl Failure {
    pub fn usage(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Request, message: message.into(), hints: Vec::new(), error: None }
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Unavailable, ..Self::usage(message) }
    }

    pub fn with_hint(self, hint: &str) -> Self {
        Self { hints: vec![hint.to_owned()], ..self }
    }

    pub fn report(&self) -> Option<&Report> {
        self.error.as_ref()?.report()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let reasons = error
            .report()
            .into_iter()
            .flat_map(|report| &report.entries)
            .filter_map(|entry| entry.reason());
        let mut hints = Vec::new();
        for hint in
            hints::for_cause(error.cause()).into_iter().chain(reasons.filter_map(hints::for_reason))
        {
            if !hints.contains(&hint) {
                hints.push(hint);
            }
        }
        Self {
            kind: error.kind(),
            message: error.cause().in_full(),
            hints,
            error: Some(Box::new(error)),
        }
    }
}

impl From<ParseError> for Failure {
    fn from(error: ParseError) -> Self {
        Error::from(error).into()
    }
}

/// The report of a run, whether that succeeded or failed.
pub fn report_of(result: &Result<Output>) -> Option<&Report> {
    match result {
        Ok(Output::Report(report)) => Some(report),
        Ok(_) => None,
        Err(failure) => failure.report(),
    }
}
