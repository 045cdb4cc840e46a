//! What was at one path, and what was done about it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::expected::Objection;
use crate::catalog::Artifact;
use crate::catalog::lock::Lock;
use crate::cause::Cause;
use crate::check::{Attempt, Proof, Sample};
use crate::hash::{Digest, Fingerprint};
use crate::location::Location;
use crate::report::Reason;

pub type Observations = BTreeMap<PathBuf, Observation>;

#[derive(Clone, Default)]
pub struct Observation {
    /// Before any change.
    pub seen: Seen,
    pub change: Option<Change>,
    /// What the user has been warned of.
    pub warnings: Vec<String>,
    /// Of the right bytes, if they need a signature.
    pub proof: Option<Box<Proof>>,
}

#[derive(Clone, Default)]
pub enum Seen {
    /// It is there, or taken to be, and what it holds does not matter.
    #[default]
    Unread,
    Absent,
    Unreadable(Cause),
    /// A link, a pipe or a wrong mode, where its place does not allow that.
    NotPlain,
    Hashed(Sample),
    /// A small file.
    Bytes(Vec<u8>),
    Lock(Arc<Lock>),
    /// What the source of digests says of a pinned file.
    Published(Box<Artifact>),
    /// The digest of a binary in a verified tarball, or what its source says of an image.
    Derived(Digest),
    /// A signature file, with why it failed if it did. It is judged with its partner.
    Signature(Option<Box<Cause>>),
    /// Of an image.
    FailedBlobs(Vec<Verdict>),
}

#[derive(Clone)]
pub enum Change {
    /// A dry run found that it would be written.
    Foreseen,
    /// It is right now.
    Written {
        fingerprint: Option<Fingerprint>,
        source: Option<Location>,
    },
    /// No source had the right bytes.
    Undelivered(Vec<(Location, Attempt)>),
    Failed(Cause),
}

impl Change {
    /// Of a small file.
    pub fn after(written: Result<(), Cause>) -> Self {
        written.map_or_else(Self::Failed, |()| Self::Written { fingerprint: None, source: None })
    }
}

impl From<Seen> for Observation {
    fn from(seen: Seen) -> Self {
        Self { seen, ..Self::default() }
    }
}

impl Observation {
    /// Of what is there now.
    pub fn fingerprint(&self) -> Option<&Fingerprint> {
        match (&self.change, &self.seen) {
            (Some(Change::Written { fingerprint, .. }), _) => fingerprint.as_ref(),
            (_, Seen::Hashed(sample)) => Some(&sample.fingerprint),
            _ => None,
        }
    }

    pub fn is_written(&self) -> bool {
        matches!(self.change, Some(Change::Written { .. }))
    }

    /// The last wrong bytes that a source sent in vain.
    pub fn rejected(&self) -> Option<(&Location, &Sample)> {
        let Some(Change::Undelivered(attempts)) = &self.change else { return None };
        attempts.iter().rev().find_map(|(place, attempt)| match attempt {
            Attempt::Wrong(sample) => Some((place, sample)),
            Attempt::Fault(_) => None,
        })
    }

    /// Why it could not be written. One that waiting may cure comes last.
    pub fn obstacles(&self) -> Vec<Cause> {
        let mut causes: Vec<_> = match &self.change {
            Some(Change::Failed(cause)) => vec![cause.clone()],
            Some(Change::Undelivered(attempts)) => {
                attempts.iter().filter_map(|(place, attempt)| attempt.cause(place)).collect()
            }
            _ => Vec::new(),
        };
        causes.sort_by_key(Cause::is_retryable);
        causes
    }
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Verified,
    /// There is nothing to judge, or nothing to judge it by.
    Moot,
    Mismatch(Objection),
    Missing(Objection),
    Unexpected(Objection),
    Error(Cause),
}

impl Verdict {
    pub fn is_verified(&self) -> bool {
        matches!(self, Self::Verified)
    }

    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::Verified | Self::Moot)
    }
}

pub(super) fn mismatch(reason: Reason, note: impl Into<String>) -> Verdict {
    Verdict::Mismatch(Objection::new(reason, note))
}
