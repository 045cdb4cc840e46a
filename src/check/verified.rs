//! What a comparison yields: proof that a file is right, or a sample of one that is not.

use std::fs::File;
use std::io::{self, Read, Seek};

use crate::hash::{Digest, Fingerprint};

/// As much as a tar header has.
const START: usize = 512;

/// A file whose bytes had the expected digest. It stays open, so a rename cannot swap it.
pub struct Verified {
    file: File,
    fingerprint: Fingerprint,
}

/// Proof that a stream had the expected digest, and the only way to a [`Verified`].
pub(super) struct Match(Fingerprint);

impl Match {
    pub(super) fn of(fingerprint: Fingerprint, expected: &Digest) -> Result<Self, Fingerprint> {
        if fingerprint.matches(expected) { Ok(Self(fingerprint)) } else { Err(fingerprint) }
    }

    pub(super) fn fingerprint(&self) -> &Fingerprint {
        &self.0
    }

    pub(super) fn in_file(self, file: File) -> Verified {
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

/// What a file or a download held.
#[derive(Clone, Debug)]
pub struct Sample {
    pub fingerprint: Fingerprint,
    /// The first bytes of one that is not as expected, which often tell what went wrong.
    pub start: Option<Vec<u8>>,
}

impl From<Fingerprint> for Sample {
    fn from(fingerprint: Fingerprint) -> Self {
        Self { fingerprint, start: None }
    }
}

impl Sample {
    /// Blocks.
    pub(super) fn of(fingerprint: Fingerprint, mut file: &File) -> Self {
        let mut start = Vec::new();
        let _ = file.rewind().and_then(|()| file.take(START as u64).read_to_end(&mut start));
        Self { fingerprint, start: Some(start) }
    }

    pub(super) fn of_bytes(fingerprint: Fingerprint, bytes: &[u8]) -> Self {
        Self { fingerprint, start: Some(bytes[..bytes.len().min(START)].to_vec()) }
    }

    pub(super) fn is_a_page(&self) -> bool {
        self.start.as_ref().is_some_and(|start| start.starts_with(b"<"))
            && self.appearance().is_some()
    }

    /// In words, with one of its digests.
    pub fn describe(&self, digest: &Digest) -> String {
        let looks = self.appearance().map(|looks| format!("; {looks}")).unwrap_or_default();
        format!("{} with the digest {digest}{looks}", bytesize::ByteSize(self.fingerprint.size))
    }

    /// What the bytes seem to be, if that is plain to see.
    pub fn appearance(&self) -> Option<&'static str> {
        let start = self.start.as_deref()?;
        let text = crate::text::decode(start).trim_start().to_ascii_lowercase();
        Some(match start {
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
