//! A file of digests that is read whole, and never cached.

use crate::cause::{Cause, Result};
use crate::concurrent::blocking;
use crate::location::{Address, Location};
use crate::store;
use crate::transfer::{Client, Fault};

/// `failed` says what a fault of the network means to the caller.
pub(super) async fn read(
    location: &Location,
    client: &Client,
    failed: fn(Address, Fault) -> Cause,
) -> Result<Vec<u8>> {
    match location.clone() {
        Location::Path(path) => blocking(move || store::read_named(&path)).await,
        Location::Url(address) if !address.is_secure() => Err(Cause::InsecureDigests(address)),
        Location::Url(address) => match client.document(&address, None).await {
            Ok(document) => Ok(document.map(|document| document.body).unwrap_or_default()),
            Err(fault) => Err(failed(address, fault)),
        },
    }
}
