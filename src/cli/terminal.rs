//! Standard output and standard error. Neither may panic when closed, or pass on control codes.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use clap::builder::styling::{AnsiColor, Style};
use kubesum::{Error, ErrorKind, Level, Reporter, Task};

use crate::bars::Bars;
use crate::signals::Interruption;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
const NOTABLE: Style = AnsiColor::Yellow.on_default().bold();

/// Writes to standard output. Styles are dropped unless it is a terminal that wants them.
pub fn print(render: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut stdout = io::BufWriter::with_capacity(64 << 10, anstream::stdout().lock());
    render(&mut stdout).and_then(|()| stdout.flush()).map_err(|cause: io::Error| {
        Error::new(ErrorKind::Unavailable, format!("cannot write to standard output: {cause}"))
    })
}

/// Spells out whatever could move the cursor, start a line or turn the text around.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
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
        self.bars.get().inspect(|bars| bars.stop(cause));
    }

    /// `line` must be printable already.
    pub fn line(&self, line: &str) {
        let write = || drop(anstream::stderr().write_all(format!("{line}\n").as_bytes()));
        match self.bars.get() {
            Some(bars) => bars.suspend(write),
            None => write(),
        }
    }

    pub fn error(&self, error: &Error) {
        self.line(&format!("{BAD}error:{BAD:#} {}", printable(&error.to_string())));
        error.hint().inspect(|hint| self.hint(hint));
    }

    pub fn hint(&self, hint: &str) {
        self.line(&format!("{NOTABLE}hint:{NOTABLE:#} {}", printable(hint)));
    }
}

impl Reporter for Terminal {
    fn planned(&self, files: usize, bytes: u64) {
        if self.level <= Level::Info && files > 0 {
            self.bars.get_or_init(Bars::start).tally().plan(files, bytes);
        }
    }

    fn started(&self, task: &Arc<Task>) {
        self.bars.get().inspect(|bars| bars.tally().start(task));
    }

    fn finished(&self, task: &Arc<Task>) {
        self.bars.get().inspect(|bars| bars.tally().finish(task));
    }

    fn message(&self, level: Level, text: &str) {
        match level {
            _ if level < self.level => {}
            Level::Warning => {
                self.line(&format!("{NOTABLE}warning:{NOTABLE:#} {}", printable(text)))
            }
            Level::Info | Level::Detail => self.line(&printable(text)),
        }
    }
}
