//! The changelogs and lock files that one operation has read, each at most once.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::remote::{self, Answer, Need};
use super::{DigestSource, Digests};
use crate::catalog::built_in::BuiltIn;
use crate::catalog::lock::Lock;
use crate::catalog::{Cache, Listing, Release, changelog};
use crate::cause::{Cause, IoContext, Result};
use crate::concurrent::blocking;
use crate::hash::{Algorithm, Hasher};
use crate::location::{Address, Location};
use crate::progress::Level;
use crate::release::Series;
use crate::transfer::{Client, Fault};
use crate::{store, text};

const UPSTREAM_CHANGELOGS: &str =
    "https://raw.githubusercontent.com/kubernetes/kubernetes/master/CHANGELOG/";
/// A server that answers for every name must not keep us probing.
const MAX_PROBES: usize = 50;

#[derive(Clone)]
enum Place {
    Lock(PathBuf),
    Changelog(Location),
    /// It holds `CHANGELOG-1.N.md`.
    Folder(Location),
}

/// The index of a place, and a series if the place is a folder.
type Key = (usize, Option<Series>);

struct Read {
    listing: Arc<Listing>,
    is_current: bool,
}

pub(super) struct Loader {
    places: Vec<Place>,
    pub(super) is_upstream: bool,
    refresh: bool,
    pub(super) client: Arc<Client>,
    cache: Option<Cache>,
    /// `None` is a changelog that the folder does not have.
    read: IndexMap<Key, Option<Read>>,
    /// What could not be read is not asked for again.
    failed: HashMap<Key, Cause>,
}

impl Loader {
    pub(super) fn new(digests: &Digests, client: Arc<Client>, cache: Option<Cache>) -> Self {
        let place = |location: &Location| match location {
            Location::Url(address) if address.path().ends_with('/') => {
                Place::Folder(location.clone())
            }
            Location::Path(path) if path.is_dir() => Place::Folder(location.clone()),
            _ => Place::Changelog(location.clone()),
        };
        let places = match &digests.source {
            DigestSource::Upstream => {
                let usual = || UPSTREAM_CHANGELOGS.parse().expect("a valid URL");
                vec![Place::Folder(Location::Url(digests.upstream.clone().unwrap_or_else(usual)))]
            }
            DigestSource::Changelogs(locations) => locations.iter().map(place).collect(),
            DigestSource::Lock(path) => vec![Place::Lock(path.clone())],
        };
        let is_upstream = matches!(digests.source, DigestSource::Upstream);
        Self {
            places,
            is_upstream,
            refresh: digests.refresh,
            client,
            cache,
            read: IndexMap::new(),
            failed: HashMap::new(),
        }
    }

    pub(super) fn listings(&self) -> impl Iterator<Item = &Arc<Listing>> {
        self.read.values().flatten().map(|read| &read.listing)
    }

    pub(super) fn name(&self) -> String {
        text::list(self.places.iter().map(|place| match place {
            Place::Lock(path) | Place::Changelog(Location::Path(path)) => store::name_of(path),
            Place::Changelog(location) | Place::Folder(location) => location.to_string(),
        }))
    }

    pub(super) fn is_lock(&self) -> bool {
        matches!(self.places[..], [Place::Lock(_)])
    }

    /// Reads whatever may speak of `series`. Offline, a changelog that is not cached is an error.
    pub(super) async fn load(&mut self, series: Series, need: Need<'_>) -> Result<()> {
        for index in 0..self.places.len() {
            if let Some(address) = self.load_one(index, Some(series), need).await? {
                return Err(Cause::NotCached(address));
            }
        }
        Ok(())
    }

    /// Every series that the places may hold, newest first.
    pub(super) async fn all_series(&mut self, need: Need<'_>) -> Result<Vec<Series>> {
        let mut all = BTreeSet::new();
        for index in 0..self.places.len() {
            match self.places[index].clone() {
                Place::Folder(Location::Path(folder)) => {
                    all.extend(blocking(move || series_in(&folder)).await?);
                }
                Place::Folder(Location::Url(_)) => {
                    all.extend(self.probe(index, need).await?.and_older())
                }
                Place::Lock(_) | Place::Changelog(_) => {
                    if let Some(address) = self.load_one(index, None, need).await? {
                        return Err(Cause::NotCached(address));
                    }
                }
            }
        }
        all.extend(self.listings().flat_map(|listing| listing.releases.keys()).map(|v| v.series()));
        Ok(all.into_iter().rev().collect())
    }

    /// Nothing lists the series on a server, so this asks upward from the newest one known.
    async fn probe(&mut self, index: usize, need: Need<'_>) -> Result<Series> {
        let mut newest = BuiltIn::DIGESTS.newest_series();
        for _ in 0..MAX_PROBES {
            self.load_one(index, Some(newest.next()), need).await?;
            if !matches!(self.read.get(&(index, Some(newest.next()))), Some(Some(_))) {
                break;
            }
            newest = newest.next();
        }
        Ok(newest)
    }

    /// Returns the address of a changelog that was needed, and that only a request could bring.
    async fn load_one(
        &mut self,
        index: usize,
        series: Option<Series>,
        need: Need<'_>,
    ) -> Result<Option<Address>> {
        let place = self.places[index].clone();
        let series = series.filter(|_| matches!(place, Place::Folder(_)));
        let will_do = |read: &Read| read.is_current || need.is_met_by_old(&read.listing);
        if self.read.get(&(index, series)).is_some_and(|read| read.as_ref().is_none_or(will_do)) {
            return Ok(None);
        }
        if let Some(cause) = self.failed.get(&(index, series)) {
            return if matches!(need, Need::AtHand) { Ok(None) } else { Err(cause.clone()) };
        }
        let location = match place {
            Place::Lock(path) => Location::Path(path),
            Place::Changelog(location) => location,
            Place::Folder(folder) => {
                folder.join(&series.map(Series::changelog_name).unwrap_or_default())
            }
        };
        let answer = match &location {
            Location::Url(address) => {
                remote::load(&self.client, self.cache.as_ref(), address, need, self.refresh).await
            }
            Location::Path(path) => {
                let (path, is_lock) = (path.clone(), self.is_lock());
                blocking(move || read_file(&path, is_lock, series.is_some())).await
            }
        };
        let answer =
            answer.inspect_err(|cause| drop(self.failed.insert((index, series), cause.clone())))?;
        let is_known_upstream = self.is_upstream
            && series
                .is_some_and(|s| (Series::OLDEST..=BuiltIn::DIGESTS.newest_series()).contains(&s));
        let read = match (answer, location) {
            (Answer::Current(listing), _) => Some((listing, true)),
            (Answer::Old(listing), _) => Some((listing, false)),
            (Answer::NotCached, Location::Url(address)) if !matches!(need, Need::AtHand) => {
                return Ok(Some(address));
            }
            (Answer::NotCached, _) => return Ok(None),
            (Answer::NotFound, Location::Url(address)) if series.is_none() || is_known_upstream => {
                let source = Fault::Status { code: 404, retry_after: None };
                return Err(Cause::Changelog { address, source });
            }
            (Answer::NotFound, _) => None,
        };
        let read = read.map(|(listing, is_current)| Read {
            listing: Arc::new(self.admit(listing, series)),
            is_current,
        });
        self.read.insert((index, series), read);
        Ok(None)
    }

    /// A series' changelog speaks for that series alone, and upstream's links are not followed.
    fn admit(&self, mut listing: Listing, series: Option<Series>) -> Listing {
        listing
            .releases
            .retain(|version, _| series.is_none_or(|series| version.series() == series));
        if self.is_upstream {
            listing.releases.values_mut().for_each(Release::relink);
        }
        for (_, text) in listing.warnings.iter().filter(|(release, _)| release.is_none()) {
            self.client.progress.say(Level::Warning, text);
        }
        listing
    }
}

fn read_file(path: &Path, is_lock: bool, may_be_absent: bool) -> Result<Answer> {
    if may_be_absent && !path.try_exists().cannot("read", path)? {
        return Ok(Answer::NotFound);
    }
    let (bytes, name) = (store::read_named(path)?, store::name_of(path));
    let listing = if is_lock {
        let sha256 = Some(Hasher::digest(Algorithm::Sha256, &bytes));
        Listing::of_lock(&Lock::parse(&text::decode(&bytes), &name)?, sha256)
    } else {
        changelog::parse(&bytes, &name)?
    };
    Ok(Answer::Current(listing))
}

fn series_in(folder: &Path) -> Result<Vec<Series>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder).cannot("read", folder)? {
        let name = entry.cannot("read", folder)?.file_name();
        found.extend(name.to_str().and_then(Series::of_changelog));
    }
    if found.is_empty() {
        return Err(Cause::NoChangelogs(folder.to_owned()));
    }
    Ok(found)
}
