//! A plan for files that are there already: what should each of them be, and what is lacking?
//!
//! Within a `scope`, `tarballs` and then `bare` binaries are planned, those of `companions` among
//! them. Once they are observed, the `rest` is whatever they leave unexplained, and what was asked
//! for and never met is `absent`.

mod absent;
mod bare;
mod companions;
mod rest;
mod scope;
mod tarballs;

pub use rest::PassedOver;
pub use scope::{Audit, Fetching, Scope};
