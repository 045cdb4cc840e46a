//! Which images are pushed, and on whose word.

use std::path::Path;

use crate::catalog::lock::{FILE_NAME, Lock};
use crate::catalog::{Choice, DigestSource, PinnedImage};
use crate::cause::Cause;
use crate::concurrent::blocking;
use crate::error::{Result, conclude};
use crate::layout::blob;
use crate::ops::Kubesum;
use crate::plan::ImageLayout;
use crate::report::Report;
use crate::work::Mode;

impl Kubesum {
    /// Each tag once, with its manifests read.
    pub(super) async fn images_to_push(
        &self,
        root: &Path,
        report: &mut Report,
    ) -> Result<ImageLayout> {
        let (path, mut sources) = (root.join(FILE_NAME), self.sources());
        let own = blocking(move || Lock::read(&path)).await;
        let has_no_source =
            matches!(self.digests.source, DigestSource::Upstream) && self.digests.images.is_empty();
        let mut name = root.join(FILE_NAME).display().to_string();
        let pins: Vec<_> = if has_no_source {
            let warning = format!(
                "no source of digests is named, so {name} is believed: that finds accidents, not \
                 tampering"
            );
            let pins = own.clone()?.images().cloned().collect();
            self.warn_in(report, warning);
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

        if pins.is_empty() {
            return Err(Cause::NoPinnedImages(name).into());
        }
        let mut layout = ImageLayout::new(root, merged(&pins)?);
        let worker = self.worker(Mode::Observe, root);
        worker.manifests(&mut layout).await;
        worker.systems(&mut layout).await;
        Ok(blocking(move || {
            let own = own.unwrap_or_default();
            layout.pins = layout.pins.iter().map(|pin| as_held(&layout, &own, pin)).collect();
            layout
        })
        .await)
    }
}

/// Pins that get one name in the registry must be one image, which is then for all their platforms.
fn merged(pins: &[PinnedImage]) -> Result<Vec<PinnedImage>, Cause> {
    let mut merged = Lock::default();
    for pin in pins {
        let name = &pin.reference;
        let namesakes = pins.iter().filter(|PinnedImage { reference: other, .. }| {
            (other.short_name(), other.tag()) == (name.short_name(), name.tag())
        });
        let release = merged.image(name).map_or(pin.release.clone(), |same| same.release.clone());
        for other in namesakes {
            if other.digest != pin.digest {
                return Err(Cause::SameName {
                    first: name.clone(),
                    second: other.reference.clone(),
                });
            }
            let (release, platforms) = (release.clone(), other.platforms.clone());
            merged.insert_image(PinnedImage { release, platforms, ..pin.clone() });
        }
    }
    Ok(merged.images().cloned().collect())
}

/// A mirror may have been made for fewer platforms than are pinned. One is left out only if its
/// own lock and its files agree on that. Blocks.
fn as_held(layout: &ImageLayout, own: &Lock, pin: &PinnedImage) -> PinnedImage {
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
