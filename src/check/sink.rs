//! Writing and hashing one stream at the same time.
//!
//! Each chunk goes to a thread that writes it, and to a lane for each algorithm.

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Checker;
use crate::cause::{Cause, Result};
use crate::concurrent::join;
use crate::hash::{Hasher, Pipe};
use crate::store::Partial;

const QUEUE: usize = 4;

pub struct Sink {
    lanes: Vec<Pipe>,
    chunks: mpsc::Sender<Bytes>,
    writer: JoinHandle<Result<Partial>>,
}

impl Checker {
    /// Appends to `partial`, of which `hasher` has seen all so far.
    pub fn sink(&self, mut partial: Partial, hasher: Hasher) -> Sink {
        let lanes = hasher.split().map(|half| self.pool.pipe(half)).collect();
        let (chunks, mut queue) = mpsc::channel::<Bytes>(QUEUE);
        let writer = tokio::task::spawn_blocking(move || {
            while let Some(chunk) = queue.blocking_recv() {
                partial.append(&chunk)?;
            }
            Ok(partial)
        });
        Sink { lanes, chunks, writer }
    }
}

impl Sink {
    /// Says whether to go on. If not, [`Self::finish`] has the cause.
    pub async fn push(&self, chunk: Bytes) -> bool {
        for lane in &self.lanes {
            lane.feed(chunk.clone()).await;
        }
        self.chunks.send(chunk).await.is_ok()
    }

    /// The file and its hasher, once both have every chunk.
    pub async fn finish(self) -> Result<(Partial, Hasher)> {
        drop(self.chunks);
        let halves = join_all(self.lanes.into_iter().map(Pipe::finish)).await;
        let hasher = halves
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .and_then(|halves| halves.into_iter().reduce(Hasher::join));
        Ok((join(self.writer).await?, hasher.ok_or(Cause::Stopped)?))
    }
}
