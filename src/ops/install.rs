//! Binaries out of a verified tarball.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::unpack::{Purpose, Targets, Unpacked};
use super::{Kubesum, Run};
use crate::catalog::{Artifact, Choice, Filter, Table};
use crate::check::Destination;
use crate::concurrent::blocking;
use crate::error::{Error, Result};
use crate::progress::Level;
use crate::release::{ArtifactName, Kind, Platform, Selector, binary};
use crate::report::{Entry, Report};
use crate::store::{self, Sweep};
use crate::text::list;

impl Kubesum {
    /// Makes `folder` hold these binaries of one release, with mode 0755.
    ///
    /// They come from the smallest tarball that holds them all, after it is verified. All are
    /// staged before any is replaced. The report's first entry is the tarball.
    pub async fn install(
        &self,
        release: &Selector,
        binaries: &[impl AsRef<str>],
        platform: &Platform,
        folder: &Path,
    ) -> Result<Report> {
        let mut paths = BTreeMap::new();
        for name in binaries {
            let name = checked_name(name.as_ref(), platform)?;
            paths.insert(name.clone(), folder.join(name.as_str()));
        }
        if paths.is_empty() {
            return Err(Error::request("no binary is named"));
        }
        if paths.keys().any(|name| folder.ends_with(name.as_str())) && !folder.exists() {
            let text = format!("-o names a folder, so {} becomes one", folder.display());
            self.checker.client.progress.say(Level::Warning, text);
        }
        let mut sources = self.sources();
        let candidates = candidates(&*sources.resolve(release).await?, platform, &paths)?;
        let owned = folder.to_owned();
        blocking(move || store::create_folder(&owned)).await?;

        let run = self.run(sources);
        let (entry, found) =
            run.reach_binaries(candidates, &paths, Purpose::Install, folder).await?;
        let Some((tarball, unpacked)) = found else {
            return Report::of(vec![entry]).conclude("file");
        };
        let folder = folder.to_owned();
        let installed = blocking(move || {
            let members = unpacked.members.into_values();
            let entries: Vec<_> =
                members.map(|(path, state)| state.conclude(&tarball, path)).collect();
            let names: BTreeSet<_> = paths.keys().map(ArtifactName::as_str).collect();
            store::sweep(&folder, Sweep::Shared, |name| names.contains(name));
            entries
        });
        let mut report = Report::of(installed.await);
        report.entries.insert(0, entry);
        if !report.changed {
            report.notes.push("nothing changed".to_owned());
        }
        report.conclude("file")
    }
}

/// A name that we do not know may be a new binary, but a slip is not worth a download.
fn checked_name(name: &str, platform: &Platform) -> Result<ArtifactName> {
    let known = || list(binary::programs(Kind::Server));
    let file_name = binary::file_name(name, platform)
        .map_err(|error| error.with_hint(format!("the binaries are {}", known())))?;
    match binary::misspelt(name).filter(|_| binary::smallest_kind(name).is_none()) {
        None => Ok(file_name),
        Some(meant) => Err(Error::request(format!("there is no binary `{name}`"))
            .with_hint(format!("did you mean {meant}? The binaries are {}", known()))),
    }
}

/// The tarballs to look in, smallest first. The largest is the last resort for any name.
pub(super) fn candidates(
    table: &Table,
    platform: &Platform,
    wanted: &BTreeMap<ArtifactName, PathBuf>,
) -> Result<Vec<Artifact>> {
    let filter = Filter { kinds: None, platforms: Some(Choice::one(platform.clone())) };
    let mut tarballs = filter.select([table])?;
    tarballs.retain(|tarball| tarball.name.kind() >= Some(Kind::Client));
    tarballs.sort_by_key(|tarball| tarball.name.kind());
    let largest = tarballs.last().and_then(|tarball| tarball.name.kind());

    let mut needed = None;
    for name in wanted.keys() {
        let kind = binary::smallest_kind(name.as_str());
        if kind.or(Some(Kind::Client)) > largest {
            let (kind, version) = (kind.unwrap_or(Kind::Client), &table.version);
            let held = list(largest.into_iter().flat_map(binary::programs));
            return Err(Error::request(format!(
                "{name} is in the {kind} tarball, and the digests of {version} have none for {platform}"
            ))
            .with_hint(format!("the binaries to be had for {platform} are: {held}")));
        }
        needed = needed.max(kind.or(largest));
    }
    tarballs.retain(|tarball| tarball.name.kind() >= needed);
    Ok(tarballs)
}

impl Run<'_> {
    /// Finds the first candidate that holds all of `paths`, and compares or stages them.
    ///
    /// Returns the tarball's entry, with nothing more if that is a failure. Without a cache the
    /// tarball is kept, nameless, on the disk of `scratch`.
    pub(super) async fn reach_binaries(
        &self,
        candidates: Vec<Artifact>,
        paths: &BTreeMap<ArtifactName, PathBuf>,
        purpose: Purpose,
        scratch: &Path,
    ) -> Result<(Entry, Option<(Artifact, Unpacked)>)> {
        let mut lack = Error::request("no tarball has binaries for that platform");
        for tarball in candidates {
            let (cache, digest) = (self.kubesum.cache.clone(), tarball.digest);
            let cached =
                blocking(move || cache.map_or(Ok(None), |cache| cache.tarball(&digest))).await?;
            let destination =
                cached.map_or(Destination::Nameless(scratch.into()), Destination::PlainFile);
            self.plan(std::slice::from_ref(&tarball));
            let (mut entry, verified) = self.obtain(&tarball, destination, &[]).await;
            // Its name in the cache would tell the user nothing.
            entry.path = None;
            let Some(verified) = verified else { return Ok((entry, None)) };
            let unpacked =
                self.unpack(&tarball, verified, Targets::Only(paths.clone()), purpose).await?;
            if unpacked.members.len() == paths.len() {
                return Ok((entry, Some((tarball, unpacked))));
            }
            let absent = list(paths.keys().filter(|name| !unpacked.members.contains_key(name)));
            lack = Error::request(format!("{tarball} has no binary {absent}"))
                .with_hint(format!("it has {}", list(&unpacked.seen)));
            blocking(move || drop(unpacked)).await;
        }
        Err(lack)
    }
}
