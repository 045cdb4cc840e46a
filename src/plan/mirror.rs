//! What a mirror with a given lock holds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Plan;
use crate::catalog::Artifact;
use crate::catalog::lock::Lock;
use crate::hash::Algorithm;
use crate::judge::{Content, Expected, FolderSums, Place};
use crate::layout::{self, file_name};
use crate::release::{Companion, Version, binary};
use crate::report::Reason;
use crate::store::folder_of;
use crate::survey::Survey;

impl Plan {
    /// A platform is unpacked if it has binaries already, or if `unpacks` says so of a tarball.
    pub fn mirror(
        root: &Path,
        lock: &Lock,
        survey: &Survey,
        unpacks: impl Fn(&Artifact) -> bool,
    ) -> Self {
        let mut plan = Self::in_mirror(root, lock.downloads());
        for release in lock.releases() {
            let folder = layout::release_folder(root, &release);
            let sums = sums_in(&folder, None);
            let mut families = plan.families(&folder, survey.folders.get(&folder), Some(&sums));
            families.retain(|family| {
                family.tarballs.iter().any(|(tarball, _)| unpacks(tarball))
                    || family
                        .paths
                        .keys()
                        .any(|name| binary::smallest_kind(name.as_str()).is_some())
            });
            plan.unpackings.append(&mut families);
        }
        plan
    }

    /// Just these downloads, each with its checksum files.
    pub fn in_mirror<'a>(root: &Path, pins: impl Iterator<Item = &'a Artifact>) -> Self {
        let file = |pin: &Artifact| {
            let path = layout::download(root, pin);
            let expected = Expected::new(Content::Download(pin.clone().into()), Place::Mirror)
                .due(Reason::Absent);
            let release = pin.kubernetes_release().cloned();
            let sums = Some(sums_in(folder_of(&path), pin.companion));
            (path, Expected { release, sums, ..expected })
        };
        Self { files: pins.map(file).collect(), ..Self::default() }
    }
}

fn sums_in(folder: &Path, companion: Option<Companion>) -> Arc<FolderSums> {
    Arc::new(FolderSums {
        folder: folder.to_owned(),
        sidecars: Place::Mirror,
        lists: Some(Place::Mirror),
        has_signatures: true,
        companion,
    })
}

/// The file that `path` speaks for in a mirror with this lock, or else itself.
pub fn subject_in(lock: &Lock, release: &Version, path: &Path) -> PathBuf {
    let signed =
        layout::signed_by(path).filter(|_| lock.pins_of(release).any(Artifact::needs_signature));
    signed.or(layout::subject_of(path)).unwrap_or_else(|| path.to_owned())
}

/// Whether a mirror with this lock may write `path`, as far as its name tells.
pub fn is_pinned_path(root: &Path, lock: &Lock, release: &Version, path: &Path) -> bool {
    let folder = layout::release_folder(root, release);
    let is_list =
        Algorithm::ALL.iter().any(|&algorithm| layout::sums_list(&folder, algorithm) == path);
    let file = subject_in(lock, release, path);
    lock.pins_of(release).any(|pin| {
        let holds = |platform| {
            folder_of(&file) == layout::bin_folder(&folder, platform)
                && binary::smallest_kind(file_name(&file))
                    .is_some_and(|kind| Some(kind) <= pin.kind)
        };
        is_list || file == layout::download(root, pin) || pin.binaries_for().is_some_and(holds)
    })
}
