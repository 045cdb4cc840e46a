//! The vocabulary of container images: a `reference`, a `descriptor`, a `manifest`, and the `index`
//! of a layout. Nothing here does I/O. A digest is parsed before anything can make a path of it.

mod descriptor;
pub mod index;
mod manifest;
mod reference;

pub use descriptor::{Blob, System};
pub use manifest::{Child, MAX_MANIFEST, MEDIA_TYPES, Manifest, Parts};
pub use reference::{KUBERNETES_REGISTRY, NamedImage, Reference, is_repository};
