//! From the user's paths to folders.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::names::{is_clutter, is_tarball_name, program_name};
use super::{Claims, FileSort, Folder};
use crate::catalog::lock::{FILE_NAME, Lock};
use crate::catalog::sums;
use crate::cause::{Cause, Result};
use crate::hash::Algorithm;
use crate::layout::{self, BIN, RELEASES, file_name};
use crate::release::{Platform, Version, binary};
use crate::store::{folder_of, read_start};

#[derive(Default)]
pub struct Survey {
    pub folders: BTreeMap<PathBuf, Folder>,
    /// The folders that the user named, unless they are just a part of a release's folder.
    pub roots: Vec<PathBuf>,
    /// Mirrors' own locks.
    pub locks: BTreeMap<PathBuf, Result<Arc<Lock>>>,
    pub absent: Vec<PathBuf>,
    pub unreadable: BTreeMap<PathBuf, Cause>,
    pub clutter: Vec<PathBuf>,
    /// Of bare binaries, once they have been asked.
    pub claims: BTreeMap<PathBuf, Claims>,
    wanted: BTreeSet<PathBuf>,
    /// What must be read to judge what is wanted.
    needed: BTreeSet<PathBuf>,
}

impl Survey {
    pub fn of(paths: &[PathBuf]) -> Self {
        let mut survey = Self::default();
        for path in paths {
            match fs::metadata(path) {
                Ok(found) => survey.add(path, found.is_dir()),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    survey.absent.push(path.clone())
                }
                Err(error) => {
                    survey.unreadable.insert(path.clone(), Cause::io("read", path, error));
                }
            }
        }
        survey.wanted.extend(survey.absent.iter().cloned());
        // A file that was named and also walked is judged with its folder.
        let walked: BTreeSet<_> =
            survey.folders.values().flat_map(|folder| folder.files.keys()).cloned().collect();
        let is_judged_there = |path: &PathBuf| {
            walked.contains(path)
                && (is_tarball_name(path) || binary::smallest_kind(file_name(path)).is_some())
        };
        for folder in survey.folders.values_mut() {
            folder.chosen.retain(|path, _| !is_judged_there(path));
        }
        survey.add_pins();
        survey.add_companions_pins();
        survey
    }

    /// Whether the user asked about this path.
    pub fn is_wanted(&self, path: &Path) -> bool {
        path.ancestors().any(|step| self.wanted.contains(step))
    }

    /// Whether the user named exactly this path.
    pub fn is_named(&self, path: &Path) -> bool {
        self.wanted.contains(path)
    }

    pub fn is_needed(&self, path: &Path) -> bool {
        path.ancestors().any(|step| self.needed.contains(step))
    }

    /// Whether `folder` or something in it is needed.
    pub fn touches(&self, folder: &Path) -> bool {
        self.is_needed(folder)
            || self
                .needed
                .range(folder.to_owned()..)
                .next()
                .is_some_and(|path| path.starts_with(folder))
    }

    /// The paths under which `file` was met.
    pub fn paths_of(&self, file: &Path) -> BTreeSet<PathBuf> {
        let Ok(real) = file.canonicalize() else { return BTreeSet::new() };
        let met =
            self.folders.values().flat_map(|folder| folder.files.keys()).chain(self.locks.keys());
        met.filter(|path| {
            path.file_name() == real.file_name()
                && path.canonicalize().is_ok_and(|path| path == real)
        })
        .cloned()
        .collect()
    }

    fn add(&mut self, path: &Path, is_folder: bool) {
        let whole = if is_folder {
            spelled_out(path)
        } else {
            spelled_out(folder_of(path)).join(path.file_name().unwrap_or_default())
        };
        let up = steps_to_context(&whole, is_folder);
        let rest: PathBuf = whole.iter().skip(whole.iter().count() - up).collect();
        let typed = if path.ends_with(&rest) { path } else { &whole };
        let top = (0..up).fold(typed, |path, _| folder_of(path));
        let wanted = if up == 0 { path.to_owned() } else { top.join(rest) };
        self.needed.insert(match layout::subject_of(&wanted) {
            _ if is_folder || up == 0 || wanted.ends_with(FILE_NAME) => wanted.clone(),
            Some(subject) => subject,
            None => top.to_owned(),
        });
        self.wanted.insert(wanted);

        if is_folder || up > 0 {
            if up == 0 {
                self.roots.push(path.to_owned());
            }
            self.walk(top, whole.ancestors().nth(up).unwrap_or(&whole));
        } else {
            let program = program_name(path, layout::platform_of(folder_of(&whole)).is_some());
            let folder = self.folder(folder_of(path), folder_of(&whole).to_owned(), 0);
            folder.chosen.insert(path.to_owned(), program);
        }
    }

    pub(super) fn folder(&mut self, path: &Path, whole: PathBuf, depth: usize) -> &mut Folder {
        let new = || Folder { path: path.to_owned(), whole, depth, ..Folder::default() };
        self.folders.entry(path.to_owned()).or_insert_with(new)
    }

    /// Links to folders are not followed.
    fn walk(&mut self, top: &Path, whole: &Path) {
        let mut folders = vec![self.folder(top, whole.to_owned(), 0).path.clone()];
        let mut walk = WalkDir::new(top).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(top).to_owned();
                    let source = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
                    self.unreadable.insert(path.clone(), Cause::io("read", &path, source));
                    continue;
                }
            };
            let (path, sort) = (entry.path(), entry.file_type());
            if is_clutter(&entry) {
                self.clutter.push(path.to_owned());
                if sort.is_dir() {
                    walk.skip_current_dir();
                }
            } else if sort.is_dir() {
                self.folder(
                    path,
                    whole.join(path.strip_prefix(top).unwrap_or(path)),
                    entry.depth(),
                );
                folders.push(path.to_owned());
            } else if let Some(folder) = self.folders.get_mut(folder_of(path)) {
                let is_link_to_folder = sort.is_symlink() && path.is_dir();
                let other =
                    if is_link_to_folder { FileSort::LinkToFolder } else { FileSort::Other };
                folder
                    .files
                    .insert(path.to_owned(), if sort.is_file() { FileSort::File } else { other });
            }
        }
        // A folder comes before those in it.
        for path in &folders {
            self.look_closer(path);
        }
    }

    fn look_closer(&mut self, path: &Path) {
        let Some(mut folder) = self.folders.remove(path) else { return };
        // A folder of downloads may have a `bin` of its own, but hardly a `bin/linux`.
        let (bin, is_named) = (path.join(BIN), folder.named().is_some());
        let has_systems = || Platform::SYSTEMS.iter().any(|os| bin.join(os).is_dir());
        let has_tarballs = folder.files.keys().any(|file| is_tarball_name(file));
        if (is_named && folder.is_in_releases()) || ((is_named || has_tarballs) && has_systems()) {
            let below = self.folders.range(bin.clone()..).map(|(path, _)| path.clone());
            for inner in below.take_while(|path| path.starts_with(&bin)).collect::<Vec<_>>() {
                folder.files.extend(self.folders.remove(&inner).into_iter().flat_map(|f| f.files));
            }
        }

        for marker in folder.files.keys().filter(|path| layout::is_marker(file_name(path))) {
            let text = read_start(marker, 1024).unwrap_or_default();
            folder.markers.insert(marker.clone(), String::from_utf8_lossy(&text).parse().ok());
        }
        folder.is_marked = match self.folders.get(folder_of(path)) {
            Some(parent) if folder.depth > 0 => !parent.markers.is_empty(),
            _ => is_named && folder.whole.with_file_name("stable.txt").is_file(),
        };
        for algorithm in
            Algorithm::ALL.into_iter().filter(|_| folder.has_lists()).collect::<Vec<_>>()
        {
            let bytes = read_start(&layout::sums_list(path, algorithm), layout::MAX_SUMS_LIST);
            let sums = bytes.and_then(|bytes| sums::parse(&bytes, "")).unwrap_or_default();
            folder.listed.extend(sums.iter().map(|sum| layout::listed_name(&sum.path)));
        }
        self.folders.insert(path.to_owned(), folder);
    }

    /// Reads the own lock of every mirror that was walked, in whole or in part.
    fn add_pins(&mut self) {
        let mut pins = Vec::new();
        for folder in self
            .folders
            .values()
            .filter(|folder| folder.chosen.is_empty() || !folder.files.is_empty())
        {
            let named = folder.named().filter(|_| folder.is_in_releases());
            let steps = match &named {
                Some(_) if folder.depth == 0 => 2,
                None if folder.whole.ends_with(RELEASES) && self.holds_releases(folder, None) => 1,
                _ => continue,
            };
            let start = if folder.depth >= steps { &folder.path } else { &folder.whole };
            let path = (0..steps).fold(&**start, |path, _| folder_of(path)).join(FILE_NAME);
            if !path.exists() {
                continue;
            }
            let lock =
                self.locks.get(&path).cloned().unwrap_or_else(|| Lock::read(&path).map(Arc::new));
            if named.is_none() && !self.holds_releases(folder, lock.as_deref().ok()) {
                continue;
            }
            self.locks.insert(path, lock.clone());
            for pin in lock.iter().flat_map(|lock| lock.artifacts()) {
                let name = pin.release.to_string();
                let (path, whole) = (folder.path.join(&name), folder.whole.join(name));
                match &named {
                    None => pins.push((path, whole, folder.depth + 1, pin.clone())),
                    Some(named) if *named != pin.release => {}
                    Some(_) => pins.push((folder.path.clone(), PathBuf::new(), 0, pin.clone())),
                }
            }
        }
        for (path, whole, depth, pin) in pins {
            self.folder(&path, whole, depth).pins.push(pin);
        }
    }

    /// A project may have a lock file, and a folder named `release` for ends of its own.
    pub fn holds_releases(&self, releases: &Folder, lock: Option<&Lock>) -> bool {
        let is_pinned = |release| lock.is_none_or(|lock| lock.pins_of(&release).next().is_some());
        let below = self.folders.range(releases.path.clone()..).map(|(path, _)| path);
        let mut inside =
            below.take_while(|path| path.starts_with(&releases.path)).chain(releases.files.keys());
        !releases.markers.is_empty()
            || self.unreadable.contains_key(&releases.path)
            || inside.any(|path| {
                folder_of(path) == releases.path && Version::of_folder(path).is_some_and(is_pinned)
            })
    }
}

/// How far up the folder lies that a part of a mirror must be judged within.
fn steps_to_context(whole: &Path, is_folder: bool) -> usize {
    let is_release = |up: usize| whole.ancestors().nth(up).and_then(Version::of_folder).is_some();
    let in_bin = |up: &usize| {
        let bin = whole.ancestors().nth(up - 1).filter(|bin| bin.ends_with(BIN) && is_release(*up));
        bin.is_some_and(|bin| Platform::SYSTEMS.iter().any(|os| bin.join(os).is_dir()))
    };
    let (name, parent) = (file_name(whole), folder_of(whole));
    let is_list =
        Algorithm::ALL.iter().any(|&algorithm| layout::sums_list(parent, algorithm) == whole);
    match layout::subject_of(whole) {
        _ if is_folder => (1..=3).find(in_bin).unwrap_or(0),
        _ if layout::companion_in(parent).is_some() => 1,
        Some(_) if in_bin(&4) => 4,
        Some(_) => is_release(1).into(),
        None if name == FILE_NAME => parent.join(RELEASES).is_dir().into(),
        None if layout::is_marker(name) => parent.ends_with(RELEASES).into(),
        None => (is_list && is_release(1)).into(),
    }
}

/// The whole path, so that `.` or a link tells which part of a mirror it is.
fn spelled_out(path: &Path) -> PathBuf {
    let is_telling = |path: &PathBuf| {
        Version::of_folder(path).is_some()
            || path.ends_with(RELEASES)
            || steps_to_context(path, true) > 0
    };
    let climbs = path.components().any(|step| step == Component::ParentDir);
    let typed = std::path::absolute(path).ok().filter(|_| !climbs);
    let mut both = [typed, path.canonicalize().ok()].into_iter().flatten();
    both.clone().find(is_telling).or_else(|| both.next()).unwrap_or_else(|| path.to_owned())
}

#[cfg(test)]
impl Survey {
    pub fn of_one(folder: Folder) -> Self {
        let wanted = BTreeSet::from([folder.path.clone()]);
        let folders = BTreeMap::from([(folder.path.clone(), folder)]);
        Self { folders, needed: wanted.clone(), wanted, ..Self::default() }
    }
}
