//! Checking the files that a `SHA512SUMS` or `SHA256SUMS` list names.

use std::cmp::Reverse;
use std::io;
use std::path::Path;

use crate::catalog::sums::{self, Sum};
use crate::check::OPEN_FILES;
use crate::concurrent::{blocking, each};
use crate::error::{Error, Result};
use crate::ops::Kubesum;
use crate::ops::tarball::verified_entry;
use crate::report::{Entry, Report, Status};
use crate::text;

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
        let mut files = blocking(move || read(&owned)).await?;
        let listed = files.len();
        files.sort_by_key(|file| Reverse(file.size));
        self.checker.client.progress.plan(files.iter().map(|file| file.size));

        let checked =
            each(OPEN_FILES, files, |file| async move { (file.line, self.check_sum(file).await) });
        let mut checked = checked.await;
        checked.sort_unstable_by_key(|(line, _)| *line);
        let mut entries: Vec<_> = checked.into_iter().map(|(_, entry)| entry).collect();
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

    async fn check_sum(&self, Listed { sum, size, .. }: Listed) -> Entry {
        let mut entry = Entry::at(&sum.path);
        (entry.digest, entry.origin) = (Some(sum.digest), Some(sum.origin));
        let started = self.checker.client.progress.start(entry.name.clone(), size);
        let inspected =
            match self.checker.inspect(&sum.path, &[sum.digest.algorithm()], &started.task).await {
                Ok(inspected) => inspected,
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    let has_blank = entry.name.ends_with(char::is_whitespace);
                    entry.notes.extend(
                        has_blank.then(|| "its name in the list ends with a blank".to_owned()),
                    );
                    return entry.with_status(Status::Missing);
                }
                Err(cause) => return entry.with_error(&Error::io("read", &sum.path, &cause)),
            };
        match inspected.compare(&sum.digest).await {
            Ok(verified) => verified_entry(entry, &verified),
            Err(wrong) => {
                entry.notes.extend(wrong.appearance().map(str::to_owned));
                entry.with_status(Status::Mismatch).with_actual(&wrong.fingerprint)
            }
        }
    }
}

struct Listed {
    line: usize,
    sum: Sum,
    size: u64,
}

fn read(list: &Path) -> Result<Vec<Listed>> {
    // A list from a pipe has no folder, so its paths start where the user stands.
    let folder = list
        .parent()
        .filter(|_| list.is_file() && list != Path::new("/dev/stdin"))
        .unwrap_or(Path::new(""));
    let sums = sums::parse(&text::read(list)?, &text::name_of(list))?;
    let listed = sums.into_iter().enumerate().map(|(line, sum)| {
        let path = folder.join(&sum.path);
        Listed {
            line,
            size: path.metadata().map_or(0, |found| found.len()),
            sum: Sum { path, ..sum },
        }
    });
    Ok(listed.collect())
}
