//! One run on a mirror, from its first change to its last.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::images::tidy_images;
use super::ownership::Removal;
use super::prepare::{MirrorOptions, Update};
use crate::catalog::lock::{FILE_NAME, Lock};
use crate::catalog::{Artifact, Sources};
use crate::cause;
use crate::concurrent::blocking;
use crate::error::{Result, conclude};
use crate::hash::{Algorithm, Hasher};
use crate::judge::{self, Change, Content, Expected, Observations, Place, Seen};
use crate::layout::{self, RELEASES, file_name};
use crate::ops::Kubesum;
use crate::ops::kubesum::{DRY_RUN, entries};
use crate::ops::lock_file::LockFile;
use crate::plan::{Layout, Plan};
use crate::release::Version;
use crate::report::{Action, Entry, Report};
use crate::store::{self, Sweep};
use crate::text::{count, list};
use crate::work::Mode;

impl Kubesum {
    /// Makes `root` a mirror that installers can use, adding to and repairing what is there.
    pub async fn mirror(&self, root: &Path, options: &MirrorOptions) -> Result<Report> {
        let mut sources = self.sources();
        let wanted = options.wanted(&mut sources, root).await?;
        let (mut lock_file, mode) =
            (None, if options.dry_run { Mode::Foresee } else { Mode::Apply });
        if mode == Mode::Apply {
            let owned = root.to_owned();
            blocking(move || store::create_folder(&owned)).await?;
            lock_file = Some(LockFile::claim(&self.checker, root.join(FILE_NAME)).await?);
        }
        let update = self.prepare(&mut sources, root, &wanted, options).await?;
        self.refuse_foreign_files(&mut sources, &update).await?;

        update.refuse_foreign_index().await?;

        let Update { old, new, gone, leaving, .. } = &update;
        // The mirror's lock pins the binaries that the mirror has, not those that it could have.
        let had = |pin: &Artifact| old.get(pin).map(|old| old.binaries.clone()).unwrap_or_default();
        let mut changed = false;
        if let Some(file) = &lock_file {
            changed = file.write(&update.with_leaving(&new.clone().with_binaries(had))).await?;
        }
        let (worker, mut seen) = (self.worker(mode, root), Observations::new());
        let mut plan = Plan::mirror(root, new, &update.survey, |pin| {
            !options.no_binaries || !had(pin).is_empty()
        });
        let mut images = Layout::new(root, new.images().cloned().collect());
        tokio::join!(worker.carry_out(&mut plan, &mut seen), worker.images(&mut images));
        let unsound: Vec<_> = images
            .trees()
            .filter(|tree| !images.is_sound(tree))
            .map(|tree| tree.pin.release.clone())
            .collect();

        let derived = new
            .clone()
            .with_binaries(|pin| plan.members_of(&layout::release_folder(root, &pin.release), pin));
        let own = Expected::new(Content::Lock(derived.artifacts().cloned().collect()), Place::Flat);
        plan.files.insert(root.join(FILE_NAME), own);
        seen.insert(root.join(FILE_NAME), Seen::Lock(old.clone().into()).into());
        let pinned =
            derived.with_binaries(|pin| pin.binaries.clone().into_iter().chain(had(pin)).collect());

        let mut complete = new.releases();
        complete.retain(|release| {
            plan.is_complete(&layout::release_folder(root, release), &seen)
                && !unsound.contains(&Some(release.clone()))
        });
        let mut present = update.present.clone();
        // Markers leave a release only once it is known that the release can go.
        let may_remove = plan.is_complete(root, &seen) && unsound.is_empty();
        let removals = match may_remove {
            true => self.removals(&mut sources, &update, (&images, mode)).await,
            false => Ok(Vec::new()),
        };
        let may_remove = may_remove && removals.is_ok();
        update.index_images(&worker, &mut images, may_remove).await;
        present.retain(|release| !(may_remove && leaving.contains(release)));
        plan.add_markers(&root.join(RELEASES), (&present, &complete), [], true);
        for (name, named) in &update.markers {
            plan.heed_marker(&root.join(RELEASES).join(name), named, leaving.contains(named));
        }
        worker.small_files(&plan, &mut seen).await;
        if mode == Mode::Apply {
            self.warn_of_stumbling_blocks(&update, &plan, &complete);
        }

        let mut report = summary(&mut sources, &plan, &seen, mode).await;
        report.entries.extend(self.image_entries(&images, mode));
        report.changed |= changed
            || images.seen.values().any(|blob| matches!(blob.change, Some(Change::Written { .. })));
        if images.trees().any(|tree| !tree.is_whole)
            && mode == Mode::Foresee
            && gone.images().next().is_some()
        {
            report.notes.push("a blob that a new image turns out to share would stay".to_owned());
        }
        // The files are placed by now, so a failure from here on must not lose their report.
        if let Err(cause) =
            self.finish(&update, (&plan, complete, &pinned), removals, lock_file, &mut report).await
        {
            let expected = Expected::new(Content::Unknown(cause), Place::Mirror);
            report.entries.push(judge::entry(
                Some(root),
                &expected,
                &Seen::Unread.into(),
                sources.catalog(),
            ));
        }
        let outcome = if options.dry_run { DRY_RUN } else { "nothing changed" };
        report.notes.extend((!report.changed).then(|| outcome.to_owned()));
        conclude(report, "file")
    }

    /// Removes what is to leave, if all else went well, and tidies up.
    async fn finish(
        &self,
        update: &Update<'_>,
        (plan, complete, new): (&Plan, BTreeSet<Version>, &Lock),
        removals: cause::Result<Vec<Removal>>,
        lock_file: Option<LockFile>,
        report: &mut Report,
    ) -> cause::Result<()> {
        let Update { root, old, gone, leaving, markers, .. } = update;
        let may_remove = !report.entries.iter().any(Entry::is_failure);
        if !(may_remove || leaving.is_empty() && gone.is_empty()) {
            report.notes.push("nothing was removed, because the rest of the run failed".to_owned());
        }
        for Removal { release, ours, others } in removals?.into_iter().filter(|_| may_remove) {
            let markers = markers
                .iter()
                .filter(|(_, named)| Some(*named) == release.as_ref())
                .map(|(name, _)| root.join(RELEASES).join(name));
            for path in markers.filter(|marker| !plan.files.contains_key(marker)).chain(ours) {
                let mut action = Action::WouldRemove;
                if lock_file.is_some() {
                    let owned = path.clone();
                    blocking(move || store::remove(&owned)).await?;
                    (action, report.changed) = (Action::Removed, true);
                }
                report.entries.push(Entry {
                    action: Some(action),
                    release: release.clone(),
                    ..Entry::at(path)
                });
            }
            if let Some(release) = release.filter(|_| !others.is_empty() && lock_file.is_some()) {
                self.warn(format!(
                    "these stay, as nothing shows them to be of {release}: {}",
                    list(others.iter().map(|path| path.display()))
                ));
            }
        }

        let Some(file) = lock_file else {
            if old.to_text() != new.to_text() {
                let only_in = |a: &Lock, b: &Lock| -> usize {
                    let lacking = |pin: &Artifact| {
                        b.get(pin).map_or(1 + pin.binaries.len(), |other| {
                            pin.binaries.len().saturating_sub(other.binaries.len())
                        })
                    };
                    a.artifacts().map(lacking).sum::<usize>()
                        + a.images.keys().filter(|key| !b.images.contains_key(key)).count()
                };
                let notes = vec![format!(
                    "it would gain {} and lose {}",
                    count(only_in(new, old), "pin"),
                    only_in(old, new)
                )];
                report.entries.push(Entry {
                    action: Some(Action::WouldWrite),
                    notes,
                    ..Entry::at(root.join(FILE_NAME))
                });
            }
            return Ok(());
        };
        report.changed |=
            file.write(&if may_remove { new.clone() } else { update.with_leaving(new) }).await?;
        let (root, gone) =
            (root.to_path_buf(), if may_remove { leaving.clone() } else { BTreeSet::new() });
        let has_sound_images = may_remove && old.images().chain(new.images()).next().is_some();
        let bytes = blocking(move || {
            has_sound_images.then(|| tidy_images(&root));
            tidy(&root, &complete, &gone);
            store::read_named(&file.path)
        });
        report.lock_sha256 = Some(Hasher::digest(Algorithm::Sha256, &bytes.await?));
        Ok(())
    }

    /// What an installer would trip over, although the run has done all that it was asked to.
    fn warn_of_stumbling_blocks(
        &self,
        update: &Update<'_>,
        plan: &Plan,
        complete: &BTreeSet<Version>,
    ) {
        let folder = |release| layout::release_folder(update.root, release);
        for found in
            complete.iter().filter_map(|release| update.survey.folders.get(&folder(release)))
        {
            let is_stray = |path: &&PathBuf| {
                found.is_in_bin(path)
                    && !plan.files.contains_key(*path)
                    && !found.is_upstreams(path)
                    && !store::is_partial(file_name(path))
            };
            for path in found.files.keys().filter(is_stray) {
                self.warn(format!("{} is from no verified tarball", path.display()));
            }
        }
        let has_binaries =
            |release| plan.below(&folder(release).join(layout::BIN)).next().is_some();
        if let Some(newest) = complete.iter().rfind(|release| release.is_final())
            && !has_binaries(newest)
            && complete.iter().any(has_binaries)
        {
            self.warn(format!(
                "the markers name {newest}, which has no binaries until a run unpacks them"
            ));
        }
    }
}

/// Derived files get entries only where they are news: routine changes to them are notes at most.
async fn summary(sources: &mut Sources, plan: &Plan, seen: &Observations, mode: Mode) -> Report {
    let (mut findings, mut notes, mut changed) = (Vec::new(), Vec::new(), false);
    for finding @ (path, expected, observation) in plan.findings(seen) {
        let is_written = matches!(observation.change, Some(Change::Written { .. }));
        let subject = path.and_then(layout::subject_of).and_then(|subject| seen.get(&subject));
        let is_routine = observation.warnings.is_empty()
            && match &expected.content {
                Content::Sidecar(..) => subject.is_some_and(|subject| subject.change.is_some()),
                _ => mode == Mode::Apply,
            };
        if !expected.is_derived()
            || judge::verdict(expected, observation).is_failure()
            || (observation.change.is_some() && !is_routine)
        {
            findings.push(finding);
        } else if let (Content::Marker { newest: Some(newest), .. }, Some(path), true) =
            (&expected.content, path, is_written)
        {
            notes.push(format!("{} now names {newest}", file_name(path)));
        }
        changed |= is_written;
    }
    let unpacked = findings.iter().filter(|(_, expected, observation)| {
        matches!(
            (&expected.content, &observation.change),
            (Content::Member { .. }, Some(Change::Foreseen))
        )
    });
    match unpacked.count() {
        0 => {}
        1 => notes.push("it would unpack 1 binary".to_owned()),
        many => notes.push(format!("it would unpack {many} binaries")),
    }
    Report { notes, changed, ..Report::of(entries(sources, findings, mode).await) }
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
