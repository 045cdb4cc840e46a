//! Carrying out a plan: observing each path and, unless that is all, making it right.
//!
//! The `worker` gets and hashes the large files. `members` brings in what `unpack` finds inside the
//! tarballs that `supply` opens, or else what is to be had `bare`. `small` and `signatures` do the
//! files that follow from both. `stages` puts those in order, and `images` does the same for the
//! blobs of an OCI layout. An error about one file ends up in its observation, and never stops the
//! others.

mod bare;
mod images;
mod members;
mod signatures;
mod small;
mod stages;
mod supply;
mod unpack;
mod worker;

pub use worker::{Mode, Worker};
