//! A mirror on one port, read-only: its files, and the pull API of a registry.
//!
//! The `listener` takes connections. The `view` knows what the mirror should hold, and a request
//! gets a file only by way of it. `reply` puts that file, or a range of it, on the wire.

mod listener;
mod reply;
mod view;

pub use listener::{ServeOptions, Server};
