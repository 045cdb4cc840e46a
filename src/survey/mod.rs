//! All guessing about files that kubesum comes across: which release is this, is it a binary, is
//! this a mirror and where does it begin? It reads no large file. All calls block.
//!
//! `walk` sorts what lies below the user's paths into each `folder`, and `names` knows what a
//! name suggests. A guess only chooses what to compare with, so a wrong one can pass no file.

mod folder;
mod names;
mod walk;

pub use folder::{Folder, Node};
pub use names::{is_tarball_name, is_unzipped};
pub use walk::Survey;
