//! Hashing a file that is on disk.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::{Checker, Match, Mismatch, Verified};
use crate::concurrent::blocking;
use crate::hash::{Algorithm, Digest, Fingerprint, Hasher};
use crate::progress::Task;
use crate::store::open_regular;

/// Files being hashed at once: enough for every lane, and within macOS's 256 descriptors.
pub const OPEN_FILES: usize = 128;

/// A file that was read to its end, and has yet to be compared.
pub struct Inspected {
    file: File,
    pub fingerprint: Fingerprint,
    _open: Option<OwnedSemaphorePermit>,
}

impl Inspected {
    pub async fn compare(self, expected: &Digest) -> Result<Verified, Mismatch> {
        match Match::of(self.fingerprint, expected) {
            Ok(matched) => Ok(matched.in_file(self.file)),
            Err(fingerprint) => Err(Self { fingerprint, ..self }.reject().await),
        }
    }

    /// For a file that is not what it should be, whatever it is.
    pub async fn reject(self) -> Mismatch {
        blocking(move || Mismatch::of(self.fingerprint, &self.file)).await
    }
}

impl Checker {
    pub async fn inspect(
        &self,
        path: &Path,
        algorithms: &[Algorithm],
        task: &Arc<Task>,
    ) -> io::Result<Inspected> {
        let _open = self.open_files.clone().acquire_owned().await.ok();
        let reader = Reader { path: path.to_owned(), file: None, task: task.clone() };
        let (hasher, reader) = self.pool.read(Hasher::new(algorithms), reader, task.size()).await?;
        let file = reader.file.expect("the first read opens the file");
        Ok(Inspected { file, fingerprint: hasher.fingerprint(), _open })
    }
}

/// Opens its file at the first read, which happens on a hashing thread.
struct Reader {
    path: PathBuf,
    file: Option<File>,
    task: Arc<Task>,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(open_regular(&self.path)?),
        };
        file.read(buffer).inspect(|&length| self.task.advance(length))
    }
}
