//! Proving every pin again, and saying how the pinned releases have aged.

use std::collections::BTreeMap;
use std::path::Path;

use super::companions;
use super::images::ImagePins;
use super::tarballs::{Unpinned, name_signer, with_signatures};
use crate::catalog::Sources;
use crate::catalog::lock::Lock;
use crate::cause::{self, Cause};
use crate::error::{Error, Result, conclude};
use crate::judge::{self, Content, Expected, Objection, Place, Seen};
use crate::ops::Kubesum;
use crate::ops::lock_file::{judge_pin, read_to_mend, unpinned};
use crate::release::{Selector, Series, Version};
use crate::report::{Entry, Reason, Report};
use crate::text::{count, list};

/// Kubernetes patches this many of its newest series.
const SUPPORTED_SERIES: usize = 3;

/// What a newer patch release means to [`Kubesum::check_lock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outdated {
    /// A warning.
    Allow,
    /// A failure.
    Deny,
}

/// What fails [`Kubesum::gate_lock`], and is otherwise only reported. By default nothing does.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Gates {
    /// A newer patch is out.
    pub outdated: bool,
    /// A later patch fixes a CVE.
    pub cves: bool,
    /// A series is not among the three newest with a final release.
    pub unsupported: bool,
}

impl Kubesum {
    /// Compares every pin with a fresh changelog, never with the built-in digests. Writes nothing.
    ///
    /// Pinned binaries are derived again and signatures checked again, so their tarballs are downloaded.
    pub async fn check_lock(&self, path: &Path, outdated: Outdated) -> Result<Report> {
        self.gate_lock(path, Gates { outdated: outdated == Outdated::Deny, ..Gates::default() })
            .await
    }

    /// Does what [`Self::check_lock`] does, with more that can make it fail.
    pub async fn gate_lock(&self, path: &Path, gates: Gates) -> Result<Report> {
        let (mut sources, (mut lock, miscount)) = (self.fresh_sources(), read_to_mend(path).await?);
        if lock.is_empty() {
            return Err(Cause::NoPins(path.to_owned()).into());
        }
        if self.digests.signatures {
            lock = with_signatures(lock)?;
        }
        sources.prepare(lock.mentioned()).await;
        let lacking = companions::unpinned(&mut sources, &lock).await;
        let catalog = sources.catalog();
        let mut entries: Vec<_> = lock
            .downloads()
            .map(|pin| {
                judge_pin(pin, Content::Pin { pin: pin.clone().into(), url_counts: true }, catalog)
            })
            .collect();
        // A pin that has failed must not choose what is downloaded, or from where.
        let sound = lock
            .downloads()
            .zip(&entries)
            .filter(|(_, entry)| !entry.is_failure())
            .map(|(pin, _)| pin);
        let signed = sound.clone().filter(|pin| pin.needs_signature()).cloned().collect();
        let tarballs = sound
            .filter(|pin| !pin.binaries.is_empty() || lock.wants_binaries(pin))
            .cloned()
            .collect();
        let (unpinned, outage) = unpinned(&lock, catalog);
        entries.extend(unpinned.into_iter().chain(lacking).map(|artifact| {
            let due = Objection::new(
                Reason::Unpinned,
                format!("{artifact} is requested, but has no pin"),
            );
            judge::entry(
                None,
                &Expected::new(Content::Download(artifact.into()), Place::Flat).due(due),
                &Seen::Absent.into(),
                catalog,
            )
        }));
        entries.extend(
            self.read_tarballs(&mut sources, &mut lock, (tarballs, signed), Unpinned::Fail).await,
        );
        let mut images = ImagePins::new(self, self.demands_signatures(&lock));
        images.check(&mut sources, &lock).await;
        entries.append(&mut images.entries);
        let is_explained =
            entries.iter().any(|entry: &Entry| matches!(entry.reason(), Some(Reason::Unpinned)));
        if let Some(miscount) = miscount.filter(|_| !is_explained) {
            let expected = Expected::new(Content::Lock(Vec::new()), Place::Flat);
            entries.push(judge::entry(
                Some(path),
                &expected,
                &Seen::Unreadable(miscount).into(),
                sources.catalog(),
            ));
        }
        let mut report = conclude(Report::of(entries), "pin")?;
        outage?;
        name_signer(&mut report, &lock);

        let denied = self.judge_age(&mut sources, &lock, gates, &mut report).await?;
        if denied.is_empty() {
            Ok(report)
        } else {
            Err(Error::with_report(Cause::Denied(denied), report))
        }
    }

    /// Adds to the report what is allowed, and returns what is not.
    async fn judge_age(
        &self,
        sources: &mut Sources,
        lock: &Lock,
        gates: Gates,
        report: &mut Report,
    ) -> cause::Result<Vec<String>> {
        self.warn_of_unrequested(lock);
        let astray = lock.requests.iter().filter(|request| request.is_astray());
        let mut remarks: Vec<_> = astray
            .map(|request| {
                (
                    true,
                    format!("{} is asked for, and {} is pinned", request.release, request.resolved),
                )
            })
            .collect();
        let newest_pins: BTreeMap<Series, Version> =
            lock.releases().into_iter().map(|version| (version.series(), version)).collect();
        for (series, pinned) in newest_pins {
            // An older patch may be pinned on purpose, but not by a request for the newest.
            let behind = lock.requests.iter().filter(|request| {
                !matches!(request.release, Selector::Exact(_))
                    && request.resolved.series() == series
            });
            let pinned = behind.map(|request| request.resolved.clone()).min().unwrap_or(pinned);
            let newer = sources.newest_final(series).await?.filter(|newest| *newest > pinned);
            remarks.extend(
                newer.map(|newest| {
                    (gates.outdated, format!("{pinned} is outdated: {newest} is out"))
                }),
            );
            match sources.newer_series(series, SUPPORTED_SERIES).await {
                Ok(newer) if newer.len() < SUPPORTED_SERIES => {
                    report.notes.extend(gates.unsupported.then(|| {
                        format!(
                            "{series} is among the three newest series in {}",
                            sources.catalog().name
                        )
                    }))
                }
                Ok(newer) => remarks.push((
                    gates.unsupported,
                    format!(
                        "{series} is not among the three newest series: {} are out",
                        list(newer)
                    ),
                )),
                Err(cause) if gates.unsupported => return Err(cause),
                Err(cause) => remarks.push((
                    false,
                    format!(
                        "it is not known whether {series} is still supported: {}",
                        cause.in_full()
                    ),
                )),
            }
        }
        for release in lock.releases() {
            let (cves, searched) = sources.catalog().cves_after(&release);
            remarks.extend((gates.cves && !cves.is_empty()).then(|| {
                (true, format!("later patches of {release} fix {}", count(cves.len(), "CVE")))
            }));
            report.cves.get_or_insert_default().extend(cves);
            report.notes.push(searched);
        }
        let (denied, allowed): (Vec<_>, Vec<_>) =
            remarks.into_iter().partition(|(is_denied, _)| *is_denied);
        report.warnings.extend(
            allowed.into_iter().map(|(_, remark)| remark).inspect(|remark| self.warn(remark)),
        );
        Ok(denied.into_iter().map(|(_, remark)| remark).collect())
    }
}
