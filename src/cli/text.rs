//! Results for people: a line for each on standard output, and causes on standard error.

use std::io::{self, Write};

use kubesum::{Action, Artifact, Entry, Level, Report, Status};

use crate::args::Format;
use crate::outcome::{Output, Result, report_of};
use crate::printable::printable;
use crate::terminal::{BAD, GOOD, Terminal};

pub fn render(out: &mut dyn Write, result: &Result<Output>, level: Level) -> io::Result<()> {
    match result {
        Ok(Output::Releases(versions)) => {
            versions.iter().try_for_each(|version| writeln!(out, "{version}"))
        }
        Ok(Output::Artifacts(artifacts)) => table(out, artifacts),
        Ok(Output::Images(images)) => {
            images.iter().try_for_each(|image| writeln!(out, "{}", image.name))
        }
        Ok(Output::Folder(folder)) => writeln!(out, "{}", printable(&folder.to_string_lossy())),
        Ok(Output::Text(text)) => out.write_all(text.as_bytes()),
        Ok(Output::Report(_)) | Err(_) => {
            report_of(result).map_or(Ok(()), |report| lines(out, report, level))
        }
    }
}

fn table(out: &mut dyn Write, artifacts: &[Artifact]) -> io::Result<()> {
    let widest = |width: fn(&Artifact) -> usize| artifacts.iter().map(width).max().unwrap_or(0);
    let (releases, names) =
        (widest(|a| a.release.to_string().len()), widest(|a| a.name.as_str().len()));
    artifacts.iter().try_for_each(|Artifact { release, name, digest, url, .. }| {
        writeln!(
            out,
            "{:releases$}  {:names$}  {digest}  {url}",
            release.to_string(),
            name.as_str()
        )
    })
}

fn lines(out: &mut dyn Write, report: &Report, level: Level) -> io::Result<()> {
    let is_quiet = level > Level::Info;
    for entry in report.entries.iter().filter(|entry| entry.is_failure() || !is_quiet) {
        let style = if entry.is_failure() { BAD } else { GOOD };
        write!(out, "{style}{:10}{style:#} {}", verdict(entry), printable(&subject(entry)))?;
        // Without a path, the subject is the published name, which tells all of that.
        let release = entry.release.iter().map(ToString::to_string);
        let about = release
            .chain(entry.platform.iter().map(ToString::to_string))
            .filter(|_| entry.path.is_some());
        let action = entry.action.filter(|_| entry.status.is_some());
        let facts: Vec<_> = about.chain(action.map(|action| action.name().to_owned())).collect();
        if facts.is_empty() {
            writeln!(out)?
        } else {
            writeln!(out, " ({})", facts.join(", "))?
        }
        for note in entry.notes.iter().filter(|_| !entry.is_failure()) {
            writeln!(out, "{:10} {}", "", printable(note))?;
        }
    }
    notes(report).filter(|_| !is_quiet).try_for_each(|note| writeln!(out, "{}", printable(&note)))
}

pub fn notes(report: &Report) -> impl Iterator<Item = String> {
    let lock = report.lock_sha256.map(|digest| format!("the lock's SHA-256 is {digest}"));
    lock.into_iter().chain(report.notes.iter().cloned())
}

pub fn verdict(entry: &Entry) -> &'static str {
    entry.status.map(Status::name).or(entry.action.map(Action::name)).unwrap_or_default()
}

pub fn subject(entry: &Entry) -> String {
    match (&entry.path, &entry.release) {
        (Some(path), _) => path.display().to_string(),
        (None, Some(release)) => format!("{release}/{}", entry.name),
        (None, None) => entry.name.clone(),
    }
}

/// All that is known about an entry, a line for each fact.
pub fn details(entry: &Entry) -> Vec<String> {
    let mut lines = entry.notes.clone();
    if let (Some(Status::Mismatch | Status::Unexpected), Some(actual)) =
        (entry.status, entry.actual)
    {
        lines.extend(entry.digest.map(|digest| format!("expected  {digest}")));
        lines.push(format!("actual    {actual}"));
        lines.extend(entry.size.map(|size| format!("size      {size} bytes")));
        lines.extend(entry.url.as_ref().map(|url| format!("url       {url}")));
        lines.extend(entry.origin.as_ref().map(|origin| format!("source    {origin}")));
    }
    lines.iter().map(|line| printable(line).into_owned()).collect()
}

/// Says on standard error why a run failed, with each hint once.
pub fn explain(result: &Result<Output>, format: Format, terminal: &Terminal) {
    let Err(error) = result else { return };
    for entry in
        error.report().iter().flat_map(|report| &report.entries).filter(|entry| entry.is_failure())
    {
        let details = details(entry);
        if !details.is_empty() || format != Format::Text {
            terminal.line(&format!(
                "{BAD}{}:{BAD:#} {}",
                verdict(entry),
                printable(&subject(entry))
            ));
        }
        details.iter().for_each(|line| terminal.line(&format!("  {line}")));
    }
    terminal.error(&error.message);
    error.hints.iter().for_each(|hint| terminal.hint(hint));
}
