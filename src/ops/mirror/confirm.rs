//! A mirror's own pins beside the source of digests, since by themselves they prove nothing.

use std::collections::BTreeSet;

use crate::catalog::lock::Lock;
use crate::catalog::{Artifact, Catalog};
use crate::cause::Cause;
use crate::error::{Error, Result, conclude};
use crate::judge::Objection;
use crate::oci::Reference;
use crate::ops::Kubesum;
use crate::ops::lock_file::{compare, surplus};
use crate::report::{Entry, Reason, Report, Status};

impl Kubesum {
    /// The part of `own` that the source says nothing of. Fails unless it confirms all the rest.
    ///
    /// A cluster is upgraded node by node, so its mirror outlives the lock that it was filled from.
    pub(super) async fn uncovered_part(&self, catalog: &Catalog, own: &Lock) -> Result<Lock> {
        let mut uncovered = own.part(|release| matches!(catalog.release(release), Ok(None)));
        for pin in own.companions().filter(|pin| catalog.lacks(pin)) {
            uncovered.insert(pin.clone());
        }
        for pin in own.images().filter(|pin| catalog.passes_over(pin)) {
            uncovered.insert_image(pin.clone());
        }
        // One digest is all that a tag can have.
        let covered = own.clone().without(&uncovered);
        let is_repinned = |image: &Reference| {
            catalog.pinned_images().any(|other| {
                other.reference == *image
                    && own.image(image).is_some_and(|pin| pin.digest != other.digest)
            })
        };
        let images =
            covered.images().chain(uncovered.images().filter(|pin| is_repinned(&pin.reference)));
        let (_, mut doubtful) = self.confirm_images(catalog, images.cloned().collect()).await;

        // The sums lists of a release speak of all its files, so it cannot be left alone in part.
        let partly = |pin: &Artifact| {
            let note = format!(
                "the mirror holds it, but {} covers only other files of {}",
                catalog.name, pin.release
            );
            Objection::new(Reason::Uncovered, note)
        };
        let judged = covered.downloads().map(|pin| {
            if catalog.lacks(pin) {
                surplus(pin.into(), partly(pin))
            } else {
                compare(pin, catalog)
            }
        });
        doubtful.extend(judged.filter(Entry::is_failure));
        let pins = doubtful.iter().filter(|entry| entry.status != Some(Status::Error)).count();
        if pins > 0 {
            let cause = Cause::UnconfirmedPins { digests: catalog.name.clone(), pins };
            return Err(Error::with_report(cause, Report::of(doubtful)));
        }
        conclude(Report::of(doubtful), "pin").map(|_| uncovered)
    }
}

/// What a user would call the things in `lock`, to remove them.
pub(super) fn names_in(lock: &Lock) -> BTreeSet<String> {
    let releases = lock.releases();
    let images = lock.images().map(|pin| match &pin.release {
        Some(release) if releases.contains(release) => release.to_string(),
        _ => pin.reference.to_string(),
    });
    lock.downloads().map(Artifact::release_name).chain(images).collect()
}
