//! The bytes of a URL or a path, in order.
//!
//! A `client` sends one request and follows its redirects. A `part` is one try at one byte range.
//! A `download` keeps several parts going, hands on their bytes in order and asks again for what
//! failed, as often as `retry` allows. Nothing here knows whether the bytes are the right ones.

mod client;
mod content_range;
mod document;
mod download;
mod fault;
mod local;
mod location;
mod part;
mod retry;
mod throttle;

use std::sync::Arc;

use bytes::Bytes;

pub use client::{Client, Network};
#[cfg(any(test, feature = "internals"))]
pub use content_range::ContentRange;
pub use document::Document;
pub use download::Ranges;
pub use fault::Fault;
pub use location::{Address, Location};

use crate::progress::Task;
use download::Download;
use local::LocalCopy;

/// One file on its way, from the network or from a folder.
pub enum Transfer {
    Remote(Box<Download>),
    Local(LocalCopy),
}

impl Transfer {
    /// Starts at byte `offset`.
    pub async fn open(
        client: &Arc<Client>,
        location: &Location,
        offset: u64,
        ranges: Ranges,
        task: &Arc<Task>,
    ) -> Result<Self, Fault> {
        task.resume_at(offset);
        match location {
            Location::Url(address) => {
                let download = Download::new(client, address, offset, ranges, task);
                Ok(Self::Remote(Box::new(download)))
            }
            Location::Path(path) => {
                LocalCopy::open(client, path, offset, task).await.map(Self::Local)
            }
        }
    }

    /// The next bytes, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Fault> {
        match self {
            Self::Remote(download) => download.next().await,
            Self::Local(copy) => copy.next().await,
        }
    }

    /// If the end could have been a dropped connection, makes [`Self::next`] ask for more.
    pub fn doubt_the_end(&mut self) -> bool {
        match self {
            Self::Remote(download) => download.doubt_the_end(),
            Self::Local(_) => false,
        }
    }
}
