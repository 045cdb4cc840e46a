//! Proving every pin again.

use std::path::Path;

use super::age::Gates;
use super::companions;
use super::images::ImagePins;
use super::tarballs::{Unpinned, name_signer, with_signatures};

use crate::cause::Cause;
use crate::error::{Error, Result, conclude};
use crate::judge::{self, Content, Expected, Objection, Place, Seen};
use crate::ops::Kubesum;
use crate::ops::lock_file::{judge_pin, read_to_mend, unpinned};

use crate::report::{Entry, Reason, Report};

/// What a newer patch release means to [`Kubesum::check_lock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outdated {
    /// A warning.
    Allow,
    /// A failure.
    Deny,
}

impl Kubesum {
    /// Compares every pin with a fresh changelog, never with the built-in digests. Writes nothing.
    ///
    /// Pinned binaries are derived again and signatures checked again, so their tarballs are
    /// downloaded.
    pub async fn check_lock(&self, path: &Path, outdated: Outdated) -> Result<Report> {
        self.gate_lock(path, Gates { outdated: outdated == Outdated::Deny, ..Gates::default() })
            .await
    }

    /// Does what [`Self::check_lock`] does, with more that can make it fail.
    pub async fn gate_lock(&self, path: &Path, gates: Gates) -> Result<Report> {
        let (mut sources, (mut lock, miscount)) = (self.fresh_sources(), read_to_mend(path).await?);
        if lock.is_empty() {
            return Err(Cause::NoPins(path.to_owned()).into());
        }
        if self.digests.signatures {
            lock = with_signatures(lock)?;
        }
        sources.prepare(lock.mentioned()).await;
        let lacking = companions::unpinned(&mut sources, &lock).await;
        let catalog = sources.catalog();
        let mut entries: Vec<_> = lock
            .downloads()
            .map(|pin| {
                judge_pin(pin, Content::Pin { pin: pin.clone().into(), url_counts: true }, catalog)
            })
            .collect();
        // A pin that has failed must not choose what is downloaded, or from where.
        let sound = lock
            .downloads()
            .zip(&entries)
            .filter(|(_, entry)| !entry.is_failure())
            .map(|(pin, _)| pin);
        let signed = sound.clone().filter(|pin| pin.needs_signature()).cloned().collect();
        let tarballs = sound
            .filter(|pin| !pin.binaries.is_empty() || lock.wants_binaries(pin))
            .cloned()
            .collect();
        let (unpinned, outage) = unpinned(&lock, catalog);
        entries.extend(unpinned.into_iter().chain(lacking).map(|artifact| {
            let due = Objection::new(
                Reason::Unpinned,
                format!("{artifact} is requested, but has no pin"),
            );
            judge::pin_entry(Content::Download(artifact.into()), due, Seen::Absent)
        }));
        entries.extend(
            self.read_tarballs(&mut sources, &mut lock, tarballs, signed, Unpinned::Fail).await,
        );
        let mut images = ImagePins::new(self, self.demands_signatures(&lock));
        images.check(&mut sources, &lock).await;
        entries.append(&mut images.entries);
        let is_explained =
            entries.iter().any(|entry: &Entry| matches!(entry.reason(), Some(Reason::Unpinned)));
        if let Some(miscount) = miscount.filter(|_| !is_explained) {
            let expected = Expected::new(Content::Lock(Vec::new()), Place::Flat);
            entries.push(judge::entry(
                Some(path),
                &expected,
                &Seen::Unreadable(miscount).into(),
                sources.catalog(),
            ));
        }
        let mut report = conclude(Report::of(entries), "pin")?;
        outage?;
        name_signer(&mut report, &lock);

        self.warn_of_unrequested(&lock);
        let denied = self.judge_age(&mut sources, &lock, gates, &mut report).await?;
        if denied.is_empty() {
            Ok(report)
        } else {
            Err(Error::with_report(Cause::Denied(denied), report))
        }
    }
}
