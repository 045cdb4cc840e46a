//! Which tarball each binary is compared with.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scope::{Audit, Fetching, Site};
use crate::catalog::{Artifact, Choice, Release};
use crate::cause::{Cause, Result};
use crate::hash::Algorithm;
use crate::judge::{Content, Objection, Observation, Observations};
use crate::layout::{self, file_name};
use crate::plan::binaries::candidates;
use crate::plan::{Plan, Supply, Unpacking};
use crate::release::{ArtifactName, Platform, Selector, Version, binary};
use crate::report::Reason;
use crate::store::folder_of;
use crate::survey::{Folder, is_tarball_name};

/// Binaries that one tarball can answer for.
struct Batch {
    release: Arc<Release>,
    /// Where that tarball may lie.
    folders: BTreeSet<PathBuf>,
    unpacking: Unpacking,
}

impl Batch {
    /// Tarballs that may lie beside the binaries come before those that must be fetched.
    fn finish(self, platform: &Platform) -> Unpacking {
        let Self { release, folders, mut unpacking } = self;
        let tarballs = candidates(&release, platform, unpacking.paths.keys()).unwrap_or_default();
        for tarball in &tarballs {
            let paths = folders.iter().map(|folder| folder.join(tarball.name.as_str()));
            unpacking.tarballs.extend(paths.map(|path| (tarball.clone(), Supply::At(path))));
        }
        unpacking.tarballs.extend(tarballs.into_iter().map(|tarball| (tarball, Supply::Fetched)));
        unpacking
    }
}

impl Audit<'_> {
    /// The binaries that must be hashed before it is known what to compare them with.
    pub fn bare(&self, plan: &Plan) -> Vec<(PathBuf, Vec<Algorithm>)> {
        let of_site = |site: Site<'_>| {
            let families = plan.families(&site.folder.path, Some(site.folder), None);
            let algorithms =
                if site.sums.is_some() { Algorithm::ALL.to_vec() } else { vec![Algorithm::Sha256] };
            self.bare_binaries(&site, &families)
                .into_iter()
                .map(|(path, _)| (path.clone(), algorithms.clone()))
                .collect::<Vec<_>>()
        };
        self.sites().flat_map(of_site).collect()
    }

    /// The releases that binaries claim, where nothing else tells.
    pub fn claimed_releases(&self) -> BTreeSet<Version> {
        self.sites()
            .filter(|site| site.release.is_none())
            .flat_map(|site| self.claimed_in(site.folder))
            .collect()
    }

    pub fn add_binaries(&self, plan: &mut Plan, seen: &Observations) {
        let mut batches = BTreeMap::<(Version, Platform, Option<PathBuf>), Batch>::new();
        let mut of_companions = BTreeMap::new();
        for site in self.sites() {
            let folder = site.folder;
            let mut families = plan.families(&folder.path, Some(folder), site.sums.as_ref());
            for (path, name) in self.bare_binaries(&site, &families) {
                for family in &mut families {
                    family.paths.retain(|_, paths| paths[0] != *path);
                }
                if let Some((pin, name)) = self.place_companions_binary(path, seen) {
                    let unpacking = of_companions.entry(pin.slot()).or_insert_with(|| Unpacking {
                        tarballs: vec![(pin.with_known_binaries(), Supply::Fetched)],
                        ..Unpacking::of_named(None)
                    });
                    unpacking.paths.entry(name).or_default().push(path.clone());
                    continue;
                }
                let (release, platform, name) = match self
                    .place_binary(plan, &site, path, name, seen)
                {
                    Ok(placed) => placed,
                    Err(cause) => {
                        plan.files.extend([site.expect(path, self.unplaced(&site, path, cause))]);
                        continue;
                    }
                };
                let is_listed = !site.is_mirrored || folder.is_in_bin(path);
                let sums =
                    site.sums.clone().filter(|_| is_listed && !folder.chosen.contains_key(path));
                let key = (
                    release.version.clone(),
                    platform,
                    sums.as_ref().map(|sums| sums.folder.clone()),
                );
                let unpacking = Unpacking::of_named(sums);
                let batch = batches.entry(key).or_insert(Batch {
                    release,
                    folders: BTreeSet::new(),
                    unpacking,
                });
                let up = if layout::platform_of(&folder.whole).is_some() { 3 } else { 0 };
                batch.folders.extend(folder.whole.ancestors().nth(up).map(Path::to_owned));
                batch.unpacking.paths.entry(name).or_default().push(path.clone());
            }
            self.add_families(plan, folder, families);
            block_on_doubtful_tarballs(plan, &site);
        }

        plan.unpackings.extend(of_companions.into_values());
        plan.unpackings
            .extend(batches.into_iter().map(|((_, platform, _), batch)| batch.finish(&platform)));
    }

    /// Those that have binaries to answer for.
    fn add_families(&self, plan: &mut Plan, folder: &Folder, mut families: Vec<Unpacking>) {
        families.retain(|family| {
            let bin = family.family().unwrap_or(&folder.path);
            // A mirror without binaries has their signatures all the same.
            self.survey.touches(bin)
                && folder
                    .files
                    .keys()
                    .any(|path| folder_of(path) == bin && layout::signed_by(path).is_none())
        });
        for family in families.iter_mut().filter(|_| self.scope.fetching == Fetching::Always) {
            let fetched =
                family.tarballs.iter().map(|(tarball, _)| (tarball.clone(), Supply::Fetched));
            family.tarballs.extend(fetched.collect::<Vec<_>>());
        }
        plan.unpackings.append(&mut families);
    }

    /// The binaries that no family of tarballs in their release's folder answers for.
    fn bare_binaries<'s>(
        &self,
        site: &Site<'s>,
        families: &[Unpacking],
    ) -> Vec<(&'s PathBuf, &'s str)> {
        let folder = site.folder;
        let may_fetch = |path: &Path| match self.scope.fetching {
            Fetching::Never => false,
            Fetching::OutsideMirrors => {
                let is_in_mirror = site.is_mirrored && folder.is_in_bin(path);
                let is_unpinned = self.catalog.is_lock && !self.catalog.has_binaries();
                !(is_in_mirror || is_unpinned || folder.is_misplaced_bin())
            }
            Fetching::Always => true,
        };
        let is_bare = |path: &&PathBuf| {
            let Some(kind) = binary::smallest_kind(file_name(path)) else {
                return self.is_companions_binary(path)
                    && self.survey.is_needed(path)
                    && !folder.is_in_bin(path);
            };
            let holds = |family: &Unpacking| {
                family.family() == Some(folder_of(path)) && family.tarballs[0].0.kind >= Some(kind)
            };
            may_fetch(path) && self.survey.is_needed(path) && !families.iter().any(holds)
        };
        let chosen = folder.chosen.iter().filter_map(|(path, name)| Some((path, name.as_deref()?)));
        chosen
            .chain(folder.files.keys().filter(is_bare).map(|path| (path, file_name(path))))
            .collect()
    }

    /// What the request and the path leave open is taken from the file's pin, then from what it
    /// claims, and then from the files beside it.
    fn place_binary(
        &self,
        plan: &Plan,
        site: &Site<'_>,
        path: &Path,
        name: &str,
        seen: &Observations,
    ) -> Result<(Arc<Release>, Platform, ArtifactName)> {
        let beside = || {
            site.folder.files.keys().filter_map(|path| match &plan.files.get(path)?.content {
                Content::Download(tarball) => Some(&**tarball),
                _ => None,
            })
        };
        let (catalog, asked) = (self.catalog, &self.scope.filter.platforms);
        let named = the_one(asked.iter().flat_map(Choice::named));
        let by_path =
            layout::platform_of(folder_of(path)).or(layout::platform_of(&site.folder.whole));
        let told = if site.folder.chosen.contains_key(path) {
            named.or(by_path)
        } else {
            by_path.or(named)
        };
        // A binary may have any name, except that of another.
        let is_own_name = binary::smallest_kind(file_name(path)).is_some();
        let fits = |(tarball, pinned): &(&Artifact, &ArtifactName)| {
            site.release.as_ref().is_none_or(|release| *release == tarball.release)
                && told.as_ref().is_none_or(|platform| Some(platform) == tarball.platform.as_ref())
                && (!is_own_name
                    || pinned.as_str().trim_end_matches(".exe") == name.trim_end_matches(".exe"))
        };
        let pins = || {
            seen.get(path)
                .and_then(Observation::fingerprint)
                .into_iter()
                .flat_map(|found| catalog.binaries_with(found))
        };
        let pin = pins().find(fits).or_else(|| pins().next());
        let claims = self.survey.claims.get(path);

        let version = (site.release.clone().or(pin.map(|(tarball, _)| tarball.release.clone())))
            .or_else(|| claims?.release())
            .or_else(|| the_one(beside().map(|tarball| &tarball.release)))
            .or_else(|| the_one(self.claimed_in(site.folder).iter()))
            .or_else(|| catalog.is_lock.then(|| the_one(catalog.versions().into_iter()))?)
            .ok_or(Cause::UnknownRelease)?;
        let release =
            catalog.release(&version)?.ok_or_else(|| catalog.no_such(&Selector::Exact(version)))?;

        let own = pin
            .and_then(|(tarball, _)| tarball.platform.clone())
            .or_else(|| claims?.platform.clone());
        let is_allowed =
            |own: &Platform| asked.as_ref().is_none_or(|asked| asked.allows(Some(own)));
        let platform = (told.clone().or(own.filter(is_allowed)))
            .or_else(|| the_one(beside().filter_map(Artifact::binaries_for)))
            .or_else(|| asked.is_none().then(Platform::host))
            .ok_or(Cause::SeveralPlatforms)?;
        let own_name = pin.map(|(_, name)| name.as_str()).or_else(|| claims?.program);
        let name = own_name.filter(|_| !is_own_name).unwrap_or(name);
        let name = if platform.os() == "windows" { name } else { name.trim_end_matches(".exe") };
        let name = binary::file_name(name, &platform)?;
        candidates(&release, &platform, [&name])?;
        Ok((release, platform, name))
    }

    /// A lock says what may be there, so a binary of no release in it is a finding.
    fn unplaced(&self, site: &Site<'_>, path: &Path, cause: Cause) -> Content {
        let claims = self.survey.claims.get(path).filter(|claims| claims.version.is_some());
        let note = match (&cause, claims) {
            (Cause::NoTarballFor { kind, platform, .. }, _) if self.catalog.has_binaries() => {
                format!("the lock pins no {kind} tarball for {platform}")
            }
            (Cause::NoSuchTarball { wanted, .. }, _) if self.catalog.has_binaries() => {
                format!("the lock pins no {wanted}")
            }
            _ if !self.catalog.is_lock || site.release.is_some() => return Content::Unknown(cause),
            (Cause::NoSuchRelease { .. }, Some(claims)) => {
                format!("it claims to be {claims}, and the lock does not pin that release")
            }
            (Cause::NoSuchRelease { .. } | Cause::UnknownRelease, _)
                if self.catalog.has_binaries() =>
            {
                "no binary in the lock has its digest".to_owned()
            }
            _ => return Content::Unknown(cause),
        };
        Content::Unidentified(Objection::new(Reason::UnpinnedBinary, note))
    }

    fn claimed_in(&self, folder: &Folder) -> Vec<Version> {
        folder
            .chosen
            .keys()
            .chain(folder.files.keys())
            .filter(|path| {
                !self
                    .catalog
                    .pinned_companions()
                    .any(|pin| pin.programs().contains(&file_name(path)))
            })
            .filter_map(|path| self.survey.claims.get(path)?.release())
            .collect()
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
        let cause = Cause::RestsOnUnverified(file_name(tarball).to_owned());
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
