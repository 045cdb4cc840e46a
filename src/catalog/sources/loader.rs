//! The changelogs and lock files that one operation has read, each at most once.

use std::collections::BTreeSet;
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
/// How far past the known series the oldest of a copy is looked for. That is four years.
const MAX_GAP: usize = 12;

#[derive(Clone)]
enum DigestPlace {
    Lock(PathBuf),
    Changelog(Location),
    /// It holds `CHANGELOG-1.N.md`.
    Folder(Location),
}

/// The index of a place, and a series if the place is a folder.
type Key = (usize, Option<Series>);

/// Nothing is asked for twice, whatever the answer was.
enum Loaded {
    Read { listing: Arc<Listing>, is_current: bool },
    Absent(Address, u16),
    Failed(Cause),
}

/// Why a changelog on a server is not at hand.
enum Lack {
    NotCached(Address),
    Absent(Address, u16),
}

pub(super) struct Loader {
    places: Vec<DigestPlace>,
    pub(super) is_upstream: bool,
    refresh: bool,
    since: Option<PathBuf>,
    pub(super) client: Arc<Client>,
    cache: Option<Cache>,
    read: IndexMap<Key, Loaded>,
}

impl Loader {
    pub(super) fn new(digests: &Digests, client: Arc<Client>, cache: Option<Cache>) -> Self {
        let place = |location: &Location| match location {
            Location::Url(address) if address.path().ends_with('/') => {
                DigestPlace::Folder(location.clone())
            }
            Location::Path(path) if path.is_dir() => DigestPlace::Folder(location.clone()),
            _ => DigestPlace::Changelog(location.clone()),
        };
        let places = match &digests.source {
            DigestSource::Upstream => {
                let usual = || UPSTREAM_CHANGELOGS.parse().expect("a valid URL");
                vec![DigestPlace::Folder(Location::Url(
                    digests.upstream.clone().unwrap_or_else(usual),
                ))]
            }
            DigestSource::Changelogs(locations) => locations.iter().map(place).collect(),
            DigestSource::Lock(path) => vec![DigestPlace::Lock(path.clone())],
        };
        let is_upstream = matches!(digests.source, DigestSource::Upstream);
        Self {
            places,
            is_upstream,
            refresh: digests.refresh,
            since: digests.since.clone(),
            client,
            cache,
            read: IndexMap::new(),
        }
    }

    pub(super) fn listings(&self) -> impl Iterator<Item = &Arc<Listing>> {
        self.read.values().filter_map(|state| match state {
            Loaded::Read { listing, .. } => Some(listing),
            _ => None,
        })
    }

    pub(super) fn name(&self) -> String {
        let since = self.since.as_deref().map(|old| format!(" since {}", store::name_of(old)));
        text::list(self.places.iter().map(|place| match place {
            DigestPlace::Lock(path) | DigestPlace::Changelog(Location::Path(path)) => {
                store::name_of(path)
            }
            DigestPlace::Changelog(location) | DigestPlace::Folder(location) => {
                location.to_string()
            }
        })) + &since.unwrap_or_default()
    }

    pub(super) fn has_folder_on_a_server(&self) -> bool {
        self.places.iter().any(|place| matches!(place, DigestPlace::Folder(Location::Url(_))))
    }

    pub(super) fn is_lock(&self) -> bool {
        matches!(self.places[..], [DigestPlace::Lock(_)])
    }

    /// Reads whatever may speak of `series`. Offline, a changelog that is not cached is an error.
    pub(super) async fn load(&mut self, series: Series, need: Need<'_>) -> Result<()> {
        for index in 0..self.places.len() {
            self.require(index, Some(series), need).await?;
        }
        Ok(())
    }

    async fn require(
        &mut self,
        index: usize,
        series: Option<Series>,
        need: Need<'_>,
    ) -> Result<()> {
        let (address, code) = match self.load_one(index, series, need).await? {
            Some(Lack::NotCached(address)) if !matches!(need, Need::AtHand) => {
                return Err(Cause::NotCached(address));
            }
            Some(Lack::Absent(address, code)) if !matches!(need, Need::AtHand) => (address, code),
            _ => return Ok(()),
        };
        // An object store says 403 for what it lacks, but also for wrong credentials. And upstream
        // has all the series that we know of, unless it is a copy that has shown others.
        let is_proven = !address.is_github()
            && self
                .read
                .iter()
                .any(|((place, _), state)| *place == index && matches!(state, Loaded::Read { .. }));
        let is_known = self.is_upstream
            && series
                .is_some_and(|s| (Series::OLDEST..=BuiltIn::DIGESTS.newest_series()).contains(&s));
        match self.places[index] {
            DigestPlace::Folder(_) if is_proven || (code != 403 && !is_known) => Ok(()),
            _ => {
                Err(Cause::Changelog { address, source: Fault::Status { code, retry_after: None } })
            }
        }
    }

    /// Every series that the places may hold, newest first.
    pub(super) async fn all_series(&mut self, need: Need<'_>) -> Result<Vec<Series>> {
        let mut all = BTreeSet::new();
        for index in 0..self.places.len() {
            match self.places[index].clone() {
                DigestPlace::Folder(Location::Path(folder)) => {
                    all.extend(blocking(move || series_in(&folder)).await?);
                }
                DigestPlace::Folder(Location::Url(_)) => {
                    all.extend(self.probe(index, need).await?.and_older())
                }
                DigestPlace::Lock(_) | DigestPlace::Changelog(_) => {
                    self.require(index, None, need).await?;
                }
            }
        }
        all.extend(self.listings().flat_map(|listing| listing.releases.keys()).map(|v| v.series()));
        Ok(all.into_iter().rev().collect())
    }

    /// The newest series in a folder on a server, which nothing lists.
    async fn probe(&mut self, index: usize, need: Need<'_>) -> Result<Series> {
        let known = BuiltIn::DIGESTS.newest_series();
        let later: Vec<_> = std::iter::successors(Some(known.next()), |series| Some(series.next()))
            .take(MAX_PROBES)
            .collect();
        if matches!(need, Need::AtHand) {
            return Ok(later[MAX_PROBES - 1]);
        }
        // A copy may have only older series, or only newer ones.
        let mut newest = None;
        for series in
            [later[0]].into_iter().chain(known.and_older()).chain(later[1..MAX_GAP].iter().copied())
        {
            match self.load_one(index, Some(series), need).await? {
                None => newest = Some(series),
                Some(Lack::Absent(address, _)) if !address.is_github() => continue,
                Some(_) if series == later[0] => continue,
                Some(_) => {}
            }
            break;
        }
        let Some(mut newest) = newest else {
            return self.require(index, Some(known), need).await.map(|()| known);
        };
        while newest < later[MAX_PROBES - 1]
            && self.load_one(index, Some(newest.next()), need).await?.is_none()
        {
            newest = newest.next();
        }
        // On GitHub, this fails for any answer but 404.
        if !self.client.network.offline {
            self.require(index, Some(newest.next()), need).await?;
        }
        Ok(newest)
    }

    /// `None` if the file is read now, or a folder on this machine does not have it.
    async fn load_one(
        &mut self,
        index: usize,
        series: Option<Series>,
        need: Need<'_>,
    ) -> Result<Option<Lack>> {
        let place = self.places[index].clone();
        let series = series.filter(|_| matches!(place, DigestPlace::Folder(_)));
        match self.read.get(&(index, series)) {
            Some(Loaded::Read { listing, is_current })
                if *is_current || need.is_met_by_old(listing) =>
            {
                return Ok(None);
            }
            Some(Loaded::Absent(address, code)) => {
                return Ok(Some(Lack::Absent(address.clone(), *code)));
            }
            Some(Loaded::Failed(cause)) if !matches!(need, Need::AtHand) => {
                return Err(cause.clone());
            }
            Some(Loaded::Failed(_)) => return Ok(None),
            _ => {}
        }
        let location = match place {
            DigestPlace::Lock(path) => Location::Path(path),
            DigestPlace::Changelog(location) => location,
            DigestPlace::Folder(folder) => {
                folder.join(&series.map(Series::changelog_name).unwrap_or_default())
            }
        };
        let answer = match &location {
            Location::Url(address) => {
                remote::load(&self.client, self.cache.as_ref(), address, need, self.refresh).await
            }
            Location::Path(path) if self.is_lock() => {
                let (path, since) = (path.clone(), self.since.clone());
                blocking(move || read_lock(&path, since.as_deref())).await
            }
            Location::Path(path) => {
                let path = path.clone();
                blocking(move || read_changelog(&path, series.is_some())).await
            }
        };
        let admit = |listing, is_current| Loaded::Read {
            listing: Arc::new(self.admit(listing, series)),
            is_current,
        };
        let (state, result) = match (answer, location) {
            (Ok(Answer::Current(listing)), _) => (admit(listing, true), Ok(None)),
            (Ok(Answer::Old(listing)), _) => (admit(listing, false), Ok(None)),
            (Ok(Answer::Absent(code)), Location::Url(address)) => {
                (Loaded::Absent(address.clone(), code), Ok(Some(Lack::Absent(address, code))))
            }
            (Ok(Answer::NotCached), Location::Url(address)) => {
                return Ok(Some(Lack::NotCached(address)));
            }
            (Ok(_), Location::Path(_)) => return Ok(None),
            (Err(cause), _) => (Loaded::Failed(cause.clone()), Err(cause)),
        };
        self.read.insert((index, series), state);
        result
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

fn read_changelog(path: &Path, may_be_absent: bool) -> Result<Answer> {
    if may_be_absent && !path.try_exists().cannot("read", path)? {
        return Ok(Answer::Absent(404));
    }
    changelog::parse(&store::read_named(path)?, &store::name_of(path)).map(Answer::Current)
}

fn read_lock(path: &Path, since: Option<&Path>) -> Result<Answer> {
    let (bytes, name) = (store::read_lock(path)?, store::name_of(path));
    let mut lock = Lock::parse(&text::decode(&bytes), &name)?;
    if let Some(old) = since {
        lock = lock.news_since(&Lock::read(old)?);
        if lock.is_empty() {
            return Err(Cause::NothingNew { new: name, old: store::name_of(old) });
        }
    }
    Ok(Answer::Current(Listing::of_lock(&lock, Some(Hasher::digest(Algorithm::Sha256, &bytes)))))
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
