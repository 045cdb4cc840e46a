//! Binaries out of a verified tarball.

use std::path::Path;

use super::Kubesum;
use crate::cause::{self, Cause};
use crate::error::{Result, conclude};
use crate::plan::Plan;
use crate::release::{ArtifactName, Kind, Platform, Selector, binary};
use crate::report::Report;
use crate::text::quote;

impl Kubesum {
    /// Makes `folder` hold these binaries of one release, with mode 0755.
    ///
    /// They come from the smallest tarball that holds them all, after it is verified. All are
    /// staged before any is replaced. The report's first entry is the tarball.
    pub async fn install(
        &self,
        release: &Selector,
        binaries: &[impl AsRef<str>],
        platform: &Platform,
        folder: &Path,
    ) -> Result<Report> {
        let names = binaries.iter().map(|name| checked_name(name.as_ref(), platform));
        let names = names.collect::<cause::Result<Vec<_>>>()?;
        if names.is_empty() {
            return Err(Cause::NoneNamed("binary").into());
        }
        if names.iter().any(|name| folder.ends_with(name.as_str())) && !folder.exists() {
            self.warn(format!("the destination is a folder, so {} becomes one", folder.display()));
        }
        let mut sources = self.sources();
        let plan = Plan::install(&*sources.resolve(release).await?, platform, names, folder)?;
        let mut report = conclude(self.fill_folder(sources, plan, folder).await?, "file")?;
        report.notes.extend((!report.changed).then(|| "nothing changed".to_owned()));
        Ok(report)
    }
}

/// A name that we do not know may be a new binary, but a slip is not worth a download.
fn checked_name(name: &str, platform: &Platform) -> cause::Result<ArtifactName> {
    let meant = binary::misspelt(name).filter(|_| binary::smallest_kind(name).is_none());
    binary::file_name(name, platform).ok().filter(|_| meant.is_none()).ok_or_else(|| {
        Cause::NoSuchBinary {
            quoted: quote(name),
            meant,
            known: binary::programs(Kind::Server).collect(),
        }
    })
}
