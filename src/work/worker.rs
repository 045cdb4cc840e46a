//! One large file: looking at it, hashing it, getting it.

use std::fs;
use std::io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures_util::FutureExt;
use tokio::sync::Semaphore;

use crate::catalog::{Artifact, Cache};
use crate::cause::{Cause, Result};
use crate::check::{Attempt, Checker, Destination, Obtained, Outcome, Proof, Verified, Wanted};
use crate::concurrent::{blocking, cores};
use crate::hash::{Algorithm, Digest, Fingerprint};
use crate::judge::{Change, Expected, Observation, Place, Seen, Verdict, describe, verdict};
use crate::location::Location;
use crate::progress::{Level, Progress};
use crate::report::Reason;
use crate::{layout, os, store};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Observe,
    /// Observe, and say what would be written.
    Foresee,
    Apply,
}

pub struct Worker<'a> {
    pub(super) checker: &'a Arc<Checker>,
    pub(super) cache: Option<&'a Cache>,
    pub(super) mode: Mode,
    /// The folder that is written in. No link in a mirror may lead out of it.
    pub(super) root: PathBuf,
    /// Tarballs being unpacked at once. A few more than cores, so that their members share lanes.
    pub(super) unpackers: Semaphore,
    pub(super) fetched: Mutex<Vec<(Expected, Observation)>>,
}

/// The size of a file that is worth reading, or else all there is to see.
pub(super) type Glance = Result<u64, Seen>;

impl<'a> Worker<'a> {
    pub fn new(
        checker: &'a Arc<Checker>,
        cache: Option<&'a Cache>,
        mode: Mode,
        root: &Path,
    ) -> Self {
        let unpackers = Semaphore::new((2 * cores()).min(8));
        Self { checker, cache, mode, root: root.to_owned(), unpackers, fetched: Mutex::default() }
    }

    /// The tarballs that were got only to be unpacked.
    pub fn into_fetched(self) -> Vec<(Expected, Observation)> {
        self.fetched.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn progress(&self) -> &Progress {
        &self.checker.client.progress
    }

    /// Looks at all in one go, so that nothing shuffles the work on them afterwards.
    pub(super) async fn glance(&self, paths: Vec<(PathBuf, Place)>) -> Vec<Glance> {
        let (mode, root) = (self.mode, self.root.clone());
        blocking(move || {
            paths.iter().map(|(path, place)| glance(path, *place, mode, &root)).collect()
        })
        .await
    }

    /// Hashes a file, and keeps it open if it has the `expected` digest.
    pub(super) async fn hash(
        &self,
        path: &Path,
        glance: Glance,
        algorithms: &[Algorithm],
        expected: Option<Digest>,
    ) -> (Seen, Option<Verified>) {
        let size = match glance {
            Ok(size) => size,
            Err(seen) => return (seen, None),
        };
        let started = self.progress().start(path.display().to_string(), size);
        let compared = match (self.checker.inspect(path, algorithms, &started.task).await, expected)
        {
            (Ok(inspected), Some(expected)) => inspected.compare(&expected).await,
            (Ok(inspected), None) => Err(inspected.sample().await),
            (Err(error), _) => return (Seen::Unreadable(Cause::io("read", path, error)), None),
        };
        match compared {
            Ok(verified) => (Seen::Hashed(verified.fingerprint().clone().into()), Some(verified)),
            Err(sample) => (Seen::Hashed(sample), None),
        }
    }

    pub(super) fn wanted(
        &self,
        artifact: &Artifact,
        destination: Destination,
        mut algorithms: Vec<Algorithm>,
    ) -> Wanted {
        let needs_signature = artifact.needs_signature();
        if needs_signature {
            algorithms.push(Algorithm::Sha256);
        }
        let name = format!("{}/{}", artifact.release_name(), artifact.name);
        let (typical_size, expected) = (artifact.typical_size(), artifact.digest);
        let mut sources = self.mirrors(artifact, artifact.short_path());
        if sources.is_empty() {
            sources.push(vec![Location::Url(artifact.url.clone())]);
        }
        let max_size = self.checker.client.network.max_size;
        Wanted {
            name,
            typical_size,
            max_size,
            expected,
            algorithms,
            sources,
            destination,
            needs_signature,
        }
    }

    /// The places where each of the user's mirrors may keep `artifact`, or a file out of it.
    pub(super) fn mirrors(&self, artifact: &Artifact, short_path: String) -> Vec<Vec<Location>> {
        let places = layout::places(artifact, short_path);
        let within = |base: &Location| places.iter().map(|place| base.join(place)).collect();
        self.checker.client.network.from.iter().map(within).collect()
    }

    /// `None` if the right bytes, which were `found`, need no signature.
    pub(super) async fn prove(
        &self,
        wanted: &Wanted,
        found: &Fingerprint,
        may_replace: bool,
    ) -> Option<Box<Proof>> {
        let file = match wanted.needs_signature.then_some(&wanted.destination)? {
            Destination::File(path) | Destination::PlainFile(path) => Some(&**path),
            Destination::Nameless(_) => None,
        };
        Some(
            self.checker
                .prove(found.digest(Algorithm::Sha256), file, &wanted.sources.concat(), may_replace)
                .await
                .into(),
        )
    }

    /// Hashes a file, and keeps it open if it is right in every way.
    pub(super) async fn observe(
        &self,
        path: &Path,
        wanted: &Wanted,
        glance: Glance,
    ) -> (Observation, Option<Verified>) {
        let (seen, verified) =
            self.hash(path, glance, &wanted.algorithms, Some(wanted.expected)).await;
        let mut observation = Observation::from(seen);
        if let Some(verified) = &verified {
            observation.proof =
                self.prove(wanted, verified.fingerprint(), self.mode != Mode::Observe).await;
        }
        let is_proven = observation.proof.as_ref().is_none_or(|proof| proof.pair.is_ok());
        (observation, verified.filter(|_| is_proven))
    }

    /// Keeps a right file, and otherwise downloads one. `before` is what a glance saw.
    pub(super) async fn obtain(
        &self,
        wanted: Wanted,
        before: Seen,
    ) -> (Observation, Option<Verified>) {
        let (wanted, proof) = (&wanted, &OnceLock::new());
        let admit = |found: Fingerprint| {
            let admitted = async move {
                let Some(found) = self.prove(wanted, &found, true).await else { return Ok(()) };
                proof.get_or_init(|| found).pair.as_ref().map(drop).map_err(Cause::clone)
            };
            admitted.boxed()
        };
        let Obtained { outcome, displaced, restarted, attempts } =
            self.checker.obtain(wanted, &admit).await;

        let mut observation = Observation::from(displaced.map_or(before, Seen::Hashed));
        let (change, verified) = match outcome {
            Outcome::AlreadyThere(verified) => {
                observation.seen = Seen::Hashed(verified.fingerprint().clone().into());
                (None, Some(verified))
            }
            Outcome::Downloaded(verified, source) => {
                let restart = restarted.then(|| {
                    "recovered from a mismatch after resuming, by starting again".to_owned()
                });
                let refused = proof
                    .get()
                    .into_iter()
                    .flat_map(|proof| proof.refused.iter().skip(proof.fault_beside().iter().len()));
                let setbacks =
                    attempts.iter().filter_map(|(place, attempt)| setback(place, attempt));
                let setbacks = setbacks
                    .chain(refused.map(|cause| format!("recovered from a bad signature: {cause}")));
                for text in restart.into_iter().chain(setbacks) {
                    self.warn(&wanted.name, text, &mut observation);
                }
                (
                    Some(Change::Written {
                        fingerprint: Some(verified.fingerprint().clone()),
                        source,
                    }),
                    Some(verified),
                )
            }
            Outcome::NoSourceDelivered => (Some(Change::Undelivered(attempts)), None),
            Outcome::Failed(cause) if cause.is_of_a_signature() => (None, None),
            Outcome::Failed(cause) => (Some(Change::Failed(cause)), None),
        };
        (Observation { change, proof: proof.get().cloned(), ..observation }, verified)
    }

    /// A wrong file in a mirror is evidence, which must not go with the file.
    pub(super) fn warn_if_replaced(
        &self,
        path: &Path,
        expected: &Expected,
        observation: &mut Observation,
    ) {
        let fate = match observation.change {
            Some(Change::Written { .. }) => "was wrong, and is replaced",
            Some(Change::Foreseen) => "is wrong, and would be replaced",
            _ => return,
        };
        let before = verdict(expected, &observation.seen.clone().into());
        if matches!(before, Verdict::Mismatch(wrong) if !matches!(wrong.reason, Reason::Behind))
            && expected.place == Place::Mirror
        {
            let found = describe(expected, &observation.seen)
                .map_or("no plain file".to_owned(), |(_, words)| words);
            self.warn(&path.display(), format!("it {fate}; found {found}"), observation);
        }
    }

    pub(super) fn warn(
        &self,
        subject: &dyn std::fmt::Display,
        text: String,
        observation: &mut Observation,
    ) {
        self.progress().say(Level::Warning, format!("{subject}: {text}"));
        observation.warnings.push(text);
    }
}

/// Blocks. Before a write in a mirror, this also makes the folder.
pub(super) fn glance(path: &Path, place: Place, mode: Mode, root: &Path) -> Glance {
    match (place, mode) {
        (Place::Mirror, Mode::Apply) => store::create_folder_within(root, store::folder_of(path)),
        (Place::Mirror, Mode::Foresee) => {
            store::is_plain_folder_within(root, store::folder_of(path)).map(drop)
        }
        _ => Ok(()),
    }
    .map_err(Seen::Unreadable)?;
    let found = fs::symlink_metadata(path).map_err(|error| match error.kind() {
        NotFound | NotADirectory => Seen::Absent,
        _ => Seen::Unreadable(Cause::io("read", path, error)),
    })?;
    // Reading a broken link or a pipe gives the best words for it.
    let found = if place.follows_links() && found.is_symlink() {
        fs::metadata(path).unwrap_or(found)
    } else {
        found
    };
    match place {
        _ if found.is_dir() => Err(Seen::Unreadable(Cause::io("read", path, IsADirectory))),
        Place::Mirror | Place::Programs if !found.is_file() => Err(Seen::NotPlain),
        Place::Programs if !os::has_program_mode(&found) => Err(Seen::NotPlain),
        _ => Ok(found.len()),
    }
}

/// What a download that ended well had to overcome.
fn setback(place: &Location, attempt: &Attempt) -> Option<String> {
    match attempt {
        Attempt::Wrong(sample) => Some(format!(
            "recovered from a mismatch: {place} sent {}",
            sample.describe(&sample.fingerprint.digests[0])
        )),
        Attempt::Fault(fault) => {
            (!fault.may_be_elsewhere()).then(|| format!("gave up on {place}: {fault}"))
        }
    }
}
