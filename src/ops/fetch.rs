//! Tarballs into a folder.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::Kubesum;
use super::entries::entries;
use crate::catalog::{Artifact, Choice, Filter, Release, Sources};
use crate::cause::{self, Cause};
use crate::concurrent::blocking;
use crate::error::{Result, conclude};
use crate::judge::{Observations, verdict};
use crate::layout::{self, file_name};
use crate::plan::Plan;
use crate::release::{Kind, Platform, Selector};
use crate::report::{Action, Report};
use crate::store::{self, Sweep};
use crate::work::Mode;

impl Kubesum {
    /// Makes `folder` hold the chosen tarballs of one release, verified.
    ///
    /// The filter's defaults are the client for this host. With a lock file as the source they are
    /// all that it pins, companions too, and `release` may be `None` if it pins only one.
    pub async fn fetch(
        &self,
        release: Option<&Selector>,
        filter: &Filter,
        folder: &Path,
    ) -> Result<Report> {
        let mut sources = self.sources();
        let release = match release {
            Some(release) => Some(sources.resolve(release).await?),
            None => the_pinned_release(&mut sources).await?,
        };
        let client_for_host = Filter {
            kinds: Some(Choice::one(Kind::Client)),
            platforms: Some(Choice::one(Platform::host())),
        };
        let filter =
            if sources.catalog().is_lock { filter.clone() } else { filter.or(client_for_host) };
        let mut artifacts = release.map_or(Ok(Vec::new()), |release| filter.select([&*release]))?;
        let catalog = sources.catalog();
        for (of, platform) in
            catalog.pinned_companions().filter(|pin| filter.allows(pin)).filter_map(Artifact::slot)
        {
            artifacts.push(catalog.the_pin_of(&of.companion.into(), &platform)?.clone());
        }
        if artifacts.is_empty() {
            return Err(Cause::NoReleases(catalog.name.clone()).into());
        }
        let artifacts = artifacts.into_iter();
        let plan =
            Plan::of(artifacts.map(|artifact| (folder.join(artifact.name.as_str()), artifact)));
        conclude(self.fill_folder(sources, plan, folder, Mode::Apply).await?, "file")
    }

    /// Makes `path` hold one artifact, as [`Self::list`] or a [`Lock`](crate::Lock) gives it.
    pub async fn download(&self, artifact: &Artifact, path: &Path) -> Result<Report> {
        let artifact = if self.digests.signatures {
            artifact.clone().with_signature()?
        } else {
            artifact.clone()
        };
        let plan = Plan::of([(path.to_owned(), artifact)]);
        conclude(
            self.fill_folder(self.sources(), plan, store::folder_of(path), Mode::Apply).await?,
            "file",
        )
    }

    /// Applies a plan for one flat folder. Tarballs that were only unpacked come first.
    pub(super) async fn fill_folder(
        &self,
        mut sources: Sources,
        mut plan: Plan,
        folder: &Path,
        mode: Mode,
    ) -> cause::Result<Report> {
        let mut _turn = None;
        if mode == Mode::Apply {
            let owned = folder.to_owned();
            blocking(move || store::create_folder(&owned)).await?;
            // Two runs for different releases would leave a mix. Where no turn can be taken, as in
            // a folder that is read-only, nothing can be written either.
            _turn = self.checker.claim(&folder.join("kubesum"), "turn").await.ok();
        } else if folder.exists() && !folder.is_dir() {
            return Err(Cause::FileForFolder(folder.to_owned()));
        }
        let (worker, mut seen) = (self.worker(mode, folder), Observations::new());
        worker.carry_out(&mut plan, &mut seen).await;

        let (signatures, files): (Vec<_>, _) =
            plan.findings(&seen).partition(|(_, expected, observation)| {
                expected.is_derived() && !verdict(expected, observation).is_failure()
            });
        let mut report = Report::of(entries(&mut sources, files, mode).await);
        report.changed |= signatures.iter().any(|(.., observation)| observation.change.is_some());
        let fetched = worker.into_fetched();
        let fetched = fetched.iter().map(|(expected, observation)| (None, expected, observation));
        report.entries.splice(..0, entries(&mut sources, fetched.collect(), mode).await);

        if mode == Mode::Foresee {
            let changed =
                report.entries.iter().any(|entry| entry.action == Some(Action::WouldWrite));
            return Ok(Report { changed, ..report });
        }

        let done = report
            .entries
            .iter()
            .filter(|entry| !entry.is_failure())
            .filter_map(|entry| entry.path.as_deref());
        let (folder, done): (_, BTreeSet<_>) =
            (folder.to_owned(), done.map(|path| file_name(path).to_owned()).collect());
        blocking(move || {
            store::sweep(&folder, Sweep::Shared, |name| {
                done.contains(name)
                    || layout::signed_by(name.as_ref())
                        .is_some_and(|of| done.contains(file_name(&of)))
            })
        })
        .await;
        Ok(report)
    }
}

async fn the_pinned_release(sources: &mut Sources) -> cause::Result<Option<Arc<Release>>> {
    if !sources.catalog().is_lock {
        return Err(Cause::NoneNamed("release"));
    }
    match &sources.all_pinned().await?[..] {
        [] => Ok(None),
        [only] => Ok(Some(only.clone())),
        several => {
            let releases = several.iter().map(|release| release.version.clone()).collect();
            Err(Cause::SeveralReleases { digests: sources.catalog().name.clone(), releases })
        }
    }
}
