//! Checking the files that a `SHA512SUMS` or `SHA256SUMS` list names.

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};

use crate::catalog::sums::{self, Sum};
use crate::check::{Inspected, OPEN_FILES};
use crate::concurrent::{blocking, cores, each};
use crate::error::{Error, Result};
use crate::hash::{Digest, Hasher};
use crate::ops::Kubesum;
use crate::ops::tarball::verified_entry;
use crate::report::{Entry, Report, Status};
use crate::text;

/// Files that go to the hashing threads together.
const BATCH: usize = 32;

/// What [`Kubesum::verify_sums`] makes of a listed file that does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absent {
    /// A failure.
    Fail,
    /// Nothing, as long as some other file is checked.
    Ignore,
}

impl Kubesum {
    /// Verifies the files in a list as `sha512sum` or `sha256sum` writes it, or `-` for standard
    /// input. Paths are relative to the list, and a malformed line is an error.
    pub async fn verify_sums(&self, list: &Path, absent: Absent) -> Result<Report> {
        let owned = list.to_owned();
        let mut entries = blocking(move || read(&owned)).await?;
        let listed = entries.len();
        let mut largest_first: Vec<_> = entries.iter_mut().collect();
        largest_first.sort_by_cached_key(|entry| Reverse(entry.size));
        self.checker
            .client
            .progress
            .plan(largest_first.iter().map(|entry| entry.size.unwrap_or(0)));
        let batches = largest_first.chunks_mut(BATCH).collect();
        each(OPEN_FILES / BATCH, batches, |batch| self.check_sums(batch)).await;

        entries.retain(|entry| absent == Absent::Fail || entry.status != Some(Status::Missing));
        if entries.is_empty() {
            let what =
                if listed == 0 { "lists no file" } else { "lists only files that do not exist" };
            return Err(Error::request(format!(
                "nothing to check: {} {what}",
                text::name_of(list)
            )));
        }
        let ignored = listed - entries.len();
        let notes =
            (ignored > 0).then(|| format!("ignored {}", text::count(ignored, "missing file")));
        Report { notes: notes.into_iter().collect(), ..Report::of(entries) }.conclude("file")
    }

    async fn check_sums(&self, batch: &mut [&mut Entry]) {
        let start = |entry: &Entry| {
            self.checker.client.progress.start(entry.name.clone(), entry.size.unwrap_or(0))
        };
        let started: Vec<_> = batch.iter().map(|entry| start(entry)).collect();
        let files = batch.iter().zip(&started).map(|(entry, started)| {
            let (path, digest) = path_and_digest(entry);
            (path, Hasher::new(&[digest.algorithm()]), &started.task)
        });
        let inspected = self.checker.inspect_many(files.collect()).await;
        for (entry, inspected) in batch.iter_mut().zip(inspected) {
            **entry = judge(std::mem::take(*entry), inspected).await;
        }
    }
}

async fn judge(mut entry: Entry, inspected: io::Result<Inspected>) -> Entry {
    let (path, digest) = path_and_digest(&entry);
    match inspected {
        Ok(inspected) => match inspected.compare(&digest).await {
            Ok(verified) => verified_entry(entry, &verified),
            Err(wrong) => {
                entry.notes.extend(wrong.appearance().map(str::to_owned));
                entry.with_status(Status::Mismatch).with_actual(&wrong.fingerprint)
            }
        },
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => entry
            .with_status(Status::Missing)
            .with_hint("paths are relative to the list; --ignore-missing passes over absent files"),
        Err(cause) => {
            let error = Error::io("read", path, &cause);
            entry.with_error(&error)
        }
    }
}

fn path_and_digest(entry: &Entry) -> (&Path, Digest) {
    entry.path.as_deref().zip(entry.digest).expect("every line has both")
}

/// An entry for each line, with the size of its file.
fn read(list: &Path) -> Result<Vec<Entry>> {
    // A list from a pipe has no folder, so its paths start where the user stands.
    let is_piped = !list.is_file() || list == Path::new("/dev/stdin");
    let folder = list.parent().filter(|_| !is_piped).unwrap_or(Path::new(""));
    let sums = sums::parse(&text::read(list)?, &text::name_of(list))?;
    let to_entry = |Sum { path, digest, origin }| {
        let mut entry = Entry::at(without_stray_blanks(folder.join(path)));
        (entry.digest, entry.origin) = (Some(digest), Some(origin));
        entry
    };
    let mut entries: Vec<_> = sums.into_iter().map(to_entry).collect();

    let share = entries.len().div_ceil(cores()).max(1000);
    std::thread::scope(|scope| {
        for entries in entries.chunks_mut(share) {
            scope.spawn(|| {
                for entry in entries {
                    entry.size = path_and_digest(entry).0.metadata().ok().map(|found| found.len());
                }
            });
        }
    });
    Ok(entries)
}

/// Blanks at the end belong to the name, unless no file has them: then an editor added them.
fn without_stray_blanks(path: PathBuf) -> PathBuf {
    match path.to_str().map(str::trim_ascii_end) {
        Some(trimmed) if trimmed != path.as_os_str() && !path.exists() => trimmed.into(),
        _ => path,
    }
}
