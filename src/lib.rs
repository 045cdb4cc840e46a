//! Downloads Kubernetes releases and verifies them against the digests in the changelog.
//!
//! Make a [`Kubesum`] from [`Options`], then call an operation on a Tokio runtime with timers and
//! I/O enabled. `Ok` means that something was checked and all of it matched. An [`Error`] tells its
//! [`ErrorKind`] and [`Cause`], and carries the [`Report`] on each file if the run came that far.
//!
//! ```
//! use kubesum::{DigestSource, Filter, Kubesum, Options};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let downloads = folder.path();
//! // With `Options::default()`, digests come from Kubernetes and tarballs from dl.k8s.io.
//! // These two lines use the made-up release that ships with the crate instead.
//! let mut options = Options::default();
//! options.digests.source = DigestSource::Changelogs(vec!["fixtures/sample".parse()?]);
//! options.network.from = vec!["fixtures/sample".parse()?];
//! let kubesum = Kubesum::new(options)?;
//!
//! let filter = Filter { kinds: Some("node".parse()?), platforms: Some("linux/amd64".parse()?) };
//! let report = kubesum.fetch(Some(&"1.99".parse()?), &filter, downloads).await?;
//! assert_eq!(report.entries[0].name, "kubernetes-node-linux-amd64.tar.gz");
//!
//! kubesum.verify(&[downloads.into()], None, &Filter::default()).await?;
//! # Ok(())
//! # }
//! ```
//!
//! Dropping an operation's future cancels it. No unverified file is left under a final name, and
//! the next call resumes the downloads. Turn off the default `cli` feature to leave out the
//! command's dependencies.

mod archive;
mod buffer;
mod catalog;
mod cause;
mod check;
mod concurrent;
mod descriptors;
mod error;
mod hash;
#[cfg(any(test, feature = "internals"))]
mod invariants;
mod judge;
mod layout;
mod location;
mod oci;
mod ops;
mod origin;
mod os;
mod parse;
mod plan;
mod progress;
mod release;
mod report;
mod secrets;
mod serve;
mod signature;
mod store;
mod survey;
mod text;
mod transfer;
mod work;

pub use catalog::lock::Lock;
pub use catalog::{
    Artifact, Binaries, CacheFolder, Choice, Cve, DigestSource, Digests, Filter, Image,
    PinnedImage, Trust,
};
pub use cause::{Cause, ErrorKind};
pub use error::{Error, Result};
pub use hash::{Algorithm, Backend, Digest};
pub use location::{Address, Location};
pub use oci::{NamedImage, Reference};
pub use ops::{Absent, Gates, Kubesum, LockOptions, MirrorOptions, Options, Outdated, PushOptions};
pub use origin::Origin;
pub use parse::ParseError;
pub use progress::{Level, Reporter, Task};
pub use release::{
    ArtifactName, Companion, CompanionVersion, Kind, NamedCompanion, Platform, Selector, Series,
    Version,
};
pub use report::{Action, Entry, FileType, Reason, Report, Status};
pub use secrets::{has_secret, redact};
pub use serve::{ServeOptions, Server};
pub use signature::{SIGNER, SignatureFault};
pub use transfer::{Fault, Network};

/// For this crate's benchmarks and fuzz targets. Not a stable interface.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::catalog::changelog::parse as parse_changelog;
    pub use crate::hash::Hasher;
    pub use crate::invariants::check_parser;
}
