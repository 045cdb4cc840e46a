//! The lock file: the `pins`, the `request`s that chose them, and their `format` on disk.

mod format;
mod pins;
mod request;

pub use format::{FILE_NAME, Miscount};
pub use pins::Lock;
pub use request::Request;
