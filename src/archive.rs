//! The binaries in a verified tarball. All calls block.
//!
//! Only regular files that lie directly in `kubernetes/KIND/bin/` are ever offered, and under
//! names checked to be safe. No path from the archive reaches the file system.

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read};
use std::ops::ControlFlow;

use flate2::bufread::MultiGzDecoder;

use crate::buffer::CHUNK;
use crate::cause::{Cause, Result};
use crate::check::Verified;
use crate::release::{ArtifactName, Kind};

pub struct Member<'a> {
    pub name: ArtifactName,
    pub size: u64,
    /// Fails, and does not just end, if the archive holds fewer than `size` bytes.
    pub bytes: &'a mut dyn Read,
}

/// Offers each binary to `visit` until that breaks off. `label` names the tarball in errors.
pub fn binaries(
    tarball: &mut Verified,
    label: &str,
    max_size: u64,
    mut visit: impl FnMut(Member<'_>) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let broken = |cause: io::Error| unreadable(label, cause);
    let compressed = BufReader::with_capacity(CHUNK, tarball.reader().map_err(broken)?);
    let mut archive = tar::Archive::new(MultiGzDecoder::new(compressed));
    let mut seen = BTreeSet::new();
    for entry in archive.entries().map_err(broken)? {
        let entry = entry.map_err(broken)?;
        let (name, size) = (binary_name(&entry.path_bytes()), entry.size());
        if size > max_size {
            return Err(Cause::MemberTooLarge { tarball: label.to_owned(), size, limit: max_size });
        }
        let Some(name) = name else { continue };
        // Some file systems do not tell cases apart.
        if !seen.insert(name.as_str().to_ascii_lowercase()) {
            return Err(unreadable(label, io::Error::other(format!("it holds {name} twice"))));
        }
        if entry.header().entry_type().is_file()
            && visit(Member { name, size, bytes: &mut Whole(entry.take(size)) })?.is_break()
        {
            break;
        }
    }
    Ok(())
}

pub fn unreadable(label: &str, error: io::Error) -> Cause {
    Cause::Unpack { tarball: label.to_owned(), source: error.into() }
}

fn binary_name(path: &[u8]) -> Option<ArtifactName> {
    let path = str::from_utf8(path).ok()?;
    let path = path.strip_prefix("./").unwrap_or(path).strip_prefix("kubernetes/")?;
    let (kind, name) = path.split_once("/bin/")?;
    Kind::WITH_BINARIES.contains(&kind.parse().ok()?).then(|| name.parse().ok())?
}

struct Whole<R>(io::Take<R>);

impl<R: Read> Read for Whole<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => {
                Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it ends inside a member"))
            }
            length => Ok(length),
        }
    }
}
