//! Building and updating a mirror.
//!
//! The order in `update` makes every moment safe to serve and to be killed in: the lock says what
//! should be there, then come tarballs and binaries, their sums and the markers, and only then is
//! anything taken away. `prepare` decides all that can be known before the first change, and
//! `ownership` which files kubesum may replace or remove.

mod images;
mod ownership;
mod prepare;
mod update;

pub use prepare::MirrorOptions;
