//! Many small files. Handing each to the hashing threads would cost more than hashing it, so one
//! thread reads them into memory and hashes them side by side itself.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use super::{Checker, Sample};
use crate::concurrent::lock;
use crate::hash::{Digest, Hasher};
use crate::store::open_with_size;

const MAX_SMALL: u64 = 128 << 10;
/// Enough for many times as many files as there are lanes, which keeps those full.
const ROOM: usize = 3 << 20;

pub enum Glimpse {
    Hashed(Sample),
    /// With its size. It was not read.
    Large(u64),
}

impl Checker {
    /// Hashes those of the files that are small, each for its digest. Blocks.
    pub fn hash_small(&self, files: &[(&Path, Digest)]) -> Vec<io::Result<Glimpse>> {
        let spare = || lock(&self.rooms);
        let mut memory = spare().pop().unwrap_or_else(|| vec![0; ROOM + MAX_SMALL as usize + 1]);
        let mut all = Vec::with_capacity(files.len());
        while all.len() < files.len() {
            let (mut read, mut used) = (Vec::new(), 0);
            for (path, digest) in &files[all.len()..] {
                read.push((
                    Hasher::new(&[digest.algorithm()]),
                    append(path, &mut memory, &mut used),
                    digest,
                ));
                if used > ROOM {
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
        }
        spare().push(memory);
        all
    }
}

/// Where the file is in `memory` now, or else its size.
fn append(
    path: &Path,
    memory: &mut [u8],
    used: &mut usize,
) -> io::Result<Result<Range<usize>, u64>> {
    let ((mut file, size), start) = (open_with_size(path)?, *used);
    // A read that has room for more, and brings just what is there, has reached the end.
    if size > MAX_SMALL || file.read(&mut memory[start..=start + size as usize])? as u64 != size {
        return Ok(Err(size));
    }
    *used += size as usize;
    Ok(Ok(start..*used))
}
