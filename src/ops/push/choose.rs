//! Which images are pushed, and on whose word.

use std::path::Path;

use crate::catalog::lock::{FILE_NAME, Lock};
use crate::catalog::{DigestSource, PinnedImage};
use crate::cause::Cause;
use crate::concurrent::blocking;
use crate::error::{Result, conclude};
use crate::ops::Kubesum;
use crate::report::Report;

impl Kubesum {
    /// Each tag once, with all the platforms that the mirror should have of it.
    pub(super) async fn images_to_push(
        &self,
        root: &Path,
        report: &mut Report,
    ) -> Result<Vec<PinnedImage>> {
        let (path, mut sources) = (root.join(FILE_NAME), self.sources());
        let own = blocking(move || Lock::read(&path)).await;
        let has_no_source =
            matches!(self.digests.source, DigestSource::Upstream) && self.digests.images.is_empty();
        let mut name = root.join(FILE_NAME).display().to_string();
        let pins: Vec<_> = if has_no_source {
            let warning = format!(
                "no source of digests is named, so {name} is believed: that finds accidents, not tampering"
            );
            let pins = own?.images().cloned().collect();
            self.warn(&warning);
            report.warnings.push(warning);
            pins
        } else if sources.catalog().is_lock {
            sources.load_for_search().await?;
            (name, report.lock_sha256) =
                (sources.catalog().name.clone(), sources.catalog().lock_sha256());
            // The mirror may have been made for fewer platforms than the lock has.
            let own = own.unwrap_or_default();
            let as_held = |pin: &PinnedImage| {
                let held = own.images.get(&(pin.release.clone(), pin.reference.clone()));
                pin.narrowed(held.map(|held| &held.platforms)).unwrap_or(pin.clone())
            };
            sources.catalog().pinned_images().map(as_held).collect()
        } else {
            let (confirmed, failures) = self.confirm_images(sources.catalog(), own?.images()).await;
            conclude(Report::of(failures), "image")?;
            confirmed
        };

        let mut merged = Lock::default();
        for pin in &pins {
            let (first, second) = (&pin.reference, |other: &&PinnedImage| {
                (other.reference.short_name(), other.reference.tag())
                    == (pin.reference.short_name(), pin.reference.tag())
            });
            if let Some(second) =
                pins.iter().filter(second).find(|other| other.digest != pin.digest)
            {
                return Err(Cause::SameName {
                    first: first.clone(),
                    second: second.reference.clone(),
                }
                .into());
            }
            let release =
                merged.image(first).map_or(pin.release.clone(), |same| same.release.clone());
            merged.insert_image(PinnedImage { release, ..pin.clone() });
        }
        if pins.is_empty() {
            Err(Cause::NoPinnedImages(name).into())
        } else {
            Ok(merged.images().cloned().collect())
        }
    }
}
