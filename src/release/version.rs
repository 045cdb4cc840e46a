//! Versions, series, and the ways to ask for one.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use crate::parse::ParseError;
use crate::text::quote;

/// An exact release, such as `v1.36.1` or `v1.37.0-rc.1`. The `v` is optional when parsing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(Arc<semver::Version>);

impl Version {
    /// The series that it belongs to.
    pub fn series(&self) -> Series {
        Series { major: self.0.major, minor: self.0.minor }
    }

    /// Whether it is not an alpha, a beta or a release candidate.
    pub fn is_final(&self) -> bool {
        self.0.pre.is_empty()
    }

    /// Whether it is older than Kubernetes' signatures, which began with v1.26.0-rc.1 and came to
    /// older series no sooner than with their next patches.
    pub(crate) fn predates_signatures(&self) -> bool {
        let mut firsts = ["v1.22.17", "v1.23.15", "v1.24.9", "v1.25.5", "v1.26.0-rc.1"]
            .into_iter()
            .filter_map(Self::from_tag);
        firsts.find(|first| first.series() >= self.series()).is_some_and(|first| *self < first)
    }

    /// A version as headings, links and folders spell it: with its `v`.
    pub(crate) fn from_tag(tag: &str) -> Option<Self> {
        let version = semver::Version::parse(tag.strip_prefix('v')?).ok()?;
        version.build.is_empty().then(|| Self(Arc::new(version)))
    }

    /// The release that a folder is named after. Other programs' `v2.4.0` folders do not count.
    pub(crate) fn of_folder(folder: &Path) -> Option<Self> {
        let is_companions =
            folder.parent().is_some_and(|parent| parent.ends_with("releases/download"));
        Self::from_tag(folder.file_name()?.to_str()?)
            .filter(|version| version.0.major == 1 && !is_companions)
    }
}

impl FromStr for Version {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::from_tag(&format!("v{}", without_v(text)))
            .ok_or_else(|| ParseError::unlike(text, "a version such as v1.36.1"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

/// All releases with one minor number, such as `1.36`. Each series has its own changelog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series {
    major: u64,
    minor: u64,
}

impl Series {
    /// The first with a changelog.
    pub(crate) const OLDEST: Self = Self { major: 1, minor: 2 };

    pub(crate) fn major(self) -> u64 {
        self.major
    }

    pub(crate) fn minor(self) -> u64 {
        self.minor
    }

    /// Sorts before every release of the series.
    pub(crate) fn start(self) -> Version {
        let pre = semver::Prerelease::new("0").expect("a valid pre-release");
        Version(Arc::new(semver::Version {
            pre,
            ..semver::Version::new(self.major, self.minor, 0)
        }))
    }

    pub(crate) fn next(self) -> Self {
        Self { minor: self.minor.saturating_add(1), ..self }
    }

    /// This series and all before it, newest first.
    pub(crate) fn and_older(self) -> Vec<Self> {
        (Self::OLDEST.minor..=self.minor).rev().map(|minor| Self { minor, ..self }).collect()
    }

    pub(crate) fn changelog_name(self) -> String {
        format!("CHANGELOG-{self}.md")
    }

    pub(crate) fn of_changelog(name: &str) -> Option<Self> {
        let series: Self = name.strip_prefix("CHANGELOG-")?.strip_suffix(".md")?.parse().ok()?;
        (series.changelog_name() == name).then_some(series)
    }
}

impl FromStr for Series {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let first = Version::from_tag(&format!("v{}.0", without_v(text)));
        first
            .filter(Version::is_final)
            .map(|version| version.series())
            .ok_or_else(|| ParseError::unlike(text, "a series such as 1.36"))
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// A request for one release. It parses from `v1.36.1`, from `1.36`, `1.36.x` or `stable-1.36`,
/// and from `stable`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Selector {
    /// This version.
    Exact(Version),
    /// The newest final release of this series.
    Series(Series),
    /// The newest final release.
    Stable,
}

impl Selector {
    /// Whether `version` is this version, in this series, or anything at all for `stable`.
    pub(crate) fn covers(&self, version: &Version) -> bool {
        match self {
            Self::Exact(exact) => exact == version,
            Self::Series(series) => *series == version.series(),
            Self::Stable => true,
        }
    }

    pub(crate) fn series(&self) -> Option<Series> {
        match self {
            Self::Exact(version) => Some(version.series()),
            Self::Series(series) => Some(*series),
            Self::Stable => None,
        }
    }

    /// Completes "the source has ...".
    pub(crate) fn absence(&self) -> String {
        match self {
            Self::Exact(version) => format!("no release {version}"),
            Self::Series(series) => format!("no final release of {series}"),
            Self::Stable => "no final release".to_owned(),
        }
    }
}

impl FromStr for Selector {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        const EXPECTED: &str =
            "a release; give a version such as v1.36.1, a series such as 1.36, or `stable`";
        let series = text.trim().trim_start_matches("stable-").trim_end_matches(".x");
        match without_v(text) {
            "stable" | "stable-1" => Ok(Self::Stable),
            "" => Err(ParseError::Empty("the release")),
            "latest" => Err(ParseError::Latest),
            _ => (text.parse().map(Self::Exact))
                .or_else(|_| series.parse().map(Self::Series))
                .map_err(|_| vendor_build(text).unwrap_or(ParseError::unlike(text, EXPECTED))),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(version) => version.fmt(f),
            Self::Series(series) => series.fmt(f),
            Self::Stable => f.write_str("stable"),
        }
    }
}

/// The error for a version as a cluster or a package manager prints it, such as `v1.36.1-gke.2100`.
pub fn vendor_build(typed: &str) -> Option<ParseError> {
    let text = without_v(typed.split_once(':').map_or(typed, |(_epoch, rest)| rest));
    let (number, suffix) = text.split_at(text.find(['-', '+', '~', '_'])?);
    let stage = ["alpha.", "beta.", "rc."].iter().find_map(|stage| {
        let count = suffix[1..].strip_prefix(stage)?.split(|c: char| !c.is_ascii_digit()).next()?;
        Some(format!("-{stage}{count}"))
    });
    let upstream =
        Version::from_tag(&format!("v{number}{}", stage.unwrap_or_default()))?.to_string();
    (upstream[1..] != *text).then(|| ParseError::VendorBuild { quoted: quote(typed), upstream })
}

/// Trims too: a version read from a file often keeps its line end.
fn without_v(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix(['v', 'V']).unwrap_or(text)
}
