//! Which images are pushed, and on whose word.

use std::path::Path;

use crate::catalog::lock::{FILE_NAME, Lock};
use crate::catalog::{Choice, DigestSource, PinnedImage};
use crate::cause::Cause;
use crate::concurrent::blocking;
use crate::error::{Result, conclude};
use crate::layout::blob;
use crate::ops::Kubesum;
use crate::plan::Layout;
use crate::report::Report;
use crate::work::Mode;

impl Kubesum {
    /// Each tag once, with its manifests read.
    pub(super) async fn images_to_push(&self, root: &Path, report: &mut Report) -> Result<Layout> {
        let (path, mut sources) = (root.join(FILE_NAME), self.sources());
        let own = blocking(move || Lock::read(&path)).await;
        let has_no_source =
            matches!(self.digests.source, DigestSource::Upstream) && self.digests.images.is_empty();
        let mut name = root.join(FILE_NAME).display().to_string();
        let pins: Vec<_> = if has_no_source {
            let warning = format!(
                "no source of digests is named, so {name} is believed: that finds accidents, not tampering"
            );
            let pins = own.clone()?.images().cloned().collect();
            self.warn(&warning);
            report.warnings.push(warning);
            pins
        } else if sources.catalog().is_lock {
            sources.load_for_search().await?;
            (name, report.lock_sha256) =
                (sources.catalog().name.clone(), sources.catalog().lock_sha256());
            sources.catalog().pinned_images().cloned().collect()
        } else {
            let (confirmed, failures) = self
                .confirm_images(sources.catalog(), own.clone()?.images().cloned().collect())
                .await;
            conclude(Report::of(failures), "image")?;
            confirmed
        };

        let mut merged = Lock::default();
        for pin in &pins {
            let first = &pin.reference;
            let clashes = |other: &&PinnedImage| {
                let name = &other.reference;
                (name.short_name(), name.tag()) == (first.short_name(), first.tag())
                    && other.digest != pin.digest
            };
            if let Some(other) = pins.iter().find(clashes) {
                let (first, second) = (first.clone(), other.reference.clone());
                return Err(Cause::SameName { first, second }.into());
            }
            let release =
                merged.image(first).map_or(pin.release.clone(), |same| same.release.clone());
            merged.insert_image(PinnedImage { release, ..pin.clone() });
        }
        if pins.is_empty() {
            return Err(Cause::NoPinnedImages(name).into());
        }
        let mut layout = Layout::new(root, merged.images().cloned().collect());
        self.worker(Mode::Observe, root).manifests(&mut layout).await;
        Ok(blocking(move || {
            let own = own.unwrap_or_default();
            layout.pins = layout.pins.iter().map(|pin| as_held(&layout, &own, pin)).collect();
            layout
        })
        .await)
    }
}

/// A mirror may have been made for fewer platforms than are pinned. One is left out only if its
/// own lock and its files agree on that. Blocks.
fn as_held(layout: &Layout, own: &Lock, pin: &PinnedImage) -> PinnedImage {
    let Some(claimed) = Choice::linux_of(
        own.images().filter(|own| own.reference == pin.reference).map(|own| &own.platforms),
    ) else {
        return pin.clone();
    };
    let there =
        layout.configs(pin).into_iter().filter(|(_, config)| blob(&layout.root, config).exists());
    let there = Choice::Only(there.map(|(platform, _)| platform).collect());
    pin.narrowed(Choice::linux_of([&claimed, &there]).as_ref()).unwrap_or(pin.clone())
}
