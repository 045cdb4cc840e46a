//! The paths that need no hashing: derived files, and those where nothing known belongs.

use std::path::Path;

use super::worker::{Mode, Worker, glance};
use crate::concurrent::{blocking, each};
use crate::judge::{Change, Content, Expected, Observation, Observations, Seen, Verdict, verdict};
use crate::oci::MAX_MANIFEST;
use crate::plan::{Plan, contents};
use crate::{layout, store};

/// More than any sidecar or marker has.
const SHORT: u64 = 4096;
/// So that the observations of a large mirror are not all held twice.
const BATCH: usize = 1024;

impl Worker<'_> {
    /// Does every path that is not yet `seen`.
    pub async fn small_files(&self, plan: &Plan, seen: &mut Observations) {
        let files: Vec<_> =
            plan.files.iter().filter(|(path, _)| !seen.contains_key(*path)).collect();
        for batch in files.chunks(BATCH) {
            // Syncs that wait side by side share the disk's commits.
            let observed = each(
                self.checker.client.shares.downloads,
                batch.to_vec(),
                |(path, expected)| async move {
                    let (owned, wanted, mode, root) =
                        (path.clone(), expected.clone(), self.mode, self.root.clone());
                    let mut observation =
                        blocking(move || settle(&owned, &wanted, mode, &root)).await;
                    self.warn_if_replaced(path, expected, &mut observation);
                    (path.clone(), observation)
                },
            );
            seen.extend(observed.await);
        }
    }
}

fn settle(path: &Path, expected: &Expected, mode: Mode, root: &Path) -> Observation {
    let limit = match expected.content {
        Content::SumsList(_) => layout::MAX_SUMS_LIST + 1,
        Content::ImageIndex(_) => MAX_MANIFEST + 1,
        _ => SHORT,
    };
    let mut observation = Observation::from(match glance(path, expected.place, mode, root) {
        Ok(_) if expected.is_derived() => {
            store::read_start(path, limit).map_or_else(Seen::Unreadable, Seen::Bytes)
        }
        Ok(_) => Seen::Unread,
        // The file that this one follows from has failed for that cause.
        Err(Seen::Unreadable(_)) if expected.due.is_none() && mode != Mode::Observe => Seen::Absent,
        Err(seen) => seen,
    });
    if matches!(verdict(expected, &observation), Verdict::Mismatch(_) | Verdict::Missing(_)) {
        observation.change = match mode {
            Mode::Observe => None,
            Mode::Foresee => Some(Change::Foreseen),
            Mode::Apply => contents(expected, &observation.seen).map(|text| {
                let written = Change::Written { fingerprint: None, source: None };
                store::write(path, text.as_bytes()).map_or_else(Change::Failed, |()| written)
            }),
        };
    }
    observation
}
