//! One changelog on a server, by way of the cache.

use std::time::Duration;

use crate::catalog::{Cache, Catalog, changelog};
use crate::concurrent::blocking;
use crate::error::{Error, Result};
use crate::progress::Level;
use crate::release::Version;
use crate::transfer::{Address, Client, Document, Fault};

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
    pub(super) fn is_met_by_old(self, catalog: &Catalog) -> bool {
        match self {
            Self::AtHand => true,
            Self::Release(version) => {
                catalog.tables.get(version).is_some_and(|table| table.clone().usable().is_ok())
            }
            Self::Current => false,
        }
    }
}

pub(super) enum Answer {
    /// As new as it can be had.
    Current(Catalog),
    Old(Catalog),
    NotFound,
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
        return Err(Error::request(format!("digests may not travel over plain HTTP: {address}"))
            .with_hint("use https, or save the changelog and name the file"));
    }
    let cached = match cache.filter(|_| !refresh) {
        Some(cache) => read_cached(cache.clone(), address.clone()).await?,
        None => None,
    };
    let copy = match cached {
        // An empty copy records a 404. Only `--offline` believes it.
        Some((_, document, _)) if document.body.is_empty() && client.network.offline => {
            return Ok(Answer::NotFound);
        }
        Some((catalog, ..)) if need.is_met_by_old(&catalog) => return Ok(Answer::Old(catalog)),
        Some((catalog, _, age)) if client.network.offline => {
            let text = format!("offline: using a copy of {address} that is {} old", rough(age));
            client.progress.say(Level::Warning, text);
            return Ok(Answer::Current(catalog));
        }
        None if client.network.offline || matches!(need, Need::AtHand) => {
            return Ok(Answer::NotCached);
        }
        cached => cached.map(|(_, document, _)| document),
    };

    let etag = copy.as_ref().and_then(|copy| copy.etag.as_deref());
    let document =
        match client.document(address, etag).await {
            Ok(document) => document.or(copy).expect("only a copy's ETag can be confirmed"),
            Err(fault) if fault.is_not_found() => {
                if let Some(cache) = cache.filter(|_| copy.is_none() && !refresh).cloned() {
                    let (address, nothing) = (
                        address.clone(),
                        Document { body: Vec::new(), etag: None, is_surely_whole: true },
                    );
                    blocking(move || cache.save_changelog(&address, &nothing)).await?;
                }
                return Ok(Answer::NotFound);
            }
            Err(Fault::TooLarge(_)) => return Err(crate::text::too_large(address)),
            Err(fault @ Fault::Tls(_)) => return Err(fault.into_error(address)),
            Err(fault) => return Err(fault.into_error(address).with_hint(
                "try again later; with --lock FILE, made by `kubesum lock`, no changelog is needed",
            )),
        };
    let (cache, address) = (cache.cloned(), address.clone());
    blocking(move || {
        let catalog = changelog::parse(&document.body, &address.to_string())?;
        cache.map_or(Ok(()), |cache| cache.save_changelog(&address, &document))?;
        Ok(Answer::Current(catalog))
    })
    .await
}

/// A copy that does not parse counts as none.
async fn read_cached(
    cache: Cache,
    address: Address,
) -> Result<Option<(Catalog, Document, Duration)>> {
    blocking(move || {
        Ok(cache.changelog(&address)?.and_then(|(document, age)| {
            let parsed = changelog::parse(&document.body, &address.to_string()).ok();
            Some((parsed.or(document.body.is_empty().then(Catalog::default))?, document, age))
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
