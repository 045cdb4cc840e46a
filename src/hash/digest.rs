//! A digest and its algorithm.

use std::fmt;

/// A hash function strong enough to verify with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// Published since v1.12.
    Sha512,
    /// Published for older releases.
    Sha256,
}

impl Algorithm {
    pub(crate) const ALL: [Self; 2] = [Self::Sha512, Self::Sha256];

    /// `sha512` or `sha256`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sha512 => "sha512",
            Self::Sha256 => "sha256",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|algorithm| name.eq_ignore_ascii_case(algorithm.name()))
    }

    pub(crate) fn hex_digits(self) -> usize {
        match self {
            Self::Sha512 => 128,
            Self::Sha256 => 64,
        }
    }
}

/// The digest of a file. It displays as lower-case hex.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Digest {
    /// A SHA-512 digest.
    Sha512([u8; 64]),
    /// A SHA-256 digest.
    Sha256([u8; 32]),
}

impl Digest {
    /// The function that made it.
    pub fn algorithm(&self) -> Algorithm {
        match self {
            Self::Sha512(_) => Algorithm::Sha512,
            Self::Sha256(_) => Algorithm::Sha256,
        }
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Sha512(bytes) => bytes,
            Self::Sha256(bytes) => bytes,
        }
    }

    /// Reads hex of either case. The error says what is wrong with it.
    pub(crate) fn from_hex(algorithm: Algorithm, text: &str) -> Result<Self, String> {
        use hex::{FromHex, FromHexError};
        let digest = match algorithm {
            Algorithm::Sha512 => FromHex::from_hex(text).map(Self::Sha512),
            Algorithm::Sha256 => FromHex::from_hex(text).map(Self::Sha256),
        };
        digest.map_err(|error| match error {
            FromHexError::InvalidHexCharacter { .. } => "the digest is not hexadecimal".to_owned(),
            _ => format!(
                "the digest has {} characters, and a {} digest has {}",
                text.chars().count(),
                algorithm.name(),
                algorithm.hex_digits()
            ),
        })
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.bytes()))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{self}", self.algorithm().name())
    }
}
