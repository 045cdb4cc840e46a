//! The vocabulary of Kubernetes releases. Each value is checked once, when it is parsed.

mod as_string;
pub mod binary;
mod companion;
mod name;
mod platform;
mod version;

pub(crate) use as_string::serde_as_string;
pub use companion::{Companion, CompanionVersion, Form, NamedCompanion};
pub use name::{ArtifactName, Kind};
pub use platform::Platform;
pub use version::{Selector, Series, Version, vendor_build};
