//! Checking what is on disk: an `audit` of any paths, the `installed` binaries, or a list of
//! `sums`. `identify` finds out what the files claim to be.

mod audit;
mod identify;
mod images;
mod installed;
mod sums;

pub use sums::Absent;
