//! Checking files, folders and mirrors.

use std::path::{Path, PathBuf};

use super::identify;
use crate::catalog::{DigestSource, Filter, Sources};
use crate::cause::Cause;
use crate::concurrent::blocking;
use crate::error::{Result, conclude};
use crate::judge::{self, Content, Seen};
use crate::ops::Kubesum;
use crate::ops::kubesum::entries;
use crate::plan::{Audit, Scope};
use crate::release::Selector;
use crate::report::{Entry, Report};
use crate::survey::{Survey, is_unzipped};
use crate::text::{count, list};
use crate::work::Mode;

impl Kubesum {
    /// Verifies tarballs, bare binaries, folders, and mirrors or any part of one.
    ///
    /// Without `release`, a file's release comes from a `vX.Y.Z` folder in its path, or else from
    /// finding its digest, or for a binary from what it says of itself. What a filter names must be present in the folders. With a lock file
    /// as the source, all that it pins must be present, and nothing else.
    pub async fn verify(
        &self,
        paths: &[PathBuf],
        release: Option<&Selector>,
        filter: &Filter,
    ) -> Result<Report> {
        self.audit(self.sources(), paths, release, filter).await
    }

    pub(super) async fn audit(
        &self,
        mut sources: Sources,
        paths: &[PathBuf],
        release: Option<&Selector>,
        filter: &Filter,
    ) -> Result<Report> {
        let mut scope = Scope { filter: filter.clone(), ..Scope::default() };
        if let Some(release) = release {
            scope.release = Some(sources.resolve(release).await?.version.clone());
        }
        let lock = if let DigestSource::Lock(path) = &self.digests.source {
            Some(path.clone())
        } else {
            None
        };
        if lock.is_some() {
            sources.load_for_search().await?;
        }
        let (owned, layouts, mut survey);
        owned = paths.to_vec();
        let has_images = sources.catalog().pinned_images().next().is_some();
        (scope.lock_paths, layouts, survey) = blocking(move || {
            let mut survey = Survey::of(&owned);
            let layouts = survey.take_layouts(has_images);
            (lock.map(|lock| survey.paths_of(&lock)).unwrap_or_default(), layouts, survey)
        })
        .await;

        let worker = self.worker(Mode::Observe, Path::new(""));
        let (mut plan, mut seen) = identify::plan(&mut sources, &worker, &mut survey, &scope).await;
        let audit = Audit::new(sources.catalog(), &survey, &scope);
        worker.carry_out(&mut plan, &mut seen).await;
        audit.add_surveyed(&mut plan, &mut seen);
        let passed = audit.add_strays(&mut plan);
        worker.small_files(&plan, &mut seen).await;
        audit.add_markers(&mut plan, &seen);
        worker.small_files(&plan, &mut seen).await;

        let (mut findings, mut small_files, mut signatures) = (Vec::new(), 0, 0);
        let fetched = worker.into_fetched();
        for finding @ (path, expected, observation) in
            fetched.iter().map(|(e, o)| (None, e, o)).chain(plan.findings(&seen))
        {
            let (verdict, is_wanted) = (
                judge::verdict(expected, observation),
                path.is_some_and(|path| survey.is_wanted(path)),
            );
            // What the wanted files rest on is told if it is wrong.
            let is_basis = matches!(
                expected.content,
                Content::Download(_) | Content::Lock(_) | Content::Unknown(_)
            );
            if verdict.is_verified()
                && expected.is_derived()
                && !path.is_some_and(|path| survey.is_named(path))
            {
                match expected.content {
                    Content::Lock(_) => {}
                    Content::Signature => signatures += usize::from(is_wanted),
                    _ => small_files += usize::from(is_wanted),
                }
            } else if (is_wanted && verdict.is_verified())
                || (verdict.is_failure() && (is_wanted || is_basis))
            {
                findings.push(finding);
            }
        }
        let mut report = Report::of(entries(&mut sources, findings, Mode::Observe).await);
        let worker = self.worker(Mode::Observe, Path::new(""));
        for entry in &mut report.entries {
            identify::explain(&mut sources, &worker, &survey, entry).await;
        }
        (report.changed, report.lock_sha256) = (false, sources.catalog().lock_sha256());
        match Audit::new(sources.catalog(), &survey, &scope).absentees(&report.entries) {
            Ok(absentees) => {
                let entry = |(path, expected): &(Option<&Path>, _)| {
                    judge::entry(*path, expected, &Seen::Absent.into(), sources.catalog())
                };
                report.entries.extend(absentees.iter().map(entry));
            }
            // What was found wrong matters more than a choice that matches nothing.
            Err(cause) if report.entries.iter().any(Entry::is_failure) => {
                report.notes.push(cause.in_full())
            }
            Err(cause) => return Err(cause.into()),
        }
        for found in &layouts {
            report.entries.extend(self.audit_images(sources.catalog(), &scope, found).await);
        }
        if report.entries.is_empty() {
            let unzipped = passed.others.iter().find(|path| is_unzipped(path)).cloned();
            let (paths, others) =
                (list(paths.iter().map(|path| path.display())), passed.others.len());
            return Err(Cause::NothingToCheck { paths, others, unzipped }.into());
        }

        report.notes.extend(
            (small_files > 0)
                .then(|| format!("{small_files} sidecars, sums lists and markers are right")),
        );
        report.notes.extend(
            (signatures > 0).then(|| format!("{signatures} .sig and .cert files are right")),
        );
        report.notes.extend(passed_over(&passed.others, "other file", ""));
        report.notes.extend(passed_over(
            &passed.upstreams,
            "file",
            " of upstream's, not checked for want of a digest",
        ));
        report.notes.extend(passed_over(
            &passed.signatures,
            "file",
            " of signatures, which are checked only if they are asked for and their tarball passes",
        ));
        report.notes.extend(passed_over(&survey.clutter, "file", " that an operating system left"));
        if !scope.lock_paths.is_empty() {
            let note = "the lock lies inside what it checks, so this finds accidents, not tampering, \
                        unless its SHA-256 is the one that you carried across separately";
            report.notes.push(note.to_owned());
        }
        conclude(report, "file")
    }
}

fn passed_over(paths: &[PathBuf], noun: &str, whose: &str) -> Option<String> {
    let names = list(paths.iter().take(5).map(|path| path.display()));
    let more = if paths.len() > 5 { ", ..." } else { "" };
    (!paths.is_empty())
        .then(|| format!("passed over {}{whose} ({names}{more})", count(paths.len(), noun)))
}
