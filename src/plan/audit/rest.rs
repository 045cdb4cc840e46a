//! What is left once the tarballs, binaries and their sums are planned.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::scope::{Audit, Site};
use crate::catalog::Artifact;
use crate::cause::Result;
use crate::judge::{Content, Expected, Objection, Observations, Place, Seen};
use crate::layout::{self, file_name};
use crate::plan::Plan;
use crate::release::Version;
use crate::report::Reason;
use crate::store::{folder_of, is_partial};
use crate::survey::{FileSort, is_tarball_name};

/// Files that are neither checked nor objected to.
#[derive(Default)]
pub struct PassedOver {
    pub others: Vec<PathBuf>,
    pub upstreams: Vec<PathBuf>,
    pub signatures: Vec<PathBuf>,
}

impl Audit<'_> {
    /// Adds what the survey has seen for itself: paths that failed, and mirrors' locks, which
    /// must agree with the members that are planned by now.
    pub fn add_surveyed(&self, plan: &mut Plan, seen: &mut Observations) {
        let pins = self
            .survey
            .folders
            .values()
            .flat_map(|folder| folder.pins.iter().map(move |pin| (folder, pin)));
        let derived: BTreeMap<_, _> = pins
            .map(|(folder, pin)| ((&pin.release, &pin.name), plan.members_of(&folder.path, pin)))
            .collect();
        let mut add = |path: &PathBuf, expected, observed: Seen| {
            plan.files.insert(path.clone(), expected);
            seen.insert(path.clone(), observed.into());
        };
        let flat = |content| Expected::new(content, Place::Flat);
        for (path, cause) in &self.survey.unreadable {
            add(path, flat(Content::Unknown(cause.clone())), Seen::Unread);
        }
        for path in &self.survey.absent {
            let objection = Objection::new(Reason::NoSuchPath, "there is no such file or folder");
            add(path, flat(Content::Unidentified(objection.clone())).due(objection), Seen::Absent);
        }
        for (path, lock) in &self.survey.locks {
            let pins = lock.iter().flat_map(|lock| lock.downloads());
            let published = pins.map(|pin| {
                let derived = derived
                    .get(&(&pin.release, &pin.name))
                    .cloned()
                    .filter(|derived| !derived.is_empty());
                let published = self.catalog.published(pin)?;
                Ok(published.map(|published| {
                    derived.map_or(published.clone(), |derived| published.with_binaries(derived))
                }))
            });
            // Unless the lock is all that was asked about, each file tells of its own outage.
            let published = published.filter(|found| found.is_ok() || self.survey.is_named(path));
            let published: Result<Vec<_>> = published.filter_map(Result::transpose).collect();
            let content = published.map_or_else(Content::Unknown, Content::Lock);
            add(path, flat(content), lock.clone().map_or_else(Seen::Unreadable, Seen::Lock));
        }
    }

    /// Adds the unplanned files that must not be there.
    pub fn add_strays(&self, plan: &mut Plan) -> PassedOver {
        let mut passed = PassedOver::default();
        let marked: BTreeSet<_> = self.release_folders().into_keys().collect();
        for site in self.sites() {
            for (path, sort) in &site.folder.files {
                // Signatures are opt-in, even where a mirror has them.
                let is_unasked = layout::signed_by(path).is_some()
                    && site.folder.pins.iter().any(Artifact::needs_signature)
                    && !self.is_uncovered(&site);
                let is_upstreams = site.folder.is_upstreams(path) || is_unasked;
                let is_marker = site.folder.markers.contains_key(path)
                    && marked.contains(&*site.folder.path)
                    && !is_upstreams;
                if plan.files.contains_key(path)
                    || is_marker
                    || !self.survey.is_wanted(path)
                    || self.scope.lock_paths.contains(path)
                {
                    continue;
                }
                let note = misfit(&site, path, *sort).filter(|_| !is_upstreams);
                let objection = match note
                    .or((self.catalog.is_lock && !is_unasked).then_some("the lock does not pin it"))
                {
                    Some(_) if is_partial(file_name(path)) => Objection::partial(),
                    Some(_) if self.is_uncovered(&site) => Objection::uncovered(self.catalog),
                    Some(note) => Objection::new(Reason::Stray, note),
                    None => {
                        match (is_unasked, is_upstreams) {
                            (true, _) => &mut passed.signatures,
                            (_, true) => &mut passed.upstreams,
                            _ => &mut passed.others,
                        }
                        .push(path.clone());
                        continue;
                    }
                };
                plan.files.insert(
                    path.clone(),
                    Expected::new(Content::Nothing(objection), Place::Mirror),
                );
            }
        }
        passed
    }

    /// Adds the markers beside release folders. All else must have been `seen`.
    pub fn add_markers(&self, plan: &mut Plan, seen: &Observations) {
        for (parent, releases) in self.release_folders() {
            let Some(folder) = self.survey.folders.get(parent) else { continue };
            let those = |is_so: &dyn Fn(&Path) -> bool| -> BTreeSet<_> {
                releases
                    .iter()
                    .filter(|(_, site)| is_so(&site.folder.path))
                    .map(|(version, _)| version.clone())
                    .collect()
            };
            // As for the writer, binaries alone do not make a release that markers must move to.
            let has_tarball = |path: &Path| {
                plan.below(path).any(|(_, file)| matches!(file.content, Content::Download(_)))
            };
            let present = those(&|path| plan.below(path).next().is_some());
            let complete = those(&|path| has_tarball(path) && plan.is_complete(path, seen));
            let are_due = releases.iter().any(|(_, site)| {
                site.is_mirrored
                    && (!site.folder.pins.is_empty()
                        || site.folder.is_marked
                        || site.folder.is_in_releases())
            });
            let there = folder.markers.keys().filter(|path| !folder.is_upstreams(path));
            plan.add_markers(
                parent,
                &present,
                &complete,
                there.map(|path| file_name(path).to_owned()),
                are_due,
            );
        }
    }

    /// The folders that are named after a release, by the folder that they lie in.
    fn release_folders(&self) -> BTreeMap<&Path, Vec<(Version, Site<'_>)>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for site in self.sites().filter(|site| site.folder.depth > 0) {
            if let Some(version) = site.folder.named() {
                groups.entry(folder_of(&site.folder.path)).or_default().push((version, site));
            }
        }
        groups
    }
}

/// Why an unplanned file must not be where it is, even if no lock is the source.
fn misfit(site: &Site<'_>, path: &Path, sort: FileSort) -> Option<&'static str> {
    let is_orphan = site.folder.named().is_some()
        && layout::subject_of(path).is_some_and(|file| is_tarball_name(&file));
    let hides_releases = Version::of_folder(path).is_some() || path.ends_with(layout::RELEASES);
    Some(match sort {
        FileSort::LinkToFolder if hides_releases => {
            "it is a link to a folder, which is not followed; name it as a path of its own"
        }
        _ if site.folder.is_in_bin(path) => "no tarball in its release's folder has it",
        _ if is_orphan => "the file that it speaks for is not there",
        _ if site.folder.is_misplaced_bin() => "its folder is named after no release",
        _ => return None,
    })
}
