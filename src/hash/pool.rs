//! The threads that hash, and the two ways to hand them a stream.
//!
//! A worker reads a *pulled* stream itself, into a buffer that stays in its core's cache. A *fed*
//! stream gets its bytes through a [`Pipe`], and takes no lane while it has none.

use std::io::{self, Read};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::time::Instant;

use bytes::{Buf, Bytes};
use tokio::sync::{mpsc, oneshot};

use super::schedule::{Schedule, Turn};
use super::{Backend, Hasher};

/// What a stream gets at one turn. Eight of these fit a core's second-level cache.
const SLICE: usize = 64 * 1024;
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
            let source = Box::new(Reading { reader, done });
            (Stream::Pulled(Pulled { hasher, remaining, source }), answer)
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
        self.add(vec![Stream::Fed(Fed { hasher, chunks, current: None, done })]);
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
        self.schedule.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self, worker: usize) {
        let mut buffers = vec![0; SLICE * self.backend.lanes];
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

/// One turn. Returns the streams that have more to come.
fn hash_one_slice_each(backend: Backend, mut turn: Vec<Stream>, buffers: &mut [u8]) -> Vec<Stream> {
    let mut lengths = Vec::with_capacity(turn.len());
    let slices = turn.iter_mut().zip(buffers.chunks_mut(SLICE)).map(|(stream, buffer)| {
        let (hasher, slice) = stream.next_slice(buffer);
        let bytes = *slice.as_ref().unwrap_or(&&[][..]);
        lengths.push(slice.map(<[u8]>::len));
        (hasher, bytes)
    });
    Hasher::update_many(backend, slices);
    turn.into_iter().zip(lengths).filter_map(|(stream, length)| stream.advance(length)).collect()
}

pub(super) enum Stream {
    Pulled(Pulled),
    Fed(Fed),
}

impl Stream {
    fn next_slice<'a>(
        &'a mut self,
        buffer: &'a mut [u8],
    ) -> (&'a mut Hasher, io::Result<&'a [u8]>) {
        match self {
            Self::Pulled(Pulled { hasher, source, .. }) => {
                (hasher, source.fill(buffer).map(|length| &buffer[..length]))
            }
            Self::Fed(Fed { hasher, current, .. }) => {
                let chunk = current.as_ref().map_or(&[][..], |(chunk, _)| chunk);
                (hasher, Ok(&chunk[..chunk.len().min(SLICE)]))
            }
        }
    }

    fn advance(self, hashed: io::Result<usize>) -> Option<Self> {
        match (self, hashed) {
            (Self::Pulled(stream), _) if stream.source.is_abandoned() => None,
            (Self::Pulled(mut stream), Ok(SLICE)) => {
                stream.remaining = stream.remaining.saturating_sub(SLICE as u64);
                Some(Self::Pulled(stream))
            }
            (Self::Pulled(stream), end) => {
                stream.source.finish(end.map(|_| stream.hasher));
                None
            }
            (Self::Fed(mut stream), _) => {
                stream.current.take_if(|(chunk, _)| {
                    chunk.advance(chunk.len().min(SLICE));
                    chunk.is_empty()
                });
                Some(Self::Fed(stream))
            }
        }
    }
}

pub(super) struct Pulled {
    hasher: Hasher,
    pub(super) remaining: u64,
    source: Box<dyn Source>,
}

/// A [`Reading`] of any type of reader.
trait Source: Send {
    /// Fills `buffer`, or as much of it as the stream has left.
    fn fill(&mut self, buffer: &mut [u8]) -> io::Result<usize>;
    fn is_abandoned(&self) -> bool;
    fn finish(self: Box<Self>, result: io::Result<Hasher>);
}

struct Reading<R> {
    reader: R,
    done: oneshot::Sender<io::Result<(Hasher, R)>>,
}

impl<R: Read + Send> Source for Reading<R> {
    fn fill(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        crate::buffer::fill(&mut self.reader, buffer)
    }

    fn is_abandoned(&self) -> bool {
        self.done.is_closed()
    }

    fn finish(self: Box<Self>, result: io::Result<Hasher>) {
        let Self { reader, done } = *self;
        let _ = done.send(result.map(|hasher| (hasher, reader)));
    }
}

pub(super) struct Fed {
    hasher: Hasher,
    chunks: mpsc::Receiver<(Bytes, Instant)>,
    /// What is left of the oldest chunk, and when it came.
    current: Option<(Bytes, Instant)>,
    done: oneshot::Sender<Hasher>,
}

impl Fed {
    pub(super) fn waiting_since(&self) -> Option<Instant> {
        self.current.as_ref().map(|(_, since)| *since)
    }

    /// Takes the next chunk if one has come. `None` once the stream has ended.
    pub(super) fn poll(mut self) -> Option<Self> {
        if self.current.is_none() {
            match self.chunks.try_recv() {
                Ok(chunk) => self.current = Some(chunk),
                Err(mpsc::error::TryRecvError::Empty) => {}
                Err(mpsc::error::TryRecvError::Disconnected) => {
                    let _ = self.done.send(self.hasher);
                    return None;
                }
            }
        }
        Some(self)
    }
}
