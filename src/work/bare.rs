//! Many mirrors have no tarballs. With a pin to check it by, a bare binary is as good.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::unpack::Unpacked;
use super::worker::Worker;
use crate::buffer::Buffers;
use crate::catalog::Artifact;
use crate::cause::{IoContext, Result};
use crate::check::{Destination, Verified, Wanted};
use crate::concurrent::{blocking, each};
use crate::hash::{Algorithm, Digest};
use crate::judge::{Change, Expected, Seen};
use crate::layout;
use crate::plan::Unpacking;
use crate::progress::Level;
use crate::release::ArtifactName;
use crate::store::{Partial, Staged};

impl Worker<'_> {
    /// Adds to what was `found`, now that the `lacking` tarball is not to be had.
    pub(super) async fn take_bare(
        &self,
        unpacking: &Unpacking,
        lacking: &Artifact,
        found: &mut BTreeMap<ArtifactName, (Artifact, Unpacked)>,
    ) {
        let mut pins = unpacking.pins();
        let is_possible = unpacking.paths.keys().all(|name| pins.contains_key(name))
            && lacking.binaries_for().is_some();
        if !is_possible || self.checker.client.network.from.is_empty() {
            return;
        }
        pins.retain(|name, _| !found.contains_key(name));
        let at_once = self.checker.client.shares.tarballs;
        let taken =
            each(at_once, pins.into_iter().collect(), |(name, (tarball, pin))| async move {
                let path = unpacking.paths_of(name).remove(0);
                let member = self.take_one(tarball, name, *pin, path).await?;
                Some((name.clone(), (tarball.clone(), member)))
            });
        found.extend(taken.await.into_iter().flatten());
        if !found.values().any(|(_, member)| matches!(member, Unpacked::Undelivered(..))) {
            self.excuse(lacking);
        }
    }

    async fn take_one(
        &self,
        tarball: &Artifact,
        name: &ArtifactName,
        pin: Digest,
        path: PathBuf,
    ) -> Option<Unpacked> {
        let short_path = layout::short_path_of_binary(tarball, name);
        let wanted = Wanted {
            sources: self.mirrors(tarball, short_path.clone()),
            name: short_path,
            typical_size: tarball.typical_size() / 2,
            max_size: self.checker.client.network.max_size,
            expected: pin,
            algorithms: vec![Algorithm::Sha256],
            destination: Destination::Nameless(Some(self.root.clone())),
            needs_signature: tarball.needs_signature(),
        };
        self.progress().plan([wanted.typical_size]);
        let (observation, verified) = self.obtain(wanted, Seen::Absent).await;
        let Some(mut verified) = verified else {
            let refusal = observation.proof.and_then(|proof| proof.pair.err()).map(Change::Failed);
            return Some(Unpacked::Undelivered(pin, observation.change.or(refusal)?));
        };
        let buffers = self.checker.client.buffers.clone();
        let member = blocking(move || match stage(&mut verified, &path, &buffers) {
            Ok(staged) => Unpacked::Staged(staged, verified.fingerprint().clone()),
            Err(cause) => Unpacked::Undelivered(pin, Change::Failed(cause)),
        });
        Some(member.await)
    }

    /// The want of the tarball is no failure now, but wrong bytes in its place are still news.
    fn excuse(&self, tarball: &Artifact) {
        let is_its = |(expected, _): &mut (Expected, _)| expected.digests() == [tarball.digest];
        for (_, observation) in self.fetched().extract_if(.., is_its) {
            let (level, text) = match observation.rejected() {
                Some((place, sample)) => {
                    let digest = sample.fingerprint.digests[0];
                    (
                        Level::Warning,
                        format!("{place} sent a wrong tarball, with the digest {digest}"),
                    )
                }
                None if observation.proof.is_some() => {
                    (Level::Warning, "the tarball's signature did not hold".to_owned())
                }
                None => (Level::Info, "no mirror delivered the tarball".to_owned()),
            };
            self.progress().say(level, format!("{text}, so the bare binaries were taken"));
        }
    }
}

/// Blocks.
fn stage(verified: &mut Verified, path: &Path, buffers: &Buffers) -> Result<Staged> {
    let mut reader = verified.reader().cannot("write", path)?;
    let mut partial = Partial::unique(path)?;
    while let Some(chunk) = buffers.read(&mut reader, 0).cannot("write", path)? {
        partial.append(&chunk)?;
    }
    partial.make_program()?;
    partial.stage()
}
