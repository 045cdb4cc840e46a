//! The tarballs that a lock or a filter calls for, and that no entry is about.

use std::collections::BTreeSet;
use std::path::Path;

use super::scope::Audit;
use crate::catalog::Artifact;
use crate::cause::Result;
use crate::judge::{Content, Expected, Objection, Place};
use crate::layout;
use crate::release::Version;
use crate::report::{Entry, Reason};
use crate::text::list;

impl Audit<'_> {
    pub fn absentees(&self, entries: &[Entry]) -> Result<Vec<(Option<&Path>, Expected)>> {
        let roots = &self.survey.roots;
        // What is lacking may lie in a folder that could not be read.
        let Some(root) = roots.first().filter(|_| self.survey.unreadable.is_empty()) else {
            return Ok(Vec::new());
        };
        let found: BTreeSet<_> = entries.iter().filter_map(|entry| entry.release.clone()).collect();
        let due = |content, note| {
            Expected::new(content, Place::Flat).due(Objection::new(Reason::Absent, note))
        };
        if !self.catalog.is_lock && self.scope.filter.is_open() {
            return Ok(match &self.scope.release {
                Some(release) if !entries.is_empty() && !found.contains(release) => {
                    let note = format!("it holds nothing of {release}");
                    vec![(Some(root), due(Content::Unidentified(Reason::Absent.into()), note))]
                }
                _ => Vec::new(),
            });
        }

        let there: BTreeSet<_> = entries
            .iter()
            .map(|entry| (entry.release.as_ref(), entry.companion.clone(), entry.name.as_str()))
            .collect();
        let mut required = self.required(&found)?;
        required.retain(|artifact| {
            let name = artifact.name.as_str();
            !there.contains(&(artifact.kubernetes_release(), artifact.companion_version(), name))
        });
        let note = format!("it is not in {}", list(roots.iter().map(|root| root.display())));
        let absentee = |artifact: Artifact| due(Content::Download(artifact.into()), note.clone());
        Ok(required.into_iter().map(|artifact| (None, absentee(artifact))).collect())
    }

    /// All that must be in the named folders, where files of these releases were `found`.
    fn required(&self, found: &BTreeSet<Version>) -> Result<Vec<Artifact>> {
        let Self { catalog, scope, survey, .. } = self;
        let named: Option<BTreeSet<_>> =
            survey.roots.iter().map(|root| self.own_release(root)).collect();
        let versions = match (&scope.release, named) {
            (Some(release), _) => BTreeSet::from([release.clone()]),
            (None, Some(named)) if found.is_subset(&named) => named,
            _ if catalog.is_lock => catalog.versions().into_iter().cloned().collect(),
            _ => found.clone(),
        };
        let mut releases = Vec::new();
        for version in &versions {
            match catalog.release(version) {
                // Its files have failed for that cause.
                Err(_) if found.contains(version) => {}
                release => releases.extend(release?),
            }
        }
        let mut required = Vec::new();
        if !releases.is_empty() {
            required = scope.filter.select(releases.iter().map(|release| &**release))?;
        }
        // Companions lie beside the releases, and not among them.
        let is_of_releases = |root: &Path| {
            survey.folders.get(root).is_some_and(|folder| folder.whole.ends_with(layout::RELEASES))
                || self.own_release(root).is_some()
        };
        if !survey.roots.iter().all(|root| is_of_releases(root)) {
            required.extend(
                catalog.pinned_companions().filter(|pin| scope.filter.allows(pin)).cloned(),
            );
        }
        Ok(required)
    }

    /// The release that a folder is named after, and is taken for.
    fn own_release(&self, path: &Path) -> Option<Version> {
        let folder = self.survey.folders.get(path)?;
        let (claimed, _) = folder.claimed(self.catalog)?;
        folder.named().filter(|named| *named == claimed)
    }
}
