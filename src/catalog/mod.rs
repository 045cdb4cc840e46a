//! What is published.
//!
//! A `changelog` and a `lock` both parse into a [`Catalog`]. [`Sources`] decides which of them to
//! read, and a [`Filter`] picks artifacts from a release. Damage stays with its release: it is an
//! error only for whoever needs that release.

mod artifact;
mod built_in;
mod cache;
pub mod changelog;
mod filter;
pub mod lock;
mod sources;
pub mod sums;
mod table;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;

pub use artifact::{Artifact, Image, Origin};
pub use cache::{Cache, CacheFolder};
pub use filter::{Choice, Filter};
pub use sources::{DigestSource, Digests, Sources};
pub use table::Table;

use crate::hash::{Algorithm, Digest};
use crate::release::{ArtifactName, Series, Version};

/// All that one changelog or lock file says.
#[derive(Debug, Default)]
pub struct Catalog {
    tables: BTreeMap<Version, Table>,
    warnings: Vec<(Option<Version>, String)>,
    /// Of a lock file's bytes, exactly as they were parsed.
    sha256: Option<Digest>,
    /// A lock file's.
    requests: BTreeSet<lock::Request>,
    index: OnceLock<Index>,
}

/// For searches across releases. It is built at the first one.
#[derive(Debug, Default)]
struct Index {
    releases_by_digest: HashMap<Digest, Vec<Version>>,
    names: HashSet<ArtifactName>,
    has_sha256: bool,
}

impl Catalog {
    /// Every row, even of a damaged release.
    pub(crate) fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.tables.values().flat_map(Table::artifacts)
    }

    fn versions_in(&self, series: Series) -> impl Iterator<Item = &Version> {
        let from_start = self.tables.range(series.start()..).map(|(version, _)| version);
        from_start.take_while(move |version| version.series() == series)
    }

    fn table_mut(&mut self, version: &Version) -> &mut Table {
        self.tables.entry(version.clone()).or_insert_with(|| Table::new(version.clone()))
    }

    /// A warning about one release is shown only when that release is used.
    fn warn(&mut self, release: Option<&Version>, text: impl FnOnce() -> String) {
        if self.warnings.len() < 20 {
            self.warnings.push((release.cloned(), text()));
        }
    }

    /// The releases that hold a file with this digest.
    fn releases_with(&self, digest: &Digest) -> &[Version] {
        self.index().releases_by_digest.get(digest).map_or(&[], Vec::as_slice)
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            for Artifact { release, name, digest, .. } in self.artifacts() {
                index.releases_by_digest.entry(*digest).or_default().push(release.clone());
                index.names.insert(name.clone());
                index.has_sha256 |= digest.algorithm() == Algorithm::Sha256;
            }
            index
        })
    }
}
