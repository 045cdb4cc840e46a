//! Copying a mirror's images to a registry: `choose` says which and under what names, `blobs`
//! sends what they are made of, and `tags` makes them visible.

mod blobs;
mod choose;
mod tags;

pub use tags::PushOptions;
