//! The names of images. The grammar is checked by hand, since compiling its usual regular
//! expression would take longer than a whole audit of a node.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::hash::{Algorithm, Digest};
use crate::location::Address;
use crate::parse::ParseError;

pub const KUBERNETES_REGISTRY: &str = "registry.k8s.io";
const DOCKER_HUB: &str = "docker.io";

/// An image's full name with its tag, such as `registry.k8s.io/pause:3.10`.
///
/// It parses as Docker reads it, so `nginx` is `docker.io/library/nginx:latest`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference(Arc<ReferenceParts>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ReferenceParts {
    registry: String,
    repository: String,
    tag: String,
}

/// An image as a user names it: `NAME:TAG`, or `NAME:TAG@sha256:HEX`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamedImage {
    /// Its name and tag.
    pub reference: Reference,
    /// The digest, if one was given.
    pub digest: Option<Digest>,
}

impl Reference {
    /// The host, with its port if it has one.
    pub fn registry(&self) -> &str {
        &self.0.registry
    }

    /// The name without the registry and the tag.
    pub fn repository(&self) -> &str {
        &self.0.repository
    }

    /// What follows the colon.
    pub fn tag(&self) -> &str {
        &self.0.tag
    }

    /// What `kubeadm --image-repository` asks for. Kubernetes' lists of digests call it so too.
    pub fn short_name(&self) -> &str {
        if self.0.repository == "coredns/coredns" { "coredns" } else { &self.0.repository }
    }

    /// What another registry may call it.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let short = Some(self.short_name()).filter(|short| *short != self.0.repository);
        [self.repository()].into_iter().chain(short)
    }

    /// Its own registry.
    pub(crate) fn home(&self) -> Address {
        let host =
            if self.0.registry == DOCKER_HUB { "registry-1.docker.io" } else { &self.0.registry };
        format!("https://{host}").parse().expect("the host was checked")
    }
}

/// Whether `name` is lower-case words, with `.`, `_`, `-` and `/` only between them.
pub fn is_repository(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_step = |step: &str| {
        step.starts_with(is_plain)
            && step.ends_with(is_plain)
            && step.chars().all(|c| is_plain(c) || "._-".contains(c))
    };
    name.len() <= 255 && name.split('/').all(is_step)
}

impl FromStr for Reference {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        let (name, tag) =
            text.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((text, "latest"));
        let (registry, repository) = match name.split_once('/') {
            Some(("index.docker.io", rest)) => (DOCKER_HUB, rest),
            Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => (host, rest),
            _ => (DOCKER_HUB, name),
        };
        let is_made_of = |text: &str, marks: &str| {
            text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let is_tag = (1..=128).contains(&tag.len())
            && is_made_of(tag, "._-")
            && !tag.starts_with(['.', '-']);
        let is_host = is_made_of(registry, ".-:[]")
            && format!("https://{registry}").parse::<Address>().is_ok();
        if !(is_tag && is_host && is_repository(repository)) {
            return Err(ParseError::unlike(text, "an image, such as registry.k8s.io/pause:3.10"));
        }
        let prefix =
            if registry == DOCKER_HUB && !repository.contains('/') { "library/" } else { "" };
        Ok(Self(Arc::new(ReferenceParts {
            registry: registry.to_ascii_lowercase(),
            repository: format!("{prefix}{repository}"),
            tag: tag.to_owned(),
        })))
    }
}

impl FromStr for NamedImage {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let Some((name, hex)) = text.trim().split_once("@sha256:") else {
            return Ok(Self { reference: text.parse()?, digest: None });
        };
        let reference: Reference = name.parse()?;
        // A mirror serves it under its tag, and `latest` would be our invention.
        if !name.ends_with(&format!(":{}", reference.tag())) {
            return Err(ParseError::unlike(name, "a name with a tag, which a digest must follow"));
        }
        Ok(Self { reference, digest: Some(Digest::from_hex(Algorithm::Sha256, hex)?) })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}:{}", self.0.registry, self.0.repository, self.0.tag)
    }
}

crate::release::serde_as_string!(Reference);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_docker_reads_them() {
        for text in [
            "nginx",
            "calico/node:v3.30.0",
            "index.docker.io/nginx:1",
            "localhost/a__b/c-d:A_1",
            "h.example:5000/a",
            "registry.k8s.io/coredns/coredns:v1.12.1",
        ] {
            let theirs: oci_spec::distribution::Reference = text.parse().unwrap();
            assert_eq!(text.parse::<Reference>().unwrap().to_string(), theirs.whole());
        }
        let untagged = format!("nginx@sha256:{}", "a".repeat(64));
        for text in [
            "",
            "a.b/../c:1",
            "a.b//c",
            "a.b/C:1",
            "a:",
            "a:.1",
            "https://a.b/c",
            "u:p@a.b/c",
            "a.b:99999/c",
            "a:1@sha256:00",
            &untagged,
        ] {
            assert!(text.parse::<NamedImage>().is_err(), "{text}");
        }
    }
}
