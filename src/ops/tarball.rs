//! Getting one artifact, and putting what happened into words.

use std::cmp::Reverse;
use std::path::Path;

use bytesize::ByteSize;

use super::Run;
use crate::catalog::Artifact;
use crate::check::{Attempt, Destination, Mismatch, Order, Outcome, Verified};
use crate::error::Error;
use crate::hash::Algorithm;
use crate::progress::Level;
use crate::report::{Action, Entry, Status};
use crate::transfer::Location;

/// Starting the longest first keeps connections and lanes busy to the end.
pub(super) fn largest_first(artifacts: &mut [Artifact]) {
    artifacts.sort_by_key(|artifact| Reverse(artifact.name.typical_size()));
}

impl Run<'_> {
    pub(super) fn plan(&self, artifacts: &[Artifact]) {
        self.progress.plan(artifacts.iter().map(|artifact| artifact.name.typical_size()));
    }

    /// `algorithms` are what to compute besides the published one.
    pub(super) async fn obtain(
        &self,
        artifact: &Artifact,
        destination: Destination,
        algorithms: &[Algorithm],
    ) -> (Entry, Option<Verified>) {
        let mut entry = Entry::from(artifact);
        if let Destination::File(path) | Destination::PlainFile(path) = &destination {
            entry = entry.with_path(path);
        }
        let order = Order {
            name: label(artifact),
            typical_size: artifact.name.typical_size(),
            expected: artifact.digest,
            algorithms: [algorithms, &[artifact.digest.algorithm()]].concat(),
            sources: self.places(artifact),
            destination,
        };
        let obtained = self.checker.obtain(&order).await;

        let (verified, source) = match obtained.outcome {
            Outcome::AlreadyThere(verified) => {
                return (
                    verified_entry(entry, &verified).with_action(Action::Kept),
                    Some(verified),
                );
            }
            Outcome::Downloaded(verified, source) => (verified, source),
            Outcome::NoSourceDelivered => {
                return (self.failure(entry, obtained.attempts, obtained.displaced).await, None);
            }
            Outcome::Failed(error) => return (entry.with_error(&error), None),
        };
        entry.url = source.or(entry.url);
        entry = verified_entry(entry, &verified).with_action(Action::Downloaded);
        if let Some(old) = &obtained.displaced {
            let note = format!("it replaces a file that was wrong: {}", self.describe(old).await);
            entry = entry.with_action(Action::Replaced).with_note(note);
        }
        let mut setbacks = Vec::new();
        if obtained.restarted {
            setbacks.push("recovered from a mismatch after resuming, by starting again".to_owned());
        }
        for (place, attempt) in &obtained.attempts {
            match attempt {
                Attempt::Wrong(wrong) => setbacks.push(format!(
                    "recovered from a mismatch: {place} sent {}",
                    self.describe(wrong).await
                )),
                Attempt::Fault(fault) if fault.may_be_elsewhere() => {}
                Attempt::Fault(fault) => setbacks.push(format!("gave up on {place}: {fault}")),
            }
        }
        for setback in setbacks {
            self.progress.say(Level::Warning, format!("{}: {setback}", order.name));
            entry = entry.with_note(setback);
        }
        (entry, Some(verified))
    }

    /// The file at `path`, if it is `artifact`. Nothing is downloaded.
    pub(super) async fn verified_at(&self, path: &Path, artifact: &Artifact) -> Option<Verified> {
        let started = self.progress.start(label(artifact), artifact.name.typical_size());
        let algorithms = [artifact.digest.algorithm()];
        let inspected = self.checker.inspect(path, &algorithms, &started.task).await.ok()?;
        inspected.compare(&artifact.digest).await.ok()
    }

    fn places(&self, artifact: &Artifact) -> Vec<Vec<Location>> {
        let short = label(artifact);
        let in_mirror =
            |base: &Location| vec![base.join(&format!("release/{short}")), base.join(&short)];
        match &self.checker.client.network.from[..] {
            [] => vec![vec![Location::Url(artifact.url.clone())]],
            bases => bases.iter().map(in_mirror).collect(),
        }
    }

    /// Wrong bytes from any source outweigh the sources that could not be reached.
    async fn failure(
        &self,
        mut entry: Entry,
        attempts: Vec<(Location, Attempt)>,
        displaced: Option<Mismatch>,
    ) -> Entry {
        let (mut errors, mut wrong) = (Vec::<Error>::new(), None);
        for (place, attempt) in attempts {
            match attempt {
                Attempt::Wrong(mismatch) => wrong = Some((place, mismatch)),
                Attempt::Fault(fault) => {
                    errors.push(fault.into_error(&place));
                    entry.url = Some(place);
                }
            }
        }
        // The last error gives the hint, so let it be one that waiting may cure.
        errors.sort_by_key(Error::is_retryable);
        entry = errors.iter().fold(entry, Entry::with_error);
        if let Some((place, mismatch)) = wrong {
            entry.url = Some(place);
            entry = self.mismatch(entry, &mismatch).await;
        }
        if let Some(old) = displaced {
            let old = self.describe(&old).await;
            entry = entry
                .with_note(format!("the file that was there is wrong, and is still there: {old}"));
        }
        entry
    }

    /// Marks `entry` as a mismatch, with all that can be said about the wrong bytes.
    pub(super) async fn mismatch(&self, entry: Entry, wrong: &Mismatch) -> Entry {
        let mut entry = entry.with_status(Status::Mismatch).with_actual(&wrong.fingerprint);
        let explanation = self.explain(wrong).await;
        entry.hint = explanation.is_none().then(|| {
            "the file is damaged or was tampered with: get it again. If the digest may have been \
             corrected since, --refresh asks upstream afresh, and `kubesum lock --check` tests a lock"
                .to_owned()
        });
        entry.notes.extend(explanation);
        entry
    }

    pub(super) async fn explain(&self, wrong: &Mismatch) -> Option<String> {
        match self.sources.lock().await.recognise(&wrong.fingerprint).await {
            Some(other) => Some(format!("it is really {other}")),
            None => wrong.appearance().map(str::to_owned),
        }
    }

    async fn describe(&self, wrong: &Mismatch) -> String {
        let (size, digest) = (ByteSize(wrong.fingerprint.size), wrong.fingerprint.digests[0]);
        let explanation = self.explain(wrong).await.map(|text| format!("; {text}"));
        format!("{size} with the digest {digest}{}", explanation.unwrap_or_default())
    }
}

pub(super) fn verified_entry(entry: Entry, verified: &Verified) -> Entry {
    entry.with_status(Status::Verified).with_actual(verified.fingerprint())
}

/// `v1.36.1/kubernetes.tar.gz`.
pub(super) fn label(artifact: &Artifact) -> String {
    format!("{}/{}", artifact.release, artifact.name)
}
