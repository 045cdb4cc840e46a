//! Which tarballs to look in for binaries.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Extent, Plan, Supply, Unpacking};
use crate::catalog::{Artifact, Choice, Filter, Release, is_newer_than_known};
use crate::cause::{Cause, Result};
use crate::judge::{Content, FolderSums, Place};
use crate::layout::{self, file_name};
use crate::release::{ArtifactName, Companion, Kind, Platform, binary};
use crate::store::folder_of;
use crate::survey::Folder;

impl Plan {
    /// Each of these binaries at its path, out of the smallest tarball that holds them all.
    pub fn binaries(
        release: &Release,
        platform: &Platform,
        paths: impl IntoIterator<Item = (ArtifactName, PathBuf)>,
        place: Place,
    ) -> Result<Self> {
        let paths: BTreeMap<_, _> =
            paths.into_iter().map(|(name, path)| (name, vec![path])).collect();
        let tarballs = candidates(release, platform, paths.keys())?;
        let unpacking = Unpacking {
            tarballs: tarballs.into_iter().map(|tarball| (tarball, Supply::Fetched)).collect(),
            paths,
            extent: Extent::Named,
            place,
            sums: None,
        };
        Ok(Self { unpackings: vec![unpacking], ..Self::default() })
    }

    /// Adds every program of one download, in `folder`.
    pub fn add_programs(&mut self, download: Artifact, folder: &Path) {
        let download = download.with_known_binaries();
        let names = download
            .binaries
            .keys()
            .cloned()
            .chain(download.companion.and_then(Companion::main_program));
        self.unpackings.push(Unpacking {
            paths: names.map(|name| (name.clone(), vec![folder.join(name.as_str())])).collect(),
            extent: if download.binaries.is_empty() {
                Extent::Whole(folder.to_owned())
            } else {
                Extent::Named
            },
            tarballs: vec![(download, Supply::Fetched)],
            place: Place::Programs,
            sums: None,
        });
    }

    /// For each platform that has tarballs in `folder`: all their members, in its `bin/OS/ARCH`.
    pub(super) fn families(
        &self,
        folder: &Path,
        found: Option<&Folder>,
        sums: Option<&Arc<FolderSums>>,
    ) -> Vec<Unpacking> {
        let mut families = BTreeMap::<PathBuf, Vec<_>>::new();
        for (path, expected) in self.below(folder).filter(|(path, _)| folder_of(path) == folder) {
            if let Content::Download(tarball) = &expected.content
                && let Some(platform) = tarball.binaries_for()
            {
                let family = families.entry(layout::bin_folder(folder, platform)).or_default();
                family.push((Artifact::clone(tarball), Supply::At(path.clone())));
            }
        }
        let unpacking = |(bin, mut tarballs): (PathBuf, Vec<(Artifact, Supply)>)| {
            tarballs.sort_by_key(|(tarball, _)| Reverse(tarball.kind));
            let there = found
                .into_iter()
                .flat_map(|found| found.files.keys().filter(|path| !found.is_upstreams(path)));
            let there =
                there.filter(|path| folder_of(path) == bin && layout::signed_by(path).is_none());
            let paths = there
                .filter_map(|path| Some((file_name(path).parse().ok()?, vec![path.clone()])))
                .collect();
            Unpacking {
                tarballs,
                paths,
                extent: Extent::Family(bin),
                place: Place::Mirror,
                sums: sums.cloned(),
            }
        };
        families.into_iter().map(unpacking).collect()
    }
}

/// The tarballs to look in, smallest first. The largest is the last resort for any name.
pub(super) fn candidates<'a>(
    release: &Release,
    platform: &Platform,
    names: impl IntoIterator<Item = &'a ArtifactName>,
) -> Result<Vec<Artifact>> {
    let filter = Filter { kinds: None, platforms: Some(Choice::one(platform.clone())) };
    let mut tarballs = filter.select([release])?;
    tarballs.retain(|tarball| tarball.binaries_for().is_some());
    tarballs.sort_by_key(|tarball| tarball.kind);
    let largest = tarballs.last().and_then(|tarball| tarball.kind);

    let mut needed = None;
    for name in names {
        let kind = binary::smallest_kind(name.as_str());
        if !binary::was_ever_published(name.as_str()) && !is_newer_than_known(&release.version) {
            let known = binary::programs(Kind::Server).collect();
            return Err(Cause::NoSuchBinary { quoted: format!("`{name}`"), meant: None, known });
        }
        if kind.or(Some(Kind::Client)) > largest {
            return Err(Cause::NoTarballFor {
                name: name.clone(),
                kind: kind.unwrap_or(Kind::Client),
                release: release.version.clone(),
                platform: platform.clone(),
                known: largest.into_iter().flat_map(binary::programs).collect(),
            });
        }
        needed = needed.max(kind.or(largest));
    }
    tarballs.retain(|tarball| tarball.kind >= needed);
    Ok(tarballs)
}
