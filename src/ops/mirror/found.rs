//! What a mirror holds before a run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::catalog::lock::{FILE_NAME, Lock, Miscount};
use crate::cause::{Cause, Result};
use crate::concurrent::blocking;
use crate::layout::{self, RELEASES, file_name};
use crate::ops::lock_file::read_to_mend;
use crate::release::{ArtifactName, Version};
use crate::survey::{Folder, Survey, is_tarball_name};

pub(super) struct FoundMirror<'a> {
    pub root: &'a Path,
    /// Of `release`.
    pub survey: Survey,
    pub lock: Option<Lock>,
    pub miscount: Miscount,
    /// Each marker's name, with the release that it names.
    pub markers: BTreeMap<String, Version>,
}

impl<'a> FoundMirror<'a> {
    pub async fn at(root: &'a Path) -> Result<Self> {
        let (lock, miscount) = match read_to_mend(&root.join(FILE_NAME)).await {
            Err(Cause::NoLock(_)) => (None, None),
            read => read.map(|(lock, miscount)| (Some(lock), miscount))?,
        };
        let (releases, paths) = (root.join(RELEASES), [root.join(RELEASES)]);
        let survey = blocking(move || Survey::of(&paths)).await;

        // A plan made from half a view would take the other half for gone.
        let is_ours = |path: &Path| {
            path.strip_prefix(&releases).is_ok_and(|rest| {
                rest.iter().next().is_none_or(|first| Version::of_folder(first.as_ref()).is_some())
            })
        };
        if let Some((_, cause)) = survey.unreadable.iter().find(|(path, _)| is_ours(path)) {
            return Err(cause.clone());
        }
        let markers = survey.folders.get(&releases).into_iter().flat_map(|top| &top.markers);
        let markers = markers
            .filter_map(|(path, named)| Some((file_name(path).to_owned(), named.clone()?)))
            .collect();
        Ok(Self { root, survey, lock, miscount, markers })
    }

    pub fn holds_releases(&self) -> bool {
        let top = self.survey.folders.get(&self.root.join(RELEASES));
        top.is_some_and(|top| self.survey.holds_releases(top, self.lock.as_ref()))
    }

    /// Each release that has a folder.
    pub fn folders(&self) -> impl Iterator<Item = (Version, &Folder)> {
        let named =
            self.survey.folders.values().filter_map(|folder| Some((folder.named()?, folder)));
        named.filter(|(version, folder)| folder.path == layout::release_folder(self.root, version))
    }

    /// The names that may be downloads. A folder that only holds the user's own files needs no
    /// digests.
    pub fn downloads(&self) -> BTreeMap<Version, Vec<ArtifactName>> {
        let names = |folder: &Folder| {
            folder
                .files
                .keys()
                .filter(|path| !folder.is_in_bin(path))
                .filter_map(|path| file_name(path).parse().ok())
                .collect()
        };
        let with_tarballs = self
            .folders()
            .filter(|(_, folder)| folder.files.keys().any(|path| is_tarball_name(path)));
        with_tarballs.map(|(version, folder)| (version, names(folder))).collect()
    }

    /// The releases that have any file.
    pub fn present(&self) -> BTreeSet<Version> {
        self.folders()
            .filter(|(_, folder)| !folder.files.is_empty())
            .map(|(version, _)| version)
            .collect()
    }

    /// The releases that have none, although a marker names them.
    pub fn astray(&self) -> BTreeSet<Version> {
        let named =
            self.markers.iter().filter(|(name, named)| layout::markers_of(named).contains(name));
        &named.map(|(_, named)| named.clone()).collect::<BTreeSet<_>>() - &self.present()
    }
}
