//! One changelog on a server, by way of the cache.

use std::time::Duration;

use crate::catalog::{Cache, Listing, changelog};
use crate::cause::{Cause, Result};
use crate::concurrent::blocking;
use crate::location::Address;
use crate::progress::Level;
use crate::release::Version;
use crate::transfer::{Client, Document, Fault};

/// What a changelog is needed for, which decides whether a cached copy will do.
#[derive(Clone, Copy)]
pub(super) enum Need<'a> {
    /// Whatever costs no request.
    AtHand,
    /// Digests do not change, so any copy with this release will do.
    Release(&'a Version),
    /// What is newest, or all there is.
    Current,
}

impl Need<'_> {
    pub(super) fn is_met_by_old(self, listing: &Listing) -> bool {
        match self {
            Self::AtHand => true,
            Self::Release(version) => listing
                .releases
                .get(version)
                .is_some_and(|release| release.clone().usable().is_ok()),
            Self::Current => false,
        }
    }
}

pub(super) enum Answer {
    /// As new as it can be had.
    Current(Listing),
    Old(Listing),
    /// With the status that says so.
    Absent(u16),
    /// There is no copy, and no request was to be made.
    NotCached,
}

pub(super) async fn load(
    client: &Client,
    cache: Option<&Cache>,
    address: &Address,
    need: Need<'_>,
    refresh: bool,
) -> Result<Answer> {
    if !address.is_secure() {
        return Err(Cause::InsecureDigests(address.clone()));
    }
    let cached = match cache.filter(|_| !refresh) {
        Some(cache) => read_cached(cache.clone(), address.clone()).await?,
        None => None,
    };
    let copy = match cached {
        // An empty copy records that there is none. Only `--offline` believes it.
        Some((_, document, _)) if document.body.is_empty() && client.network.offline => {
            return Ok(Answer::Absent(404));
        }
        Some((listing, ..)) if need.is_met_by_old(&listing) => return Ok(Answer::Old(listing)),
        Some((listing, _, age)) if client.network.offline => {
            let text = format!("offline: using a copy of {address} that is {} old", rough(age));
            client.progress.say(Level::Warning, text);
            return Ok(Answer::Current(listing));
        }
        None if client.network.offline || matches!(need, Need::AtHand) => {
            return Ok(Answer::NotCached);
        }
        cached => cached.map(|(_, document, _)| document),
    };

    let etag = copy.as_ref().and_then(|copy| copy.etag.as_deref());
    let document = match client.document(address, etag).await {
        Ok(document) => document.or(copy).expect("only a copy's ETag can be confirmed"),
        Err(Fault::Status { code: code @ (403 | 404 | 410), .. }) => {
            if let Some(cache) = cache
                .filter(|_| copy.is_none() && !refresh && (code != 403 || !address.is_github()))
                .cloned()
            {
                let address = address.clone();
                let nothing = Document { body: Vec::new(), etag: None, is_surely_whole: true };
                blocking(move || cache.save_changelog(&address, &nothing)).await?;
            }
            return Ok(Answer::Absent(code));
        }
        Err(Fault::TooLarge(limit)) => {
            return Err(Cause::TooLarge { name: address.to_string(), limit });
        }
        Err(source) => return Err(Cause::Changelog { address: address.clone(), source }),
    };
    let (cache, address) = (cache.cloned(), address.clone());
    blocking(move || {
        let listing = changelog::parse(&document.body, &address.to_string())?;
        cache.map_or(Ok(()), |cache| cache.save_changelog(&address, &document))?;
        Ok(Answer::Current(listing))
    })
    .await
}

/// A copy that does not parse counts as none.
async fn read_cached(
    cache: Cache,
    address: Address,
) -> Result<Option<(Listing, Document, Duration)>> {
    blocking(move || {
        Ok(cache.changelog(&address)?.and_then(|(document, age)| {
            let parsed = changelog::parse(&document.body, &address.to_string()).ok();
            Some((parsed.or(document.body.is_empty().then(Listing::default))?, document, age))
        }))
    })
    .await
}

fn rough(age: Duration) -> String {
    let (number, unit) = match age.as_secs() {
        seconds @ ..120 => (seconds, "second"),
        seconds @ ..7200 => (seconds / 60, "minute"),
        seconds @ ..172_800 => (seconds / 3600, "hour"),
        seconds => (seconds / 86_400, "day"),
    };
    crate::text::count(number as usize, unit)
}
