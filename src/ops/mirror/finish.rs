//! The end of a run on a mirror: removals, the last lock, and tidying up.

use std::collections::BTreeSet;
use std::path::Path;

use walkdir::WalkDir;

use super::companions::tidy_companions;
use super::images::tidy_images;
use super::ownership::Removal;
use super::prepare::Update;
use crate::catalog::Artifact;
use crate::catalog::lock::{FILE_NAME, Lock};
use crate::cause::Result;
use crate::concurrent::blocking;
use crate::hash::{Algorithm, Hasher};
use crate::layout::{self, RELEASES};
use crate::ops::Kubesum;
use crate::ops::lock_file::LockFile;
use crate::plan::Plan;
use crate::release::Version;
use crate::report::{Action, Entry, Report};
use crate::store::{self, Sweep};
use crate::text::{count, list};

pub(super) struct Ending {
    pub plan: Plan,
    pub pinned: Lock,
    pub complete: BTreeSet<Version>,
    /// `None` if the run had failed before they could be worked out.
    pub removals: Option<Result<Vec<Removal>>>,
    /// `None` in a dry run.
    pub lock_file: Option<LockFile>,
}

impl Kubesum {
    pub(super) async fn finish(
        &self,
        update: &Update<'_>,
        ending: Ending,
        report: &mut Report,
    ) -> Result<()> {
        let Ending { plan, pinned, complete, removals, lock_file } = ending;
        // The index or a marker may have failed since.
        let removals =
            removals.transpose()?.filter(|_| !report.entries.iter().any(Entry::is_failure));
        let has_failed = removals.is_none();
        if has_failed && !(update.leaving.is_empty() && update.gone.is_empty()) {
            report.notes.push("nothing was removed, because the rest of the run failed".to_owned());
        }
        for removal in removals.into_iter().flatten() {
            self.remove(update, &plan, removal, lock_file.is_some(), report).await?;
        }

        let action = Some(if lock_file.is_some() { Action::Removed } else { Action::WouldRemove });
        let staying = update.with_uncovered(&pinned);
        let images = update
            .gone
            .images()
            .filter(|pin| !has_failed && staying.image(&pin.reference).is_none());
        report.entries.extend(images.map(|pin| Entry { action, ..pin.into() }));

        let last = if has_failed { update.with_leaving(&pinned) } else { staying };
        let Some(file) = lock_file else {
            report.entries.extend(foreseen_lock(update, &last));
            return Ok(());
        };
        report.changed |= file.write(&last).await?;
        let root = update.root.to_owned();
        let gone = if has_failed { BTreeSet::new() } else { update.leaving.clone() };
        let touched = (!has_failed).then(|| update.gone.clone().with(&pinned));
        let bytes = blocking(move || {
            if let Some(touched) = touched {
                if touched.images().next().is_some() {
                    tidy_images(&root);
                }
                tidy_companions(&root, &touched);
            }
            tidy(&root, &complete, &gone);
            store::read_named(&file.path)
        });
        report.lock_sha256 = Some(Hasher::digest(Algorithm::Sha256, &bytes.await?));
        Ok(())
    }

    async fn remove(
        &self,
        update: &Update<'_>,
        plan: &Plan,
        Removal { release, ours, others }: Removal,
        is_real: bool,
        report: &mut Report,
    ) -> Result<()> {
        let markers = update.markers.iter().filter(|(_, named)| Some(*named) == release.as_ref());
        let markers = markers.map(|(name, _)| update.root.join(RELEASES).join(name));
        for path in markers.filter(|marker| !plan.files.contains_key(marker)).chain(ours) {
            let mut action = Action::WouldRemove;
            if is_real {
                let owned = path.clone();
                blocking(move || store::remove(&owned)).await?;
                (action, report.changed) = (Action::Removed, true);
            }
            let pin =
                update.gone.companions().find(|pin| layout::download(update.root, pin) == path);
            let entry = pin.map_or_else(|| Entry::at(&path), Entry::from);
            report.entries.push(Entry {
                action: Some(action),
                release: release.clone(),
                path: Some(path),
                ..entry
            });
        }
        if let Some(release) = release.filter(|_| !others.is_empty() && is_real) {
            self.warn(format!(
                "these stay, as nothing shows them to be of {release}: {}",
                list(others.iter().map(|path| path.display()))
            ));
        }
        Ok(())
    }
}

fn foreseen_lock(Update { root, old, .. }: &Update<'_>, new: &Lock) -> Option<Entry> {
    let only_in = |a: &Lock, b: &Lock| -> usize {
        let lacking = |pin: &Artifact| {
            b.get(pin).map_or(1 + pin.binaries.len(), |other| {
                pin.binaries.len().saturating_sub(other.binaries.len())
            })
        };
        a.downloads().map(lacking).sum::<usize>()
            + a.images.keys().filter(|key| !b.images.contains_key(key)).count()
    };
    let notes = vec![format!(
        "it would gain {} and lose {}",
        count(only_in(new, old), "pin"),
        only_in(old, new)
    )];
    (old.to_text() != new.to_text()).then(|| Entry {
        action: Some(Action::WouldWrite),
        notes,
        ..Entry::at(root.join(FILE_NAME))
    })
}

/// Clears away what dead runs left, and the folders of releases that are `gone`. Blocks.
fn tidy(root: &Path, complete: &BTreeSet<Version>, gone: &BTreeSet<Version>) {
    if !store::is_plain_folder_within(root, &root.join(RELEASES)).unwrap_or(false) {
        return;
    }
    store::sweep(&root.join(RELEASES), Sweep::Alone, layout::is_marker);
    for release in complete.union(gone) {
        let folder = layout::release_folder(root, release);
        let is_ours = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || entry.path().starts_with(folder.join(layout::BIN))
        };
        let walk = WalkDir::new(&folder).follow_root_links(false).max_depth(3).contents_first(true);
        for entry in
            walk.into_iter().flatten().filter(|entry| entry.file_type().is_dir() && is_ours(entry))
        {
            store::sweep(entry.path(), Sweep::Alone, |_| true);
            if gone.contains(release) {
                let _ = std::fs::remove_dir(entry.path());
            }
        }
    }
}
