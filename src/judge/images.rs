//! The parts of a verdict that only images need.

use super::{Change, Content, Expected, IndexEntry, Objection, Observation, Standing, Verdict};
use crate::cause::Cause;
use crate::check::Attempt;
use crate::oci::{MAX_MANIFEST, index};
use crate::report::Reason;
use crate::text::{count, list};
use crate::transfer::Fault;

/// Clients refuse a blob whose size is not its descriptor's, whatever its digest.
pub(super) fn wrong_size(expected: &Expected, observation: &Observation) -> Option<Objection> {
    let Content::Blob { digest, size: Some(size), .. } = &expected.content else { return None };
    let sent_more = |(_, attempt): &(_, Attempt)| match attempt {
        Attempt::Fault(Fault::TooLarge(limit)) => limit == size,
        _ => false,
    };
    let is_wrong = match (&observation.change, observation.fingerprint()) {
        (Some(Change::Undelivered(attempts)), _) if attempts.iter().any(sent_more) => true,
        (_, found) => found.is_some_and(|found| found.matches(digest) && found.size != *size),
    };
    is_wrong.then(|| {
        Objection::new(
            Reason::Corrupt,
            format!("its size is not the {size} bytes that its manifest gives"),
        )
    })
}

/// An image fares as the worst of its `failed` blobs.
pub(super) fn worst(failed: &[Verdict]) -> Verdict {
    let like = |blob: &Objection| {
        let note = format!("it has {} wrong or lacking", count(failed.len(), "blob"));
        Objection::new(blob.reason.clone(), note)
    };
    let rank = |blob: &&Verdict| match blob {
        Verdict::Mismatch(_) => 0,
        Verdict::Missing(_) => 1,
        _ => 2,
    };
    match failed.iter().min_by_key(rank) {
        Some(Verdict::Mismatch(blob)) => Verdict::Mismatch(like(blob)),
        Some(Verdict::Missing(blob)) => Verdict::Missing(like(blob)),
        Some(_) => Verdict::Error(Cause::RestsOnUnverified("copy of each blob".to_owned())),
        None => Verdict::Verified,
    }
}

pub(super) fn compare_index(listed: &[IndexEntry], bytes: &[u8]) -> Result<(), Objection> {
    let wrong = |note: String| Objection::new(Reason::Derived, note);
    let tags = index::parse(bytes).filter(|_| bytes.len() as u64 <= MAX_MANIFEST);
    let tags = tags.ok_or_else(|| wrong("it is no index of images".to_owned()))?;
    for tag in &tags {
        let is_right = |image: &IndexEntry| {
            image.is(tag) && image.tag.as_ref().is_none_or(|right| right == tag)
        };
        let Some(name) = &tag.name else {
            return Err(wrong(format!("it has {} without a full name", tag.digest.tagged())));
        };
        if !listed.iter().any(is_right) {
            return Err(wrong(format!(
                "its entry for {name}, {}, is not what is pinned",
                tag.digest.tagged()
            )));
        }
    }
    let behind = listed.iter().filter(|image| match image.standing {
        Standing::Due => !tags.iter().any(|tag| image.is(tag)),
        Standing::Allowed => false,
        Standing::Leaving => tags.iter().any(|tag| image.is(tag)),
    });
    match behind.map(|image| &image.name).collect::<Vec<_>>() {
        names if names.is_empty() => Ok(()),
        names => {
            Err(Objection::new(Reason::Behind, format!("it is out of date for {}", list(names))))
        }
    }
}
