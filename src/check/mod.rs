//! A path or some URLs, and a digest, become [`Verified`] or a failure.
//!
//! The `checker` hashes what is on disk, unless it is `small`, and a `sink` hashes what is being
//! written. `obtain` joins them to downloads, with resuming and failover. `proof` finds a signature
//! that holds.

mod checker;
mod obtain;
mod proof;
mod sink;
mod small;
mod verified;

pub use checker::Checker;
pub use obtain::{Attempt, Destination, Obtained, Outcome, Wanted};
pub use proof::Proof;
pub use small::Glimpse;
pub use verified::{Sample, Verified};
