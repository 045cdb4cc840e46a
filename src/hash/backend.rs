//! The choice of instruction set, made at run time.

use std::fmt;
use std::str::FromStr;

use sha2::block_api::compress512;

use super::{Block, State};
use crate::Error;

/// A state, and the blocks that it has still to take in.
pub(super) type Run<'a> = (&'a mut State, &'a [Block]);

/// A way to compute SHA-512 that this processor supports. The default is the fastest.
///
/// It parses from and displays as `avx512`, `avx2` or `sha2`.
#[derive(Clone, Copy, Debug)]
pub struct Backend {
    pub(super) name: &'static str,
    /// The most streams that it hashes at once.
    pub(super) lanes: usize,
    /// With fewer streams than this, `sha2` does them sooner, one after the other.
    pub(super) break_even: usize,
    /// Takes the given number of blocks from each of at most `lanes` runs into its state.
    pub(super) kernel: fn(&mut [Run<'_>], usize),
}

impl Backend {
    pub(crate) const SHA2: Self =
        Self { name: "sha2", lanes: 1, break_even: 1, kernel: one_after_the_other };

    /// Every back end that runs here, the fastest first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let vectors = super::x86::detect();
        #[cfg(not(target_arch = "x86_64"))]
        let vectors = [];
        vectors.into_iter().chain([Self::SHA2]).collect()
    }

    /// Compresses all blocks of all runs, narrowing as the shorter ones end.
    pub(super) fn compress(self, mut runs: Vec<Run<'_>>) {
        loop {
            runs.retain(|(_, blocks)| !blocks.is_empty());
            let (width, kernel) = match runs.len() {
                0 => return,
                count if count < self.break_even => (1, Self::SHA2.kernel),
                count => (count.min(self.lanes), self.kernel),
            };
            let group = &mut runs[..width];
            let shortest = group.iter().map(|(_, blocks)| blocks.len()).min().unwrap_or(0);
            kernel(group, shortest);
            for (_, blocks) in group {
                *blocks = &blocks[shortest..];
            }
        }
    }
}

fn one_after_the_other(runs: &mut [Run<'_>], count: usize) {
    for (state, blocks) in runs {
        compress512(state, &blocks[..count]);
    }
}

impl Default for Backend {
    fn default() -> Self {
        Self::available()[0]
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let available = Self::available();
        available.iter().copied().find(|backend| backend.name == name).ok_or_else(|| {
            let names = crate::text::list(&available);
            Error::request(format!("this processor has no hash back end `{name}`; it has {names}"))
        })
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
