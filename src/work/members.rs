//! From tarballs to their members on disk. None gets its name before all of them are read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::PoisonError;

use tokio::sync::oneshot;

use super::unpack::{Unpacked, Unpacker};
use super::worker::{Mode, Worker};
use crate::catalog::Artifact;
use crate::cause::Cause;
use crate::check::{Destination, Verified};
use crate::concurrent::blocking;
use crate::judge::{Change, Content, Expected, Observation, Observations, Place, Seen};
use crate::plan::{Supply, Unpacking};
use crate::release::ArtifactName;

/// About how much larger the binaries are than their tarball. Only progress bars use it.
const EXPANSION: u64 = 3;

/// How far one unpacking has come.
#[derive(Default)]
pub(super) struct Members {
    found: BTreeMap<ArtifactName, (Artifact, Unpacked)>,
    /// The tarballs that were read, each with all its binaries that went by.
    read: Vec<(Artifact, BTreeSet<ArtifactName>)>,
    obstacle: Option<Cause>,
}

type File = (PathBuf, Content, Observation);

impl Worker<'_> {
    pub(super) async fn read_members(
        &self,
        unpacking: &Unpacking,
        tarball: &Artifact,
        mut verified: Verified,
        members: &mut Members,
    ) {
        let _turn = self.unpackers.acquire().await;
        let size = verified.fingerprint().size * EXPANSION;
        self.progress().plan([size]);
        let started = self.progress().start(format!("{} (inside)", tarball.short_path()), size);
        let (caller, _still_waiting) = oneshot::channel();
        let unpacker = Unpacker {
            checker: self.checker.clone(),
            label: tarball.to_string(),
            unpacking: unpacking.clone(),
            done: members.found.keys().cloned().collect(),
            mode: self.mode,
            root: self.root.clone(),
            task: started.task.clone(),
            caller,
        };
        let mut held = BTreeSet::new();
        match blocking(move || unpacker.run(&mut verified)).await {
            Ok((found, all)) => {
                held = all;
                members.found.extend(
                    found.into_iter().map(|(name, member)| (name, (tarball.clone(), member))),
                );
            }
            Err(cause) => members.obstacle = Some(cause),
        }
        members.read.push((tarball.clone(), held));
    }

    /// Reads the tarballs that can still add something, and says what became of each path.
    pub(super) async fn finish_unpacking(
        &self,
        unpacking: &Unpacking,
        mut members: Members,
        seen: &Observations,
    ) -> Vec<File> {
        let is_choice = unpacking.all_into.is_none();
        let mut lacking = None;
        for (tarball, supply) in &unpacking.tarballs {
            let is_read = members.read.iter().any(|(read, _)| read.name == tarball.name);
            if is_read || !unpacking.needs(tarball, |name| members.found.contains_key(name)) {
                continue;
            }
            match self.open(tarball, supply).await {
                Some(verified) => {
                    self.read_members(unpacking, tarball, verified, &mut members).await
                }
                None if is_choice && matches!(supply, Supply::At(_)) => {}
                None => lacking = lacking.or(Some(tarball)),
            }
            if is_choice && (lacking.is_some() || members.obstacle.is_some()) {
                break;
            }
        }

        let Members { mut found, mut read, obstacle } = members;
        let absent: Vec<_> =
            unpacking.paths.keys().filter(|name| !found.contains_key(name)).cloned().collect();
        let not_held =
            read.pop().filter(|_| is_choice && !absent.is_empty()).map(|(tarball, held)| {
                Cause::NotInTarball {
                    tarball: tarball.to_string(),
                    absent: absent.clone(),
                    held: held.into_iter().collect(),
                }
            });
        let unreadable =
            unpacking.paths.values().flatten().find_map(|path| match &seen.get(path)?.seen {
                Seen::Unreadable(cause) if is_choice && self.mode == Mode::Apply => {
                    Some(cause.clone())
                }
                _ => None,
            });
        let cause = obstacle
            .clone()
            .or(lacking.map(|tarball| Cause::NoVerifiedTarball(tarball.name.to_string())))
            .or(not_held)
            .or(unreadable);
        let observed = |path: &PathBuf| seen.get(path).cloned().unwrap_or(Seen::Absent.into());

        let mut files = Vec::new();
        match (cause, &unpacking.all_into) {
            (None, _) => {}
            // The failure of a tarball is told by its own entry.
            (Some(_), Some(folder)) if self.mode != Mode::Observe => {
                let is_due = |tarball: &&Artifact| {
                    self.mode == Mode::Foresee
                        && unpacking.needs(tarball, |name| unpacking.paths.contains_key(name))
                };
                let foreseen =
                    Observation { change: Some(Change::Foreseen), ..Observation::default() };
                files.extend(
                    lacking.filter(is_due).map(|tarball| {
                        (folder.clone(), Content::Members(tarball.clone()), foreseen)
                    }),
                );
                files.extend(obstacle.map(|cause| {
                    (folder.clone(), Content::Unknown(cause), Observation::default())
                }));
            }
            (Some(cause), _) => {
                // Binaries that are to work together are replaced together, or not at all.
                let dropped = if self.mode == Mode::Observe {
                    BTreeMap::new()
                } else {
                    std::mem::take(&mut found)
                };
                let paths =
                    absent.iter().chain(dropped.keys()).flat_map(|name| unpacking.paths_of(name));
                files.extend(
                    paths.map(|path| {
                        (path.clone(), Content::Unknown(cause.clone()), observed(&path))
                    }),
                );
                blocking(move || drop(dropped)).await;
            }
        }
        let found = found.into_iter().map(|(name, (tarball, member))| {
            let paths: Vec<_> =
                unpacking.paths_of(&name).into_iter().map(|path| (observed(&path), path)).collect();
            (tarball, member, paths)
        });
        let (found, mode): (Vec<_>, _) = (found.collect(), self.mode);
        let concluded = blocking(move || {
            found
                .into_iter()
                .flat_map(|(tarball, member, paths)| conclude(tarball, member, paths, mode))
                .collect::<Vec<_>>()
        });
        files.extend(concluded.await);
        files
    }

    async fn open(&self, tarball: &Artifact, supply: &Supply) -> Option<Verified> {
        let algorithms = vec![tarball.digest.algorithm()];
        if let Supply::At(path) = supply {
            let place = if self.mode == Mode::Observe { Place::Flat } else { Place::Mirror };
            let glance = self.glance(vec![(path.clone(), place)]).await.remove(0);
            self.progress().plan(glance.as_ref().ok().copied());
            return self.hash(path, glance, &algorithms, Some(tarball.digest)).await.1;
        }
        let (cache, digest) = (self.cache.cloned(), tarball.digest);
        let (observation, verified) =
            match blocking(move || cache.map_or(Ok(None), |cache| cache.tarball(&digest))).await {
                Ok(cached) => {
                    self.progress().plan([tarball.typical_size()]);
                    let near = (self.mode == Mode::Apply).then(|| self.root.clone());
                    let destination =
                        cached.map_or(Destination::Nameless(near), Destination::PlainFile);
                    self.obtain(tarball, destination, algorithms, Seen::Absent).await
                }
                Err(cause) => (Seen::Unreadable(cause).into(), None),
            };
        if let Some(cache) = self.cache.cloned().filter(|_| verified.is_some()) {
            blocking(move || cache.used(&digest)).await;
        }
        let expected = Expected::new(Content::Download(tarball.clone()), Place::Flat);
        self.fetched.lock().unwrap_or_else(PoisonError::into_inner).push((expected, observation));
        verified
    }
}

/// Gives a staged member its name, which blocks. It was compared with the first of `paths`.
fn conclude(
    tarball: Artifact,
    member: Unpacked,
    mut paths: Vec<(Observation, PathBuf)>,
    mode: Mode,
) -> Vec<File> {
    let (first, _) = &mut paths[0];
    let digests = match (member, &first.seen) {
        (Unpacked::Same, Seen::Hashed(sample)) => Ok(sample.fingerprint.digests.clone()),
        // A file that could not be read may be right, or evidence. Either way it stays.
        (Unpacked::Same | Unpacked::Staged(..), Seen::Unreadable(cause)) => Err(cause.clone()),
        (Unpacked::Same, _) => Err(Cause::Unread),
        (Unpacked::Hashed(fingerprint), _) => {
            first.change = (mode == Mode::Foresee).then_some(Change::Foreseen);
            Ok(fingerprint.digests)
        }
        (Unpacked::Staged(staged, fingerprint), _) => {
            let written = Change::Written { fingerprint: Some(fingerprint.clone()), source: None };
            first.change = Some(staged.commit().map_or_else(Change::Failed, |()| written));
            Ok(fingerprint.digests)
        }
    };
    let content =
        digests.map_or_else(Content::Unknown, |digests| Content::Member { tarball, digests });
    paths.into_iter().map(|(observation, path)| (path, content.clone(), observation)).collect()
}
