//! One file from a server or a folder, read alike.

use std::sync::Arc;

use bytes::Bytes;

use super::download::Download;
use super::local::LocalCopy;
use super::{Client, Fault, Ranges};
use crate::location::Location;
use crate::progress::Task;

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
        max_size: u64,
        task: &Arc<Task>,
    ) -> Result<Self, Fault> {
        task.resume_at(offset);
        match location {
            Location::Url(address) => {
                let download = Download::new(client, address, offset, ranges, max_size, task);
                Ok(Self::Remote(Box::new(download)))
            }
            Location::Path(path) => {
                LocalCopy::open(client, path, offset, max_size, task).await.map(Self::Local)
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
