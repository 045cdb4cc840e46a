//! Memory that starts on a page, and reusable buffers of it.

use std::io::{self, Read};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::concurrent::lock;

/// Direct I/O needs addresses, offsets and lengths in multiples of this.
pub const ALIGNMENT: usize = 4096;
/// The unit in which bytes travel from a source to the hash and the disk.
pub const CHUNK: usize = 256 * 1024;

/// Bytes that start on a page. The disk can take those without a copy.
///
/// They are also the ones to read a file into. A large `Vec` starts 16 bytes into its page, and
/// AMD's Zen 3 copies from the page cache to there at a quarter of its speed.
#[derive(Default)]
pub struct Aligned {
    memory: Vec<u8>,
    start: usize,
}

impl Aligned {
    pub fn zeroed(length: usize) -> Self {
        let mut memory = vec![0; length + ALIGNMENT];
        let start = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        memory.truncate(start + length);
        Self { memory, start }
    }
}

impl Deref for Aligned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[self.start..]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.start..]
    }
}

/// Buffers that are free. Fresh memory costs a page fault for every 4 KiB.
#[derive(Clone, Default)]
pub struct Buffers(Arc<Mutex<Vec<Aligned>>>);

impl Buffers {
    /// An empty buffer for a stream's bytes from `offset`. When full, it ends on an aligned offset.
    pub fn take(&self, offset: u64) -> Buffer {
        let free = lock(&self.0).pop();
        let memory = free.unwrap_or_else(|| Aligned::zeroed(CHUNK));
        let limit = CHUNK - (offset % ALIGNMENT as u64) as usize;
        Buffer { memory, end: 0, limit, home: self.clone() }
    }

    /// The next chunk of `reader`, which stands at `offset`. `None` at its end.
    pub fn read(&self, reader: &mut impl Read, offset: u64) -> io::Result<Option<Bytes>> {
        let mut buffer = self.take(offset);
        buffer.end += fill(reader, &mut buffer.memory[..buffer.limit])?;
        Ok((!buffer.is_empty()).then(|| buffer.freeze()))
    }
}

pub struct Buffer {
    memory: Aligned,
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
        self.end == 0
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
        &self.memory[..self.end]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aligned_memory_starts_on_a_page_and_is_as_long_as_asked() {
        for length in [1, ALIGNMENT, CHUNK + 128, 4 * CHUNK] {
            let memory = Aligned::zeroed(length);
            assert_eq!((memory.as_ptr().addr() % ALIGNMENT, memory.len()), (0, length));
        }
    }
}
