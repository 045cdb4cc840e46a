//! Which streams a worker hashes at its next turn.
//!
//! A lane is slower than a core to itself, so the longest streams always go first, and a worker
//! that is not needed for lanes takes the longest one alone. Streams that someone else feeds wait
//! a moment for each other, since a turn costs the same however few lanes it fills.
//! Streams share a turn only if they have the same algorithms.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::lanes::Shape;
use super::stream::{Fed, Pulled, Stream};
use super::{Algorithm, Backend};

/// The longest that fed bytes wait for company, and so the most that a stalled stream costs.
const LINGER: Duration = Duration::from_millis(4);

pub(super) struct Schedule {
    backend: Backend,
    /// For SHA-512, for SHA-256, and for both.
    queues: [Queue; 3],
    sequence: u64,
    /// What each worker is hashing now.
    held: Vec<Load>,
    pub(super) closed: bool,
}

const SHA512: usize = 0;
const SHA256: usize = 1;
const BOTH: usize = 2;

#[derive(Default)]
struct Queue {
    /// Longest first; the number keeps equal lengths apart.
    pulled: BTreeMap<(Reverse<u64>, u64), Pulled>,
    pulled_bytes: u128,
    fed: Vec<Fed>,
}

pub(super) enum Turn {
    Hash(Vec<Stream>),
    /// Until woken, or until this time.
    Sleep(Option<Instant>),
}

#[derive(Clone, Copy, Default)]
struct Load {
    queue: usize,
    pulled: usize,
    fed: usize,
    bytes: u128,
    longest: u64,
}

impl Schedule {
    pub(super) fn new(backend: Backend, workers: usize) -> Self {
        Self {
            backend,
            queues: Default::default(),
            sequence: 0,
            held: vec![Load::default(); workers],
            closed: false,
        }
    }

    pub(super) fn add(&mut self, streams: Vec<Stream>) {
        for stream in streams {
            let queue = &mut self.queues[match Algorithm::ALL
                .map(|algorithm| stream.hasher().has(algorithm))
            {
                [true, true] => BOTH,
                [true, false] => SHA512,
                [false, _] => SHA256,
            }];
            match stream {
                Stream::Pulled(stream) => {
                    self.sequence += 1;
                    queue.pulled_bytes += u128::from(stream.remaining);
                    queue.pulled.insert((Reverse(stream.remaining), self.sequence), stream);
                }
                Stream::Fed(stream) => queue.fed.push(stream),
            }
        }
    }

    /// Whether a sleeping worker would find something to do.
    pub(super) fn has_work(&self) -> bool {
        self.queues.iter().any(|queue| {
            !queue.pulled.is_empty()
                || queue.fed.iter().any(|stream| stream.waiting_since().is_some())
        })
    }

    /// The next turn of a worker that has given back all its streams.
    pub(super) fn turn(&mut self, worker: usize) -> Turn {
        self.held[worker] = Load::default();
        self.queues.iter_mut().for_each(Queue::poll);
        let mut order = [SHA512, SHA256, BOTH];
        order.sort_by_key(|&queue| self.queues[queue].urgency());
        let streams = order.into_iter().find_map(|queue| self.turn_in(queue, worker));
        streams.map_or_else(
            || Turn::Sleep(self.queues.iter().filter_map(Queue::due).min()),
            Turn::Hash,
        )
    }

    fn turn_in(&mut self, index: usize, worker: usize) -> Option<Vec<Stream>> {
        let (queue, total, workers) = (&self.queues[index], self.total(index), self.held.len());
        let ready = queue.fed.iter().take_while(|stream| stream.waiting_since().is_some()).count();
        let all_fed = self
            .queues
            .iter()
            .map(|queue| queue.fed.len())
            .chain(self.held.iter().map(|load| load.fed));
        let fed_lanes = if ready == 0 || all_fed.sum::<usize>() <= workers {
            1
        } else {
            self.shape(index).lanes
        };
        let go = ready >= fed_lanes.min(total.fed)
            || !queue.pulled.is_empty()
            || queue.due().is_some_and(|due| due <= Instant::now());

        let (lanes, leave) = self.share(index, worker, total);
        let (fed, pulled) = (if go { ready } else { 0 }, queue.pulled.len().saturating_sub(leave));
        let width = match (fed + pulled).min(lanes.max(fed_lanes)) {
            0 => return None,
            width if width == 1 || width < self.shape(index).break_even => 1,
            width => width,
        };
        Some(self.take(index, worker, fed.min(width), leave, width - fed.min(width)))
    }

    /// Where a stream has both, SHA-512 takes longer.
    fn shape(&self, queue: usize) -> Shape {
        if queue == SHA256 { self.backend.0.sha256.shape() } else { self.backend.0.sha512.shape() }
    }

    /// How many pulled streams `worker` may take, after leaving how many long ones to others.
    fn share(&self, queue: usize, worker: usize, total: Load) -> (usize, usize) {
        let workers = self.held.len();
        if total.pulled <= workers {
            return (1, 0);
        }
        // This many lanes finish all the rest by the time that the longest stream ends.
        let needed = total.bytes.div_ceil(u128::from(total.longest.max(1))) as usize;
        let lanes = self.shape(queue).lanes;
        let lane_workers = needed.div_ceil(lanes).clamp(1, workers);
        if worker >= lane_workers {
            return (1, 0);
        }
        // SHA-256 may have more lanes, which are worth filling if every worker's can be.
        let widest = if queue == BOTH { self.shape(SHA256).lanes.max(lanes) } else { lanes };
        let idle = self.held[lane_workers..].iter().filter(|load| load.pulled + load.fed == 0);
        (if needed >= widest * workers { widest } else { lanes }, idle.count())
    }

    fn total(&self, index: usize) -> Load {
        let queue = &self.queues[index];
        let waiting = Load {
            queue: index,
            pulled: queue.pulled.len(),
            fed: queue.fed.len(),
            bytes: queue.pulled_bytes,
            longest: queue.longest(),
        };
        self.held.iter().filter(|load| load.queue == index).fold(waiting, |sum, load| Load {
            pulled: sum.pulled + load.pulled,
            fed: sum.fed + load.fed,
            bytes: sum.bytes + load.bytes,
            longest: sum.longest.max(load.longest),
            ..sum
        })
    }

    fn take(
        &mut self,
        index: usize,
        worker: usize,
        fed: usize,
        leave: usize,
        pulled: usize,
    ) -> Vec<Stream> {
        let queue = &mut self.queues[index];
        let mut streams: Vec<_> = queue.fed.drain(..fed).map(Stream::Fed).collect();
        let mut load = Load { queue: index, pulled, fed, ..Load::default() };
        let keys: Vec<_> = queue.pulled.keys().skip(leave).take(pulled).copied().collect();
        for stream in keys.iter().filter_map(|key| queue.pulled.remove(key)) {
            load.bytes += u128::from(stream.remaining);
            load.longest = load.longest.max(stream.remaining);
            streams.push(Stream::Pulled(stream));
        }
        queue.pulled_bytes -= load.bytes;
        self.held[worker] = load;
        streams
    }
}

impl Queue {
    /// Puts the fed streams that have bytes first, the oldest before the others.
    fn poll(&mut self) {
        self.fed = self.fed.drain(..).filter_map(Fed::poll).collect();
        self.fed.sort_by_key(|stream| (stream.waiting_since().is_none(), stream.waiting_since()));
    }

    /// When fed bytes have waited long enough.
    fn due(&self) -> Option<Instant> {
        Some(self.fed.first()?.waiting_since()? + LINGER)
    }

    fn longest(&self) -> u64 {
        self.pulled.values().next().map_or(0, |stream| stream.remaining)
    }

    /// Bytes that hold up a download come first.
    fn urgency(&self) -> impl Ord + use<> {
        (self.due().is_none(), self.due(), Reverse(self.longest()))
    }
}
