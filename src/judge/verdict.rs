//! The one function that says whether a file is right.

use std::collections::BTreeSet;

use super::{
    Change, Content, Expected, Objection, Observation, Place, Seen, SumsList, Verdict, images,
};
use crate::catalog::{Trust, sums};
use crate::cause::{Cause, ErrorKind};
use crate::hash::Digest;
use crate::layout;
use crate::oci::index;
use crate::release::Version;
use crate::report::Reason;
use crate::text::{list, quote};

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
    let mismatch = |reason, note: String| Verdict::Mismatch(Objection::new(reason, note));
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
        (_, Seen::NotPlain) => mismatch(Reason::Derived, "it is not a plain file".to_owned()),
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
            mismatch(Reason::ImageMoved, "its tag has moved since it was pinned".to_owned())
        }
        (Content::ImagePin(_), Seen::Derived(_)) => {
            mismatch(Reason::ImageMoved, "the pin differs from the digest in its source".to_owned())
        }
        (Content::ImagePin(_), Seen::Unread) => Verdict::Moot,
        (Content::Blob { .. }, Seen::Hashed(_)) => Verdict::Mismatch(Reason::Derived.into()),
        (Content::Image(_), Seen::FailedBlobs(blobs)) => images::worst(blobs),
        (Content::ImageIndex(listed), Seen::Bytes(bytes)) => images::compare_index(listed, bytes)
            .map_or_else(Verdict::Mismatch, |()| Verdict::Verified),
        (Content::LayoutVersion, Seen::Bytes(bytes)) if index::is_layout_version(bytes) => {
            Verdict::Verified
        }
        (Content::LayoutVersion, Seen::Bytes(_)) => {
            mismatch(Reason::Derived, "it does not name version 1.0.0 of the layout".to_owned())
        }
        (Content::Lock(published), Seen::Lock(lock)) => {
            let wrong = published
                .iter()
                .filter_map(|right| Some((right, lock.get(right)?)))
                .flat_map(|(right, pin)| {
                    let binaries = right.binaries.iter().filter(|(name, digest)| {
                        pin.binaries.get(name).is_some_and(|pinned| pinned != *digest)
                    });
                    let names = binaries
                        .map(|(name, _)| name)
                        .chain((pin.digest != right.digest).then_some(&right.name));
                    names.map(|name| format!("{name} of {}", right.release_name()))
                });
            match wrong.collect::<Vec<_>>() {
                wrong if wrong.is_empty() => Verdict::Verified,
                wrong => {
                    let note = format!(
                        "it pins another digest than the published one for {}",
                        list(wrong)
                    );
                    mismatch(Reason::PinDiffers, note)
                }
            }
        }

        (Content::Sidecar(algorithm, published), Seen::Bytes(bytes)) => {
            let text = String::from_utf8_lossy(bytes);
            // Installers paste a sidecar into a check line, so in a mirror it must be bare hex.
            let hex = match expected.place {
                Place::Mirror => text.strip_suffix('\n').unwrap_or(&text),
                _ => text.split_whitespace().next().unwrap_or_default(),
            };
            match (Digest::from_hex(*algorithm, hex), published) {
                (Err(fault), _) => mismatch(Reason::Derived, fault.to_string()),
                (Ok(_), None) => Verdict::Moot,
                (Ok(claimed), Some(published)) if claimed == *published => Verdict::Verified,
                _ => mismatch(
                    Reason::Derived,
                    "it is not the digest of the published file".to_owned(),
                ),
            }
        }
        (Content::Signature, Seen::Signature(None)) => Verdict::Verified,
        (Content::Signature, Seen::Signature(Some(cause))) => {
            mismatch(Reason::Derived, cause.in_full())
        }
        (Content::Signature, Seen::Unread) => Verdict::Moot,
        (Content::SumsList(sums), Seen::Bytes(bytes)) => compare_list(sums, expected.place, bytes)
            .map_or_else(Verdict::Mismatch, |()| Verdict::Verified),
        (Content::Marker { allowed, newest, leaving }, Seen::Bytes(bytes)) => {
            let text = String::from_utf8_lossy(bytes);
            let named = Version::from_tag(text.strip_suffix('\n').unwrap_or(&text));
            let Some(best) = newest.as_ref().or(allowed.last()) else {
                let note = "there is no final release here for it to name";
                return Verdict::Unexpected(Objection::new(Reason::Stray, note));
            };
            let note = format!("it names {}, and should name {best}", quote(&text));
            match named {
                Some(named) if allowed.contains(&named) => Verdict::Verified,
                Some(named) if named < *best || leaving.as_ref() == Some(&named) => {
                    mismatch(Reason::Behind, note)
                }
                _ => mismatch(Reason::Derived, note),
            }
        }
        _ => Verdict::Error(Cause::Unread),
    }
}

/// Outside a mirror, a list of all that is published may lie beside a few downloads.
fn compare_list(expected: &SumsList, place: Place, bytes: &[u8]) -> Result<(), Objection> {
    let is_strict = place == Place::Mirror;
    if bytes.len() as u64 > layout::MAX_SUMS_LIST {
        return Err(Objection::new(Reason::Derived, "it is longer than 1 MiB"));
    }
    let sums = sums::parse(bytes, "the list")
        .map_err(|malformed| Objection::new(Reason::Derived, malformed.to_string()))?;
    let (mut listed, mut wrong) = (BTreeSet::new(), Vec::new());
    for sum in sums {
        let name = layout::listed_name(&sum.path);
        let is_right = match expected.lines.get(&name) {
            // `sha256sum -c` must be able to find the file.
            Some(_) if is_strict && sum.path.has_root() => false,
            Some(line) => line.digest.is_none_or(|digest| digest == sum.digest),
            None => !(is_strict && expected.is_whole),
        };
        if !is_right || sum.digest.algorithm() != expected.algorithm {
            wrong.push(name.clone());
        }
        listed.insert(name);
    }
    if !wrong.is_empty() {
        let note = format!("it does not give the published digest of {}", list(wrong));
        return Err(Objection::new(Reason::Derived, note));
    }
    let lacking =
        expected.lines.iter().filter(|(name, line)| line.is_due && !listed.contains(*name));
    match lacking.map(|(name, _)| name).collect::<Vec<_>>() {
        names if names.is_empty() || !is_strict => Ok(()),
        names => Err(Objection::new(Reason::Behind, format!("it leaves out {}", list(names)))),
    }
}
