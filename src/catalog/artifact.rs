//! What a source of digests publishes.

use std::collections::BTreeMap;
use std::fmt;

use crate::cause::Cause;
use crate::hash::Digest;
use crate::location::Address;
use crate::origin::Origin;
use crate::parse::ParseError;
use crate::release::{ArtifactName, Companion, CompanionVersion, Kind, Platform, Version};
use crate::text::quote;

const UPSTREAM_TARBALLS: &str = "https://dl.k8s.io";
pub(super) const UPSTREAM_COMPANIONS: &str = "https://github.com";

/// The SHA-256 of each binary in a tarball, by its name.
pub type Binaries = BTreeMap<ArtifactName, Digest>;

/// Which download of which companion.
pub type Slot = (CompanionVersion, Platform);

/// A published file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Artifact {
    /// Its project, unless that is Kubernetes.
    pub companion: Option<Companion>,
    /// The release of that project that it belongs to.
    pub release: Version,
    /// Its file name.
    pub name: ArtifactName,
    /// `None` for a companion, and for a file of a new sort.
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
    pub(crate) signing: Signing,
}

/// Whether a file must have Kubernetes' signature too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signing {
    Unasked,
    /// For this run.
    Asked,
    /// By the lock file. Its pins of binaries were so taken from a signed tarball.
    Recorded,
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
                    companion: None,
                    release,
                    name,
                    kind,
                    platform,
                    url,
                    digest,
                    origin,
                    binaries: Binaries::new(),
                    signing: Signing::Unasked,
                    link,
                })
            }
        }
    }

    pub(super) fn of_companion(
        of: &CompanionVersion,
        platform: &Platform,
        digest: Digest,
        origin: Origin,
    ) -> Result<Self, ParseError> {
        let name = of.file_name(platform)?;
        let url = UPSTREAM_COMPANIONS.parse::<Address>()?.join(&format!("{}/{name}", of.folder()));
        Ok(Self {
            companion: Some(of.companion),
            release: of.version.clone(),
            name,
            kind: None,
            platform: Some(platform.clone()),
            link: url.clone(),
            url,
            digest,
            origin,
            binaries: Binaries::new(),
            signing: Signing::Unasked,
        })
    }

    /// Its companion with the version, if it has one.
    pub fn companion_version(&self) -> Option<CompanionVersion> {
        Some(CompanionVersion { companion: self.companion?, version: self.release.clone() })
    }

    pub(crate) fn needs_signature(&self) -> bool {
        self.signing != Signing::Unasked
    }

    /// With that need, if it is Kubernetes' own.
    pub(crate) fn with_signature(self) -> Result<Self, Cause> {
        match self.kubernetes_release() {
            Some(release) if release.predates_signatures() => Err(Cause::NeverSigned(self.release)),
            Some(_) => Ok(Self { signing: self.signing.max(Signing::Asked), ..self }),
            None => Ok(self),
        }
    }

    pub(crate) fn slot(&self) -> Option<Slot> {
        self.companion_version().zip(self.platform.clone())
    }

    pub(crate) fn kubernetes_release(&self) -> Option<&Version> {
        self.companion.is_none().then_some(&self.release)
    }

    /// What messages call its release: `v1.36.1` or `containerd@2.1.4`.
    pub fn release_name(&self) -> String {
        self.companion_version().map_or_else(|| self.release.to_string(), |of| of.to_string())
    }

    /// Such a digest would pass a file of no bytes, which needs no download.
    pub(super) fn refuse_if_empty(&self) -> Result<(), Cause> {
        let binaries = self.binaries.iter().find(|(_, digest)| digest.is_of_nothing());
        let name =
            self.digest.is_of_nothing().then_some(&self.name).or(binaries.map(|(name, _)| name));
        let empty = |name| Cause::EmptyDigest {
            origin: self.origin.clone(),
            file: format!("{name} of {}", self.release_name()),
        };
        name.map(empty).map_or(Ok(()), Err)
    }

    pub(crate) fn with_binaries(self, binaries: Binaries) -> Self {
        Self { binaries, ..self }
    }

    /// Where its project publishes it.
    pub(crate) fn upstream_url(&self) -> Address {
        let host = if self.companion.is_some() { UPSTREAM_COMPANIONS } else { UPSTREAM_TARBALLS };
        host.parse::<Address>().expect("a valid URL").join(&self.short_path())
    }

    /// Whether only unpacking can tell the digests of its binaries.
    pub(crate) fn has_members(&self) -> bool {
        self.companion.map_or(self.binaries_for().is_some(), |companion| !companion.is_bare())
    }

    /// The name of the program that it is, if it needs no unpacking.
    pub(crate) fn as_program(&self) -> Option<ArtifactName> {
        self.companion.filter(|companion| companion.is_bare())?.main_program()
    }

    /// With every digest of a binary that is known without a download.
    pub(crate) fn with_known_binaries(mut self) -> Self {
        self.binaries.extend(self.as_program().map(|name| (name, self.digest)));
        self
    }

    /// The names of a companion's programs: as they are pinned, or else as they usually are.
    pub(crate) fn programs(&self) -> Vec<&str> {
        if self.binaries.is_empty() {
            self.companion.map(Companion::programs).unwrap_or_default()
        } else {
            self.binaries.keys().map(ArtifactName::as_str).collect()
        }
    }

    /// The name of the binary at this `path` inside it, if one is there.
    pub(crate) fn binary_at(&self, path: &str) -> Option<ArtifactName> {
        if let Some(of) = self.companion_version() {
            return of.program_at(path, self.platform.as_ref()?);
        }
        let (kind, name) = path.strip_prefix("kubernetes/")?.split_once("/bin/")?;
        Kind::WITH_BINARIES.contains(&kind.parse().ok()?).then(|| name.parse().ok())?
    }

    /// The platform of the binaries in it, if it has any that are also published bare.
    pub(crate) fn binaries_for(&self) -> Option<&Platform> {
        self.platform.as_ref().filter(|_| self.kind >= Some(Kind::Client))
    }

    /// Its path on its project's host, such as `v1.36.1/kubernetes.tar.gz`.
    pub(crate) fn short_path(&self) -> String {
        let folder =
            self.companion_version().map_or_else(|| self.release.to_string(), |of| of.folder());
        format!("{folder}/{}", self.name)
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
        write!(f, "{} of {}", self.name, self.release_name())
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
