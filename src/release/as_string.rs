//! Lock files store the vocabulary as plain strings.

use super::{ArtifactName, CompanionVersion, Kind, Platform, Selector, Version};

/// Stores types as the strings that they display as and parse from.
macro_rules! serde_as_string {
    ($($type:ty),+) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}

pub(crate) use serde_as_string;

serde_as_string!(ArtifactName, CompanionVersion, Kind, Platform, Selector, Version);
