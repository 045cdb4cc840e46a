//! The `kubesum` command: flags in, one library call, a rendering and an exit code out.

mod addresses;
mod args;
mod bars;
mod brief;
mod hints;
mod json;
mod junit;
mod outcome;
mod printable;
mod run;
mod serve;
mod settings;
mod signals;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod static_glibc;
mod terminal;
mod text;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use kubesum::{ErrorKind, Level, ParseError};
use tokio::runtime::{Builder, Runtime};

use args::{Command, Format, Invocation, Shown};
use outcome::{Failure, Output};
use printable::printable;
use signals::{INTERRUPTED, Interruption};
use terminal::Terminal;

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        static_glibc::load_no_modules();
    }
    if let Err(failure) = addresses::refuse_misplaced() {
        return refuse(failure, None);
    }
    let invocation = match args::parse() {
        Ok(invocation) => invocation,
        Err(usage) => return usage_error(&usage),
    };
    let (format, level) = (invocation.command.format(), invocation.level());
    let shown = invocation.shown();
    let terminal = Arc::new(Terminal::new(level));
    let result = execute(&invocation, &terminal);
    terminal.stop_progress(result.as_ref().err().copied());

    let is_interrupted = result.is_err();
    let result = result.unwrap_or_else(|_| {
        Err(Failure::unavailable("interrupted").with_hint("run it again to resume"))
    });
    let printed = terminal::print(|out| render(out, &result, format, shown));
    text::conclude(&result, format, &terminal);
    if let Err(error) = &printed {
        terminal.error(&error.message);
    }
    let worst = [result.err(), printed.err()].iter().flatten().map(|failure| failure.kind).max();
    ExitCode::from(if is_interrupted { INTERRUPTED } else { worst.map_or(0, exit_code) })
}

fn execute(
    invocation: &Invocation,
    terminal: &Arc<Terminal>,
) -> Result<outcome::Result<Output>, Interruption> {
    let runtime = match runtime_for(&invocation.command) {
        Ok(runtime) => runtime,
        Err(cause) => {
            return Ok(Err(Failure::unavailable(format!("cannot start: {cause}"))));
        }
    };
    let interruption = signals::watch();
    let result = runtime.block_on(async {
        // For a server, a signal is the usual end.
        if matches!(invocation.command, Command::Serve(_)) {
            let stop = async {
                if interruption.await.is_err() {
                    std::future::pending().await
                }
            };
            return Ok(run::run(invocation, terminal.clone(), stop).await);
        }
        tokio::select! {
            result = run::run(invocation, terminal.clone(), std::future::pending()) => Ok(result),
            Ok(signal) = interruption => Err(signal),
        }
    });
    // Writers get a moment to tidy up. A thread that waits for standard input would never end.
    runtime.shutdown_timeout(Duration::from_secs(2));
    result
}

fn runtime_for(command: &Command) -> io::Result<Runtime> {
    if !command.is_heavy() {
        return Builder::new_current_thread().enable_all().build();
    }
    // The async threads only move bytes from sockets, and a few keep up with any network.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    Builder::new_multi_thread().worker_threads(threads).enable_all().build()
}

fn render(
    out: &mut dyn Write,
    result: &outcome::Result<Output>,
    format: Format,
    shown: Shown,
) -> io::Result<()> {
    match format {
        Format::Json => json::render(out, result),
        Format::Junit => junit::render(out, result),
        Format::Text | Format::Sums => text::render(out, result, shown),
    }
}

fn exit_code(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::Verification => 1,
        ErrorKind::Request => 2,
        _ => 3,
    }
}

/// Also prints `--help` and `--version`, which clap treats as errors.
fn usage_error(usage: &clap::Error) -> ExitCode {
    if !usage.use_stderr() {
        let printed = terminal::print(|out| write!(out, "{}", usage.render().ansi()));
        return printed
            .map_or(ExitCode::from(exit_code(ErrorKind::Unavailable)), |()| ExitCode::SUCCESS);
    }
    if let Some(vendor @ ParseError::VendorBuild { .. }) =
        usage.source().and_then(|source| source.downcast_ref())
    {
        return refuse(vendor.clone().into(), None);
    }
    let message = usage.render().to_string();
    let words = message.split_inclusive(char::is_whitespace);
    let message: String = words
        .map(|word| if word.contains("://") { kubesum::redact(word) } else { word.to_owned() })
        .collect();
    let paragraph: Vec<_> =
        message.lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    refuse(Failure::usage(paragraph.join(" ").trim_start_matches("error: ")), Some(&message))
}

/// Ends a run whose flags could not be parsed, in clap's `own_words` if there are any.
fn refuse(failure: Failure, own_words: Option<&str>) -> ExitCode {
    let result = Err(failure);
    let format = args::format_despite_errors();
    let terminal = Terminal::new(Level::Info);
    let _ = terminal::print(|out| render(out, &result, format, Shown::All));
    match own_words {
        Some(message) => message.lines().for_each(|line| terminal.line(&printable(line))),
        None => text::conclude(&result, format, &terminal),
    }
    ExitCode::from(exit_code(ErrorKind::Request))
}
