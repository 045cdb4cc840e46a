//! What follows from the other files: sidecars, sums lists and markers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Plan;
use crate::catalog::sums;
use crate::judge::{
    Content, Expected, Line, Objection, Observations, Place, Seen, Standing, SumsList, verdict,
};
use crate::layout;
use crate::oci::index;
use crate::release::{Form, Version};
use crate::report::Reason;

impl Plan {
    /// Adds the sidecars and lists of all files that have them. Each file must have been `seen`.
    pub fn add_sums(&mut self, seen: &Observations) {
        let mut derived = BTreeMap::new();
        for (path, file) in &self.files {
            let (Some(sums), Some(observation)) = (&file.sums, seen.get(path)) else { continue };
            let verdict = verdict(file, observation);
            // A wrong file's other digests say nothing about the published one.
            let found = observation.fingerprint().filter(|_| verdict.is_verified());
            let digests =
                [file.digests(), found.map(|found| found.digests.clone()).unwrap_or_default()]
                    .concat();
            let is_due = !verdict.is_failure();
            let new = |content, place| Expected {
                release: file.release.clone(),
                ..Expected::new(content, place)
            };
            let due = |place| (is_due && place == Place::Mirror).then(due_in_a_mirror);

            for (own, algorithm, form) in layout::checksum_files(&sums.folder, path, sums.companion)
            {
                let digest = digests.iter().copied().find(|digest| digest.algorithm() == algorithm);
                match (form, sums.lists) {
                    (Form::Bare, _) if !matches!(file.content, Content::Members(_)) => {
                        let sidecar = new(Content::Sidecar(algorithm, digest), sums.sidecars);
                        derived.insert(own, Expected { due: due(sums.sidecars), ..sidecar });
                    }
                    (Form::List, Some(place)) => {
                        // As its publisher's does, a companion's list may name files that are not
                        // there.
                        let empty = SumsList {
                            algorithm,
                            lines: BTreeMap::new(),
                            is_whole: sums.companion.is_none(),
                        };
                        let list = derived
                            .entry(own)
                            .or_insert_with(|| new(Content::SumsList(empty), place));
                        list.due = list.due.take().or(due(place));
                        if let Content::SumsList(list) = &mut list.content {
                            let name = layout::listed_name(
                                path.strip_prefix(&sums.folder).unwrap_or(path),
                            );
                            list.lines.insert(name, Line { digest, is_due });
                            list.is_whole &= verdict.is_verified();
                        }
                    }
                    _ => {}
                }
            }
        }
        self.files.append(&mut derived);
    }

    /// Adds the markers of the `complete` releases, and those with these `other` names.
    ///
    /// A marker may name any release that is `present`, unless a newer one is complete. So it
    /// never has to move back while its release is there.
    pub fn add_markers(
        &mut self,
        folder: &Path,
        present: &BTreeSet<Version>,
        complete: &BTreeSet<Version>,
        other: impl IntoIterator<Item = String>,
        are_due: bool,
    ) {
        let mut markers: BTreeMap<_, (BTreeSet<Version>, Option<Version>)> =
            other.into_iter().map(|name| (name, Default::default())).collect();
        for release in complete {
            markers.extend(
                layout::markers_of(release)
                    .into_iter()
                    .map(|name| (name, (BTreeSet::new(), Some(release.clone())))),
            );
        }
        for release in present.union(complete) {
            for name in layout::markers_of(release) {
                if let Some((allowed, _)) =
                    markers.get_mut(&name).filter(|(_, newest)| newest.as_ref() <= Some(release))
                {
                    allowed.insert(release.clone());
                }
            }
        }
        for (name, (allowed, newest)) in markers {
            let due = (are_due && newest.is_some()).then(due_in_a_mirror);
            let marker =
                Expected::new(Content::Marker { allowed, newest, leaving: None }, Place::Mirror);
            self.files.insert(folder.join(name), Expected { due, ..marker });
        }
    }

    /// A marker that only has the wrong form is written again with the release that it `named`.
    pub fn heed_marker(&mut self, path: &Path, named: &Version, is_leaving: bool) {
        let content = self.files.get_mut(path).map(|marker| &mut marker.content);
        match content {
            Some(Content::Marker { allowed, newest, .. }) if allowed.contains(named) => {
                *newest = Some(named.clone())
            }
            Some(Content::Marker { leaving, .. }) if is_leaving => *leaving = Some(named.clone()),
            _ => {}
        }
    }
}

/// What to write in place of what was `seen`, if that is known.
pub fn contents(expected: &Expected, seen: &Seen) -> Option<String> {
    match &expected.content {
        Content::Sidecar(_, digest) => digest.map(|digest| digest.to_string()),
        Content::Marker { newest, .. } => newest.as_ref().map(Version::to_string),
        Content::SumsList(list) => {
            // While files are in doubt, a list loses none of its lines.
            let old = match seen {
                Seen::Bytes(bytes) if !list.is_whole => sums::parse(bytes, "").unwrap_or_default(),
                _ => Vec::new(),
            };
            let old = old.into_iter().filter(|sum| sum.digest.algorithm() == list.algorithm);
            let mut lines: BTreeMap<_, _> =
                old.map(|sum| (layout::listed_name(&sum.path), sum.digest)).collect();
            for (name, line) in &list.lines {
                if let Some(digest) =
                    line.digest.filter(|_| line.is_due || lines.contains_key(name))
                {
                    lines.insert(name.clone(), digest);
                }
            }
            let text: String =
                lines.iter().map(|(name, digest)| format!("{digest}  {name}\n")).collect();
            Some(text).filter(|text| !text.is_empty())
        }
        Content::ImageIndex(images) => {
            // An image that is in doubt keeps its entry, and gains none.
            let old = if let Seen::Bytes(bytes) = seen {
                index::parse(bytes).unwrap_or_default()
            } else {
                Vec::new()
            };
            let tags = images.iter().filter_map(|image| {
                let old = old.iter().find(|tag| image.is(tag));
                match image.standing {
                    Standing::Due => image.tag.as_ref(),
                    Standing::Allowed => old.map(|old| image.tag.as_ref().unwrap_or(old)),
                    Standing::Leaving => None,
                }
            });
            Some(index::write(tags))
        }
        Content::LayoutVersion => Some(index::LAYOUT_VERSION.to_owned()),
        _ => None,
    }
}

fn due_in_a_mirror() -> Box<Objection> {
    Objection::new(Reason::Derived, "a mirror has one").into()
}
