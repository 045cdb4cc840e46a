//! The hashing threads, and hashing files that are on disk.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::verified::Match;
use super::{Sample, Verified};
use crate::concurrent::{blocking, cores};
use crate::hash::{Algorithm, Backend, Digest, Fingerprint, Hasher, Pool};
use crate::progress::Task;
use crate::signature::TrustRoot;
use crate::store::open_regular;
use crate::transfer::Client;

const READ_AHEAD_FROM: u64 = 4 << 20;
/// More threads than this gain nothing: no disk keeps up with them.
const MAX_HASH_THREADS: usize = 64;

pub struct Checker {
    pub client: Arc<Client>,
    pub(super) backend: Backend,
    pub(super) pool: Pool,
    /// Memory for small files that no thread is using.
    pub(super) rooms: Mutex<Vec<Vec<u8>>>,
    /// `None` stands for the built-in one, which is parsed only if it is needed.
    pub(super) trust_root: Option<Arc<TrustRoot>>,
    open_files: Arc<Semaphore>,
    /// Twice the connections where memory allows, so that a file waits for the next free one.
    pub(super) downloads: Semaphore,
}

/// A file that was read to its end, and has yet to be compared.
pub struct Inspected {
    file: File,
    pub fingerprint: Fingerprint,
    _open: Option<OwnedSemaphorePermit>,
}

impl Inspected {
    pub async fn compare(self, expected: &Digest) -> Result<Verified, Sample> {
        match Match::of(self.fingerprint, expected) {
            Ok(matched) => Ok(matched.in_file(self.file)),
            Err(fingerprint) => Err(Self { fingerprint, ..self }.sample().await),
        }
    }

    /// For a file that is not known to be right.
    pub async fn sample(self) -> Sample {
        blocking(move || Sample::of(self.fingerprint, &self.file)).await
    }
}

impl Checker {
    pub fn new(client: Arc<Client>, backend: Backend, trust_root: Option<TrustRoot>) -> Self {
        Self {
            trust_root: trust_root.map(Arc::new),
            backend,
            rooms: Mutex::default(),
            pool: Pool::new(backend, cores().min(MAX_HASH_THREADS)),
            open_files: Arc::new(Semaphore::new(client.shares.hashed_files)),
            downloads: Semaphore::new(
                (2 * client.network.connections).min(client.shares.downloads),
            ),
            client,
        }
    }

    pub async fn inspect(
        &self,
        path: &Path,
        algorithms: &[Algorithm],
        task: &Arc<Task>,
    ) -> io::Result<Inspected> {
        let open = self.open_files.clone().acquire_owned().await.ok();
        let hasher = Hasher::new(algorithms);
        let reader = LazyFile { path: path.to_owned(), file: None, task: task.clone() };
        let (hasher, reader) = match task.size() {
            READ_AHEAD_FROM.. if self.is_alone().await => self.read_ahead(hasher, reader).await,
            size => self.pool.read([(hasher, reader, size)]).await.remove(0),
        }?;
        Ok(Inspected {
            file: reader.file.expect("the first read opens the file"),
            fingerprint: hasher.fingerprint(),
            _open: open,
        })
    }

    /// Whether one file is all that is being hashed, once its siblings had the chance to start.
    async fn is_alone(&self) -> bool {
        tokio::task::yield_now().await;
        self.open_files.available_permits() == self.client.shares.hashed_files - 1 && cores() > 1
    }

    /// A lone stream leaves a core idle, which can do the reading.
    async fn read_ahead(
        &self,
        hasher: Hasher,
        mut reader: LazyFile,
    ) -> io::Result<(Hasher, LazyFile)> {
        let (pipe, buffers) = (self.pool.pipe(hasher), self.client.buffers.clone());
        let (caller, _still_waiting) = oneshot::channel::<()>();
        blocking(move || {
            let runtime = Handle::current();
            while let Some(chunk) = buffers.read(&mut reader, 0)? {
                if caller.is_closed() {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                runtime.block_on(pipe.feed(chunk));
            }
            Ok((runtime.block_on(pipe.finish()).ok_or(io::ErrorKind::Interrupted)?, reader))
        })
        .await
    }
}

/// Opens its file at the first read, which happens on a hashing thread.
struct LazyFile {
    path: PathBuf,
    file: Option<File>,
    task: Arc<Task>,
}

impl Read for LazyFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(open_regular(&self.path)?),
        };
        file.read(buffer).inspect(|&length| self.task.advance(length))
    }
}
