//! From each pin to every blob, and back from every blob to a pin.

use crate::catalog::lock::Lock;
use crate::catalog::{Catalog, PinnedImage};
use crate::hash::{Algorithm, Digest};
use crate::judge::{Content, Expected, Objection, Place, Standing};
use crate::layout::file_name;
use crate::ops::Kubesum;
use crate::ops::lock_file::surplus;
use crate::plan::{ImageLayout, Scope};
use crate::report::{Entry, Reason};
use crate::store::is_partial;
use crate::survey::FoundLayout;
use crate::work::Mode;

impl Kubesum {
    pub(super) async fn audit_images(
        &self,
        catalog: &Catalog,
        scope: &Scope,
        found: &FoundLayout,
    ) -> Vec<Entry> {
        let own: Vec<_> = found.lock.iter().flat_map(|lock| lock.images()).collect();
        let (uncovered, covered): (Vec<_>, Vec<_>) =
            own.iter().copied().partition(|pin| catalog.passes_over(pin));
        let (confirmed, mut entries) =
            self.confirm_images(catalog, covered.into_iter().cloned().collect()).await;
        entries.extend(
            uncovered.into_iter().map(|pin| surplus(pin.into(), Objection::uncovered(catalog))),
        );
        // The mirror's own lock only adds to what must be there.
        let is_asked_for = |pin: &&PinnedImage| {
            pin.release.is_none() || scope.release.is_none() || pin.release == scope.release
        };
        let required = catalog
            .pinned_images()
            .filter(is_asked_for)
            .filter_map(|pin| pin.narrowed(scope.filter.platforms.as_ref()));
        let mut pins = Lock::default();
        for pin in confirmed.into_iter().chain(required) {
            pins.insert_image(pin);
        }

        let worker = self.observer();
        let mut layout = ImageLayout::new(&found.root, pins.images().cloned().collect());
        worker.images(&mut layout).await;
        // An own pin that has failed is told once, and not again for the index and each blob.
        let known = own
            .iter()
            .copied()
            .filter(|pin| pins.image(&pin.reference).is_none())
            .chain(catalog.pinned_images());
        layout.add_index(known.map(|pin| (pin, Standing::Allowed)));
        let is_whole =
            entries.is_empty() && layout.trees().all(|tree| tree.is_whole && tree.fault.is_none());
        for path in &found.files {
            let objection = match file_name(path) {
                _ if layout.plan.files.contains_key(path) => continue,
                name if is_partial(name) => Objection::partial(),
                name if !is_whole && Digest::from_hex(Algorithm::Sha256, name).is_ok() => continue,
                _ => Objection::new(Reason::Stray, "no pinned image has it"),
            };
            layout
                .plan
                .files
                .insert(path.clone(), Expected::new(Content::Nothing(objection), Place::Mirror));
        }
        worker.small_files(&layout.plan, &mut layout.seen).await;
        entries.extend(self.image_entries(&layout, Mode::Observe));
        entries
    }
}
