//! Putting a verdict, and all that is known around it, into the report.

use std::path::Path;

use super::{Change, Content, Expected, Objection, Observation, Place, Seen, Verdict, verdict};
use crate::catalog::Catalog;
use crate::cause::Cause;
use crate::check::Sample;
use crate::hash::{Algorithm, Digest, Fingerprint, Hasher};
use crate::layout::file_name;
use crate::release::binary;
use crate::report::{Action, Entry, FileType, Reason, Status};
use crate::signature::SIGNER;

/// A path, if the subject has one, with what was expected and observed.
pub type Finding<'a> = (Option<&'a Path>, &'a Expected, &'a Observation);

/// `catalog` is asked what a wrong file really is.
pub fn entry(
    path: Option<&Path>,
    expected: &Expected,
    observation: &Observation,
    catalog: &Catalog,
) -> Entry {
    let mut entry = subject(path, expected);
    entry.action = action(expected, observation);
    add_verdict(&mut entry, expected, observation);
    add_what_was_found(&mut entry, expected, observation, catalog);
    add_change(&mut entry, expected, observation);
    if let Content::Download(tarball) | Content::Member { tarball, .. } = &expected.content
        && tarball.needs_signature()
        && entry.status == Some(Status::Verified)
    {
        entry.signer = Some(SIGNER);
    }
    if !observation.warnings.is_empty() {
        entry.trouble().warnings.clone_from(&observation.warnings);
    }
    entry
}

/// The entry for something that has no path. `due` is what to say if it is absent.
pub fn pin_entry(content: Content, due: impl Into<Objection>, seen: Seen) -> Entry {
    entry(None, &Expected::new(content, Place::Flat).due(due), &seen.into(), &Catalog::default())
}

fn add_verdict(entry: &mut Entry, expected: &Expected, observation: &Observation) {
    let obstacles = observation.obstacles();
    let (status, objection) = match verdict(expected, observation) {
        Verdict::Verified => (Some(Status::Verified), None),
        Verdict::Moot => (None, None),
        Verdict::Mismatch(objection) => (Some(Status::Mismatch), Some(objection)),
        Verdict::Missing(objection) => (Some(Status::Missing), Some(objection)),
        Verdict::Unexpected(objection) => (Some(Status::Unexpected), Some(objection)),
        Verdict::Error(cause) => {
            let note = obstacles.is_empty().then(|| cause.in_full());
            (Some(Status::Error), Some(Objection { reason: Reason::Unchecked(cause), note }))
        }
    };
    entry.status = status;
    if let Some(Objection { reason, note }) = objection {
        entry.trouble().reason = Some(reason);
        entry.notes.extend(note);
    }
    entry.notes.extend(obstacles.iter().map(Cause::in_full));
}

fn add_what_was_found(
    entry: &mut Entry,
    expected: &Expected,
    observation: &Observation,
    catalog: &Catalog,
) {
    let rejected = observation.rejected().map(|(_, sample)| sample);
    let found = rejected.map(|sample| &sample.fingerprint).or(observation.fingerprint());
    // A signature is only looked for once the bytes are the right ones.
    let are_right = observation.proof.is_some();
    entry.size = found.map(|found| found.size);
    entry.actual = match (&observation.seen, &expected.content) {
        (_, Content::Image(_)) if entry.status == Some(Status::Verified) => entry.digest,
        (Seen::Published(published), _) => Some(published.digest),
        (Seen::Derived(digest), _) => Some(*digest),
        _ if are_right => entry.digest,
        _ => found.and_then(|found| comparable(expected, found)),
    };

    let before = if let Seen::Hashed(sample) = &observation.seen { Some(sample) } else { None };
    let wrong = rejected.or(before).filter(|_| entry.is_failure() && !are_right);
    if let Some((likely, note)) = wrong.and_then(|wrong| explain(wrong, catalog)) {
        entry.notes.push(note);
        if entry.status == Some(Status::Mismatch) {
            entry.trouble().reason = Some(likely);
        }
    }
}

fn add_change(entry: &mut Entry, expected: &Expected, observation: &Observation) {
    let old = || describe(expected, &observation.seen);
    match (&observation.change, &expected.content) {
        (Some(Change::Written { source, .. }), _) => {
            entry.url = source.clone().or(entry.url.take());
            if let Some((digest, words)) = old() {
                entry.trouble().replaced = Some(digest);
                if expected.place == Place::Flat {
                    entry.notes.push(format!("it replaces a file that was wrong: {words}"));
                }
            }
        }
        (Some(Change::Foreseen), Content::Members(tarball)) => {
            let count = tarball.kind.map_or(0, binary::usual_count);
            let name = &tarball.name;
            entry.notes.push(format!(
                "about {count} binaries out of {name}, where they are lacking or wrong"
            ));
        }
        (Some(Change::Foreseen), content) => {
            if let Some((digest, _)) = old() {
                entry.trouble().replaced = Some(digest);
            }
            if let Content::Marker { newest: Some(newest), .. } = content {
                entry.notes.push(format!("it would name {newest}"));
            }
        }
        (Some(Change::Undelivered(attempts)), _) => {
            let last = attempts.last().map(|(place, _)| place);
            let place = observation.rejected().map(|(place, _)| place).or(last);
            entry.url = place.cloned().or(entry.url.take());
            let note =
                |(_, old)| format!("the file that was there is wrong, and is still there: {old}");
            entry.notes.extend(old().map(note));
        }
        (None, Content::Download(artifact))
            if !entry.is_failure()
                && entry.path.as_ref().is_some_and(|path| file_name(path) != entry.name) =>
        {
            entry.notes.push(format!("it is {artifact}, renamed"));
        }
        _ => {}
    }
}

/// The digest of what was seen, and the same in words.
pub fn describe(expected: &Expected, seen: &Seen) -> Option<(Digest, String)> {
    let sample = match seen {
        Seen::Hashed(sample) => sample,
        Seen::Bytes(bytes) => {
            let digests = vec![Hasher::digest(Algorithm::Sha256, bytes)];
            &Fingerprint { size: bytes.len() as u64, digests }.into()
        }
        _ => return None,
    };
    comparable(expected, &sample.fingerprint).map(|digest| (digest, sample.describe(&digest)))
}

fn subject(path: Option<&Path>, expected: &Expected) -> Entry {
    let at = path.map(Entry::at).unwrap_or_default();
    let digest = expected.digests().first().copied();
    match &expected.content {
        Content::Download(artifact) | Content::Pin { pin: artifact, .. } => {
            Entry { path: at.path, ..Entry::from(&**artifact) }
        }
        Content::Member { tarball, .. } | Content::Members(tarball) => Entry {
            name: at.name,
            file_type: FileType::Binary,
            path: at.path,
            url: None,
            digest,
            ..Entry::from(&**tarball)
        },
        Content::BinaryPin { tarball, name, digest } => Entry::binary(tarball, name, *digest),
        Content::Image(pin) | Content::ImagePin(pin) => pin.into(),
        Content::Blob { image, .. } => Entry {
            digest,
            release: expected.release.clone(),
            notes: vec![format!("it is part of {image}")],
            ..at
        },
        Content::Listed { origin, .. } => Entry { digest, origin: Some(origin.clone()), ..at },
        _ => Entry { release: expected.release.clone(), ..at },
    }
}

fn action(expected: &Expected, observation: &Observation) -> Option<Action> {
    Some(match (observation.change.as_ref()?, &expected.content, &observation.seen) {
        (Change::Foreseen, Content::Download(_) | Content::Image(_) | Content::Blob { .. }, _) => {
            Action::WouldDownload
        }
        (Change::Foreseen, Content::Members(_), _) => Action::WouldUnpack,
        (Change::Foreseen, ..) => Action::WouldWrite,
        (Change::Written { .. }, Content::Download(_) | Content::Blob { .. }, Seen::Absent)
        | (Change::Written { .. }, Content::Image(_), _) => Action::Downloaded,
        (Change::Written { .. }, _, Seen::Absent) => Action::Written,
        (Change::Written { .. }, ..) => Action::Replaced,
        (Change::Undelivered(_) | Change::Failed(_), ..) => return None,
    })
}

/// The one of a file's digests that can be set beside the expected one.
fn comparable(expected: &Expected, found: &Fingerprint) -> Option<Digest> {
    let like_expected =
        expected.digests().first().and_then(|digest| found.digest(digest.algorithm()));
    like_expected.or(found.digests.first().copied())
}

fn explain(wrong: &Sample, catalog: &Catalog) -> Option<(Reason, String)> {
    let binary = catalog.binaries_with(&wrong.fingerprint).next().and_then(|(tarball, name)| {
        Some(format!("{name} of {} for {}", tarball.release, tarball.platform.as_ref()?))
    });
    let binary = binary.or_else(|| {
        let (pin, name) = catalog.companions_binary_with(&wrong.fingerprint)?;
        Some(format!("{name} of {} for {}", pin.release_name(), pin.platform.as_ref()?))
    });
    match binary.or_else(|| Some(catalog.identify(&wrong.fingerprint).ok()?.first()?.to_string())) {
        Some(other) => Some((Reason::OtherFile, format!("it is really {other}"))),
        None => wrong.appearance().map(|looks| (Reason::NoTarball, looks.to_owned())),
    }
}
