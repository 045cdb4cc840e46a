//! All guessing about files that kubesum comes across: which release is this, is it a binary, is
//! this a mirror and where does it begin? All calls block.
//!
//! `walk` sorts what lies below the user's paths into each `folder`, `names` knows what a name
//! suggests, `claims` what a binary says of itself, `layouts` where a mirror's images are, and
//! `companions` where theirs are. A guess only chooses what to compare with, so a wrong one can
//! pass no file.

mod claims;
mod companions;
mod folder;
mod layouts;
mod names;
mod walk;

pub use claims::Claims;
pub use folder::{FileSort, Folder};
pub use layouts::FoundLayout;
pub use names::{installed_in, is_tarball_name, is_unzipped};
pub use walk::Survey;
