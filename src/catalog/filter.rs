//! Choosing artifacts by kind and platform.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Artifact, Release};
use crate::cause::{Cause, Result};
use crate::parse::ParseError;
use crate::release::{Kind, Platform};
use crate::text::list;

/// All values, or some. It parses from `all` or from a list with commas.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Choice<T> {
    /// Every value, also those that this version of kubesum does not know.
    All,
    /// These values.
    Only(BTreeSet<T>),
}

impl<T: Ord> Choice<T> {
    /// Just this value.
    pub fn one(value: T) -> Self {
        Self::Only(BTreeSet::from([value]))
    }

    pub(crate) fn named(&self) -> impl Iterator<Item = &T> {
        match self {
            Self::All => None,
            Self::Only(values) => Some(values),
        }
        .into_iter()
        .flatten()
    }

    pub(crate) fn allows(&self, value: Option<&T>) -> bool {
        match self {
            Self::All => true,
            Self::Only(values) => value.is_some_and(|value| values.contains(value)),
        }
    }
}

impl<T: FromStr<Err = ParseError> + Ord> FromStr for Choice<T> {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.trim().is_empty() {
            return Err(ParseError::Empty("a kind or platform"));
        }
        let is_all = |word: &&str| word.trim().eq_ignore_ascii_case("all");
        let (all, words): (Vec<_>, Vec<_>) = text.split(',').partition(is_all);
        let values = words.into_iter().map(str::parse).collect::<Result<_, _>>()?;
        Ok(if all.is_empty() { Self::Only(values) } else { Self::All })
    }
}

impl<T: Display + Ord> Display for Choice<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Only(values) => {
                f.write_str(&values.iter().map(T::to_string).collect::<Vec<_>>().join(","))
            }
        }
    }
}

impl<T: Display + Ord> Serialize for Choice<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de, T: FromStr<Err = ParseError> + Ord> Deserialize<'de> for Choice<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Which artifacts of a release are meant. `None` leaves the choice to the operation.
///
/// An artifact without a platform, such as the source, passes every choice of platforms.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Filter {
    /// Only [`Choice::All`] includes names of a new shape.
    pub kinds: Option<Choice<Kind>>,
    /// The platforms.
    pub platforms: Option<Choice<Platform>>,
}

impl Filter {
    /// Takes from `defaults` whatever was left open.
    pub(crate) fn or(&self, defaults: Self) -> Self {
        Self {
            kinds: self.kinds.clone().or(defaults.kinds),
            platforms: self.platforms.clone().or(defaults.platforms),
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.kinds.is_none() && self.platforms.is_none()
    }

    pub(crate) fn allows(&self, artifact: &Artifact) -> bool {
        self.kinds.as_ref().is_none_or(|kinds| kinds.allows(artifact.kind.as_ref()))
            && self.allows_platform(artifact)
    }

    pub(crate) fn allows_platform(&self, artifact: &Artifact) -> bool {
        let platform = artifact.platform.as_ref();
        self.platforms
            .as_ref()
            .is_none_or(|platforms| platform.is_none() || platforms.allows(platform))
    }

    /// The artifacts of `releases` that pass. Each kind and platform named must match in one of
    /// them.
    pub(crate) fn select<'a>(
        &self,
        releases: impl IntoIterator<Item = &'a Release>,
    ) -> Result<Vec<Artifact>> {
        let all: Vec<_> = releases.into_iter().flat_map(Release::artifacts).collect();
        let chosen: Vec<_> = all.iter().copied().filter(|artifact| self.allows(artifact)).collect();
        let Some(lack) = self.lack(&chosen) else {
            return Ok(chosen.into_iter().cloned().collect());
        };
        let releases: BTreeSet<_> = all.iter().map(|artifact| artifact.release.clone()).collect();
        let releases = releases.into_iter().collect();
        Err(Cause::NoSuchTarball { releases, wanted: lack, published: what_exists(&all) })
    }

    /// What this filter names and `chosen` has nothing of, such as "server tarball for
    /// darwin/arm64".
    pub(crate) fn lack(&self, chosen: &[&Artifact]) -> Option<String> {
        let kinds = || self.kinds.iter().flat_map(Choice::named);
        let platforms = || self.platforms.iter().flat_map(Choice::named);
        let only_source = self.kinds == Some(Choice::one(Kind::Source));

        let kind = kinds().find(|&&kind| !chosen.iter().any(|a| a.kind == Some(kind)));
        let platform = platforms()
            .filter(|_| !only_source)
            .find(|&platform| !chosen.iter().any(|a| a.platform.as_ref() == Some(platform)));
        Some(match (kind, platform) {
            (Some(kind), _) if platforms().next().is_none() => format!("{kind} tarball"),
            (Some(kind), _) => format!("{kind} tarball for {}", list(platforms())),
            (None, Some(platform)) if kinds().next().is_none() => format!("tarball for {platform}"),
            (None, Some(platform)) => format!("{} tarball for {platform}", list(kinds())),
            (None, None) if chosen.is_empty() => "tarball of that choice".to_owned(),
            (None, None) => return None,
        })
    }
}

fn what_exists(artifacts: &[&Artifact]) -> String {
    let kinds: BTreeSet<_> = artifacts.iter().filter_map(|a| a.kind).collect();
    let described = kinds.into_iter().map(|kind| {
        let of_kind = artifacts.iter().filter(|a| a.kind == Some(kind));
        let platforms: BTreeSet<_> = of_kind.filter_map(|a| a.platform.as_ref()).collect();
        if platforms.is_empty() {
            kind.to_string()
        } else {
            format!("{kind} ({})", list(platforms))
        }
    });
    list(described)
}
