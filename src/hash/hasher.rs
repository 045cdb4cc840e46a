//! The state of one stream, and its cutting into blocks.

use sha2::Digest as _;
use sha2::block_api::compress512;

use super::block::{BLOCK, Block, State};
use super::{Algorithm, Backend, Digest};

/// A stream being hashed with one algorithm, both or neither.
#[derive(Clone)]
pub struct Hasher {
    size: u64,
    sha512: Option<Sha512>,
    sha256: Option<sha2::Sha256>,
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
            sha512: algorithms.contains(&Algorithm::Sha512).then(Sha512::new),
            sha256: algorithms.contains(&Algorithm::Sha256).then(sha2::Sha256::new),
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
        Self::update_many(Backend::SHA2, [(self, bytes)]);
    }

    /// Adds bytes to several streams, side by side where `backend` gains from it.
    pub fn update_many<'a>(
        backend: Backend,
        streams: impl IntoIterator<Item = (&'a mut Self, &'a [u8])>,
    ) {
        let mut lanes = Vec::new();
        for (hasher, bytes) in streams {
            hasher.size += bytes.len() as u64;
            if let Some(sha256) = &mut hasher.sha256 {
                sha256.update(bytes);
            }
            if let Some(sha512) = &mut hasher.sha512 {
                let blocks = sha512.whole_blocks(bytes);
                lanes.push((&mut sha512.state, blocks));
            }
        }
        backend.compress(lanes);
    }

    /// Moves SHA-512 to a hasher of its own, so that another thread can compute it.
    pub fn split_off_sha512(&mut self) -> Option<Self> {
        let sha512 = self.sha512.take()?;
        Some(Self { size: self.size, sha512: Some(sha512), sha256: None })
    }

    /// Takes back what [`Self::split_off_sha512`] gave away, after both saw the same bytes.
    pub fn rejoin(&mut self, half: Self) {
        assert_eq!(self.size, half.size, "both halves must have hashed the same stream");
        self.sha512 = half.sha512;
    }

    /// The digests of the bytes so far. The stream can go on afterwards.
    pub fn fingerprint(&self) -> Fingerprint {
        let sha512 = self.sha512.as_ref().map(|sha512| Digest::Sha512(sha512.finish(self.size)));
        let sha256 = self.sha256.clone().map(|sha256| Digest::Sha256(sha256.finalize().into()));
        Fingerprint { size: self.size, digests: sha512.into_iter().chain(sha256).collect() }
    }
}

/// SHA-512 with its state in the open, which `sha2::Sha512` does not offer.
#[derive(Clone)]
struct Sha512 {
    state: State,
    /// The bytes after the last whole block.
    tail: Block,
    tail_len: usize,
}

impl Sha512 {
    /// FIPS 180-4, section 5.3.5.
    const INITIAL: State = [
        0x6a09e667f3bcc908,
        0xbb67ae8584caa73b,
        0x3c6ef372fe94f82b,
        0xa54ff53a5f1d36f1,
        0x510e527fade682d1,
        0x9b05688c2b3e6c1f,
        0x1f83d9abfb41bd6b,
        0x5be0cd19137e2179,
    ];

    fn new() -> Self {
        Self { state: Self::INITIAL, tail: [0; BLOCK], tail_len: 0 }
    }

    /// Deals with both ragged ends of `bytes`. The caller must compress the blocks between them.
    fn whole_blocks<'a>(&mut self, mut bytes: &'a [u8]) -> &'a [Block] {
        if self.tail_len > 0 {
            let (head, rest) = bytes.split_at(bytes.len().min(BLOCK - self.tail_len));
            self.tail[self.tail_len..][..head.len()].copy_from_slice(head);
            self.tail_len += head.len();
            if self.tail_len < BLOCK {
                return &[];
            }
            compress512(&mut self.state, &[self.tail]);
            bytes = rest;
        }
        let (blocks, tail) = bytes.as_chunks();
        self.tail[..tail.len()].copy_from_slice(tail);
        self.tail_len = tail.len();
        blocks
    }

    fn finish(&self, size: u64) -> [u8; 64] {
        let bits = (u128::from(size) * 8).to_be_bytes();
        let end = (self.tail_len + 1 + bits.len()).next_multiple_of(BLOCK);
        let mut padded = [0; 2 * BLOCK];
        padded[..self.tail_len].copy_from_slice(&self.tail[..self.tail_len]);
        padded[self.tail_len] = 0x80;
        padded[end - bits.len()..end].copy_from_slice(&bits);

        let mut state = self.state;
        compress512(&mut state, padded[..end].as_chunks().0);
        let mut digest = [0; 64];
        digest.copy_from_slice(state.map(u64::to_be_bytes).as_flattened());
        digest
    }
}
