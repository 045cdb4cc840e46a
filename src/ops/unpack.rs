//! Comparing files on disk with a verified tarball's binaries, and staging those that differ.
//!
//! A staged file gets its final name only when the caller concludes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::Run;
use super::tarball::label;
use crate::archive::{self, Member};
use crate::catalog::Artifact;
use crate::check::{Checker, Verified};
use crate::concurrent::blocking;
use crate::error::{Error, IoContext, Result};
use crate::hash::{Algorithm, Fingerprint, Hasher};
use crate::os;
use crate::progress::Task;
use crate::release::{ArtifactName, binary};
use crate::report::{Action, Entry, Status};
use crate::store::Partial;

/// About how much larger the binaries are than their tarball. Only progress bars use it.
const EXPANSION: u64 = 3;

/// Which members are wanted, and where each belongs.
#[derive(Clone)]
pub(super) enum Targets {
    /// Reading stops once all of these were seen.
    Only(BTreeMap<ArtifactName, PathBuf>),
    AllBut {
        folder: PathBuf,
        done: BTreeSet<ArtifactName>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Write nothing.
    Compare,
    /// A file must have mode 0755 too.
    Install,
    /// Hash what is written, for the sidecars.
    Mirror,
}

pub(super) enum State {
    Same,
    /// Only for [`Purpose::Compare`], as is `Missing`.
    Different,
    Missing,
    /// Synced and ready to commit.
    Staged {
        partial: Box<Partial>,
        fingerprint: Fingerprint,
        replaces: bool,
    },
}

impl State {
    /// The verdict on a member. One that is staged gets its final name, which blocks.
    pub(super) fn conclude(self, tarball: &Artifact, path: PathBuf) -> Entry {
        let entry = Entry::member(tarball, path).with_status(Status::Verified);
        match self {
            Self::Same => entry,
            Self::Different => entry
                .with_status(Status::Mismatch)
                .with_note(format!("it differs from the binary in {tarball}")),
            Self::Missing => {
                entry.with_status(Status::Missing).with_note(format!("{tarball} has it"))
            }
            Self::Staged { partial, replaces, .. } => match partial.commit() {
                Ok(_) => {
                    entry.with_action(if replaces { Action::Replaced } else { Action::Written })
                }
                Err(error) => entry.with_error(&error),
            },
        }
    }
}

#[derive(Default)]
pub(super) struct Unpacked {
    pub members: BTreeMap<ArtifactName, (PathBuf, State)>,
    /// Every binary that was passed, wanted or not.
    pub seen: BTreeSet<ArtifactName>,
}

/// Whether `tarball` can add anything to what a larger one of its platform has `supplied`.
pub(super) fn may_hold_more<'a>(
    tarball: &Artifact,
    supplied: &BTreeSet<ArtifactName>,
    mut on_disk: impl Iterator<Item = &'a ArtifactName>,
) -> bool {
    let (Some(kind), Some(platform)) = (tarball.name.kind(), tarball.name.platform()) else {
        return false;
    };
    let mut known =
        binary::programs(kind).filter_map(|name| binary::file_name(name, &platform).ok());
    known.any(|name| !supplied.contains(&name)) || on_disk.any(|name| !supplied.contains(name))
}

impl Run<'_> {
    pub(super) async fn unpack(
        &self,
        artifact: &Artifact,
        mut tarball: Verified,
        targets: Targets,
        purpose: Purpose,
    ) -> Result<Unpacked> {
        let _turn = self.kubesum.unpackers.acquire().await;
        let size = tarball.fingerprint().size * EXPANSION;
        self.progress.plan([size].into_iter());
        let started = self.progress.start(format!("{} (inside)", label(artifact)), size);
        let (caller, _still_waiting) = oneshot::channel();
        let unpacker = Unpacker {
            checker: self.checker.clone(),
            label: artifact.to_string(),
            purpose,
            task: started.task.clone(),
            caller,
        };
        blocking(move || unpacker.run(&mut tarball, &targets)).await
    }
}

struct Unpacker {
    checker: Arc<Checker>,
    label: String,
    purpose: Purpose,
    task: Arc<Task>,
    /// Closes when the operation is dropped, which cannot stop this thread by itself.
    caller: oneshot::Sender<()>,
}

impl Unpacker {
    fn run(&self, tarball: &mut Verified, targets: &Targets) -> Result<Unpacked> {
        let mut unpacked = self.pass(tarball, targets, |member, path| self.settle(member, path))?;
        // Comparing used up the bytes of these members. It is rare: their sizes were right.
        let differing =
            unpacked.members.iter().filter(|(_, (_, state))| matches!(state, State::Different));
        let again: BTreeMap<_, _> =
            differing.map(|(name, (path, _))| (name.clone(), path.clone())).collect();
        if self.purpose != Purpose::Compare && !again.is_empty() {
            let stage = |member: Member<'_>, path: &Path| self.stage(member, path, true);
            unpacked.members.extend(self.pass(tarball, &Targets::Only(again), stage)?.members);
        }
        self.task.set_size(self.task.position());
        Ok(unpacked)
    }

    fn pass(
        &self,
        tarball: &mut Verified,
        targets: &Targets,
        handle: impl Fn(Member<'_>, &Path) -> Result<State>,
    ) -> Result<Unpacked> {
        let mut unpacked = Unpacked::default();
        archive::binaries(tarball, &self.label, self.checker.client.network.max_size, |member| {
            self.stop_if_dropped()?;
            let name = member.name.clone();
            let path = match targets {
                Targets::Only(paths) => paths.get(&name).cloned(),
                Targets::AllBut { done, .. } if done.contains(&name) => None,
                Targets::AllBut { folder, .. } => Some(folder.join(name.as_str())),
            };
            unpacked.seen.insert(name.clone());
            if let Some(path) = path {
                let state = handle(member, &path)?;
                unpacked.members.insert(name, (path, state));
            }
            let is_done =
                matches!(targets, Targets::Only(paths) if paths.len() == unpacked.members.len());
            Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(unpacked)
    }

    fn settle(&self, member: Member<'_>, path: &Path) -> Result<State> {
        let found = match fs::symlink_metadata(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            found => Some(found.cannot("read", path)?),
        };
        let may_be_same = found.as_ref().is_some_and(|found| {
            found.is_file()
                && found.len() == member.size
                && (self.purpose != Purpose::Install || os::has_program_mode(found))
        });
        match (self.purpose, found) {
            _ if may_be_same => self.compare(member, path),
            (Purpose::Compare, None) => Ok(State::Missing),
            (Purpose::Compare, Some(_)) => Ok(State::Different),
            (_, Some(found)) if found.is_dir() => {
                Err(Error::io("replace", path, &io::ErrorKind::IsADirectory.into()))
            }
            (_, found) => self.stage(member, path, found.is_some()),
        }
    }

    fn compare(&self, mut member: Member<'_>, path: &Path) -> Result<State> {
        let mut file = File::open(path).cannot("read", path)?;
        loop {
            let published = self.next_chunk(&mut member.bytes)?;
            if published != self.checker.client.buffers.read(&mut file, 0).cannot("read", path)? {
                return Ok(State::Different);
            }
            if published.is_none() {
                return Ok(State::Same);
            }
        }
    }

    fn stage(&self, mut member: Member<'_>, path: &Path, replaces: bool) -> Result<State> {
        let algorithms = if self.purpose == Purpose::Mirror { &Algorithm::ALL[..] } else { &[] };
        let sink = self.checker.sink(Partial::unique(path)?, Hasher::new(algorithms));
        let runtime = Handle::current();
        let poured = loop {
            match self.next_chunk(&mut member.bytes) {
                Ok(Some(chunk)) if runtime.block_on(sink.push(chunk.clone())) => {}
                ended => break ended,
            }
        };
        let (mut partial, hasher) = runtime.block_on(sink.finish())?;
        poured?;
        if self.purpose == Purpose::Install {
            partial.make_program()?;
        }
        partial.sync()?;
        Ok(State::Staged {
            partial: Box::new(partial),
            fingerprint: hasher.fingerprint(),
            replaces,
        })
    }

    fn next_chunk(&self, member: &mut impl Read) -> Result<Option<bytes::Bytes>> {
        self.stop_if_dropped()?;
        let chunk = self.checker.client.buffers.read(member, 0);
        let chunk = chunk.map_err(|cause| archive::unreadable(&self.label, &cause))?;
        Ok(chunk.inspect(|chunk| self.task.advance(chunk.len())))
    }

    fn stop_if_dropped(&self) -> Result<()> {
        if self.caller.is_closed() {
            Err(Error::unavailable("unpacking was stopped"))
        } else {
            Ok(())
        }
    }
}
