//! What each tarball should be, and which must be there.

use std::path::{Path, PathBuf};

use super::scope::{Audit, Site};
use crate::catalog::{Artifact, Signing};
use crate::cause::{Cause, Result};
use crate::check::Sample;
use crate::hash::Algorithm;
use crate::judge::{Content, Objection, Observations, Seen};
use crate::layout::{self, file_name};
use crate::plan::Plan;
use crate::release::ArtifactName;
use crate::report::Reason;
use crate::store::folder_of;
use crate::survey::is_tarball_name;

impl Audit<'_> {
    /// Whether some file lies where nothing tells its release.
    pub fn has_unclaimed_files(&self) -> bool {
        self.sites().any(|site| {
            site.release.is_none() && site.folder.files.len() + site.folder.chosen.len() > 0
        })
    }

    /// The tarballs that only their digest can identify, with what to hash each with.
    pub fn nameless(&self) -> Vec<(PathBuf, Vec<Algorithm>)> {
        let of_site = |site: Site<'_>| {
            let algorithms = if site.sums.is_some() {
                Algorithm::ALL.to_vec()
            } else {
                self.catalog.algorithms()
            };
            let nameless =
                self.tarballs(&site).filter(|path| matches!(self.by_name(&site, path), Ok(None)));
            nameless.map(|path| (path.clone(), algorithms.clone())).collect::<Vec<_>>()
        };
        self.sites().flat_map(of_site).collect()
    }

    /// Whether a file that could be of any release is of none that the catalog has so far.
    pub fn needs_search(&self, seen: &Observations) -> bool {
        let is_unknown = |path: &PathBuf| {
            let found = seen.get(path).and_then(|observation| observation.fingerprint());
            found.is_some_and(|found| self.catalog.identify(found).is_ok_and(|all| all.is_empty()))
        };
        self.sites().any(|site| site.release.is_none() && self.tarballs(&site).any(is_unknown))
    }

    /// `seen` has the nameless tarballs, and `searched` says where their digests were looked for.
    pub fn plan_tarballs(&self, seen: &Observations, searched: &Result<String>) -> Plan {
        let mut plan = Plan::default();
        for site in self.sites() {
            for path in self.tarballs(&site) {
                let content = match (self.by_name(&site, path), seen.get(path).map(|o| &o.seen)) {
                    (Ok(Some(artifact)), _) => Ok(self.admit(&site, path, artifact)),
                    (Ok(None), Some(Seen::Hashed(sample))) => {
                        self.identify(&site, path, sample, searched)
                    }
                    (Ok(None), _) => Ok(Content::Unidentified(Reason::UnknownDigest.into())),
                    (Err(cause), _) => Err(cause),
                };
                plan.files.extend([site.expect(path, content.unwrap_or_else(Content::Unknown))]);
            }
            self.add_gone(&mut plan, &site);
        }
        plan
    }

    fn tarballs<'s>(&'s self, site: &'s Site<'_>) -> impl Iterator<Item = &'s PathBuf> {
        let is_published = |path| {
            name_of(path).is_some_and(|name| self.catalog.has_name(&name))
                || self.companions_download(site, path).is_some()
        };
        let found = site.folder.files.keys().filter(move |path| {
            (is_published(path) || (is_tarball_name(path) && !site.folder.is_upstreams(path)))
                && !site.folder.is_in_bin(path)
        });
        let chosen = site.folder.chosen.iter().filter(|(_, program)| program.is_none());
        found.filter(|path| self.is_needed(site, path)).chain(chosen.map(|(path, _)| path))
    }

    /// A tarball is needed for its own sake, or for that of its binaries.
    fn is_needed(&self, site: &Site<'_>, path: &Path) -> bool {
        let bin = name_of(path)
            .and_then(|name| name.platform())
            .map(|p| layout::bin_folder(&site.folder.path, &p));
        self.survey.is_needed(path) || bin.is_some_and(|bin| self.survey.touches(&bin))
    }

    fn by_name(&self, site: &Site<'_>, path: &Path) -> Result<Option<Artifact>> {
        if let Some(slot) = self.companions_download(site, path) {
            return self.catalog.companion(&slot);
        }
        let Some(release) = &site.release else { return Ok(None) };
        Ok(self.catalog.release(release)?.and_then(|release| release.get(&name_of(path)?).cloned()))
    }

    /// A file may have any name, except that of another artifact.
    fn identify(
        &self,
        site: &Site<'_>,
        path: &Path,
        sample: &Sample,
        searched: &Result<String>,
    ) -> Result<Content> {
        let (catalog, name) = (self.catalog, name_of(path));
        let mut found = catalog.identify(&sample.fingerprint)?;
        found.retain(|artifact| {
            site.release.as_ref().is_none_or(|release| {
                artifact.kubernetes_release().is_none_or(|own| own == release)
            })
        });
        let is_published = name.as_ref().is_some_and(|name| catalog.has_name(name));
        let claims_more = is_published || name.as_ref().is_some_and(|name| name.kind().is_some());

        let is_sure = site.release.is_none() && searched.is_ok();
        let known = (found.iter().find(|artifact| Some(&artifact.name) == name.as_ref()).cloned())
            .or_else(|| catalog.only_one_named(name.as_ref().filter(|_| is_sure)?))
            .or_else(|| found.first().filter(|_| !claims_more).cloned());
        if let Some(artifact) = known {
            return Ok(self.admit(site, path, artifact));
        }
        let is_asked_for = |(tarball, _): &(&Artifact, _)| {
            site.release.as_ref().is_none_or(|release| tarball.release == *release)
                && self.scope.filter.allows_platform(tarball)
                && catalog
                    .published(tarball)
                    .is_ok_and(|asked| asked.is_some_and(|asked| asked.signing != Signing::Asked))
        };
        if let Some((tarball, name)) = catalog
            .binaries_with(&sample.fingerprint)
            .find(is_asked_for)
            .filter(|_| !claims_more && !is_tarball_name(path))
        {
            return Ok(Content::Member {
                tarball: tarball.clone().into(),
                digests: vec![tarball.binaries[name]],
            });
        }
        let objection = match (&site.release, searched) {
            _ if !found.is_empty() => Reason::OtherFile.into(),
            _ if site.folder.pins.iter().any(|pin| Some(&pin.name) == name.as_ref()) => {
                Objection::uncovered(self.catalog)
            }
            (Some(release), _) => Objection::new(
                Reason::Stray,
                format!("{} has no such file in {release}", catalog.name),
            ),
            (None, _) if catalog.is_lock && !is_published => {
                Objection::new(Reason::Stray, "the lock does not pin it")
            }
            (None, Ok(searched)) => Objection::new(
                Reason::UnknownDigest,
                format!("its digest is unknown; searched {searched}"),
            ),
            // A web page is no release, however little was searched.
            (None, Err(_)) if sample.appearance().is_some() => Reason::NoTarball.into(),
            (None, Err(cause)) => return Err(Cause::SearchCutShort(Box::new(cause.clone()))),
        };
        let is_impostor =
            claims_more && site.release.is_none() && (is_published || !catalog.is_lock);
        Ok(if is_impostor { Content::Unidentified(objection) } else { Content::Nothing(objection) })
    }

    /// Even a published file can be out of place.
    fn admit(&self, site: &Site<'_>, path: &Path, artifact: Artifact) -> Content {
        let objection = if site.folder.chosen.contains_key(path) {
            (!self.scope.filter.allows(&artifact))
                .then(|| format!("{artifact} is not of the chosen kinds and platforms"))
        } else {
            let is_strict = site.is_mirrored || self.catalog.is_lock;
            (is_strict && file_name(path) != artifact.name.as_str())
                .then(|| "here it must have its published name".to_owned())
        };
        objection.map_or(Content::Download(artifact.into()), |note| {
            Content::Nothing(Objection::new(Reason::OtherFile, note))
        })
    }

    /// A mirror's own lock and lists add to what must be there. Their digests are not believed.
    fn add_gone(&self, plan: &mut Plan, site: &Site<'_>) {
        let (folder, scope) = (site.folder, self.scope);
        let is_in_scope = |pin: &&Artifact| {
            scope.filter.allows(pin)
                && scope
                    .release
                    .as_ref()
                    .is_none_or(|release| pin.kubernetes_release().is_none_or(|own| own == release))
        };
        let pinned = folder.pins.iter().filter(is_in_scope).flat_map(|pin| {
            let bin = pin.binaries_for().map(|platform| layout::bin_folder(&folder.path, platform));
            let binaries =
                pin.binaries.keys().filter_map(move |name| Some(bin.as_ref()?.join(name.as_str())));
            binaries
                .chain([folder.path.join(pin.name.as_str())])
                .map(|path| (path, "the mirror's lock names it"))
        });
        let is_own_list = site.is_mirrored && !folder.has_upstreams_lists();
        let listed = folder
            .listed
            .iter()
            .filter(|_| is_own_list)
            .filter(|name| !name.contains(".."))
            .map(|name| (folder.path.join(name), "a sums list names it"));
        for (path, note) in pinned.chain(listed) {
            let is_binary =
                folder.is_in_bin(&path) && layout::platform_of(folder_of(&path)).is_some();
            let is_in_place =
                name_of(&path).is_some() && (is_binary || folder_of(&path) == folder.path);
            let is_known = folder.files.contains_key(&path) || plan.files.contains_key(&path);
            if is_in_place && !is_known && self.is_needed(site, &path) {
                let published = self
                    .by_name(site, &path)
                    .ok()
                    .flatten()
                    .map(|artifact| Content::Download(artifact.into()));
                let (path, expected) = site.expect(
                    &path,
                    published.unwrap_or(Content::Unidentified(Reason::Absent.into())),
                );
                plan.files.insert(path, expected.due(Objection::new(Reason::Derived, note)));
            }
        }
    }
}

fn name_of(path: &Path) -> Option<ArtifactName> {
    file_name(path).parse().ok()
}
