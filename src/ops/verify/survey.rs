//! Sorting the user's paths into what there is to check, without reading any large file. Blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::Scope;
use super::binary::Binary;
use super::clutter::is_clutter;
use crate::catalog::Artifact;
use crate::catalog::lock::{FILE_NAME, Lock};
use crate::error::Error;
use crate::ops::layout::{self, BIN, is_releases};
use crate::release::{Platform, Version};
use crate::report::{Entry, Status};
use crate::store::folder_of;

#[derive(Default)]
pub(super) struct Survey {
    pub folders: Vec<Folder>,
    pub binaries: Vec<Binary>,
    /// What failed already.
    pub entries: Vec<Entry>,
    /// The folders that the user named, each with the release that it is named after.
    pub roots: Vec<(PathBuf, Option<Version>)>,
    pub clutter: Vec<PathBuf>,
    /// The lock that is the source, and mirrors' own.
    pub lock_files: BTreeSet<PathBuf>,
    pub holds_the_lock: bool,
}

/// The files directly in one folder.
#[derive(Default)]
pub(super) struct Folder {
    pub path: PathBuf,
    /// What its tarballs must belong to.
    pub release: Option<Version>,
    /// What the folder itself is called.
    pub named: Option<Version>,
    pub files: BTreeMap<PathBuf, Node>,
    /// In a release's folder, everything in `bin` at any depth.
    pub bin: BTreeMap<PathBuf, Node>,
    /// What a mirror's own lock says should be here.
    pub pins: Vec<Artifact>,
    /// The user named each of its files, so all are to be checked as tarballs.
    pub is_chosen: bool,
    /// Markers lie beside it.
    pub is_marked: bool,
    /// It lies directly in a folder named `release`.
    pub is_in_releases: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Node {
    /// With its size.
    File(u64),
    LinkToFile(u64),
    /// A link to a folder or to nothing, a device, a pipe.
    Other,
}

impl Node {
    pub(super) fn size(self) -> u64 {
        match self {
            Self::File(size) | Self::LinkToFile(size) => size,
            Self::Other => 0,
        }
    }
}

impl Survey {
    pub(super) fn of(paths: &[PathBuf], scope: &Scope) -> Self {
        let mut survey = Self::default();
        let mut seen = BTreeSet::new();
        for path in paths.iter().filter(|path| seen.insert(*path)) {
            match fs::metadata(path) {
                Ok(found) if found.is_dir() => survey.add_tree(path, scope),
                Ok(found) => survey.add_file(path, found.len(), scope),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    survey.entries.push(
                        Entry::at(path)
                            .with_status(Status::Missing)
                            .with_note("there is no such file or folder"),
                    );
                }
                Err(cause) => survey.unreadable(path, &cause),
            }
        }
        survey
    }

    fn unreadable(&mut self, path: &Path, cause: &io::Error) {
        self.entries.push(Entry::at(path).with_error(&Error::io("read", path, cause)));
    }

    fn add_file(&mut self, path: &Path, size: u64, scope: &Scope) {
        let folder = spelled_out(folder_of(path));
        let release = scope.release.clone().or_else(|| release_in(&folder));
        match Binary::at(path, release.clone(), layout::platform_of(&folder)) {
            Some(binary) => self.binaries.push(binary),
            None => {
                let files = BTreeMap::from([(path.to_owned(), Node::File(size))]);
                self.folders.push(Folder { release, files, is_chosen: true, ..Folder::default() });
            }
        }
    }

    fn add_tree(&mut self, root: &Path, scope: &Scope) {
        let whole = spelled_out(root);
        let mut folders = self.walk(root, scope);
        self.add_pins(&mut folders, root, &whole, scope);
        let spelled = |path: &Path| whole.join(path.strip_prefix(root).unwrap_or(path));
        for (path, folder) in &mut folders {
            (folder.path, folder.named) = (path.clone(), Version::of_folder(&spelled(path)));
        }
        gather_bin(&mut folders);

        // In a tree of several releases, `--release` says what must be there, not what all is.
        let has_own_folder =
            folders.values().any(|f| f.named.is_some() && f.named == scope.release);
        let marked: BTreeSet<_> = folders
            .values()
            .filter(|f| f.markers().next().is_some())
            .map(|f| f.path.clone())
            .collect();
        for folder in folders.values_mut() {
            let by_path = release_in(&spelled(&folder.path));
            let is_sibling =
                (has_own_folder || scope.lock.is_some()) && by_path != release_in(&whole);
            folder.release = if is_sibling { by_path } else { scope.release.clone().or(by_path) };
            folder.is_marked = if folder.path == root {
                folder.named.is_some() && whole.with_file_name("stable.txt").is_file()
            } else {
                marked.contains(folder_of(&folder.path))
            };
            folder.is_in_releases = is_releases(folder_of(&spelled(&folder.path)));
        }
        self.roots.push((root.to_owned(), Version::of_folder(&whole)));
        self.folders.extend(folders.into_values());
    }

    /// Links to folders are not followed.
    fn walk(&mut self, root: &Path, scope: &Scope) -> BTreeMap<PathBuf, Folder> {
        let the_lock = scope.lock.as_ref().and_then(|path| path.canonicalize().ok());
        let mut folders = BTreeMap::from([(root.to_owned(), Folder::default())]);
        let mut walk = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    self.unreadable(&path, &error.into());
                    continue;
                }
            };
            let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
            if is_clutter(&entry) {
                self.clutter.push(path.to_owned());
                is_folder.then(|| walk.skip_current_dir());
            } else if is_folder {
                folders.insert(path.to_owned(), Folder::default());
            } else {
                if the_lock.as_ref().is_some_and(|lock| {
                    lock.file_name() == path.file_name()
                        && path.canonicalize().is_ok_and(|p| p == *lock)
                }) {
                    self.holds_the_lock = true;
                    self.lock_files.insert(path.to_owned());
                }
                let node = match fs::metadata(path) {
                    Ok(found) if found.is_file() && entry.path_is_symlink() => {
                        Node::LinkToFile(found.len())
                    }
                    Ok(found) if found.is_file() => Node::File(found.len()),
                    _ => Node::Other,
                };
                folders
                    .entry(folder_of(path).to_owned())
                    .or_default()
                    .files
                    .insert(path.to_owned(), node);
            }
        }
        folders
    }

    /// Reads the own lock of every mirror in the tree, or of the mirror that the tree is part of.
    fn add_pins(
        &mut self,
        folders: &mut BTreeMap<PathBuf, Folder>,
        root: &Path,
        whole: &Path,
        scope: &Scope,
    ) {
        // Each lock, with the folder that holds its releases or is one of them.
        let mut mirrors = BTreeMap::new();
        for (path, folder) in folders.iter() {
            let is_release = Version::of_folder(path).is_some() && path != root;
            let releases = if is_release { folder_of(path) } else { path };
            if (is_release || folder.markers().next().is_some())
                && is_releases(releases)
                && releases != root
            {
                mirrors.insert(folder_of(releases).join(FILE_NAME), (releases.to_owned(), None));
            }
        }
        let only = Version::of_folder(whole);
        let releases = if only.is_some() { folder_of(whole) } else { whole };
        if is_releases(releases) {
            mirrors.insert(folder_of(releases).join(FILE_NAME), (root.to_owned(), only));
        }

        for (path, (base, only)) in mirrors.into_iter().filter(|(path, _)| path.is_file()) {
            self.holds_the_lock |= scope
                .lock
                .as_ref()
                .is_some_and(|lock| lock.canonicalize().ok() == path.canonicalize().ok());
            self.lock_files.insert(path.clone());
            let lock = Lock::read(&path).unwrap_or_else(|error| {
                self.entries
                    .push(Entry::at(&path).with_error(&error).with_status(Status::Mismatch));
                Lock::default()
            });
            let narrowed = only.as_ref().or(scope.release.as_ref());
            for pin in lock
                .artifacts()
                .filter(|pin| narrowed.is_none_or(|release| pin.release == *release))
            {
                let folder =
                    if only.is_some() { base.clone() } else { base.join(pin.release.to_string()) };
                folders.entry(folder).or_default().pins.push(pin.clone());
            }
        }
    }
}

impl Folder {
    pub(super) fn markers(&self) -> impl Iterator<Item = &PathBuf> {
        self.files
            .keys()
            .filter(|path| path.file_name().and_then(|n| n.to_str()).is_some_and(layout::is_marker))
    }
}

/// Moves everything below a release's `bin` into that release's folder.
fn gather_bin(folders: &mut BTreeMap<PathBuf, Folder>) {
    let below = |folders: &BTreeMap<PathBuf, Folder>, top: &Path| -> Vec<PathBuf> {
        folders
            .range(top.to_owned()..)
            .map(|(path, _)| path)
            .take_while(|p| p.starts_with(top))
            .cloned()
            .collect()
    };
    for path in folders.keys().cloned().collect::<Vec<_>>() {
        let Some(folder) = folders.get(&path) else { continue };
        let (bin, is_named) = (path.join(BIN), folder.named.is_some());
        let inside = below(folders, &bin);
        // A folder of downloads may have a `bin` of its own, but hardly a `bin/linux`.
        let is_renamed = folder.files.keys().any(|file| super::tarball::is_candidate(file))
            && Platform::SYSTEMS.iter().any(|os| bin.join(os).is_dir());
        if is_named || is_renamed {
            let files: Vec<_> = inside
                .iter()
                .filter_map(|path| folders.remove(path))
                .flat_map(|f| f.files)
                .collect();
            let folder = folders.entry(path).or_default();
            folder.bin.extend(files.into_iter().chain(folder.files.remove_entry(&bin)));
        }
    }
}

/// The whole path, so that `.` or a link tells which part of a mirror it is.
fn spelled_out(path: &Path) -> PathBuf {
    let is_telling = |path: &PathBuf| Version::of_folder(path).is_some() || is_releases(path);
    let climbs = path.components().any(|step| step == Component::ParentDir);
    let typed = std::path::absolute(path).ok().filter(|_| !climbs);
    let both = [typed, path.canonicalize().ok()];
    let mut both = both.into_iter().flatten();
    both.clone().find(is_telling).or_else(|| both.next()).unwrap_or_else(|| path.to_owned())
}

fn release_in(folder: &Path) -> Option<Version> {
    folder.ancestors().find_map(Version::of_folder)
}
