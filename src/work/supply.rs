//! Getting what members come out of: a tarball or, failing that, a mirror's bare binaries.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::MutexGuard;

use super::signatures;
use super::unpack::Unpacked;
use super::worker::{Mode, Worker};
use crate::buffer::Buffers;
use crate::catalog::Artifact;
use crate::cause::{IoContext, Result};
use crate::check::{Destination, Verified, Wanted};
use crate::concurrent::{blocking, each, lock};
use crate::hash::Algorithm;
use crate::judge::{Change, Content, Expected, Observation, Place, Seen};
use crate::layout;
use crate::plan::{Supply, Unpacking};
use crate::progress::Level;
use crate::release::ArtifactName;
use crate::store::{Partial, Staged};

impl Worker<'_> {
    pub(super) async fn open(&self, tarball: &Artifact, supply: &Supply) -> Option<Verified> {
        let algorithms = vec![tarball.digest.algorithm()];
        if let Supply::At(path) = supply {
            let place = if self.mode == Mode::Observe { Place::Flat } else { Place::Mirror };
            let glance = self.glance(vec![(path.clone(), place)]).await.remove(0);
            self.progress().plan(glance.as_ref().ok().copied());
            return self
                .observe(
                    path,
                    &self.wanted(tarball, Destination::File(path.clone()), algorithms),
                    glance,
                )
                .await
                .1;
        }
        let (cache, digest, may_add) =
            (self.cache.cloned(), tarball.digest, self.mode != Mode::Foresee);
        let cached =
            blocking(move || cache.map_or(Ok(None), |cache| cache.tarball(&digest, may_add)));
        let (observation, verified) = match cached.await {
            Ok(cached) => {
                self.progress().plan([tarball.typical_size()]);
                let near = (self.mode == Mode::Apply).then(|| self.root.clone());
                let destination =
                    cached.clone().map_or(Destination::Nameless(near), Destination::PlainFile);
                let obtained =
                    self.obtain(self.wanted(tarball, destination, algorithms), Seen::Absent).await;
                if let Some((path, proof)) = cached
                    .zip(obtained.0.proof.clone())
                    .filter(|(_, proof)| may_add && !proof.is_beside())
                {
                    // A failure here only costs the next run two requests.
                    blocking(move || signatures::write(&path, &proof)).await;
                }
                obtained
            }
            Err(cause) => (Seen::Unreadable(cause).into(), None),
        };
        if let Some(cache) = self.cache.cloned().filter(|_| verified.is_some() && may_add) {
            blocking(move || cache.used(&digest)).await;
        }
        self.fetched().push((
            Expected::new(Content::Download(tarball.clone().into()), Place::Flat),
            observation,
        ));
        verified
    }

    /// Many mirrors have no tarballs. With a pin to check it by, a bare binary is as good.
    pub(super) async fn take_bare(
        &self,
        (unpacking, wanting): (&Unpacking, &Artifact),
        found: &mut BTreeMap<ArtifactName, (Artifact, Unpacked)>,
    ) {
        let mut pins = unpacking.pins();
        let is_possible = unpacking.paths.keys().all(|name| pins.contains_key(name))
            && wanting.binaries_for().is_some();
        pins.retain(|name, _| !found.contains_key(name));
        if !is_possible || self.checker.client.network.from.is_empty() {
            return;
        }
        let taken = each(
            self.checker.client.shares.tarballs,
            pins.into_iter().collect(),
            |(name, (tarball, pin))| async move {
                let short_path = layout::short_path_of_binary(tarball, name);
                let (sources, destination) = (
                    self.mirrors(tarball, short_path.clone()),
                    Destination::Nameless(Some(self.root.clone())),
                );
                let typical_size = tarball.typical_size() / 2;
                self.progress().plan([typical_size]);
                let wanted = Wanted {
                    name: short_path,
                    typical_size,
                    max_size: self.checker.client.network.max_size,
                    expected: *pin,
                    algorithms: vec![Algorithm::Sha256],
                    sources,
                    destination,
                    needs_signature: tarball.needs_signature(),
                };
                let member = match self.obtain(wanted, Seen::Absent).await {
                    (_, Some(mut verified)) => {
                        let (path, buffers) = (
                            unpacking.paths_of(name).remove(0),
                            self.checker.client.buffers.clone(),
                        );
                        let staged = blocking(move || {
                            stage(&mut verified, &path, &buffers).map(|staged| {
                                Unpacked::Staged(staged, verified.fingerprint().clone())
                            })
                        });
                        staged.await.unwrap_or_else(|cause| {
                            Unpacked::Undelivered(*pin, Change::Failed(cause))
                        })
                    }
                    (observation, None) => {
                        let refusal = observation
                            .proof
                            .and_then(|proof| proof.pair.err())
                            .map(Change::Failed);
                        Unpacked::Undelivered(*pin, observation.change.or(refusal)?)
                    }
                };
                Some((name.clone(), (tarball.clone(), member)))
            },
        );
        found.extend(taken.await.into_iter().flatten());

        // The want of the tarball is no failure now, but wrong bytes in its place are still news.
        if !found.values().any(|(_, member)| matches!(member, Unpacked::Undelivered(..))) {
            let is_its = |(expected, _): &mut (Expected, _)| expected.digests() == [wanting.digest];
            for (_, observation) in self.fetched().extract_if(.., is_its) {
                let (level, text) = match observation.rejected() {
                    Some((place, sample)) => (
                        Level::Warning,
                        format!(
                            "{place} sent a wrong tarball, with the digest {}",
                            sample.fingerprint.digests[0]
                        ),
                    ),
                    None if observation.proof.is_some() => {
                        (Level::Warning, "the tarball's signature did not hold".to_owned())
                    }
                    None => (Level::Info, "no mirror delivered the tarball".to_owned()),
                };
                self.progress().say(level, format!("{text}, so the bare binaries were taken"));
            }
        }
    }

    fn fetched(&self) -> MutexGuard<'_, Vec<(Expected, Observation)>> {
        lock(&self.fetched)
    }
}

/// Blocks.
fn stage(verified: &mut Verified, path: &Path, buffers: &Buffers) -> Result<Staged> {
    let (mut reader, mut partial) =
        (verified.reader().cannot("write", path)?, Partial::unique(path)?);
    while let Some(chunk) = buffers.read(&mut reader, 0).cannot("write", path)? {
        partial.append(&chunk)?;
    }
    partial.make_program()?;
    partial.stage()
}
