//! The parts of a verdict that only derived files need.

use std::collections::BTreeSet;

use super::observed::mismatch;
use super::{Objection, Place, SumsList, Verdict};
use crate::catalog::lock::Lock;
use crate::catalog::{Artifact, sums};
use crate::hash::{Algorithm, Digest};
use crate::layout;
use crate::release::Version;
use crate::report::Reason;
use crate::text::{list, quote};

pub(super) fn compare_lock(published: &[Artifact], lock: &Lock) -> Verdict {
    let mut wrong = Vec::new();
    for right in published {
        let Some(pin) = lock.get(right) else { continue };
        let binaries = right.binaries.iter().filter(|(name, digest)| {
            pin.binaries.get(name).is_some_and(|pinned| pinned != *digest)
        });
        let own = (pin.digest != right.digest).then_some(&right.name);
        let names = binaries.map(|(name, _)| name).chain(own);
        wrong.extend(names.map(|name| format!("{name} of {}", right.release_name())));
    }
    if wrong.is_empty() {
        return Verdict::Verified;
    }
    let note = format!("it pins another digest than the published one for {}", list(wrong));
    mismatch(Reason::PinDiffers, note)
}

pub(super) fn compare_sidecar(
    algorithm: Algorithm,
    published: Option<Digest>,
    place: Place,
    bytes: &[u8],
) -> Verdict {
    let text = String::from_utf8_lossy(bytes);
    // Installers paste a sidecar into a check line, so in a mirror it must be bare hex.
    let hex = match place {
        Place::Mirror => text.strip_suffix('\n').unwrap_or(&text),
        _ => text.split_whitespace().next().unwrap_or_default(),
    };
    match (Digest::from_hex(algorithm, hex), published) {
        (Err(fault), _) => mismatch(Reason::Derived, fault.to_string()),
        (Ok(_), None) => Verdict::Moot,
        (Ok(claimed), Some(published)) if claimed == published => Verdict::Verified,
        _ => mismatch(Reason::Derived, "it is not the digest of the published file"),
    }
}

pub(super) fn compare_marker(
    allowed: &BTreeSet<Version>,
    newest: Option<&Version>,
    leaving: Option<&Version>,
    bytes: &[u8],
) -> Verdict {
    let text = String::from_utf8_lossy(bytes);
    let Some(best) = newest.or(allowed.last()) else {
        let note = "there is no final release here for it to name";
        return Verdict::Unexpected(Objection::new(Reason::Stray, note));
    };
    let note = format!("it names {}, and should name {best}", quote(&text));
    match Version::from_tag(text.strip_suffix('\n').unwrap_or(&text)) {
        Some(named) if allowed.contains(&named) => Verdict::Verified,
        Some(named) if named < *best || leaving == Some(&named) => mismatch(Reason::Behind, note),
        _ => mismatch(Reason::Derived, note),
    }
}

/// Outside a mirror, a list of all that is published may lie beside a few downloads.
pub(super) fn compare_list(
    expected: &SumsList,
    place: Place,
    bytes: &[u8],
) -> Result<(), Objection> {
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
