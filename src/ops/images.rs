//! Pins of images beside their source, and a layout as entries of a report.

use std::collections::BTreeSet;

use super::Kubesum;
use super::entries::entry;
use crate::catalog::{Catalog, ImageLists, PinnedImage, Trust};
use crate::cause::{Cause, Result};
use crate::hash::Digest;
use crate::judge::{self, Change, Content, Objection, Seen};
use crate::plan::ImageLayout;
use crate::report::{Entry, Reason};
use crate::text::list;
use crate::work::Mode;

impl Kubesum {
    pub(super) async fn image_lists(&self) -> Result<ImageLists> {
        ImageLists::load(&self.digests, &self.checker.client).await
    }

    /// A mirror's own pins prove nothing. This gives those that the source confirms, and a failure
    /// for each of the rest. A source that is a lock must have been read.
    pub(super) async fn confirm_images(
        &self,
        catalog: &Catalog,
        pins: Vec<PinnedImage>,
    ) -> (Vec<PinnedImage>, Vec<Entry>) {
        let needs_lists = !catalog.is_lock && pins.iter().any(|pin| pin.trust == Trust::Published);
        let lists = if needs_lists { self.image_lists().await } else { Err(Cause::OnlyInLocks) };
        let (mut confirmed, mut failures) = (Vec::new(), Vec::new());
        for pin in pins {
            let (found, source) = match &lists {
                _ if catalog.is_lock => {
                    let same =
                        catalog.pinned_images().find(|other| other.reference == pin.reference);
                    (Ok(same.map(|same| same.digest)), &catalog.name)
                }
                _ if pin.trust != Trust::Published => (Err(Cause::OnlyInLocks), &catalog.name),
                Ok(lists) => (lists.digest(&pin.reference), &lists.name),
                Err(cause) => (Err(cause.clone()), &catalog.name),
            };
            match judge_image(&pin, found, source) {
                entry if entry.is_failure() => failures.push(entry),
                _ => confirmed.push(pin),
            }
        }
        (confirmed, failures)
    }

    /// An entry for each image, and one for each file of the layout that is news.
    pub(super) fn image_entries(&self, layout: &ImageLayout, mode: Mode) -> Vec<Entry> {
        let (catalog, mut entries, mut warned) = (&Catalog::default(), Vec::new(), BTreeSet::new());
        for tree in layout.trees() {
            let (expected, observation) = layout.finding(&tree);
            let mut entry = entry((None, &expected, &observation), catalog, mode);
            if !tree.lacking.is_empty() && !entry.is_failure() && warned.insert(&tree.pin.reference)
            {
                let lack = format!("its publisher has built nothing for {}", list(&tree.lacking));
                self.warn(format!("{}: {lack}", tree.pin.reference));
                entry.trouble().warnings.push(lack);
            }
            entries.push(entry);
        }
        let news = layout.plan.findings(&layout.seen).filter(|(_, expected, observation)| {
            judge::verdict(expected, observation).is_failure()
                || !observation.warnings.is_empty()
                || (expected.is_derived() && matches!(observation.change, Some(Change::Foreseen)))
        });
        entries.extend(news.map(|(path, expected, observation)| {
            judge::entry(path, expected, observation, catalog)
        }));
        entries
    }
}

/// The verdict on a pin, of whose tag `source` says what was `found`.
pub(super) fn judge_image(pin: &PinnedImage, found: Result<Option<Digest>>, source: &str) -> Entry {
    let due = Objection::new(
        Reason::PinUnpublished,
        format!("it is pinned, but there is no digest for it in {source}"),
    );
    let seen =
        found.map_or_else(Seen::Unreadable, |found| found.map_or(Seen::Absent, Seen::Derived));
    judge::pin_entry(Content::ImagePin(pin.clone()), due, seen)
}
