//! The two small files of an OCI image layout.

use serde::Deserialize;
use serde_json::{Value, json};

use super::descriptor::Descriptor;
use super::{MEDIA_TYPES, Reference};
use crate::hash::Digest;

pub const LAYOUT_VERSION: &str = r#"{"imageLayoutVersion":"1.0.0"}"#;
const OCI_NAME: &str = "org.opencontainers.image.ref.name";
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct IndexJson {
    schema_version: u32,
    manifests: Vec<Descriptor>,
}

pub fn is_layout_version(bytes: &[u8]) -> bool {
    serde_json::from_slice::<Value>(bytes).is_ok_and(|file| file["imageLayoutVersion"] == "1.0.0")
}

pub fn parse(bytes: &[u8]) -> Option<Vec<Tag>> {
    let IndexJson { schema_version: 2, manifests } = serde_json::from_slice(bytes).ok()? else {
        return None;
    };
    let tag = |entry: Descriptor| {
        let text = entry.annotation(OCI_NAME);
        let name = text
            .filter(|_| text == entry.annotation(CONTAINERD_NAME))
            .and_then(|text| text.parse().ok().filter(|name: &Reference| name.to_string() == text));
        let blob = entry.blob().ok()?;
        Some(Tag { name, digest: blob.digest, media_type: entry.media_type, size: blob.size })
    };
    manifests.into_iter().map(tag).collect()
}

/// The same tags always give the same bytes.
pub fn write<'a>(tags: impl Iterator<Item = &'a Tag>) -> String {
    let entry = |Tag { name, digest, media_type, size }: &Tag| {
        let annotations = json!({ CONTAINERD_NAME: name, OCI_NAME: name });
        json!({ "annotations": annotations, "digest": digest.tagged(), "mediaType": media_type, "size": size })
    };
    let manifests: Vec<_> = tags.map(entry).collect();
    format!(
        "{:#}\n",
        json!({ "manifests": manifests, "mediaType": MEDIA_TYPES[0], "schemaVersion": 2 })
    )
}
