//! Tarballs into a folder.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::Kubesum;
use super::tarball::largest_first;
use crate::catalog::{Choice, Filter, Sources, Table};
use crate::check::{Destination, OPEN_FILES};
use crate::concurrent::{blocking, each};
use crate::error::{Error, Result};
use crate::release::{Kind, Platform, Selector};
use crate::report::Report;
use crate::store::{self, Sweep};
use crate::text::list;

impl Kubesum {
    /// Makes `folder` hold the chosen tarballs of one release, verified.
    ///
    /// The filter's defaults are the client for this host. With a lock file as the source they are
    /// all that it pins, and `release` may be `None` if it pins only one.
    pub async fn fetch(
        &self,
        release: Option<&Selector>,
        filter: &Filter,
        folder: &Path,
    ) -> Result<Report> {
        let mut sources = self.sources();
        let table = match release {
            Some(release) => sources.resolve(release).await?,
            None => the_pinned_release(&mut sources).await?,
        };
        let client_for_host = Filter {
            kinds: Some(Choice::one(Kind::Client)),
            platforms: Some(Choice::one(Platform::host())),
        };
        let filter = if sources.is_lock() { filter.clone() } else { filter.or(client_for_host) };
        let mut artifacts = filter.select([&*table])?;
        largest_first(&mut artifacts);

        let owned = folder.to_owned();
        blocking(move || store::create_folder(&owned)).await?;
        let run = &self.run(sources);
        run.plan(&artifacts);
        let entries = each(OPEN_FILES, artifacts, |artifact| async move {
            let destination = Destination::File(folder.join(artifact.name.as_str()));
            run.obtain(&artifact, destination, &[]).await.0
        })
        .await;

        let done: BTreeSet<_> =
            entries.iter().filter(|entry| !entry.is_failure()).map(|e| e.name.clone()).collect();
        let folder = folder.to_owned();
        blocking(move || store::sweep(&folder, Sweep::Shared, |name| done.contains(name))).await;
        Report::of(entries).conclude("file")
    }
}

async fn the_pinned_release(sources: &mut Sources) -> Result<Arc<Table>> {
    if !sources.is_lock() {
        return Err(Error::request("no release is named")
            .with_hint("name one, such as v1.36.1, 1.36 or `stable`, or pass --lock FILE"));
    }
    match &sources.all().await?[..] {
        [only] => Ok(only.clone()),
        several => {
            let versions = list(several.iter().map(|table| &table.version));
            Err(Error::request(format!("{} pins several releases: {versions}", sources.name()))
                .with_hint(
                    "their tarballs have the same names, so name one, or use `kubesum mirror`",
                ))
        }
    }
}
