//! One row of a table, and where it was read.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use crate::hash::Digest;
use crate::release::{ArtifactName, Version};
use crate::text::quote;
use crate::transfer::Address;

/// A published file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Artifact {
    /// The release that it belongs to.
    pub release: Version,
    /// Its name, which tells its kind and platform.
    pub name: ArtifactName,
    /// Where it is published.
    pub url: Address,
    /// What it must hash to.
    pub digest: Digest,
    /// Where that digest was read.
    pub origin: Origin,
}

impl Artifact {
    /// Checks a row's name and link. The error says what is wrong.
    pub(super) fn new(
        release: &Version,
        (name, link): (&str, &str),
        digest: Digest,
        origin: Origin,
    ) -> Result<Self, String> {
        let name: ArtifactName = name.parse().map_err(|error| format!("{error}"))?;
        let url: Address = link.parse().map_err(|error| format!("{error}"))?;
        let mut segments = url.path().rsplit('/');
        let file = segments.next().unwrap_or_default();
        if file != name.as_str() && file.starts_with("kubernetes") {
            return Err(format!("{name} links to another file, {}", quote(file)));
        }
        match segments.find_map(Version::from_tag) {
            Some(other) if other != *release => {
                Err(format!("{name} links to another version, {other}"))
            }
            _ => Ok(Self { release: release.clone(), name, url, digest, origin }),
        }
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.name, self.release)
    }
}

/// A published container image. Changelogs give no digests for these.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// The release that it belongs to.
    pub release: Version,
    /// The reference with its tag, such as `registry.k8s.io/kube-proxy:v1.36.1`.
    pub name: String,
    /// The architectures in its manifest list.
    pub architectures: Vec<String>,
}

/// A place in a source of digests. It displays as `CHANGELOG-1.36.md, line 150`.
#[derive(Clone, Debug)]
pub struct Origin {
    source: Arc<str>,
    line: Option<NonZeroU32>,
    /// Only for text that has lost its line breaks.
    column: Option<NonZeroU32>,
}

impl Origin {
    /// A path, a URL without its secrets, `standard input` or `built-in`.
    pub fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn new(source: &str) -> Self {
        Self { source: source.into(), line: None, column: None }
    }

    pub(crate) fn at(&self, line: usize, column: Option<usize>) -> Self {
        let number = |number: usize| NonZeroU32::new(number.try_into().ok()?);
        Self { source: self.source.clone(), line: number(line), column: column.and_then(number) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        self.line.map_or(Ok(()), |line| write!(f, ", line {line}"))?;
        self.column.map_or(Ok(()), |column| write!(f, ", byte {column}"))
    }
}
