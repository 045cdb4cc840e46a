//! Taking a release's tarballs and derived files out of a mirror, and nothing else.
//!
//! The sums lists go first, since they must not name what is gone, and the tarballs last, since
//! after a kill only they still tell which binaries were derived.

use std::collections::BTreeSet;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::names_in;
use crate::catalog::lock::Lock;
use crate::catalog::{Artifact, sums};
use crate::concurrent::blocking;
use crate::error::Result;
use crate::hash::Algorithm;
use crate::ops::{Run, layout};
use crate::release::{ArtifactName, Version};
use crate::report::{Action, Entry};
use crate::store::{self, Sweep};
use crate::{archive, text};

impl Run<'_> {
    pub(super) async fn remove(
        &self,
        root: &Path,
        release: &Version,
        pins: &Lock,
        dry_run: bool,
    ) -> Result<Vec<Entry>> {
        let folder = layout::release_folder(root, release);
        let (owned_root, owned) = (root.to_owned(), folder.clone());
        let Some(survey) = blocking(move || Survey::of(&owned_root, &owned)).await? else {
            return Ok(Vec::new());
        };
        let Survey { mut tarballs, binaries, mut derived } = survey;
        let pins: Vec<_> = pins.artifacts().filter(|pin| pin.release == *release).collect();
        tarballs.extend(pins.iter().map(|pin| folder.join(pin.name.as_str())));
        for pin in pins {
            let Some(bin) = pin.name.platform().map(|p| layout::bin_folder(&folder, &p)) else {
                continue;
            };
            if binaries.iter().any(|path| path.starts_with(&bin) && !derived.contains(path)) {
                let members = self.member_names(&folder, pin).await;
                derived.extend(members.iter().map(|name| bin.join(name.as_str())));
            }
        }

        let mut doomed =
            Algorithm::ALL.map(|algorithm| layout::sums_list(&folder, algorithm)).to_vec();
        // Only paths that the walk met are taken, so none leads through a link.
        for file in binaries.intersection(&derived).chain(&tarballs) {
            doomed.extend(Algorithm::ALL.map(|algorithm| layout::sidecar(file, algorithm)));
            doomed.push(file.clone());
        }
        let action = if dry_run { Action::WouldRemove } else { Action::Removed };
        let release = release.clone();
        blocking(move || {
            doomed.retain(|path| fs::symlink_metadata(path).is_ok_and(|found| !found.is_dir()));
            if !dry_run {
                doomed.iter().try_for_each(|path| store::remove(path).map(drop))?;
                prune(&folder);
            }
            let entry = |path| {
                let mut entry = Entry::at(path).with_action(action);
                entry.release = Some(release.clone());
                entry
            };
            Ok(doomed.into_iter().map(entry).collect())
        })
        .await
    }

    /// Empty if the tarball is gone or damaged; the binaries are then left alone.
    async fn member_names(&self, folder: &Path, pin: &Artifact) -> Vec<ArtifactName> {
        self.plan(std::slice::from_ref(pin));
        let Some(mut verified) = self.verified_at(&folder.join(pin.name.as_str()), pin).await
        else {
            return Vec::new();
        };
        let max_size = self.checker.client.network.max_size;
        blocking(move || {
            let mut names = Vec::new();
            let _ = archive::binaries(&mut verified, "", max_size, |member| {
                names.push(member.name);
                Ok(ControlFlow::Continue(()))
            });
            names
        })
        .await
    }
}

struct Survey {
    /// Files with the name of a known kind of tarball, pinned or not.
    tarballs: BTreeSet<PathBuf>,
    /// Everything in `bin/OS/ARCH`, with a sidecar standing for its file.
    binaries: BTreeSet<PathBuf>,
    /// What the sums lists name.
    derived: BTreeSet<PathBuf>,
}

impl Survey {
    fn of(root: &Path, folder: &Path) -> Result<Option<Self>> {
        if !store::is_plain_folder_within(root, folder)? {
            return Ok(None);
        }
        let is_tarball =
            |name: &String| name.parse::<ArtifactName>().is_ok_and(|name| name.kind().is_some());
        let tarballs =
            names_in(folder).into_iter().filter(is_tarball).map(|name| folder.join(name)).collect();

        let walk = WalkDir::new(folder.join(layout::BIN))
            .follow_root_links(false)
            .min_depth(3)
            .max_depth(3);
        let paths = walk.into_iter().flatten().map(walkdir::DirEntry::into_path);
        let binaries = paths.map(|path| layout::subject_of(&path).unwrap_or(path)).collect();

        let lists = Algorithm::ALL.map(|algorithm| layout::sums_list(folder, algorithm));
        let lists = lists.iter().filter(|list| list.is_file());
        let listed =
            lists.filter_map(|list| sums::parse(&text::read(list).ok()?, "").ok()).flatten();
        Ok(Some(Self {
            tarballs,
            binaries,
            derived: listed.map(|sum| folder.join(sum.path)).collect(),
        }))
    }
}

/// Removes partial files, and then the mirror's own folders where they are empty.
fn prune(release: &Path) {
    let bin = WalkDir::new(release.join(layout::BIN))
        .follow_root_links(false)
        .max_depth(2)
        .contents_first(true);
    let folders = bin.into_iter().flatten().filter(|entry| entry.file_type().is_dir());
    for folder in folders.map(walkdir::DirEntry::into_path).chain([release.to_owned()]) {
        store::sweep(&folder, Sweep::Alone, |_| true);
        let _ = fs::remove_dir(folder);
    }
}
