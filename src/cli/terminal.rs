//! Standard output and standard error. Neither may panic when closed, or pass on control codes.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use clap::builder::styling::{AnsiColor, Style};
use console::{Term, measure_text_width};
use kubesum::{Level, Reporter, Task};

use crate::bars::Bars;
use crate::outcome::{Failure, Result};
use crate::printable::printable;
use crate::signals::Interruption;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
const NOTABLE: Style = AnsiColor::Yellow.on_default().bold();

/// Writes to standard output. Styles are dropped unless it is a terminal that wants them.
pub fn print(render: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = io::BufWriter::with_capacity(64 << 10, anstream::stdout().lock());
    render(&mut stdout).and_then(|()| stdout.flush()).map_err(|cause: io::Error| {
        Failure::unavailable(format!("cannot write to standard output: {cause}"))
    })
}

/// Breaks `text`, which stands after `indent` columns, between words. A log or a pipe gets it
/// whole.
pub fn fold(text: &str, indent: usize, screen: &Term) -> String {
    screen
        .size_checked()
        .map_or(text.to_owned(), |(_, columns)| fold_at(text, indent, columns.into()))
}

fn fold_at(text: &str, indent: usize, columns: usize) -> String {
    let (mut folded, mut column) = (String::new(), indent);
    for word in text.split_inclusive(' ') {
        // One that fits no line, such as a digest, may as well begin on this one.
        let width = measure_text_width(word.trim_end());
        if column + width > columns && indent + width <= columns {
            folded = format!("{}\n{:indent$}", folded.trim_end(), "");
            column = indent;
        }
        folded += word;
        column += measure_text_width(word);
    }
    folded
}

/// Standard error, shared between messages and progress.
pub struct Terminal {
    level: Level,
    bars: OnceLock<Bars>,
}

impl Terminal {
    pub fn new(level: Level) -> Self {
        Self { level, bars: OnceLock::new() }
    }

    pub fn stop_progress(&self, cause: Option<Interruption>) {
        if let Some(bars) = self.bars.get() {
            bars.stop(cause);
        }
    }

    /// `line` must be printable already.
    pub fn line(&self, line: &str) {
        self.aside(|| drop(anstream::stderr().write_all(format!("{line}\n").as_bytes())));
    }

    /// Takes the bars away while something is written.
    pub fn aside<T>(&self, write: impl FnOnce() -> T) -> T {
        match self.bars.get() {
            Some(bars) => bars.suspend(write),
            None => write(),
        }
    }

    pub fn error(&self, message: &str) {
        self.labelled(BAD, "error:", message);
    }

    pub fn hint(&self, hint: &str) {
        self.labelled(NOTABLE, "hint:", hint);
    }

    fn labelled(&self, style: Style, label: &str, text: &str) {
        self.line(&format!(
            "{style}{label}{style:#} {}",
            fold(&printable(text), label.len() + 1, &Term::stderr())
        ));
    }
}

impl Reporter for Terminal {
    fn planned(&self, files: usize, bytes: u64) {
        if self.level <= Level::Info && files > 0 {
            self.bars.get_or_init(Bars::start).totals().plan(files, bytes);
        }
    }

    fn started(&self, task: &Arc<Task>) {
        if let Some(bars) = self.bars.get() {
            bars.totals().start(task);
        }
    }

    fn finished(&self, task: &Arc<Task>) {
        if let Some(bars) = self.bars.get() {
            bars.totals().finish(task);
        }
    }

    fn message(&self, level: Level, text: &str) {
        match level {
            _ if level < self.level => {}
            Level::Warning => self.labelled(NOTABLE, "warning:", text),
            _ => self.line(&printable(text)),
        }
    }
}

#[test]
fn text_is_folded_between_words_and_under_its_label() {
    for (text, folded) in [
        ("fits the row", "fits the row"),
        ("one more than fits", "one more\n    than fits"),
        ("got 0123456789abcdef so", "got 0123456789abcdef\n    so"),
        ("全角の文字 は広い", "全角の文字\n    は広い"),
    ] {
        assert_eq!(fold_at(text, 4, 16), folded);
    }
}
