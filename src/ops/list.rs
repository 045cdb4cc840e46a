//! What is published.

use std::sync::Arc;

use super::Kubesum;
use crate::catalog::{Artifact, Filter, Image, PinnedImage, Release, Sources};
use crate::cause::{self, Cause};
use crate::error::Result;
use crate::release::{Selector, Series, Version};
use crate::report::Report;

impl Kubesum {
    /// The versions in these series, newest first, with pre-releases if `pre`.
    ///
    /// With no series it is all of a given source, or the newest series upstream. Offline,
    /// upstream is what is built in and cached.
    pub async fn releases(&self, series: &[Series], pre: bool) -> Result<Vec<Version>> {
        let mut sources = self.sources();
        if sources.catalog().is_upstream && self.checker.client.network.offline {
            let mut versions = sources.versions_at_hand().await;
            versions.retain(|version| {
                (pre || version.is_final())
                    && (series.is_empty() || series.contains(&version.series()))
            });
            if series
                .iter()
                .all(|&series| versions.iter().any(|version| version.series() == series))
            {
                self.warn(
                    "offline: these are the built-in and cached releases, and there may be others",
                );
                return Ok(versions);
            }
        }
        let versions = sources.versions(series, pre).await?;
        let lacking = series.iter().find(|&&series| !versions.iter().any(|v| v.series() == series));
        match lacking {
            None if !versions.is_empty() => Ok(versions),
            _ => Err(sources
                .no_such(&lacking.map_or(Selector::Stable, |&s| Selector::Series(s)))
                .await
                .into()),
        }
    }

    /// The artifacts of these releases. The filter's defaults are all kinds and platforms.
    ///
    /// With no releases it is all of a given source, with a lock's companions, or the newest series
    /// upstream.
    pub async fn list(&self, releases: &[Selector], filter: &Filter) -> Result<Vec<Artifact>> {
        let mut sources = self.sources();
        if !(sources.catalog().is_lock && releases.is_empty()) {
            return Ok(filter
                .select(named_or_all(&mut sources, releases).await?.iter().map(Arc::as_ref))?);
        }
        let mut all = match &sources.all_pinned().await?[..] {
            [] => Vec::new(),
            found => filter.select(found.iter().map(Arc::as_ref))?,
        };
        all.extend(sources.catalog().pinned_companions().filter(|pin| filter.allows(pin)).cloned());
        if all.is_empty() {
            Err(Cause::NoReleases(sources.catalog().name.clone()).into())
        } else {
            Ok(all)
        }
    }

    /// What later patches of these releases say that they fix, in [`Report::cves`]. The report's
    /// notes say what was searched. Releases are chosen as for [`Self::list`].
    pub async fn cves(&self, releases: &[Selector]) -> Result<Report> {
        let (mut sources, mut report) = (self.sources().without_built_in(), Report::default());
        if sources.catalog().is_lock {
            return Err(Cause::NotInLocks("CVEs").into());
        }
        for release in named_or_all(&mut sources, releases).await? {
            // A cached copy will do for a release's digests, but not for what came after it.
            sources.newest_final(release.version.series()).await?;
            let (cves, searched) = sources.catalog().cves_after(&release.version);
            report.cves.get_or_insert_default().extend(cves);
            report.notes.push(searched);
        }
        Ok(report)
    }

    /// The images that the lock file, which is the source, pins for these releases. Those that
    /// belong to no release are always among them.
    pub async fn pinned_images(&self, releases: &[Selector]) -> Result<Vec<PinnedImage>> {
        let mut sources = self.sources();
        let named = sources.resolve_all(releases).await?;
        sources.load_for_search().await?;
        let is_named = |release: &Version| {
            named.is_empty() || named.iter().any(|named| named.version == *release)
        };
        let pins = sources
            .catalog()
            .pinned_images()
            .filter(|pin| pin.release.as_ref().is_none_or(is_named));
        match pins.cloned().collect::<Vec<_>>() {
            pins if pins.is_empty() => {
                Err(Cause::NoPinnedImages(sources.catalog().name.clone()).into())
            }
            pins => Ok(pins),
        }
    }

    /// The container images of these releases, which are chosen as for [`Self::list`].
    pub async fn images(&self, releases: &[Selector]) -> Result<Vec<Image>> {
        let mut sources = self.sources().without_built_in();
        if sources.catalog().is_lock {
            return Err(Cause::NotInLocks("tables of images").into());
        }
        let found = named_or_all(&mut sources, releases).await?;
        let (mut images, mut lacking) = (Vec::new(), Vec::new());
        for release in &found {
            let of_release = release.images()?;
            if of_release.is_empty() {
                lacking.push(release.version.clone());
            }
            images.extend(of_release);
        }
        if images.is_empty() || (!releases.is_empty() && !lacking.is_empty()) {
            return Err(Cause::NoImages(lacking).into());
        }
        Ok(images)
    }
}

async fn named_or_all(
    sources: &mut Sources,
    releases: &[Selector],
) -> cause::Result<Vec<Arc<Release>>> {
    if releases.is_empty() { sources.all().await } else { sources.resolve_all(releases).await }
}
