//! Filling the catalog with what an operation needs, and which release a selector means.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::loader::Loader;
use super::remote::Need;
use super::{Digests, checksums};
use crate::catalog::built_in::BuiltIn;
use crate::catalog::{Cache, Catalog, Release, Slot};
use crate::cause::{Cause, Result};
use crate::location::Location;
use crate::progress::Level;
use crate::release::{Selector, Series, Version, vendor_build};
use crate::text::list;
use crate::transfer::Client;

/// How many of the newest series upstream a search for a digest goes through.
const SEARCHED_SERIES: usize = 4;

/// The digests as one operation sees them. Nothing is asked for twice, so answers agree.
pub struct Sources {
    loader: Loader,
    catalog: Catalog,
    checksums: Result<Location>,
    /// The user has named that place.
    pub has_own_checksums: bool,
}

impl Sources {
    pub fn new(digests: &Digests, client: Arc<Client>, cache: Option<Cache>) -> Self {
        let loader = Loader::new(digests, client, cache);
        let catalog = Catalog {
            name: loader.name(),
            is_upstream: loader.is_upstream,
            is_lock: loader.is_lock(),
            asks_for_signatures: digests.signatures,
            built_in: (loader.is_upstream && !digests.refresh).then_some(BuiltIn::DIGESTS),
            ..Catalog::default()
        };
        Self {
            loader,
            catalog,
            checksums: checksums::base(digests),
            has_own_checksums: digests.companions.is_some(),
        }
    }

    pub fn without_built_in(mut self) -> Self {
        self.catalog.built_in = None;
        self
    }

    /// All that has been read so far.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub async fn resolve(&mut self, selector: &Selector) -> Result<Arc<Release>> {
        let version = match selector {
            Selector::Exact(version) => {
                // Only the user's own digests can have such a version, and no server is asked for
                // it.
                if let Some(vendor) = vendor_build(&version.to_string()) {
                    self.load(version.series(), Need::AtHand).await?;
                    self.catalog.listed(version).next().ok_or(vendor)?;
                }
                Some(version.clone())
            }
            Selector::Series(series) => self.newest_final(*series).await?,
            Selector::Stable => match self.newest_series(true).await? {
                Some(series) => self.newest_final(series).await?,
                None => None,
            },
        };
        let release = match version {
            Some(version) => self.lookup(&version).await?,
            None => None,
        };
        let Some(release) = release else { return Err(self.no_such(selector).await) };
        if !matches!(selector, Selector::Exact(_)) {
            self.say(Level::Info, &format!("{selector} is {}", release.version));
        }
        Ok(release)
    }

    /// The releases that `selectors` mean, each once and in that order.
    pub async fn resolve_all(&mut self, selectors: &[Selector]) -> Result<Vec<Arc<Release>>> {
        let mut releases = indexmap::IndexMap::new();
        for selector in selectors {
            let release = self.resolve(selector).await?;
            releases.insert(release.version.clone(), release);
        }
        Ok(releases.into_values().collect())
    }

    /// Every release with digests, as [`Self::versions`] finds them with no series named.
    pub async fn all(&mut self) -> Result<Vec<Arc<Release>>> {
        let mut releases = Vec::new();
        for version in self.versions(&[], true).await? {
            releases.extend(self.lookup(&version).await?);
        }
        if releases.is_empty() {
            return Err(Cause::NoReleases(self.catalog.name.clone()));
        }
        Ok(releases)
    }

    /// The same for a lock file, which may pin nothing but companions and images.
    pub async fn all_pinned(&mut self) -> Result<Vec<Arc<Release>>> {
        self.load_for_search().await?;
        if self.catalog.has_only_extras() { Ok(Vec::new()) } else { self.all().await }
    }

    /// Looks these releases up. The catalog keeps a failure for whoever needs that release.
    pub async fn prepare(&mut self, versions: BTreeSet<Version>) {
        for version in &versions {
            let _ = self.lookup(version).await;
        }
    }

    /// The same for the downloads of companions. A lock file has said all that it will.
    pub async fn prepare_companions(&mut self, mut slots: BTreeSet<Slot>) {
        slots.retain(|slot| !self.catalog.is_lock && !self.catalog.checksums.contains_key(slot));
        self.catalog
            .checksums
            .extend(checksums::read(&self.checksums, slots, &self.loader.client).await);
    }

    /// What messages call the place that checksum files are read from.
    pub fn checksums_name(&self) -> String {
        self.checksums.as_ref().map(Location::to_string).unwrap_or_default()
    }

    /// `None` if the source does not have it; an error if it is unusable.
    pub async fn lookup(&mut self, version: &Version) -> Result<Option<Arc<Release>>> {
        if !self.catalog.resolved.contains_key(version) {
            let release = self.read_release(version).await;
            self.catalog.resolved.insert(version.clone(), release);
        }
        self.catalog.release(version)
    }

    async fn read_release(&mut self, version: &Version) -> Result<Option<Arc<Release>>> {
        let built_in = self.catalog.built_in.and_then(|digests| digests.release(version));
        if built_in.is_none() {
            self.load(version.series(), Need::Release(version)).await?;
        }
        for (release, text) in self.catalog.listings.iter().flat_map(|listing| &listing.warnings) {
            if release.as_ref() == Some(version) {
                self.say(Level::Warning, text);
            }
        }
        self.catalog.merged(version, built_in)
    }

    /// The releases with digests in these series, newest first. With none named: all of a given
    /// source, or upstream's newest series (that has a final release, unless `pre`).
    pub async fn versions(&mut self, series: &[Series], pre: bool) -> Result<Vec<Version>> {
        let series = match series {
            [] if self.catalog.is_upstream => Vec::from_iter(self.newest_series(!pre).await?),
            [] => self.loader.all_series(Need::Current).await?,
            named => named.to_vec(),
        };
        for &series in &series {
            self.load(series, Need::Current).await?;
        }
        let (series, mut versions) = (BTreeSet::from_iter(series), Vec::new());
        for version in self.catalog.versions().into_iter().rev() {
            if !series.contains(&version.series()) || !(pre || version.is_final()) {
                continue;
            }
            if self.catalog.listed(version).any(Release::has_digests) {
                versions.push(version.clone());
            } else if let Err(why) = self.catalog.merged(version, None) {
                self.say(Level::Info, &format!("left out: {why}"));
            }
        }
        Ok(versions)
    }

    /// The built-in and cached releases, newest first. It makes no request.
    pub async fn versions_at_hand(&mut self) -> Vec<Version> {
        self.load_at_hand().await;
        let cached = self
            .catalog
            .all_listed()
            .filter(|release| release.has_digests())
            .map(|release| release.version.clone());
        let all: BTreeSet<_> = cached
            .chain(self.catalog.built_in.iter().flat_map(|digests| digests.versions()))
            .collect();
        all.into_iter().rev().collect()
    }

    pub async fn newest_final(&mut self, series: Series) -> Result<Option<Version>> {
        self.load(series, Need::Current).await?;
        Ok(self.catalog.versions_in(series).filter(|version| version.is_final()).max().cloned())
    }

    /// Up to `enough` series after this one that have a final release, oldest first.
    pub async fn newer_series(&mut self, series: Series, enough: usize) -> Result<Vec<Series>> {
        let later: Vec<_> = if self.loader.has_folder_on_a_server() {
            std::iter::successors(Some(series.next()), |series| Some(series.next()))
                .take(enough)
                .collect()
        } else {
            self.loader
                .all_series(Need::Current)
                .await?
                .into_iter()
                .rev()
                .filter(|other| *other > series)
                .collect()
        };
        let mut newer = Vec::new();
        for series in later {
            if newer.len() < enough && self.newest_final(series).await?.is_some() {
                newer.push(series);
            } else if self.catalog.is_upstream {
                break;
            }
        }
        Ok(newer)
    }

    async fn newest_series(&mut self, with_final: bool) -> Result<Option<Series>> {
        for series in self.loader.all_series(Need::Current).await? {
            let has_final = self.newest_final(series).await?.is_some();
            if has_final || (!with_final && self.catalog.versions_in(series).next().is_some()) {
                return Ok(Some(series));
            }
        }
        Ok(None)
    }

    /// The error for a release that the source lacks. It says what the source does hold.
    pub async fn no_such(&mut self, selector: &Selector) -> Cause {
        if self.catalog.versions().is_empty() && !self.catalog.is_upstream {
            let _ = self.load_for_search().await;
        }
        self.catalog.no_such(selector)
    }

    /// Reads all of a given source, or the cached part of upstream.
    pub async fn load_for_search(&mut self) -> Result<()> {
        let need = if self.catalog.is_upstream { Need::AtHand } else { Need::Current };
        self.load_all(need, usize::MAX).await.map(drop)
    }

    /// Reads what costs no request, so that the catalog can say what a wrong file really is.
    pub async fn load_at_hand(&mut self) {
        let _ = self.load_all(Need::AtHand, usize::MAX).await;
    }

    /// Reads the rest of what a search by digest covers, and says what that is in all.
    pub async fn widen_search(&mut self) -> Result<String> {
        let mut searched = self.catalog.name.clone();
        if self.catalog.is_upstream {
            let series = list(self.load_all(Need::Current, SEARCHED_SERIES).await?);
            searched = format!("the built-in and cached digests and the changelogs of {series}");
        }
        self.catalog.all_listed().find_map(Release::damage).cloned().map_or(Ok(searched), Err)
    }

    async fn load_all(&mut self, need: Need<'_>, newest: usize) -> Result<Vec<Series>> {
        let mut all = self.loader.all_series(need).await?;
        // A lock of nothing but images has no series.
        self.catalog.listings = self.loader.listings().cloned().collect();
        all.truncate(newest);
        for &series in &all {
            self.load(series, need).await?;
        }
        Ok(all)
    }

    async fn load(&mut self, series: Series, need: Need<'_>) -> Result<()> {
        let loaded = self.loader.load(series, need).await;
        self.catalog.listings = self.loader.listings().cloned().collect();
        loaded
    }

    fn say(&self, level: Level, text: &str) {
        self.loader.client.progress.say(level, text);
    }
}
