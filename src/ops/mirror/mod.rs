//! Building and updating a mirror.
//!
//! The order in `update` makes every moment safe to serve and to be killed in: the lock says what
//! should be there, then come tarballs and binaries, their sums and the markers, and only then is
//! anything taken away. `prepare` decides all that can be known before the first change, from the
//! `options`, what is `found` and what the source can `confirm`. `ownership` says which files
//! kubesum may replace or remove, and `finish` removes them. `images` and `companions` do the same
//! for theirs.

mod companions;
mod confirm;
mod finish;
mod found;
mod images;
mod options;
mod ownership;
mod prepare;
mod update;

pub use options::MirrorOptions;
