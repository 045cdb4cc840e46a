//! The images of a mirror: filling the layout, and finding what leaves it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::prepare::Update;
use crate::cause::{Cause, Result};
use crate::concurrent::blocking;
use crate::judge::Standing;
use crate::oci::{MAX_MANIFEST, Reference, index};
use crate::ops::Kubesum;
use crate::plan::ImageLayout;
use crate::store::Sweep;
use crate::work::{Mode, Worker};
use crate::{layout, store};

impl Update<'_> {
    /// Fails if `index.json` has an image that is someone else's, since writing would drop it.
    pub(super) async fn refuse_foreign_index(&self) -> Result<()> {
        let (path, is_ours) = (layout::image_index(self.root), self.old.images().next().is_some());
        if !(is_ours || self.new.images().next().is_some()) || !path.is_file() {
            return Ok(());
        }
        let owned = path.clone();
        let bytes = blocking(move || store::read_start(&owned, MAX_MANIFEST)).await?;
        let Some(tags) = index::parse(&bytes) else {
            return if is_ours { Ok(()) } else { Err(Cause::ForeignFiles(vec![path])) };
        };
        // A tag of ours that points elsewhere or has lost its name is damage, and is repaired.
        let has_no_entry =
            |image: &Reference| !tags.iter().any(|tag| tag.name.as_ref() == Some(image));
        let is_explained = |tag: &index::Tag| match &tag.name {
            Some(name) => {
                self.old.image(name).is_some()
                    || self.new.image(name).is_some_and(|pin| pin.digest == tag.digest)
            }
            None => self
                .old
                .images()
                .any(|pin| pin.digest == tag.digest && has_no_entry(&pin.reference)),
        };
        if tags.iter().all(is_explained) { Ok(()) } else { Err(Cause::ForeignFiles(vec![path])) }
    }

    /// Brings `index.json` up to date. One that would be empty goes with the last blobs instead.
    pub(super) async fn index_images(
        &self,
        worker: &Worker<'_>,
        images: &mut ImageLayout,
        may_remove: bool,
    ) {
        if !images.pins.is_empty() || self.uncovered.images().next().is_some() {
            let standing = if may_remove { Standing::Leaving } else { Standing::Allowed };
            let others = self.gone.images().map(|pin| (pin, standing));
            images.add_index(
                others.chain(self.uncovered.images().map(|pin| (pin, Standing::Allowed))),
            );
            worker.small_files(&images.plan, &mut images.seen).await;
        }
    }
}

impl Kubesum {
    /// The files that only the leaving images need. Each comes before the manifest that names it,
    /// so that a run that is killed can find the rest again.
    pub(super) async fn leaving_blobs(
        &self,
        update: &Update<'_>,
        staying: &ImageLayout,
        mode: Mode,
    ) -> Result<Vec<PathBuf>> {
        let mut leaving = ImageLayout::new(update.root, update.gone.images().cloned().collect());
        if leaving.pins.is_empty() {
            return Ok(Vec::new());
        }
        // A lost manifest is got again to learn its blobs, but from no host that only an old pin
        // names.
        let mode = if mode == Mode::Apply && !self.checker.client.network.from.is_empty() {
            mode
        } else {
            Mode::Observe
        };
        self.worker(mode, update.root).manifests(&mut leaving).await;
        for tree in leaving.trees().filter(|tree| !tree.is_whole) {
            self.warn(format!(
                "a manifest of {} is lost, so any layers of it stay; an audit names them",
                tree.pin.reference
            ));
        }
        let mut uncovered =
            ImageLayout::new(update.root, update.uncovered.images().cloned().collect());
        self.worker(Mode::Observe, update.root).manifests(&mut uncovered).await;
        let mut spared: HashSet<_> = staying
            .trees()
            .chain(uncovered.trees())
            .flat_map(|tree| tree.nodes)
            .map(|node| node.digest)
            .collect();
        let mut nodes: Vec<_> = leaving.trees().flat_map(|tree| tree.nodes).collect();
        nodes.sort_by_key(|node| std::cmp::Reverse(node.role));
        nodes.retain(|node| spared.insert(node.digest));

        let root = update.root.to_owned();
        let small = [layout::image_index(&root), layout::layout_version(&root)]
            .into_iter()
            .filter(|_| staying.pins.is_empty() && uncovered.pins.is_empty());
        let mut paths: Vec<_> =
            small.chain(nodes.iter().map(|node| layout::blob(&root, &node.digest))).collect();
        blocking(move || {
            store::is_plain_folder_within(&root, &layout::blobs_folder(&root))?;
            paths.retain(|path| path.symlink_metadata().is_ok());
            Ok(paths)
        })
        .await
    }
}

/// Clears away what dead runs left, and the folders of a layout that is empty. Blocks.
pub(super) fn tidy_images(root: &Path) {
    let blobs = layout::blobs_folder(root);
    for folder in blobs
        .ancestors()
        .take(3)
        .filter(|folder| store::is_plain_folder_within(root, folder).unwrap_or(false))
    {
        store::sweep(folder, Sweep::Alone, |_| true);
        let _ = std::fs::remove_dir(folder);
    }
}
