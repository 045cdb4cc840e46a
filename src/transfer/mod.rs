//! The bytes of a URL or a path, in order.
//!
//! The `client` has the `credentials`, `proxy` and `tls` for each `request`. A `call` follows its
//! redirects, and answers a registry's `challenge`. A `part` is one try at one byte range, and a
//! `download` keeps several going, hands on their bytes in order and asks again for what failed, as
//! often as `retry` allows. A `repository` is written to. Nothing here knows whether the bytes are
//! the right ones.

mod call;
mod challenge;
mod client;
mod content_range;
mod credentials;
mod document;
mod download;
mod fault;
mod file;
mod grants;
mod health;
mod local;
mod network;
mod part;
mod proxy;
mod repository;
mod request;
mod retry;
mod roots;
mod throttle;
mod tls;

pub use client::Client;
#[cfg(any(test, feature = "internals"))]
pub use content_range::ContentRange;
pub use credentials::Access;
pub use document::Document;
pub use download::Ranges;
pub use fault::Fault;
pub use file::Transfer;
pub use network::Network;
pub use repository::{Repository, Tagged, Upload};
pub use tls::identity_in;
