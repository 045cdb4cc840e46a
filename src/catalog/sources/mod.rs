//! Where digests come from. `resolve` decides what an operation needs, the `loader` reads each
//! changelog or lock file for it once, and `remote` gets one from a server or the cache.
//! `checksums` reads what companions publish.

mod checksums;
mod loader;
mod options;
mod remote;
mod resolve;

pub use options::{DigestSource, Digests};
pub use resolve::Sources;
