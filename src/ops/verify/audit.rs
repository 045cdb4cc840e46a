//! Checking files, folders and mirrors.

use std::path::{Path, PathBuf};

use super::identify;
use crate::catalog::{DigestSource, Filter, Sources};
use crate::cause::Cause;
use crate::concurrent::blocking;
use crate::error::{Result, conclude};
use crate::judge::{self, Content, Finding, Seen};
use crate::ops::Kubesum;
use crate::ops::entries::entries;
use crate::plan::{Audit, PassedOver, Scope};
use crate::release::Selector;
use crate::report::{Entry, Report};
use crate::survey::{FoundLayout, Survey, is_unzipped};
use crate::text::{count, list};
use crate::work::Mode;

impl Kubesum {
    /// Verifies tarballs, bare binaries, folders, and mirrors or any part of one.
    ///
    /// Without `release`, a file's release comes from a `vX.Y.Z` folder in its path, or else from
    /// finding its digest, or for a binary from what it says of itself. What a filter names must be
    /// present in the folders. With a lock file as the source, all that it pins must be present,
    /// and nothing else.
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
        let (mut survey, layouts) = self.survey(&mut sources, paths, &mut scope).await?;

        let worker = self.observer();
        let (mut plan, mut seen) = identify::plan(&mut sources, &worker, &mut survey, &scope).await;
        let audit = Audit::new(sources.catalog(), &survey, &scope);
        worker.carry_out(&mut plan, &mut seen).await;
        audit.add_surveyed(&mut plan, &mut seen);
        let passed = audit.add_strays(&mut plan);
        worker.small_files(&plan, &mut seen).await;
        audit.add_markers(&mut plan, &seen);
        worker.small_files(&plan, &mut seen).await;

        let fetched = worker.into_fetched();
        let fetched = fetched.iter().map(|(expected, observation)| (None, expected, observation));
        let (findings, totals) = worth_telling(fetched.chain(plan.findings(&seen)), &survey);
        let mut report = Report::of(entries(&mut sources, findings, Mode::Observe).await);
        let worker = self.observer();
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
            let paths = list(paths.iter().map(|path| path.display()));
            let others = passed.others.len();
            return Err(Cause::NothingToCheck { paths, others, unzipped }.into());
        }

        report.notes.extend(totals);
        report.notes.extend(notes_on(&passed, &survey.clutter));
        if !scope.lock_paths.is_empty() {
            let note = "the lock lies inside what it checks, so this finds accidents, not \
                        tampering, unless its SHA-256 is the one that you carried across separately";
            report.notes.push(note.to_owned());
        }
        conclude(report, "file")
    }

    /// Also tells `scope` where among the files the source lies, if that is a lock.
    async fn survey(
        &self,
        sources: &mut Sources,
        paths: &[PathBuf],
        scope: &mut Scope,
    ) -> Result<(Survey, Vec<FoundLayout>)> {
        let mut lock = None;
        if let DigestSource::Lock(path) = &self.digests.source {
            sources.load_for_search().await?;
            lock = Some(path.clone());
        }
        let has_images = sources.catalog().pinned_images().next().is_some();
        let paths = paths.to_vec();
        let (lock_paths, survey, layouts) = blocking(move || {
            let mut survey = Survey::of(&paths);
            let layouts = survey.take_layouts(has_images);
            (lock.map(|lock| survey.paths_of(&lock)).unwrap_or_default(), survey, layouts)
        })
        .await;
        scope.lock_paths = lock_paths;
        Ok((survey, layouts))
    }
}

/// The findings that get an entry, and notes that count the derived files which are right.
fn worth_telling<'a>(
    all: impl Iterator<Item = Finding<'a>>,
    survey: &Survey,
) -> (Vec<Finding<'a>>, Vec<String>) {
    let (mut findings, mut small_files, mut signatures) = (Vec::new(), 0, 0);
    for finding @ (path, expected, observation) in all {
        let verdict = judge::verdict(expected, observation);
        let is_wanted = path.is_some_and(|path| survey.is_wanted(path));
        let is_named = path.is_some_and(|path| survey.is_named(path));
        // What the wanted files rest on is told if it is wrong.
        let is_basis = matches!(
            expected.content,
            Content::Download(_) | Content::Lock(_) | Content::Unknown(_)
        );
        if verdict.is_verified() && expected.is_derived() && !is_named {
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
    let totals =
        [(small_files, "sidecars, sums lists and markers"), (signatures, ".sig and .cert files")];
    let totals = totals.into_iter().filter(|(number, _)| *number > 0);
    (findings, totals.map(|(number, what)| format!("{number} {what} are right")).collect())
}

fn notes_on(passed: &PassedOver, clutter: &[PathBuf]) -> Vec<String> {
    let unasked =
        " of signatures, which are checked only if they are asked for and their tarball passes";
    let groups = [
        (&passed.others[..], "other file", ""),
        (&passed.upstreams, "file", " of upstream's, not checked for want of a digest"),
        (&passed.signatures, "file", unasked),
        (clutter, "file", " that an operating system left"),
    ];
    let note = |(paths, noun, whose): (&[PathBuf], &str, &str)| {
        let names = list(paths.iter().take(5).map(|path| path.display()));
        let more = if paths.len() > 5 { ", ..." } else { "" };
        format!("passed over {}{whose} ({names}{more})", count(paths.len(), noun))
    };
    groups.into_iter().filter(|(paths, ..)| !paths.is_empty()).map(note).collect()
}
