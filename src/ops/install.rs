//! Binaries out of a verified tarball.

use std::collections::BTreeMap;
use std::path::Path;

use super::kubesum::{DRY_RUN, Kubesum};
use crate::catalog::Artifact;
use crate::cause::{self, Cause};
use crate::error::{Result, conclude};
use crate::judge::Place;
use crate::plan::Plan;
use crate::release::{
    ArtifactName, Companion, CompanionVersion, Kind, NamedCompanion, Platform, Selector, binary,
};
use crate::report::Report;
use crate::text::quote;
use crate::work::Mode;

impl Kubesum {
    /// Makes `folder` hold these binaries of one release, with mode 0755.
    ///
    /// They come from the smallest tarball that holds them all, after it is verified. A name may
    /// also be a [`NamedCompanion`] that the lock file pins, which brings its programs. All are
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

    /// Says in [`Report::changed`] whether [`Self::install`] would change anything. It changes
    /// nothing.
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
        let (companions, names) = sorted(binaries, platform)?;
        let mut typed = binaries.iter().map(AsRef::as_ref);
        if typed.any(|name| folder.ends_with(name)) && !folder.exists() {
            self.warn(format!("the destination is a folder, so {} becomes one", folder.display()));
        }

        let (mut sources, mut plan) = (self.sources(), Plan::default());
        if sources.catalog().is_lock {
            sources.load_for_search().await?;
        }
        let pins =
            companions.iter().map(|named| sources.catalog().the_pin_of(named, platform).cloned());
        let pins = one_version_each(pins.collect::<cause::Result<_>>()?)?;
        if !(names.is_empty() && sources.catalog().has_only_extras()) {
            let release = sources.resolve(release).await?;
            let paths = names.iter().map(|name| (name.clone(), folder.join(name.as_str())));
            if !names.is_empty() {
                plan = Plan::binaries(&release, platform, paths, Place::Programs)?;
            }
        }
        for pin in pins {
            plan.add_programs(pin, folder);
        }
        let mut report = conclude(self.fill_folder(sources, plan, folder, mode).await?, "file")?;
        let dry_run = (mode == Mode::Foresee).then_some(DRY_RUN);
        report
            .notes
            .extend(dry_run.or((!report.changed).then_some("nothing changed")).map(str::to_owned));
        Ok(report)
    }
}

/// The companions among the names, and the binaries of Kubernetes.
fn sorted(
    typed: &[impl AsRef<str>],
    platform: &Platform,
) -> cause::Result<(Vec<NamedCompanion>, Vec<ArtifactName>)> {
    let (mut companions, mut binaries) = (Vec::new(), Vec::new());
    for name in typed.iter().map(AsRef::as_ref) {
        match (name.parse::<NamedCompanion>(), Companion::of_program(name)) {
            (Ok(companion), _) => companions.push(companion),
            (Err(error), _) if name.contains('@') => return Err(error.into()),
            (_, Some(companion)) => {
                return Err(Cause::PartOfCompanion { name: name.to_owned(), companion });
            }
            _ => binaries.push(checked_name(name, platform)?),
        }
    }
    if typed.is_empty() { Err(Cause::NoneNamed("binary")) } else { Ok((companions, binaries)) }
}

fn one_version_each(pins: Vec<Artifact>) -> cause::Result<impl Iterator<Item = Artifact>> {
    CompanionVersion::refuse_two(pins.iter().filter_map(Artifact::companion_version))
        .map_err(|(a, b)| Cause::TwoVersions(a, b))?;
    Ok(pins.into_iter().map(|pin| (pin.companion, pin)).collect::<BTreeMap<_, _>>().into_values())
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
