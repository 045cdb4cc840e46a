//! Many streams in, digests out.
//!
//! One SHA-2 stream is serial, but separate streams can share the lanes of a vector register.
//! A [`Pool`] of threads takes a slice of several streams at each turn (`schedule`), cuts the
//! slices into blocks (`hasher`) and hands them to a [`Backend`], whose `lanes` run the one
//! `kernel`, for either size of `word`, on the processor's vectors (`x86`). `sha2` does everything
//! that lanes do not help.

mod backend;
mod digest;
mod hasher;
#[cfg(target_arch = "x86_64")]
mod kernel;
mod lanes;
mod pool;
mod schedule;
mod stream;
#[cfg(test)]
mod tests;
mod word;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use backend::Backend;
pub use digest::{Algorithm, Digest};
pub use hasher::{Fingerprint, Hasher};
pub use pool::{Pipe, Pool};
