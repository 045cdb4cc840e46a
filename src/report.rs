//! What an operation found and did.

use std::path::PathBuf;

use crate::catalog::{Artifact, Cve, PinnedImage};
use crate::cause::Cause;
use crate::hash::Digest;
use crate::location::Location;
use crate::origin::Origin;
use crate::release::{ArtifactName, CompanionVersion, Kind, Platform, Version, binary};

/// The result of an operation. A failed one has its report in
/// [`Error::report`](crate::Error::report).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// One for each file or pin.
    pub entries: Vec<Entry>,
    /// How many more there were, which the caller of
    /// [`Kubesum::stream_sums`](crate::Kubesum::stream_sums) did not keep.
    pub not_kept: usize,
    /// Remarks on the whole, such as how many files were passed over.
    pub notes: Vec<String>,
    /// Remarks that the [`Reporter`](crate::Reporter) has heard already.
    pub warnings: Vec<String>,
    /// The releases, companions and images in a mirror that the source does not cover. They were
    /// left as they are.
    pub uncovered: Vec<String>,
    /// What later patches say that they fix, if that was searched for.
    pub cves: Option<Vec<Cve>>,
    /// Whether the destination was changed, or would be by the `install` that was only previewed.
    /// The cache does not count.
    pub changed: bool,
    /// The SHA-256 of the lock file that a mirror got, or that a check was made against.
    pub lock_sha256: Option<Digest>,
}

impl Report {
    pub(crate) fn of(entries: Vec<Entry>) -> Self {
        let changed = entries.iter().any(|entry| entry.action.is_some_and(Action::is_change));
        Self { entries, changed, ..Self::default() }
    }
}

/// What sort of file an entry is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileType {
    /// A download of Kubernetes.
    Tarball,
    /// A download of a companion.
    Companion,
    /// A file out of either.
    Binary,
    /// A container image as a whole.
    Image,
    /// A blob, a sidecar, a list, a marker or a stranger.
    #[default]
    Other,
}

impl FileType {
    /// The name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tarball => "tarball",
            Self::Companion => "companion",
            Self::Binary => "binary",
            Self::Image => "image",
            Self::Other => "other",
        }
    }
}

/// The verdict on one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It is the published file.
    Verified,
    /// It is not.
    Mismatch,
    /// It should be there, and is not.
    Missing,
    /// It is there, and nothing accounts for it.
    Unexpected,
    /// It could not be checked.
    Error,
}

impl Status {
    /// The name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Mismatch => "mismatch",
            Self::Missing => "missing",
            Self::Unexpected => "unexpected",
            Self::Error => "error",
        }
    }
}

/// What was done to a file, or would be in a dry run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Action {
    /// It was already right.
    Kept,
    /// It came from a source.
    Downloaded,
    /// It was unpacked or derived.
    Written,
    /// A wrong file made way for it.
    Replaced,
    /// It is in the lock file.
    Pinned,
    /// It is gone.
    Removed,
    /// The registry has it now.
    Pushed,
    /// A real run would download it.
    WouldDownload,
    /// A real run would unpack or derive it.
    WouldWrite,
    /// A real run would fill this folder from a tarball that it has yet to download.
    WouldUnpack,
    /// A real run would remove it.
    WouldRemove,
    /// A real run would push it.
    WouldPush,
}

impl Action {
    /// The name in lower case, with spaces.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kept => "kept",
            Self::Downloaded => "downloaded",
            Self::Written => "written",
            Self::Replaced => "replaced",
            Self::Pinned => "pinned",
            Self::Removed => "removed",
            Self::Pushed => "pushed",
            Self::WouldPush => "would push",
            Self::WouldDownload => "would download",
            Self::WouldWrite => "would write",
            Self::WouldUnpack => "would unpack",
            Self::WouldRemove => "would remove",
        }
    }

    fn is_change(self) -> bool {
        matches!(
            self,
            Self::Downloaded | Self::Written | Self::Replaced | Self::Removed | Self::Pushed
        )
    }
}

/// The likely story behind a failed entry, from which a caller can choose the next step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Reason {
    /// It could not be checked.
    Unchecked(Cause),
    /// It came from a server, or lies in its release's folder, and is not the published file.
    Corrupt,
    /// It differs in a place where a file of another release would be no surprise.
    Stale,
    /// It is another published file.
    OtherFile,
    /// It is plainly no tarball: a web page, for example.
    NoTarball,
    /// Its digest is in no release that was searched.
    UnknownDigest,
    /// A binary outside a mirror differs from the published one.
    OtherBuild,
    /// A binary is of no release that the lock pins.
    UnpinnedBinary,
    /// A binary, sidecar, sums list or marker of a mirror is wrong or gone.
    Derived,
    /// A sums list or a marker has fallen behind its mirror.
    Behind,
    /// A tarball that should be there is not.
    Absent,
    /// A file differs from its line in the caller's sums list.
    NotAsListed,
    /// A file is not where the caller's sums list says.
    NotWhereListed,
    /// A path that was named does not exist.
    NoSuchPath,
    /// Nothing that was asked for explains it.
    Stray,
    /// An interrupted run left it.
    Partial,
    /// A lock file cannot be read as one.
    DamagedLock(Cause),
    /// A pin differs from what is published.
    PinDiffers,
    /// An image's pin differs from what its tag stands for now.
    ImageMoved,
    /// The source of digests does not have a pinned file.
    PinUnpublished,
    /// Its digest is right, and its signature is bad or missing.
    Signature(Cause),
    /// A mirror has it by its own lock, and the source of digests does not cover it.
    Uncovered,
    /// A companion's pin differs from its checksum file.
    CompanionDiffers,
    /// A lock asks for a file, and has no pin for it.
    Unpinned,
}

/// One file or pin. What is not known is `None`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Entry {
    /// The release of Kubernetes that it belongs to.
    pub release: Option<Version>,
    /// The companion that it belongs to.
    pub companion: Option<CompanionVersion>,
    /// Its published name, or else its own.
    pub name: String,
    /// What sort of file it is.
    pub file_type: FileType,
    /// The kind of the tarball that it is, or came from.
    pub kind: Option<Kind>,
    /// Its platform.
    pub platform: Option<Platform>,
    /// Where it was downloaded from, or else where it is published.
    pub url: Option<Location>,
    /// The digest that it should have.
    pub digest: Option<Digest>,
    /// Where the expected digest was read.
    pub origin: Option<Origin>,
    /// Where it is on disk.
    pub path: Option<PathBuf>,
    /// `None` if nothing was to be checked, as for a removed file.
    pub status: Option<Status>,
    /// What was done to it.
    pub action: Option<Action>,
    /// The digest that it has.
    pub actual: Option<Digest>,
    /// Whose signature was found on it or its tarball, in this run or when it was pinned.
    pub signer: Option<&'static str>,
    /// Its size in bytes.
    pub size: Option<u64>,
    /// Causes and remarks.
    pub notes: Vec<String>,
    /// Boxed, since most of a large report's entries have none.
    pub(crate) trouble: Option<Box<Trouble>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Trouble {
    pub reason: Option<Reason>,
    pub replaced: Option<Digest>,
    pub warnings: Vec<String>,
}

impl Entry {
    /// Whether it makes the operation fail.
    pub fn is_failure(&self) -> bool {
        self.status.is_some_and(|status| status != Status::Verified)
    }

    /// Why it failed, if it did.
    pub fn reason(&self) -> Option<&Reason> {
        self.trouble.as_ref()?.reason.as_ref()
    }

    /// The digest of the wrong file that made way for it, or would in a real run.
    pub fn replaced(&self) -> Option<Digest> {
        self.trouble.as_ref()?.replaced
    }

    /// What went wrong and was overcome. The [`Reporter`](crate::Reporter) has heard these already.
    pub fn warnings(&self) -> &[String] {
        self.trouble.as_ref().map_or(&[], |trouble| &trouble.warnings)
    }

    pub(crate) fn trouble(&mut self) -> &mut Trouble {
        self.trouble.get_or_insert_default()
    }

    /// Replaces the reason of a failure with a better one.
    pub(crate) fn explain(&mut self, reason: Reason, note: String) {
        self.trouble().reason = Some(reason);
        self.notes.push(note);
    }

    pub(crate) fn binary(tarball: &Artifact, name: &ArtifactName, digest: Digest) -> Self {
        Self {
            name: name.to_string(),
            file_type: FileType::Binary,
            url: None,
            digest: Some(digest),
            ..tarball.into()
        }
    }

    /// A file that is known only by its path.
    pub(crate) fn at(path: impl Into<PathBuf>) -> Self {
        let path: PathBuf = path.into();
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        let file_type = match &*name {
            name if binary::smallest_kind(name).is_some() => FileType::Binary,
            name if name.starts_with("kubernetes") && name.ends_with(".tar.gz") => {
                FileType::Tarball
            }
            _ => FileType::Other,
        };
        Self { name, file_type, path: Some(path), ..Self::default() }
    }
}

impl From<&Artifact> for Entry {
    fn from(artifact: &Artifact) -> Self {
        Self {
            release: artifact.kubernetes_release().cloned(),
            companion: artifact.companion_version(),
            name: artifact.name.to_string(),
            file_type: if artifact.companion.is_some() {
                FileType::Companion
            } else {
                FileType::Tarball
            },
            kind: artifact.kind,
            platform: artifact.platform.clone(),
            url: Some(Location::Url(artifact.url.clone())),
            digest: Some(artifact.digest),
            origin: Some(artifact.origin.clone()),
            ..Self::default()
        }
    }
}

impl From<&PinnedImage> for Entry {
    fn from(pin: &PinnedImage) -> Self {
        let (release, name) = (pin.release.clone(), pin.reference.to_string());
        Self {
            release,
            name,
            file_type: FileType::Image,
            digest: Some(pin.digest),
            ..Self::default()
        }
    }
}
