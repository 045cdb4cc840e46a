//! One file over one or more connections, handed on in order.
//!
//! The window holds the part being read and those fetched ahead of it. Each has a connection of
//! its own until it is read, so the limit on connections bounds the memory of all downloads too.
//! The first connection is queued for; the others are taken only when no file waits for them.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::OwnedSemaphorePermit;

use super::health::REAL_PROGRESS;
use super::part::{Ask, Part, Piece, Target};
use super::retry::Retry;
use super::{Client, Fault};
use crate::buffer::ALIGNMENT;
use crate::location::Address;
use crate::progress::Task;

/// Memory for ranges that wait their turn, over all connections. Longer ranges pay fewer round
/// trips.
const WINDOW: u64 = 48 << 20;
const SHORTEST_RANGE: u64 = 1 << 20;
const LONGEST_RANGE: u64 = 6 << 20;
/// What a download asks for when it has no ranges ahead. It looks for spare connections after each.
const LONE_RANGE: u64 = 64 << 20;

/// Whether a download may ask for ranges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ranges {
    Allowed,
    /// Ask only to resume, and on one connection.
    OnlyToResume,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Support {
    Unknown,
    Honoured,
    /// The server sends the whole file. Asking does no harm, and another try may reach another.
    Ignored,
    Broken,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    NotYet,
    /// The connection closed, and nothing says whether that was meant.
    Doubtful,
    Certain,
}

pub struct Download {
    target: Arc<Target>,
    /// The next byte to hand on.
    offset: u64,
    size: Option<u64>,
    end: End,
    /// Where the last doubtful end was.
    doubted_at: Option<u64>,
    /// Where the last request that was not ahead began.
    asked_at: u64,
    /// It answered 416 to a range that may have ended past the file.
    refuses_long_ranges: bool,
    support: Support,
    ranges: Ranges,
    /// The most parts at once. It shrinks when the server turns some away, and slowly grows back.
    width: usize,
    /// Parts that went well since the width last changed.
    good_parts: usize,
    range_length: Option<u64>,
    window: VecDeque<Part>,
    /// Whether the first part was answered with a range, if it was answered yet.
    ranged_reply: Option<bool>,
    connections: Vec<OwnedSemaphorePermit>,
    retry: Retry,
}

impl Download {
    pub(super) fn new(
        client: &Arc<Client>,
        address: &Address,
        offset: u64,
        ranges: Ranges,
        max_size: u64,
        task: &Arc<Task>,
    ) -> Self {
        let retry = Retry::new(client, address);
        let (client, address, task) = (client.clone(), address.clone(), task.clone());
        Self {
            offset,
            size: None,
            end: End::NotYet,
            doubted_at: None,
            asked_at: offset,
            refuses_long_ranges: false,
            support: Support::Unknown,
            ranges,
            width: if ranges == Ranges::Allowed { client.network.connections } else { 1 },
            good_parts: 0,
            range_length: None,
            window: VecDeque::new(),
            ranged_reply: None,
            connections: Vec::new(),
            target: Arc::new(Target {
                client,
                address,
                health: retry.health.clone(),
                task,
                max_size,
            }),
            retry,
        }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, Fault> {
        while self.end == End::NotYet {
            self.fill_window().await;
            match self.window[0].next().await {
                Piece::Opened { size, ranged } => self.opened(size, ranged)?,
                Piece::Data(chunk) => {
                    self.offset += chunk.len() as u64;
                    self.retry.progressed(chunk.len());
                    return Ok(Some(chunk));
                }
                Piece::End { framed } => self.part_ended(framed).await?,
                Piece::Failed(fault) => self.part_failed(fault).await?,
            }
        }
        self.window.clear();
        self.connections.clear();
        Ok(None)
    }

    /// Reopens a doubtful end, unless asking again at this very byte already brought nothing.
    pub(super) fn doubt_the_end(&mut self) -> bool {
        let again = self.end == End::Doubtful && self.doubted_at != Some(self.offset);
        if again {
            (self.end, self.doubted_at) = (End::NotYet, Some(self.offset));
        }
        again
    }

    async fn fill_window(&mut self) {
        let pool = self.target.client.connections.clone();
        if self.connections.is_empty() {
            self.connections.extend(pool.clone().acquire_owned().await);
        }
        if self.window.is_empty() {
            let spare = self.width > 1 && pool.available_permits() > 0;
            // Those ahead keep their connections until this one ends, so it is no longer than they.
            let shared = longest_range(self.target.client.network.connections as u64);
            // A file that is known to be small looks sooner, or the largest would end up alone.
            let lone = (self.target.max_size / 8).clamp(shared, LONE_RANGE);
            let length = if spare { self.range_length.unwrap_or(shared) } else { lone };
            self.start_first(aligned(self.offset + length));
        }
        while let Some(range) = self.next_range_ahead()
            && let Ok(connection) = pool.clone().try_acquire_owned()
        {
            self.connections.push(connection);
            self.window.push_back(Part::start(&self.target, range.0, Ask::Ahead(range.1)));
        }
    }

    fn start_first(&mut self, end: u64) {
        let plain = self.support == Support::Broken
            || (self.ranges == Ranges::OnlyToResume && self.offset == 0);
        let ask = match self.size {
            _ if plain => Ask::Whole,
            Some(size) => Ask::Next(end.min(size)),
            None if self.offset > 0 || self.refuses_long_ranges => Ask::Open(end),
            None => Ask::Next(end),
        };
        self.asked_at = self.offset;
        self.window.push_front(Part::start(&self.target, self.offset, ask));
    }

    fn next_range_ahead(&mut self) -> Option<(u64, u64)> {
        let size = self.size.filter(|_| self.support == Support::Honoured)?;
        let (Ask::Next(start) | Ask::Open(start) | Ask::Ahead(start)) = self.window.back()?.ask
        else {
            return None;
        };
        if self.window.len() >= self.width || start >= size {
            return None;
        }
        let connections = self.target.client.network.connections as u64;
        let length = *self.range_length.get_or_insert(range_length(size - start, connections));
        Some((start, aligned(start + length).min(size)))
    }

    fn opened(&mut self, size: Option<u64>, ranged: bool) -> Result<(), Fault> {
        if let Some(size) = size {
            if self.size.replace(size).is_some_and(|earlier| earlier != size) {
                return Err(Fault::Changed);
            }
            self.target.task.set_size(size);
        }
        self.ranged_reply = Some(ranged);
        if self.support != Support::Broken {
            self.support = if ranged { Support::Honoured } else { Support::Ignored };
        }
        if !ranged {
            self.window[0].ask = Ask::Whole;
            self.drop_parts_ahead();
        }
        Ok(())
    }

    async fn part_ended(&mut self, framed: bool) -> Result<(), Fault> {
        let gained = self.offset - self.asked_at;
        let is_cut_short = match self.window[0].ask {
            Ask::Next(end) | Ask::Open(end) | Ask::Ahead(end) => self.offset < end,
            Ask::Whole => self.doubted_at.is_some() && gained > 0,
        };
        self.good_parts += 1;
        if self.good_parts >= 2 * self.width && self.ranges == Ranges::Allowed {
            (self.width, self.good_parts) =
                ((self.width + 1).min(self.target.client.network.connections), 0);
        }
        if self.ranged_reply == Some(false) {
            let is_whole = framed || self.size == Some(self.offset);
            self.end = if is_whole { End::Certain } else { End::Doubtful };
        }
        let is_over = self.end == End::Certain || self.size.is_some_and(|size| self.offset >= size);
        if is_cut_short && !is_over && gained < REAL_PROGRESS {
            self.retry.after(Fault::Trickle, &self.target.client, self.target.task.name()).await?;
        }
        self.continue_after_first();
        Ok(())
    }

    async fn part_failed(&mut self, fault: Fault) -> Result<(), Fault> {
        let ask = self.window[0].ask;
        let refuses_ranges = matches!(fault, Fault::WrongRange)
            || matches!(fault.status(), Some(400 | 405 | 412 | 416 | 501));
        match ask {
            _ if self.size == Some(self.offset) => {}
            // The first part will ask for these bytes again, and its failures are the ones to
            // count.
            Ask::Ahead(_) if self.ranged_reply.is_none() => {
                (self.width, self.good_parts) = ((self.width - 1).max(1), 0);
                if fault.names_a_wait() {
                    self.retry.after(fault, &self.target.client, self.target.task.name()).await?;
                }
            }
            Ask::Ahead(_) => {}
            Ask::Open(_) if fault.status() == Some(416) && self.offset > 0 => {
                self.end = End::Certain
            }
            Ask::Next(_) if fault.status() == Some(416) && self.size.is_none() => {
                self.refuses_long_ranges = true
            }
            Ask::Next(_) | Ask::Open(_) if refuses_ranges => {
                self.support = Support::Broken;
                self.drop_parts_ahead();
            }
            Ask::Next(_) | Ask::Open(_) | Ask::Whole => {
                self.retry.after(fault, &self.target.client, self.target.task.name()).await?;
            }
        }
        self.continue_after_first();
        Ok(())
    }

    /// Drops the first part, and asks again for whatever it left undone before the second.
    fn continue_after_first(&mut self) {
        self.ranged_reply = None;
        let first = self.window.pop_front().map(|part| part.ask);
        if self.size.is_some_and(|size| self.offset >= size) {
            self.end = End::Certain;
        }
        if let Some(Ask::Next(end) | Ask::Open(end) | Ask::Ahead(end)) = first
            && self.offset < end
            && self.end == End::NotYet
        {
            self.start_first(end);
        }
        self.connections.truncate(self.window.len().max(1));
    }

    fn drop_parts_ahead(&mut self) {
        self.window.truncate(1);
        self.connections.truncate(1);
        self.target.task.set_position(self.offset);
    }
}

/// The length that splits `rest` and the first range into full rounds of all connections.
fn range_length(rest: u64, connections: u64) -> u64 {
    let ranges = (rest.div_ceil(longest_range(connections)) + 1).next_multiple_of(connections) - 1;
    rest.div_ceil(ranges.max(1)).max(SHORTEST_RANGE)
}

/// A file up to this size takes one request.
fn longest_range(connections: u64) -> u64 {
    (WINDOW / connections).min(LONGEST_RANGE)
}

fn aligned(offset: u64) -> u64 {
    offset.next_multiple_of(ALIGNMENT as u64)
}
