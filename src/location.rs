//! URLs and paths. A URL's secrets can be sent, but never printed.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use url::{Host, Url};

use crate::parse::ParseError;
use crate::secrets::has_secret;
use crate::text::quote;

/// An `http` or `https` URL. It displays without its credentials and its query.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(pub(crate) Arc<Url>);

impl Address {
    pub(crate) fn new(url: Url) -> Option<Self> {
        matches!(url.scheme(), "http" | "https").then(|| Self(Arc::new(url)))
    }

    /// Adds to the path, and keeps the query, which may be a signature for the whole folder.
    pub(crate) fn join(&self, relative: &str) -> Self {
        self.with_path(&format!("{}/{relative}", self.0.path().trim_end_matches('/')))
    }

    /// With `relative` in place of its last step.
    pub(crate) fn sibling(&self, relative: &str) -> Self {
        self.with_path(&format!(
            "{}/{relative}",
            self.path().rsplit_once('/').unwrap_or_default().0
        ))
    }

    fn with_path(&self, path: &str) -> Self {
        let mut url = Url::clone(&self.0);
        url.set_path(path);
        Self(Arc::new(url))
    }

    /// Takes this for a registry, and its path for a prefix of the names in it.
    pub(crate) fn in_registry(&self, relative: &str) -> Self {
        self.with_path(&format!("/v2{}/{relative}", self.0.path().trim_end_matches('/')))
    }

    /// Its name, if this is a manifest, a blob or the list of tags in a registry.
    pub(crate) fn repository(&self) -> Option<&str> {
        let rest = self.path().strip_prefix("/v2/")?;
        let end = ["/manifests/", "/blobs/", "/tags/list"]
            .iter()
            .filter_map(|sort| rest.rfind(sort))
            .max()?;
        Some(&rest[..end])
    }

    pub(crate) fn is_manifest(&self) -> bool {
        self.repository().is_some() && self.path().rsplit('/').nth(1) == Some("manifests")
    }

    pub(crate) fn path(&self) -> &str {
        self.0.path()
    }

    /// What tells this document from others. It may hold a secret, so it is only ever hashed.
    pub(crate) fn identity(&self) -> String {
        format!("{self}?{}", self.0.query().unwrap_or_default())
    }

    /// GitHub has every changelog, and says 403 only when something is wrong.
    pub(crate) fn is_github(&self) -> bool {
        self.0.host_str() == Some("raw.githubusercontent.com")
    }

    pub(crate) fn is_tls(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    /// Whether nobody on the way can change the reply.
    pub(crate) fn is_secure(&self) -> bool {
        self.is_tls() || self.is_loopback()
    }
}

impl FromStr for Address {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let unusable =
            |why: &dyn fmt::Display| ParseError::Url { quoted: quote(text), why: why.to_string() };
        let url = Url::parse(text).map_err(|cause| unusable(&cause))?;
        // A `/`, `?` or `#` in a password ends the host early, and the rest would be printed.
        if url[url::Position::BeforePath..].contains('@') {
            return Err(unusable(&"write `/` in a password as %2F, and `@` after the host as %40"));
        }
        Self::new(url).ok_or_else(|| unusable(&"only http and https are supported"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host_to_path = &self.0[url::Position::BeforeHost..url::Position::AfterPath];
        write!(f, "{}://{host_to_path}", self.0.scheme())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Somewhere to read from. Text with `://` in it parses as a URL, and other text as a path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// On a server.
    Url(Address),
    /// On this machine.
    Path(PathBuf),
}

impl Location {
    pub(crate) fn with_added_extension(&self, ending: &str) -> Self {
        match self {
            Self::Url(address) => {
                Self::Url(address.with_path(&format!("{}.{ending}", address.path())))
            }
            Self::Path(path) => Self::Path(path.with_added_extension(ending)),
        }
    }

    pub(crate) fn join(&self, relative: &str) -> Self {
        match self {
            Self::Url(address) => Self::Url(address.join(relative)),
            Self::Path(path) => Self::Path(path.join(relative)),
        }
    }
}

impl FromStr for Location {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.is_empty() {
            return Err(ParseError::Empty("the location"));
        }
        if let Some(path) = text.starts_with("file://").then(|| Url::parse(text).ok()).flatten()
            && let Ok(path) = path.to_file_path()
        {
            return Ok(Self::Path(path));
        }
        if !text.contains("://") && has_secret(text) {
            return Err(ParseError::SecretInPath);
        }
        if text.contains("://") { text.parse().map(Self::Url) } else { Ok(Self::Path(text.into())) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(address) => address.fmt(f),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}
