//! The order of the work on a plan.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tokio::sync::Semaphore;

use super::members::{Members, Pending};
use super::worker::{Glance, Mode, Worker};
use crate::catalog::Artifact;
use crate::check::{Destination, Verified, Wanted};
use crate::concurrent::{blocking, each};
use crate::hash::Algorithm;
use crate::judge::{Change, Content, Expected, FolderSums, Observation, Observations, Place, Seen};
use crate::plan::{Plan, Supply, Unpacking};

/// Files in hand at once. What each may open is limited where it does so.
pub(super) const AT_ONCE: usize = 128;

impl Worker<'_> {
    /// Does every path that is not yet `seen`, and adds members, signatures and sums to the plan on
    /// the way.
    pub async fn carry_out(&self, plan: &mut Plan, seen: &mut Observations) {
        let unpackings = std::mem::take(&mut plan.unpackings);
        let binaries = unpackings.iter().flat_map(|unpacking| {
            let paths = unpacking.paths.values().flatten();
            paths.map(|path| (path.clone(), unpacking.place, unpacking.algorithms()))
        });
        let binaries: Vec<_> = binaries.filter(|(path, ..)| !seen.contains_key(path)).collect();
        let (downloaded, hashed) =
            tokio::join!(self.downloads(plan, seen, &unpackings), self.hash_all(binaries));
        let (observed, mut begun) = downloaded;
        seen.extend(observed.into_iter().chain(hashed));

        let rest = unpackings
            .iter()
            .enumerate()
            .map(|(index, unpacking)| (unpacking, begun.remove(&index)));
        let finished =
            each(self.checker.client.shares.tarballs, rest.collect(), |(unpacking, begun)| {
                self.finish_unpacking(unpacking, begun.unwrap_or_default(), seen)
            });
        let pending = finished.await;

        // Programs that are to work together are replaced together, or not at all.
        let (mode, has_failed) = (self.mode, pending.iter().any(Pending::has_failed));
        let concluded = each(
            self.checker.client.shares.tarballs,
            unpackings.iter().zip(pending).collect(),
            |(unpacking, members)| {
                let is_withheld = has_failed && unpacking.place == Place::Programs;
                blocking(move || members.conclude(mode, is_withheld))
            },
        );
        for (unpacking, files) in unpackings.iter().zip(concluded.await) {
            for (path, content, mut observation) in files {
                plan.add_member(unpacking, path.clone(), content);
                self.warn_if_replaced(&path, &plan.files[&path], &mut observation);
                seen.insert(path, observation);
            }
        }
        self.small_files(plan, seen).await;
        self.signatures(plan, seen).await;
        plan.add_sums(seen);
        self.small_files(plan, seen).await;
    }

    /// Hashes files of which nothing is expected yet.
    pub async fn hash_all(&self, files: Vec<(PathBuf, Place, Vec<Algorithm>)>) -> Observations {
        let glances = self
            .glance(files.iter().map(|(path, place, _)| (path.clone(), *place)).collect())
            .await;
        let mut files: Vec<_> = files.into_iter().zip(glances).collect();
        files.sort_by_key(|(_, glance)| Reverse(glance.as_ref().ok().copied()));
        self.progress().plan(files.iter().filter_map(|(_, glance)| glance.as_ref().ok().copied()));
        let hashed = each(AT_ONCE, files, |((path, _, algorithms), glance)| async move {
            let (seen, _) = self.hash(&path, glance, &algorithms, None).await;
            (path, seen.into())
        });
        hashed.await.into_iter().collect()
    }

    /// The first tarball of a family is unpacked as soon as it is verified, while others download.
    async fn downloads(
        &self,
        plan: &Plan,
        seen: &Observations,
        unpackings: &[Unpacking],
    ) -> (Observations, BTreeMap<usize, Members>) {
        let mut leads = BTreeMap::new();
        for (index, unpacking) in
            unpackings.iter().enumerate().filter(|(_, u)| u.family().is_some())
        {
            // With pins, a tarball is opened only for a file that is absent, or turns out wrong.
            let is_lacking = |tarball| {
                self.mode == Mode::Apply
                    && unpacking.needs(tarball, |name| unpacking.paths.contains_key(name))
            };
            if let Some((tarball, Supply::At(path))) = unpacking.tarballs.first()
                && (tarball.binaries.is_empty() || is_lacking(tarball))
            {
                leads.insert(path, index);
            }
        }
        let files = plan.files.iter().filter(|(path, _)| !seen.contains_key(*path));
        let files = files.filter_map(|(path, expected)| match &expected.content {
            Content::Download(artifact) => Some((path, expected, &**artifact)),
            _ => None,
        });
        let files: Vec<_> = files.collect();
        let glances = self.glance(
            files.iter().map(|(path, expected, _)| ((*path).clone(), expected.place)).collect(),
        );
        let mut files: Vec<_> = files.into_iter().zip(glances.await).collect();

        // Starting the longest first keeps connections and lanes busy to the end.
        let size = |artifact: &Artifact, glance: &Glance| {
            self.size_to_plan(artifact.typical_size(), glance)
        };
        files.sort_by_key(|((.., artifact), glance)| Reverse(size(artifact, glance)));
        self.progress()
            .plan(files.iter().filter_map(|((.., artifact), glance)| size(artifact, glance)));

        let (leads, waiting) = (&leads, &Semaphore::new(self.checker.client.shares.tarballs));
        let done = each(AT_ONCE, files, |((path, expected, artifact), glance)| async move {
            let lead = leads.get(path).copied();
            let _turn = if lead.is_some() { waiting.acquire().await.ok() } else { None };
            let (mut observation, verified) =
                self.download(path, self.wanted_at(path, expected, artifact), glance).await;
            self.warn_if_replaced(path, expected, &mut observation);
            let mut members = Members::default();
            if let Some((index, verified)) = lead.zip(verified) {
                self.read_members(&unpackings[index], artifact, verified, &mut members).await;
            }
            ((path.clone(), observation), lead.map(|index| (index, members)))
        });
        let (observed, begun): (_, Vec<_>) = done.await.into_iter().unzip();
        (observed, begun.into_iter().flatten().collect())
    }

    /// The bytes that work on a file is expected to take, if there is any.
    pub(super) fn size_to_plan(&self, typical_size: u64, glance: &Glance) -> Option<u64> {
        if self.mode == Mode::Apply { Some(typical_size) } else { glance.as_ref().ok().copied() }
    }

    pub(super) async fn download(
        &self,
        path: &Path,
        wanted: Wanted,
        glance: Glance,
    ) -> (Observation, Option<Verified>) {
        if self.mode == Mode::Apply && !matches!(glance, Err(Seen::Unreadable(_))) {
            return self.obtain(wanted, glance.err().unwrap_or_default()).await;
        }
        let (observation, verified) = self.observe(path, &wanted, glance).await;
        let is_wrong = verified.is_none()
            && observation.proof.is_none()
            && !matches!(observation.seen, Seen::Unreadable(_));
        (
            Observation {
                change: (self.mode == Mode::Foresee && is_wrong).then_some(Change::Foreseen),
                ..observation
            },
            verified,
        )
    }

    pub(super) fn wanted_at(
        &self,
        path: &Path,
        expected: &Expected,
        artifact: &Artifact,
    ) -> Wanted {
        let algorithms = expected
            .sums
            .as_deref()
            .map_or(vec![artifact.digest.algorithm()], FolderSums::algorithms);
        let destination =
            if expected.place.follows_links() { Destination::File } else { Destination::PlainFile };
        self.wanted(artifact, destination(path.to_owned()), algorithms)
    }
}
