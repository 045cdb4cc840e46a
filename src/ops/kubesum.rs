//! The entry point, and the settings that all operations share.

use std::path::Path;
use std::sync::Arc;

use crate::catalog::{Cache, CacheFolder, DigestSource, Digests, Sources};
use crate::cause::Cause;
use crate::check::Checker;
use crate::concurrent::blocking;
use crate::error::Result;
use crate::hash::Backend;

use crate::progress::{Level, Progress, Reporter};
use crate::report::Report;
use crate::serve::{ServeOptions, Server};
use crate::signature::TrustRoot;
use crate::store;
use crate::text::{self, count};
use crate::transfer::{Client, Network};
use crate::work::{Mode, Worker};

/// The last note of every dry run.
pub(super) const DRY_RUN: &str = "this was a dry run: nothing changed";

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
    /// How digests are computed.
    pub backend: Backend,
    /// Who hears of progress.
    pub reporter: Option<Arc<dyn Reporter>>,
}

/// The entry point. It keeps its connections and hashing threads from one call to the next.
pub struct Kubesum {
    pub(super) digests: Digests,
    pub(super) checker: Arc<Checker>,
    cache: Option<Cache>,
}

impl Kubesum {
    /// Checks the options. It makes no request.
    pub fn new(options: Options) -> Result<Self> {
        if options.digests.since.is_some()
            && !matches!(options.digests.source, DigestSource::Lock(_))
        {
            return Err(Cause::SinceWithoutLock.into());
        }
        let client = Client::new(options.network, Progress(options.reporter))?;
        let trust_root =
            options.digests.trusted_root.as_deref().map(read_trust_root).transpose()?;
        let checker = Arc::new(Checker::new(Arc::new(client), options.backend, trust_root));
        Ok(Self { digests: options.digests, cache: Cache::new(&options.cache), checker })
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

    /// Opens a port for the mirror at `root`: its files, and a registry to pull its images from.
    ///
    /// Only what the mirror's own lock explains is served. Nothing is verified but manifests.
    pub async fn serve(&self, root: &Path, options: &ServeOptions) -> Result<Server> {
        Ok(Server::bind(root, options, self.checker.clone()).await?)
    }

    pub(super) fn sources(&self) -> Sources {
        self.sources_from(&self.digests)
    }

    /// Never the built-in digests. Offline, the cache is the freshest there is.
    pub(super) fn fresh_sources(&self) -> Sources {
        let refresh = !self.checker.client.network.offline;
        self.sources_from(&Digests { refresh, ..self.digests.clone() }).without_built_in()
    }

    fn sources_from(&self, digests: &Digests) -> Sources {
        self.checker.client.start_afresh();
        Sources::new(digests, self.checker.client.clone(), self.cache.clone())
    }

    /// `root` is the folder that is, or would be, written in.
    pub(super) fn worker(&self, mode: Mode, root: &Path) -> Worker<'_> {
        Worker::new(&self.checker, self.cache.as_ref(), mode, root)
    }

    /// For work that writes in no folder.
    pub(super) fn observer(&self) -> Worker<'_> {
        self.worker(Mode::Observe, Path::new(""))
    }

    /// A warning that programs need too.
    pub(super) fn warn_in(&self, report: &mut Report, warning: String) {
        self.warn(&warning);
        report.warnings.push(warning);
    }

    pub(super) fn warn(&self, text: impl AsRef<str>) {
        self.checker.client.progress.say(Level::Warning, text);
    }
}

fn read_trust_root(path: &Path) -> Result<TrustRoot, Cause> {
    let root = TrustRoot::parse(&text::decode(&store::read_lock(path)?));
    root.map_err(|fault| Cause::UnusableTrustRoot { name: store::name_of(path), fault })
}
