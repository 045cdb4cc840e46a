//! The markers beside release folders. Blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::survey::Folder;
use super::{Findings, unexpected};
use crate::error::Error;
use crate::ops::layout;
use crate::release::Version;
use crate::report::{Entry, Status};

/// The release folders that lie side by side.
#[derive(Default)]
struct Siblings {
    /// Those with anything in them.
    present: BTreeSet<Version>,
    complete: BTreeSet<Version>,
    is_mirror: bool,
}

/// Joins the findings of all folders, and adds those on markers.
pub(super) fn check(folders: Vec<(Findings, Folder)>) -> Findings {
    let mut groups = BTreeMap::<&Path, Siblings>::new();
    for (findings, folder) in &folders {
        let (Some(release), Some(parent)) = (&folder.named, folder.path.parent()) else { continue };
        let group = groups.entry(parent).or_default();
        group.is_mirror |= folder.is_mirrored()
            && (!folder.pins.is_empty() || folder.is_marked || folder.is_in_releases);
        if !findings.entries.is_empty() {
            group.present.insert(release.clone());
            group
                .complete
                .extend((!findings.entries.iter().any(Entry::is_failure)).then(|| release.clone()));
        }
    }

    let (mut all, mut markers) = (Findings::default(), BTreeSet::<PathBuf>::new());
    for (_, folder) in &folders {
        let Some(siblings) = groups.get(&*folder.path) else { continue };
        for path in folder.markers() {
            let fault = marker_fault(path, siblings);
            all.small_files += usize::from(fault.is_none());
            all.entries.extend(fault);
            markers.insert(path.clone());
        }
        let due =
            layout::markers(&siblings.complete).into_keys().map(|name| folder.path.join(name));
        for path in due.filter(|path| siblings.is_mirror && !folder.has(path)) {
            all.entries
                .push(Entry::at(path).with_status(Status::Missing).with_note("a mirror has one"));
        }
    }

    let on_markers = std::mem::take(&mut all.entries);
    for (findings, _) in folders {
        all.entries.extend(findings.entries);
        all.small_files += findings.small_files;
        all.others.extend(findings.others.into_iter().filter(|path| !markers.contains(path)));
    }
    all.entries.extend(on_markers);
    all
}

/// A marker may name a damaged release, which is reported by itself, but none that is outdone.
fn marker_fault(path: &Path, siblings: &Siblings) -> Option<Entry> {
    let entry = Entry::at(path);
    let Some(newest) = layout::markers(&siblings.present).remove(&entry.name) else {
        return Some(unexpected(path.to_owned(), "there is no final release here for it to name"));
    };
    let text = match layout::read_small(path) {
        Ok(text) => text,
        Err(cause) => return Some(entry.with_error(&Error::io("read", path, &cause))),
    };
    let at_least = layout::markers(&siblings.complete).remove(&entry.name);
    let is_right =
        Version::from_tag(text.strip_suffix('\n').unwrap_or(&text)).is_some_and(|named| {
            siblings.present.contains(&named)
                && layout::markers([&named]).contains_key(&entry.name)
                && at_least.as_ref().is_none_or(|at_least| named >= *at_least)
        });
    let note = format!(
        "it names {}, and should name {}",
        crate::text::quote(&text),
        at_least.unwrap_or(newest)
    );
    (!is_right).then(|| entry.with_status(Status::Mismatch).with_note(note))
}
