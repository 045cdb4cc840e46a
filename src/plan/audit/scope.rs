//! What an audit is asked about, and which release each folder is taken for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::catalog::{Artifact, Catalog, Filter, Signing};
use crate::judge::{Content, Expected, FolderSums, Place};
use crate::layout::{self, file_name};
use crate::release::{CompanionVersion, Version, binary};
use crate::survey::{Folder, Survey, is_tarball_name};

#[derive(Default)]
pub struct Scope {
    pub release: Option<Version>,
    pub filter: Filter,
    /// Where the lock that is the source lies among the files.
    pub lock_paths: BTreeSet<PathBuf>,
    pub fetching: Fetching,
}

/// For which binaries a tarball that is not beside them is downloaded.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Fetching {
    Never,
    /// A mirror must explain its binaries by itself, and a lock allows no others.
    #[default]
    OutsideMirrors,
    Always,
}

pub struct Audit<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) survey: &'a Survey,
    pub(super) scope: &'a Scope,
    /// In a tree of releases, the one that is named must be there, but need not be all there is.
    is_tree: bool,
}

/// One folder, with what is taken to be true of it.
pub(super) struct Site<'a> {
    pub folder: &'a Folder,
    pub release: Option<Version>,
    /// Whose folder it is, by its path.
    pub companion: Option<CompanionVersion>,
    pub is_mirrored: bool,
    pub sums: Option<Arc<FolderSums>>,
}

impl<'a> Audit<'a> {
    pub fn new(catalog: &'a Catalog, survey: &'a Survey, scope: &'a Scope) -> Self {
        let is_asked_for =
            |folder: &Folder| folder.named().is_some() && folder.named() == scope.release;
        Self {
            catalog,
            survey,
            scope,
            is_tree: catalog.is_lock || survey.folders.values().any(is_asked_for),
        }
    }

    /// The releases that the catalog must have been asked for.
    pub fn releases(survey: &Survey) -> BTreeSet<Version> {
        let is_of_note = |path: &PathBuf| {
            is_tarball_name(path) || binary::smallest_kind(file_name(path)).is_some()
        };
        let folders = survey.folders.values().filter(|folder| {
            !folder.chosen.is_empty()
                || !folder.pins.is_empty()
                || folder.named().is_some()
                || folder.files.keys().any(is_of_note)
        });
        folders.flat_map(Folder::claims).map(|(_, version, _)| version).collect()
    }

    /// Whether the mirror's own lock explains a folder, and the source does not.
    pub(super) fn is_uncovered(&self, site: &Site<'_>) -> bool {
        let pins = &site.folder.pins;
        !pins.is_empty() && pins.iter().all(|pin| self.catalog.lacks(pin))
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = Site<'a>> {
        self.survey.folders.values().map(|folder| {
            let companion = layout::companion_in(&folder.whole);
            let release = match folder.claimed(self.catalog) {
                _ if companion.is_some() => None,
                Some((version, true)) if self.is_tree => Some(version),
                claimed => self.scope.release.clone().or(claimed.map(|(version, _)| version)),
            };
            let is_mirrored = folder.is_mirrored();
            let place = |is_strict| if is_strict { Place::Mirror } else { Place::Release };
            let lists = (is_mirrored || folder.has_lists() || companion.is_some())
                .then(|| place(is_mirrored && !folder.has_upstreams_lists()));
            let published =
                release.iter().filter_map(|release| self.catalog.release(release).ok()?);
            let is_recorded = |pin: &Artifact| pin.signing == Signing::Recorded;
            let has_signatures = is_mirrored
                && (folder.pins.iter().any(is_recorded)
                    || published.into_iter().any(|release| release.artifacts().any(is_recorded)));
            let sums = FolderSums {
                has_signatures,
                folder: folder.path.clone(),
                sidecars: place(is_mirrored),
                lists,
                companion: companion.as_ref().map(|of| of.companion),
            };
            // A folder that is gone lacks its downloads, and nothing is said of their sums.
            let has_sums = !folder.files.is_empty() && (lists.is_some() || folder.has_sidecars());
            let sums = has_sums.then(|| Arc::new(sums));
            Site { folder, release, companion, is_mirrored, sums }
        })
    }
}

impl Site<'_> {
    pub(super) fn expect(&self, path: &Path, content: Content) -> (PathBuf, Expected) {
        let place = if self.folder.named().is_some() || self.companion.is_some() {
            Place::Release
        } else {
            Place::Flat
        };
        let sums = self.sums.clone().filter(|_| !self.folder.chosen.contains_key(path));
        (
            path.to_owned(),
            Expected { release: self.release.clone(), sums, ..Expected::new(content, place) },
        )
    }
}
