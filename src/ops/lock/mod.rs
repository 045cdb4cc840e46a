//! Writing, moving and checking pins. No operation here changes a pinned digest.

mod age;
mod check;
mod companions;
mod edit;
mod finish;
mod images;
mod tarballs;
mod update;

pub use age::Gates;
pub use check::Outdated;
pub use edit::LockOptions;
