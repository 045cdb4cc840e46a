//! Bringing the release folders up to the lock: tarballs, binaries and their sidecars.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::names_in;
use super::summary::{summarise, warnings};
use crate::catalog::Artifact;
use crate::catalog::lock::Lock;
use crate::check::{Destination, OPEN_FILES, Verified};
use crate::concurrent::{blocking, each};
use crate::error::{IoContext, Result};
use crate::hash::{Algorithm, Fingerprint};
use crate::ops::tarball::largest_first;
use crate::ops::unpack::{Purpose, State, Targets, may_hold_more};
use crate::ops::{Run, layout};
use crate::progress::{Level, Task};
use crate::release::{ArtifactName, Kind, Platform, Version};
use crate::report::{Action, Entry, Report};
use crate::store;

/// A tarball or a binary that this run has dealt with.
pub(super) struct Placed {
    pub entry: Entry,
    /// If it is there and right.
    pub fingerprint: Option<Fingerprint>,
    /// Whether a sidecar had to be written.
    pub touched: bool,
}

/// The tarballs of one release and platform, largest first, and what came out of them so far.
struct Family {
    folder: PathBuf,
    tarballs: Vec<Artifact>,
    supplied: BTreeSet<ArtifactName>,
    /// Tarballs that were read already, or could not be had.
    spent: BTreeSet<ArtifactName>,
}

impl Run<'_> {
    /// Returns the report, and the releases that are now complete.
    pub(super) async fn fill(
        &self,
        root: &Path,
        lock: &Lock,
        binaries: bool,
    ) -> (Report, BTreeSet<Version>) {
        let mut artifacts: Vec<_> = lock.artifacts().cloned().collect();
        largest_first(&mut artifacts);
        let (owned, all) = (root.to_owned(), artifacts.clone());
        let (folders, mut families) = blocking(move || prepare(&owned, &all, binaries)).await;

        // The largest of a family is unpacked as soon as it is verified, while others download.
        self.plan(&artifacts);
        let (folders, leads) = (&folders, &families);
        let outcomes = each(OPEN_FILES, artifacts, |artifact| async move {
            let family =
                leads.get(&family_of(&artifact)).filter(|f| f.tarballs[0].name == artifact.name);
            let (tarball, verified) =
                self.place_tarball(root, &artifact, &folders[&artifact.release]).await;
            let members = match (family, verified) {
                (Some(family), Some(verified)) => {
                    self.place_members(root, &artifact, verified, family).await
                }
                _ => Vec::new(),
            };
            (artifact, tarball, members)
        })
        .await;

        let mut placed = Vec::new();
        for (artifact, tarball, members) in outcomes {
            if let Some(family) = families.get_mut(&family_of(&artifact)) {
                family.note(&members);
                let is_spent =
                    family.tarballs[0].name == artifact.name || tarball.entry.is_failure();
                family.spent.extend(is_spent.then_some(artifact.name));
            }
            placed.push(tarball);
            placed.extend(members);
        }
        let rest = each(OPEN_FILES, families.into_values().collect(), |family| {
            self.finish_family(root, family)
        });
        placed.extend(rest.await.into_iter().flatten());

        let owned = root.to_owned();
        let (report, complete, warnings) = blocking(move || {
            let (report, complete) = summarise(&owned, placed);
            let warnings = warnings(&owned, &report, &complete);
            (report, complete, warnings)
        })
        .await;
        warnings.iter().for_each(|warning| self.progress.say(Level::Warning, warning));
        (report, complete)
    }

    async fn place_tarball(
        &self,
        root: &Path,
        artifact: &Artifact,
        folder: &Result<()>,
    ) -> (Placed, Option<Verified>) {
        let path = layout::release_folder(root, &artifact.release).join(artifact.name.as_str());
        let (entry, verified) = match folder {
            Ok(()) => self.obtain(artifact, Destination::PlainFile(path), &Algorithm::ALL).await,
            Err(error) => (Entry::from(artifact).with_path(path).with_error(error), None),
        };
        let fingerprint = verified.as_ref().map(|verified| verified.fingerprint().clone());
        (blocking(move || with_sidecars(entry, fingerprint)).await, verified)
    }

    /// Reads the smaller tarballs of a family only if they can add something.
    async fn finish_family(&self, root: &Path, mut family: Family) -> Vec<Placed> {
        let folder = family.folder.clone();
        let names = blocking(move || names_in(&folder)).await;
        let on_disk: Vec<ArtifactName> =
            names.iter().filter_map(|name| name.parse().ok()).collect();
        let mut placed = Vec::new();
        for tarball in family.tarballs.clone() {
            if family.spent.contains(&tarball.name)
                || !may_hold_more(&tarball, &family.supplied, on_disk.iter())
            {
                continue;
            }
            self.plan(std::slice::from_ref(&tarball));
            let (again, verified) = self.place_tarball(root, &tarball, &Ok(())).await;
            let members = match verified {
                Some(verified) => self.place_members(root, &tarball, verified, &family).await,
                None => vec![again],
            };
            family.note(&members);
            placed.extend(members);
        }
        placed
    }

    async fn place_members(
        &self,
        root: &Path,
        tarball: &Artifact,
        verified: Verified,
        family: &Family,
    ) -> Vec<Placed> {
        let (root, folder) = (root.to_owned(), family.folder.clone());
        let unpacked = async {
            let targets = Targets::AllBut { folder: folder.clone(), done: family.supplied.clone() };
            blocking(move || store::create_folder_within(&root, &folder)).await?;
            self.unpack(tarball, verified, targets, Purpose::Mirror).await
        };
        match unpacked.await {
            Ok(unpacked) => {
                let members = unpacked.members.into_values().collect();
                each(OPEN_FILES, members, |(path, state)| self.place_member(tarball, path, state))
                    .await
            }
            Err(error) => {
                let entry = Entry::member(tarball, &family.folder).with_error(&error);
                vec![Placed { entry, fingerprint: None, touched: false }]
            }
        }
    }

    async fn place_member(&self, tarball: &Artifact, path: PathBuf, state: State) -> Placed {
        let fingerprint = match &state {
            State::Staged { fingerprint, .. } => Ok(fingerprint.clone()),
            _ => {
                let task = Task::unreported(String::new(), tarball.name.typical_size());
                let inspected = self.checker.inspect(&path, &Algorithm::ALL, &task).await;
                inspected.map(|inspected| inspected.fingerprint).cannot("read", &path)
            }
        };
        let tarball = tarball.clone();
        blocking(move || {
            let mut entry = state.conclude(&tarball, path);
            entry.action.get_or_insert(Action::Kept);
            match fingerprint {
                Ok(found) if !entry.is_failure() => {
                    with_sidecars(entry.with_actual(&found), Some(found))
                }
                Ok(_) => with_sidecars(entry, None),
                Err(error) => with_sidecars(entry.with_error(&error), None),
            }
        })
        .await
    }
}

impl Family {
    fn note(&mut self, members: &[Placed]) {
        self.supplied.extend(members.iter().filter_map(|member| member.entry.name.parse().ok()));
    }
}

type FamilyKey = (Version, Option<Platform>);

fn family_of(artifact: &Artifact) -> FamilyKey {
    let has_binaries = artifact.name.kind() >= Some(Kind::Client);
    (artifact.release.clone(), artifact.name.platform().filter(|_| has_binaries))
}

/// Makes the release folders, and finds the families to unpack.
fn prepare(
    root: &Path,
    largest_first: &[Artifact],
    binaries: bool,
) -> (BTreeMap<Version, Result<()>>, BTreeMap<FamilyKey, Family>) {
    let (mut folders, mut families) = (BTreeMap::new(), BTreeMap::<_, Family>::new());
    for artifact in largest_first {
        let release = layout::release_folder(root, &artifact.release);
        folders
            .entry(artifact.release.clone())
            .or_insert_with(|| store::create_folder_within(root, &release));
        let key = family_of(artifact);
        let Some(folder) = key.1.as_ref().map(|platform| layout::bin_folder(&release, platform))
        else {
            continue;
        };
        if binaries || !names_in(&folder).is_empty() {
            let new = Family {
                folder,
                tarballs: Vec::new(),
                supplied: BTreeSet::new(),
                spent: BTreeSet::new(),
            };
            families.entry(key).or_insert(new).tarballs.push(artifact.clone());
        }
    }
    (folders, families)
}

fn with_sidecars(mut entry: Entry, fingerprint: Option<Fingerprint>) -> Placed {
    let mut touched = false;
    for digest in fingerprint.iter().flat_map(|fingerprint| &fingerprint.digests) {
        let path =
            layout::sidecar(entry.path.as_deref().expect("it has a path"), digest.algorithm());
        match store::write_if_different(&path, digest.to_string().as_bytes()) {
            Ok(true) if entry.action == Some(Action::Kept) => {
                touched = true;
                entry =
                    entry.with_note(format!("its .{} was written anew", digest.algorithm().name()));
            }
            Ok(_) => {}
            Err(error) => entry = entry.with_error(&error),
        }
    }
    Placed { entry, fingerprint, touched }
}
