//! How the pinned releases have aged: newer patches, the end of support, and CVEs.

use std::collections::BTreeMap;

use crate::catalog::Sources;
use crate::catalog::lock::Lock;
use crate::cause::Result;
use crate::ops::Kubesum;
use crate::release::{Selector, Series, Version};
use crate::report::Report;
use crate::text::{count, list};

/// Kubernetes patches this many of its newest series.
const SUPPORTED_SERIES: usize = 3;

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
    /// Adds to the report what the `gates` allow, and returns what they do not.
    pub(super) async fn judge_age(
        &self,
        sources: &mut Sources,
        lock: &Lock,
        gates: Gates,
        report: &mut Report,
    ) -> Result<Vec<String>> {
        let (mut denied, mut allowed) = (Vec::new(), Vec::new());
        let mut remark =
            |is_denied, text| if is_denied { denied.push(text) } else { allowed.push(text) };
        for request in lock.requests.iter().filter(|request| request.is_astray()) {
            remark(
                true,
                format!("{} is asked for, and {} is pinned", request.release, request.resolved),
            );
        }
        for (series, pinned) in patch_of_each_series(lock) {
            if let Some(newest) =
                sources.newest_final(series).await?.filter(|newest| *newest > pinned)
            {
                remark(gates.outdated, format!("{pinned} is outdated: {newest} is out"));
            }
            let among = "among the three newest series";
            match sources.newer_series(series, SUPPORTED_SERIES).await {
                Ok(newer) if newer.len() >= SUPPORTED_SERIES => {
                    remark(
                        gates.unsupported,
                        format!("{series} is not {among}: {} are out", list(newer)),
                    );
                }
                Ok(_) if gates.unsupported => {
                    report.notes.push(format!("{series} is {among} in {}", sources.catalog().name))
                }
                Ok(_) => {}
                Err(cause) if gates.unsupported => return Err(cause),
                Err(cause) => {
                    let why = cause.in_full();
                    remark(
                        false,
                        format!("it is not known whether {series} is still supported: {why}"),
                    );
                }
            }
        }
        for release in lock.releases() {
            let (cves, searched) = sources.catalog().cves_after(&release);
            if gates.cves && !cves.is_empty() {
                remark(
                    true,
                    format!("later patches of {release} fix {}", count(cves.len(), "CVE")),
                );
            }
            report.cves.get_or_insert_default().extend(cves);
            report.notes.push(searched);
        }
        for warning in allowed {
            self.warn_in(report, warning);
        }
        Ok(denied)
    }
}

/// The one that must be current. An older patch may be pinned on purpose, but not by a request for
/// the newest.
fn patch_of_each_series(lock: &Lock) -> BTreeMap<Series, Version> {
    let mut patches: BTreeMap<_, _> =
        lock.releases().into_iter().map(|version| (version.series(), version)).collect();
    for (series, patch) in &mut patches {
        let moving = lock.requests.iter().filter(|request| {
            !matches!(request.release, Selector::Exact(_)) && request.resolved.series() == *series
        });
        if let Some(oldest) = moving.map(|request| &request.resolved).min() {
            patch.clone_from(oldest);
        }
    }
    patches
}
