//! From pins to manifests, and from those to configs and layers.

use std::cmp::Reverse;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::stages::AT_ONCE;
use super::worker::{Glance, Worker};
use crate::cause::IoContext;
use crate::check::{Destination, Wanted};
use crate::concurrent::{blocking, each};
use crate::hash::{Algorithm, Digest, Hasher};
use crate::judge::{Content, Expected, Observation, Place, Seen};
use crate::location::Location;
use crate::oci::{MAX_MANIFEST, Manifest, Reference, System};
use crate::plan::{ImageLayout, Role};
use crate::{layout, store};

/// For the progress of a pinned manifest, whose size nothing tells.
const TYPICAL_MANIFEST: u64 = 2000;

type Parsed = (Digest, Result<Manifest, String>);

impl Worker<'_> {
    /// Does every blob of every image.
    pub async fn images(&self, layout: &mut ImageLayout) {
        self.manifests(layout).await;
        let paths = layout.extend(|role| role == Role::Data);
        self.blobs(layout, paths).await;

        self.systems(layout).await;
    }

    /// Reads what images are for, where only their configs tell. Those must be on disk.
    pub async fn systems(&self, layout: &mut ImageLayout) {
        for (manifest, config) in layout.telling_configs() {
            let path = layout::blob(&layout.root, &config);
            if let Ok(bytes) = blocking(move || store::read_start(&path, MAX_MANIFEST)).await
                && Hasher::digest(Algorithm::Sha256, &bytes) == config
            {
                layout.systems.insert(manifest, System::in_config(&bytes));
            }
        }
    }

    /// Does just the manifests, which tell what else there is.
    pub async fn manifests(&self, layout: &mut ImageLayout) {
        while let paths = layout.extend(|role| role != Role::Data)
            && !paths.is_empty()
        {
            self.blobs(layout, paths).await;
        }
    }

    async fn blobs(&self, layout: &mut ImageLayout, paths: Vec<PathBuf>) {
        let glances =
            self.glance(paths.iter().map(|path| (path.clone(), Place::Mirror)).collect()).await;
        let blobs = paths.into_iter().zip(glances).filter_map(|(path, glance)| {
            let expected = &layout.plan.files[&path];
            Some((self.wanted_blob(&path, expected)?, path, expected, glance))
        });
        let mut blobs: Vec<_> = blobs.collect();
        blobs.sort_by_key(|(wanted, ..)| Reverse(wanted.typical_size));
        self.progress().plan(
            blobs
                .iter()
                .filter_map(|(wanted, .., glance)| self.size_to_plan(wanted.typical_size, glance)),
        );
        let done = each(AT_ONCE, blobs, |(wanted, path, expected, glance)| async move {
            let done = self.blob(&path, expected, wanted, glance).await;
            (path, done)
        });
        for (path, (observation, parsed)) in done.await {
            layout.seen.insert(path, observation);
            layout.manifests.extend(parsed);
        }
    }

    async fn blob(
        &self,
        path: &Path,
        expected: &Expected,
        wanted: Wanted,
        glance: Glance,
    ) -> (Observation, Option<Parsed>) {
        let digest = wanted.expected;
        let (mut observation, verified) = self.download(path, wanted, glance).await;
        self.warn_if_replaced(path, expected, &mut observation);
        let is_manifest = matches!(expected.content, Content::Blob { is_manifest: true, .. });
        let Some(mut verified) = verified.filter(|_| is_manifest) else {
            return (observation, None);
        };
        let read = blocking(move || {
            let mut bytes = Vec::new();
            verified.reader()?.take(MAX_MANIFEST + 1).read_to_end(&mut bytes).map(|_| bytes)
        });
        match read.await.cannot("read", path) {
            Ok(bytes) => (observation, Some((digest, Manifest::parse(bytes.into())))),
            Err(cause) => (Seen::Unreadable(cause).into(), None),
        }
    }

    fn wanted_blob(&self, path: &Path, expected: &Expected) -> Option<Wanted> {
        let Content::Blob { image, digest, size, is_manifest } = &expected.content else {
            return None;
        };
        let limit = if *is_manifest { MAX_MANIFEST } else { self.checker.client.network.max_size };
        Some(Wanted {
            name: format!("{}:{} {}", image.repository(), image.tag(), &digest.to_string()[..12]),
            typical_size: size.unwrap_or(TYPICAL_MANIFEST),
            max_size: size.map_or(limit, |size| size.min(limit)),
            expected: *digest,
            algorithms: vec![Algorithm::Sha256],
            sources: self.registries(
                image,
                digest,
                if *is_manifest { "manifests" } else { "blobs" },
            ),
            destination: Destination::PlainFile(path.to_owned()),
            needs_signature: false,
        })
    }

    /// A URL may be a registry, or a mirror's folder behind any web server.
    fn registries(&self, image: &Reference, digest: &Digest, sort: &str) -> Vec<Vec<Location>> {
        let within = |name| format!("{name}/{sort}/{}", digest.tagged());
        let places = |base: &Location| {
            let in_registry = image.names().filter_map(|name| match base {
                Location::Url(address) => Some(Location::Url(address.in_registry(&within(name)))),
                Location::Path(_) => None,
            });
            in_registry.chain([base.join(&layout::short_path_of_blob(digest))]).collect()
        };
        match &self.checker.client.network.from[..] {
            [] => vec![vec![Location::Url(image.home().in_registry(&within(image.repository())))]],
            bases => bases.iter().map(places).collect(),
        }
    }
}
