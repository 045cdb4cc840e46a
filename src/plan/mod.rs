//! What belongs at each path. Everything here is a pure function, and touches no file.
//!
//! A [`Plan`] starts with downloads and the tarballs to unpack, as `mirror`, `binaries` or `audit`
//! chooses them. Unpacking adds the members, and `derived` and `signatures` add what follows from
//! both. `pins` works out what a mirror's lock is to say. An [`ImageLayout`] is the plan for its
//! images.

mod audit;
mod binaries;
mod derived;
mod files;
mod images;
mod mirror;
mod pins;
mod signatures;
#[cfg(test)]
mod tests;

pub use audit::{Audit, Fetching, PassedOver, Scope};
pub use derived::contents;
pub use files::{Extent, Plan, Supply, Unpacking};
pub use images::{ImageLayout, Role, Tree};
pub use mirror::{is_pinned_path, subject_in};
pub use pins::{add_extras, next_lock};
