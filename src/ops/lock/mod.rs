//! Writing, moving and checking pins. No operation here changes a pinned digest.

mod binaries;
mod check;
mod edit;

pub use check::{Gates, Outdated};
pub use edit::LockOptions;
