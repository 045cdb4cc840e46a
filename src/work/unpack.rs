//! One verified tarball, member by member. It blocks.
//!
//! A member that equals the file on disk is not hashed here, since that file is hashed in lanes
//! with many others, which is faster.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::worker::{Mode, glance};
use crate::archive::{self, Archive, Member};
use crate::catalog::Artifact;
use crate::cause::{IoContext, Result};
use crate::check::{Checker, Verified};
use crate::hash::{Digest, Fingerprint, Hasher};
use crate::judge::{Change, Place, Seen};
use crate::plan::{Extent, Unpacking};
use crate::progress::Task;
use crate::release::ArtifactName;
use crate::store::{Partial, Staged, open_regular};

pub(super) enum Unpacked {
    /// The file on disk has the same bytes.
    Same,
    Hashed(Fingerprint),
    Staged(Staged, Fingerprint),
    /// No tarball was read for it.
    Pinned(Digest),
    /// No mirror had it as a bare binary with this digest.
    Undelivered(Digest, Change),
}

pub(super) struct Unpacker {
    pub checker: Arc<Checker>,
    pub artifact: Artifact,
    pub unpacking: Unpacking,
    /// What earlier tarballs have supplied.
    pub done: BTreeSet<ArtifactName>,
    pub mode: Mode,
    pub root: PathBuf,
    pub task: Arc<Task>,
    /// Closes when the operation is dropped, which cannot stop this thread by itself.
    pub caller: oneshot::Sender<()>,
}

impl Unpacker {
    /// The members that are wanted, and the names of all that it holds.
    pub fn run(
        &self,
        tarball: &mut Verified,
    ) -> Result<(BTreeMap<ArtifactName, Unpacked>, BTreeSet<ArtifactName>)> {
        let max_size = self.checker.client.network.max_size;
        let is_stopped = &|| self.caller.is_closed();
        let mut archive = Archive { tarball, artifact: &self.artifact, max_size, is_stopped };
        let (mut found, mut differing) = (BTreeMap::new(), BTreeSet::new());
        let mut pass = |is_wanted: &dyn Fn(&ArtifactName) -> bool,
                        differing: &mut BTreeSet<_>,
                        may_compare| {
            archive.binaries(is_wanted, |member| {
                let name = member.name.clone();
                match self.settle(member, &self.unpacking.paths_of(&name)[0], may_compare)? {
                    Some(unpacked) => drop(found.insert(name, unpacked)),
                    None => drop(differing.insert(name)),
                }
                Ok(())
            })
        };
        let held = pass(
            &|name| !self.done.contains(name) && self.unpacking.wants(name),
            &mut differing,
            true,
        )?;
        // Comparing uses up a member, so one that differs in spite of its size takes a second pass.
        if !differing.is_empty() {
            pass(&|name| differing.contains(name), &mut BTreeSet::new(), false)?;
        }
        self.task.set_size(self.task.position());
        Ok((found, held))
    }

    /// `None` if the member was compared, and differs.
    fn settle(
        &self,
        mut member: Member<'_>,
        path: &Path,
        may_compare: bool,
    ) -> Result<Option<Unpacked>> {
        let is_hashed = self.unpacking.paths.contains_key(&member.name)
            || matches!(self.unpacking.extent, Extent::Whole(_));
        match glance(path, self.unpacking.place, self.mode, &self.root) {
            Ok(size) if size == member.size && may_compare && is_hashed => {
                return Ok(self.is_same(&mut member, path)?.then_some(Unpacked::Same));
            }
            Err(Seen::Unreadable(cause)) if self.mode != Mode::Observe => return Err(cause),
            _ => {}
        }
        let mut hasher = Hasher::new(&self.unpacking.algorithms());
        if self.mode != Mode::Apply {
            while let Some(chunk) = self.next_chunk(&mut member.bytes)? {
                hasher.update(&chunk);
            }
            return Ok(Some(Unpacked::Hashed(hasher.fingerprint())));
        }

        let sink = self.checker.sink(Partial::unique(path)?, hasher);
        let runtime = Handle::current();
        let copied = loop {
            match self.next_chunk(&mut member.bytes) {
                Ok(Some(chunk)) if runtime.block_on(sink.push(chunk.clone())) => {}
                ended => break ended,
            }
        };
        let (partial, hasher) = runtime.block_on(sink.finish())?;
        copied?;
        if self.unpacking.place == Place::Programs {
            partial.make_program()?;
        }
        Ok(Some(Unpacked::Staged(partial.stage()?, hasher.fingerprint())))
    }

    /// A file that cannot be read is not the same. Hashing it tells the cause.
    fn is_same(&self, member: &mut Member<'_>, path: &Path) -> Result<bool> {
        let Ok(mut file) = open_regular(path) else { return Ok(false) };
        loop {
            let published = self.next_chunk(&mut member.bytes)?;
            if published != self.checker.client.buffers.read(&mut file, 0).cannot("read", path)? {
                return Ok(false);
            }
            if published.is_none() {
                return Ok(true);
            }
        }
    }

    fn next_chunk(&self, member: &mut impl Read) -> Result<Option<Bytes>> {
        let chunk = self.checker.client.buffers.read(member, 0);
        let chunk = chunk.map_err(|error| archive::unreadable(&self.artifact, error))?;
        Ok(chunk.inspect(|chunk| self.task.advance(chunk.len())))
    }
}
