//! The names of published files, and what a name tells.

use std::fmt;
use std::str::FromStr;

use super::Platform;
use crate::parse::ParseError;

/// What a tarball holds. Each of client, node and server has all that the one before has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// `kubernetes.tar.gz` and `kubernetes-src.tar.gz`, which have no platform.
    Source,
    /// kubectl.
    Client,
    /// kubeadm, kubelet and kube-proxy too.
    Node,
    /// The control plane and its image archives too.
    Server,
}

impl Kind {
    pub(crate) const WITH_BINARIES: [Self; 3] = [Self::Client, Self::Node, Self::Server];

    fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Client => "client",
            Self::Node => "node",
            Self::Server => "server",
        }
    }
}

impl FromStr for Kind {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut kinds = Self::WITH_BINARIES.into_iter().chain([Self::Source]);
        kinds.find(|kind| text.trim().eq_ignore_ascii_case(kind.name())).ok_or_else(|| {
            ParseError::unlike(text, "a kind; there are client, server, node, source")
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The name of a published file. It is safe to join to a folder or a URL on every system.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArtifactName(String);

impl ArtifactName {
    /// The name itself.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `None` for a name of a new shape.
    pub fn kind(&self) -> Option<Kind> {
        if matches!(self.as_str(), "kubernetes.tar.gz" | "kubernetes-src.tar.gz") {
            return Some(Kind::Source);
        }
        let (word, _) = self.word_and_platform()?;
        Kind::WITH_BINARIES.into_iter().find(|kind| kind.name() == word)
    }

    /// `None` for the sources, and for a name that tells none.
    pub fn platform(&self) -> Option<Platform> {
        let (_, platform) = self.word_and_platform()?;
        (self.kind().is_some() || platform.has_known_os()).then_some(platform)
    }

    fn word_and_platform(&self) -> Option<(&str, Platform)> {
        let stem = self.0.strip_prefix("kubernetes-")?.strip_suffix(".tar.gz")?;
        let (word, platform) = stem.split_once('-')?;
        let (os, arch) = platform.split_once('-')?;
        Some((word, Platform::from_words(os, arch)?))
    }
}

impl FromStr for ArtifactName {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let is_safe = text.len() <= 128
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte))
            && !text.contains("..")
            && !is_reserved(&text.to_ascii_lowercase());
        if is_safe {
            Ok(Self(text.to_owned()))
        } else {
            Err(ParseError::unlike(text, "a safe file name"))
        }
    }
}

/// Names that a mirror uses for itself, and that Windows reads as something else.
fn is_reserved(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let is_port = stem.len() == 4 && stem.ends_with(|c: char| c.is_ascii_digit());
    matches!(name, "bin" | "sha512sums" | "sha256sums")
        || [".sha512", ".sha256", "."].iter().any(|end| name.ends_with(end))
        || matches!(stem, "con" | "prn" | "aux" | "nul")
        || (is_port && matches!(&stem[..3], "com" | "lpt"))
}

impl fmt::Display for ArtifactName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
