//! Which tarball each binary is compared with.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scope::{Audit, Fetching, Site};
use crate::catalog::{Artifact, Choice, Release};
use crate::cause::{Cause, Result};
use crate::judge::{Content, Place};
use crate::layout::{self, file_name};
use crate::plan::binaries::candidates;
use crate::plan::{Plan, Supply, Unpacking};
use crate::release::{ArtifactName, Platform, Selector, Version, binary};
use crate::store::folder_of;
use crate::survey::is_tarball_name;

/// Binaries that one tarball can answer for.
struct Batch {
    release: Arc<Release>,
    /// Where that tarball may lie.
    folders: BTreeSet<PathBuf>,
    unpacking: Unpacking,
}

impl Audit<'_> {
    pub(super) fn add_binaries(&self, plan: &mut Plan) {
        let mut batches = BTreeMap::<(Version, Platform, Option<PathBuf>), Batch>::new();
        for site in self.sites() {
            let folder = site.folder;
            let mut families = plan.families(&folder.path, Some(folder), site.sums.as_ref());
            for (path, name) in self.bare_binaries(&site, &families) {
                families
                    .iter_mut()
                    .for_each(|family| family.paths.retain(|_, paths| paths[0] != *path));
                let (release, platform, name) = match self.place_binary(plan, &site, path, name) {
                    Ok(placed) => placed,
                    Err(cause) => {
                        plan.files.extend([site.expect(path, Content::Unknown(cause))]);
                        continue;
                    }
                };
                let sums = site.sums.clone().filter(|_| !folder.chosen.contains_key(path));
                let key = (
                    release.version.clone(),
                    platform,
                    sums.as_ref().map(|sums| sums.folder.clone()),
                );
                let unpacking = Unpacking {
                    tarballs: Vec::new(),
                    paths: BTreeMap::new(),
                    all_into: None,
                    place: Place::Flat,
                    sums,
                };
                let batch = batches.entry(key).or_insert(Batch {
                    release,
                    folders: BTreeSet::new(),
                    unpacking,
                });
                let up = if layout::platform_of(&folder.whole).is_some() { 3 } else { 0 };
                batch.folders.extend(folder.whole.ancestors().nth(up).map(Path::to_owned));
                batch.unpacking.paths.entry(name).or_default().push(path.clone());
            }
            families.retain(|family| {
                let bin = family.all_into.as_deref().unwrap_or(&folder.path);
                self.survey.touches(bin) && folder.files.keys().any(|path| folder_of(path) == bin)
            });
            plan.unpackings.append(&mut families);
            block_on_doubtful_tarballs(plan, &site);
        }

        for ((_, platform, _), Batch { release, folders, mut unpacking }) in batches {
            for tarball in
                candidates(&release, &platform, unpacking.paths.keys()).unwrap_or_default()
            {
                let beside =
                    folders.iter().map(|folder| Supply::At(folder.join(tarball.name.as_str())));
                unpacking.tarballs.extend(
                    beside.chain([Supply::Fetched]).map(|supply| (tarball.clone(), supply)),
                );
            }
            unpacking.tarballs.sort_by_key(|(_, supply)| matches!(supply, Supply::Fetched));
            plan.unpackings.push(unpacking);
        }
    }

    /// The binaries that no family of tarballs in their release's folder answers for.
    fn bare_binaries<'s>(
        &self,
        site: &Site<'s>,
        families: &[Unpacking],
    ) -> Vec<(&'s PathBuf, &'s str)> {
        let folder = site.folder;
        let may_fetch = match self.scope.fetching {
            Fetching::Never => false,
            Fetching::OutsideMirrors => {
                !site.is_mirrored && !self.catalog.is_lock && !folder.is_misplaced_bin()
            }
            Fetching::Always => true,
        };
        let is_bare = |path: &&PathBuf| {
            let Some(kind) = binary::smallest_kind(file_name(path)) else { return false };
            let holds = |family: &Unpacking| {
                family.all_into.as_deref() == Some(folder_of(path))
                    && family.tarballs[0].0.kind >= Some(kind)
            };
            may_fetch && self.survey.is_needed(path) && !families.iter().any(holds)
        };
        let chosen = folder.chosen.iter().filter_map(|(path, name)| Some((path, name.as_deref()?)));
        chosen
            .chain(folder.files.keys().filter(is_bare).map(|path| (path, file_name(path))))
            .collect()
    }

    /// What is left open by the request and the path is taken from the tarballs beside the file.
    fn place_binary(
        &self,
        plan: &Plan,
        site: &Site<'_>,
        path: &Path,
        name: &str,
    ) -> Result<(Arc<Release>, Platform, ArtifactName)> {
        let beside = || {
            site.folder.files.keys().filter_map(|path| match &plan.files.get(path)?.content {
                Content::Download(tarball) => Some(tarball),
                _ => None,
            })
        };
        let version =
            site.release.clone().or_else(|| the_one(beside().map(|tarball| &tarball.release)));
        let version = version.ok_or(Cause::UnknownRelease)?;
        let Some(release) = self.catalog.release(&version)? else {
            return Err(self.catalog.no_such(&Selector::Exact(version)));
        };

        let asked = &self.scope.filter.platforms;
        let named = the_one(asked.iter().flat_map(Choice::named));
        let by_path =
            layout::platform_of(folder_of(path)).or(layout::platform_of(&site.folder.whole));
        let told = if site.folder.chosen.contains_key(path) {
            named.or(by_path)
        } else {
            by_path.or(named)
        };
        let platform = (told.or_else(|| the_one(beside().filter_map(Artifact::binaries_for))))
            .or_else(|| asked.is_none().then(Platform::host))
            .ok_or(Cause::SeveralPlatforms)?;
        let name = binary::file_name(name, &platform)?;
        candidates(&release, &platform, [&name])?;
        Ok((release, platform, name))
    }
}

/// A binary may be right although it is not known what its tarball should be.
fn block_on_doubtful_tarballs(plan: &mut Plan, site: &Site<'_>) {
    let folder = site.folder;
    for tarball in folder.files.keys().filter(|path| is_tarball_name(path)) {
        let content = plan.files.get(tarball).map(|expected| &expected.content);
        let is_doubtful = matches!(content, Some(Content::Unknown(_) | Content::Unidentified(_)));
        let platform =
            file_name(tarball).parse::<ArtifactName>().ok().and_then(|name| name.platform());
        let Some(platform) = platform.filter(|_| is_doubtful) else { continue };
        let bin = layout::bin_folder(&folder.path, &platform);
        let is_blocked = |path: &&PathBuf| {
            folder_of(path) == bin && binary::smallest_kind(file_name(path)).is_some()
        };
        let cause = Cause::NoVerifiedTarball(file_name(tarball).to_owned());
        plan.files.extend(
            folder
                .files
                .keys()
                .filter(is_blocked)
                .map(|path| site.expect(path, Content::Unknown(cause.clone()))),
        );
    }
}

fn the_one<'a, T: Ord + Clone + 'a>(values: impl Iterator<Item = &'a T>) -> Option<T> {
    let values: BTreeSet<_> = values.collect();
    values.first().filter(|_| values.len() == 1).map(|&value| value.clone())
}
