//! Which streams a worker hashes at its next turn.
//!
//! A lane is slower than a core to itself, so the longest streams always go first, and a worker
//! that is not needed for lanes takes the longest one alone. Streams that someone else feeds wait
//! a moment for each other, since a turn costs the same however few lanes it fills.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Backend;
use super::stream::{Fed, Pulled, Stream};

/// The longest that fed bytes wait for company, and so the most that a stalled stream costs.
const LINGER: Duration = Duration::from_millis(4);

pub(super) struct Schedule {
    backend: Backend,
    /// Longest first; the number keeps equal lengths apart.
    pulled: BTreeMap<(Reverse<u64>, u64), Pulled>,
    pulled_bytes: u128,
    sequence: u64,
    fed: Vec<Fed>,
    /// What each worker is hashing now.
    held: Vec<Load>,
    pub(super) closed: bool,
}

pub(super) enum Turn {
    Hash(Vec<Stream>),
    /// Until woken, or until this time.
    Sleep(Option<Instant>),
}

#[derive(Clone, Copy, Default)]
struct Load {
    pulled: usize,
    fed: usize,
    bytes: u128,
    longest: u64,
}

impl Schedule {
    pub(super) fn new(backend: Backend, workers: usize) -> Self {
        Self {
            backend,
            pulled: BTreeMap::new(),
            pulled_bytes: 0,
            sequence: 0,
            fed: Vec::new(),
            held: vec![Load::default(); workers],
            closed: false,
        }
    }

    pub(super) fn add(&mut self, streams: Vec<Stream>) {
        for stream in streams {
            match stream {
                Stream::Pulled(stream) => {
                    self.sequence += 1;
                    self.pulled_bytes += u128::from(stream.remaining);
                    self.pulled.insert((Reverse(stream.remaining), self.sequence), stream);
                }
                Stream::Fed(stream) => self.fed.push(stream),
            }
        }
    }

    /// Whether a sleeping worker would find something to do.
    pub(super) fn has_work(&self) -> bool {
        !self.pulled.is_empty() || self.fed.iter().any(|stream| stream.waiting_since().is_some())
    }

    /// The next turn of a worker that has given back all its streams.
    pub(super) fn turn(&mut self, worker: usize) -> Turn {
        self.held[worker] = Load::default();
        self.fed = self.fed.drain(..).filter_map(Fed::poll).collect();
        self.fed.sort_by_key(|stream| (stream.waiting_since().is_none(), stream.waiting_since()));
        let ready = self.fed.iter().take_while(|stream| stream.waiting_since().is_some()).count();
        let due = self.fed.first().and_then(Fed::waiting_since).map(|since| since + LINGER);

        let total = self.total();
        let (lanes, leave) = self.share(worker, total);
        let fed_lanes = if total.fed <= self.held.len() { 1 } else { self.backend.0.lanes };
        let go = ready >= fed_lanes.min(total.fed)
            || !self.pulled.is_empty()
            || due.is_some_and(|due| due <= Instant::now());
        let lanes = if ready > 0 { lanes.max(fed_lanes) } else { lanes };

        let fed = if go { ready } else { 0 };
        let pulled = self.pulled.len().saturating_sub(leave);
        let width = match (fed + pulled).min(lanes) {
            0 => return Turn::Sleep(due),
            width if width < self.backend.0.break_even => 1,
            width => width,
        };
        Turn::Hash(self.take(worker, fed.min(width), leave, width - fed.min(width)))
    }

    /// How many pulled streams `worker` may take, after leaving how many long ones to others.
    fn share(&self, worker: usize, total: Load) -> (usize, usize) {
        if total.pulled <= self.held.len() {
            return (1, 0);
        }
        // This many lanes finish all the rest by the time that the longest stream ends.
        let lanes = total.bytes.div_ceil(u128::from(total.longest.max(1))) as usize;
        let lane_workers = lanes.div_ceil(self.backend.0.lanes).clamp(1, self.held.len());
        if worker >= lane_workers {
            return (1, 0);
        }
        let idle = self.held[lane_workers..].iter().filter(|load| load.pulled + load.fed == 0);
        (self.backend.0.lanes, idle.count())
    }

    fn total(&self) -> Load {
        let waiting = Load {
            pulled: self.pulled.len(),
            fed: self.fed.len(),
            bytes: self.pulled_bytes,
            longest: self.pulled.values().next().map_or(0, |stream| stream.remaining),
        };
        self.held.iter().fold(waiting, |sum, load| Load {
            pulled: sum.pulled + load.pulled,
            fed: sum.fed + load.fed,
            bytes: sum.bytes + load.bytes,
            longest: sum.longest.max(load.longest),
        })
    }

    fn take(&mut self, worker: usize, fed: usize, leave: usize, pulled: usize) -> Vec<Stream> {
        let mut streams: Vec<_> = self.fed.drain(..fed).map(Stream::Fed).collect();
        let mut load = Load { pulled, fed, ..Load::default() };
        let keys: Vec<_> = self.pulled.keys().skip(leave).take(pulled).copied().collect();
        for stream in keys.iter().filter_map(|key| self.pulled.remove(key)) {
            load.bytes += u128::from(stream.remaining);
            load.longest = load.longest.max(stream.remaining);
            streams.push(Stream::Pulled(stream));
        }
        self.pulled_bytes -= load.bytes;
        self.held[worker] = load;
        streams
    }
}
