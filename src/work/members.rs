//! From tarballs to their members on disk. None gets its name before all of them are read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use tokio::sync::oneshot;

use super::unpack::{Unpacked, Unpacker};
use super::worker::{Mode, Worker};
use crate::archive::Archive;
use crate::catalog::{Artifact, Binaries, Signing};
use crate::cause::{Cause, Result};
use crate::check::Verified;
use crate::concurrent::blocking;
use crate::hash::{Algorithm, Digest};
use crate::judge::{Change, Content, Observation, Observations, Seen};
use crate::plan::{Extent, Supply, Unpacking};
use crate::release::ArtifactName;

/// About how much larger the binaries are than their tarball. Only progress bars use it.
const EXPANSION: u64 = 3;

/// How far one unpacking has come.
#[derive(Default)]
pub(super) struct Members {
    pub found: BTreeMap<ArtifactName, (Artifact, Unpacked)>,
    /// The tarballs that were read, each with the names of all its binaries.
    read: BTreeMap<ArtifactName, BTreeSet<ArtifactName>>,
    obstacle: Option<Cause>,
}

type Settled = (PathBuf, Content, Observation);

/// A member, with what belongs at its paths and what is there.
type FoundMember = (Content, Unpacked, Vec<(Observation, PathBuf)>);

/// An unpacking whose members have yet to get their names.
pub(super) struct Pending {
    lost: Vec<Settled>,
    found: Vec<FoundMember>,
}

impl Pending {
    pub fn has_failed(&self) -> bool {
        let is_blocked = |(content, member, _): &FoundMember| {
            matches!((content, member), (Content::Unknown(_), _) | (_, Unpacked::Undelivered(..)))
        };
        !self.lost.is_empty() || self.found.iter().any(is_blocked)
    }

    /// The SHA-256 of each member.
    pub fn digests(self) -> Vec<(PathBuf, Artifact, Digest)> {
        let member = |(content, _, mut paths): FoundMember| {
            let (tarball, sha256) = content.as_member()?;
            Some((paths.pop()?.1, tarball, sha256))
        };
        self.found.into_iter().filter_map(member).collect()
    }

    /// Names the staged members, unless they are withheld, and says what became of each path.
    /// Blocks.
    pub fn conclude(self, mode: Mode, is_withheld: bool) -> Vec<Settled> {
        let found = self.found.into_iter().flat_map(|(content, member, mut paths)| {
            paths[0].0.change = change(&content, member, &paths[0].0, mode, is_withheld);
            paths.into_iter().map(move |(observation, path)| (path, content.clone(), observation))
        });
        self.lost.into_iter().chain(found).collect()
    }
}

impl Worker<'_> {
    /// The SHA-256 of every binary in a tarball, which is got for the purpose.
    pub async fn digests_in(&self, tarball: &Artifact) -> Result<Binaries> {
        let lacking = || Cause::RestsOnUnverified(tarball.name.to_string());
        let verified = self.open(tarball, &Supply::Fetched).await.ok_or_else(lacking)?;
        let mut members = Members::default();
        self.read_members(&Unpacking::of_everything(), tarball, verified, &mut members).await;
        let digests = members.found.into_iter().filter_map(|(name, (_, member))| match member {
            Unpacked::Hashed(fingerprint) => Some((name, fingerprint.digest(Algorithm::Sha256)?)),
            _ => None,
        });
        members.obstacle.map_or_else(|| Ok(digests.collect()), Err)
    }

    /// Gets a tarball just to see that it passes. If not, [`Self::into_fetched`] tells why.
    pub async fn try_out(&self, tarball: &Artifact) {
        self.open(tarball, &Supply::Fetched).await;
    }

    /// One file out of the source tarball, which is got for the purpose.
    pub async fn source_file(&self, tarball: &Artifact, path: &'static str) -> Result<Vec<u8>> {
        let lacking = || Cause::RestsOnUnverified(tarball.name.to_string());
        let mut verified = self.open(tarball, &Supply::Fetched).await.ok_or_else(lacking)?;
        let (artifact, max_size) = (tarball.clone(), self.checker.client.network.max_size);
        let (caller, _still_waiting) = oneshot::channel::<()>();
        blocking(move || {
            Archive {
                tarball: &mut verified,
                artifact: &artifact,
                max_size,
                is_stopped: &|| caller.is_closed(),
            }
            .source_file(path)
        })
        .await
    }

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
        let started = self
            .progress()
            .start(format!("{}/{} (inside)", tarball.release_name(), tarball.name), size);
        let (caller, _still_waiting) = oneshot::channel();
        let unpacker = Unpacker {
            checker: self.checker.clone(),
            artifact: tarball.clone(),
            unpacking: unpacking.clone(),
            done: members.found.keys().cloned().collect(),
            mode: self.mode,
            root: self.root.clone(),
            task: started.task.clone(),
            caller,
        };
        let unpacked = blocking(move || unpacker.run(&mut verified)).await;
        let (found, held) =
            unpacked.map_err(|cause| members.obstacle = Some(cause)).unwrap_or_default();
        members
            .found
            .extend(found.into_iter().map(|(name, member)| (name, (tarball.clone(), member))));
        members.read.insert(tarball.name.clone(), held);
    }

    /// Reads the tarballs that can still add something.
    pub(super) async fn finish_unpacking(
        &self,
        unpacking: &Unpacking,
        mut members: Members,
        seen: &Observations,
    ) -> Pending {
        // A pin says all that there is to know, unless the bytes themselves are needed.
        let pins = unpacking.pins();
        for (&name, &(tarball, pin)) in &pins {
            let is_in_place =
                seen.get(&unpacking.paths_of(name)[0]).is_some_and(|seen| has_digest(seen, pin));
            // Nothing shows that a pin came from a signed tarball, unless its lock says so.
            if (self.mode != Mode::Apply || is_in_place) && tarball.signing != Signing::Asked {
                members
                    .found
                    .entry(name.clone())
                    .or_insert((tarball.clone(), Unpacked::Pinned(*pin)));
            }
        }
        let lacking = self.read_the_rest(unpacking, &mut members).await;

        // Only now is it known which files the whole of a tarball takes the place of.
        let paths = members.found.keys().flat_map(|name| unpacking.paths_of(name));
        let paths = paths.filter(|path| {
            matches!(unpacking.extent, Extent::Whole(_)) && !seen.contains_key(path)
        });
        let late = self
            .hash_all(paths.map(|path| (path, unpacking.place, unpacking.algorithms())).collect())
            .await;
        let observed = |path: &PathBuf| {
            seen.get(path).or(late.get(path)).cloned().unwrap_or(Seen::Absent.into())
        };

        let lost = self.lost(unpacking, &members, lacking, observed);
        let found = members.found.into_iter().map(|(name, (tarball, member))| {
            let paths: Vec<_> =
                unpacking.paths_of(&name).into_iter().map(|path| (observed(&path), path)).collect();
            (content(tarball, &member, &paths[0].0.seen, pins.get(&name).copied()), member, paths)
        });
        Pending { lost, found: found.collect() }
    }

    /// The paths that no member was found for, or their folder where their names are not known.
    fn lost(
        &self,
        unpacking: &Unpacking,
        Members { found, read, obstacle }: &Members,
        lacking: Option<&Artifact>,
        observed: impl Fn(&PathBuf) -> Observation,
    ) -> Vec<Settled> {
        let absent: Vec<_> =
            unpacking.paths.keys().filter(|name| !found.contains_key(name)).cloned().collect();
        let not_held = unpacking.tarballs.last().filter(|_| unpacking.family().is_none()).map(
            |(tarball, _)| {
                let held = read
                    .get(&tarball.name)
                    .into_iter()
                    .flatten()
                    .chain(tarball.binaries.keys())
                    .cloned()
                    .collect();
                Cause::NotInTarball { tarball: tarball.to_string(), absent: absent.clone(), held }
            },
        );
        let unverified = lacking.map(|tarball| Cause::RestsOnUnverified(tarball.name.to_string()));
        let Some(cause) = obstacle.clone().or(unverified).or(not_held) else { return Vec::new() };

        let unknown =
            |path: &PathBuf, cause| (path.clone(), Content::Unknown(cause), Observation::default());
        match &unpacking.extent {
            // The failure of a tarball is told by its own entry.
            Extent::Family(folder) if self.mode != Mode::Observe => {
                let foreseen =
                    Observation { change: Some(Change::Foreseen), ..Observation::default() };
                let foreseen = lacking.filter(|_| self.mode == Mode::Foresee).map(|tarball| {
                    (folder.clone(), Content::Members(tarball.clone().into()), foreseen)
                });
                foreseen
                    .into_iter()
                    .chain(obstacle.clone().map(|cause| unknown(folder, cause)))
                    .collect()
            }
            Extent::Whole(folder) if found.is_empty() && absent.is_empty() => {
                vec![unknown(folder, cause)]
            }
            _ => {
                let paths = absent.iter().flat_map(|name| unpacking.paths_of(name));
                paths
                    .map(|path| (path.clone(), Content::Unknown(cause.clone()), observed(&path)))
                    .collect()
            }
        }
    }

    /// Returns the first tarball that was needed, and not to be had.
    async fn read_the_rest<'u>(
        &self,
        unpacking: &'u Unpacking,
        members: &mut Members,
    ) -> Option<&'u Artifact> {
        let (is_choice, mut lacking) = (unpacking.family().is_none(), Vec::new());
        for (tarball, supply) in &unpacking.tarballs {
            if members.read.contains_key(&tarball.name)
                || !unpacking.needs(tarball, |name| members.found.contains_key(name))
            {
                continue;
            }
            match self.open(tarball, supply).await {
                Some(verified) => self.read_members(unpacking, tarball, verified, members).await,
                None if is_choice && matches!(supply, Supply::At(_)) => {}
                None if is_choice && self.mode == Mode::Apply => {
                    self.take_bare(unpacking, tarball, &mut members.found).await;
                    return Some(tarball);
                }
                None => lacking.push(tarball),
            }
            if is_choice && (!lacking.is_empty() || members.obstacle.is_some()) {
                break;
            }
        }
        lacking.into_iter().find(|tarball| !members.read.contains_key(&tarball.name))
    }
}

fn has_digest(observation: &Observation, digest: &Digest) -> bool {
    observation.fingerprint().is_some_and(|found| found.matches(digest))
}

/// What belongs where `member` is wanted. `seen` is the file that it was compared with.
fn content(
    tarball: Artifact,
    member: &Unpacked,
    seen: &Seen,
    pin: Option<(&Artifact, &Digest)>,
) -> Content {
    let digests = match (member, seen) {
        // A file that could not be read may be right, or evidence. Either way it stays.
        (Unpacked::Same | Unpacked::Staged(..), Seen::Unreadable(cause)) => {
            return Content::Unknown(cause.clone());
        }
        (Unpacked::Same, Seen::Hashed(sample)) => sample.fingerprint.digests.clone(),
        (Unpacked::Same, _) => return Content::Unknown(Cause::Unread),
        (Unpacked::Hashed(fingerprint) | Unpacked::Staged(_, fingerprint), _) => {
            fingerprint.digests.clone()
        }
        (Unpacked::Pinned(pin) | Unpacked::Undelivered(pin, _), _) => vec![*pin],
    };
    match pin.filter(|(_, pin)| !digests.contains(pin)) {
        Some((pinned, _)) => Content::Unknown(Cause::PinContradicted {
            origin: pinned.origin.clone(),
            tarball: tarball.to_string(),
        }),
        None => Content::Member { tarball: tarball.into(), digests },
    }
}

/// Gives a staged member its name, which blocks.
fn change(
    content: &Content,
    member: Unpacked,
    before: &Observation,
    mode: Mode,
    is_withheld: bool,
) -> Option<Change> {
    let Content::Member { digests, .. } = content else { return None };
    match member {
        Unpacked::Staged(..) if is_withheld => Some(Change::Failed(Cause::Withheld)),
        Unpacked::Staged(staged, fingerprint) => {
            let written = Change::Written { fingerprint: Some(fingerprint), source: None };
            Some(staged.commit().map_or_else(Change::Failed, |()| written))
        }
        Unpacked::Undelivered(_, change) => Some(change),
        _ if matches!(before.seen, Seen::Unreadable(_)) => None,
        _ => (mode == Mode::Foresee && !digests.iter().any(|digest| has_digest(before, digest)))
            .then_some(Change::Foreseen),
    }
}
