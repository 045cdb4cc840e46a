//! Where digests come from, and which release a selector means.

mod remote;
mod shelf;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::built_in::BuiltIn;
use super::lock::Request;
use super::{Artifact, Cache, Filter, Table};
use crate::error::{Error, Result};
use crate::hash::{Algorithm, Digest, Fingerprint};
use crate::progress::Level;
use crate::release::{ArtifactName, Selector, Series, Version};
use crate::text::list;
use crate::transfer::{Address, Client, Location};
use remote::Need;
use shelf::Shelf;

/// How many of the newest series upstream a search for a digest goes through.
const SEARCHED_SERIES: usize = 4;
const CARRY_DIGESTS: &str = "name a source of digests with --lock or --changelog. If you have none, \
    run `kubesum lock RELEASE` where there is a network, and carry that file across by a route you trust";

/// What is believed about the published files.
#[derive(Clone, Debug, Default)]
pub enum DigestSource {
    /// The built-in digests, then the changelogs on GitHub. Tarballs come from dl.k8s.io.
    #[default]
    Upstream,
    /// These changelogs alone: files, `-`, URLs, and folders or URLs ending in `/` that hold
    /// `CHANGELOG-1.N.md`. Tarballs come from the URLs in them.
    Changelogs(Vec<Location>),
    /// This lock file alone. Tarballs come from the URLs in it.
    Lock(PathBuf),
}

/// Where digests come from, and how fresh they must be.
#[derive(Clone, Debug, Default)]
pub struct Digests {
    /// What is believed.
    pub source: DigestSource,
    /// A copy of GitHub's `CHANGELOG/` folder, for [`DigestSource::Upstream`] to ask instead.
    pub upstream: Option<Address>,
    /// Ask afresh, past built-in and cached digests.
    pub refresh: bool,
}

/// The digests as one operation sees them. Nothing is asked for twice, so answers agree.
pub struct Sources {
    shelf: Shelf,
    built_in: Option<BuiltIn<'static>>,
    tables: BTreeMap<Version, Result<Option<Arc<Table>>>>,
    at_hand: Option<Result<()>>,
    searched: Option<Result<Vec<Series>>>,
}

impl Sources {
    pub fn new(digests: &Digests, client: Arc<Client>, cache: Option<Cache>) -> Self {
        let shelf = Shelf::new(digests, client, cache);
        let built_in = (shelf.is_upstream && !shelf.refresh).then_some(BuiltIn::DIGESTS);
        Self { shelf, built_in, tables: BTreeMap::new(), at_hand: None, searched: None }
    }

    pub fn without_built_in(self) -> Self {
        Self { built_in: None, ..self }
    }

    pub fn name(&self) -> String {
        self.shelf.name()
    }

    pub fn is_upstream(&self) -> bool {
        self.shelf.is_upstream
    }

    pub fn is_lock(&self) -> bool {
        self.shelf.is_lock()
    }

    /// The SHA-256 of the lock file, if that is the source and it has been read.
    pub fn lock_sha256(&self) -> Option<Digest> {
        self.shelf.catalogs().find_map(|catalog| catalog.sha256)
    }

    /// What the lock file, if that is the source, says was asked for of this release.
    pub fn requested(&self, release: &Version) -> Vec<Filter> {
        let requests = self.shelf.catalogs().flat_map(|catalog| &catalog.requests);
        requests.filter(|request| request.resolved == *release).map(Request::filter).collect()
    }

    pub async fn resolve(&mut self, selector: &Selector) -> Result<Arc<Table>> {
        let version = match selector {
            Selector::Exact(version) => Some(version.clone()),
            Selector::Series(series) => self.newest_final(*series).await?,
            Selector::Stable => {
                self.newest_series(true).await?.and_then(|s| self.known_newest_final(s))
            }
        };
        let table = match version {
            Some(version) => self.lookup(&version).await?,
            None => None,
        };
        let Some(table) = table else { return Err(self.no_such(selector).await) };
        if !matches!(selector, Selector::Exact(_)) {
            self.say(Level::Info, &format!("{selector} is {}", table.version));
        }
        Ok(table)
    }

    /// Every release with digests, as [`Self::versions`] finds them with no series named.
    pub async fn all(&mut self) -> Result<Vec<Arc<Table>>> {
        let mut tables = Vec::new();
        for version in self.versions(&[], true).await? {
            tables.extend(self.lookup(&version).await?);
        }
        if tables.is_empty() {
            return Err(Error::request(format!("{} has no release to verify with", self.name())));
        }
        Ok(tables)
    }

    /// The releases that `selectors` mean, each once and in that order.
    pub async fn resolve_all(&mut self, selectors: &[Selector]) -> Result<Vec<Arc<Table>>> {
        let mut tables = indexmap::IndexMap::new();
        for selector in selectors {
            let table = self.resolve(selector).await?;
            tables.insert(table.version.clone(), table);
        }
        Ok(tables.into_values().collect())
    }

    /// The table of a release. `None` if the source has none; an error if it is unusable.
    pub async fn lookup(&mut self, version: &Version) -> Result<Option<Arc<Table>>> {
        if !self.tables.contains_key(version) {
            let table = self.read_table(version).await;
            self.tables.insert(version.clone(), table);
        }
        self.tables[version].clone()
    }

    async fn read_table(&mut self, version: &Version) -> Result<Option<Arc<Table>>> {
        let built_in = self.built_in.and_then(|digests| digests.table(version));
        if built_in.is_none() {
            self.shelf.load(version.series(), Need::Release(version)).await?;
        }
        for (release, text) in self.shelf.catalogs().flat_map(|catalog| &catalog.warnings) {
            if release.as_ref() == Some(version) {
                self.say(Level::Warning, text);
            }
        }
        let table = self.read_tables(version).cloned().chain(built_in).reduce(Table::merge);
        table.map(|table| table.usable().map(Arc::new)).transpose()
    }

    fn read_tables<'a>(&'a self, version: &'a Version) -> impl Iterator<Item = &'a Table> {
        self.shelf.catalogs().filter_map(|catalog| catalog.tables.get(version))
    }

    /// The releases with digests in these series, newest first. With none named: all of a given
    /// source, or upstream's newest series (that has a final release, unless `pre`).
    pub async fn versions(&mut self, series: &[Series], pre: bool) -> Result<Vec<Version>> {
        let series = match series {
            [] if self.shelf.is_upstream => Vec::from_iter(self.newest_series(!pre).await?),
            [] => self.shelf.all_series(Need::Current).await?,
            named => named.to_vec(),
        };
        for &series in &series {
            self.shelf.load(series, Need::Current).await?;
        }
        let (series, mut versions) = (BTreeSet::from_iter(series), Vec::new());
        for version in self.known().into_iter().rev() {
            if !series.contains(&version.series()) || !(pre || version.is_final()) {
                continue;
            }
            if self.read_tables(version).any(Table::has_digests) {
                versions.push(version.clone());
            } else if let Some(Err(why)) =
                self.read_tables(version).next().cloned().map(Table::usable)
            {
                self.say(Level::Info, &format!("left out: {why}"));
            }
        }
        Ok(versions)
    }

    pub async fn newest_final(&mut self, series: Series) -> Result<Option<Version>> {
        self.shelf.load(series, Need::Current).await?;
        Ok(self.known_newest_final(series))
    }

    fn known_newest_final(&self, series: Series) -> Option<Version> {
        self.known_in(series).filter(|version| version.is_final()).max().cloned()
    }

    fn known_in(&self, series: Series) -> impl Iterator<Item = &Version> {
        self.shelf.catalogs().flat_map(move |catalog| catalog.versions_in(series))
    }

    async fn newest_series(&mut self, with_final: bool) -> Result<Option<Series>> {
        for series in self.shelf.all_series(Need::Current).await? {
            let has_final = self.newest_final(series).await?.is_some();
            if has_final || (!with_final && self.known_in(series).next().is_some()) {
                return Ok(Some(series));
            }
        }
        Ok(None)
    }

    fn known(&self) -> BTreeSet<&Version> {
        self.shelf.catalogs().flat_map(|catalog| catalog.tables.keys()).collect()
    }

    /// The error for a release that the source lacks. It says what the source does hold.
    pub async fn no_such(&mut self, selector: &Selector) -> Error {
        if self.known().is_empty() && !self.shelf.is_upstream {
            let _ = self.load_at_hand().await;
        }
        let (known, source) = (self.known(), self.name());
        let series = match selector {
            Selector::Exact(version) => Some(version.series()),
            Selector::Series(series) => Some(*series),
            Selector::Stable => None,
        };
        let near: Vec<_> = known.iter().rev().filter(|v| Some(v.series()) == series).collect();
        let what = match selector {
            Selector::Exact(version) => format!("no release {version}"),
            Selector::Series(series) => format!("no final release of {series}"),
            Selector::Stable => "no final release".to_owned(),
        };
        let hint = match (near.is_empty(), self.shelf.is_upstream) {
            (false, _) => format!("of that series it holds {}", list(near)),
            (true, true) => "`kubesum releases` shows the newest series".to_owned(),
            (true, false) if known.is_empty() && !self.is_lock() => {
                "a folder, or a URL ending in /, must hold CHANGELOG-1.N.md".to_owned()
            }
            (true, false) => format!("it holds {}", list(known.iter().rev())),
        };
        Error::request(format!("{source} has {what}")).with_hint(hint)
    }

    /// Reads all of a given source, or the cached part of upstream. Call it before a search.
    pub async fn load_at_hand(&mut self) -> Result<()> {
        if self.at_hand.is_none() {
            let need = if self.shelf.is_upstream { Need::AtHand } else { Need::Current };
            self.at_hand = Some(self.load_all(need, usize::MAX).await.map(drop));
        }
        self.at_hand.clone().unwrap_or(Ok(()))
    }

    async fn load_all(&mut self, need: Need<'_>, newest: usize) -> Result<Vec<Series>> {
        let mut all = self.shelf.all_series(need).await?;
        all.truncate(newest);
        for &series in &all {
            self.shelf.load(series, need).await?;
        }
        Ok(all)
    }

    /// The algorithms that a file of unknown release must be hashed with.
    pub fn algorithms(&self) -> Vec<Algorithm> {
        let has_sha256 = self.shelf.catalogs().any(|catalog| catalog.index().has_sha256);
        if has_sha256 { Algorithm::ALL.to_vec() } else { vec![Algorithm::Sha512] }
    }

    /// Whether any release that was read so far has a file of this name.
    pub fn has_name(&self, name: &ArtifactName) -> bool {
        self.shelf.catalogs().any(|catalog| catalog.index().names.contains(name))
    }

    /// The one artifact with this name, if a given source leaves no doubt about the release.
    pub fn only_one_named(&self, name: &ArtifactName) -> Option<Artifact> {
        let tables = self.shelf.catalogs().flat_map(|catalog| catalog.tables.values());
        let mut named = tables.filter_map(|table| table.get(name));
        named.next().filter(|_| named.next().is_none() && !self.shelf.is_upstream).cloned()
    }

    /// What a file with these digests is, by all that was read so far. Newest release first.
    pub async fn identify(&mut self, file: &Fingerprint) -> Result<Vec<Artifact>> {
        let mut releases = BTreeSet::new();
        for digest in &file.digests {
            releases.extend(self.built_in.iter().flat_map(|digests| digests.releases_with(digest)));
            releases.extend(self.shelf.catalogs().flat_map(|c| c.releases_with(digest)).cloned());
        }
        let mut found = Vec::new();
        for release in releases.iter().rev() {
            let table = self.lookup(release).await?;
            let artifacts = table.iter().flat_map(|table| table.artifacts());
            found.extend(artifacts.filter(|artifact| file.matches(&artifact.digest)).cloned());
        }
        Ok(found)
    }

    /// Like [`Self::identify`], for explaining a wrong file: it makes no request and cannot fail.
    pub async fn recognise(&mut self, file: &Fingerprint) -> Option<Artifact> {
        let _ = self.load_all(Need::AtHand, usize::MAX).await;
        self.identify(file).await.ok()?.into_iter().next()
    }

    /// Reads the rest of what a search by digest covers, and says what that is in all.
    pub async fn widen_search(&mut self) -> Result<String> {
        if self.shelf.is_upstream && self.searched.is_none() {
            self.searched = Some(self.load_all(Need::Current, SEARCHED_SERIES).await);
        }
        let series = self.searched.clone().transpose()?;
        let mut tables = self.shelf.catalogs().flat_map(|catalog| catalog.tables.values());
        if let Some(damage) = tables.find_map(Table::damage) {
            return Err(damage.clone());
        }
        Ok(series.map_or(self.name(), |series| {
            format!("the built-in and cached digests and the changelogs of {}", list(series))
        }))
    }

    fn say(&self, level: Level, text: &str) {
        self.shelf.client.progress.say(level, text);
    }
}
