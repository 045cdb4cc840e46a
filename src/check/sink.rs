//! Writing and hashing one stream at the same time.
//!
//! Each chunk goes both to a lane, for SHA-512, and to a thread that writes it. That thread does
//! SHA-256 too, which lanes do not help and which would hold up the other streams in them.

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Checker;
use crate::cause::{Cause, Result};
use crate::concurrent::join;
use crate::hash::{Hasher, Pipe};
use crate::store::Partial;

const QUEUE: usize = 4;

pub struct Sink {
    lane: Option<Pipe>,
    chunks: mpsc::Sender<Bytes>,
    writer: JoinHandle<Result<(Partial, Hasher)>>,
}

impl Checker {
    /// Appends to `partial`, of which `hasher` has seen all so far.
    pub fn sink(&self, mut partial: Partial, mut hasher: Hasher) -> Sink {
        let lane = hasher.split_off_sha512().map(|half| self.pool.pipe(half));
        let (chunks, mut queue) = mpsc::channel::<Bytes>(QUEUE);
        let writer = tokio::task::spawn_blocking(move || {
            while let Some(chunk) = queue.blocking_recv() {
                hasher.update(&chunk);
                partial.append(&chunk)?;
            }
            Ok((partial, hasher))
        });
        Sink { lane, chunks, writer }
    }
}

impl Sink {
    /// Says whether to go on. If not, [`Self::finish`] has the cause.
    pub async fn push(&self, chunk: Bytes) -> bool {
        if let Some(lane) = &self.lane {
            lane.feed(chunk.clone()).await;
        }
        self.chunks.send(chunk).await.is_ok()
    }

    /// The file and its hasher, once both have every chunk.
    pub async fn finish(self) -> Result<(Partial, Hasher)> {
        drop(self.chunks);
        let half = match self.lane {
            Some(lane) => Some(lane.finish().await.ok_or(Cause::Stopped)?),
            None => None,
        };
        let (partial, mut hasher) = join(self.writer).await?;
        half.into_iter().for_each(|half| hasher.rejoin(half));
        Ok((partial, hasher))
    }
}
