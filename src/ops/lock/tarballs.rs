//! What only a download can prove: the pins of binaries, and signatures.

use std::collections::{BTreeSet, HashSet};

use crate::catalog::lock::Lock;
use crate::catalog::{Artifact, Binaries, Sources};
use crate::cause::{Cause, Result};
use crate::concurrent::each;
use crate::judge::{self, Content, Objection, Seen};
use crate::ops::Kubesum;
use crate::ops::entries::failed_fetches;
use crate::report::{Action, Entry, FileType, Reason, Report};
use crate::signature::SIGNER;

/// Tarballs that lie on a disk at once, waiting to be read.
const AT_ONCE: usize = 8;

/// What becomes of a binary that a request asks for, and that has no pin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unpinned {
    Pin,
    Fail,
}

impl Kubesum {
    /// Reads each of these pinned tarballs once, and gives an entry for every binary. Those
    /// that are `unproven` get one if their signature fails.
    pub(super) async fn read_tarballs(
        &self,
        sources: &mut Sources,
        lock: &mut Lock,
        tarballs: Vec<Artifact>,
        mut unproven: Vec<Artifact>,
        unpinned: Unpinned,
    ) -> Vec<Entry> {
        let worker = self.observer();
        let at_once = AT_ONCE.min(self.checker.client.shares.tarballs);
        let derived = each(at_once, tarballs.iter().collect(), |pin| worker.digests_in(pin)).await;

        let unpacked: HashSet<_> = tarballs.iter().map(|pin| pin.short_path()).collect();
        unproven.retain(|pin| !unpacked.contains(&pin.short_path()));
        each(at_once, unproven.iter().collect(), |pin| worker.try_out(pin)).await;

        let mut found = Vec::new();
        for (tarball, derived) in tarballs.into_iter().zip(derived) {
            match derived {
                Ok(held) => found.extend(settle_binaries(lock, tarball, &held, unpinned)),
                // The tarball has an entry of its own below.
                Err(Cause::RestsOnUnverified(_)) => {}
                Err(cause) => {
                    let pin = Content::Pin { pin: tarball.into(), url_counts: false };
                    found.push(judge::pin_entry(pin, Reason::Absent, Seen::Unreadable(cause)));
                }
            }
        }
        found.extend(failed_fetches(sources, worker).await);
        found
    }
}

/// Sets the pins of one tarball's binaries beside those that it `held`.
fn settle_binaries(
    lock: &mut Lock,
    mut tarball: Artifact,
    held: &Binaries,
    unpinned: Unpinned,
) -> Vec<Entry> {
    let names: BTreeSet<_> = held.keys().chain(tarball.binaries.keys()).cloned().collect();
    let mut entries = Vec::new();
    for name in names {
        let pin = |digest| Content::BinaryPin {
            tarball: tarball.clone().into(),
            name: name.clone(),
            digest,
        };
        match (tarball.binaries.get(&name), held.get(&name)) {
            (Some(&pinned), held) => {
                let note = format!("it is pinned, but {tarball} has no such binary");
                let seen = held.copied().map_or(Seen::Absent, Seen::Derived);
                entries.push(judge::pin_entry(
                    pin(pinned),
                    Objection::new(Reason::PinDiffers, note),
                    seen,
                ));
            }
            (None, Some(&digest)) if unpinned == Unpinned::Pin => {
                let entry = Entry::binary(&tarball, &name, digest);
                entries.push(Entry { action: Some(Action::Pinned), ..entry });
                tarball.binaries.insert(name, digest);
            }
            (None, Some(&digest)) if lock.wants_binaries(&tarball) => {
                let due = Objection::new(
                    Reason::Unpinned,
                    format!("{tarball} has it, and it has no pin"),
                );
                entries.push(judge::pin_entry(pin(digest), due, Seen::Absent));
            }
            _ => {}
        }
    }
    lock.insert(tarball);
    entries
}

pub(super) fn with_signatures(lock: Lock) -> Result<Lock> {
    match lock.releases().into_iter().find(|release| release.predates_signatures()) {
        Some(old) => Err(Cause::NeverSigned(old)),
        None => Ok(lock.signed_if(|_| true)),
    }
}

/// For a report in which nothing has failed.
pub(super) fn name_signer(report: &mut Report, lock: &Lock) {
    let signed = lock.signed();
    for entry in &mut report.entries {
        let is_file = matches!(entry.file_type, FileType::Tarball | FileType::Binary)
            && entry.action != Some(Action::Removed);
        entry.signer = (is_file
            && entry.release.as_ref().is_some_and(|release| signed.contains(release)))
        .then_some(SIGNER);
    }
}
