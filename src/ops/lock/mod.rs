//! Writing, moving and checking pins. No operation here changes a pinned digest.

mod binaries;
mod check;
mod edit;
mod images;

pub use check::{Gates, Outdated};
pub use edit::LockOptions;
