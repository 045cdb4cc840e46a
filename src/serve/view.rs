//! What the mirror should hold, as its own lock and its index say. It is read again when they
//! change.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::catalog::lock::{FILE_NAME, Lock};
use crate::cause::Result;
use crate::check::Checker;
use crate::concurrent::blocking;
use crate::hash::{Algorithm, Digest};
use crate::layout::{self, IMAGES, RELEASES};
use crate::oci::{MAX_MANIFEST, Reference, index};
use crate::plan::{ImageLayout, Role, is_pinned_path, subject_in};
use crate::progress::Level;
use crate::release::Version;
use crate::work::{Mode, Worker};
use crate::{os, store};

/// Of the lock, the index and the folder of blobs.
type Stamps = [Option<Metadata>; 3];

pub(super) struct ServedMirror {
    pub root: PathBuf,
    pub checker: Arc<Checker>,
    current: Mutex<(Stamps, Arc<View>)>,
}

pub(super) struct View {
    lock: Lock,
    /// Those that the index names, and which so are whole.
    pub images: Vec<ServedImage>,
}

pub(super) struct ServedImage {
    pub reference: Reference,
    digest: Digest,
    is_of_a_release: bool,
    /// Each with its media type, if it is a manifest.
    blobs: HashMap<Digest, Option<&'static str>>,
}

pub(super) struct ServedFile {
    pub path: PathBuf,
    pub media_type: &'static str,
    pub digest: Option<Digest>,
}

const BYTES: &str = "application/octet-stream";

impl ServedMirror {
    pub async fn open(root: &Path, checker: Arc<Checker>) -> Result<Self> {
        let current = (stamps(root).await, Arc::new(View::read(root, &checker).await?));
        Ok(Self { root: root.to_owned(), checker, current: Mutex::new(current) })
    }

    pub async fn view(&self) -> Arc<View> {
        let (now, mut current) = (stamps(&self.root).await, self.current.lock().await);
        let is_same = |(a, b): (&Option<Metadata>, &Option<Metadata>)| match (a, b) {
            (Some(a), Some(b)) => {
                os::same_file(a, b) && (a.len(), a.modified().ok()) == (b.len(), b.modified().ok())
            }
            _ => a.is_none() && b.is_none(),
        };
        if !now.iter().zip(&current.0).all(is_same) {
            // A client that hangs up drops this call, so the stamps change last.
            match View::read(&self.root, &self.checker).await {
                Ok(view) => current.1 = Arc::new(view),
                Err(cause) => self.checker.client.progress.say(
                    Level::Warning,
                    format!("{}; what it last pinned is served", cause.in_full()),
                ),
            }
            current.0 = now;
        }
        current.1.clone()
    }
}

async fn stamps(root: &Path) -> Stamps {
    let paths = [root.join(FILE_NAME), layout::image_index(root), layout::blobs_folder(root)];
    blocking(move || paths.map(|path| fs::metadata(path).ok())).await
}

impl View {
    async fn read(root: &Path, checker: &Arc<Checker>) -> Result<Self> {
        let (path, index) = (root.join(FILE_NAME), layout::image_index(root));
        let (lock, index) =
            blocking(move || (Lock::read(&path), store::read_start(&index, MAX_MANIFEST))).await;
        let (lock, tags) = (lock?, index::parse(&index.unwrap_or_default()).unwrap_or_default());
        let listed = lock.images().filter(|pin| {
            tags.iter()
                .any(|tag| tag.name.as_ref() == Some(&pin.reference) && tag.digest == pin.digest)
        });
        let mut layout = ImageLayout::new(root, listed.cloned().collect());
        Worker::new(checker, None, Mode::Observe, root).manifests(&mut layout).await;
        let images = layout.trees().map(|tree| {
            let blobs = tree.nodes.iter().filter_map(|node| match node.role {
                Role::Data => Some((node.digest, None)),
                _ => Some((node.digest, Some(layout.manifest(&node.digest)?.media_type))),
            });
            ServedImage {
                reference: tree.pin.reference.clone(),
                digest: tree.pin.digest,
                is_of_a_release: tree.pin.release.is_some(),
                blobs: blobs.collect(),
            }
        });
        Ok(Self { images: images.collect(), lock })
    }

    /// `steps` follow `/v2/`. containerd names the `registry` that it takes us for a mirror of.
    pub fn in_registry(
        &self,
        root: &Path,
        steps: &[&str],
        registry: Option<&str>,
    ) -> Option<ServedFile> {
        let [name @ .., sort @ ("manifests" | "blobs"), wanted] = steps else { return None };
        let mut images = self.called(&name.join("/"));
        let digest = match wanted.strip_prefix("sha256:") {
            Some(hex) => Digest::from_hex(Algorithm::Sha256, hex).ok()?,
            None => {
                // Another registry's image of the same name would be a silent substitute.
                images.retain(|image| image.reference.tag() == *wanted && *sort == "manifests");
                images.retain(|image| {
                    registry.is_none_or(|meant| image.reference.registry() == meant)
                });
                // kubeadm can ask for no other name than the bare one.
                if images.iter().any(|image| image.is_of_a_release) {
                    images.retain(|image| image.is_of_a_release);
                }
                let digest = images.first()?.digest;
                images.iter().all(|image| image.digest == digest).then_some(digest)?
            }
        };
        let media_type = images.iter().find_map(|image| image.blobs.get(&digest))?;
        let media_type = if *sort == "manifests" { (*media_type)? } else { BYTES };
        Some(ServedFile { path: layout::blob(root, &digest), media_type, digest: Some(digest) })
    }

    /// The tags that can be pulled under this name, sorted.
    pub fn tags(&self, name: &[&str]) -> BTreeSet<&str> {
        let tags = self.called(&name.join("/")).into_iter().map(|image| image.reference.tag());
        tags.filter(|tag| {
            self.in_registry(Path::new(""), &[name, &["manifests", tag]].concat(), None).is_some()
        })
        .collect()
    }

    fn called(&self, name: &str) -> Vec<&ServedImage> {
        let is_called = |image: &Reference| {
            image.names().any(|own| own == name)
                || name.split_once('/') == Some((image.registry(), image.repository()))
        };
        self.images.iter().filter(|image| is_called(&image.reference)).collect()
    }

    pub fn file(&self, root: &Path, steps: &[&str]) -> Option<ServedFile> {
        // Such a step could climb out of a folder.
        if steps.iter().any(|step| step.starts_with('.') || step.contains(['\\', ':'])) {
            return None;
        }
        let path = steps.iter().fold(root.to_owned(), |path, step| path.join(step));
        let is_due = match steps {
            [FILE_NAME] => true,
            [RELEASES, marker] => self
                .lock
                .releases()
                .iter()
                .any(|release| layout::markers_of(release).iter().any(|name| name == marker)),
            [RELEASES, release, ..] => {
                self.has_in_release(root, &Version::from_tag(release)?, &path)
            }
            [IMAGES, "index.json" | "oci-layout"] => !self.images.is_empty(),
            [IMAGES, "blobs", "sha256", hex] => {
                let digest = Digest::from_hex(Algorithm::Sha256, hex).ok()?;
                self.images.iter().any(|image| image.blobs.contains_key(&digest))
            }
            _ => self
                .lock
                .companions()
                .any(|pin| layout::files_of_companion(root, pin).any(|own| own == path)),
        };
        let media_type = if path.extension().is_some_and(|ending| ending == "txt") {
            "text/plain"
        } else {
            BYTES
        };
        is_due.then_some(ServedFile { path, media_type, digest: None })
    }

    /// A lock in format 1 pins no binaries, and then their names must do.
    fn has_in_release(&self, root: &Path, release: &Version, path: &Path) -> bool {
        let folder = layout::release_folder(root, release);
        let file = subject_in(&self.lock, release, path);
        let pins = self
            .lock
            .pins_of(release)
            .filter_map(|pin| Some((layout::bin_folder(&folder, pin.binaries_for()?), pin)));
        let pins = pins.filter(|(bin, _)| store::folder_of(&file) == bin);
        match pins.flat_map(|(_, pin)| pin.binaries.keys()).collect::<Vec<_>>() {
            names if names.is_empty() => is_pinned_path(root, &self.lock, release, path),
            names => names.iter().any(|name| name.as_str() == layout::file_name(&file)),
        }
    }
}
