//! The state of one stream, and its cutting into blocks.

use super::word::{Lane, Word};
use super::{Algorithm, Backend, Digest};

/// A stream being hashed with one algorithm, both or neither.
#[derive(Clone)]
pub struct Hasher {
    size: u64,
    sha512: Option<State<u64>>,
    sha256: Option<State<u32>>,
}

/// The size and digests of a whole stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    /// In bytes.
    pub size: u64,
    /// One for each algorithm that was asked for, the strongest first.
    pub digests: Vec<Digest>,
}

impl Fingerprint {
    /// The digest by `algorithm`, if that was computed.
    pub fn digest(&self, algorithm: Algorithm) -> Option<Digest> {
        self.digests.iter().copied().find(|digest| digest.algorithm() == algorithm)
    }

    /// Whether the stream has this digest.
    pub fn matches(&self, expected: &Digest) -> bool {
        self.digests.contains(expected)
    }
}

impl Hasher {
    /// Starts an empty stream.
    pub fn new(algorithms: &[Algorithm]) -> Self {
        Self {
            size: 0,
            sha512: algorithms.contains(&Algorithm::Sha512).then(State::new),
            sha256: algorithms.contains(&Algorithm::Sha256).then(State::new),
        }
    }

    /// The digest of a few bytes in memory.
    pub fn digest(algorithm: Algorithm, bytes: &[u8]) -> Digest {
        let mut hasher = Self::new(&[algorithm]);
        hasher.update(bytes);
        hasher.fingerprint().digests[0]
    }

    /// Bytes hashed so far.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Adds bytes to one stream.
    pub fn update(&mut self, bytes: &[u8]) {
        Self::update_many(Backend::default(), [(self, bytes)]);
    }

    /// Adds bytes to several streams, side by side where `backend` gains from it.
    pub fn update_many<'a>(
        backend: Backend,
        streams: impl IntoIterator<Item = (&'a mut Self, &'a [u8])>,
    ) {
        let (mut sha512, mut sha256) = (Vec::new(), Vec::new());
        for (hasher, bytes) in streams {
            hasher.size += bytes.len() as u64;
            sha512.extend(hasher.sha512.as_mut().map(|state| state.lane(bytes)));
            sha256.extend(hasher.sha256.as_mut().map(|state| state.lane(bytes)));
        }
        backend.0.sha512.compress(sha512);
        backend.0.sha256.compress(sha256);
    }

    pub(super) fn has(&self, algorithm: Algorithm) -> bool {
        match algorithm {
            Algorithm::Sha512 => self.sha512.is_some(),
            Algorithm::Sha256 => self.sha256.is_some(),
        }
    }

    /// A hasher for each of its algorithms, so that two threads can work on one stream.
    pub fn split(self) -> impl Iterator<Item = Self> {
        let halves = [Self { sha256: None, ..self.clone() }, Self { sha512: None, ..self }];
        halves.into_iter().filter(|half| half.sha512.is_some() || half.sha256.is_some())
    }

    /// Undoes [`Self::split`], after both saw the same bytes.
    pub fn join(self, other: Self) -> Self {
        assert_eq!(self.size, other.size, "both halves must have hashed the same stream");
        Self {
            size: self.size,
            sha512: self.sha512.or(other.sha512),
            sha256: self.sha256.or(other.sha256),
        }
    }

    /// The digests of the bytes so far. The stream can go on afterwards.
    pub fn fingerprint(&self) -> Fingerprint {
        let sha512 = self.sha512.clone().map(|state| state.finish(self.size));
        let sha256 = self.sha256.clone().map(|state| state.finish(self.size));
        Fingerprint { size: self.size, digests: sha512.into_iter().chain(sha256).collect() }
    }
}

/// One algorithm with its words in the open, which `sha2`'s hashers do not offer.
#[derive(Clone)]
struct State<W: Word> {
    words: [W; 8],
    /// The bytes after the last whole block.
    tail: W::Block,
    tail_len: usize,
}

impl<W: Word> State<W> {
    const BLOCK: usize = size_of::<W::Block>();

    fn new() -> Self {
        Self { words: W::INITIAL, tail: W::EMPTY, tail_len: 0 }
    }

    /// Deals with both ragged ends of `bytes`. The caller must compress the blocks between them.
    fn lane<'a>(&'a mut self, mut bytes: &'a [u8]) -> Lane<'a, W> {
        if self.tail_len > 0 {
            let (head, rest) = bytes.split_at(bytes.len().min(Self::BLOCK - self.tail_len));
            self.tail.as_mut()[self.tail_len..][..head.len()].copy_from_slice(head);
            self.tail_len += head.len();
            if self.tail_len < Self::BLOCK {
                return (&mut self.words, &[]);
            }
            W::compress(&mut self.words, &[self.tail]);
            bytes = rest;
        }
        let (blocks, tail) = W::blocks(bytes);
        self.tail.as_mut()[..tail.len()].copy_from_slice(tail);
        self.tail_len = tail.len();
        (&mut self.words, blocks)
    }

    /// FIPS 180-4, section 5.1: a one, zeros, and the number of bits in two words.
    fn finish(mut self, size: u64) -> Digest {
        let bits = &(u128::from(size) * 8).to_be_bytes()[16 - 2 * size_of::<W>()..];
        let end = (self.tail_len + 1 + bits.len()).next_multiple_of(Self::BLOCK);
        let mut padded = [0; 256];
        padded[..self.tail_len].copy_from_slice(&self.tail.as_mut()[..self.tail_len]);
        padded[self.tail_len] = 0x80;
        padded[end - bits.len()..end].copy_from_slice(bits);
        W::compress(&mut self.words, W::blocks(&padded[..end]).0);
        W::digest(self.words)
    }
}
