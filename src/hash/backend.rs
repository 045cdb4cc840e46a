//! The choice of instruction set, made at run time.

use std::fmt;
use std::str::FromStr;

use sha2::block_api::compress512;

use super::block::{Instructions, Lane};
use crate::parse::ParseError;
use crate::text::{list, quote};

/// A way to compute SHA-512 that this processor supports. The default is the fastest.
///
/// It parses from and displays as `avx512`, `avx2` or `sha2`.
#[derive(Clone, Copy, Debug)]
pub struct Backend(pub(super) Instructions);

impl Backend {
    pub(crate) const SHA2: Self =
        Self(Instructions { name: "sha2", lanes: 1, break_even: 1, kernel: one_after_the_other });

    /// Every back end that lanes here, the fastest first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let vectors = super::x86::detect().into_iter().map(Self);
        #[cfg(not(target_arch = "x86_64"))]
        let vectors = [];
        vectors.into_iter().chain([Self::SHA2]).collect()
    }

    /// Compresses all blocks of all lanes, narrowing as the shorter ones end.
    pub(super) fn compress(self, mut lanes: Vec<Lane<'_>>) {
        loop {
            lanes.retain(|(_, blocks)| !blocks.is_empty());
            let (width, kernel) = match lanes.len() {
                0 => return,
                count if count < self.0.break_even => (1, Self::SHA2.0.kernel),
                count => (count.min(self.0.lanes), self.0.kernel),
            };
            let group = &mut lanes[..width];
            let shortest = group.iter().map(|(_, blocks)| blocks.len()).min().unwrap_or(0);
            kernel(group, shortest);
            for (_, blocks) in group {
                *blocks = &blocks[shortest..];
            }
        }
    }
}

fn one_after_the_other(lanes: &mut [Lane<'_>], count: usize) {
    for (state, blocks) in lanes {
        compress512(state, &blocks[..count]);
    }
}

impl Default for Backend {
    fn default() -> Self {
        Self::available()[0]
    }
}

impl FromStr for Backend {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        let available = Self::available();
        available
            .iter()
            .copied()
            .find(|backend| backend.0.name == name)
            .ok_or_else(|| ParseError::Backend { quoted: quote(name), available: list(&available) })
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name)
    }
}
