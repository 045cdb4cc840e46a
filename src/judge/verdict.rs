//! The one function that says whether a file is right.

use super::derived::{compare_list, compare_lock, compare_marker, compare_sidecar};
use super::observed::mismatch;
use super::{Change, Content, Expected, Objection, Observation, Place, Seen, Verdict, images};
use crate::catalog::Trust;
use crate::cause::{Cause, ErrorKind};

use crate::oci::index;

use crate::report::Reason;

/// The verdict on a path as it is now, after whatever was done to it.
pub fn verdict(expected: &Expected, observation: &Observation) -> Verdict {
    let is_signed =
        matches!(&expected.content, Content::Download(artifact) if artifact.needs_signature());
    let proof = observation.proof.as_ref().map(|proof| &proof.pair);
    match (by_digest(expected, observation), proof) {
        (_, Some(Err(cause))) if cause.is_of_a_signature() => Verdict::Mismatch(Objection::new(
            Reason::Signature(cause.clone()),
            format!("its digest did match, but {cause}"),
        )),
        (Verdict::Verified, Some(Err(outage))) => Verdict::Error(outage.clone()),
        (Verdict::Verified, None) if is_signed => Verdict::Error(Cause::Unread),
        (Verdict::Error(cause), _) if cause.is_of_a_signature() => {
            Verdict::Mismatch(Reason::Signature(cause).into())
        }
        (verdict, _) => verdict,
    }
}

fn by_digest(expected: &Expected, observation: &Observation) -> Verdict {
    let before = || compare(expected, &observation.seen);
    if let Some(objection) = images::wrong_size(expected, observation) {
        return Verdict::Mismatch(objection);
    }
    match &observation.change {
        None => before(),
        Some(Change::Foreseen) => Verdict::Moot,
        Some(Change::Written { .. }) => Verdict::Verified,
        // Wrong bytes from any source outweigh the sources that could not be reached.
        Some(_) if observation.rejected().is_some() => Verdict::Mismatch(Reason::Corrupt.into()),
        Some(_) => match before() {
            Verdict::Mismatch(wrong)
                if !matches!(wrong.reason, Reason::Behind) && expected.place == Place::Mirror =>
            {
                Verdict::Mismatch(wrong)
            }
            _ => Verdict::Error(observation.obstacles().pop().unwrap_or(Cause::Stopped)),
        },
    }
}

fn compare(expected: &Expected, seen: &Seen) -> Verdict {
    match (&expected.content, seen) {
        (Content::Unknown(cause @ Cause::PinContradicted { .. }), _) => {
            mismatch(Reason::PinDiffers, cause.in_full())
        }
        (Content::Unknown(cause), _) => Verdict::Error(cause.clone()),
        (_, Seen::Absent) => {
            expected.due.as_deref().cloned().map_or(Verdict::Moot, Verdict::Missing)
        }
        (Content::Nothing(objection), _) => Verdict::Unexpected(objection.clone()),
        (Content::Lock(_), Seen::Unreadable(cause))
            if cause.kind() == ErrorKind::Request
                && !matches!(
                    cause,
                    Cause::NewerLock { .. }
                        | Cause::TooLarge { .. }
                        | Cause::TooMany { .. }
                        | Cause::SpecialFile(_)
                ) =>
        {
            mismatch(Reason::DamagedLock(cause.clone()), cause.in_full())
        }
        (_, Seen::Unreadable(cause)) => Verdict::Error(cause.clone()),
        (_, Seen::NotPlain) => mismatch(Reason::Derived, "it is not a plain file"),
        (Content::Unidentified(objection), Seen::Hashed(_)) => Verdict::Mismatch(objection.clone()),

        (_, Seen::Hashed(sample))
            if expected.digests().iter().any(|digest| sample.fingerprint.matches(digest)) =>
        {
            Verdict::Verified
        }
        (Content::Download(_), Seen::Hashed(_)) if expected.place == Place::Flat => {
            Verdict::Mismatch(Reason::Stale.into())
        }
        (Content::Download(_), Seen::Hashed(_)) => Verdict::Mismatch(Reason::Corrupt.into()),
        (Content::Listed { .. }, Seen::Hashed(_)) => Verdict::Mismatch(Reason::NotAsListed.into()),
        (Content::Member { tarball, .. }, Seen::Hashed(_)) => {
            let is_mirrored = expected.place == Place::Mirror;
            let reason = if is_mirrored { Reason::Derived } else { Reason::OtherBuild };
            mismatch(reason, format!("it differs from the binary in {tarball}"))
        }

        (content @ (Content::Pin { .. } | Content::BinaryPin { .. } | Content::ImagePin(_)), _) => {
            compare_pin(content, seen)
        }
        (Content::Blob { .. }, Seen::Hashed(_)) => Verdict::Mismatch(Reason::Derived.into()),
        (Content::Image(_), Seen::FailedBlobs(blobs)) => images::worst(blobs),
        (Content::ImageIndex(listed), Seen::Bytes(bytes)) => images::compare_index(listed, bytes)
            .map_or_else(Verdict::Mismatch, |()| Verdict::Verified),
        (Content::LayoutVersion, Seen::Bytes(bytes)) if index::is_layout_version(bytes) => {
            Verdict::Verified
        }
        (Content::LayoutVersion, Seen::Bytes(_)) => {
            mismatch(Reason::Derived, "it does not name version 1.0.0 of the layout")
        }
        (Content::Lock(published), Seen::Lock(lock)) => compare_lock(published, lock),
        (Content::Sidecar(algorithm, published), Seen::Bytes(bytes)) => {
            compare_sidecar(*algorithm, *published, expected.place, bytes)
        }
        (Content::Signature, Seen::Signature(None)) => Verdict::Verified,
        (Content::Signature, Seen::Signature(Some(cause))) => {
            mismatch(Reason::Derived, cause.in_full())
        }
        (Content::Signature, Seen::Unread) => Verdict::Moot,
        (Content::SumsList(sums), Seen::Bytes(bytes)) => compare_list(sums, expected.place, bytes)
            .map_or_else(Verdict::Mismatch, |()| Verdict::Verified),
        (Content::Marker { allowed, newest, leaving }, Seen::Bytes(bytes)) => {
            compare_marker(allowed, newest.as_ref(), leaving.as_ref(), bytes)
        }
        _ => Verdict::Error(Cause::Unread),
    }
}

fn compare_pin(content: &Content, seen: &Seen) -> Verdict {
    match (content, seen) {
        (Content::Pin { pin, .. }, Seen::Published(published))
            if pin.digest != published.digest =>
        {
            let note = format!("the pin differs from the digest in {}", published.origin);
            mismatch(
                if pin.companion.is_some() { Reason::CompanionDiffers } else { Reason::PinDiffers },
                note,
            )
        }
        (Content::Pin { pin, url_counts: true }, Seen::Published(published))
            if ![&published.link, &published.upstream_url()]
                .iter()
                .any(|url| url.to_string() == pin.url.0.as_str()) =>
        {
            let (url, right) = (&pin.url, &published.url);
            let hidden =
                if url.to_string() == url.0.as_str() { "" } else { " with credentials or a query" };
            let note = format!("the pin's URL is {url}{hidden}, and the published one {right}");
            mismatch(Reason::PinDiffers, note)
        }
        (Content::Pin { .. }, Seen::Published(_)) => Verdict::Verified,
        (Content::BinaryPin { digest, .. }, Seen::Derived(derived)) if digest == derived => {
            Verdict::Verified
        }
        (Content::BinaryPin { tarball, .. }, Seen::Derived(_)) => {
            mismatch(Reason::PinDiffers, format!("the pin differs from the binary in {tarball}"))
        }
        (Content::ImagePin(pin), Seen::Derived(found)) if pin.digest == *found => Verdict::Verified,
        (Content::ImagePin(pin), Seen::Derived(_)) if pin.trust == Trust::FirstUse => {
            mismatch(Reason::ImageMoved, "its tag has moved since it was pinned")
        }
        (Content::ImagePin(_), Seen::Derived(_)) => {
            mismatch(Reason::ImageMoved, "the pin differs from the digest in its source")
        }
        (Content::ImagePin(_), Seen::Unread) => Verdict::Moot,
        _ => Verdict::Error(Cause::Unread),
    }
}
