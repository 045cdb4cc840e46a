//! The files of one folder, and what they suggest about it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::names::{is_tarball_name, is_unlisted_upstream};
use crate::catalog::{Artifact, Catalog};
use crate::hash::Algorithm;
use crate::layout::{self, file_name};
use crate::release::Version;

#[derive(Default)]
pub struct Folder {
    pub path: PathBuf,
    /// Its whole path, by way of links where those tell more.
    pub whole: PathBuf,
    /// How many steps it lies below the path that the user named.
    pub depth: usize,
    /// Those directly in it and, if it is a release's folder, all below its `bin`.
    pub files: BTreeMap<PathBuf, FileSort>,
    /// Files that the user named, each with its name as a binary if it seems to be one.
    pub chosen: BTreeMap<PathBuf, Option<String>>,
    /// What a mirror's own lock says should be here.
    pub pins: Vec<Artifact>,
    /// The names in its sums lists.
    pub listed: BTreeSet<String>,
    /// Its markers, each with the release that it names.
    pub markers: BTreeMap<PathBuf, Option<Version>>,
    /// Markers lie beside it.
    pub is_marked: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FileSort {
    File,
    LinkToFolder,
    /// Any other link, a device or a pipe.
    Other,
}

impl Folder {
    /// The release that it is named after.
    pub fn named(&self) -> Option<Version> {
        Version::of_folder(&self.whole)
    }

    /// Whether it lies directly in a folder named `release`.
    pub fn is_in_releases(&self) -> bool {
        self.whole.parent().is_some_and(|parent| parent.ends_with(layout::RELEASES))
    }

    /// The versions in its path, nearest first, each with whether it lies below the named path.
    pub fn claims(&self) -> impl Iterator<Item = (&Path, Version, bool)> {
        let steps = self.whole.ancestors().enumerate();
        steps.filter_map(|(up, path)| Some((path, Version::of_folder(path)?, up < self.depth)))
    }

    /// The nearest claim that is not just some other program's version.
    pub fn claimed(&self, catalog: &Catalog) -> Option<(Version, bool)> {
        let counts = |path: &Path, version: &Version| {
            path.parent().is_some_and(|parent| parent.ends_with(layout::RELEASES))
                || !matches!(catalog.release(version), Ok(None))
                || (!catalog.is_lock && catalog.versions_in(version.series()).next().is_some())
        };
        let mut claims = self.claims().filter(|(path, version, _)| counts(path, version));
        claims.next().map(|(_, version, is_below)| (version, is_below))
    }

    pub fn is_in_bin(&self, path: &Path) -> bool {
        path.strip_prefix(&self.path).is_ok_and(|rest| rest.starts_with(layout::BIN))
    }

    /// Whether it is `release/X/bin/OS/ARCH`, although X is no version.
    pub fn is_misplaced_bin(&self) -> bool {
        layout::platform_of(&self.whole).is_some()
            && self.whole.ancestors().nth(4).is_some_and(|top| top.ends_with(layout::RELEASES))
    }

    pub fn has_sidecars(&self) -> bool {
        self.files.keys().any(|path| layout::subject_of(path).is_some())
    }

    /// Elsewhere than in a release's folder, a sums list is the user's own business.
    pub fn has_lists(&self) -> bool {
        let has = |&algorithm| self.files.contains_key(&layout::sums_list(&self.path, algorithm));
        Algorithm::ALL.iter().any(has)
            && (self.named().is_some() || self.files.keys().any(|path| self.is_in_bin(path)))
    }

    /// Upstream's lists name all that it publishes, and so do not say what a copy must have.
    pub fn has_upstreams_lists(&self) -> bool {
        self.pins.is_empty() && self.listed.iter().any(|name| is_unlisted_upstream(name))
    }

    /// Whether it is plainly part of a mirror, and so must have every sidecar and sums list.
    pub fn is_mirrored(&self) -> bool {
        let signs = [self.has_lists(), self.has_sidecars(), self.is_marked];
        let is_more_than_binaries = signs[0] || self.files.keys().any(|path| is_tarball_name(path));
        !self.pins.is_empty()
            || (signs.iter().filter(|&&sign| sign).count() >= 2 && is_more_than_binaries)
    }

    /// Whether a copy of dl.k8s.io would have this file, although no digest covers it.
    pub fn is_upstreams(&self, path: &Path) -> bool {
        if let Some(named) = self.markers.get(path) {
            return file_name(path).starts_with("latest")
                && named.as_ref().is_some_and(|v| !v.is_final());
        }
        let (subject, ending) = (path.with_extension(""), path.extension().unwrap_or_default());
        let is_extra = |path: &Path| is_unlisted_upstream(file_name(path)) && !self.is_in_bin(path);
        match ending.to_str() {
            _ if self.named().is_none() => false,
            Some("sig" | "cert" | "md5" | "sha1") => self.files.contains_key(&subject),
            Some("sha256" | "sha512") => is_extra(&subject),
            _ => is_extra(path),
        }
    }
}
