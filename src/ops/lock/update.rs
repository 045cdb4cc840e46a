//! Moving requests to the newest patch.

use std::path::Path;

use super::companions::{self, Platforms};
use super::finish::Derive;
use super::images::ImagePins;
use crate::cause::Cause;
use crate::error::{Result, conclude};
use crate::ops::Kubesum;
use crate::ops::lock_file::{compare, newly_pinned, read_to_mend, unpinned};
use crate::release::Selector;
use crate::report::Report;

impl Kubesum {
    /// Moves each series in the lock file, and `stable`, to its newest final release. Whatever a
    /// request asks for and has no pin is pinned afresh. Companions stay at their versions.
    pub async fn update_lock(&self, path: &Path) -> Result<Report> {
        let file = self.claim_lock(path).await?;
        let (mut sources, (mut lock, miscount)) = (self.fresh_sources(), read_to_mend(path).await?);
        if lock.is_empty() {
            return Err(Cause::NoPins(path.to_owned()).into());
        }
        let had =
            if miscount.is_some() { Platforms::default() } else { Platforms::of(&lock, None) };
        let before = lock.clone();
        let (mut moved, mut notes) = (Vec::new(), Vec::new());
        for request in
            lock.requests.clone().into_iter().filter(|request| {
                !matches!(request.release, Selector::Exact(_)) || request.is_astray()
            })
        {
            let newest = sources.resolve(&request.release).await?;
            if newest.version > request.resolved || request.is_astray() {
                // Fails if the new release has dropped a kind or platform that was asked for.
                request.filter().select([&*newest])?;
                notes.push(format!(
                    "{}: {} -> {}",
                    request.release, request.resolved, newest.version
                ));
                lock.request(request.clone().moved_to(newest.version.clone()));
                moved.push(request);
            }
        }
        lock.withdraw(&moved);

        sources.prepare(lock.mentioned()).await;
        let mut entries: Vec<_> =
            lock.artifacts().map(|pin| compare(pin, sources.catalog())).collect();
        let (unpinned, outage) = unpinned(&lock, sources.catalog());
        entries.extend(unpinned.iter().map(newly_pinned));
        for artifact in unpinned {
            lock.insert(artifact);
        }
        let mut report = conclude(Report::of(entries), "pin")?;
        outage?;
        let gained = Platforms::of(&lock, None).gained_since(&had);
        report.entries.extend(companions::fill_gaps(&mut sources, &mut lock, &gained).await?);
        let mut pins = ImagePins::new(self, self.demands_signatures(&before));
        pins.pin_requested(&mut sources, &mut lock, miscount.is_some()).await?;
        report.entries.append(&mut pins.entries);
        notes.dedup();
        report.notes = if notes.is_empty() { vec!["nothing moved".to_owned()] } else { notes };
        let derive = Derive { may_have_gaps: miscount.is_some(), of_companions: false, before };
        self.finish_lock(&mut sources, file, lock, report, derive).await
    }
}
