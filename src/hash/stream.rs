//! A stream that is being hashed, a slice at each turn.

use std::io::{self, Read};
use std::time::Instant;

use bytes::{Buf, Bytes};
use tokio::sync::{mpsc, oneshot};

use super::{Backend, Hasher};

/// What a stream gets at one turn. Eight to sixteen of these fit a core's second-level cache.
pub(super) const SLICE: usize = 64 * 1024;

/// One turn. Returns the streams that have more to come.
pub(super) fn hash_one_slice_each(
    backend: Backend,
    mut turn: Vec<Stream>,
    buffers: &mut [u8],
) -> Vec<Stream> {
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
    pub(super) fn pulled<R: Read + Send + 'static>(
        hasher: Hasher,
        reader: R,
        remaining: u64,
        done: oneshot::Sender<io::Result<(Hasher, R)>>,
    ) -> Self {
        Self::Pulled(Pulled { hasher, remaining, source: Box::new(Reading { reader, done }) })
    }

    pub(super) fn fed(
        hasher: Hasher,
        chunks: mpsc::Receiver<(Bytes, Instant)>,
        done: oneshot::Sender<Hasher>,
    ) -> Self {
        Self::Fed(Fed { hasher, chunks, current: None, done })
    }

    pub(super) fn hasher(&self) -> &Hasher {
        match self {
            Self::Pulled(Pulled { hasher, .. }) | Self::Fed(Fed { hasher, .. }) => hasher,
        }
    }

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
