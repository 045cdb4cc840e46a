//! The threads that hash, and the two ways to hand them a stream.
//!
//! A worker reads a *pulled* stream itself, into a buffer that stays in its core's cache. A *fed*
//! stream gets its bytes through a [`Pipe`], and takes no lane while it has none.

use std::io::{self, Read};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once};
use std::time::Instant;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use super::lanes::MAX_LANES;
use super::schedule::{Schedule, Turn};
use super::stream::{SLICE, Stream, hash_one_slice_each};
use super::{Backend, Hasher};
use crate::buffer::Aligned;
use crate::concurrent::lock;

/// Chunks that may wait in a pipe, so that the worker need not wait for the feeder.
const PIPE_DEPTH: usize = 4;

/// Hashing threads, started at first use and ended on drop.
pub struct Pool {
    shared: Arc<Shared>,
    workers: usize,
    start: Once,
}

struct Shared {
    backend: Backend,
    schedule: Mutex<Schedule>,
    wake: Condvar,
}

impl Pool {
    /// A pool of `workers` threads.
    pub fn new(backend: Backend, workers: usize) -> Self {
        let schedule = Mutex::new(Schedule::new(backend, workers));
        let shared = Arc::new(Shared { backend, schedule, wake: Condvar::new() });
        Self { shared, workers, start: Once::new() }
    }

    /// Adds all of each reader to its hasher, and returns both. Sizes only guide the order of work.
    ///
    /// Handing over many small streams at once spares the threads from waking each other for each.
    pub async fn read<R: Read + Send + 'static>(
        &self,
        streams: impl IntoIterator<Item = (Hasher, R, u64)>,
    ) -> Vec<io::Result<(Hasher, R)>> {
        let pulled = streams.into_iter().map(|(hasher, reader, remaining)| {
            let (done, answer) = oneshot::channel();
            (Stream::pulled(hasher, reader, remaining, done), answer)
        });
        let (pulled, answers): (Vec<_>, Vec<_>) = pulled.unzip();
        self.add(pulled);
        // The last is likely to end last, and then the others need no waiting for.
        let mut results = Vec::with_capacity(answers.len());
        for answer in answers.into_iter().rev() {
            results.push(answer.await.expect("a worker answers for every stream"));
        }
        results.reverse();
        results
    }

    /// Opens a pipe that adds whatever it is fed to `hasher`.
    pub fn pipe(&self, hasher: Hasher) -> Pipe {
        let (sender, chunks) = mpsc::channel(PIPE_DEPTH);
        let (done, result) = oneshot::channel();
        self.add(vec![Stream::fed(hasher, chunks, done)]);
        Pipe { sender, wake_on_close: Waker(self.shared.clone()), result }
    }

    fn add(&self, streams: Vec<Stream>) {
        self.start.call_once(|| {
            for worker in 0..self.workers {
                let shared = self.shared.clone();
                std::thread::spawn(move || shared.work(worker));
            }
        });
        self.shared.schedule().add(streams);
        self.shared.wake.notify_all();
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.schedule().closed = true;
        self.shared.wake.notify_all();
    }
}

/// The feeding end of a stream.
pub struct Pipe {
    sender: mpsc::Sender<(Bytes, Instant)>,
    // Declared after `sender`, so that a worker wakes to a closed channel.
    wake_on_close: Waker,
    result: oneshot::Receiver<Hasher>,
}

impl Pipe {
    /// Queues `chunk`, waiting while the queue is full.
    pub async fn feed(&self, chunk: Bytes) {
        if let Ok(place) = self.sender.reserve().await {
            place.send((chunk, Instant::now()));
            // Otherwise an earlier chunk is still waiting, and its wake-up serves for both.
            if self.sender.capacity() + 1 >= PIPE_DEPTH {
                self.wake_on_close.wake();
            }
        }
    }

    /// The hasher, once it has taken in every chunk. `None` if the pool was dropped first.
    pub async fn finish(self) -> Option<Hasher> {
        drop(self.sender);
        drop(self.wake_on_close);
        self.result.await.ok()
    }
}

struct Waker(Arc<Shared>);

impl Waker {
    fn wake(&self) {
        // With the lock taken, no worker is between looking for work and going to sleep.
        drop(self.0.schedule());
        self.0.wake.notify_one();
    }
}

impl Drop for Waker {
    fn drop(&mut self) {
        self.wake();
    }
}

impl Shared {
    fn schedule(&self) -> MutexGuard<'_, Schedule> {
        lock(&self.schedule)
    }

    fn work(&self, worker: usize) {
        let mut buffers = Aligned::zeroed(SLICE * MAX_LANES);
        let mut streams = Vec::new();
        while let Some(turn) = self.exchange(worker, streams) {
            streams = hash_one_slice_each(self.backend, turn, &mut buffers);
        }
    }

    /// Gives back unfinished streams and waits for the next turn. `None` when the pool is dropped.
    fn exchange(&self, worker: usize, unfinished: Vec<Stream>) -> Option<Vec<Stream>> {
        let mut schedule = self.schedule();
        schedule.add(unfinished);
        while !schedule.closed {
            let turn = schedule.turn(worker);
            schedule = match turn {
                Turn::Hash(streams) => {
                    if schedule.has_work() {
                        self.wake.notify_all();
                    }
                    return Some(streams);
                }
                Turn::Sleep(None) => self.wake.wait(schedule).ok()?,
                Turn::Sleep(Some(due)) => {
                    let time = due.saturating_duration_since(Instant::now());
                    self.wake.wait_timeout(schedule, time).ok()?.0
                }
            };
        }
        None
    }
}
