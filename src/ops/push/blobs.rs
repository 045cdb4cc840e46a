//! Sending configs and layers. Each is hashed on its way, and its last bytes are held back unless
//! it is right, so not even a registry that checks nothing gets a wrong one.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::StreamBody;
use hyper::body::Frame;

use crate::buffer::Buffers;
use crate::cause::Cause;
use crate::concurrent::{blocking, lock};
use crate::hash::{Algorithm, Fingerprint, Hasher};
use crate::judge::Seen;
use crate::oci::Blob;
use crate::progress::Task;
use crate::store::open_regular;
use crate::transfer::{Client, Fault, Repository, Upload};

/// What became of one blob in all the repositories that need it.
#[derive(Default)]
pub(super) struct Sent {
    /// The file, if it was read and turned out wrong.
    pub wrong: Option<Seen>,
    /// By the index of each repository that does not have it now.
    pub faults: Vec<(usize, Fault)>,
}

pub(super) async fn send(
    client: &Client,
    path: &Path,
    blob: Blob,
    repositories: Vec<(usize, &Repository<'_>)>,
) -> Sent {
    let started = client.progress.start(path.display().to_string(), blob.size);
    let (wrong, digest) = (Arc::new(Mutex::new(None)), blob.digest.tagged());
    let body = || {
        started.task.set_position(0);
        let (buffers, task, wrong) = (client.buffers.clone(), started.task.clone(), wrong.clone());
        let reader = BlobReader {
            path: path.to_owned(),
            file: None,
            blob,
            hasher: Hasher::new(&[Algorithm::Sha256]),
            buffers,
            task,
            wrong,
        };
        reqwest::Body::wrap(StreamBody::new(stream::try_unfold(reader, |mut reader| {
            blocking(move || {
                Ok::<_, io::Error>(reader.next()?.map(|chunk| (Frame::data(chunk), reader)))
            })
        })))
    };
    let found = || lock(&wrong).clone();
    let upload = Upload {
        digest: &digest,
        size: blob.size,
        body: &body,
        task: &started.task,
        is_spoilt: &|| found().is_some(),
    };

    let (mut sent, mut sibling) = (Sent::default(), None);
    for (index, repository) in repositories {
        let put = match repository.has_blob(&digest).await {
            Ok(false) if found().is_some() => Err(Fault::Changed),
            Ok(false) => repository.put_blob(&upload, sibling).await,
            had => had.map(drop),
        };
        match put {
            Ok(()) => sibling = Some(repository),
            Err(fault) => sent.faults.push((index, fault)),
        }
    }
    Sent { wrong: found(), ..sent }
}

struct BlobReader {
    path: PathBuf,
    file: Option<File>,
    blob: Blob,
    hasher: Hasher,
    buffers: Buffers,
    task: Arc<Task>,
    wrong: Arc<Mutex<Option<Seen>>>,
}

impl BlobReader {
    /// Blocks.
    fn next(&mut self) -> io::Result<Option<Bytes>> {
        let seen = match self.read() {
            Ok(Ok(chunk)) => return Ok(chunk),
            Ok(Err(fingerprint)) => Seen::Hashed(fingerprint.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Seen::Absent,
            Err(error) => Seen::Unreadable(Cause::io("read", &self.path, error)),
        };
        *lock(&self.wrong) = Some(seen);
        Err(io::ErrorKind::InvalidData.into())
    }

    fn read(&mut self) -> io::Result<Result<Option<Bytes>, Fingerprint>> {
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(open_regular(&self.path)?),
        };
        let chunk = self.buffers.read(file, 0)?;
        if let Some(chunk) = &chunk {
            self.hasher.update(chunk);
        }
        self.task.set_position(self.hasher.size());
        if chunk.is_some() && self.hasher.size() < self.blob.size {
            return Ok(Ok(chunk));
        }
        while let Some(surplus) = self.buffers.read(file, 0)? {
            self.hasher.update(&surplus);
        }
        let found = self.hasher.fingerprint();
        Ok(if found.size == self.blob.size && found.matches(&self.blob.digest) {
            Ok(chunk)
        } else {
            Err(found)
        })
    }
}
