//! Every way in which an operation, or the work on one file, can fail.
//!
//! A cause says what happened, and names no flag. What to do about it is for the caller to word.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;

use crate::hash::Digest;
use crate::location::{Address, Location};
use crate::oci::Reference;
use crate::origin::Origin;
use crate::parse::ParseError;
use crate::release::{
    ArtifactName, Companion, CompanionVersion, Kind, NamedCompanion, Platform, Selector, Version,
};
use crate::signature::SignatureFault;
use crate::text::{count, list};
use crate::transfer::Fault;

pub type Result<T, E = Cause> = std::result::Result<T, E>;

/// The three ways to fail. When a run meets several, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ErrorKind {
    /// It could not be checked: the network, an HTTP error, the disk or permissions.
    Unavailable,
    /// The request is wrong: no such release or platform, an unusable source, nothing to check.
    Request,
    /// A mismatch, an unknown digest, a missing or unexpected file, or a pin that differs.
    Verification,
}

/// What went wrong. Its text never holds credentials, but may hold odd file names.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Cause {
    // Options.
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("the number of connections must be 1 to {0}")]
    Connections(usize),
    #[error("{} holds no certificate in PEM form", .0.display())]
    NoCertificate(PathBuf),
    #[error("{} holds no unencrypted private key for its certificate", .0.display())]
    NoClientKey(PathBuf),
    #[error("the token has characters that a header cannot carry")]
    UnusableToken,

    // Files and folders.
    #[error("cannot {verb} {}", path.display())]
    Io { verb: &'static str, path: PathBuf, source: Arc<io::Error> },
    #[error("{0} does not exist")]
    NoSuchFile(String),
    #[error("{0} is a folder, and a file is needed")]
    FolderForFile(String),
    #[error("{} is a file, and a folder is needed", .0.display())]
    FileForFolder(PathBuf),
    #[error("{} is {what} where a folder belongs", path.display())]
    InTheWay { path: PathBuf, what: &'static str },
    #[error("{} was moved while it was written", .0.display())]
    Moved(PathBuf),
    #[error("{name} is larger than {} MiB, the limit for such a file", limit >> 20)]
    TooLarge { name: String, limit: u64 },
    #[error("{name} has more than {limit} {what}, the limit for such a file")]
    TooMany { name: String, what: &'static str, limit: usize },
    #[error("{} is a pipe or a device, and a file is needed", .0.display())]
    SpecialFile(PathBuf),
    #[error("there is no cache, and no disk to keep a tarball on meanwhile")]
    NoScratch,
    #[error("the cache is refused, because other users can write to {}", .0.display())]
    SharedCache(PathBuf),
    #[error("the work was stopped")]
    Stopped,
    #[error("it was not read, as it lies behind a link or in a folder that cannot be listed")]
    Unread,

    // The network.
    #[error("cannot get {location}")]
    Download { location: Location, source: Fault },
    #[error("cannot get {address}")]
    Changelog { address: Address, source: Fault },
    #[error("no digests are at hand: {0} is not cached, and this run is offline")]
    NotCached(Address),
    #[error("digests may not travel over plain HTTP: {0}")]
    InsecureDigests(Address),

    // Sources of digests.
    #[error("{0} is an HTML page, not a changelog")]
    PageForChangelog(String),
    #[error("{0} is a lock file, not a changelog")]
    LockForChangelog(String),
    #[error("{0} is a changelog, not a lock file")]
    ChangelogForLock(String),
    #[error("{name} {}", if *is_empty { "is empty" } else { "has no download tables" })]
    NoTables { name: String, is_empty: bool },
    #[error("{} holds no CHANGELOG-1.N.md", .0.display())]
    NoChangelogs(PathBuf),
    #[error("{origin}: the downloads of {release} are damaged: {fault}")]
    DamagedChangelog { origin: Origin, release: Version, fault: String },
    #[error("{file} has two digests: {first} and {second}")]
    TwoDigests { file: String, first: String, second: String },
    #[error(
        "{origin}: {file} has the digest of empty input, and no release file is empty; such a \
         digest comes from a script that hashed a download that failed"
    )]
    EmptyDigest { origin: Origin, file: String },
    #[error("{0} has only SHA-1 and MD5 digests, which are too weak to verify with")]
    WeakDigests(Version),
    #[error("{0} has no download tables")]
    NeverPublished(Version),
    #[error("{origin}: the lock file is damaged: {fault}")]
    DamagedLock { origin: Origin, fault: String },
    #[error("{origin}: the lock file has format version {found}, and this kubesum reads {known}")]
    NewerLock { origin: Origin, found: u64, known: u64 },
    #[error(
        "{name} should have {}, and has {found}: it was cut short, or has lost or gained an entry",
        count(*promised, noun)
    )]
    Miscounted { name: String, noun: &'static str, promised: usize, found: usize },
    #[error("{origin}: the line is malformed: {fault}")]
    MalformedSums { origin: Origin, fault: String },

    // Requests.
    #[error("no {0} is named")]
    NoneNamed(&'static str),
    /// `near` are the releases of the same series or, if there are none, all that were read.
    #[error("{digests} has {}", selector.absence())]
    NoSuchRelease { digests: String, selector: Selector, near: Vec<Version>, is_upstream: bool },
    #[error("{0} has no release to verify with")]
    NoReleases(String),
    #[error("its digest is not among those at hand, and the search could not finish")]
    SearchCutShort(#[source] Box<Cause>),
    #[error("{digests} pins several releases: {}", list(releases))]
    SeveralReleases { digests: String, releases: Vec<Version> },
    #[error("the digests of {} have no {wanted}", list(releases))]
    NoSuchTarball { releases: Vec<Version>, wanted: String, published: String },
    #[error("a lock file holds no {0}")]
    NotInLocks(&'static str),
    #[error("the changelog has no images for {}", list(.0))]
    NoImages(Vec<Version>),
    #[error("there is no binary {quoted}")]
    NoSuchBinary { quoted: String, meant: Option<&'static str>, known: Vec<&'static str> },
    #[error(
        "{name} is in the {kind} tarball, and the digests of {release} have none for {platform}"
    )]
    NoTarballFor {
        name: ArtifactName,
        kind: Kind,
        release: Version,
        platform: Platform,
        known: Vec<&'static str>,
    },
    #[error("{tarball} has no binary {}", if absent.is_empty() { "at all".to_owned() } else { list(absent) })]
    NotInTarball { tarball: String, absent: Vec<ArtifactName>, held: Vec<ArtifactName> },
    #[error("it is a bare binary, and nothing tells its release")]
    UnknownRelease,
    #[error("a bare binary is checked for one platform, and several are named")]
    SeveralPlatforms,
    #[error("nothing to check: no kubernetes*.tar.gz is in {paths} ({} passed over)", count(*others, "other file"))]
    NothingToCheck { paths: String, others: usize, unzipped: Option<PathBuf> },
    #[error("nothing to check: {name} lists {}", if *is_empty { "no file" } else { "only files that do not exist" })]
    NothingListed { name: String, is_empty: bool },

    #[error("nothing to check: no Kubernetes binary is in {0}")]
    NoneInstalled(String),

    // Unpacking.
    #[error("cannot unpack {tarball}")]
    Unpack { tarball: String, source: Arc<io::Error> },
    #[error("cannot unpack {tarball}: a member has {}, over the limit of {}", ByteSize(*size), ByteSize(*limit))]
    MemberTooLarge { tarball: String, size: u64, limit: u64 },
    #[error("it cannot be checked without a verified {0}")]
    RestsOnUnverified(String),
    #[error("it is not installed, since another of the binaries cannot be")]
    Withheld,
    #[error("its pin at {origin} is not the digest of the binary in {tarball}")]
    PinContradicted { origin: Origin, tarball: String },

    // Locks and mirrors.
    #[error("a lock file is written to a file, not to `-`")]
    LockToStream,
    #[error("{} does not exist", .0.display())]
    NoLock(PathBuf),
    #[error("{} pins nothing", .0.display())]
    NoPins(PathBuf),
    #[error("the lock has no {selector} to remove; it pins {pinned}")]
    NotPinned { selector: Selector, pinned: String },
    #[error("a version or a series can be removed, but not `stable`")]
    RemoveStable,
    #[error("{0} is both asked for and to be removed")]
    AskedAndRemoved(Version),
    #[error("no release is named, and {} mirrors none yet", .0.display())]
    NothingToMirror(PathBuf),
    #[error("nothing to remove: {} is no mirror, as it has no releases in release/", .0.display())]
    NothingToRemove(PathBuf),
    #[error(
        "nothing was changed: the mirror's lock does not explain these files, and they differ from \
         what belongs there: {}",
        list(.0.iter().map(|path| path.display()))
    )]
    ForeignFiles(Vec<PathBuf>),

    #[error("nothing to check: {digests} covers nothing that {} holds", root.display())]
    NothingCovered { digests: String, root: PathBuf },
    #[error("nothing is new: {old} has all that {new} pins")]
    NothingNew { new: String, old: String },
    #[error("nothing was changed: a delta holds only what is new, and {} has more or is to lose some", .0.display())]
    NoDelta(PathBuf),
    #[error("only a lock file can be compared with an older one")]
    SinceWithoutLock,

    // Signatures.
    #[error(
        "{0} is from before Kubernetes signed its files, which began with v1.26.0-rc.1 and v1.25.5"
    )]
    NeverSigned(Version),
    #[error("{name} is no Sigstore trust root: {fault}")]
    UnusableTrustRoot { name: String, fault: String },
    #[error("the signature at {location} fails: {fault}")]
    BadSignature { location: Location, fault: SignatureFault },
    #[error("its signature is missing: there are no .sig and .cert files {}", if *is_offline { "at hand, and this run is offline" } else { "beside it" })]
    NoSignature { is_offline: bool },

    // Companions.
    #[error("companions need a source of digests of their own, since GitHub is not to be asked")]
    NoCompanionDigests,
    #[error("cannot get {address}")]
    CompanionDigests { address: Address, source: Fault },
    #[error("{digests} publishes no checksum of {companion} for {}", list(platforms))]
    UnpublishedCompanion { digests: String, companion: CompanionVersion, platforms: Vec<Platform> },
    #[error("{named} is not pinned for {platform}, and only a lock file can vouch for it")]
    UnpinnedCompanion { named: NamedCompanion, platform: Platform },
    #[error("{digests} pins several versions: {}", list(versions))]
    SeveralVersions { digests: String, versions: Vec<CompanionVersion> },
    #[error("{name} is installed as a part of {companion}")]
    PartOfCompanion { name: String, companion: Companion },
    #[error("two versions of one companion are named: {0} and {1}")]
    TwoVersions(CompanionVersion, CompanionVersion),
    #[error("there is no {named} to remove; the companions are {pinned}")]
    CompanionNotPinned { named: NamedCompanion, pinned: String },

    // Images.
    #[error("images need a source of digests of their own, since GitHub is not to be asked")]
    NoImageDigests,
    #[error("cannot get {address}")]
    ImageDigests { address: Address, source: Fault },
    #[error("{name} is no list of images: {fault}")]
    MalformedImageList { name: String, fault: String },
    #[error("there is no {image} in {lists}")]
    UnlistedImage { image: Reference, lists: String },
    #[error("{image} has two digests in {lists}: {} and {}", both.0, both.1)]
    TwoImageDigests { image: Reference, lists: String, both: Box<(Digest, Digest)> },
    #[error("the source of {release} does not tell kubeadm's {constant}")]
    NoKubeadmTag { release: Version, constant: &'static str },
    #[error("images and companions are for Linux, and no Linux platform is chosen")]
    NoLinux,
    #[error("{image} cannot be used: {fault}")]
    UnusableImage { image: Reference, fault: String },
    #[error("its digest is in no published list, so only a lock file can vouch for it")]
    OnlyInLocks,
    #[error("there is no image {0} to remove")]
    ImageNotPinned(Reference),
    #[error("{0} pins no images")]
    NoPinnedImages(String),
    #[error("{first} and {second} would have the same name in the registry")]
    SameName { first: Reference, second: Reference },
    #[error("cannot push to {address}")]
    Push { address: Address, source: Fault },
    #[error("cannot listen on {address}")]
    Listen { address: SocketAddr, source: Arc<io::Error> },

    // The verdict on a whole report.
    #[error("{}", totals(*wrong, *unchecked, &count(*total, noun)))]
    Failed {
        wrong: usize,
        unchecked: usize,
        total: usize,
        noun: &'static str,
        kind: ErrorKind,
        is_retryable: bool,
    },
    #[error("nothing was changed: {digests} does not confirm {} in the mirror's lock", count(*pins, "pin"))]
    UnconfirmedPins { digests: String, pins: usize },
    #[error("{}", .0.join("; "))]
    Denied(Vec<String>),
}

impl Cause {
    /// Which way it failed.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Failed { kind, .. } => *kind,
            Self::SearchCutShort(cause) => cause.kind(),
            Self::BadSignature { .. }
            | Self::NoSignature { .. }
            | Self::UnconfirmedPins { .. }
            | Self::Denied(_)
            | Self::PinContradicted { .. } => ErrorKind::Verification,
            _ if self.fault().is_some_and(Fault::is_a_setting) => ErrorKind::Request,
            _ if self.fault().is_some() => ErrorKind::Unavailable,
            Self::Io { .. }
            | Self::NoScratch
            | Self::InTheWay { .. }
            | Self::Moved(_)
            | Self::SharedCache(_)
            | Self::Stopped
            | Self::Unread
            | Self::Withheld
            | Self::Listen { .. }
            | Self::NotCached(_)
            | Self::Unpack { .. }
            | Self::MemberTooLarge { .. }
            | Self::RestsOnUnverified(_) => ErrorKind::Unavailable,
            _ => ErrorKind::Request,
        }
    }

    /// Whether the same call may succeed later with nothing changed.
    pub fn is_retryable(&self) -> bool {
        match self {
            Self::Failed { is_retryable, .. } => *is_retryable,
            Self::SearchCutShort(cause) => cause.is_retryable(),
            _ => self.fault().is_some_and(Fault::may_pass),
        }
    }

    /// What went wrong on the way to or from some place, if that is the cause.
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Download { source, .. }
            | Self::Changelog { source, .. }
            | Self::CompanionDigests { source, .. }
            | Self::ImageDigests { source, .. }
            | Self::Push { source, .. } => Some(source),
            _ => None,
        }
    }

    pub(crate) fn is_of_a_signature(&self) -> bool {
        matches!(self, Self::BadSignature { .. } | Self::NoSignature { .. })
    }

    /// Its message and those of its sources, on one line.
    pub fn in_full(&self) -> String {
        let chain = std::iter::successors(Some(self as &dyn std::error::Error), |e| e.source());
        chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    }

    /// `verb` completes "cannot ... PATH".
    pub(crate) fn io(verb: &'static str, path: &Path, source: impl Into<io::Error>) -> Self {
        Self::Io { verb, path: path.to_owned(), source: Arc::new(source.into()) }
    }
}

fn totals(wrong: usize, unchecked: usize, all: &str) -> String {
    match (wrong, unchecked) {
        (0, _) => format!("{unchecked} of {all} could not be checked"),
        (_, 0) => format!("{wrong} of {all} failed verification"),
        _ => format!("{wrong} of {all} failed verification, and {unchecked} could not be checked"),
    }
}

/// Gives an I/O error its verb and path.
pub trait IoContext<T> {
    fn cannot(self, verb: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Cause::io(verb, path, source))
    }
}
