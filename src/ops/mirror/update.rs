//! One run on a mirror, from its first change to its markers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::finish::Ending;
use super::options::MirrorOptions;
use super::prepare::Update;
use crate::catalog::lock::{FILE_NAME, Lock};
use crate::catalog::{Artifact, Binaries, Sources};
use crate::concurrent::blocking;
use crate::error::{Result, conclude};
use crate::judge::{self, Change, Content, Expected, Observation, Observations, Place, Seen};
use crate::layout::{self, RELEASES, file_name};
use crate::ops::Kubesum;
use crate::ops::entries::entries;
use crate::ops::kubesum::DRY_RUN;
use crate::ops::lock_file::LockFile;
use crate::plan::{ImageLayout, Plan};
use crate::release::Version;
use crate::report::Report;
use crate::store;
use crate::work::{Mode, Worker};

/// What is in a mirror once all that was to be got has been tried.
struct Filled {
    plan: Plan,
    seen: Observations,
    images: ImageLayout,
    /// The new lock, with the binaries that the mirror has.
    pinned: Lock,
    complete: BTreeSet<Version>,
    is_sound: bool,
}

impl Kubesum {
    /// Makes `root` a mirror that installers can use, adding to and repairing what is there.
    ///
    /// What the source of digests does not cover is left as it is, and named in
    /// [`Report::uncovered`].
    pub async fn mirror(&self, root: &Path, options: &MirrorOptions) -> Result<Report> {
        let mut sources = self.sources();
        let wanted = options.wanted(&mut sources, root).await?;
        let mut lock_file = None;
        let mode = if options.dry_run { Mode::Foresee } else { Mode::Apply };
        if mode == Mode::Apply {
            let owned = root.to_owned();
            blocking(move || store::create_folder(&owned)).await?;
            lock_file = Some(LockFile::claim(&self.checker, root.join(FILE_NAME)).await?);
        }
        let update = self.prepare(&mut sources, root, &wanted, options).await?;
        self.refuse_foreign_files(&mut sources, &update).await?;
        update.refuse_foreign_index().await?;

        let mut changed = false;
        if let Some(file) = &lock_file {
            changed = file
                .write(
                    &update.with_leaving(&update.new.clone().with_binaries(|pin| update.had(pin))),
                )
                .await?;
        }
        let worker = self.worker(mode, root);
        // What is carried across a gap is unpacked on the other side.
        let mut filled =
            update.fill(&worker, !options.no_binaries && self.digests.since.is_none()).await;

        // Markers leave a release only once it is known that the release can go.
        let removals = if filled.is_sound {
            Some(self.removals(&mut sources, &update, &filled.images, mode).await)
        } else {
            None
        };
        update.point_to(&worker, &mut filled, matches!(removals, Some(Ok(_)))).await;
        if mode == Mode::Apply {
            self.warn_of_stumbling_blocks(&update, &filled.plan, &filled.complete);
        }
        let mut report = self.report(&mut sources, &update, &filled, mode).await;
        report.changed |= changed;

        // The files are placed by now, so a failure from here on must not lose their report.
        let Filled { plan, pinned, complete, .. } = filled;
        if let Err(cause) = self
            .finish(&update, Ending { plan, pinned, complete, removals, lock_file }, &mut report)
            .await
        {
            let expected = Expected::new(Content::Unknown(cause), Place::Mirror);
            report.entries.push(judge::entry(
                Some(root),
                &expected,
                &Seen::Unread.into(),
                sources.catalog(),
            ));
        }
        let source = sources.catalog();
        if let Some((_, digest)) =
            report.lock_sha256.zip(source.lock_sha256()).filter(|(own, source)| own != source)
        {
            report
                .notes
                .insert(0, format!("that is the mirror's own lock; {} has {digest}", source.name));
        }
        let outcome = if options.dry_run { DRY_RUN } else { "nothing changed" };
        if !report.changed {
            report.notes.push(outcome.to_owned());
        }
        conclude(report, "file")
    }

    async fn report(
        &self,
        sources: &mut Sources,
        update: &Update<'_>,
        Filled { plan, seen, images, .. }: &Filled,
        mode: Mode,
    ) -> Report {
        let mut report = summary(sources, plan, seen, mode).await;
        report.entries.extend(self.image_entries(images, mode));
        report.changed |= images.seen.values().any(Observation::is_written);
        if images.trees().any(|tree| !tree.is_whole)
            && mode == Mode::Foresee
            && update.gone.images().next().is_some()
        {
            report.notes.push("a blob that a new image turns out to share would stay".to_owned());
        }
        for name in &update.left_alone {
            let warning = format!(
                "{name} is in the mirror, and is left unchecked: {} has no digests for it",
                sources.catalog().name
            );
            self.warn_in(&mut report, warning);
        }
        Report { uncovered: update.left_alone.iter().cloned().collect(), ..report }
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
                    && layout::signed_by(path).is_none()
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

impl Update<'_> {
    /// The mirror's lock pins the binaries that the mirror has, not those that it could have.
    fn had(&self, pin: &Artifact) -> Binaries {
        self.old.get(pin).map(|old| old.binaries.clone()).unwrap_or_default()
    }

    async fn fill(&self, worker: &Worker<'_>, unpacks: bool) -> Filled {
        let (Self { root, new, .. }, mut seen) = (self, Observations::new());
        let mut plan =
            Plan::mirror(root, new, &self.survey, |pin| unpacks || !self.had(pin).is_empty());
        let mut images = ImageLayout::new(root, new.images().cloned().collect());
        tokio::join!(worker.carry_out(&mut plan, &mut seen), worker.images(&mut images));

        let derived = new
            .clone()
            .with_binaries(|pin| plan.members_of(&layout::release_folder(root, &pin.release), pin));
        let own = Expected::new(Content::Lock(derived.artifacts().cloned().collect()), Place::Flat);
        plan.files.insert(root.join(FILE_NAME), own);
        seen.insert(root.join(FILE_NAME), Seen::Lock(self.old.clone().into()).into());
        let pinned = derived
            .with_binaries(|pin| pin.binaries.clone().into_iter().chain(self.had(pin)).collect());

        let unsound: Vec<_> = images
            .trees()
            .filter(|tree| !images.is_sound(tree))
            .map(|tree| tree.pin.release.clone())
            .collect();
        let mut complete = new.releases();
        complete.retain(|release| {
            plan.is_complete(&layout::release_folder(root, release), &seen)
                && !unsound.contains(&Some(release.clone()))
        });
        let is_sound = plan.is_complete(root, &seen) && unsound.is_empty();
        Filled { plan, seen, images, pinned, complete, is_sound }
    }

    /// Brings the index and the markers up to date, which lead clients to all else.
    async fn point_to(&self, worker: &Worker<'_>, filled: &mut Filled, may_remove: bool) {
        self.index_images(worker, &mut filled.images, may_remove).await;
        let (mut present, releases) = (self.present.clone(), self.root.join(RELEASES));
        present.retain(|release| !(may_remove && self.leaving.contains(release)));
        filled.plan.add_markers(&releases, &present, &filled.complete, [], true);
        for (name, named) in &self.markers {
            filled.plan.heed_marker(&releases.join(name), named, self.leaving.contains(named));
        }
        worker.small_files(&filled.plan, &mut filled.seen).await;
    }
}

/// Derived files get entries only where they are news: routine changes to them are notes at most.
async fn summary(sources: &mut Sources, plan: &Plan, seen: &Observations, mode: Mode) -> Report {
    let (mut findings, mut notes, mut changed) = (Vec::new(), Vec::new(), false);
    for finding @ (path, expected, observation) in plan.findings(seen) {
        let is_written = observation.is_written();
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
