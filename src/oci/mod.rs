//! The vocabulary of container images: a `reference`, a `manifest`, and the `index` of a layout.
//! Nothing here does I/O. A digest is parsed before anything can make a path of it.

pub mod index;
mod manifest;
mod reference;

pub use manifest::{Blob, Child, MAX_MANIFEST, MEDIA_TYPES, Manifest, Parts, platform_in};
pub use reference::{KUBERNETES_REGISTRY, NamedImage, Reference, is_repository};
