//! A manifest or an index, in OCI's form or in Docker's.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::descriptor::{Blob, Descriptor, System};
use crate::hash::Digest;
use crate::text::quote;

pub const MAX_MANIFEST: u64 = 4 << 20;
/// Real indexes have under 40.
const MAX_CHILDREN: usize = 256;
/// Those of indexes come first.
pub const MEDIA_TYPES: [&str; 4] = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
];

#[derive(Clone)]
pub struct Manifest {
    pub media_type: &'static str,
    pub bytes: Bytes,
    pub parts: Parts,
}

#[derive(Clone)]
pub enum Parts {
    Index(Vec<Child>),
    /// The config and the layers.
    Image(Vec<Blob>),
}

#[derive(Clone)]
pub struct Child {
    pub blob: Blob,
    pub system: Option<System>,
    /// The sibling that it describes, if it is one of Docker's attestations.
    pub attests: Option<Digest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManifestJson {
    media_type: Option<String>,
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

impl Manifest {
    /// The error completes "its manifest ...".
    pub fn parse(bytes: Bytes) -> Result<Self, String> {
        if bytes.len() as u64 > MAX_MANIFEST {
            return Err("is larger than 4 MiB".to_owned());
        }
        // Fields that are skipped must be readable too, since `without` keeps them.
        let ManifestJson { media_type, manifests, config, layers } =
            serde_json::from_slice::<Value>(&bytes)
                .and_then(|_| serde_json::from_slice(&bytes))
                .map_err(|error| format!("is malformed: {}", quote(&error.to_string())))?;
        let (types, parts) = match (manifests, config, layers) {
            (Some(children), None, None) if children.len() > MAX_CHILDREN => {
                return Err(format!("has more than {MAX_CHILDREN} children"));
            }
            (Some(children), None, None) => (
                &MEDIA_TYPES[..2],
                Parts::Index(children.iter().map(child).collect::<Result<_, _>>()?),
            ),
            (None, Some(config), layers) => {
                let blobs =
                    [&config].into_iter().chain(layers.iter().flatten()).map(Descriptor::blob);
                (&MEDIA_TYPES[2..], Parts::Image(blobs.collect::<Result<_, _>>()?))
            }
            // One that is both would be another image to each client.
            _ => return Err("is neither an image nor an index".to_owned()),
        };
        let claimed = media_type.as_deref().unwrap_or(types[0]);
        let media_type = types
            .iter()
            .find(|known| **known == claimed)
            .ok_or_else(|| format!("has the media type {}", quote(claimed)))?;
        Ok(Self { media_type, bytes, parts })
    }

    /// This index without these children.
    pub fn without(&self, children: &[Digest]) -> Bytes {
        let mut index: Value = serde_json::from_slice(&self.bytes).expect("it was parsed before");
        if let Some(all) = index["manifests"].as_array_mut() {
            all.retain(|child| !children.iter().any(|digest| child["digest"] == digest.tagged()));
        }
        index.to_string().into()
    }
}

fn child(descriptor: &Descriptor) -> Result<Child, String> {
    let attests = descriptor.annotation("vnd.docker.reference.digest").and_then(Digest::of_image);
    Ok(Child { blob: descriptor.blob()?, system: descriptor.platform.clone(), attests })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_that_could_not_be_narrowed_is_malformed() {
        let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
        let parse = |field| Manifest::parse(format!(r#"{{"manifests": [], "x": {field}}}"#).into());
        assert!(parse("1e9").is_ok());
        for field in ["1e999", r#""\ud800""#, &deep] {
            assert!(parse(field).is_err_and(|fault| fault.starts_with("is malformed")), "{field}");
        }
    }
}
