//! A path or some URLs, and a digest, become [`Verified`] or a failure.
//!
//! `inspect` hashes what is on disk, `sink` hashes what is being written, and `obtain` joins them
//! to downloads, with resuming and failover.

mod inspect;
mod obtain;
mod sink;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use tokio::sync::Semaphore;

pub use inspect::{Inspected, OPEN_FILES};
pub use obtain::{Attempt, Destination, Order, Outcome};

use crate::hash::{Backend, Digest, Fingerprint, Pool};
use crate::transfer::Client;

/// More threads than this gain nothing: no disk keeps up with them.
const MAX_HASH_THREADS: usize = 64;
/// Each has about 5 MiB in its queues. Connections beyond these fetch ranges.
const MAX_DOWNLOADS: usize = 16;

pub struct Checker {
    pub client: Arc<Client>,
    pool: Pool,
    open_files: Arc<Semaphore>,
    /// Twice the connections where memory allows, so that a file waits for the next free one.
    downloads: Semaphore,
}

impl Checker {
    pub fn new(client: Arc<Client>, backend: Backend) -> Self {
        Self {
            pool: Pool::new(backend, crate::concurrent::cores().min(MAX_HASH_THREADS)),
            open_files: Arc::new(Semaphore::new(OPEN_FILES)),
            downloads: Semaphore::new((2 * client.network.connections).min(MAX_DOWNLOADS)),
            client,
        }
    }
}

/// A file whose bytes had the expected digest. It stays open, so a rename cannot swap it.
pub struct Verified {
    file: File,
    fingerprint: Fingerprint,
}

/// Proof that a stream had the expected digest, and the only way to a [`Verified`].
struct Match(Fingerprint);

impl Match {
    fn of(fingerprint: Fingerprint, expected: &Digest) -> Result<Self, Fingerprint> {
        if fingerprint.matches(expected) { Ok(Self(fingerprint)) } else { Err(fingerprint) }
    }

    fn in_file(self, file: File) -> Verified {
        Verified { file, fingerprint: self.0 }
    }
}

impl Verified {
    pub fn fingerprint(&self) -> &Fingerprint {
        &self.fingerprint
    }

    /// Exactly the bytes that were hashed, from the start.
    pub fn reader(&mut self) -> io::Result<impl Read> {
        self.file.rewind()?;
        Ok((&self.file).take(self.fingerprint.size))
    }
}

/// Bytes that did not have the expected digest.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub fingerprint: Fingerprint,
    /// The first bytes, which often tell what went wrong.
    pub start: Vec<u8>,
}

impl Mismatch {
    /// Blocks.
    fn of(fingerprint: Fingerprint, mut file: &File) -> Self {
        let mut start = Vec::new();
        let _ = file.rewind().and_then(|()| file.take(512).read_to_end(&mut start));
        Self { fingerprint, start }
    }

    fn is_a_page(&self) -> bool {
        self.start.starts_with(b"<") && self.appearance().is_some()
    }

    /// What the bytes seem to be, if that is plain to see.
    pub fn appearance(&self) -> Option<&'static str> {
        let text = crate::text::decode(&self.start).trim_start().to_ascii_lowercase();
        Some(match &self.start[..] {
            [] => "the file is empty",
            _ if text.starts_with('<')
                && (text.contains("<html") || text.contains("<!doctype html")) =>
            {
                "it is an HTML page, perhaps an error or login page"
            }
            _ if text.starts_with("<?xml") || text.starts_with("<error") => {
                "it is an XML page, perhaps an error from a storage service"
            }
            start if start.get(257..262) == Some(b"ustar") => {
                "it is a tar archive that has been unzipped, as some browsers do; download it again"
            }
            _ => return None,
        })
    }
}
