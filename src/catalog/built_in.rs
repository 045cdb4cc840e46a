//! The lock file that is compiled in.
//!
//! Its pins are sorted by release, so one release can be cut out and parsed alone, and start-up
//! does not grow with the file.

use memchr::memmem;

use super::Release;
use super::lock::Lock;
use crate::hash::Digest;
use crate::origin::Origin;
use crate::release::{Series, Version};

pub(super) const NAME: &str = "built-in";
const PIN: &str = "[[artifact]]\nrelease = \"";

#[derive(Clone, Copy)]
pub(super) struct BuiltIn<'a>(&'a str);

impl BuiltIn<'static> {
    pub(super) const DIGESTS: Self = Self(include_str!("built-in.lock"));
}

/// Whether a release may hold things that this kubesum has not heard of.
pub fn is_newer_than_known(release: &Version) -> bool {
    BuiltIn::DIGESTS.release_before(BuiltIn::DIGESTS.0.len()).is_none_or(|newest| *release > newest)
}

impl BuiltIn<'_> {
    pub(super) fn release(self, version: &Version) -> Option<Release> {
        let (bytes, pin) = (self.0.as_bytes(), format!("{PIN}{version}\""));
        let first = memmem::find(bytes, pin.as_bytes())?;
        let last = memmem::rfind(bytes, pin.as_bytes())?;
        let end = memmem::find(&bytes[last + 1..], PIN.as_bytes())
            .map_or(bytes.len(), |at| last + 1 + at);
        // Under the file's own head, the counts would be wrong.
        let lock = Lock::parse(&format!("version = 1\n{}", &self.0[first..end]), NAME)
            .expect("a test parses the whole built-in lock");
        let mut release = Release::new(version.clone());
        for mut artifact in lock.artifacts().cloned() {
            artifact.origin = Origin::new(NAME);
            release.add(artifact);
        }
        Some(release)
    }

    pub(super) fn releases_with(self, digest: &Digest) -> Vec<Version> {
        let hex = format!(":{digest}\"");
        memmem::find_iter(self.0.as_bytes(), &hex)
            .filter_map(|at| self.release_before(at))
            .collect()
    }

    /// Each once for every pin that it has.
    pub(super) fn versions(self) -> impl Iterator<Item = Version> {
        self.0.split(PIN).skip(1).filter_map(|pin| Version::from_tag(pin.split('"').next()?))
    }

    pub(super) fn newest_series(self) -> Series {
        self.release_before(self.0.len()).map_or(Series::OLDEST, |version| version.series())
    }

    fn release_before(self, offset: usize) -> Option<Version> {
        let start = memmem::rfind(&self.0.as_bytes()[..offset], PIN.as_bytes())? + PIN.len();
        Version::from_tag(self.0[start..].split('"').next()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cutting_out_a_release_equals_parsing_the_whole() {
        let whole = Lock::parse(BuiltIn::DIGESTS.0, NAME).unwrap();
        assert_eq!(whole.to_text(), BuiltIn::DIGESTS.0, "the file is not as kubesum writes it");
        assert!(whole.artifacts().count() >= 484);
        for release in whole.releases() {
            let cut_out = BuiltIn::DIGESTS.release(&release).unwrap();
            let pins: Vec<_> = whole.artifacts().filter(|pin| pin.release == release).collect();
            assert_eq!(cut_out.artifacts().len(), pins.len());
            for pin in pins {
                assert_eq!(cut_out.get(&pin.name).unwrap().digest, pin.digest);
                assert_eq!(
                    pin.url.to_string(),
                    format!("https://dl.k8s.io/{release}/{}", pin.name)
                );
                assert!(BuiltIn::DIGESTS.releases_with(&pin.digest).contains(&release));
            }
        }
        assert_eq!(BuiltIn::DIGESTS.newest_series(), whole.releases().last().unwrap().series());
        assert!(BuiltIn::DIGESTS.release(&"v1.36.10000".parse().unwrap()).is_none());
    }
}
