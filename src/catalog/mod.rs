//! What is published.
//!
//! A `changelog` and a `lock` both parse into a `listing`. [`Sources`] decides which of them to
//! read, and gathers them in the [`Catalog`]. A [`Filter`] picks artifacts from a release. Damage
//! stays with its release: it is an error only for whoever needs that release.

mod artifact;
mod built_in;
mod cache;
pub mod changelog;
mod document;
mod filter;
mod images;
mod listing;
pub mod lock;
mod release;
mod sources;
pub mod sums;
mod trusted;

pub use artifact::{Artifact, Binaries, Cve, Image, Signing, Slot};
pub use built_in::is_newer_than_known;
pub use cache::{Cache, CacheFolder};
pub use filter::{Choice, Filter};
#[cfg(any(test, feature = "internals"))]
pub use images::parse_image_list;
pub use images::{ImageLists, PinnedImage, Trust, kubeadm};
pub use listing::Listing;
pub use release::Release;
pub use sources::{DigestSource, Digests, Sources};
pub use trusted::Catalog;
