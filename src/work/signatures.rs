//! The `.sig` and `.cert` files beside tarballs and, in a mirror, beside binaries.

use std::path::{Path, PathBuf};

use super::worker::{Mode, Worker, glance};
use crate::catalog::Artifact;
use crate::cause::Cause;
use crate::check::Proof;
use crate::concurrent::{blocking, each};
use crate::hash::Digest;
use crate::judge::{Change, Expected, Observation, Observations, Place, Seen};
use crate::layout;
use crate::location::Location;
use crate::plan::{Plan, Supply, Unpacking};
use crate::release::binary;
use crate::signature::SignatureFault;
use crate::store;

/// A tarball or a binary that has signature files.
struct Signed {
    path: PathBuf,
    /// What each of those is.
    file: Expected,
    /// `None` if it has failed, which its own entry tells.
    proof: Option<Box<Proof>>,
}

impl Worker<'_> {
    /// Adds those files to the plan. Tarballs and binaries must have been `seen`.
    pub(super) async fn signatures(&self, plan: &mut Plan, seen: &mut Observations) {
        let mut all = self.prove_tarballs(plan, seen).await;
        all.extend(self.prove_binaries(plan, seen).await);

        let settled = each(self.checker.client.shares.downloads, all, |signed| {
            let (mode, root) = (self.mode, self.root.clone());
            let is_new = seen.get(&signed.path).is_some_and(Observation::is_written);
            blocking(move || (settle(&signed, is_new, mode, &root), signed))
        });
        for (observed, Signed { path, file, .. }) in settled.await {
            for (path, mut observation) in layout::signature_files(&path).into_iter().zip(observed)
            {
                if let Seen::Signature(Some(fault)) = &observation.seen
                    && observation.is_written()
                    && file.place == Place::Mirror
                {
                    let warning = format!("it was wrong, and is replaced; {fault}");
                    self.warn(&path.display(), warning, &mut observation);
                }
                plan.files.insert(path.clone(), file.clone());
                seen.insert(path, observation);
            }
        }
    }

    /// Most have their proof by now, but not one that had to be hashed before it was known.
    async fn prove_tarballs(&self, plan: &Plan, seen: &mut Observations) -> Vec<Signed> {
        let tarballs: Vec<_> = plan.signed_tarballs().collect();
        let unproven = tarballs.iter().filter_map(|&(path, expected, tarball)| {
            let observation = seen.get(path).filter(|observation| observation.proof.is_none())?;
            let found = observation.fingerprint().filter(|found| found.matches(&tarball.digest))?;
            Some((path, self.wanted_at(path, expected, tarball), found.clone()))
        });
        let at_once = self.checker.client.shares.downloads;
        let proofs = each(at_once, unproven.collect(), |(path, wanted, found)| async move {
            (path, self.prove(&wanted, &found, false).await)
        });
        for (path, proof) in proofs.await {
            seen.entry(path.clone()).or_default().proof = proof;
        }

        // An audit adds which files are gone.
        let is_gone = |proof: &Proof| {
            self.mode == Mode::Observe && matches!(proof.pair, Err(Cause::NoSignature { .. }))
        };
        let mut all = Vec::new();
        for (path, expected, _) in tarballs {
            let file = expected.signature_file();
            let proof = seen.get(path).and_then(|observation| observation.proof.clone());
            if let Some((observation, proof)) = seen.get_mut(path).zip(proof.as_ref())
                && let Some(fault) = proof.fault_beside()
                && proof.pair.is_ok()
                && file.place != Place::Mirror
            {
                self.warn(&path.display(), format!("another pair holds, but {fault}"), observation);
            }
            let proof = proof.filter(|proof| proof.pair.is_ok() || is_gone(proof));
            all.push(Signed { path: path.clone(), file, proof });
        }
        all
    }

    /// Of a tarball that has failed, none is wanted.
    async fn prove_binaries(&self, plan: &Plan, seen: &Observations) -> Vec<Signed> {
        let is_proven = |path: &PathBuf| {
            let proof = seen.get(path).and_then(|observation| observation.proof.as_ref());
            proof.is_some_and(|proof| proof.pair.is_ok())
        };
        let shares = self.checker.client.shares;
        let families =
            each(shares.tarballs, plan.signed_families(), |(mut family, file)| async move {
                family
                    .tarballs
                    .retain(|(_, supply)| matches!(supply, Supply::At(path) if is_proven(path)));
                let members = self.members_of(plan, family).await;
                members.into_iter().map(move |member| (member, file.clone()))
            });
        let members = families.await.into_iter().flatten().collect();
        each(shares.downloads, members, |((path, tarball, sha256), file)| async move {
            let places = self.places_of(&tarball, &path);
            let proof = self.checker.prove(Some(sha256), Some(&path), &places, true).await;
            Signed { path, file, proof: Some(Box::new(proof)) }
        })
        .await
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
        if places.is_empty() {
            places.push(Location::Url(layout::url_of_binary(tarball, &name)));
        }
        places
    }
}

/// Blocks.
fn settle(signed: &Signed, is_new: bool, mode: Mode, root: &Path) -> [Observation; 2] {
    let Signed { path: subject, file, proof: Some(proof) } = signed else {
        return Default::default();
    };
    let place = file.place;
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

/// Puts a good pair beside `subject`, unless it is there. It takes the place of another only if
/// that may well be Kubernetes' own, and was for the file that `subject` has just replaced. Blocks.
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
    layout::signature_files(subject)
        .map(|path| files.next().map(|bytes| Change::after(store::write(&path, bytes))))
}
