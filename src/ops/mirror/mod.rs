//! Building and updating a mirror.
//!
//! The order makes every moment safe to serve and to be killed in: the lock says what should be
//! there (`plan`), then come tarballs, binaries and sidecars (`fill`), the sums lists (`summary`)
//! and the `markers`, and only then is anything taken away (`remove`).

mod fill;
mod markers;
mod plan;
mod remove;
mod summary;

use std::collections::BTreeSet;
use std::path::Path;

use super::{Kubesum, Run, layout, lock};
use crate::catalog::lock::{FILE_NAME, Lock};
use crate::catalog::{Artifact, Filter};
use crate::check::OPEN_FILES;
use crate::concurrent::{blocking, each};
use crate::error::{IoContext, Result};
use crate::hash::{Algorithm, Hasher};
use crate::progress::Level;
use crate::release::{Selector, Version};
use crate::report::{Action, Entry, Report, Status};
use crate::store;

/// What [`Kubesum::mirror`] is to do. Start from the default and change what you need.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MirrorOptions {
    /// Releases to add. With none: all that a lock file source pins, or else what the mirror has.
    pub releases: Vec<Selector>,
    /// What is left open is what the mirror already has, or everything for a new mirror.
    pub filter: Filter,
    /// Unpack nothing, except for platforms whose binaries are already there.
    pub no_binaries: bool,
    /// Versions and whole series to remove, if the rest succeeds.
    pub remove: Vec<Selector>,
    /// Only report what would be downloaded and removed.
    pub dry_run: bool,
}

impl Kubesum {
    /// Makes `root` a mirror that installers can use, adding to and repairing what is there.
    pub async fn mirror(&self, root: &Path, options: &MirrorOptions) -> Result<Report> {
        let mut sources = self.sources();
        let wanted = plan::wanted(&mut sources, root, options).await?;
        let lock_path = root.join(FILE_NAME);
        let lock_file = if options.dry_run {
            None
        } else {
            let root = root.to_owned();
            blocking(move || store::create_folder(&root)).await?;
            Some(self.claim_lock(lock_path.clone()).await?)
        };
        let own = lock::read_if_present(&lock_path).await?;
        let plan = plan::plan(&mut sources, root, own, wanted, options).await?;
        let run = self.run(sources);
        plan.warnings.iter().for_each(|warning| run.progress.say(Level::Warning, warning));
        let Some(lock_file) = lock_file else { return run.dry_run(root, plan).await };

        let lock_changed = lock_file.write(&plan.with_leaving()).await?;
        let (mut report, complete) = run.fill(root, &plan.lock, !options.no_binaries).await;
        report.changed |= lock_changed;

        // The files are placed by now, so a failure from here on must not lose their report.
        if let Err(error) = run.finish(root, &plan, complete, &lock_file, &mut report).await {
            report.entries.push(Entry::at(root).with_error(&error));
        }
        if !report.changed {
            report.notes.push("nothing changed".to_owned());
        }
        report.conclude("file")
    }
}

/// What a run is to bring about.
struct Plan {
    /// What the mirror should hold afterwards.
    lock: Lock,
    leaving: BTreeSet<Version>,
    /// What the mirror's lock says of the leaving releases.
    leaving_pins: Lock,
    warnings: Vec<String>,
}

impl Plan {
    /// What the lock says until the removals are done.
    fn with_leaving(&self) -> Lock {
        let mut lock = self.lock.clone();
        lock.requests.extend(self.leaving_pins.requests.iter().cloned());
        self.leaving_pins.artifacts().for_each(|pin| lock.insert(pin.clone()));
        lock
    }
}

impl Run<'_> {
    /// Moves the markers, and removes what is to leave.
    async fn finish(
        &self,
        root: &Path,
        plan: &Plan,
        complete: BTreeSet<Version>,
        lock_file: &lock::LockFile,
        report: &mut Report,
    ) -> Result<()> {
        let may_remove = !report.entries.iter().any(Entry::is_failure);
        let (owned, leaving) = (root.to_owned(), plan.leaving.clone());
        let moved =
            blocking(move || markers::point(&owned, complete, &leaving, may_remove)).await?;
        report.changed |= !moved.is_empty();
        report.notes.extend(moved);

        if may_remove {
            for release in &plan.leaving {
                let removed = self.remove(root, release, &plan.leaving_pins, false).await?;
                report.changed |= !removed.is_empty();
                report.entries.extend(removed);
            }
            report.changed |= lock_file.write(&plan.lock).await?;
        } else if !plan.leaving.is_empty() {
            report.notes.push("nothing was removed, because the rest of the run failed".to_owned());
        }
        let path = root.join(FILE_NAME);
        let bytes = blocking(move || std::fs::read(&path).cannot("read", &path)).await?;
        report.lock_sha256 = Some(Hasher::digest(Algorithm::Sha256, &bytes));
        Ok(())
    }

    async fn dry_run(&self, root: &Path, plan: Plan) -> Result<Report> {
        let artifacts: Vec<Artifact> = plan.lock.artifacts().cloned().collect();
        self.plan(&artifacts);
        let mut entries = each(OPEN_FILES, artifacts, |artifact| async move {
            let path = layout::release_folder(root, &artifact.release).join(artifact.name.as_str());
            let entry = Entry::from(&artifact).with_path(&path);
            match self.verified_at(&path, &artifact).await {
                Some(_) => entry.with_status(Status::Verified).with_action(Action::Kept),
                None => entry.with_action(Action::WouldDownload),
            }
        })
        .await;
        for release in &plan.leaving {
            entries.extend(self.remove(root, release, &plan.leaving_pins, true).await?);
        }
        let mut report = Report::of(entries);
        report.notes.push("this was a dry run: nothing changed".to_owned());
        Ok(report)
    }
}

/// The names in a folder that may not exist. Blocks.
fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}
