//! Which files are kubesum's own: those that the mirror's lock pins, and those that an audit finds
//! to be exactly what it would have written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::prepare::Update;
use crate::catalog::{Artifact, Catalog, Signing, Sources, sums};
use crate::cause::{Cause, Result};
use crate::concurrent::blocking;
use crate::error::{self, conclude};
use crate::hash::Algorithm;
use crate::judge::{Content, Expected, Observations, Place, Seen, Verdict, verdict};
use crate::layout;
use crate::ops::Kubesum;
use crate::ops::entries::failed_fetches;
use crate::plan::{Audit, Fetching, ImageLayout, Plan, Scope, contents, is_pinned_path};
use crate::release::Version;
use crate::report::Report;
use crate::store;
use crate::survey::Survey;
use crate::work::{Mode, Worker};

/// The files of a release that is to leave, or those of images and companions.
pub(super) struct Removal {
    pub release: Option<Version>,
    /// In the order to remove them. The lists go first, since they must not name what is gone,
    /// and the tarballs last, since after a kill only they tell which binaries came out of them.
    pub ours: Vec<PathBuf>,
    pub others: Vec<PathBuf>,
}

impl Kubesum {
    /// Fails if the run would take over a file that is someone else's.
    pub(super) async fn refuse_foreign_files(
        &self,
        sources: &mut Sources,
        update: &Update<'_>,
    ) -> error::Result<()> {
        let Update { root, old, new, survey, .. } = update;
        let mut foreign = update.foreign_companions(&self.worker(Mode::Observe, root)).await?;
        for release in new.releases() {
            let folder = layout::release_folder(root, &release);
            let is_new = |path: &&PathBuf| {
                is_pinned_path(root, new, &release, path)
                    && !is_pinned_path(root, old, &release, path)
            };
            let taken: Vec<_> = survey
                .folders
                .get(&folder)
                .into_iter()
                .flat_map(|found| found.files.keys())
                .filter(is_new)
                .collect();
            if taken.is_empty() {
                continue;
            }
            let worker = self.worker(Mode::Observe, root);
            let (plan, seen) = audit(
                &worker,
                sources.catalog(),
                folder,
                new.pins_of(&release).map(as_recorded).collect(),
                Fetching::Always,
            )
            .await;
            // What could not be compared is not thereby someone else's.
            conclude(Report::of(failed_fetches(sources, worker).await), "file")?;
            for path in taken {
                let subject = seen.get(&layout::signed_by(path).unwrap_or(path.clone()));
                if let Some(Err(unproven)) =
                    subject.and_then(|subject| Some(subject.proof.as_ref()?.pair.clone()))
                {
                    return Err(unproven.into());
                }
                match plan.verdict(path, &seen) {
                    Some(Verdict::Error(cause))
                        if !matches!(cause, Cause::RestsOnUnverified(_)) =>
                    {
                        return Err(cause.into());
                    }
                    _ if is_as_written(&plan, &seen, path) => {}
                    _ => foreign.push(path.clone()),
                }
            }
        }
        if foreign.is_empty() { Ok(()) } else { Err(Cause::ForeignFiles(foreign).into()) }
    }

    pub(super) async fn removals(
        &self,
        sources: &mut Sources,
        update: &Update<'_>,
        images: &ImageLayout,
        mode: Mode,
    ) -> Result<Vec<Removal>> {
        let ours =
            [self.leaving_blobs(update, images, mode).await?, update.leaving_companions().await?]
                .concat();
        let mut removals = vec![Removal { release: None, ours, others: Vec::new() }];
        for release in &update.leaving {
            removals.push(self.removal(sources, update, release).await?);
        }
        Ok(removals)
    }

    async fn removal(
        &self,
        sources: &mut Sources,
        update: &Update<'_>,
        release: &Version,
    ) -> Result<Removal> {
        let Update { root, old, .. } = update;
        let folder = layout::release_folder(root, release);
        let (owned_root, owned) = (root.to_path_buf(), folder.clone());
        blocking(move || store::is_plain_folder_within(&owned_root, &owned)).await?;
        let there =
            update.survey.folders.get(&folder).into_iter().flat_map(|found| found.files.keys());
        if there.clone().any(|path| !is_pinned_path(root, old, release, path)) {
            sources.prepare([release.clone()].into()).await;
        }
        let catalog = sources.catalog().overlaid_with(&old.part(|pinned| pinned == release));
        let worker = self.worker(Mode::Observe, root);
        let (plan, seen) = audit(
            &worker,
            &catalog,
            folder.clone(),
            old.pins_of(release).cloned().collect(),
            Fetching::Never,
        )
        .await;

        Ok(Removal::of(update, release, there.cloned().collect(), &plan, &seen))
    }
}

impl Removal {
    /// Sorts the files that are `there` by what an audit of their release has `seen`.
    fn of(
        Update { root, old, .. }: &Update<'_>,
        release: &Version,
        there: Vec<PathBuf>,
        plan: &Plan,
        seen: &Observations,
    ) -> Self {
        let folder = layout::release_folder(root, release);
        let is_ours = |path: &Path| match plan.files.get(path).map(|expected| &expected.content) {
            Some(Content::Member { .. }) => is_as_written(plan, seen, path),
            Some(Content::Download(_) | Content::Sidecar(_, Some(_)) | Content::SumsList(_)) => {
                is_as_written(plan, seen, path) || is_pinned_path(root, old, release, path)
            }
            // Of a binary that could not be compared, the sidecars stay too.
            Some(Content::Sidecar(_, None)) => {
                is_as_written(plan, seen, path)
                    || (store::folder_of(path) == folder
                        && is_pinned_path(root, old, release, path))
            }
            _ => false,
        };
        // In a mirror without binaries, theirs have no file beside them.
        let is_our_signature = |path: &Path| {
            let subject = layout::signed_by(path)
                .filter(|_| old.pins_of(release).any(Artifact::needs_signature));
            subject.is_some_and(|subject| {
                is_ours(&subject) || is_pinned_path(root, old, release, path)
            })
        };
        let (mut ours, mut others): (Vec<_>, Vec<_>) =
            there.into_iter().partition(|path| is_ours(path) || is_our_signature(path));
        let is_published = |path: &Path| {
            is_pinned_path(root, old, release, path)
                || matches!(
                    plan.files.get(path).map(|file| &file.content),
                    Some(Content::Member { .. })
                )
        };
        // A list that speaks of the user's own files is the user's.
        let unplanned: BTreeSet<_> =
            others.iter().filter(|path| !is_published(path)).cloned().collect();
        let names_others =
            |path: &PathBuf| match seen.get(path).map(|observation| &observation.seen) {
                Some(Seen::Bytes(bytes)) => sums::parse(bytes, "")
                    .unwrap_or_default()
                    .iter()
                    .any(|sum| unplanned.contains(&folder.join(layout::listed_name(&sum.path)))),
                _ => false,
            };
        others.extend(ours.extract_if(.., |path| names_others(path)));
        others.retain(|path| !store::is_partial(layout::file_name(path)));
        ours.sort_by_key(|path| match plan.files.get(path).map(|expected| &expected.content) {
            Some(Content::SumsList(_)) => 0,
            Some(Content::Sidecar(..)) | None => 1,
            Some(Content::Member { .. }) => 2,
            _ => 3,
        });
        Self { release: Some(release.clone()), ours, others }
    }
}

/// As the mirror's lock will have it.
fn as_recorded(pin: &Artifact) -> Artifact {
    let signing = if pin.needs_signature() { Signing::Recorded } else { Signing::Unasked };
    Artifact { signing, ..pin.clone() }
}

/// Audits one release's folder, as if the mirror's lock had these `pins`.
async fn audit(
    worker: &Worker<'_>,
    catalog: &Catalog,
    folder: PathBuf,
    pins: Vec<Artifact>,
    fetching: Fetching,
) -> (Plan, Observations) {
    let paths = [folder.clone()];
    let mut survey = blocking(move || Survey::of(&paths)).await;
    if let Some(folder) = survey.folders.get_mut(&folder) {
        folder.pins = pins;
    }
    let (scope, mut seen) = (Scope { fetching, ..Scope::default() }, Observations::new());
    let audit = Audit::new(catalog, &survey, &scope);
    let mut plan = audit.plan_tarballs(&seen, &Ok(String::new()));
    audit.add_binaries(&mut plan, &seen);
    worker.carry_out(&mut plan, &mut seen).await;
    (plan, seen)
}

fn is_as_written(plan: &Plan, seen: &Observations, path: &Path) -> bool {
    let (Some(expected), Some(observation)) = (plan.files.get(path), seen.get(path)) else {
        return false;
    };
    match (&expected.content, &observation.seen) {
        (Content::SumsList(_), Seen::Bytes(bytes)) => {
            contents(expected, &Seen::Absent).is_some_and(|text| text.as_bytes() == bytes)
        }
        // Where only one digest of a file is known, that one's sidecar speaks for both.
        (Content::Sidecar(_, None), _) => layout::subject_of(path).is_some_and(|subject| {
            let twins = Algorithm::ALL.map(|algorithm| layout::sidecar(&subject, algorithm));
            !verdict(expected, observation).is_failure()
                && twins.iter().any(|twin| {
                    plan.verdict(twin, seen).is_some_and(|verdict| verdict.is_verified())
                })
        }),
        (Content::Sidecar(..), _) => {
            verdict(&Expected { place: Place::Mirror, ..expected.clone() }, observation)
                .is_verified()
        }
        _ => verdict(expected, observation).is_verified(),
    }
}
