//! Writing, moving and checking pins. No operation here changes a pinned digest.

mod check;
mod companions;
mod edit;
mod finish;
mod images;
mod tarballs;
mod update;

pub use check::{Gates, Outdated};
pub use edit::LockOptions;
