//! What only a download can prove: the pins of binaries, and signatures.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crate::catalog::lock::Lock;
use crate::catalog::{Artifact, Sources};
use crate::cause::{Cause, Result};
use crate::concurrent::each;
use crate::judge::{self, Content, Expected, Objection, Place, Seen};
use crate::ops::Kubesum;
use crate::ops::kubesum::failed_fetches;
use crate::report::{Action, Entry, FileType, Reason, Report};
use crate::signature::SIGNER;
use crate::work::Mode;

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
        (tarballs, mut unproven): (Vec<Artifact>, Vec<Artifact>),
        unpinned: Unpinned,
    ) -> Vec<Entry> {
        let (worker, catalog) = (self.worker(Mode::Observe, Path::new("")), sources.catalog());
        let at_once = AT_ONCE.min(self.checker.client.shares.tarballs);
        let derived = each(at_once, tarballs.iter().collect(), |pin| worker.digests_in(pin)).await;

        let unpacked: HashSet<_> = tarballs.iter().map(|pin| pin.short_path()).collect();
        unproven.retain(|pin| !unpacked.contains(&pin.short_path()));
        each(at_once, unproven.iter().collect(), |pin| worker.try_out(pin)).await;

        let mut found = Vec::new();
        for (mut tarball, derived) in tarballs.into_iter().zip(derived) {
            let judge = |content, due: Objection, seen: Seen| {
                judge::entry(
                    None,
                    &Expected::new(content, Place::Flat).due(due),
                    &seen.into(),
                    catalog,
                )
            };
            let held = match derived {
                Ok(held) => held,
                // The tarball has an entry of its own below.
                Err(Cause::NoVerifiedTarball(_)) => continue,
                Err(cause) => {
                    found.push(judge(
                        Content::Pin { pin: tarball.into(), url_counts: false },
                        Reason::Absent.into(),
                        Seen::Unreadable(cause),
                    ));
                    continue;
                }
            };
            let names: BTreeSet<_> = held.keys().chain(tarball.binaries.keys()).cloned().collect();
            for name in names {
                let pin = |digest| Content::BinaryPin {
                    tarball: tarball.clone().into(),
                    name: name.clone(),
                    digest,
                };
                match (tarball.binaries.get(&name), held.get(&name)) {
                    (Some(&pinned), held) => {
                        let due = Objection::new(
                            Reason::PinDiffers,
                            format!("it is pinned, but {tarball} has no such binary"),
                        );
                        found.push(judge(
                            pin(pinned),
                            due,
                            held.copied().map_or(Seen::Absent, Seen::Derived),
                        ));
                    }
                    (None, Some(&digest)) if unpinned == Unpinned::Pin => {
                        found.push(Entry {
                            action: Some(Action::Pinned),
                            ..Entry::binary(&tarball, &name, digest)
                        });
                        tarball.binaries.insert(name, digest);
                    }
                    (None, Some(&digest)) if lock.wants_binaries(&tarball) => {
                        let due = Objection::new(
                            Reason::Unpinned,
                            format!("{tarball} has it, and it has no pin"),
                        );
                        found.push(judge(pin(digest), due, Seen::Absent));
                    }
                    _ => {}
                }
            }
            lock.insert(tarball);
        }
        found.extend(failed_fetches(sources, worker).await);
        found
    }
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
