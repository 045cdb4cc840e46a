//! The `.sig` and `.cert` files beside tarballs and, in a mirror, beside binaries.

use std::path::{Path, PathBuf};

use super::worker::{Mode, Worker, glance};
use crate::catalog::Artifact;
use crate::cause::Cause;
use crate::check::Proof;
use crate::concurrent::{blocking, each};
use crate::hash::Digest;
use crate::judge::{Change, Observation, Observations, Place, Seen};
use crate::layout;
use crate::location::Location;
use crate::plan::{Plan, Supply, Unpacking};
use crate::release::binary;
use crate::signature::SignatureFault;
use crate::store;

impl Worker<'_> {
    /// Adds those files to the plan. Tarballs and binaries must have been `seen`.
    pub(super) async fn signatures(&self, plan: &mut Plan, seen: &mut Observations) {
        let (at_once, mut subjects) = (self.checker.client.shares.downloads, Vec::new());
        let tarballs = plan
            .signed_tarballs()
            .map(|(path, expected, tarball)| (path, expected, tarball, seen.get(path)));
        let proven = each(
            at_once,
            tarballs.collect(),
            |(path, expected, tarball, observation)| async move {
                // One that had to be hashed before it was known has no proof yet.
                let right = observation
                    .and_then(Observation::fingerprint)
                    .filter(|found| found.matches(&tarball.digest));
                let proof = match (observation.and_then(|seen| seen.proof.clone()), right) {
                    (None, Some(found)) => {
                        self.prove(&self.wanted_at(path, expected, tarball), found, false).await
                    }
                    (proof, _) => proof,
                };
                (path.clone(), expected.signature_file(), proof)
            },
        );
        for (path, file, proof) in proven.await {
            seen.entry(path.clone()).and_modify(|observation| observation.proof.clone_from(&proof));
            if let Some((observation, proof)) = seen.get_mut(&path).zip(proof.as_ref())
                && let Some(fault) = proof
                    .fault_beside()
                    .filter(|_| proof.pair.is_ok() && file.place != Place::Mirror)
            {
                self.warn(&path.display(), format!("another pair holds, but {fault}"), observation);
            }
            // The failure of a tarball is told by its own entry. An audit adds which files are gone.
            let is_gone = |proof: &Proof| {
                self.mode == Mode::Observe && matches!(proof.pair, Err(Cause::NoSignature { .. }))
            };
            subjects.push((path, file, proof.filter(|proof| proof.pair.is_ok() || is_gone(proof))));
        }

        // Of a tarball that has failed, nothing is wanted.
        let mut families = plan.signed_families();
        let is_proven = |path: &PathBuf| {
            seen.get(path)
                .and_then(|seen| seen.proof.as_ref())
                .is_some_and(|proof| proof.pair.is_ok())
        };
        for (family, _) in &mut families {
            family
                .tarballs
                .retain(|(_, supply)| matches!(supply, Supply::At(path) if is_proven(path)));
        }
        let families = each(self.checker.client.shares.tarballs, families, |(family, file)| {
            let plan = &*plan;
            async move {
                self.members_of(plan, family)
                    .await
                    .into_iter()
                    .map(move |member| (member, file.clone()))
            }
        });
        let binaries = each(
            at_once,
            families.await.into_iter().flatten().collect(),
            |((path, tarball, sha256), file)| async move {
                let proof = self
                    .checker
                    .prove(Some(sha256), Some(&path), &self.places_of(&tarball, &path), true)
                    .await;
                (path, file, Some(Box::new(proof)))
            },
        );
        subjects.extend(binaries.await);

        let settled = each(at_once, subjects, |(subject, file, proof)| {
            let (mode, root) = (self.mode, self.root.clone());
            let is_new = seen
                .get(&subject)
                .is_some_and(|seen| matches!(seen.change, Some(Change::Written { .. })));
            blocking(move || {
                let observed =
                    settle((&subject, is_new), proof.as_deref(), file.place, mode, &root);
                layout::signature_files(&subject)
                    .into_iter()
                    .zip(observed)
                    .map(move |both| (both, file.clone()))
            })
        });
        for ((path, mut observation), file) in settled.await.into_iter().flatten() {
            if let (Seen::Signature(Some(fault)), Some(Change::Written { .. })) =
                (&observation.seen, &observation.change)
                && file.place == Place::Mirror
            {
                self.warn(
                    &path.display(),
                    format!("it was wrong, and is replaced; {fault}"),
                    &mut observation,
                );
            }
            plan.files.insert(path.clone(), file);
            seen.insert(path, observation);
        }
    }

    /// The binaries that have signatures, each with its tarball and SHA-256. A mirror that is to be
    /// unpacked beyond a gap needs those too, and then only pins or reading the tarballs can tell.
    async fn members_of(&self, plan: &Plan, family: Unpacking) -> Vec<(PathBuf, Artifact, Digest)> {
        let bin = family.family().unwrap_or(Path::new("")).to_owned();
        let planned = plan.below(&bin).filter_map(|(path, expected)| {
            expected.content.as_member().map(|(tarball, sha256)| (path.clone(), tarball, sha256))
        });
        let mut members: Vec<_> = planned.collect();
        if members.is_empty() {
            let reader = Worker::new(self.checker, None, Mode::Observe, &self.root);
            members = reader
                .finish_unpacking(&family, Default::default(), &Observations::new())
                .await
                .digests();
        }
        members.retain(|(path, ..)| binary::is_signed(layout::file_name(path)));
        members
    }

    /// Where a binary is published bare. An audit goes by what the mirror has.
    fn places_of(&self, tarball: &Artifact, binary: &Path) -> Vec<Location> {
        let Some(name) =
            layout::file_name(binary).parse().ok().filter(|_| self.mode != Mode::Observe)
        else {
            return Vec::new();
        };
        let mut places =
            self.mirrors(tarball, layout::short_path_of_binary(tarball, &name)).concat();
        places.extend(
            places.is_empty().then(|| Location::Url(layout::url_of_binary(tarball, &name))),
        );
        places
    }
}

/// Blocks.
fn settle(
    (subject, is_new): (&Path, bool),
    proof: Option<&Proof>,
    place: Place,
    mode: Mode,
    root: &Path,
) -> [Observation; 2] {
    let Some(proof) = proof else { return Default::default() };
    let seen =
        layout::signature_files(subject).map(|path| match glance(&path, place, mode, root) {
            Ok(_) if proof.beside.contains(&None) => Seen::Unread,
            Ok(_) => Seen::Signature(proof.fault_beside().cloned().map(Box::new)),
            Err(seen) => seen,
        });
    let is_amiss = seen.iter().any(|seen| !matches!(seen, Seen::Signature(None)));
    let changes = match (&proof.pair, mode) {
        (Err(outage), _) if !outage.is_of_a_signature() => {
            [(); 2].map(|()| Some(Change::Failed(outage.clone())))
        }
        (_, Mode::Observe) => [None, None],
        // Nothing is written through a link on the way.
        _ if seen.iter().any(|seen| matches!(seen, Seen::Unreadable(_))) => [None, None],
        _ if !is_amiss => [None, None],
        (Err(cause), _) if place == Place::Mirror => {
            [(); 2].map(|()| Some(Change::Failed(cause.clone())))
        }
        (Ok(_), Mode::Foresee) => [(); 2].map(|()| Some(Change::Foreseen)),
        (Ok(_), _) if place == Place::Mirror => write(subject, proof),
        _ => keep(subject, proof, is_new),
    };
    let mut changes = changes.into_iter();
    seen.map(|seen| match changes.next().flatten() {
        // Someone else's files stay, and are no business of a run that found a good pair.
        None if mode != Mode::Observe && place != Place::Mirror => Observation::default(),
        change => Observation { change, ..seen.into() },
    })
}

/// Puts a good pair beside `subject`, unless it is there. It takes the place of another only if that
/// may well be Kubernetes' own, and was for the file that `subject` has just replaced. Blocks.
fn keep(subject: &Path, proof: &Proof, is_new: bool) -> [Option<Change>; 2] {
    let Ok(pair) = &proof.pair else { return [None, None] };
    let files = || proof.beside.iter().zip(&pair.0);
    let is_stale = matches!(
        proof.fault_beside(),
        Some(Cause::BadSignature { fault: SignatureFault::OtherBytes, .. })
    );
    let is_free =
        (is_new && is_stale) || files().all(|(old, new)| old.as_ref().is_none_or(|old| old == new));
    if is_free && files().any(|(old, new)| old.as_ref() != Some(new)) {
        write(subject, proof)
    } else {
        [None, None]
    }
}

pub(super) fn write(subject: &Path, proof: &Proof) -> [Option<Change>; 2] {
    let mut files = proof.pair.iter().flat_map(|pair| &pair.0);
    layout::signature_files(subject).map(|path| {
        let written = Change::Written { fingerprint: None, source: None };
        files
            .next()
            .map(|bytes| store::write(&path, bytes).map_or_else(Change::Failed, |()| written))
    })
}
