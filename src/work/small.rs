//! The paths that need no hashing: derived files, and those where nothing known belongs.

use std::path::{Path, PathBuf};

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
        // Syncs that wait side by side share the disk's commits.
        let threads = self.checker.client.shares.downloads;
        for batch in files.chunks(BATCH) {
            let shares = batch.chunks(batch.len().div_ceil(threads)).collect();
            let observed = each(threads, shares, |share| self.settle_all(share)).await;
            for (&(path, expected), mut observation) in
                batch.iter().zip(observed.into_iter().flatten())
            {
                self.warn_if_replaced(path, expected, &mut observation);
                seen.insert(path.clone(), observation);
            }
        }
    }

    async fn settle_all(&self, files: &[(&PathBuf, &Expected)]) -> Vec<Observation> {
        let files: Vec<_> =
            files.iter().map(|&(path, file)| (path.clone(), file.clone())).collect();
        let (mode, root) = (self.mode, self.root.clone());
        blocking(move || files.iter().map(|(path, file)| settle(path, file, mode, &root)).collect())
            .await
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
            Mode::Apply => contents(expected, &observation.seen)
                .map(|text| Change::after(store::write(path, text.as_bytes()))),
        };
    }
    observation
}
