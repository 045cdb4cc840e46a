//! Checking what is on disk.
//!
//! `survey` lists the folders below each path. In each, `tarball` checks the tarballs, `folder`
//! what a mirror derives from them, and `markers` what points at releases. What is left over at
//! the end is missing, passed over or unexpected. `binary` and `sums` stand apart.

mod binary;
mod clutter;
mod folder;
mod listing;
mod markers;
mod sums;
mod survey;
mod tarball;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tokio::sync::Semaphore;

pub use sums::Absent;

use super::{Kubesum, Run};
use crate::catalog::{DigestSource, Filter};
use crate::check::OPEN_FILES;
use crate::concurrent::{blocking, each};
use crate::error::{Error, Result};
use crate::release::{Selector, Version};
use crate::report::{Entry, Report, Status};
use crate::text::{count, list};
use survey::Survey;

/// Folders whose tarballs may be open at once, waiting to be compared with binaries.
const FOLDERS_WITH_BINARIES: usize = 4;

impl Kubesum {
    /// Verifies tarballs, bare binaries, folders and mirrors.
    ///
    /// Without `release`, a file's release comes from a `vX.Y.Z` folder in its path, or else from
    /// finding its digest. What a filter names must be present in the folders. With a lock file
    /// as the source, all that it pins must be present, and nothing else.
    pub async fn verify(
        &self,
        paths: &[PathBuf],
        release: Option<&Selector>,
        filter: &Filter,
    ) -> Result<Report> {
        let mut sources = self.sources();
        let release = match release {
            Some(release) => Some(sources.resolve(release).await?.version.clone()),
            None => None,
        };
        let lock = match &self.digests.source {
            DigestSource::Lock(path) => Some(path.clone()),
            _ => None,
        };
        let (owned, scope) = (paths.to_vec(), Scope { release, filter: filter.clone(), lock });
        let (mut survey, scope) = blocking(move || (Survey::of(&owned, &scope), scope)).await;
        let run = self.run(sources);

        let mut entries = run.check_binaries(std::mem::take(&mut survey.binaries), &scope).await?;
        let (turns, run, scope) = (&Semaphore::new(FOLDERS_WITH_BINARIES), &run, &scope);
        let folders = std::mem::take(&mut survey.folders);
        let checked = each(OPEN_FILES, folders, |folder| async move {
            let _turn = if folder.bin.is_empty() { None } else { turns.acquire().await.ok() };
            run.check_folder(folder, scope).await
        });
        let checked = checked.await.into_iter().collect::<Result<Vec<_>>>()?;
        let mut findings = blocking(move || markers::check(checked)).await;
        entries.append(&mut findings.entries);
        entries.append(&mut survey.entries);
        let mut notes = Vec::new();
        match run.absentees(&entries, &survey, scope).await {
            Ok(absentees) => entries.extend(absentees),
            // What was found wrong matters more than a choice that matches nothing.
            Err(error) if entries.iter().any(Entry::is_failure) => notes.push(error.to_string()),
            Err(error) => return Err(error),
        }
        if findings.small_files > 0 {
            notes.push(format!(
                "{} sidecars, sums lists and markers are right",
                findings.small_files
            ));
        }
        findings.others.retain(|path| !survey.lock_files.contains(path));
        if scope.lock.is_some() {
            entries.extend(
                findings.others.drain(..).map(|path| unexpected(path, "the lock does not pin it")),
            );
        }
        notes.extend(passed_over(&findings.others, "other file"));
        notes.extend(
            passed_over(&survey.clutter, "file")
                .map(|note| note + " that an operating system left"),
        );
        if entries.is_empty() {
            return Err(nothing_to_check(paths, &findings.others));
        }
        if survey.holds_the_lock {
            notes.push(
                "the lock lies inside what it checks, so this finds accidents, not tampering, \
                 unless its SHA-256 is the one that you carried across separately"
                    .to_owned(),
            );
        }
        let lock_sha256 = run.sources.lock().await.lock_sha256();
        Report { notes, lock_sha256, ..Report::of(entries) }.conclude("file")
    }
}

/// What the user asked about.
struct Scope {
    release: Option<Version>,
    filter: Filter,
    lock: Option<PathBuf>,
}

/// What came of some files.
#[derive(Default)]
struct Findings {
    entries: Vec<Entry>,
    /// Sidecars, sums lists and markers that are right. They get no entries.
    small_files: usize,
    /// Files that nothing spoke of.
    others: Vec<PathBuf>,
}

impl Run<'_> {
    /// The tarballs that a lock or a filter calls for, and that none of the folders has.
    async fn absentees(
        &self,
        entries: &[Entry],
        survey: &Survey,
        scope: &Scope,
    ) -> Result<Vec<Entry>> {
        let Some((root, _)) = survey.roots.first() else { return Ok(Vec::new()) };
        let mut sources = self.sources.lock().await;
        let found: BTreeSet<_> = entries.iter().filter_map(|entry| entry.release.clone()).collect();
        let named: Option<BTreeSet<_>> =
            survey.roots.iter().map(|(_, name)| name.clone()).collect();
        let releases = match (&scope.release, named) {
            (Some(release), _) => BTreeSet::from([release.clone()]),
            (None, Some(named)) if found.is_subset(&named) => named,
            _ if scope.lock.is_some() => sources.versions(&[], true).await?.into_iter().collect(),
            _ => found,
        };
        let has_any = |release| entries.iter().any(|entry| entry.release.as_ref() == Some(release));
        if scope.lock.is_none() && scope.filter.is_open() {
            return match &scope.release {
                Some(release) if !entries.is_empty() && !has_any(release) => {
                    let note = format!("it holds nothing of {release}");
                    Ok(vec![Entry::at(root).with_status(Status::Missing).with_note(note)])
                }
                _ => Ok(Vec::new()),
            };
        }

        let mut tables = Vec::new();
        for release in &releases {
            match sources.lookup(release).await {
                Ok(table) => tables.extend(table),
                // Its files have failed for the same cause.
                Err(_) if has_any(release) => {}
                Err(error) => return Err(error),
            }
        }
        if tables.is_empty() {
            return Ok(Vec::new());
        }
        let seen: BTreeSet<_> =
            entries.iter().map(|entry| (entry.release.as_ref(), entry.name.as_str())).collect();
        let mut required = scope.filter.select(tables.iter().map(|table| &**table))?;
        required
            .retain(|artifact| !seen.contains(&(Some(&artifact.release), artifact.name.as_str())));
        let hint = "`kubesum fetch` or `kubesum mirror` gets what is missing";
        let note =
            format!("it is not in {}", list(survey.roots.iter().map(|(root, _)| root.display())));
        Ok(required
            .iter()
            .map(|a| Entry::from(a).with_status(Status::Missing).with_note(&note).with_hint(hint))
            .collect())
    }
}

fn unexpected(path: PathBuf, why: &str) -> Entry {
    let entry = Entry::at(path).with_status(Status::Unexpected);
    if crate::store::is_partial(&entry.name) {
        entry.with_note("an interrupted run left it").with_hint("run that command again")
    } else {
        entry.with_note(why).with_hint("remove what does not belong there")
    }
}

fn passed_over(paths: &[PathBuf], noun: &str) -> Option<String> {
    let names = list(paths.iter().take(5).map(|path| path.display()));
    let more = if paths.len() > 5 { ", ..." } else { "" };
    (!paths.is_empty()).then(|| format!("passed over {} ({names}{more})", count(paths.len(), noun)))
}

fn nothing_to_check(paths: &[PathBuf], others: &[PathBuf]) -> Error {
    let is_unzipped = |path: &&PathBuf| {
        let name = Path::file_name(path).unwrap_or_default().to_string_lossy();
        name.starts_with("kubernetes") && name.ends_with(".tar")
    };
    let hint = match others.iter().find(is_unzipped) {
        Some(path) => {
            format!("{} was unzipped, as some browsers do; download it again", path.display())
        }
        None => "to check bare binaries or a renamed tarball, name the files themselves".to_owned(),
    };
    let (paths, others) =
        (list(paths.iter().map(|path| path.display())), count(others.len(), "other file"));
    Error::request(format!(
        "nothing to check: no kubernetes*.tar.gz is in {paths} ({others} passed over)"
    ))
    .with_hint(hint)
}
