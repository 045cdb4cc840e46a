//! A file in a folder, read in the same chunks as a download.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::{Client, Fault};
use crate::buffer::Buffers;
use crate::concurrent::blocking;
use crate::progress::Task;

pub struct LocalCopy {
    file: Arc<File>,
    offset: u64,
    max_size: u64,
    buffers: Buffers,
    task: Arc<Task>,
}

impl LocalCopy {
    pub(super) async fn open(
        client: &Client,
        path: &Path,
        offset: u64,
        max_size: u64,
        task: &Arc<Task>,
    ) -> Result<Self, Fault> {
        let owned = path.to_owned();
        let opened = blocking(move || {
            let mut file = crate::store::open_regular(&owned)?;
            file.seek(SeekFrom::Start(offset))?;
            Ok((file.metadata()?.len(), file))
        });
        let (size, file) = opened.await.map_err(|error| Fault::File(Arc::new(error)))?;
        Fault::check_size(size, max_size)?;
        task.set_size(size);
        let (buffers, task) = (client.buffers.clone(), task.clone());
        Ok(Self { file: Arc::new(file), offset, max_size, buffers, task })
    }

    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, Fault> {
        let (file, buffers, offset) = (self.file.clone(), self.buffers.clone(), self.offset);
        let chunk = blocking(move || buffers.read(&mut &*file, offset))
            .await
            .map_err(|error| Fault::File(Arc::new(error)))?;
        let length = chunk.as_ref().map_or(0, Bytes::len);
        self.offset += length as u64;
        self.task.advance(length);
        Fault::check_size(self.offset, self.max_size)?;
        Ok(chunk)
    }
}
