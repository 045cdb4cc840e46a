//! The binaries in a verified tarball. All calls block.
//!
//! Only regular files that lie where the artifact keeps its binaries are offered, under
//! names checked to be safe. No path from the archive reaches the file system.
//!
//! The tarball's digest covers only compressed bytes. What confirms the inflated ones is gzip's
//! CRC at the very end, so nothing that was offered may be used until the whole call succeeds.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, BufReader, Read};

use flate2::bufread::MultiGzDecoder;

use crate::buffer::{CHUNK, fill};
use crate::catalog::Artifact;
use crate::cause::{Cause, Result};
use crate::check::Verified;
use crate::release::ArtifactName;

/// For the headers of one member, long names and PAX records included. They are held in memory.
const MAX_HEADERS: u64 = 1 << 20;
const MAX_SOURCE_FILE: u64 = 1 << 20;
/// Small enough not to get pages of its own, whose start is slow: see [`crate::buffer::Aligned`].
const READ: usize = 64 << 10;

pub struct Member<'a> {
    pub name: ArtifactName,
    pub size: u64,
    /// Fails, and does not just end, if the archive holds fewer than `size` bytes.
    pub bytes: &'a mut dyn Read,
}

pub struct Archive<'a> {
    pub tarball: &'a mut Verified,
    pub artifact: &'a Artifact,
    pub max_size: u64,
    /// Asked often, so that a run that is dropped does not inflate on.
    pub is_stopped: &'a dyn Fn() -> bool,
}

impl Archive<'_> {
    /// Offers each binary that `is_wanted` to `visit`. Returns the names of all, wanted or not.
    pub fn binaries(
        &mut self,
        is_wanted: impl Fn(&ArtifactName) -> bool,
        mut visit: impl FnMut(Member<'_>) -> Result<()>,
    ) -> Result<BTreeSet<ArtifactName>> {
        let artifact = self.artifact;
        let Some(name) = artifact.as_program() else {
            return self.members(|path| artifact.binary_at(path), is_wanted, visit);
        };
        if is_wanted(&name) {
            let size = self.tarball.fingerprint().size;
            let file = self.tarball.reader().map_err(|error| unreadable(artifact, error))?;
            visit(Member { name: name.clone(), size, bytes: &mut Whole(file.take(size)) })?;
        }
        Ok([name].into())
    }

    /// One small file of the source tarball, or nothing if it has none at `path`.
    pub fn source_file(&mut self, path: &str) -> Result<Vec<u8>> {
        let name_of = |found: &str| {
            (found.strip_prefix("kubernetes/").unwrap_or(found) == path)
                .then(|| path.rsplit('/').next()?.parse().ok())?
        };
        let (mut bytes, artifact) = (Vec::new(), self.artifact);
        let keep = |member: Member<'_>| {
            member
                .bytes
                .take(MAX_SOURCE_FILE)
                .read_to_end(&mut bytes)
                .map(drop)
                .map_err(|error| unreadable(artifact, error))
        };
        self.members(name_of, |_| true, keep)?;
        Ok(bytes)
    }

    fn members(
        &mut self,
        name_of: impl Fn(&str) -> Option<ArtifactName>,
        is_wanted: impl Fn(&ArtifactName) -> bool,
        mut visit: impl FnMut(Member<'_>) -> Result<()>,
    ) -> Result<BTreeSet<ArtifactName>> {
        let (artifact, limit, is_stopped) = (self.artifact, self.max_size, self.is_stopped);
        let broken = |error: io::Error| unreadable(artifact, error);
        let compressed = BufReader::with_capacity(READ, self.tarball.reader().map_err(broken)?);
        let allowance = &Cell::new(MAX_HEADERS);
        let mut archive = tar::Archive::new(Rationed {
            inflated: MultiGzDecoder::new(compressed),
            allowance,
            is_stopped,
        });
        let mut held = BTreeSet::new();
        let mut wanted = BTreeSet::new();
        let mut scratch = vec![0; CHUNK];
        let mut drain = |rest: &mut dyn Read| {
            while fill(&mut &mut *rest, &mut scratch).map_err(broken)? > 0 {}
            Ok::<_, Cause>(())
        };
        for entry in archive.entries().map_err(broken)? {
            let entry = entry.map_err(broken)?;
            let name = str::from_utf8(&entry.path_bytes())
                .ok()
                .and_then(|path| name_of(path.strip_prefix("./").unwrap_or(path)));
            let (size, sort) = (entry.size(), entry.header().entry_type());
            if size > limit {
                return Err(Cause::MemberTooLarge { tarball: artifact.to_string(), size, limit });
            }
            allowance.set(size.saturating_add(MAX_HEADERS));
            let mut bytes = Whole(entry.take(size));
            held.extend(name.clone().filter(|_| sort.is_file()));
            if let Some(name) = name.filter(&is_wanted) {
                // Some file systems do not tell cases apart.
                if !wanted.insert(name.as_str().to_ascii_lowercase()) {
                    return Err(broken(io::Error::other(format!("it holds {name} twice"))));
                } else if sort.is_hard_link() {
                    return Err(broken(io::Error::other(format!("its {name} is a hard link"))));
                } else if sort.is_file() {
                    visit(Member { name, size, bytes: &mut bytes })?;
                }
            }
            drain(&mut bytes)?;
        }
        allowance.set(limit);
        drain(&mut archive.into_inner())?;
        Ok(held)
    }
}

pub fn unreadable(artifact: &Artifact, error: io::Error) -> Cause {
    Cause::Unpack { tarball: artifact.to_string(), source: error.into() }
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

/// Lets the tar reader have only as many bytes as it should need.
struct Rationed<'a, R> {
    inflated: R,
    allowance: &'a Cell<u64>,
    is_stopped: &'a dyn Fn() -> bool,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if (self.is_stopped)() {
            return Err(io::Error::other("the work was stopped"));
        }
        let length = self.inflated.read(buffer)?;
        let rest = self.allowance.get().checked_sub(length as u64);
        self.allowance
            .set(rest.ok_or_else(|| io::Error::other("a header in it is longer than 1 MiB"))?);
        Ok(length)
    }
}
