//! An image in a lock file.

use serde::{Deserialize, Serialize};

use crate::catalog::Choice;
use crate::hash::Digest;
use crate::oci::Reference;
use crate::release::{Platform, Version};

/// An image, with the digest that its tag must have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PinnedImage {
    /// The release whose kubeadm needs it. `None` for one that was named by itself.
    pub release: Option<Version>,
    /// Its name and tag.
    pub reference: Reference,
    /// Those whose layers a mirror holds. [`Choice::All`] is every Linux platform.
    pub platforms: Choice<Platform>,
    /// Of its index, or of its only manifest.
    pub digest: Digest,
    /// Where that digest came from.
    pub trust: Trust,
}

/// Where an image's digest came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Trust {
    /// Kubernetes' lists of published images.
    Published,
    /// Whoever named the image.
    Given,
    /// The image's own registry, when it was pinned.
    FirstUse,
}

impl PinnedImage {
    /// This pin for just those of its platforms that are `named`, if there are any.
    pub(crate) fn narrowed(&self, named: Option<&Choice<Platform>>) -> Option<Self> {
        let platforms = match named {
            None | Some(Choice::All) => self.platforms.clone(),
            Some(named) => Choice::linux(
                named.named().filter(|platform| self.platforms.allows(Some(platform))),
            )?,
        };
        Some(Self { platforms, ..self.clone() })
    }
}

impl Choice<Platform> {
    /// `None` if there is no Linux among them.
    pub(crate) fn linux<'a>(platforms: impl Iterator<Item = &'a Platform>) -> Option<Self> {
        let linux = platforms.filter(|platform| platform.os() == "linux").cloned().collect();
        Some(Self::Only(linux)).filter(|choice| choice.named().next().is_some())
    }

    /// The Linux platforms of all these choices together.
    pub(crate) fn linux_of<'a>(choices: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let choices: Vec<_> = choices.into_iter().collect();
        if choices.contains(&&Self::All) {
            Some(Self::All)
        } else {
            Self::linux(choices.into_iter().flat_map(Self::named))
        }
    }
}
