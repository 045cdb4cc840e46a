//! Finding out what one tarball should be, and whether it is that.

use std::path::Path;

use super::Scope;
use crate::catalog::Artifact;
use crate::check::{Inspected, Verified};
use crate::error::{Error, ErrorKind, Result};
use crate::hash::{Algorithm, Fingerprint};
use crate::ops::Run;
use crate::ops::tarball::verified_entry;
use crate::release::{ArtifactName, Version};
use crate::report::{Entry, Status};

pub(super) fn is_candidate(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.starts_with("kubernetes") && name.ends_with(".tar.gz")
}

pub(super) struct Checked {
    pub entry: Entry,
    /// What it is, or should be by its name.
    pub artifact: Option<Artifact>,
    pub fingerprint: Option<Fingerprint>,
    pub verified: Option<Verified>,
}

pub(super) struct Candidate<'a> {
    pub path: &'a Path,
    pub size: u64,
    pub release: Option<&'a Version>,
    /// Whether sidecars or sums lists will want both digests.
    pub has_sidecars: bool,
}

impl Run<'_> {
    /// A source that cannot be reached fails this file; one that is unusable fails the run.
    pub(super) async fn check_tarball(
        &self,
        file: Candidate<'_>,
        scope: &Scope,
    ) -> Result<Checked> {
        let mut entry = Entry::at(file.path);
        entry.release = file.release.cloned();
        match self.try_tarball(&file, entry.clone(), scope).await {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                Ok(Checked::only(entry.with_error(&error)))
            }
            checked => checked,
        }
    }

    async fn try_tarball(
        &self,
        file: &Candidate<'_>,
        entry: Entry,
        scope: &Scope,
    ) -> Result<Checked> {
        let name: Option<ArtifactName> = entry.name.parse().ok();
        let (expected, mut algorithms) = self.expectation(file.release, name.as_ref()).await?;
        if file.has_sidecars {
            algorithms = Algorithm::ALL.to_vec();
        }
        let started = self.progress.start(file.path.display().to_string(), file.size);
        let inspected = self.checker.inspect(file.path, &algorithms, &started.task).await;
        drop(started);
        let inspected = match inspected {
            Ok(inspected) => inspected,
            Err(cause) => {
                let entry = entry.with_error(&Error::io("read", file.path, &cause));
                return Ok(Checked { artifact: expected, ..Checked::only(entry) });
            }
        };
        match expected {
            Some(artifact) => Ok(self.compare(inspected, artifact, file.path).await),
            None => self.identify(inspected, entry, file, name, scope).await,
        }
    }

    /// The artifact that a file must be, if that is known before it is read, and what to hash with.
    async fn expectation(
        &self,
        release: Option<&Version>,
        name: Option<&ArtifactName>,
    ) -> Result<(Option<Artifact>, Vec<Algorithm>)> {
        let mut sources = self.sources.lock().await;
        let expected = match release {
            Some(release) => {
                sources.lookup(release).await?.and_then(|table| table.get(name?).cloned())
            }
            None => sources.load_at_hand().await.map(|()| None)?,
        };
        let algorithms =
            expected.as_ref().map_or_else(|| sources.algorithms(), |a| vec![a.digest.algorithm()]);
        Ok((expected, algorithms))
    }

    async fn compare(&self, inspected: Inspected, artifact: Artifact, path: &Path) -> Checked {
        let (entry, fingerprint) =
            (Entry::from(&artifact).with_path(path), inspected.fingerprint.clone());
        let (entry, verified) = match inspected.compare(&artifact.digest).await {
            Ok(verified) => (verified_entry(entry, &verified), Some(verified)),
            Err(wrong) => (self.mismatch(entry, &wrong).await, None),
        };
        Checked { entry, artifact: Some(artifact), fingerprint: Some(fingerprint), verified }
    }

    /// Looks the digest up. A file may have any name, except that of another artifact.
    async fn identify(
        &self,
        inspected: Inspected,
        entry: Entry,
        file: &Candidate<'_>,
        name: Option<ArtifactName>,
        scope: &Scope,
    ) -> Result<Checked> {
        let mut sources = self.sources.lock().await;
        let mut found = sources.identify(&inspected.fingerprint).await?;
        let mut searched = Ok(sources.name());
        if found.is_empty() && file.release.is_none() {
            searched = sources.widen_search().await;
            found = sources.identify(&inspected.fingerprint).await?;
        }
        found.retain(|artifact| file.release.is_none_or(|release| artifact.release == *release));
        let is_published_name = name.as_ref().is_some_and(|name| sources.has_name(name));
        let claims_more =
            is_published_name || name.as_ref().is_some_and(|name| name.kind().is_some());
        let by_name = found.iter().find(|artifact| Some(&artifact.name) == name.as_ref());
        let only_one = name
            .as_ref()
            .filter(|_| file.release.is_none())
            .and_then(|name| sources.only_one_named(name));
        drop(sources);

        if let Some(artifact) = by_name.or(only_one.as_ref().filter(|_| searched.is_ok())) {
            return Ok(self.compare(inspected, artifact.clone(), file.path).await);
        }
        if let Some(artifact) = found.first().filter(|_| !claims_more) {
            let mut checked = self.compare(inspected, artifact.clone(), file.path).await;
            checked.entry.notes.push(format!("it is {artifact}, renamed"));
            return Ok(checked);
        }

        let wrong = inspected.reject().await;
        let explanation = self.explain(&wrong).await;
        let is_unpinned = scope.lock.is_some() && !is_published_name;
        let is_mismatch = claims_more && file.release.is_none() && !is_unpinned;
        let status = if is_mismatch { Status::Mismatch } else { Status::Unexpected };
        let mut entry = entry.with_status(status).with_actual(&wrong.fingerprint);
        entry = match (searched, file.release) {
            _ if !found.is_empty() => entry,
            (Ok(source), Some(release)) => {
                entry.with_note(format!("{source} has no such file in {release}"))
            }
            (Ok(searched), None) => {
                entry.with_note(format!("its digest is unknown; searched {searched}")).with_hint(
                    "it is damaged, or from another release: name the release with --release",
                )
            }
            // A web page is no release, however little was searched.
            (Err(_), _) if explanation.is_some() => entry,
            (Err(error), _) if error.kind() == ErrorKind::Unavailable => entry
                .with_note("its digest is not among those at hand, and the search could not finish")
                .with_error(&error),
            (Err(error), _) => return Err(error),
        };
        entry.notes.extend(explanation);
        Ok(Checked { fingerprint: Some(wrong.fingerprint), ..Checked::only(entry) })
    }
}

impl Checked {
    fn only(entry: Entry) -> Self {
        Self { entry, artifact: None, fingerprint: None, verified: None }
    }
}
