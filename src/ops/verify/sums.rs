//! Checking the files that a `SHA512SUMS` or `SHA256SUMS` list names.

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};

use crate::catalog::Catalog;
use crate::catalog::sums::{self, Sum};
use crate::cause::{self, Cause};
use crate::concurrent::{blocking, cores, each};
use crate::error::{Result, conclude};
use crate::hash::Hasher;
use crate::judge::{self, Content, Expected, Place, Seen};
use crate::layout::subject_of;
use crate::ops::Kubesum;
use crate::report::{Entry, Reason, Report, Status};
use crate::store::{name_of, read_named};
use crate::text::count;

/// Files go to the hashing threads in batches, this many of which are under way at once.
const BATCHES: usize = 4;

/// What [`Kubesum::verify_sums`] makes of a listed file that does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Absent {
    /// A failure.
    Fail,
    /// Nothing, as long as some other file is checked.
    Ignore,
}

impl Kubesum {
    /// Verifies the files in a list as `sha512sum` or `sha256sum` writes it, or `-` for standard
    /// input. Paths are relative to the list, and a malformed line is an error. `NAME.sha256`
    /// and `NAME.sha512` may hold just the digest of `NAME`.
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
        let batches = largest_first
            .chunks_mut(self.checker.client.shares.hashed_files.div_ceil(BATCHES))
            .collect();
        each(BATCHES, batches, |batch| self.check_sums(batch)).await;

        entries.retain(|entry| absent == Absent::Fail || entry.status != Some(Status::Missing));
        if entries.is_empty() {
            return Err(Cause::NothingListed { name: name_of(list), is_empty: listed == 0 }.into());
        }
        let ignored = listed - entries.len();
        let notes = (ignored > 0).then(|| format!("ignored {}", count(ignored, "missing file")));
        conclude(Report { notes: notes.into_iter().collect(), ..Report::of(entries) }, "file")
    }

    /// Each line becomes its verdict in place, since a list can be very long.
    async fn check_sums(&self, batch: &mut [&mut Entry]) {
        let start = |line: &Entry| {
            self.checker.client.progress.start(line.name.clone(), line.size.unwrap_or(0))
        };
        let started: Vec<_> = batch.iter().map(|line| start(line)).collect();
        let lines = batch
            .iter_mut()
            .filter_map(|line| Some((line.path.take()?, line.digest?, line.origin.take()?)));
        let lines: Vec<_> = lines.collect();
        let files = lines.iter().zip(&started).map(|((path, digest, _), started)| {
            (&**path, Hasher::new(&[digest.algorithm()]), &started.task)
        });
        let inspected = self.checker.inspect_many(files.collect()).await;

        let catalog = Catalog::default();
        for ((entry, (path, digest, origin)), inspected) in
            batch.iter_mut().zip(lines).zip(inspected)
        {
            let seen = match inspected {
                Ok(inspected) if inspected.fingerprint.matches(&digest) => {
                    Seen::Hashed(inspected.fingerprint.into())
                }
                Ok(inspected) => Seen::Hashed(inspected.sample().await),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Seen::Absent,
                Err(error) => Seen::Unreadable(Cause::io("read", &path, error)),
            };
            let expected = Expected::new(Content::Listed { digest, origin }, Place::Flat)
                .due(Reason::NotWhereListed);
            **entry = judge::entry(Some(&path), &expected, &seen.into(), &catalog);
        }
    }
}

/// An entry for each line, with the size of its file.
fn read(list: &Path) -> cause::Result<Vec<Entry>> {
    // A list from a pipe has no folder, so its paths start where the user stands.
    let is_piped = !list.is_file() || list == Path::new("/dev/stdin");
    let folder = list.parent().filter(|_| !is_piped).unwrap_or(Path::new(""));
    let (bytes, name) = (read_named(list)?, name_of(list));
    let sums = match list.file_name().and_then(|name| subject_of(name.as_ref())) {
        Some(subject) => sums::parse_or_bare(&bytes, &name, &subject)?,
        None => sums::parse(&bytes, &name)?,
    };
    let to_entry = |Sum { path, digest, origin }| Entry {
        digest: Some(digest),
        origin: Some(origin),
        ..Entry::at(without_stray_blanks(folder.join(path)))
    };
    let mut entries: Vec<_> = sums.into_iter().map(to_entry).collect();

    let share = entries.len().div_ceil(cores()).max(1000);
    let measure = |entry: &mut Entry| {
        entry.size = entry.path.as_ref().and_then(|path| Some(path.metadata().ok()?.len()))
    };
    std::thread::scope(|scope| {
        for entries in entries.chunks_mut(share) {
            scope.spawn(|| entries.iter_mut().for_each(measure));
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
