//! The companions in a mirror: which files are someone else's, and which leave.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::prepare::Update;
use crate::catalog::lock::Lock;
use crate::catalog::sums;
use crate::cause::{Cause, Result};
use crate::concurrent::blocking;
use crate::judge::{Content, Observations, Verdict, verdict};
use crate::layout::{self, COMPANION_DEPTH, MAX_SUMS_LIST};
use crate::plan::Plan;
use crate::store::{self, Sweep, folder_of};
use crate::work::Worker;

impl Update<'_> {
    /// The files that only the new lock explains, and that are not as a run would leave them.
    pub(super) async fn foreign_companions(&self, worker: &Worker<'_>) -> Result<Vec<PathBuf>> {
        let mut taken = &paths(self.root, &self.new) - &paths(self.root, &self.old);
        taken = blocking(move || {
            taken.into_iter().filter(|path| path.symlink_metadata().is_ok()).collect()
        })
        .await;
        let pins = self.new.companions().filter(|pin| {
            layout::files_of_companion(self.root, pin).any(|path| taken.contains(&path))
        });
        let (mut plan, mut seen) = (Plan::in_mirror(self.root, pins), Observations::new());
        worker.carry_out(&mut plan, &mut seen).await;

        let mut foreign = Vec::new();
        for (path, mut expected) in plan.files.into_iter().filter(|(path, _)| taken.contains(path))
        {
            if let Content::SumsList(list) = &mut expected.content {
                for line in list.lines.values_mut() {
                    line.is_due = true;
                }
            }
            match verdict(&expected, &seen[&path]) {
                Verdict::Error(cause) => return Err(cause),
                verdict => foreign.extend(verdict.is_failure().then_some(path)),
            }
        }
        Ok(foreign)
    }

    /// The files that only the leaving pins explain, each download after its checksums.
    pub(super) async fn leaving_companions(&self) -> Result<Vec<PathBuf>> {
        let staying = paths(self.root, &self.with_uncovered(&self.new));
        let leaving = &paths(self.root, &self.gone) - &staying;
        let downloads: BTreeSet<_> =
            self.gone.companions().map(|pin| layout::download(self.root, pin)).collect();
        let root = self.root.to_owned();
        blocking(move || {
            // A list that speaks of the user's own files is the user's.
            let names_others = |path: &PathBuf| {
                let listed = store::read_start(path, MAX_SUMS_LIST)
                    .and_then(|bytes| sums::parse(&bytes, ""));
                let mut named = listed
                    .unwrap_or_default()
                    .into_iter()
                    .map(|sum| path.with_file_name(layout::file_name(&sum.path)));
                named.any(|file| file.is_file() && !leaving.contains(&file))
            };
            let mut ours = Vec::new();
            for path in &leaving {
                store::is_plain_folder_within(&root, folder_of(path))?;
                let is_there = path.symlink_metadata().is_ok_and(|found| !found.is_dir());
                if is_there && (downloads.contains(path) || !names_others(path)) {
                    ours.push(path.clone());
                }
            }
            ours.sort_by_key(|path| downloads.contains(path));
            Ok::<_, Cause>(ours)
        })
        .await
    }
}

fn paths(root: &Path, lock: &Lock) -> BTreeSet<PathBuf> {
    lock.companions().flat_map(|pin| layout::files_of_companion(root, pin)).collect()
}

/// Clears away what dead runs left for these pins, and their folders if those are empty. Blocks.
pub(super) fn tidy_companions(root: &Path, lock: &Lock) {
    for of in lock.companion_versions() {
        let folder = layout::companion_folder(root, &of);
        if store::is_plain_folder_within(root, &folder).unwrap_or(false) {
            store::sweep(&folder, Sweep::Alone, |_| true);
            let _ = folder.ancestors().take(COMPANION_DEPTH).try_for_each(std::fs::remove_dir);
        }
    }
}
