//! Which kernel takes how many streams.
//!
//! Whether lanes beat `sha2` depends on the processor more than its features tell: on how wide its
//! units really are, and how fast its own SHA-256 is. So the kernels are timed once, for some
//! tenths of a millisecond, when two streams first meet. The choice never changes a digest.

use std::cmp::Reverse;
use std::hint::black_box;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::word::{Kernel, Lane, Word};

/// The most lanes of any kernel.
pub(super) const MAX_LANES: usize = 16;
const TRIAL_BYTES: usize = 2048;
/// Enough to warm the vector units up, and to outlast an interrupt.
const TRIALS: usize = 8;

/// The kernels for one algorithm.
pub(super) struct Lanes<W: Word> {
    /// `sha2` comes first.
    pub kernels: Vec<Kernel<W>>,
    /// The fastest for each number of streams.
    pub best: OnceLock<[Kernel<W>; MAX_LANES + 1]>,
}

/// What a scheduler needs to know of those.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// More streams at once than this gain nothing.
    pub lanes: usize,
    /// Nor do fewer than this.
    pub break_even: usize,
}

impl<W: Word> Lanes<W> {
    pub fn new(vectors: Vec<Kernel<W>>) -> Self {
        let sha2 = Kernel {
            lanes: 1,
            run: |lanes: &mut [Lane<'_, W>], count| W::compress(lanes[0].0, &lanes[0].1[..count]),
        };
        Self { kernels: [sha2].into_iter().chain(vectors).collect(), best: OnceLock::new() }
    }

    /// Compresses all blocks of all lanes. As the shorter ones end, others take their place.
    pub fn compress(&self, mut lanes: Vec<Lane<'_, W>>) {
        lanes.sort_by_key(|(_, blocks)| Reverse(blocks.len()));
        loop {
            lanes.retain(|(_, blocks)| !blocks.is_empty());
            let kernel = match lanes.len() {
                0 => return,
                count => self.best_for(count),
            };
            let width = kernel.lanes.min(lanes.len());
            let group = &mut lanes[..width];
            let shortest = group.iter().map(|(_, blocks)| blocks.len()).min().unwrap_or(0);
            (kernel.run)(group, shortest);
            for (_, blocks) in group {
                *blocks = &blocks[shortest..];
            }
        }
    }

    pub fn shape(&self) -> Shape {
        let break_even = (1..=MAX_LANES).find(|&count| self.best_for(count).lanes > 1).unwrap_or(1);
        Shape { lanes: self.best_for(MAX_LANES).lanes, break_even }
    }

    fn best_for(&self, streams: usize) -> Kernel<W> {
        if streams == 1 || self.kernels.len() == 1 {
            return self.kernels[0];
        }
        self.best.get_or_init(|| choose(&self.kernels, &times(&self.kernels)))
            [streams.min(MAX_LANES)]
    }
}

/// A kernel takes as long however few of its lanes are filled. It must win by a twentieth, which is
/// more than the timing errs.
pub(super) fn choose<W: Word>(
    kernels: &[Kernel<W>],
    times: &[Duration],
) -> [Kernel<W>; MAX_LANES + 1] {
    std::array::from_fn(|streams| {
        let cost = |(kernel, time): &(&Kernel<W>, &Duration)| {
            let margin = if kernel.lanes == 1 { 20 } else { 21 };
            **time * margin / kernel.lanes.min(streams.max(1)) as u32
        };
        *kernels.iter().zip(times).min_by_key(cost).expect("sha2 is always there").0
    })
}

/// The shortest of several turns each, so that what slows one slows all.
fn times<W: Word>(kernels: &[Kernel<W>]) -> Vec<Duration> {
    let (blocks, mut states) = (W::blocks(&[0; TRIAL_BYTES]).0, [W::INITIAL; MAX_LANES]);
    let mut lanes: Vec<_> = states.iter_mut().map(|state| (state, blocks)).collect();
    let mut times = vec![Duration::MAX; kernels.len()];
    for _ in 0..TRIALS {
        for (kernel, time) in kernels.iter().zip(&mut times) {
            let start = Instant::now();
            (kernel.run)(black_box(&mut lanes[..kernel.lanes]), blocks.len());
            *time = start.elapsed().min(*time);
        }
    }
    times
}
