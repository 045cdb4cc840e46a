//! Why a piece of text is not the value that it should be.

use crate::text::quote;

/// The error of every `FromStr` in this crate. What it quotes holds no secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum ParseError {
    #[error("{0} is empty (is a variable unset?)")]
    Empty(&'static str),
    #[error("{quoted} is not {expected}")]
    Unlike { quoted: String, expected: &'static str },
    #[error(
        "`latest` is ambiguous: upstream it means the newest pre-release; did you mean `stable`?"
    )]
    Latest,
    #[error("the digest is not hexadecimal")]
    NotHex,
    #[error("the digest has {found} characters, and a {algorithm} digest has {expected}")]
    DigestLength { found: usize, algorithm: &'static str, expected: usize },
    #[error("{quoted} is no usable URL: {why}")]
    Url { quoted: String, why: String },
    #[error(
        "a location with a password or a query must begin with https://, or with ./ if it is a path"
    )]
    SecretInPath,
    #[error("{quoted} is a vendor's or a package's version")]
    VendorBuild { quoted: String, upstream: String },
    #[error("{quoted} is no companion; there are {known}")]
    Companion { quoted: String, known: String },
    #[error("this processor has no hash back end {quoted}; it has {available}")]
    Backend { quoted: String, available: String },
}

impl ParseError {
    /// `expected` completes "TEXT is not ...".
    pub(crate) fn unlike(text: &str, expected: &'static str) -> Self {
        Self::Unlike { quoted: quote(text), expected }
    }
}
