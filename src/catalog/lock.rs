//! The lock file: pinned artifacts, and the requests that chose them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::release::MAX_RELEASES;
use super::{Artifact, Choice, Filter};
use crate::cause::{Cause, Result};
use crate::hash::{Algorithm, Digest};
use crate::origin::Origin;
use crate::release::{ArtifactName, Kind, Platform, Selector, Version};
use crate::{store, text};

/// The default name of a lock file, and the name of a mirror's own.
pub const FILE_NAME: &str = "kubesum.lock";
const FORMAT: u64 = 1;
const MAX_TABLE: usize = 1 << 20;
const HEADER: &str = "# Digests of Kubernetes releases, pinned and written by kubesum.\n";

/// The pins of a lock file.
#[derive(Clone, Debug, Default)]
pub struct Lock {
    pub(crate) requests: BTreeSet<Request>,
    artifacts: BTreeMap<Version, BTreeMap<ArtifactName, Artifact>>,
}

/// What was asked for, and which release that meant at the time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub release: Selector,
    pub resolved: Version,
    kind: Choice<Kind>,
    platform: Choice<Platform>,
}

impl Request {
    pub fn new(release: Selector, resolved: Version, filter: &Filter) -> Self {
        let Filter { kinds, platforms } = filter.clone();
        let (kind, platform) = (kinds.unwrap_or(Choice::All), platforms.unwrap_or(Choice::All));
        Self { release, resolved, kind, platform }
    }

    pub fn filter(&self) -> Filter {
        Filter { kinds: Some(self.kind.clone()), platforms: Some(self.platform.clone()) }
    }

    pub fn covers(&self, artifact: &Artifact) -> bool {
        artifact.release == self.resolved && self.filter().allows(artifact)
    }
}

/// What can be read of a file in any format.
#[derive(Deserialize)]
struct Head {
    version: u64,
}

/// A file, or any part of one.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    request: Vec<Request>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    artifact: Vec<Spanned<Pin>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pin {
    release: Version,
    name: ArtifactName,
    url: String,
    digest: String,
}

impl Lock {
    /// Reads a lock file, or standard input for `-`. It blocks.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&text::decode(&store::read_lock(path)?), &store::name_of(path))
    }

    /// Parses the lock file that messages are to call `name`.
    pub(crate) fn parse(text: &str, name: &str) -> Result<Self> {
        let source = Origin::new(name);
        let mut lock = Self::default();
        // The parser needs some 80 bytes for each that it reads, so it gets one table at a time.
        for (index, (first_line, table)) in tables(text).enumerate() {
            let origin =
                |offset: usize| source.at(first_line + table[..offset].matches('\n').count(), None);
            let unreadable = |error: toml::de::Error| match conflict_marker(table) {
                Some(offset) => damaged(&origin(offset), "it has a merge conflict"),
                None => {
                    damaged(&origin(error.span().map_or(0, |span| span.start)), error.message())
                }
            };
            if index == 0 && table.contains("## Downloads") {
                return Err(Cause::ChangelogForLock(name.to_owned()));
            }
            if table.len() > MAX_TABLE {
                return Err(damaged(&origin(0), "what begins here is longer than 1 MiB"));
            }
            if index == 0 {
                match toml::from_str::<Head>(table).map_err(unreadable)?.version {
                    0 => return Err(damaged(&source, "there is no format version 0")),
                    1..=FORMAT => {}
                    found => {
                        return Err(Cause::NewerLock {
                            origin: origin(table.find("version").unwrap_or(0)),
                            found,
                            known: FORMAT,
                        });
                    }
                }
            }
            let file = toml::from_str::<File>(table).map_err(unreadable)?;
            lock.requests.extend(file.request);
            for pin in file.artifact {
                let origin = origin(pin.span().start);
                let new =
                    pin.get_ref().artifact(&origin).map_err(|fault| damaged(&origin, &fault))?;
                new.refuse_if_empty()?;
                if let Some(old) = lock.get(&new).filter(|old| old.digest != new.digest) {
                    return Err(damaged(
                        &origin,
                        &format!("{new} has another digest at {}", old.origin),
                    ));
                }
                lock.insert(new);
            }
            if lock.artifacts.len() > MAX_RELEASES {
                return Err(Cause::TooMany {
                    name: name.to_owned(),
                    what: "releases",
                    limit: MAX_RELEASES,
                });
            }
        }
        Ok(lock)
    }

    /// Sorted and without times, so that the same pins give the same bytes.
    pub(crate) fn to_text(&self) -> String {
        let write = |file: File| toml::to_string(&file).expect("strings and tables are valid TOML");
        let mut text =
            HEADER.to_owned() + &write(File { version: Some(FORMAT), ..File::default() });
        for request in &self.requests {
            text +=
                &format!("\n{}", write(File { request: vec![request.clone()], ..File::default() }));
        }
        for artifact in self.artifacts() {
            let Artifact { release, name, url, digest, .. } = artifact.clone();
            let pin = Spanned::new(
                0..0,
                Pin { release, name, url: url.to_string(), digest: digest.tagged() },
            );
            text += &format!("\n{}", write(File { artifact: vec![pin], ..File::default() }));
        }
        text
    }

    /// The pinned files, sorted by release and name.
    pub fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.artifacts.values().flat_map(BTreeMap::values)
    }

    pub(crate) fn pins_of(&self, release: &Version) -> impl Iterator<Item = &Artifact> {
        self.artifacts.get(release).into_iter().flat_map(BTreeMap::values)
    }

    /// The releases that have pins.
    pub fn releases(&self) -> BTreeSet<Version> {
        self.artifacts.keys().cloned().collect()
    }

    /// The pin for the same release and name.
    pub(crate) fn get(&self, like: &Artifact) -> Option<&Artifact> {
        self.artifacts.get(&like.release)?.get(&like.name)
    }

    /// Replaces any pin for the same file, so compare digests first.
    pub(crate) fn insert(&mut self, artifact: Artifact) {
        let pins = self.artifacts.entry(artifact.release.clone()).or_default();
        pins.insert(artifact.name.clone(), artifact);
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&Artifact) -> bool) {
        self.artifacts.values_mut().for_each(|pins| pins.retain(|_, pin| keep(pin)));
        self.artifacts.retain(|_, pins| !pins.is_empty());
    }

    /// The requests and pins of the releases that `belongs` accepts.
    pub(crate) fn part(&self, belongs: impl Fn(&Version) -> bool) -> Self {
        let mut part = self.clone();
        part.requests.retain(|request| belongs(&request.resolved));
        part.retain(|pin| belongs(&pin.release));
        part
    }

    /// This lock with all that `other` has too.
    pub(crate) fn with(mut self, other: &Self) -> Self {
        self.requests.extend(other.requests.iter().cloned());
        other.artifacts().for_each(|pin| self.insert(pin.clone()));
        self
    }
}

impl Pin {
    fn artifact(&self, origin: &Origin) -> Result<Artifact, String> {
        let (algorithm, hex) = self.digest.split_once(':').unwrap_or_default();
        let algorithm = Algorithm::named(algorithm)
            .ok_or("the digest does not begin with `sha512:` or `sha256:`")?;
        let digest = Digest::from_hex(algorithm, hex).map_err(|error| error.to_string())?;
        Artifact::new(&self.release, (self.name.as_str(), &self.url), digest, origin.clone())
    }
}

/// What comes before the first `[[table]]`, and then each of those, with its line number.
fn tables(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut starts, mut offset) = (vec![(1, 0)], 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if line.trim_start().starts_with("[[") {
            starts.push((index + 1, offset));
        }
        offset += line.len();
    }
    let ends: Vec<_> = starts[1..].iter().map(|(_, start)| *start).chain([text.len()]).collect();
    starts.into_iter().zip(ends).map(|((line, start), end)| (line, &text[start..end]))
}

fn conflict_marker(text: &str) -> Option<usize> {
    ["<<<<<<<", "=======", ">>>>>>>"].iter().filter_map(|marker| text.find(marker)).min()
}

fn damaged(origin: &Origin, fault: &str) -> Cause {
    Cause::DamagedLock { origin: origin.clone(), fault: crate::secrets::redact(fault) }
}
