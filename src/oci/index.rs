//! The two small files of an OCI image layout.

use oci_spec::image::{ANNOTATION_REF_NAME, ImageIndex, OciLayout};
use serde_json::json;

use super::manifest::blob;
use super::{MEDIA_TYPES, Reference};
use crate::hash::Digest;

pub const LAYOUT_VERSION: &str = r#"{"imageLayoutVersion":"1.0.0"}"#;
const CONTAINERD_NAME: &str = "io.containerd.image.name";

/// One entry of `index.json`.
#[derive(Clone, PartialEq, Eq)]
pub struct Tag {
    /// `None` unless every tool would read the same full reference from it.
    pub name: Option<Reference>,
    pub digest: Digest,
    pub media_type: String,
    pub size: u64,
}

pub fn is_layout_version(bytes: &[u8]) -> bool {
    OciLayout::from_reader(bytes).is_ok_and(|layout| layout.image_layout_version() == "1.0.0")
}

pub fn parse(bytes: &[u8]) -> Option<Vec<Tag>> {
    let index: ImageIndex = serde_json::from_slice(bytes).ok()?;
    let tags = index.manifests().iter().map(|entry| {
        let name = entry.annotations().as_ref().and_then(|notes| {
            let text = notes
                .get(ANNOTATION_REF_NAME)
                .filter(|name| Some(*name) == notes.get(CONTAINERD_NAME))?;
            text.parse().ok().filter(|name: &Reference| name.to_string() == *text)
        });
        let (blob, media_type) = (blob(entry).ok()?, entry.media_type().to_string());
        Some(Tag { name, digest: blob.digest, media_type, size: blob.size })
    });
    tags.collect()
}

/// The same tags always give the same bytes.
pub fn write<'a>(tags: impl Iterator<Item = &'a Tag>) -> String {
    let entry = |Tag { name, digest, media_type, size }: &Tag| {
        let annotations = json!({ CONTAINERD_NAME: name, ANNOTATION_REF_NAME: name });
        json!({ "annotations": annotations, "digest": digest.tagged(), "mediaType": media_type, "size": size })
    };
    let manifests: Vec<_> = tags.map(entry).collect();
    format!(
        "{:#}\n",
        json!({ "manifests": manifests, "mediaType": MEDIA_TYPES[0], "schemaVersion": 2 })
    )
}
