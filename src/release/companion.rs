//! The programs besides Kubernetes that a node needs. All that differs between them is in [`ROWS`].

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use super::{ArtifactName, Platform, Version, binary};
use crate::parse::ParseError;
use crate::text::{list, quote};

/// In a name, `{version}` has no `v`, `{arch}` is Go's word, and `{file}` is the download.
static ROWS: &[Row] = &[
    Row {
        name: "containerd",
        repository: "containerd/containerd",
        file: "containerd-{version}-linux-{arch}.tar.gz",
        checksums: ("{file}.sha256sum", Form::List),
        packaging: Packaging::Programs {
            folder: "bin/",
            names: &["containerd", "containerd-shim-runc-v2", "ctr"],
        },
    },
    Row {
        name: "runc",
        repository: "opencontainers/runc",
        file: "runc.{arch}",
        checksums: ("runc.sha256sum", Form::List),
        packaging: Packaging::Bare,
    },
    Row {
        name: "cni-plugins",
        repository: "containernetworking/plugins",
        file: "cni-plugins-linux-{arch}-v{version}.tgz",
        checksums: ("{file}.sha256", Form::List),
        packaging: Packaging::Plugins {
            known: "bandwidth bridge dhcp dummy firewall host-device host-local ipvlan loopback \
                    macvlan portmap ptp sbr static tap tuning vlan vrf",
        },
    },
    Row {
        name: "crictl",
        repository: "kubernetes-sigs/cri-tools",
        file: "crictl-v{version}-linux-{arch}.tar.gz",
        checksums: ("{file}.sha256", Form::Bare),
        packaging: Packaging::Programs { folder: "", names: &["crictl"] },
    },
    Row {
        name: "etcd",
        repository: "etcd-io/etcd",
        file: "etcd-v{version}-linux-{arch}.tar.gz",
        checksums: ("SHA256SUMS", Form::List),
        packaging: Packaging::Programs {
            folder: "etcd-v{version}-linux-{arch}/",
            names: &["etcd", "etcdctl", "etcdutl"],
        },
    },
];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    name: &'static str,
    /// On GitHub.
    repository: &'static str,
    file: &'static str,
    checksums: (&'static str, Form),
    packaging: Packaging,
}

/// How a checksum file is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// Just the hex.
    Bare,
    /// Lines of hex and name.
    List,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Packaging {
    /// The download is the program, and is named after its companion.
    Bare,
    /// A tarball with these in one folder. Every version has the first.
    Programs { folder: &'static str, names: &'static [&'static str] },
    /// A tarball of programs and documents. Their set changes, and other software has their names
    /// too.
    Plugins { known: &'static str },
}

/// A project that a node needs besides Kubernetes. It parses from and displays as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Companion(&'static Row);

/// One version of a companion. It parses from `containerd@2.1.4`, with or without a `v`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct CompanionVersion {
    /// The project.
    pub companion: Companion,
    /// Its own version, which is no release of Kubernetes.
    pub version: Version,
}

/// A companion as a user names one that is pinned: `containerd`, or `containerd@2.1.4`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamedCompanion {
    /// The project.
    pub companion: Companion,
    /// `None` means any.
    pub version: Option<Version>,
}

impl Companion {
    /// Every one that can be pinned.
    pub fn all() -> impl Iterator<Item = Self> {
        ROWS.iter().map(Self)
    }

    /// The one that has a program of this name.
    pub fn of_program(name: &str) -> Option<Self> {
        Self::all().find(|companion| companion.programs().contains(&name))
    }

    /// The names that its programs are known to have.
    pub(crate) fn programs(self) -> Vec<&'static str> {
        match self.0.packaging {
            Packaging::Bare => vec![self.0.name],
            Packaging::Programs { names, .. } => names.to_vec(),
            Packaging::Plugins { known } => known.split(' ').collect(),
        }
    }

    /// The program that no version lacks.
    pub(crate) fn main_program(self) -> Option<ArtifactName> {
        self.programs().first().filter(|_| !self.has_plugins())?.parse().ok()
    }

    pub(crate) fn is_bare(self) -> bool {
        self.0.packaging == Packaging::Bare
    }

    pub(crate) fn has_plugins(self) -> bool {
        matches!(self.0.packaging, Packaging::Plugins { .. })
    }

    /// Where its publisher keeps the digest of the download with this name.
    pub(crate) fn checksum_file(self, download: &str) -> (String, Form) {
        (self.0.checksums.0.replace("{file}", download), self.0.checksums.1)
    }
}

impl CompanionVersion {
    /// Fails with two of these that are different versions of one companion.
    pub(crate) fn refuse_two(all: impl Iterator<Item = Self>) -> Result<(), (Self, Self)> {
        let sorted = Vec::from_iter(all.collect::<BTreeSet<_>>());
        let pair = sorted.windows(2).find(|pair| pair[0].companion == pair[1].companion);
        pair.map_or(Ok(()), |pair| Err((pair[0].clone(), pair[1].clone())))
    }

    /// `OWNER/REPO/releases/download/vV`, on GitHub and in a mirror.
    pub(crate) fn folder(&self) -> String {
        format!("{}/releases/download/{}", self.companion.0.repository, self.version)
    }

    pub(crate) fn file_name(&self, platform: &Platform) -> Result<ArtifactName, ParseError> {
        self.fill(self.companion.0.file, platform).parse()
    }

    /// The platform of the download with this name.
    pub(crate) fn platform_of(&self, name: &str) -> Option<Platform> {
        let mut all = name.split(['-', '.']).filter_map(|arch| Platform::from_words("linux", arch));
        all.find(|platform| {
            self.fill(self.companion.0.file, platform) == name
                && self.companion.0.checksums.0 != name
        })
    }

    /// The name of the program at this `path` in its tarball, if one is there.
    pub(crate) fn program_at(&self, path: &str, platform: &Platform) -> Option<ArtifactName> {
        // Documents have capitals or dots. No plugin may take the place of another program.
        let is_plugin = |name: &&str| {
            name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
                && Companion::of_program(name).is_none_or(|owner| owner == self.companion)
                && binary::smallest_kind(name).is_none()
        };
        let name = match self.companion.0.packaging {
            Packaging::Bare => None,
            Packaging::Programs { folder, names } => {
                path.strip_prefix(&self.fill(folder, platform)).filter(|name| names.contains(name))
            }
            Packaging::Plugins { .. } => Some(path).filter(is_plugin),
        };
        name?.parse().ok()
    }

    fn fill(&self, pattern: &str, platform: &Platform) -> String {
        pattern
            .replace("{version}", &self.version.to_string()[1..])
            .replace("{arch}", platform.arch())
    }
}

impl NamedCompanion {
    pub(crate) fn covers(&self, pinned: &CompanionVersion) -> bool {
        self.companion == pinned.companion
            && self.version.as_ref().is_none_or(|version| *version == pinned.version)
    }
}

impl From<Companion> for NamedCompanion {
    fn from(companion: Companion) -> Self {
        Self { companion, version: None }
    }
}

impl FromStr for Companion {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::all()
            .find(|companion| text.trim().eq_ignore_ascii_case(companion.0.name))
            .ok_or_else(|| ParseError::Companion { quoted: quote(text), known: list(Self::all()) })
    }
}

impl FromStr for NamedCompanion {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, version) =
            text.split_once('@').map_or((text, None), |(name, version)| (name, Some(version)));
        Ok(Self {
            companion: name.parse()?,
            version: version.map(str::parse).transpose().map_err(|_| inexact(text))?,
        })
    }
}

impl FromStr for CompanionVersion {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let NamedCompanion { companion, version } = text.parse()?;
        Ok(Self { companion, version: version.ok_or_else(|| inexact(text))? })
    }
}

fn inexact(text: &str) -> ParseError {
    ParseError::unlike(text, "a name with an exact version, such as containerd@2.1.4")
}

impl fmt::Display for Companion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name)
    }
}

impl fmt::Display for CompanionVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.companion, &self.version.to_string()[1..])
    }
}

impl fmt::Display for NamedCompanion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.version.clone() {
            Some(version) => CompanionVersion { companion: self.companion, version }.fmt(f),
            None => self.companion.fmt(f),
        }
    }
}
