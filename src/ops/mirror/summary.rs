//! Summing up the release folders once their files are placed. Blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::fill::Placed;
use crate::error::Result;
use crate::hash::{Algorithm, Fingerprint};
use crate::ops::layout;
use crate::release::Version;
use crate::report::{Entry, Report};
use crate::store::{self, Sweep};

/// Writes the sums lists, and clears away what dead runs left.
pub(super) fn summarise(root: &Path, mut placed: Vec<Placed>) -> (Report, BTreeSet<Version>) {
    placed
        .sort_by(|a, b| (&a.entry.release, &a.entry.path).cmp(&(&b.entry.release, &b.entry.path)));
    let mut touched = placed.iter().any(|file| file.touched);
    let (mut complete, mut failures) = (BTreeSet::new(), Vec::new());
    for files in placed.chunk_by(|a, b| a.entry.release == b.entry.release) {
        let Some(release) = &files[0].entry.release else { continue };
        let folder = layout::release_folder(root, release);
        match write_sums(&folder, files) {
            Ok(written) => touched |= written,
            Err(error) => {
                failures.push(Entry::at(&folder).with_error(&error));
                continue;
            }
        }
        if !files.iter().any(|file| file.entry.is_failure()) {
            let paths = files.iter().filter_map(|file| file.entry.path.as_deref());
            let folders: BTreeSet<_> = paths.map(store::folder_of).collect();
            folders.into_iter().for_each(|folder| store::sweep(folder, Sweep::Alone, |_| true));
            complete.insert(release.clone());
        }
    }
    let mut report =
        Report::of(placed.into_iter().map(|file| file.entry).chain(failures).collect());
    report.changed |= touched;
    (report, complete)
}

/// What an installer would trip over, although the run has done all that it was asked to.
pub(super) fn warnings(root: &Path, report: &Report, complete: &BTreeSet<Version>) -> Vec<String> {
    let placed: BTreeSet<_> =
        report.entries.iter().filter_map(|entry| entry.path.clone()).collect();
    let bin = |release| layout::release_folder(root, release).join(layout::BIN);
    let walk = |release| walkdir::WalkDir::new(bin(release)).follow_root_links(false);
    let files =
        complete.iter().flat_map(walk).flatten().filter(|entry| !entry.file_type().is_dir());
    let strays = files
        .map(walkdir::DirEntry::into_path)
        .filter(|path| !placed.contains(&layout::subject_of(path).unwrap_or_else(|| path.clone())));
    let mut warnings: Vec<_> =
        strays.map(|path| format!("{} is from no verified tarball", path.display())).collect();
    if let Some(newest) = complete.iter().rfind(|release| release.is_final())
        && !bin(newest).exists()
        && complete.iter().any(|release| bin(release).exists())
    {
        warnings.push(format!(
            "the markers name {newest}, which has no binaries until a run without --no-binaries"
        ));
    }
    warnings
}

fn write_sums(folder: &Path, files: &[Placed]) -> Result<bool> {
    let present = files.iter().filter_map(|file| {
        let relative = file.entry.path.as_ref()?.strip_prefix(folder).ok()?;
        let names: Vec<_> = relative.iter().map(|name| name.to_string_lossy()).collect();
        Some((names.join("/"), file.fingerprint.as_ref()?))
    });
    let present: BTreeMap<_, _> = present.collect();
    let mut written = false;
    for algorithm in Algorithm::ALL.into_iter().filter(|_| !present.is_empty()) {
        let line = |(name, file): (&String, &&Fingerprint)| {
            Some(format!("{}  {name}\n", file.digest(algorithm)?))
        };
        let text: String = present.iter().filter_map(line).collect();
        written |=
            store::write_if_different(&layout::sums_list(folder, algorithm), text.as_bytes())?;
    }
    Ok(written)
}
