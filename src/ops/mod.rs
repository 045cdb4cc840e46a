//! The operations. Each resolves a catalog, makes a plan, has it carried out and returns the
//! report. None prints.

mod entries;
mod fetch;
mod images;
mod install;
mod kubesum;
mod list;
mod lock;
mod lock_file;
mod mirror;
mod push;
mod verify;

pub use kubesum::{Kubesum, Options};
pub use lock::{Gates, LockOptions, Outdated};
pub use mirror::MirrorOptions;
pub use push::PushOptions;
pub use verify::Absent;
