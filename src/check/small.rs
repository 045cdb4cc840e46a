//! Many small files. Handing each to the hashing threads would cost more than hashing it, so one
//! thread reads them into memory and hashes them side by side itself.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use super::{Checker, Sample};
use crate::hash::{Digest, Hasher};
use crate::store::open_with_size;

const MAX_SMALL: u64 = 128 << 10;
/// Enough for many times as many files as there are lanes, which keeps those full.
const ROOM: usize = 4 << 20;

pub enum Glimpse {
    Hashed(Sample),
    /// With its size. It was not read.
    Large(u64),
}

impl Checker {
    /// Hashes those of the files that are small, each for its digest. Blocks.
    pub fn hash_small(&self, files: &[(&Path, Digest)]) -> Vec<io::Result<Glimpse>> {
        let (mut all, mut memory) = (Vec::with_capacity(files.len()), Vec::new());
        while all.len() < files.len() {
            let mut read = Vec::new();
            for (path, digest) in &files[all.len()..] {
                read.push((Hasher::new(&[digest.algorithm()]), append(path, &mut memory), digest));
                if memory.len() > ROOM {
                    break;
                }
            }
            let streams = read.iter_mut().filter_map(|(hasher, place, _)| {
                Some((hasher, &memory[place.as_ref().ok()?.clone().ok()?]))
            });
            Hasher::update_many(self.backend, streams);
            all.extend(read.into_iter().map(|(hasher, place, digest)| {
                Ok(match (place?, hasher.fingerprint()) {
                    (Err(size), _) => Glimpse::Large(size),
                    (_, found) if found.matches(digest) => Glimpse::Hashed(found.into()),
                    (Ok(place), found) => Glimpse::Hashed(Sample::of_bytes(found, &memory[place])),
                })
            }));
            memory.clear();
        }
        all
    }
}

/// Where the file is in `memory` now, or else its size.
fn append(path: &Path, memory: &mut Vec<u8>) -> io::Result<Result<Range<usize>, u64>> {
    let ((mut file, size), start) = (open_with_size(path)?, memory.len());
    if size > MAX_SMALL {
        return Ok(Err(size));
    }
    // A read that has room for more, and brings just what is there, has reached the end.
    memory.resize(start + size as usize + 1, 0);
    let length = file.read(&mut memory[start..])?;
    memory.truncate(start + length);
    Ok(if length as u64 == size { Ok(start..memory.len()) } else { Err(size) })
}
