//! Reusable buffers, aligned so that the disk can take them without a copy.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::concurrent::lock;

/// Direct I/O needs addresses, offsets and lengths in multiples of this.
pub const ALIGNMENT: usize = 4096;
/// The unit in which bytes travel from a source to the hash and the disk.
pub const CHUNK: usize = 256 * 1024;

/// Buffers that are free. Fresh memory costs a page fault for every 4 KiB.
#[derive(Clone, Default)]
pub struct Buffers(Arc<Mutex<Vec<Vec<u8>>>>);

impl Buffers {
    /// An empty buffer for a stream's bytes from `offset`. When full, it ends on an aligned offset.
    pub fn take(&self, offset: u64) -> Buffer {
        let free = lock(&self.0).pop();
        let memory = free.unwrap_or_else(|| vec![0; CHUNK + ALIGNMENT]);
        let start = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        let limit = start + CHUNK - (offset % ALIGNMENT as u64) as usize;
        Buffer { memory, start, end: start, limit, home: self.clone() }
    }

    /// The next chunk of `reader`, which stands at `offset`. `None` at its end.
    pub fn read(&self, reader: &mut impl Read, offset: u64) -> io::Result<Option<Bytes>> {
        let mut buffer = self.take(offset);
        buffer.end += fill(reader, &mut buffer.memory[buffer.start..buffer.limit])?;
        Ok((!buffer.is_empty()).then(|| buffer.freeze()))
    }
}

pub struct Buffer {
    memory: Vec<u8>,
    start: usize,
    end: usize,
    limit: usize,
    home: Buffers,
}

impl Buffer {
    /// Copies as much as fits, and says how much that was.
    pub fn extend(&mut self, bytes: &[u8]) -> usize {
        let length = bytes.len().min(self.limit - self.end);
        self.memory[self.end..][..length].copy_from_slice(&bytes[..length]);
        self.end += length;
        length
    }

    pub fn is_empty(&self) -> bool {
        self.end == self.start
    }

    pub fn is_full(&self) -> bool {
        self.end == self.limit
    }

    /// The memory becomes free again when the last clone of the result is dropped.
    pub fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.memory[self.start..self.end]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let memory = std::mem::take(&mut self.memory);
        lock(&self.home.0).push(memory);
    }
}

/// Reads until `buffer` is full or `reader` ends, and says how many bytes came.
pub fn fill(reader: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match reader.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(length) => filled += length,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
