//! The choice of instruction set, made at run time.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use super::lanes::Lanes;
use crate::parse::ParseError;
use crate::text::{list, quote};

/// The instructions that hashing may use, of those that this processor has. The default is the
/// widest. Each algorithm uses them only where that beats the `sha2` crate here.
///
/// It parses from and displays as `avx512`, `avx2` or `sha2`.
#[derive(Clone, Copy)]
pub struct Backend(pub(super) &'static Instructions);

pub(super) struct Instructions {
    pub name: &'static str,
    pub sha512: Lanes<u64>,
    pub sha256: Lanes<u32>,
}

static AVAILABLE: LazyLock<Vec<Instructions>> = LazyLock::new(|| {
    let sets = std::iter::once(("sha2", Vec::new(), Vec::new()));
    #[cfg(target_arch = "x86_64")]
    let sets = super::x86::detect().chain(sets);
    sets.map(|(name, sha512, sha256)| Instructions {
        name,
        sha512: Lanes::new(sha512),
        sha256: Lanes::new(sha256),
    })
    .collect()
});

impl Backend {
    /// Every back end that runs here, the widest first.
    pub fn available() -> Vec<Self> {
        AVAILABLE.iter().map(Self).collect()
    }
}

impl Default for Backend {
    fn default() -> Self {
        Self(&AVAILABLE[0])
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

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
