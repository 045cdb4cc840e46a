//! A digest and its algorithm.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use crate::parse::ParseError;

/// A hash function strong enough to verify with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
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

    fn hex_digits(self) -> usize {
        match self {
            Self::Sha512 => 128,
            Self::Sha256 => 64,
        }
    }
}

/// The digest of a file. It displays as lower-case hex, and parses from hex of either case,
/// bare or after `sha512:` or `sha256:`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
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

    /// Reads hex of either case.
    pub(crate) fn from_hex(
        algorithm: Algorithm,
        text: impl AsRef<[u8]>,
    ) -> Result<Self, ParseError> {
        let (text, expected) = (text.as_ref(), algorithm.hex_digits());
        if text.len() != expected {
            let found = String::from_utf8_lossy(text).chars().count();
            return Err(ParseError::DigestLength { found, algorithm: algorithm.name(), expected });
        }
        let mut digest = match algorithm {
            Algorithm::Sha512 => Self::Sha512([0; 64]),
            Algorithm::Sha256 => Self::Sha256([0; 32]),
        };
        let bytes: &mut [u8] = match &mut digest {
            Self::Sha512(bytes) => bytes,
            Self::Sha256(bytes) => bytes,
        };
        base16ct::mixed::decode(text, bytes).map_err(|_| ParseError::NotHex)?;
        Ok(digest)
    }

    /// Reads `sha256:HEX`, the only form that a digest of an image may have.
    pub(crate) fn of_image(text: &str) -> Option<Self> {
        Self::from_hex(Algorithm::Sha256, text.strip_prefix("sha256:")?).ok()
    }

    pub(crate) fn is_of_nothing(&self) -> bool {
        use sha2::Digest as _;
        static EMPTY: LazyLock<[Digest; 2]> = LazyLock::new(|| {
            [
                Digest::Sha512(sha2::Sha512::digest([]).into()),
                Digest::Sha256(sha2::Sha256::digest([]).into()),
            ]
        });
        EMPTY.contains(self)
    }

    /// `sha512:HEX` or `sha256:HEX`.
    pub(crate) fn tagged(&self) -> String {
        format!("{}:{self}", self.algorithm().name())
    }
}

impl FromStr for Digest {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        match text.split_once(':').map(|(name, hex)| (Algorithm::named(name), hex)) {
            Some((Some(algorithm), hex)) => Self::from_hex(algorithm, hex),
            Some((None, _)) => Err(ParseError::unlike(text, "a sha512: or sha256: digest")),
            None if text.len() == 64 => Self::from_hex(Algorithm::Sha256, text),
            None => Self::from_hex(Algorithm::Sha512, text),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            base16ct::lower::encode_str(self.bytes(), &mut [0; 128]).map_err(|_| fmt::Error)?,
        )
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tagged())
    }
}
