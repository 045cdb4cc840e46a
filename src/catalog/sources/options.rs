//! The choice of what to believe.

use std::path::PathBuf;

use crate::location::{Address, Location};

/// What is believed about the published files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum DigestSource {
    /// The built-in digests, then the changelogs on GitHub. Tarballs come from dl.k8s.io.
    #[default]
    Upstream,
    /// These changelogs alone: files, `-`, URLs, and folders or URLs ending in `/` that hold
    /// `CHANGELOG-1.N.md`. Tarballs come from the URLs in them.
    Changelogs(Vec<Location>),
    /// This lock file alone. Tarballs come from the URLs in it.
    Lock(PathBuf),
}

/// Where digests come from, and how fresh they must be.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Digests {
    /// What is believed.
    pub source: DigestSource,
    /// A copy of GitHub's `CHANGELOG/` folder, for [`DigestSource::Upstream`] to ask instead.
    pub upstream: Option<Address>,
    /// Lists of published images, as files or URLs. With none, they come from GitHub if the
    /// changelogs do.
    pub images: Vec<Location>,
    /// What stands in for `https://github.com` when the checksum files of companions are read.
    /// With none, they come from GitHub if the changelogs do.
    pub companions: Option<Location>,
    /// An older lock file. What it pins is left out of a [`DigestSource::Lock`], so that a mirror
    /// holds, and an audit expects, only what is new.
    pub since: Option<PathBuf>,
    /// Require Kubernetes' Sigstore signature on each of its files too, as a lock file can.
    pub signatures: bool,
    /// Sigstore's trust root as JSON, in place of the built-in one.
    pub trusted_root: Option<PathBuf>,
    /// Ask afresh, past built-in and cached digests.
    pub refresh: bool,
}
