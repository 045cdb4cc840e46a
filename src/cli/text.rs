//! Results for people: each with its causes on standard output, and then hints and totals on
//! standard error. Nothing is told on both, so the two read well when a log merges them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use console::Term;
use indexmap::{IndexMap, IndexSet};
use kubesum::{Action, Artifact, Entry, FileType, Level, Report, Reporter, Status};

use crate::args::{Format, Shown};
use crate::hints;
use crate::outcome::{Output, Result, report_of};
use crate::printable::printable;
use crate::terminal::{BAD, GOOD, Terminal, fold, print};

/// As wide as a verdict and the space after it.
const INDENT: &str = "           ";

/// Past this many, failures are printed as they come, and no longer grouped by their cause.
const MAX_KEPT: usize = 10_000;

/// Prints the lines of a very long report while it is made.
pub struct Streamed<'a> {
    terminal: &'a Terminal,
    shown: Shown,
    text: String,
    kept: usize,
    printed: Result<()>,
}

impl<'a> Streamed<'a> {
    pub fn new(terminal: &'a Terminal, shown: Shown) -> Self {
        Self { terminal, shown, text: String::new(), kept: 0, printed: Ok(()) }
    }

    /// Whether the entry is left for the end, where failures stand.
    pub fn keeps(&mut self, entry: &Entry) -> bool {
        if entry.is_failure() && self.kept < MAX_KEPT {
            self.kept += 1;
            return true;
        }
        if entry.is_failure() || self.shown != Shown::Failures {
            self.text.extend([&headline(entry), "\n"]);
            for line in &details(entry) {
                self.text.extend([INDENT, line, "\n"]);
            }
        }
        if self.text.len() > 32 << 10 {
            self.flush();
        }
        false
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush();
        self.printed
    }

    fn flush(&mut self) {
        if self.printed.is_ok() {
            self.printed = self.terminal.aside(|| print(|out| out.write_all(self.text.as_bytes())));
        }
        self.text.clear();
    }
}

pub fn render(out: &mut dyn Write, result: &Result<Output>, shown: Shown) -> io::Result<()> {
    match result {
        Ok(Output::Releases(versions)) => {
            versions.iter().try_for_each(|version| writeln!(out, "{version}"))
        }
        Ok(Output::Artifacts(artifacts)) => table(out, artifacts),
        Ok(Output::Images(images)) => {
            images.iter().try_for_each(|image| writeln!(out, "{}", image.name))
        }
        Ok(Output::PinnedImages(pins)) => {
            let lines: IndexSet<_> =
                pins.iter().map(|pin| format!("{}@sha256:{}", pin.reference, pin.digest)).collect();
            lines.iter().try_for_each(|line| writeln!(out, "{line}"))
        }
        Ok(Output::Folder(folder)) => writeln!(out, "{}", printable(&folder.to_string_lossy())),
        Ok(Output::Text(text)) => out.write_all(text.as_bytes()),
        Ok(Output::Report(_)) | Err(_) => {
            report_of(result).map_or(Ok(()), |report| lines(out, report, shown))
        }
    }
}

fn table(out: &mut dyn Write, artifacts: &[Artifact]) -> io::Result<()> {
    let widest = |width: fn(&Artifact) -> usize| artifacts.iter().map(width).max().unwrap_or(0);
    let (releases, names) = (widest(|a| a.release_name().len()), widest(|a| a.name.as_str().len()));
    artifacts.iter().try_for_each(|artifact @ Artifact { name, digest, url, .. }| {
        writeln!(
            out,
            "{:releases$}  {:names$}  {digest}  {url}",
            artifact.release_name(),
            name.as_str()
        )
    })
}

fn lines(out: &mut dyn Write, report: &Report, shown: Shown) -> io::Result<()> {
    let is_listed = |entry: &&Entry| match shown {
        Shown::All => !entry.is_failure(),
        Shown::Changes => !entry.is_failure() && entry.action != Some(Action::Kept),
        Shown::Failures => false,
    };
    for entry in report.entries.iter().filter(is_listed) {
        writeln!(out, "{}", headline(entry))?;
        entry.notes.iter().try_for_each(|note| writeln!(out, "{}", indented(&printable(note))))?;
    }
    cves(report).try_for_each(|line| writeln!(out, "{}", printable(&line)))?;
    notes(report)
        .filter(|_| shown != Shown::Failures)
        .try_for_each(|note| writeln!(out, "{}", printable(&note)))?;
    failures(report).iter().try_for_each(|line| writeln!(out, "{line}"))
}

fn indented(line: &str) -> String {
    INDENT.to_owned() + &fold(line, INDENT.len(), &Term::stdout())
}

fn headline(entry: &Entry) -> String {
    let style = if entry.is_failure() { BAD } else { GOOD };
    // Without a path, the subject is the published name, which tells all of that. So may a path.
    let subject = subject(entry);
    let tells = |text: &str| entry.path.is_none() || subject.contains(text);
    let version = entry.release.as_ref().or(entry.companion.as_ref().map(|of| &of.version));
    let release =
        release_of(entry).filter(|_| !version.is_some_and(|version| tells(&format!("{version}/"))));
    let platform = entry
        .platform
        .iter()
        .map(ToString::to_string)
        .filter(|name| !tells(name) && !tells(&name.replace('/', "-")));
    let about = release.into_iter().chain(platform);
    let action = entry.action.filter(|_| entry.status.is_some());
    let facts: Vec<_> = about
        .chain(entry.signer.map(|_| "signed".to_owned()))
        .chain(action.map(|action| action.name().to_owned()))
        .collect();
    let facts = if facts.is_empty() { String::new() } else { format!(" ({})", facts.join(", ")) };
    format!("{style}{:10}{style:#} {}{facts}", verdict(entry), printable(&subject))
}

/// Each failure with its details. Files that failed for one cause stand together above it.
fn failures(report: &Report) -> Vec<String> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for entry in report.entries.iter().filter(|entry| entry.is_failure()) {
        let own_names = [
            entry.path.as_ref().map(|path| (path.display().to_string(), "FILE")),
            release_of(entry).map(|release| (format!("{release}/{}", entry.name), "VERSION/NAME")),
        ];
        let general = |line: String| {
            own_names.iter().flatten().fold(line, |line, (own, any)| line.replace(own, any))
        };
        let cause: Vec<_> = details(entry).into_iter().map(general).collect();
        groups.entry((verdict(entry), cause)).or_default().push(entry);
    }
    let mut lines = Vec::new();
    for ((_, cause), entries) in groups {
        lines.extend(entries.iter().map(|entry| headline(entry)));
        let (lead, cause) = match entries[..] {
            [only] => (String::new(), details(only)),
            _ => (format!("each of these {}: ", entries.len()), cause),
        };
        lines.extend(cause.iter().map(|line| indented(&format!("{lead}{line}"))));
    }
    lines
}

pub fn cves(report: &Report) -> impl Iterator<Item = String> {
    report.cves.iter().flatten().map(|cve| {
        format!("{}  {:14}  fixed in {}  {}", cve.release, cve.id, cve.fixed_in, cve.title)
    })
}

pub fn notes(report: &Report) -> impl Iterator<Item = String> {
    let lock = report.lock_sha256.map(|digest| format!("the lock's SHA-256 is {digest}"));
    lock.into_iter().chain(report.notes.iter().cloned())
}

pub fn verdict(entry: &Entry) -> &'static str {
    entry.status.map(Status::name).or(entry.action.map(Action::name)).unwrap_or_default()
}

pub fn release_of(entry: &Entry) -> Option<String> {
    entry
        .release
        .as_ref()
        .map(ToString::to_string)
        .or(entry.companion.as_ref().map(ToString::to_string))
}

pub fn subject(entry: &Entry) -> String {
    let platform = entry.platform.as_ref().filter(|_| entry.file_type == FileType::Binary);
    match (&entry.path, release_of(entry).filter(|_| entry.file_type != FileType::Image)) {
        (Some(path), _) => path.display().to_string(),
        (None, Some(release)) => {
            let kind = entry.kind.map(|kind| format!("{kind}/")).unwrap_or_default();
            let within = platform.map(|platform| format!("{kind}{platform}/")).unwrap_or_default();
            format!("{release}/{within}{}", entry.name)
        }
        (None, None) => entry.name.clone(),
    }
}

/// All that is known about an entry, a line for each fact.
pub fn details(entry: &Entry) -> Vec<String> {
    let mut lines = entry.notes.clone();
    if let (Some(Status::Mismatch | Status::Unexpected), Some(actual)) =
        (entry.status, entry.actual.filter(|actual| Some(*actual) != entry.digest))
    {
        lines.extend(entry.digest.map(|digest| format!("expected  {digest}")));
        lines.push(format!("actual    {actual}"));
        lines.extend(entry.size.map(|size| format!("size      {size} bytes")));
        lines.extend(entry.url.as_ref().map(|url| format!("url       {url}")));
        lines.extend(entry.origin.as_ref().map(|origin| format!("source    {origin}")));
    }
    lines.iter().map(|line| printable(line).into_owned()).collect()
}

/// Ends a run on standard error: with why it failed and what to do, or with its totals.
pub fn conclude(result: &Result<Output>, format: Format, terminal: &Terminal) {
    match (result, report_of(result)) {
        (Ok(_), Some(report)) if report.entries.len() + report.not_kept > 0 => {
            if let Some(hint) = hints::for_uncovered(&report.uncovered) {
                terminal.hint(&hint);
            }
            terminal.message(Level::Info, &totals(report))
        }
        (Ok(_), _) => {}
        (Err(failure), Some(report)) => {
            // Standard output has told of them already, unless it is a document for a program.
            for line in failures(report).iter().filter(|_| format != Format::Text) {
                terminal.line(line);
            }
            for hint in &failure.hints {
                terminal.hint(hint);
            }
            terminal.error(&failure.message);
        }
        (Err(failure), None) => {
            terminal.error(&failure.message);
            for hint in &failure.hints {
                terminal.hint(hint);
            }
        }
    }
}

fn totals(report: &Report) -> String {
    let verified =
        report.entries.iter().filter(|entry| entry.status.is_some()).count() + report.not_kept;
    let mut actions = BTreeMap::<_, usize>::new();
    for action in report.entries.iter().filter_map(|entry| entry.action) {
        *actions.entry(action).or_default() += 1;
    }
    let actions = actions.into_iter().map(|(action, count)| match action.name() {
        name if name.starts_with("would") => format!("{name} {count}"),
        name => format!("{count} {name}"),
    });
    let parts: Vec<_> =
        (verified > 0).then(|| format!("{verified} verified")).into_iter().chain(actions).collect();
    format!("total: {}", parts.join(", "))
}
