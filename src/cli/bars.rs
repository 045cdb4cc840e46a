//! Progress: bars on a terminal, and a line now and then in a log.
//!
//! One thread looks at the tasks a few times a second, so that drawing costs the same for 3 files
//! and for 30,000.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use console::Term;
use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};
use kubesum::Task;

use crate::printable::printable;
use crate::signals::Interruption;

const REDRAW: Duration = Duration::from_millis(100);
const LOG_EVERY: Duration = Duration::from_secs(10);
const MAX_BARS: usize = 8;

#[derive(Clone, Default)]
pub struct Totals {
    files: usize,
    finished_files: usize,
    /// What was planned for the files that have not started.
    waiting_bytes: u64,
    finished_bytes: u64,
    finished_resumed_bytes: u64,
    active: Vec<Arc<Task>>,
}

impl Totals {
    pub fn plan(&mut self, files: usize, bytes: u64) {
        self.files += files;
        self.waiting_bytes = self.waiting_bytes.saturating_add(bytes);
    }

    pub fn start(&mut self, task: &Arc<Task>) {
        self.waiting_bytes = self.waiting_bytes.saturating_sub(task.planned());
        self.active.push(task.clone());
    }

    pub fn finish(&mut self, task: &Arc<Task>) {
        if let Some(index) = self.active.iter().position(|active| Arc::ptr_eq(active, task)) {
            self.active.remove(index);
            self.finished_files += 1;
            self.finished_bytes += task.position();
            self.finished_resumed_bytes += task.resumed_at();
        }
    }

    /// Bytes done, and bytes in all.
    fn bytes(&self) -> (u64, u64) {
        let start = (self.finished_bytes, self.finished_bytes.saturating_add(self.waiting_bytes));
        self.active.iter().fold(start, |(done, all), task| {
            (done + task.position(), all.saturating_add(task.size()))
        })
    }
}

pub struct Bars {
    totals: Arc<Mutex<Totals>>,
    screen: MultiProgress,
    thread: Mutex<Option<Drawer>>,
}

struct Drawer {
    stop: mpsc::Sender<Option<Interruption>>,
    thread: JoinHandle<()>,
}

impl Bars {
    pub fn start() -> Self {
        let (totals, screen) = (Arc::<Mutex<Totals>>::default(), MultiProgress::new());
        let (stop, stopped) = mpsc::channel();
        let is_terminal = io::stderr().is_terminal() && !screen.is_hidden();
        let (shared, mut drawing) = (totals.clone(), Drawing::new(screen.clone()));
        let thread = std::thread::spawn(move || {
            let pause = if is_terminal { REDRAW } else { LOG_EVERY };
            let ending = loop {
                match stopped.recv_timeout(pause) {
                    Err(RecvTimeoutError::Timeout) => {}
                    ending => break ending.ok().flatten(),
                }
                let totals = lock(&shared).clone();
                if is_terminal { drawing.draw(&totals) } else { log(&totals) }
            };
            drawing.clear(ending);
        });
        Self { totals, screen, thread: Mutex::new(Some(Drawer { stop, thread })) }
    }

    pub fn totals(&self) -> MutexGuard<'_, Totals> {
        lock(&self.totals)
    }

    /// Takes the bars off the screen while `write` runs.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        self.screen.suspend(write)
    }

    pub fn stop(&self, cause: Option<Interruption>) {
        if let Some(Drawer { stop, thread }) = lock(&self.thread).take() {
            let _ = stop.send(cause);
            let _ = thread.join();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn log(totals: &Totals) {
    let ((done, all), Totals { files, finished_files, .. }) = (totals.bytes(), totals);
    let (done, all) = (HumanBytes(done), HumanBytes(all));
    let _ = writeln!(io::stderr(), "{finished_files} of {files} files, {done} of about {all}");
}

struct Drawing {
    screen: MultiProgress,
    total: Option<ProgressBar>,
    resumed_bytes: u64,
    files: Vec<(Arc<Task>, ProgressBar)>,
}

impl Drawing {
    fn new(screen: MultiProgress) -> Self {
        Self { screen, total: None, resumed_bytes: 0, files: Vec::new() }
    }

    fn draw(&mut self, totals: &Totals) {
        let (rows, columns) = Term::stderr().size();
        let style = BarStyle::for_width(columns.into());
        let total = self.total.get_or_insert_with(|| self.screen.add(ProgressBar::no_length()));

        self.files.retain(|(task, bar)| {
            let is_active = totals.active.iter().any(|active| Arc::ptr_eq(active, task));
            if !is_active {
                self.screen.remove(bar);
            }
            is_active
        });
        // Files that only wait for a connection get no bar, unless nothing else is to be shown.
        let room = MAX_BARS.min(usize::from(rows).saturating_sub(3));
        for task in totals
            .active
            .iter()
            .filter(|task| task.position() > task.resumed_at() || totals.active.len() == 1)
        {
            if self.files.len() < room
                && !self.files.iter().any(|(shown, _)| Arc::ptr_eq(shown, task))
            {
                self.files.push((
                    task.clone(),
                    self.screen.insert_before(total, ProgressBar::no_length()),
                ));
            }
        }

        for (task, bar) in &self.files {
            style.show(bar, task.name(), task.position(), task.size());
        }
        let (done, all) = totals.bytes();
        style.show(
            total,
            &format!("total, {}/{} files", totals.finished_files, totals.files),
            done,
            all,
        );
        // A resumed file makes the total jump, which says nothing about the rate.
        let resumed = totals
            .active
            .iter()
            .fold(totals.finished_resumed_bytes, |sum, task| sum + task.resumed_at());
        if std::mem::replace(&mut self.resumed_bytes, resumed) != resumed {
            total.reset_eta();
        }
    }

    fn clear(&self, cause: Option<Interruption>) {
        // The last bar fills its line, so the terminal's echo of Ctrl-C has moved the cursor down.
        if cause == Some(Interruption::CtrlC) && self.total.is_some() && cfg!(unix) {
            let _ = Term::stderr().clear_line().and_then(|()| Term::stderr().move_cursor_up(1));
        }
        for bar in self.files.iter().map(|(_, bar)| bar).chain(&self.total) {
            self.screen.remove(bar);
        }
        let _ = self.screen.clear();
    }
}

struct BarStyle {
    name_width: usize,
    style: ProgressStyle,
}

impl BarStyle {
    fn for_width(columns: usize) -> Self {
        let (name_width, amounts) = match columns {
            100.. => (48, "{bytes:>10} of {total_bytes:<10}"),
            _ => (columns.saturating_sub(32).clamp(10, 36), "{percent:>3}%"),
        };
        let template = format!("{{msg}} {{wide_bar}} {amounts} {{bytes_per_sec:>12}} {{eta:>3}}");
        let style = ProgressStyle::with_template(&template).expect("the template is valid");
        Self { name_width, style: style.progress_chars("#>-") }
    }

    fn show(&self, bar: &ProgressBar, name: &str, done: u64, all: u64) {
        let is_new = bar.length().is_none();
        bar.set_style(self.style.clone());
        bar.update(|state| {
            state.set_len(all);
            state.set_pos(done);
        });
        // What was resumed, or done before the first look, says nothing about the rate.
        if is_new {
            bar.reset_eta();
        }
        bar.set_message(self.fit(&printable(name)));
    }

    /// The end of a name tells files apart, so the start is what gets cut.
    fn fit(&self, name: &str) -> String {
        let width = self.name_width;
        let short = name.replace("kubernetes-", "").replace(".tar.gz", "");
        let name = if name.chars().count() <= width { name } else { &short };
        let kept: String = name.chars().skip(name.chars().count().saturating_sub(width)).collect();
        format!("{kept:width$}")
    }
}
