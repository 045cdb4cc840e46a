//! Writing, moving and checking pins. No operation here changes a pinned digest.

mod binaries;
mod check;
mod companions;
mod edit;
mod finish;
mod images;
mod update;

pub use check::{Gates, Outdated};
pub use edit::LockOptions;
