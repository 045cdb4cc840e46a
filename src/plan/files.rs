//! The plan itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::catalog::{Artifact, Binaries};
use crate::hash::{Algorithm, Digest};
use crate::judge::{
    Content, Expected, Finding, FolderSums, Objection, Observations, Place, Verdict, verdict,
};
use crate::layout;
use crate::release::{ArtifactName, binary};
use crate::report::Reason;

#[derive(Default)]
pub struct Plan {
    pub files: BTreeMap<PathBuf, Expected>,
    pub unpackings: Vec<Unpacking>,
}

/// Binaries of one release and platform, whose digests only unpacking can tell.
#[derive(Clone)]
pub struct Unpacking {
    /// In the order to read them, for as long as one can add something.
    pub tarballs: Vec<(Artifact, Supply)>,
    /// Where each member that is known by name belongs.
    pub paths: BTreeMap<ArtifactName, Vec<PathBuf>>,
    pub extent: Extent,
    pub place: Place,
    pub sums: Option<Arc<FolderSums>>,
}

/// Which members are wanted.
#[derive(Clone, PartialEq, Eq)]
pub enum Extent {
    /// Just those in `paths`, out of the first tarball that has them.
    Named,
    /// Those in `paths`, and all others of the one tarball too, in this folder.
    Whole(PathBuf),
    /// Those of all the tarballs, in this folder of a mirror. `paths` are the files that are there.
    Family(PathBuf),
}

#[derive(Clone)]
pub enum Supply {
    At(PathBuf),
    /// From the cache, or downloaded for the purpose.
    Fetched,
}

impl Plan {
    /// Published files, each at its path.
    pub fn of(downloads: impl IntoIterator<Item = (PathBuf, Artifact)>) -> Self {
        let flat = |artifact: Artifact| {
            Expected::new(Content::Download(artifact.into()), Place::Flat).due(Reason::Absent)
        };
        let files = downloads.into_iter().map(|(path, artifact)| (path, flat(artifact)));
        Self { files: files.collect(), ..Self::default() }
    }

    /// The step after unpacking: `content` is a member, or why it is not known.
    pub fn add_member(&mut self, unpacking: &Unpacking, path: PathBuf, content: Content) {
        let Some((first, _)) = unpacking.tarballs.first() else { return };
        let source = if let Content::Member { tarball, .. } = &content { tarball } else { first };
        let due = Some(Objection::new(Reason::Derived, format!("{source} has it")).into());
        let (release, sums) = (first.kubernetes_release().cloned(), unpacking.sums.clone());
        self.files.insert(path, Expected { content, place: unpacking.place, due, release, sums });
    }

    /// The SHA-256 of the members of `tarball` that belong in the `bin` of its release's `folder`.
    pub fn members_of(&self, folder: &Path, tarball: &Artifact) -> Binaries {
        let Some(bin) = tarball.binaries_for().map(|platform| layout::bin_folder(folder, platform))
        else {
            return Binaries::new();
        };
        let members = self.below(&bin).filter_map(|(path, expected)| match &expected.content {
            Content::Member { tarball: source, .. } if source.name == tarball.name => {
                Some((layout::file_name(path).parse().ok()?, *expected.digests().first()?))
            }
            _ => None,
        });
        members.collect()
    }

    /// The files at and below `folder`.
    pub fn below(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, &Expected)> {
        self.files.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder))
    }

    /// Each path that was `seen`, with what was expected there.
    pub fn findings<'a>(&'a self, seen: &'a Observations) -> impl Iterator<Item = Finding<'a>> {
        self.files
            .iter()
            .filter_map(|(path, expected)| Some((Some(&**path), expected, seen.get(path)?)))
    }

    pub fn verdict(&self, path: &Path, seen: &Observations) -> Option<Verdict> {
        Some(verdict(self.files.get(path)?, seen.get(path)?))
    }

    /// Whether there is something at and below `folder`, and none of it has failed.
    pub fn is_complete(&self, folder: &Path, seen: &Observations) -> bool {
        let is_sound = |path| self.verdict(path, seen).is_some_and(|verdict| !verdict.is_failure());
        self.below(folder).next().is_some() && self.below(folder).all(|(path, _)| is_sound(path))
    }
}

impl Unpacking {
    /// Of the members of any tarball, to be hashed and kept nowhere.
    pub fn of_everything() -> Self {
        Self { extent: Extent::Family(PathBuf::new()), ..Self::of_named(None) }
    }

    /// Of files in any folder, with no tarball and no name yet.
    pub(super) fn of_named(sums: Option<Arc<FolderSums>>) -> Self {
        Self {
            tarballs: Vec::new(),
            paths: BTreeMap::new(),
            extent: Extent::Named,
            place: Place::Flat,
            sums,
        }
    }

    /// The wanted members that a lock pins, each with the first tarball that has it.
    pub fn pins(&self) -> BTreeMap<&ArtifactName, (&Artifact, &Digest)> {
        let tarballs = self.tarballs.iter().rev().map(|(tarball, _)| tarball);
        let pins = tarballs.flat_map(|tarball| {
            tarball.binaries.iter().map(move |(name, pin)| (name, (tarball, pin)))
        });
        pins.filter(|(name, _)| self.wants(name)).collect()
    }

    /// The folder of a family.
    pub fn family(&self) -> Option<&Path> {
        if let Extent::Family(folder) = &self.extent { Some(folder) } else { None }
    }

    pub fn wants(&self, name: &ArtifactName) -> bool {
        self.extent != Extent::Named || self.paths.contains_key(name)
    }

    /// Whether `tarball` can add to the members that were `found`.
    pub fn needs(&self, tarball: &Artifact, found: impl Fn(&ArtifactName) -> bool) -> bool {
        if !tarball.binaries.is_empty() {
            return tarball.binaries.keys().any(|name| self.wants(name) && !found(name));
        }
        let usual = tarball.kind.zip(tarball.platform.as_ref()).filter(|_| self.family().is_some());
        let mut usual = usual.into_iter().flat_map(|(kind, platform)| {
            binary::programs(kind).filter_map(|name| binary::file_name(name, platform).ok())
        });
        matches!(self.extent, Extent::Whole(_))
            || usual.any(|name| !found(&name))
            || !self.paths.keys().all(&found)
    }

    /// SHA-256 is what a binary goes by.
    pub fn algorithms(&self) -> Vec<Algorithm> {
        self.sums.as_deref().map_or(vec![Algorithm::Sha256], FolderSums::algorithms)
    }

    pub fn paths_of(&self, name: &ArtifactName) -> Vec<PathBuf> {
        match &self.extent {
            Extent::Whole(folder) | Extent::Family(folder) => vec![folder.join(name.as_str())],
            Extent::Named => self.paths.get(name).cloned().unwrap_or_default(),
        }
    }
}
