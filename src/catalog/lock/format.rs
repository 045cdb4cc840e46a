//! Reading and writing lock files.
//!
//! Each entry is one paragraph of TOML, and the head counts them, so that a lost one is noticed.
//! Format 1 is format 2 without the counts, binaries, companions and images. A new kind of pin is a
//! new table or key, which older readers refuse rather than ignore.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{Lock, Request};
use crate::catalog::release::MAX_RELEASES;
use crate::catalog::{Artifact, Binaries, Choice, PinnedImage, Trust};
use crate::cause::{Cause, Result};
use crate::hash::{Algorithm, Digest};
use crate::oci::Reference;
use crate::origin::Origin;
use crate::release::{ArtifactName, CompanionVersion, Platform, Version};
use crate::{secrets, store, text};

/// The default name of a lock file, and the name of a mirror's own.
pub const FILE_NAME: &str = "kubesum.lock";
const FORMAT: u64 = 2;
const HEADER: &str = "# Digests of Kubernetes releases, pinned and written by kubesum.\n";
/// Their index then stays well under the 4 MiB that other tools read.
const MAX_IMAGES: usize = 2000;
/// Of their files. Five companions for four platforms are 20.
const MAX_COMPANIONS: usize = 2000;
const MAX_TABLE: usize = 1 << 20;

/// A lock whose head does not agree with its entries, in a way that its requests can mend.
pub type Miscount = Option<Cause>;

/// What can be read of a file in any format.
#[derive(Deserialize)]
struct Head {
    version: u64,
}

/// The head of a file, or one of its entries.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Paragraph {
    version: Option<u64>,
    requests: Option<usize>,
    pins: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    request: Vec<Request>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    artifact: Vec<Spanned<Pin>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    companion: Vec<CompanionPin>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    image: Vec<ImagePin>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct CompanionPin {
    name: CompanionVersion,
    platform: Platform,
    url: String,
    digest: String,
    #[serde(default, skip_serializing)]
    binaries: BTreeMap<ArtifactName, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ImagePin {
    release: Option<Version>,
    name: Reference,
    platform: Choice<Platform>,
    trust: Trust,
    digest: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pin {
    release: Version,
    name: ArtifactName,
    url: String,
    digest: String,
    /// Written as dotted keys, which keeps them in their tarball's paragraph.
    #[serde(default, skip_serializing)]
    binaries: BTreeMap<ArtifactName, String>,
}

impl Lock {
    /// Reads a lock file, or standard input for `-`. It blocks.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&text::decode(&store::read_lock(path)?), &store::name_of(path))
    }

    /// For those who can pin afresh what was lost.
    pub(crate) fn read_to_mend(path: &Path) -> Result<(Self, Miscount)> {
        Self::parse_to_mend(&text::decode(&store::read_lock(path)?), &store::name_of(path))
    }

    /// Parses the lock file that messages are to call `name`.
    pub(crate) fn parse(text: &str, name: &str) -> Result<Self> {
        let (lock, miscount) = Self::parse_to_mend(text, name)?;
        miscount.map_or(Ok(lock), Err)
    }

    pub(crate) fn parse_to_mend(text: &str, name: &str) -> Result<(Self, Miscount)> {
        let (source, mut lock, mut counts) = (Origin::new(name), Self::default(), None);
        // The parser needs some 80 bytes for each that it reads, so it gets one table at a time.
        for (index, (first_line, table)) in tables(text).enumerate() {
            let origin =
                |offset: usize| source.at(first_line + table[..offset].matches('\n').count(), None);
            let unreadable = |error: toml::de::Error| match conflict_marker(table) {
                Some(offset) => damaged(&origin(offset), "it has a merge conflict"),
                None => {
                    damaged(&origin(error.span().map_or(0, |span| span.start)), error.message())
                }
            };
            if index == 0 && table.contains("## Downloads") {
                return Err(Cause::ChangelogForLock(name.to_owned()));
            }
            if table.len() > MAX_TABLE {
                return Err(damaged(&origin(0), "what begins here is longer than 1 MiB"));
            }
            if index == 0
                && let found = toml::from_str::<Head>(table).map_err(unreadable)?.version
                && found > FORMAT
            {
                let origin = origin(table.find("version").unwrap_or(0));
                return Err(Cause::NewerLock { origin, found, known: FORMAT });
            }
            let paragraph = toml::from_str::<Paragraph>(table).map_err(unreadable)?;
            match (paragraph.version, paragraph.requests.zip(paragraph.pins)) {
                (Some(0), _) => return Err(damaged(&source, "there is no format version 0")),
                (Some(FORMAT), None) => {
                    return Err(damaged(&source, "it lacks `requests` or `pins`"));
                }
                (_, found) => counts = counts.or(found),
            }
            lock.add_paragraph(paragraph, origin)?;
            lock.check_limits(name)?;
        }

        let signed = lock.signed();
        let lock = lock.signed_if(|release| signed.contains(release));
        let miscount =
            counts.map_or(Ok(None), |(requests, pins)| lock.recount(name, requests, pins))?;
        Ok((lock, miscount))
    }

    /// `origin` tells where an offset in its table stands.
    fn add_paragraph(
        &mut self,
        paragraph: Paragraph,
        origin: impl Fn(usize) -> Origin,
    ) -> Result<()> {
        self.requests.extend(paragraph.request);
        for pin in paragraph.artifact {
            let origin = origin(pin.span().start);
            self.add(pin.get_ref().artifact(&origin), &origin)?;
        }
        for pin in paragraph.companion {
            self.add(pin.artifact(&origin(0)), &origin(0))?;
        }
        for pin in paragraph.image {
            self.add_image(pin).map_err(|fault| damaged(&origin(0), &fault))?;
        }
        Ok(())
    }

    fn check_limits(&self, name: &str) -> Result<()> {
        for (what, count, limit) in [
            ("images", self.images.len(), MAX_IMAGES),
            ("files of companions", self.companions.len(), MAX_COMPANIONS),
            ("releases", self.artifacts.len(), MAX_RELEASES),
        ] {
            if count > limit {
                return Err(Cause::TooMany { name: name.to_owned(), what, limit });
            }
        }
        Ok(())
    }

    /// A request that is lost cannot be mended, and so is an error.
    fn recount(&self, name: &str, requests: usize, pins: usize) -> Result<Miscount> {
        let miscount = |noun, promised, found| {
            (promised != found).then(|| Cause::Miscounted {
                name: name.to_owned(),
                noun,
                promised,
                found,
            })
        };
        match miscount("request", requests, self.request_count()) {
            Some(lost) if self.request_count() < requests => Err(lost),
            surplus => Ok(surplus.or(miscount("pin", pins, self.pin_count()))),
        }
    }

    fn add(&mut self, read: Result<Artifact, String>, origin: &Origin) -> Result<()> {
        let new = read.map_err(|fault| damaged(origin, &fault))?;
        new.refuse_if_empty()?;
        match self.get(&new) {
            Some(old) if old.digest != new.digest || old.binaries != new.binaries => {
                Err(damaged(origin, &format!("{new} has another digest at {}", old.origin)))
            }
            _ => {
                self.insert(new);
                Ok(())
            }
        }
    }

    fn add_image(&mut self, pin: ImagePin) -> Result<(), String> {
        let ImagePin { release, name: reference, platform: platforms, trust, digest } = pin;
        let digest = tagged_digest(&digest, &[Algorithm::Sha256])?;
        if digest.is_of_nothing() {
            return Err(format!("{reference} has the digest of empty input"));
        }
        if self.image(&reference).is_some_and(|old| old.digest != digest) {
            return Err(format!("{reference} has two digests"));
        }
        self.insert_image(PinnedImage { release, reference, platforms, digest, trust });
        Ok(())
    }

    /// Sorted and without times, so that the same pins give the same bytes.
    pub(crate) fn to_text(&self) -> String {
        let write = |paragraph: Paragraph| {
            toml::to_string(&paragraph).expect("strings and tables are valid TOML")
        };
        let (requests, pins) = (Some(self.request_count()), Some(self.pin_count()));
        let mut text = HEADER.to_owned()
            + &write(Paragraph { version: Some(FORMAT), requests, pins, ..Paragraph::default() });
        for request in &self.requests {
            text += &format!(
                "\n{}",
                write(Paragraph { request: vec![request.clone()], ..Paragraph::default() })
            );
        }
        for pin in self.downloads() {
            let url = pin.url.to_string();
            let digest = pin.digest.tagged();
            let binaries = BTreeMap::new();
            let mut paragraph = Paragraph::default();
            match pin.slot() {
                Some((name, platform)) => {
                    paragraph.companion.push(CompanionPin { name, platform, url, digest, binaries })
                }
                None => {
                    let (release, name) = (pin.release.clone(), pin.name.clone());
                    paragraph
                        .artifact
                        .push(Spanned::new(0..0, Pin { release, name, url, digest, binaries }));
                }
            }
            text += &format!("\n{}", write(paragraph));
            // A safe name needs no escapes.
            text.extend(
                pin.binaries.iter().map(|(name, digest)| {
                    format!("binaries.\"{name}\" = \"{}\"\n", digest.tagged())
                }),
            );
        }
        for PinnedImage { release, reference: name, platforms: platform, digest, trust } in
            self.images().cloned()
        {
            let pin = ImagePin { release, name, platform, trust, digest: digest.tagged() };
            text += &format!("\n{}", write(Paragraph { image: vec![pin], ..Paragraph::default() }));
        }
        text
    }
}

impl Pin {
    fn artifact(&self, origin: &Origin) -> Result<Artifact, String> {
        let link = (self.name.as_str(), &*self.url);
        let digest = tagged_digest(&self.digest, &Algorithm::ALL)?;
        Ok(Artifact::new(&self.release, link, digest, origin.clone())?
            .with_binaries(binaries(&self.binaries)?))
    }
}

impl CompanionPin {
    fn artifact(&self, origin: &Origin) -> Result<Artifact, String> {
        let digest = tagged_digest(&self.digest, &[Algorithm::Sha256])?;
        let pin = Artifact::of_companion(&self.name, &self.platform, digest, origin.clone());
        let pin = pin.map_err(|error| error.to_string())?.with_binaries(binaries(&self.binaries)?);
        // A version that was edited by hand must not keep the digest of the old one.
        if self.url != pin.url.to_string() || self.platform.os() != "linux" {
            return Err(format!("its URL is not that of {} for {}", self.name, self.platform));
        }
        if !pin.has_members() && !pin.binaries.is_empty() {
            return Err(format!("{pin} is a binary itself, and has none inside"));
        }
        Ok(pin)
    }
}

fn binaries(pins: &BTreeMap<ArtifactName, String>) -> Result<Binaries, String> {
    pins.iter()
        .map(|(name, text)| Ok((name.clone(), tagged_digest(text, &[Algorithm::Sha256])?)))
        .collect()
}

fn tagged_digest(text: &str, allowed: &[Algorithm]) -> Result<Digest, String> {
    let (algorithm, hex) = text.split_once(':').unwrap_or_default();
    let algorithm = Algorithm::named(algorithm).filter(|algorithm| allowed.contains(algorithm));
    let lacking = || format!("a digest does not begin with `{}:`", allowed[0].name());
    Digest::from_hex(algorithm.ok_or_else(lacking)?, hex).map_err(|error| error.to_string())
}

/// What comes before the first `[[table]]`, and then each of those, with its line number.
fn tables(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut starts, mut offset) = (vec![(1, 0)], 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if line.trim_start().starts_with("[[") {
            starts.push((index + 1, offset));
        }
        offset += line.len();
    }
    let ends: Vec<_> = starts[1..].iter().map(|(_, start)| *start).chain([text.len()]).collect();
    starts.into_iter().zip(ends).map(|((line, start), end)| (line, &text[start..end]))
}

fn conflict_marker(text: &str) -> Option<usize> {
    ["<<<<<<<", "=======", ">>>>>>>"].iter().filter_map(|marker| text.find(marker)).min()
}

fn damaged(origin: &Origin, fault: &str) -> Cause {
    Cause::DamagedLock { origin: origin.clone(), fault: secrets::redact(fault) }
}
