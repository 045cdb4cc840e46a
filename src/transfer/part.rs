//! One try at one byte range, in a task of its own.
//!
//! Whatever the server answers, a part hands on only bytes that continue from its start.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Response, StatusCode};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::content_range::ContentRange;
use super::health::Health;
use super::request::{Payload, header_text, is_framed};
use super::{Client, Fault};
use crate::buffer::{Buffer, CHUNK};
use crate::location::Address;
use crate::progress::Task;

/// On a slow link, a chunk goes on unfinished after this long, so that a kill loses little.
const FLUSH_AFTER: Duration = Duration::from_millis(100);

/// What all parts of one download share.
pub(super) struct Target {
    pub client: Arc<Client>,
    pub address: Address,
    pub health: Arc<Health>,
    pub task: Arc<Task>,
    pub max_size: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Ask {
    /// The whole file, of which the bytes before the part's start are dropped.
    Whole,
    /// A range up to this end, whose bytes are wanted at once. The whole file will do too.
    Next(u64),
    /// The same, asked for without its end. Some servers refuse one that lies past the file's.
    Open(u64),
    /// A range up to this end, kept in memory until its turn comes.
    Ahead(u64),
}

pub(super) enum Piece {
    /// Comes first. `size` is that of the file.
    Opened {
        size: Option<u64>,
        ranged: bool,
    },
    Data(Bytes),
    /// Comes last. Without framing, a dropped connection looks just like this.
    End {
        framed: bool,
    },
    Failed(Fault),
}

pub(super) struct Part {
    pub ask: Ask,
    pieces: mpsc::Receiver<Piece>,
    task: JoinHandle<()>,
}

impl Part {
    pub(super) fn start(target: &Arc<Target>, start: u64, ask: Ask) -> Self {
        let chunks = match ask {
            Ask::Ahead(end) => (end - start) as usize / CHUNK + 4,
            Ask::Whole | Ask::Next(_) | Ask::Open(_) => 2,
        };
        let (sender, pieces) = mpsc::channel(chunks);
        let target = target.clone();
        let task = tokio::spawn(async move {
            let buffer = target.client.buffers.take(start);
            let mut receiver =
                Receiver { target, sender, position: start, buffer, flushed: Instant::now() };
            let last = receiver.receive(ask).await.unwrap_or_else(Piece::Failed);
            receiver.flush().await;
            receiver.send(last).await;
        });
        Self { ask, pieces, task }
    }

    pub(super) async fn next(&mut self) -> Piece {
        let lost = || Piece::Failed(Fault::Refused("the download's task ended early".to_owned()));
        self.pieces.recv().await.unwrap_or_else(lost)
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Receiver {
    target: Arc<Target>,
    sender: mpsc::Sender<Piece>,
    /// The file's next byte that is wanted.
    position: u64,
    buffer: Buffer,
    flushed: Instant,
}

impl Receiver {
    async fn receive(&mut self, ask: Ask) -> Result<Piece, Fault> {
        let (mut response, claimed) = self.request(ask).await?;
        let length = response.content_length();
        let size = claimed.map_or(length, |range| range.size);
        let max_size = self.target.max_size;
        Fault::check_size(size.unwrap_or(0), max_size)?;
        self.send(Piece::Opened { size, ranged: claimed.is_some() }).await;

        let end = match (ask, claimed) {
            (Ask::Next(end) | Ask::Open(end) | Ask::Ahead(end), Some(range)) => end.min(range.end),
            (_, Some(range)) => range.end,
            (_, None) => u64::MAX,
        };
        let mut offset = claimed.map_or(0, |range| range.start);
        // Reading to the very end of the body lets the connection be used again.
        while let Some(mut frame) = self.next_frame(&mut response).await? {
            let frame_start = offset;
            offset += frame.len() as u64;
            Fault::check_size(offset, max_size)?;
            frame.truncate(end.saturating_sub(frame_start).min(frame.len() as u64) as usize);
            let known = self.position.saturating_sub(frame_start).min(frame.len() as u64) as usize;
            if let Some(throttle) = &self.target.client.throttle {
                throttle.pay_for(known).await;
            }
            frame.advance(known);
            self.take(frame).await;
            if offset > end {
                break;
            }
        }
        if claimed.is_some() && self.position < end {
            return Err(Fault::Connection("the reply ended before its range did".to_owned()));
        }
        Ok(Piece::End { framed: is_framed(&response) })
    }

    /// The reply, and the range that it holds if that is not the whole file.
    async fn request(&self, ask: Ask) -> Result<(Response, Option<ContentRange>), Fault> {
        let mut headers = HeaderMap::new();
        let last = match ask {
            Ask::Next(end) | Ask::Ahead(end) => Some((end - 1).to_string()),
            Ask::Open(_) => Some(String::new()),
            Ask::Whole => None,
        };
        if let Some(last) = last {
            let range = HeaderValue::try_from(format!("bytes={}-{last}", self.position));
            headers.insert(header::RANGE, range.expect("digits are valid in a header"));
        }
        let Target { client, address, .. } = &*self.target;
        let response = client.get(address, headers, Payload::File).await?;
        match (response.status(), ask) {
            (StatusCode::OK, Ask::Ahead(_)) => Err(Fault::WrongRange),
            (StatusCode::OK, _) => Ok((response, None)),
            (StatusCode::PARTIAL_CONTENT, _) => {
                let range = header_text(&response, header::CONTENT_RANGE)
                    .and_then(ContentRange::parse)
                    .filter(|range| (range.start..range.end).contains(&self.position))
                    .filter(|range| {
                        response.content_length().is_none_or(|n| n == range.end - range.start)
                    });
                Ok((response, Some(range.ok_or(Fault::WrongRange)?)))
            }
            (status, _) => Err(Fault::Status { code: status.as_u16(), retry_after: None }),
        }
    }

    async fn next_frame(&mut self, response: &mut Response) -> Result<Option<Bytes>, Fault> {
        let target = self.target.clone();
        let mut frame = std::pin::pin!(target.client.unless_stalled(response.chunk()));
        if !self.buffer.is_empty() {
            let due = self.flushed + FLUSH_AFTER;
            if let Ok(frame) = tokio::time::timeout_at(due.into(), &mut frame).await {
                return frame;
            }
            self.flush_if_awaited().await;
        }
        frame.await
    }

    async fn take(&mut self, mut frame: Bytes) {
        let target = self.target.clone();
        let throttle = target.client.throttle.as_ref();
        while !frame.is_empty() {
            let step = throttle.map_or(usize::MAX, |throttle| throttle.step());
            let taken = self.buffer.extend(&frame[..step.min(frame.len())]);
            frame.advance(taken);
            self.position += taken as u64;
            target.task.advance(taken);
            target.health.delivered(taken);
            if let Some(throttle) = throttle {
                throttle.pay_for(taken).await;
            }
            if self.buffer.is_full() {
                self.flush().await;
            } else if self.flushed.elapsed() > FLUSH_AFTER {
                self.flush_if_awaited().await;
            }
        }
    }

    /// Unfinished chunks would only waste memory in the queue of a part whose turn is to come.
    async fn flush_if_awaited(&mut self) {
        if self.sender.capacity() == self.sender.max_capacity() {
            self.flush().await;
        }
        self.flushed = Instant::now();
    }

    async fn flush(&mut self) {
        if !self.buffer.is_empty() {
            let next = self.target.client.buffers.take(self.position);
            let chunk = mem::replace(&mut self.buffer, next).freeze();
            self.send(Piece::Data(chunk)).await;
        }
        self.flushed = Instant::now();
    }

    /// If nobody listens any more, this task is about to be aborted.
    async fn send(&self, piece: Piece) {
        let _ = self.sender.send(piece).await;
    }
}
