//! The operations. Each joins the stages below it and returns a report; none prints.

mod fetch;
mod install;
mod layout;
mod list;
mod lock;
mod mirror;
mod tarball;
mod unpack;
mod verify;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore};

pub use lock::Outdated;
pub use mirror::MirrorOptions;
pub use verify::Absent;

use crate::catalog::{Cache, CacheFolder, Digests, Sources};
use crate::check::Checker;
use crate::concurrent::{blocking, cores};
use crate::error::Result;
use crate::hash::Backend;
use crate::progress::{Progress, Reporter};
use crate::report::Report;
use crate::text::count;
use crate::transfer::{Client, Network};

/// The settings that all operations share. Start from the default and change what you need.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Where digests come from.
    pub digests: Digests,
    /// Where tarballs come from, and how.
    pub network: Network,
    /// Where changelogs and the tarballs of `install` are kept.
    pub cache: CacheFolder,
    /// How SHA-512 is computed.
    pub backend: Backend,
    /// Who hears of progress.
    pub reporter: Option<Arc<dyn Reporter>>,
}

/// The entry point. It keeps its connections and hashing threads from one call to the next.
pub struct Kubesum {
    digests: Digests,
    cache: Option<Cache>,
    checker: Arc<Checker>,
    /// Tarballs being unpacked at once. A few more than cores, so that their members share lanes.
    unpackers: Semaphore,
}

impl Kubesum {
    /// Checks the options. It makes no request.
    pub fn new(options: Options) -> Result<Self> {
        let client = Client::new(options.network, Progress(options.reporter))?;
        Ok(Self {
            digests: options.digests,
            cache: Cache::new(&options.cache),
            checker: Arc::new(Checker::new(Arc::new(client), options.backend)),
            unpackers: Semaphore::new((2 * cores()).min(8)),
        })
    }

    /// The cache's folder, which need not exist yet. `None` if nothing is cached.
    pub fn cache_folder(&self) -> Option<&Path> {
        self.cache.as_ref().map(Cache::folder)
    }

    /// Removes from the cache what kubesum put there, and nothing else.
    pub async fn clean_cache(&self) -> Result<Report> {
        let cache = self.cache.clone();
        let (files, bytes) =
            blocking(move || cache.map_or(Ok((0, 0)), |cache| cache.clean())).await?;
        let note = format!("removed {} ({})", count(files, "file"), bytesize::ByteSize(bytes));
        Ok(Report { notes: vec![note], changed: files > 0, ..Report::default() })
    }

    fn sources(&self) -> Sources {
        self.sources_from(&self.digests)
    }

    fn sources_from(&self, digests: &Digests) -> Sources {
        self.checker.client.start_afresh();
        Sources::new(digests, self.checker.client.clone(), self.cache.clone())
    }

    fn run(&self, sources: Sources) -> Run<'_> {
        let progress = &self.checker.client.progress;
        Run { kubesum: self, checker: &self.checker, progress, sources: Mutex::new(sources) }
    }
}

/// One operation at work on many files, all of which see the same digests.
struct Run<'a> {
    kubesum: &'a Kubesum,
    checker: &'a Arc<Checker>,
    progress: &'a Progress,
    sources: Mutex<Sources>,
}
