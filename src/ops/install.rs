//! Binaries out of a verified tarball.

use std::path::Path;

use super::kubesum::{DRY_RUN, Kubesum};
use crate::cause::{self, Cause};
use crate::error::{Result, conclude};
use crate::judge::Place;
use crate::plan::Plan;
use crate::release::{ArtifactName, Kind, Platform, Selector, binary};
use crate::report::Report;
use crate::text::quote;
use crate::work::Mode;

impl Kubesum {
    /// Makes `folder` hold these binaries of one release, with mode 0755.
    ///
    /// They come from the smallest tarball that holds them all, after it is verified. All are
    /// staged before any is replaced. The report's first entry is the tarball, if one was needed:
    /// pinned binaries need none when they are in place, or when a mirror has them bare.
    pub async fn install(
        &self,
        release: &Selector,
        binaries: &[impl AsRef<str>],
        platform: &Platform,
        folder: &Path,
    ) -> Result<Report> {
        self.install_in(Mode::Apply, release, binaries, platform, folder).await
    }

    /// Says in [`Report::changed`] whether [`Self::install`] would change anything. It changes nothing.
    pub async fn preview_install(
        &self,
        release: &Selector,
        binaries: &[impl AsRef<str>],
        platform: &Platform,
        folder: &Path,
    ) -> Result<Report> {
        self.install_in(Mode::Foresee, release, binaries, platform, folder).await
    }

    async fn install_in(
        &self,
        mode: Mode,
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
        let paths = names.into_iter().map(|name| (name.clone(), folder.join(name.as_str())));
        let plan =
            Plan::binaries(&*sources.resolve(release).await?, platform, paths, Place::Programs)?;
        let mut report = conclude(self.fill_folder(sources, plan, folder, mode).await?, "file")?;
        let dry_run = (mode == Mode::Foresee).then_some(DRY_RUN);
        report
            .notes
            .extend(dry_run.or((!report.changed).then_some("nothing changed")).map(str::to_owned));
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
