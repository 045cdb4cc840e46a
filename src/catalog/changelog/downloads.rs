//! The tables in one release's Downloads section.

use super::words::{Locator, Word, Words, heading_level};
use crate::catalog::{Artifact, Image, Release};
use crate::cause::Cause;
use crate::hash::{Algorithm, Digest};
use crate::origin::Origin;
use crate::release::Version;
use crate::text::quote;

/// The most in one changelog. All that Kubernetes has published have under 20,000.
pub(super) const MAX_ROWS: usize = 250_000;
const MAX_ARCHITECTURES: usize = 16;

#[derive(Clone, Copy)]
enum Columns {
    Files(Algorithm),
    Sha1AndMd5,
    Images,
}

pub(super) struct Section {
    pub release: Release,
    /// Rows that name no file.
    pub wildcards: Vec<Origin>,
}

/// Reads up to the next heading of level 1 or 2, which is left in `words`.
pub(super) fn read(words: &mut Words<'_>, version: &Version, locator: &Locator) -> Section {
    let mut section = Section { release: Release::new(version.clone()), wildcards: Vec::new() };
    let mut columns = None;
    while section.release.rows() <= MAX_ROWS {
        if let Some(found) = header(words) {
            columns = Some(found);
        }
        let ends_section = |word: &Word<'_>| {
            matches!(heading_level(word), Some(1 | 2)) && (word.starts_line || locator.is_pasted)
        };
        let Some(word) = words.peek().filter(|word| !ends_section(word)) else { return section };
        words.next();
        if word.text == "|" {
            continue;
        }
        let has_next_cell = words.peek().is_some_and(|next| {
            next.text == "|" && !next.starts_line && header(&mut { *words }).is_none()
        });
        let is_file_link = word.text.starts_with("[kubernetes") || word.text.contains(".tar.gz](");
        let origin = || locator.origin(&word);
        match columns {
            Some(Columns::Files(algorithm)) if has_next_cell || is_file_link => {
                file_row(&mut section, word.text, words, algorithm, origin());
            }
            Some(Columns::Sha1AndMd5) if has_next_cell => {
                section.release.has_weak_rows = true;
                let (_sha1, _md5) = (cell(words), cell(words));
            }
            Some(Columns::Images) if has_next_cell && !is_file_link => {
                match image_row(word.text, words, version) {
                    Ok(image) => section.release.add_image(image),
                    Err(fault) => {
                        section.release.add_image_damage(|| damage(&origin(), version, &fault))
                    }
                }
            }
            _ => {
                columns = None;
                if (has_next_cell && word.text.contains(".tar.gz")) || looks_like_digest(word.text)
                {
                    let fault = "a row is broken, or stands outside any table with a known header";
                    section.release.add_damage(|| damage(&origin(), version, fault));
                }
            }
        }
    }
    section
}

pub(super) fn damage(origin: &Origin, version: &Version, fault: &str) -> Cause {
    Cause::DamagedChangelog {
        origin: origin.clone(),
        release: version.clone(),
        fault: fault.to_owned(),
    }
}

/// Takes a header and the dashes under it, if they come next.
fn header(words: &mut Words<'_>) -> Option<Columns> {
    let mut ahead = *words;
    ahead.eat("|");
    let first = ahead.take_if(|text| {
        ["filename", "binary", "name"].iter().any(|known| text.eq_ignore_ascii_case(known))
    })?;
    ahead.eat("|")?;
    let columns = if first.eq_ignore_ascii_case("name") {
        ahead.eat("architectures").map(|()| Columns::Images)?
    } else if ahead.eat("sha1").is_some() {
        ["hash", "|", "md5", "hash"].iter().try_for_each(|word| ahead.eat(word))?;
        Columns::Sha1AndMd5
    } else {
        let algorithm = Algorithm::named(ahead.next()?.text)?;
        ahead.eat("hash").map(|()| Columns::Files(algorithm))?
    };
    let mut has_dashes = false;
    while let Some(word) = ahead.take_if(|text| text == "|" || is_dashes(text)) {
        has_dashes |= word != "|";
    }
    has_dashes.then(|| *words = ahead).map(|()| columns)
}

fn is_dashes(text: &str) -> bool {
    text.contains('-') && text.bytes().all(|byte| matches!(byte, b'-' | b':'))
}

fn looks_like_digest(text: &str) -> bool {
    let digits = text.trim_matches('`');
    digits.len() >= 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Takes a `|` and the word after it, unless that begins the next row or heading.
fn cell<'a>(words: &mut Words<'a>) -> Option<&'a str> {
    words.eat("|")?;
    words.take_if(|text| !text.starts_with(['|', '[', '#'])).map(|text| text.trim_matches('`'))
}

/// The text and target of `[text](target)`.
fn link(word: &str) -> Option<(&str, &str)> {
    word.strip_prefix('[')?.strip_suffix(')')?.split_once("](")
}

fn file_row(
    section: &mut Section,
    first: &str,
    words: &mut Words<'_>,
    algorithm: Algorithm,
    origin: Origin,
) {
    let version = section.release.version.clone();
    let artifact = match (link(first), cell(words).unwrap_or_default()) {
        (Some((name, _)), "") if name.contains('*') => {
            return section.wildcards.extend((section.wildcards.len() < 20).then_some(origin));
        }
        (None, _) => Err(format!("{} is not a file name with a link", quote(first))),
        (Some((name, _)), "") => Err(format!("{} has no digest", quote(name))),
        (Some(link), hex) => Digest::from_hex(algorithm, hex)
            .map_err(|fault| format!("for {}, {fault}", quote(link.0)))
            .and_then(|digest| Artifact::new(&version, link, digest, origin.clone())),
    };
    match artifact {
        Ok(artifact) => section.release.add(artifact),
        Err(fault) => section.release.add_damage(|| damage(&origin, &version, &fault)),
    }
}

fn image_row(first: &str, words: &mut Words<'_>, version: &Version) -> Result<Image, String> {
    let text_of =
        |word: &str| link(word).map_or(word, |(text, _)| text).trim_matches('`').to_owned();
    let is_plain = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"./:_-".contains(&byte))
    };
    let name = text_of(first);
    let mut architectures = Vec::new();
    words.eat("|");
    while let Some(word) = words.take_if(|text| !text.starts_with(['|', '#'])) {
        architectures.push(text_of(word.trim_end_matches(',')));
        if !word.ends_with(',') || architectures.len() > MAX_ARCHITECTURES {
            break;
        }
    }
    if !is_plain(&name) || !name.ends_with(&format!(":{version}")) {
        return Err(format!("{} is not an image of this release", quote(&name)));
    }
    if !(1..=MAX_ARCHITECTURES).contains(&architectures.len())
        || !architectures.iter().all(|a| is_plain(a) && !a.contains(':'))
    {
        return Err(format!("the architectures of {name} are unreadable"));
    }
    Ok(Image { release: version.clone(), name, architectures })
}
