//! One folder: its tarballs, and the binaries that must be their members.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::listing::{self, Known};
use super::survey::{Folder, Node};
use super::tarball::{Candidate, Checked, is_candidate};
use super::{Findings, Scope, unexpected};
use crate::catalog::Artifact;
use crate::check::OPEN_FILES;
use crate::concurrent::{blocking, each};
use crate::error::{Error, ErrorKind, Result};
use crate::hash::Algorithm;
use crate::ops::unpack::{Purpose, Targets, may_hold_more};
use crate::ops::{Run, layout};
use crate::release::{ArtifactName, Kind, Platform};
use crate::report::{Entry, Status};
use crate::store::folder_of;

impl Run<'_> {
    pub(super) async fn check_folder(
        &self,
        folder: Folder,
        scope: &Scope,
    ) -> Result<(Findings, Folder)> {
        let mut tarballs = self.check_tarballs(&folder, scope).await?;
        let mut known = Vec::new();
        for tarball in &mut tarballs {
            if let Some(artifact) =
                tarball.artifact.as_ref().filter(|_| !tarball.entry.is_failure())
            {
                let is_renamed =
                    tarball.entry.path != Some(folder.path.join(artifact.name.as_str()));
                let objection = if folder.is_chosen && !scope.filter.allows(&artifact.name) {
                    Some(format!("it is {artifact}, which --kind and --platform do not choose"))
                } else {
                    let is_strict =
                        !folder.is_chosen && (folder.is_mirrored() || scope.lock.is_some());
                    (is_strict && is_renamed)
                        .then(|| "here it must have its published name".to_owned())
                };
                if let Some(objection) = objection {
                    tarball.entry =
                        tarball.entry.clone().with_status(Status::Unexpected).with_note(objection);
                }
            }
            known.push(Known {
                entry: tarball.entry.clone(),
                fingerprint: tarball.fingerprint.clone(),
            });
        }
        let pins = judge_pins(&folder, &tarballs, scope);
        known.extend(self.check_bin(&folder, tarballs).await);
        known.extend(pins.into_iter().map(|entry| Known { entry, fingerprint: None }));
        Ok(blocking(move || (listing::check(&folder, known), folder)).await)
    }

    async fn check_tarballs(&self, folder: &Folder, scope: &Scope) -> Result<Vec<Checked>> {
        let (mut files, others): (Vec<_>, Vec<_>) =
            folder.files.iter().partition(|(path, _)| folder.is_chosen || is_candidate(path));
        if !files.is_empty() || folder.named.is_some() || !self.sources.lock().await.is_upstream() {
            let published =
                self.names_of_new_shapes(folder, others.iter().map(|(path, _)| *path)).await?;
            files.extend(others.into_iter().filter(|(path, _)| published.contains(*path)));
        }
        files.sort_by_key(|(_, node)| Reverse(node.size()));
        self.progress.plan(files.iter().map(|(_, node)| node.size()));

        let checked = each(OPEN_FILES, files, |(path, node)| async move {
            let has_sidecars = folder.has_sums()
                || Algorithm::ALL.iter().any(|&a| folder.has(&layout::sidecar(path, a)));
            let file = Candidate {
                path,
                size: node.size(),
                release: folder.release.as_ref(),
                has_sidecars,
            };
            let mut checked = self.check_tarball(file, scope).await?;
            checked.verified.take_if(|_| folder.bin.is_empty());
            Ok(checked)
        });
        let mut checked = checked.await.into_iter().collect::<Result<Vec<_>>>()?;
        checked.sort_by(|a, b| a.entry.path.cmp(&b.entry.path));
        Ok(checked)
    }

    /// Those of `paths` that the source publishes, although they are no `kubernetes*.tar.gz`.
    async fn names_of_new_shapes<'a>(
        &self,
        folder: &Folder,
        paths: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<BTreeSet<PathBuf>> {
        let named =
            paths.filter_map(|path| Some((path, path.file_name()?.to_str()?.parse().ok()?)));
        let named: Vec<(_, ArtifactName)> = named.collect();
        let mut sources = self.sources.lock().await;
        let loaded = match &folder.release {
            _ if named.is_empty() => Ok(()),
            Some(release) => sources.lookup(release).await.map(drop),
            None => sources.load_at_hand().await,
        };
        match loaded {
            Err(error) if error.kind() != ErrorKind::Unavailable => Err(error),
            _ => Ok(named
                .into_iter()
                .filter(|(_, name)| sources.has_name(name))
                .map(|(p, _)| p.clone())
                .collect()),
        }
    }

    /// Every file in `bin` other than sidecars, and every binary that should be there.
    async fn check_bin(&self, folder: &Folder, tarballs: Vec<Checked>) -> Vec<Known> {
        let mut families = BTreeMap::<Platform, Vec<Checked>>::new();
        for tarball in tarballs {
            let name = tarball.artifact.as_ref().map(|artifact| artifact.name.clone());
            let name = name.or_else(|| tarball.entry.name.parse().ok());
            if let Some(platform) =
                name.filter(|n| n.kind() >= Some(Kind::Client)).and_then(|n| n.platform())
            {
                families.entry(platform).or_default().push(tarball);
            }
        }
        let compared =
            each(OPEN_FILES, families.into_iter().collect(), |(platform, family)| async move {
                self.check_family(folder, layout::bin_folder(&folder.path, &platform), family).await
            });
        let binaries = folder.bin.iter().filter(|(path, _)| layout::subject_of(path).is_none());
        let files = binaries.clone().filter(|(_, node)| matches!(node, Node::File(_)));
        let files: Vec<_> = files.map(|(path, node)| (path, node.size())).collect();
        self.progress.plan(files.iter().map(|(_, size)| *size));
        let hashed = each(OPEN_FILES, files, |(path, size)| async move {
            let started = self.progress.start(path.display().to_string(), size);
            let inspected = self.checker.inspect(path, &Algorithm::ALL, &started.task).await;
            (path, inspected.map(|inspected| inspected.fingerprint))
        });
        let (compared, hashed) = tokio::join!(compared, hashed);

        let with_path =
            compared.into_iter().flatten().filter_map(|entry| Some((entry.path.clone()?, entry)));
        let mut entries: BTreeMap<_, _> = with_path.collect();
        for (path, _) in binaries {
            let why = "no verified tarball of this release has it";
            entries.entry(path.clone()).or_insert_with(|| unexpected(path.clone(), why));
        }
        let mut hashed: BTreeMap<_, _> = hashed.into_iter().collect();
        let known = entries.into_iter().map(|(path, entry)| match hashed.remove(&path) {
            Some(Ok(found)) => Known { entry: entry.with_actual(&found), fingerprint: Some(found) },
            Some(Err(cause)) if !entry.is_failure() => Known {
                entry: entry.with_error(&Error::io("read", &path, &cause)),
                fingerprint: None,
            },
            _ => Known { entry, fingerprint: None },
        });
        known.collect()
    }

    /// Compares one platform's binaries with its tarballs, the largest first.
    async fn check_family(
        &self,
        folder: &Folder,
        bin: PathBuf,
        mut family: Vec<Checked>,
    ) -> Vec<Entry> {
        let present: Vec<_> = folder.bin.keys().filter(|path| folder_of(path) == bin).collect();
        if present.is_empty() {
            return Vec::new();
        }
        let on_disk: Vec<ArtifactName> = present.iter().filter_map(|path| name_of(path)).collect();
        family
            .sort_by_key(|tarball| Reverse(tarball.artifact.as_ref().and_then(|a| a.name.kind())));

        let (mut entries, mut done, mut obstacle) = (Vec::new(), BTreeSet::new(), None);
        for Checked { entry, artifact, verified, .. } in family {
            let (Some(artifact), Some(verified)) = (artifact, verified) else {
                obstacle = Some(Error::unavailable(format!(
                    "it cannot be compared without a verified {}",
                    entry.name
                )));
                continue;
            };
            if !may_hold_more(&artifact, &done, on_disk.iter()) {
                continue;
            }
            let targets = Targets::AllBut { folder: bin.clone(), done: done.clone() };
            match self.unpack(&artifact, verified, targets, Purpose::Compare).await {
                Ok(unpacked) => {
                    done.extend(unpacked.seen);
                    entries.extend(
                        unpacked
                            .members
                            .into_values()
                            .map(|(path, state)| state.conclude(&artifact, path)),
                    );
                }
                Err(error) => obstacle = Some(error),
            }
        }
        if let Some(obstacle) = obstacle {
            let unchecked = on_disk
                .iter()
                .filter(|name| !done.contains(name))
                .map(|name| bin.join(name.as_str()));
            let plain =
                unchecked.filter(|path| matches!(folder.bin.get(path), Some(Node::File(_))));
            entries.extend(plain.map(|path| Entry::at(path).with_error(&obstacle)));
        }
        entries
    }
}

fn name_of(path: &Path) -> Option<ArtifactName> {
    path.file_name()?.to_str()?.parse().ok()
}

/// The mirror's own lock adds to what must be there. Its digests are checked, not believed.
fn judge_pins(folder: &Folder, tarballs: &[Checked], scope: &Scope) -> Vec<Entry> {
    let judge = |pin: &Artifact| {
        let path = folder.path.join(pin.name.as_str());
        let Some(tarball) =
            tarballs.iter().find(|tarball| tarball.entry.path.as_ref() == Some(&path))
        else {
            let entry = Entry::from(pin).with_path(path).with_status(Status::Missing);
            return scope
                .filter
                .allows(&pin.name)
                .then(|| entry.with_note("the mirror's lock names it"));
        };
        let published =
            tarball.artifact.as_ref().filter(|published| published.digest != pin.digest)?;
        let note =
            format!("{} pins another digest for {pin} than {}", pin.origin, published.origin);
        Some(Entry::at(pin.origin.source()).with_status(Status::Mismatch).with_note(note))
    };
    folder.pins.iter().filter_map(judge).collect()
}
