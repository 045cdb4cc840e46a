//! How the library tells its caller what is going on.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Receives progress and remarks. Every method does nothing by default, and must be quick.
pub trait Reporter: Send + Sync {
    /// This many more files are to be worked on, with about this many bytes in all.
    fn planned(&self, _files: usize, _bytes: u64) {}
    /// Work on a file began. Keep the task and read it whenever you draw.
    fn started(&self, _task: &Arc<Task>) {}
    /// That work ended, well or not.
    fn finished(&self, _task: &Arc<Task>) {}
    /// A remark, such as a retry.
    fn message(&self, _level: Level, _text: &str) {}
}

/// How much a remark matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Level {
    /// For finding faults: each request, for example.
    Detail,
    /// Ordinary progress.
    Info,
    /// Something that the user should see even when all ends well.
    Warning,
}

/// The work on one file.
#[derive(Debug)]
pub struct Task {
    name: String,
    planned: u64,
    size: AtomicU64,
    position: AtomicU64,
    resumed_at: AtomicU64,
}

impl Task {
    /// The file's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The bytes that [`Reporter::planned`] counted for this file.
    pub fn planned(&self) -> u64 {
        self.planned
    }

    /// The file's size: a guess until the server has said.
    pub fn size(&self) -> u64 {
        self.size.load(Relaxed).max(self.position())
    }

    /// Bytes done. It goes back when a download starts again.
    pub fn position(&self) -> u64 {
        self.position.load(Relaxed)
    }

    /// The part of the position that was there before the current download began.
    pub fn resumed_at(&self) -> u64 {
        self.resumed_at.load(Relaxed)
    }

    pub(crate) fn resume_at(&self, position: u64) {
        self.resumed_at.store(position, Relaxed);
        self.set_position(position);
    }

    pub(crate) fn set_size(&self, size: u64) {
        self.size.store(size, Relaxed);
    }

    pub(crate) fn set_position(&self, position: u64) {
        self.position.store(position, Relaxed);
    }

    pub(crate) fn advance(&self, bytes: usize) {
        self.position.fetch_add(bytes as u64, Relaxed);
    }

    fn new(name: String, planned: u64) -> Arc<Self> {
        Arc::new(Self {
            name,
            planned,
            size: planned.into(),
            position: 0.into(),
            resumed_at: 0.into(),
        })
    }
}

/// The caller's reporter, if there is one.
#[derive(Clone, Default)]
pub(crate) struct Progress(pub Option<Arc<dyn Reporter>>);

impl Progress {
    pub fn plan(&self, sizes: impl IntoIterator<Item = u64>) {
        if let Some(reporter) = &self.0 {
            let add = |(files, bytes): (usize, u64), size| (files + 1, bytes.saturating_add(size));
            let (files, bytes) = sizes.into_iter().fold((0, 0), add);
            reporter.planned(files, bytes);
        }
    }

    /// Starts a task that [`Self::plan`] counted with `planned` bytes.
    pub fn start(&self, name: String, planned: u64) -> Started {
        let task = Task::new(name, planned);
        if let Some(reporter) = &self.0 {
            reporter.started(&task);
        }
        Started { task, progress: self.clone() }
    }

    pub fn say(&self, level: Level, text: impl AsRef<str>) {
        if let Some(reporter) = &self.0 {
            reporter.message(level, text.as_ref());
        }
    }
}

/// A task that finishes when this is dropped.
pub(crate) struct Started {
    pub task: Arc<Task>,
    progress: Progress,
}

impl Drop for Started {
    fn drop(&mut self) {
        if let Some(reporter) = &self.progress.0 {
            reporter.finished(&self.task);
        }
    }
}
