//! Which of the folders that were walked are the images of a mirror.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Folder, Survey};
use crate::catalog::lock::{FILE_NAME, Lock};
use crate::layout::{self, IMAGES, RELEASES};
use crate::store::folder_of;

pub struct FoundLayout {
    /// The mirror's folder.
    pub root: PathBuf,
    /// Its own, if it has one that can be read.
    pub lock: Option<Arc<Lock>>,
    /// What was met below `images`.
    pub files: Vec<PathBuf>,
}

impl Survey {
    /// Takes out the `images` of each mirror that has, or should have, any. Images live only in
    /// mirrors, so no other folder lacks them.
    pub fn take_layouts(&mut self, source_has_images: bool) -> Vec<FoundLayout> {
        let roots: BTreeSet<_> =
            self.folders.values().filter_map(|folder| self.root_of(folder)).collect();
        let mut found = Vec::new();
        for root in roots {
            let path = root.join(FILE_NAME);
            let read = self
                .locks
                .get(&path)
                .cloned()
                .or_else(|| path.exists().then(|| Lock::read(&path).map(Arc::new)));
            let lock = read.clone().and_then(Result::ok);
            let is_damaged = matches!(read, Some(Err(_))) && layout::layout_version(&root).exists();
            if is_damaged
                || source_has_images
                || lock.as_ref().is_some_and(|lock| lock.images().next().is_some())
            {
                self.locks.extend(read.map(|read| (path, read)));
                found.push(FoundLayout { files: self.take_below(&root.join(IMAGES)), root, lock });
            }
        }
        found
    }

    fn root_of(&self, folder: &Folder) -> Option<PathBuf> {
        let is_layout = |root: &Path| {
            layout::layout_version(root).exists() || layout::blobs_folder(root).is_dir()
        };
        let releases = self.folders.get(&folder.path.join(RELEASES));
        let lock = self.locks.get(&folder.path.join(FILE_NAME));
        if releases.is_some_and(|releases| {
            self.holds_releases(releases, lock.and_then(|lock| lock.as_deref().ok()))
                && (lock.is_some() || !releases.markers.is_empty())
        }) || (self.folders.contains_key(&folder.path.join(IMAGES)) && is_layout(&folder.path))
        {
            return Some(folder.path.clone());
        }
        // A part of a layout that was named stands for all of it.
        let up = folder
            .whole
            .ancestors()
            .take(3)
            .position(|step| step.ends_with(IMAGES))
            .filter(|_| folder.depth == 0)?;
        let typed = folder.path.ancestors().nth(up).filter(|typed| typed.ends_with(IMAGES));
        Some(folder_of(typed.or(folder.whole.ancestors().nth(up))?).to_owned())
            .filter(|root| is_layout(root))
    }

    fn take_below(&mut self, images: &Path) -> Vec<PathBuf> {
        let mut files = Vec::new();
        self.folders.retain(|path, folder| {
            let Ok(within) = path.strip_prefix(images).or(folder.whole.strip_prefix(images)) else {
                return true;
            };
            let names =
                folder.files.keys().chain(folder.chosen.keys()).filter_map(|file| file.file_name());
            files.extend(names.map(|name| images.join(within).join(name)));
            self.roots.retain(|root| root != path);
            false
        });
        files
    }
}
