//! The lock file: pinned artifacts, and the requests that chose them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{Artifact, Catalog, Choice, Filter, Origin};
use crate::error::{Error, Result};
use crate::hash::{Algorithm, Digest};
use crate::release::{ArtifactName, Kind, Platform, Selector, Version};
use crate::text;

/// The default name of a lock file, and the name of a mirror's own.
pub const FILE_NAME: &str = "kubesum.lock";
const FORMAT: u64 = 1;
const HEADER: &str = "# Digests of Kubernetes releases, pinned and written by kubesum.\n";

#[derive(Clone, Debug, Default)]
pub struct Lock {
    pub requests: BTreeSet<Request>,
    artifacts: BTreeMap<(Version, ArtifactName), Artifact>,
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
        artifact.release == self.resolved && self.filter().allows(&artifact.name)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: u64,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    request: BTreeSet<Request>,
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
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&text::decode(&text::read(path)?), &text::name_of(path))
    }

    /// Parses the lock file that messages are to call `name`.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        let source = Origin::new(name);
        let line_ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let origin =
            |offset: usize| source.at(line_ends.partition_point(|&end| end < offset) + 1, None);

        let parsed = toml::from_str::<File>(text);
        let version = parsed.as_ref().map(|file| file.version).ok().or_else(|| version_of(text));
        if let Some(version) = version.filter(|&version| version > FORMAT) {
            let place = origin(text.find("version").unwrap_or(0));
            return Err(Error::request(format!(
                "{place}: the lock file has format version {version}, and this kubesum reads {FORMAT}"
            ))
            .with_hint("upgrade kubesum"));
        }
        let file = parsed.map_err(|error| match conflict_marker(text) {
            _ if text.contains("## Downloads") => {
                Error::request(format!("{name} is a changelog, not a lock file"))
                    .with_hint("name it with --changelog")
            }
            Some(offset) => damaged(&origin(offset), "it has a merge conflict"),
            None => damaged(&origin(error.span().map_or(0, |span| span.start)), error.message()),
        })?;
        if file.version != FORMAT {
            return Err(damaged(&source, "there is no format version 0"));
        }

        let mut lock = Self { requests: file.request, ..Self::default() };
        for pin in file.artifact {
            let origin = origin(pin.span().start);
            let new = pin.get_ref().artifact(&origin).map_err(|fault| damaged(&origin, &fault))?;
            if let Some(old) = lock.get(&new).filter(|old| old.digest != new.digest) {
                return Err(damaged(
                    &origin,
                    &format!("{new} has another digest at {}", old.origin),
                ));
            }
            lock.insert(new);
        }
        Ok(lock)
    }

    /// Sorted and without times, so that the same pins give the same bytes.
    pub fn to_text(&self) -> String {
        let pins = self.artifacts().map(|artifact| Pin {
            release: artifact.release.clone(),
            name: artifact.name.clone(),
            url: artifact.url.to_string(),
            digest: format!("{}:{}", artifact.digest.algorithm().name(), artifact.digest),
        });
        let artifact = pins.map(|pin| Spanned::new(0..0, pin)).collect();
        let file = File { version: FORMAT, request: self.requests.clone(), artifact };
        HEADER.to_owned() + &toml::to_string(&file).expect("strings and tables are valid TOML")
    }

    pub fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.artifacts.values()
    }

    pub fn releases(&self) -> BTreeSet<Version> {
        self.artifacts().map(|artifact| artifact.release.clone()).collect()
    }

    /// The pin for the same release and name.
    pub fn get(&self, like: &Artifact) -> Option<&Artifact> {
        self.artifacts.get(&(like.release.clone(), like.name.clone()))
    }

    /// Replaces any pin for the same file, so compare digests first.
    pub fn insert(&mut self, artifact: Artifact) {
        self.artifacts.insert((artifact.release.clone(), artifact.name.clone()), artifact);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Artifact) -> bool) {
        self.artifacts.retain(|_, artifact| keep(artifact));
    }

    pub(super) fn into_catalog(self) -> Catalog {
        let mut catalog = Catalog { requests: self.requests, ..Catalog::default() };
        for artifact in self.artifacts.into_values() {
            catalog.table_mut(&artifact.release).add(artifact);
        }
        catalog
    }
}

impl Pin {
    fn artifact(&self, origin: &Origin) -> Result<Artifact, String> {
        let (algorithm, hex) = self.digest.split_once(':').unwrap_or_default();
        let algorithm = Algorithm::named(algorithm)
            .ok_or("the digest does not begin with `sha512:` or `sha256:`")?;
        let digest = Digest::from_hex(algorithm, hex)?;
        Artifact::new(&self.release, (self.name.as_str(), &self.url), digest, origin.clone())
    }
}

/// The format version of a file that is otherwise unreadable to us.
fn version_of(text: &str) -> Option<u64> {
    #[derive(Deserialize)]
    struct Head {
        version: u64,
    }
    toml::from_str::<Head>(text).ok().map(|head| head.version)
}

fn conflict_marker(text: &str) -> Option<usize> {
    ["<<<<<<<", "=======", ">>>>>>>"].iter().filter_map(|marker| text.find(marker)).min()
}

fn damaged(origin: &Origin, fault: &str) -> Error {
    Error::request(format!("{origin}: the lock file is damaged: {}", text::redact(fault)))
        .with_hint("mend it, restore it from version control, or delete it and make it anew")
}
