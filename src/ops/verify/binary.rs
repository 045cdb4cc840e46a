//! Whether a bare binary is the published one. It is read, and never run or changed.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Scope;
use crate::catalog::Choice;
use crate::error::{Error, Result};
use crate::ops::Run;
use crate::ops::install::candidates;
use crate::ops::unpack::Purpose;
use crate::release::{ArtifactName, Kind, Platform, Selector, Version, binary};
use crate::report::{Entry, Status};

pub(super) struct Binary {
    path: PathBuf,
    /// Where links lead.
    real_path: PathBuf,
    /// What it is called in the tarball.
    name: String,
    release: Option<Version>,
    /// As a `bin/OS/ARCH` folder tells it.
    platform: Option<Platform>,
}

impl Binary {
    /// The file as a binary, if its name or its first bytes say that it is one. Blocks.
    pub(super) fn at(
        path: &Path,
        release: Option<Version>,
        platform: Option<Platform>,
    ) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let name = match binary::smallest_kind(name) {
            Some(_) => name,
            None if platform.is_none() && !is_program(path) => return None,
            // As in `kubectl-1.36` or `kubectl (1).exe`.
            None => binary::programs(Kind::Server)
                .filter(|known| {
                    name.strip_prefix(known)
                        .is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
                })
                .max_by_key(|known| known.len())
                .unwrap_or(name),
        };
        let real_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Some(Self { path: path.to_owned(), real_path, name: name.to_owned(), release, platform })
    }
}

fn is_program(path: &Path) -> bool {
    let mut magic = [0; 4];
    let read = crate::store::open_regular(path).and_then(|mut file| file.read_exact(&mut magic));
    read.is_ok() && matches!(&magic, b"\x7fELF" | b"\xcf\xfa\xed\xfe" | [b'M', b'Z', ..])
}

/// Binaries with different names that one tarball can answer for.
struct Batch {
    release: Version,
    platform: Platform,
    binaries: BTreeMap<ArtifactName, Binary>,
}

impl Run<'_> {
    pub(super) async fn check_binaries(
        &self,
        binaries: Vec<Binary>,
        scope: &Scope,
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for Batch { release, platform, binaries } in batches(binaries, scope)? {
            let table = self.sources.lock().await.resolve(&Selector::Exact(release)).await?;
            let paths = binaries
                .iter()
                .map(|(name, file)| (name.clone(), file.real_path.clone()))
                .collect();
            let tarballs = candidates(&table, &platform, &paths)?;
            let (entry, found) = self
                .reach_binaries(tarballs, &paths, Purpose::Compare, &std::env::temp_dir())
                .await?;
            let Some((tarball, unpacked)) = found else {
                entries.push(entry);
                continue;
            };
            for (name, (_, state)) in unpacked.members {
                let entry = state.conclude(&tarball, binaries[&name].path.clone());
                entries.push(match entry.status {
                    Some(Status::Mismatch) => entry
                        .with_note("distributions and cloud providers rebuild these binaries, and theirs differ too")
                        .with_hint("check --release and --platform; `kubesum install` gets the published binary"),
                    _ => entry,
                });
            }
        }
        Ok(entries)
    }
}

fn batches(binaries: Vec<Binary>, scope: &Scope) -> Result<Vec<Batch>> {
    let mut batches = Vec::<Batch>::new();
    for file in binaries {
        let Some(release) = file.release.clone() else {
            let path = file.path.display();
            return Err(Error::request(format!(
                "{path} is a bare binary, and no digest tells its release"
            ))
            .with_hint("name the release with --release"));
        };
        let platform = match &scope.filter.platforms {
            None => file.platform.clone().unwrap_or_else(Platform::host),
            Some(Choice::Only(named)) if named.len() == 1 => {
                named.iter().next().cloned().unwrap_or_else(Platform::host)
            }
            Some(_) => return Err(Error::request("a bare binary is checked for one --platform")),
        };
        let name = binary::file_name(&file.name, &platform)?;
        let fits = |batch: &&mut Batch| {
            (&batch.release, &batch.platform) == (&release, &platform)
                && !batch.binaries.contains_key(&name)
        };
        match batches.iter_mut().find(fits) {
            Some(batch) => drop(batch.binaries.insert(name, file)),
            None => {
                batches.push(Batch { release, platform, binaries: BTreeMap::from([(name, file)]) })
            }
        }
    }
    Ok(batches)
}
