//! Where the files of companions are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Folder, Survey};
use crate::catalog::lock::{FILE_NAME, Lock};
use crate::catalog::{Artifact, Catalog, Slot};
use crate::layout::{self, COMPANION_DEPTH, file_name};
use crate::store::folder_of;

impl Survey {
    /// A name that a pin has tells more of a file than its first bytes do.
    pub fn heed_companions(&mut self, catalog: &Catalog) {
        for (path, program) in self.folders.values_mut().flat_map(|folder| &mut folder.chosen) {
            let name = file_name(path);
            if catalog.pinned_companions().any(|pin| pin.name.as_str() == name) {
                *program = None;
            } else if catalog.pinned_companions().any(|pin| pin.programs().contains(&name)) {
                *program = Some(name.to_owned());
            }
        }
    }

    /// The downloads that a mirror's own lock pins and, if asked `by_path`, any at their paths.
    pub fn companions(&self, by_path: bool) -> BTreeSet<Slot> {
        let of_folder = |folder: &Folder| {
            let of = layout::companion_in(&folder.whole).filter(|_| by_path);
            let found = folder
                .files
                .keys()
                .filter_map(|path| Some((of.clone()?, of.as_ref()?.platform_of(file_name(path))?)));
            found.chain(folder.pins.iter().filter_map(Artifact::slot)).collect::<Vec<_>>()
        };
        self.folders.values().flat_map(of_folder).collect()
    }

    /// Gives each companion's folder in a mirror its pins, even one that is gone.
    pub(super) fn add_companions_pins(&mut self) {
        let (mut pins, mut parts) = (Vec::new(), BTreeSet::new());
        for folder in self.folders.values() {
            let Some(of) = layout::companion_in(&folder.whole) else { continue };
            let is_part = folder.depth < COMPANION_DEPTH;
            let start = if is_part { &folder.whole } else { &folder.path };
            if is_part {
                parts.insert(up(&folder.path, folder.depth).to_owned());
            }
            let path = up(start, COMPANION_DEPTH).join(FILE_NAME);
            if path.exists() {
                let lock = self
                    .locks
                    .entry(path.clone())
                    .or_insert_with(|| Lock::read(&path).map(Arc::new));
                let own = lock
                    .iter()
                    .flat_map(|lock| lock.companions())
                    .filter(|pin| pin.companion_version().as_ref() == Some(&of));
                pins.extend(
                    own.filter(|_| is_part)
                        .map(|pin| (folder.path.clone(), PathBuf::new(), 0, pin.clone())),
                );
            }
        }
        for (path, lock) in &self.locks {
            let Some(root) = self.folders.get(folder_of(path)) else { continue };
            for pin in lock.iter().flat_map(|lock| lock.companions()) {
                let [path, whole] = [&root.path, &root.whole]
                    .map(|root| folder_of(&layout::download(root, pin)).to_owned());
                pins.push((path, whole, root.depth + COMPANION_DEPTH, pin.clone()));
            }
        }
        for (path, whole, depth, pin) in pins {
            self.folder(&path, whole, depth).pins.push(pin);
        }
        // A part of a mirror does not lack the rest.
        self.roots.retain(|root| !parts.contains(root));
    }
}

fn up(path: &Path, steps: usize) -> &Path {
    (0..steps).fold(path, |path, _| folder_of(path))
}
