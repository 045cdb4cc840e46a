//! Putting a verdict, and all that is known around it, into the report.

use std::path::Path;

use super::{Change, Content, Expected, Observation, Place, Seen, Verdict, verdict};
use crate::catalog::Catalog;
use crate::check::Sample;
use crate::hash::{Algorithm, Digest, Fingerprint, Hasher};
use crate::layout::file_name;
use crate::release::binary;
use crate::report::{Action, Entry, FileType, Reason, Status, Trouble};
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
    let (status, objection) = match verdict(expected, observation) {
        Verdict::Verified => (Some(Status::Verified), None),
        Verdict::Moot => (None, None),
        Verdict::Mismatch(objection) => (Some(Status::Mismatch), Some(objection)),
        Verdict::Missing(objection) => (Some(Status::Missing), Some(objection)),
        Verdict::Unexpected(objection) => (Some(Status::Unexpected), Some(objection)),
        Verdict::Error(cause) => {
            entry.notes.extend(observation.obstacles().is_empty().then(|| cause.in_full()));
            (Some(Status::Error), Some(Reason::Unchecked(cause).into()))
        }
    };
    let (mut reason, note) = objection.map(|o| (o.reason, o.note)).unzip();
    (entry.status, entry.action) = (status, action(expected, observation));
    entry.notes.extend(note.flatten());
    entry.notes.extend(observation.obstacles().iter().map(|cause| cause.in_full()));

    let before = if let Seen::Hashed(sample) = &observation.seen { Some(sample) } else { None };
    let shown = observation.rejected().map(|(_, sample)| sample).or(before);
    let found =
        observation.rejected().map(|(_, sample)| &sample.fingerprint).or(observation.fingerprint());
    entry.actual = found.and_then(|found| comparable(expected, found));
    entry.size = found.map(|found| found.size);
    // A signature is only looked for once the bytes are the right ones.
    let are_right = observation.proof.is_some();
    entry.actual = if are_right { entry.digest } else { entry.actual };
    if let Some((likely, note)) =
        shown.filter(|_| entry.is_failure() && !are_right).and_then(|s| explain(s, catalog))
    {
        entry.notes.push(note);
        reason = if status == Some(Status::Mismatch) { Some(likely) } else { reason };
    }

    let mut replaced = None;
    let old = || describe(expected, &observation.seen);
    match (&observation.change, &expected.content) {
        (Some(Change::Written { source, .. }), _) => {
            entry.url = source.clone().or(entry.url);
            let note = |(_, old)| format!("it replaces a file that was wrong: {old}");
            entry.notes.extend(old().filter(|_| expected.place == Place::Flat).map(note));
            replaced = old().map(|(digest, _)| digest);
        }
        (Some(Change::Foreseen), Content::Members(tarball)) => {
            let count = tarball.kind.map_or(0, binary::usual_count);
            let name = &tarball.name;
            entry.notes.push(format!(
                "about {count} binaries out of {name}, where they are lacking or wrong"
            ));
        }
        (Some(Change::Foreseen), content) => {
            replaced = old().map(|(digest, _)| digest);
            if let Content::Marker { newest: Some(newest), .. } = content {
                entry.notes.push(format!("it would name {newest}"));
            }
        }
        (Some(Change::Undelivered(attempts)), _) => {
            let last =
                observation.rejected().map(|(place, _)| place).or(attempts.last().map(|(p, _)| p));
            entry.url = last.cloned().or(entry.url);
            let note =
                |(_, old)| format!("the file that was there is wrong, and is still there: {old}");
            entry.notes.extend(old().map(note));
        }
        (None, Content::Download(artifact))
            if !entry.is_failure() && path.is_some_and(|path| file_name(path) != entry.name) =>
        {
            entry.notes.push(format!("it is {artifact}, renamed"));
        }
        _ => {}
    }
    match &observation.seen {
        Seen::Published(published) => entry.actual = Some(published.digest),
        Seen::Derived(digest) => entry.actual = Some(*digest),
        _ => {}
    }
    if matches!(expected.content, Content::Image(_)) && status == Some(Status::Verified) {
        entry.actual = entry.digest;
    }
    if let Content::Download(tarball) | Content::Member { tarball, .. } = &expected.content {
        entry.signer =
            (tarball.needs_signature() && status == Some(Status::Verified)).then_some(SIGNER);
    }
    let warnings = observation.warnings.clone();
    if reason.is_some() || replaced.is_some() || !warnings.is_empty() {
        entry.trouble = Some(Box::new(Trouble { reason, replaced, warnings }));
    }
    entry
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
    let (at, digest) =
        (path.map(Entry::at).unwrap_or_default(), expected.digests().first().copied());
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
