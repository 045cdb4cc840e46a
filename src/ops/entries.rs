//! From findings to the entries of a report.

use crate::catalog::{Catalog, Sources};
use crate::judge::{self, Finding};
use crate::report::{Action, Entry, Status};
use crate::work::{Mode, Worker};

/// An entry for each finding. If any is wrong, the digests at hand are read to say what it is.
pub(super) async fn entries(
    sources: &mut Sources,
    findings: Vec<Finding<'_>>,
    mode: Mode,
) -> Vec<Entry> {
    let is_wrong = |(_, expected, observation): &Finding<'_>| {
        (observation.fingerprint().is_some() || observation.rejected().is_some())
            && judge::verdict(expected, observation).is_failure()
    };
    if findings.iter().any(is_wrong) {
        sources.load_at_hand().await;
    }
    findings.into_iter().map(|finding| entry(finding, sources.catalog(), mode)).collect()
}

/// What a run could have changed and found right is kept.
pub(super) fn entry(
    (path, expected, observation): Finding<'_>,
    catalog: &Catalog,
    mode: Mode,
) -> Entry {
    let entry = judge::entry(path, expected, observation, catalog);
    let is_kept = mode != Mode::Observe && entry.status == Some(Status::Verified);
    Entry { action: entry.action.or(is_kept.then_some(Action::Kept)), ..entry }
}

/// An entry for each tarball that `worker` was to get only to look inside, and could not.
pub(super) async fn failed_fetches(sources: &mut Sources, worker: Worker<'_>) -> Vec<Entry> {
    let fetched = worker.into_fetched();
    let failed = fetched
        .iter()
        .filter(|(expected, observation)| judge::verdict(expected, observation).is_failure());
    entries(
        sources,
        failed.map(|(expected, observation)| (None, expected, observation)).collect(),
        Mode::Observe,
    )
    .await
}
