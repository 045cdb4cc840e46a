//! How an index or a manifest names a blob.

use std::collections::HashMap;

use serde::Deserialize;

use crate::hash::Digest;
use crate::release::Platform;
use crate::text::quote;

#[derive(Clone, Copy)]
pub struct Blob {
    pub digest: Digest,
    pub size: u64,
}

/// What an image runs on, in its publisher's words. A config has them too.
#[derive(Clone, Deserialize)]
pub struct System {
    pub os: String,
    pub architecture: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    pub media_type: String,
    digest: String,
    size: u64,
    pub platform: Option<System>,
    annotations: Option<HashMap<String, String>>,
}

impl Descriptor {
    /// The error completes "its manifest ...".
    pub fn blob(&self) -> Result<Blob, String> {
        let unusable = || format!("names {}, which is no SHA-256", quote(&self.digest));
        Ok(Blob { digest: Digest::of_image(&self.digest).ok_or_else(unusable)?, size: self.size })
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key).map(String::as_str)
    }
}

impl System {
    /// `None` if the config names none, as that of an SBOM or a chart does.
    pub fn in_config(config: &[u8]) -> Option<Self> {
        let system: Self = serde_json::from_slice(config).ok()?;
        (!system.os.is_empty() && !system.architecture.is_empty()).then_some(system)
    }

    /// Runtimes take `x86_64` for `amd64` too.
    pub fn platform(&self) -> Option<Platform> {
        self.to_string().parse().ok()
    }
}

impl std::fmt::Display for System {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)
    }
}
