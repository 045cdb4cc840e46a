//! Checking the files that a `SHA512SUMS` or `SHA256SUMS` list names.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;

use crate::catalog::Catalog;
use crate::catalog::sums::{self, Sum, SumsReader};
use crate::cause::{self, Cause, IoContext};
use crate::check::{Checker, Glimpse, Sample};
use crate::concurrent::{blocking, cores, each};
use crate::error::{Result, Tally};
use crate::judge::{self, Content, Expected, Place, Seen};
use crate::layout::subject_of;
use crate::ops::Kubesum;
use crate::report::{Entry, Reason, Report, Status};
use crate::store::{name_of, open_twice};
use crate::text::count;

/// Some five million lines.
const MAX_LIST: u64 = 1 << 30;
/// Lines that one thread takes at a time.
const BATCH: usize = 256;
/// Batches under way. Small files go on for this long while a large one holds up the order.
const WINDOW: usize = 128;

/// More would only contend for the table of open files, and take memory.
const MAX_THREADS: usize = 16;

struct Lines(Box<dyn Iterator<Item = cause::Result<Sum>> + Send>);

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
        self.stream_sums(list, absent, |_| true).await
    }

    /// Does the same, and shows each entry to `keep`, in the order of the list. The report holds
    /// only those that it accepts, so a list of any length can be checked in little memory.
    pub async fn stream_sums(
        &self,
        list: &Path,
        absent: Absent,
        mut keep: impl FnMut(&Entry) -> bool,
    ) -> Result<Report> {
        let owned = list.to_owned();
        let batches = stream::unfold(blocking(move || open(&owned)).await?, |mut lines| {
            blocking(move || {
                match lines.0.by_ref().take(BATCH).collect::<cause::Result<Vec<_>>>() {
                    Ok(batch) if batch.is_empty() => None,
                    batch => Some((batch, lines)),
                }
            })
        });
        // One more than cores, so that none idles between two batches.
        let threads = &Semaphore::new(
            (cores() + 1).min(MAX_THREADS).min(self.checker.client.shares.tarballs),
        );
        let mut checked =
            std::pin::pin!(batches.map(|batch| self.check_batch(batch, threads)).buffered(WINDOW));

        let (mut report, mut tally, mut ignored) = (Report::default(), Tally::default(), 0);
        while let Some(entries) = checked.next().await {
            for entry in entries? {
                if absent == Absent::Ignore && entry.status == Some(Status::Missing) {
                    ignored += 1;
                } else {
                    tally.add(&entry);
                    if keep(&entry) {
                        report.entries.push(entry);
                    }
                }
            }
        }
        if tally.total == 0 {
            return Err(Cause::NothingListed { name: name_of(list), is_empty: ignored == 0 }.into());
        }
        report.not_kept = tally.total - report.entries.len();
        if ignored > 0 {
            report.notes.push(format!("ignored {}", count(ignored, "missing file")));
        }
        tally.conclude(report, "file")
    }

    async fn check_batch(
        &self,
        batch: cause::Result<Vec<Sum>>,
        threads: &Semaphore,
    ) -> cause::Result<Vec<Entry>> {
        let (batch, checker, turn) = (batch?, self.checker.clone(), threads.acquire().await);
        let (mut entries, large) = blocking(move || check_small(&checker, batch)).await;
        drop(turn);

        let progress = &self.checker.client.progress;
        progress.plan(large.iter().map(|(.., size)| *size));
        let checked = each(BATCH, large, |(index, line, size)| async move {
            let started = progress.start(line.path.display().to_string(), size);
            let hashed = match self
                .checker
                .inspect(&line.path, &[line.digest.algorithm()], &started.task)
                .await
            {
                Ok(inspected) if inspected.fingerprint.matches(&line.digest) => {
                    Ok(inspected.fingerprint.into())
                }
                Ok(inspected) => Ok(inspected.sample().await),
                Err(error) => Err(error),
            };
            (index, judge(line, hashed))
        });
        for (index, entry) in checked.await {
            entries[index] = entry;
        }
        Ok(entries)
    }
}

/// An entry for each line, and the index, line and size of those that are only stand-ins. Blocks.
fn check_small(checker: &Checker, mut batch: Vec<Sum>) -> (Vec<Entry>, Vec<(usize, Sum, u64)>) {
    for line in &mut batch {
        trim_stray_blanks(&mut line.path);
    }
    let glimpses =
        checker.hash_small(&Vec::from_iter(batch.iter().map(|line| (&*line.path, line.digest))));
    let mut large = Vec::new();
    let entries =
        batch.into_iter().zip(glimpses).enumerate().map(|(index, (line, glimpse))| match glimpse {
            Ok(Glimpse::Large(size)) => {
                large.push((index, line, size));
                Entry::default()
            }
            Ok(Glimpse::Hashed(sample)) => judge(line, Ok(sample)),
            Err(error) => judge(line, Err(error)),
        });
    (entries.collect(), large)
}

fn judge(Sum { path, digest, origin }: Sum, hashed: io::Result<Sample>) -> Entry {
    let seen = match hashed {
        Ok(sample) => Seen::Hashed(sample),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Seen::Absent,
        Err(error) => Seen::Unreadable(Cause::io("read", &path, error)),
    };
    let expected =
        Expected::new(Content::Listed { digest, origin }, Place::Flat).due(Reason::NotWhereListed);
    judge::entry(Some(&path), &expected, &seen.into(), &Catalog::default())
}

/// Reads the list through once, so that nothing is called verified by one that is malformed.
/// Blocks.
fn open(list: &Path) -> cause::Result<Lines> {
    let (mut file, name) = (open_twice(list, MAX_LIST)?, name_of(list));
    let mut start = Vec::new();
    file.rewind()
        .and_then(|()| file.by_ref().take(sums::MAX_BARE).read_to_end(&mut start))
        .cannot("read", list)?;
    let lines = match list.file_name().and_then(|name| subject_of(name.as_ref())) {
        Some(subject) if start.len() < sums::MAX_BARE as usize => {
            Lines(Box::new(sums::parse_or_bare(&start, &name, &subject)?.into_iter().map(Ok)))
        }
        _ => {
            file.rewind().cannot("read", list)?;
            SumsReader::new(&mut file, &name).try_for_each(|line| line.map(drop))?;
            file.rewind().cannot("read", list)?;
            Lines(Box::new(SumsReader::new(file, &name)))
        }
    };
    // A list from a pipe has no folder, so its paths start where the user stands.
    let is_piped = !list.is_file() || list == Path::new("/dev/stdin");
    let folder = list.parent().filter(|_| !is_piped).unwrap_or(Path::new("")).to_owned();
    Ok(Lines(Box::new(
        lines.0.map(move |line| line.map(|line| Sum { path: folder.join(line.path), ..line })),
    )))
}

/// Blanks at the end belong to the name, unless no file has them: then an editor added them.
fn trim_stray_blanks(path: &mut PathBuf) {
    match path.to_str().map(str::trim_ascii_end) {
        Some(trimmed) if trimmed != path.as_os_str() && !path.exists() => *path = trimmed.into(),
        _ => {}
    }
}
