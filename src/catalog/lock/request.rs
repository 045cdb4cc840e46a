//! What was asked for, so that an update can ask again.

use serde::{Deserialize, Serialize};

use crate::catalog::{Artifact, Choice, Filter};
use crate::release::{Kind, Platform, Selector, Version};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub release: Selector,
    /// What that meant at the time.
    pub resolved: Version,
    kind: Choice<Kind>,
    pub platform: Choice<Platform>,
    /// The binaries in its tarballs are pinned too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub binaries: bool,
    /// So are the images that kubeadm needs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub images: bool,
    /// The files of its release need Kubernetes' signature.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub signatures: bool,
}

impl Request {
    pub fn new(release: Selector, resolved: Version, filter: &Filter) -> Self {
        let Filter { kinds, platforms } = filter.clone();
        let (kind, platform) = (kinds.unwrap_or(Choice::All), platforms.unwrap_or(Choice::All));
        Self {
            release,
            resolved,
            kind,
            platform,
            binaries: false,
            images: false,
            signatures: false,
        }
    }

    pub fn filter(&self) -> Filter {
        Filter { kinds: Some(self.kind.clone()), platforms: Some(self.platform.clone()) }
    }

    pub fn covers(&self, artifact: &Artifact) -> bool {
        artifact.kubernetes_release() == Some(&self.resolved) && self.filter().allows(artifact)
    }

    /// Whether its release was edited by hand, and has yet to be resolved.
    pub fn is_astray(&self) -> bool {
        self.release != Selector::Stable && !self.release.covers(&self.resolved)
    }

    /// Adds to what it asks for.
    pub fn with(self, binaries: bool, images: bool) -> Self {
        Self { binaries: self.binaries || binaries, images: self.images || images, ..self }
    }

    /// Whether it asks for the same files, whatever it asks of them.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.release, &self.resolved, self.filter())
            == (&other.release, &other.resolved, other.filter())
    }

    pub fn signed_if(self, is_signed: impl Fn(&Version) -> bool) -> Self {
        Self { signatures: is_signed(&self.resolved), ..self }
    }

    pub fn moved_to(self, resolved: Version) -> Self {
        Self { resolved, ..self }
    }
}
