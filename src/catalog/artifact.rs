//! What a source of digests publishes.

use std::collections::BTreeMap;
use std::fmt;

use crate::cause::Cause;
use crate::hash::Digest;
use crate::location::Address;
use crate::origin::Origin;
use crate::release::{ArtifactName, Kind, Platform, Version};
use crate::text::quote;

const UPSTREAM_TARBALLS: &str = "https://dl.k8s.io";

/// The SHA-256 of each binary in a tarball, by its name.
pub type Binaries = BTreeMap<ArtifactName, Digest>;

/// A published file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Artifact {
    /// The release that it belongs to.
    pub release: Version,
    /// Its file name.
    pub name: ArtifactName,
    /// `None` for a file of a new sort.
    pub kind: Option<Kind>,
    /// `None` for the sources, which serve all platforms.
    pub platform: Option<Platform>,
    /// Where it is published.
    pub url: Address,
    /// What it must hash to.
    pub digest: Digest,
    /// Where that digest was read.
    pub origin: Origin,
    /// The binaries in it that a lock file pins.
    pub binaries: Binaries,
    /// What the source itself links to, which by default is not followed.
    pub(crate) link: Address,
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
            _ => {
                let (kind, platform) = (name.kind(), name.platform());
                let (release, link) = (release.clone(), url.clone());
                Ok(Self {
                    release,
                    name,
                    kind,
                    platform,
                    url,
                    digest,
                    origin,
                    binaries: Binaries::new(),
                    link,
                })
            }
        }
    }

    /// Such a digest would pass a file of no bytes, which needs no download.
    pub(super) fn refuse_if_empty(&self) -> Result<(), Cause> {
        let binaries = self.binaries.iter().find(|(_, digest)| digest.is_of_nothing());
        let name =
            self.digest.is_of_nothing().then_some(&self.name).or(binaries.map(|(name, _)| name));
        let empty = |name| Cause::EmptyDigest {
            origin: self.origin.clone(),
            file: format!("{name} of {}", self.release),
        };
        name.map(empty).map_or(Ok(()), Err)
    }

    pub(crate) fn with_binaries(self, binaries: Binaries) -> Self {
        Self { binaries, ..self }
    }

    /// Where Kubernetes publishes it.
    pub(crate) fn upstream_url(&self) -> Address {
        let host: Address = UPSTREAM_TARBALLS.parse().expect("a valid URL");
        host.join(&self.short_path())
    }

    /// The platform of the binaries in it, if it has any.
    pub(crate) fn binaries_for(&self) -> Option<&Platform> {
        self.platform.as_ref().filter(|_| self.kind >= Some(Kind::Client))
    }

    /// `v1.36.1/kubernetes.tar.gz`.
    pub(crate) fn short_path(&self) -> String {
        format!("{}/{}", self.release, self.name)
    }

    /// Changelogs give no sizes. This orders the work, and starts the progress bars.
    pub(crate) fn typical_size(&self) -> u64 {
        match self.kind {
            Some(Kind::Server) => 350_000_000,
            Some(Kind::Node) => 115_000_000,
            _ => 33_000_000,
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

/// A vulnerability that a later patch of a release's series says that it fixes.
///
/// That does not say that the release has it, and the changelogs leave some out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cve {
    /// The release that was asked about.
    pub release: Version,
    /// Such as `CVE-2024-9042`.
    pub id: String,
    /// The rest of its heading in the changelog.
    pub title: String,
    /// The first later release that names it.
    pub fixed_in: Version,
}
