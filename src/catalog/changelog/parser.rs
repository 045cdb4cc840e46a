//! Finding each release's Downloads section.
//!
//! Release notes are free text by many people, so nothing in them may supply a digest. A section
//! counts only as the first under its own release's heading. Code fences cannot be followed, since
//! real changelogs leave some open; they are only one of the signs that a heading is a quotation.

use std::collections::HashSet;

use super::cves::{MAX_CVES, Titles};
use super::downloads::{self, MAX_ROWS};
use super::words::{Locator, Word, Words, heading_level};
use crate::catalog::release::MAX_RELEASES;
use crate::catalog::{Listing, Release};
use crate::cause::{Cause, Result};
use crate::origin::Origin;
use crate::release::Version;

/// Parses the changelog that messages are to call `name`.
pub fn parse(bytes: &[u8], name: &str) -> Result<Listing> {
    let text = crate::text::decode(bytes);
    let start = text.trim_start().chars().take(14).collect::<String>().to_ascii_lowercase();
    if start == "<!doctype html" || start.starts_with("<html") {
        return Err(Cause::PageForChangelog(name.to_owned()));
    }
    let listing = Parser::new(&text, name).run().map_err(|(what, limit)| Cause::TooMany {
        name: name.to_owned(),
        what,
        limit,
    })?;
    if !listing.releases.values().any(|release| release.has_digests() || release.has_weak_rows) {
        if text.contains("[[artifact]]") {
            return Err(Cause::LockForChangelog(name.to_owned()));
        }
        return Err(Cause::NoTables { name: name.to_owned(), is_empty: text.trim().is_empty() });
    }
    Ok(listing)
}

enum Position {
    BeforeAnyRelease,
    /// Under a release's heading, with its downloads still to come.
    Introduction(Version),
    /// A Downloads section ended at the very word that is being read.
    AfterDownloads(Version),
    Notes(Version),
}

struct Parser<'a> {
    words: Words<'a>,
    locator: Locator,
    listing: Listing,
    position: Position,
    /// The releases in the table of contents, if there is one.
    contents: HashSet<Version>,
    /// At the top, or where a joined file has its own contents.
    is_in_contents: bool,
    /// Headings that stand further right than the first are inside list items.
    margin: usize,
    is_in_fence: bool,
    rows: usize,
    titles: Titles<'a>,
    cves: usize,
    /// The current release's security section has begun.
    is_in_security: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, name: &str) -> Self {
        let is_rule = |line: &str| {
            line.contains('-')
                && line.contains('|')
                && line.chars().all(|c| "|-:".contains(c) || c.is_whitespace())
        };
        let is_pasted = !text.split(['\n', '\r']).any(is_rule);
        Self {
            words: Words::new(text),
            locator: Locator { source: Origin::new(name), is_pasted },
            listing: Listing::default(),
            position: Position::BeforeAnyRelease,
            contents: HashSet::new(),
            is_in_contents: true,
            margin: usize::MAX,
            is_in_fence: false,
            rows: 0,
            titles: Titles::default(),
            cves: 0,
            is_in_security: false,
        }
    }

    /// Fails with what there is too much of, and its limit.
    fn run(mut self) -> Result<Listing, (&'static str, usize)> {
        while let Some(word) = self.words.next() {
            match heading_level(&word) {
                Some(1) => {
                    self.release_heading(&word);
                    self.check_limits()?;
                }
                Some(2) if self.words.eat("Downloads").is_some() => {
                    self.downloads_heading(&word);
                    self.check_limits()?;
                    continue;
                }
                Some(2) if self.words.take(3).any(|word| word.text == "Security") => {
                    self.is_in_security = true
                }
                Some(3) if self.is_in_security && self.is_at_margin(&word) => {
                    self.cve_heading();
                    self.check_limits()?;
                }
                _ if word.text.starts_with("[CVE-") && self.is_in_contents => {
                    self.titles.note(&word, self.words)
                }
                _ if word.text.starts_with("```") && word.text.matches("```").count() % 2 == 1 => {
                    self.is_in_fence = !self.is_in_fence;
                }
                _ if word.text == "GENERATED_TOC" => self.is_in_contents = true,
                _ if word.text.starts_with("[v") => self.contents_entry(&word),
                _ => {}
            }
            if let Position::AfterDownloads(version) = &self.position {
                self.position = Position::Notes(version.clone());
            }
        }
        Ok(self.listing)
    }

    fn check_limits(&self) -> Result<(), (&'static str, usize)> {
        let counts = [
            ("releases", self.listing.releases.len(), MAX_RELEASES),
            ("rows", self.rows, MAX_ROWS),
            ("CVEs", self.cves, MAX_CVES),
        ];
        counts
            .into_iter()
            .find(|(_, count, limit)| count > limit)
            .map_or(Ok(()), |(what, _, limit)| Err((what, limit)))
    }

    fn is_at_margin(&self, word: &Word<'_>) -> bool {
        self.locator.is_pasted || (word.starts_line && word.column <= self.margin)
    }

    fn release(&self) -> Option<&Version> {
        match &self.position {
            Position::BeforeAnyRelease => None,
            Position::Introduction(version)
            | Position::AfterDownloads(version)
            | Position::Notes(version) => Some(version),
        }
    }

    /// An entry reads `[v1.36.1](#v1361)`. Once a series has begun, nothing adds to its contents.
    fn contents_entry(&mut self, word: &Word<'_>) {
        let tag = word.text[1..].split_once("](#").map(|(tag, _)| tag);
        if let Some(version) = tag.and_then(Version::from_tag)
            && self.is_in_contents
            && self.contents.len() < MAX_RELEASES
            && self.listing.versions_in(version.series()).next().is_none()
        {
            self.contents.insert(version);
        }
    }

    fn cve_heading(&mut self) {
        let found =
            self.release().cloned().zip(self.titles.heading(self.words, self.locator.is_pasted));
        if let Some((version, (id, title))) = found {
            self.cves += 1;
            self.listing.release_mut(&version).cves.entry(id).or_insert(title);
        }
    }

    fn release_heading(&mut self, hash: &Word<'_>) {
        let mut ahead = self.words;
        let Some(version) = ahead.next().and_then(|word| Version::from_tag(word.text)) else {
            return;
        };
        let ends_line = self.locator.is_pasted || ahead.peek().is_none_or(|next| next.starts_line);
        if !self.is_at_margin(hash) || !ends_line || self.is_quotation(&version) {
            return;
        }
        self.words = ahead;
        self.enter(hash, &version);
        self.position = Position::Introduction(version);
    }

    /// Each sign alone occurs in honest files: joined, with stale contents, or with a fence left
    /// open.
    fn is_quotation(&self, version: &Version) -> bool {
        let Some(current) = self.release() else { return false };
        let is_listed = self.contents.contains(version);
        let begins_joined_file = is_listed && version.series() != current.series();
        let is_out_of_order = version >= current && !begins_joined_file;
        let is_unlisted = !self.contents.is_empty() && !is_listed;
        let signs = [is_out_of_order, is_unlisted, self.is_in_fence];
        signs.into_iter().filter(|&sign| sign).count() >= 2
    }

    fn enter(&mut self, heading: &Word<'_>, version: &Version) {
        self.margin = self.margin.min(heading.column);
        (self.is_in_fence, self.is_in_contents, self.is_in_security) = (false, false, false);
        self.listing.release_mut(version);
    }

    fn downloads_heading(&mut self, hashes: &Word<'_>) {
        let named = self.words.eat("for").and_then(|()| Version::from_tag(self.words.next()?.text));
        let origin = self.locator.origin(hashes);
        let version = match (&self.position, named) {
            _ if !self.is_at_margin(hashes) => None,
            (Position::Introduction(version), Some(other)) if other != *version => {
                let fault = format!("its Downloads heading names {other}");
                self.listing
                    .release_mut(version)
                    .add_damage(|| downloads::damage(&origin, version, &fault));
                None
            }
            (Position::Introduction(version), _) => Some(version.clone()),
            // An excerpt, or several in a row.
            (Position::BeforeAnyRelease | Position::AfterDownloads(_), named) => named,
            (Position::Notes(_), _) => None,
        };
        let Some(version) = version else {
            if let Some(current) = self.release().cloned() {
                self.position = Position::Notes(current);
            }
            let rule =
                "a Downloads heading is ignored, as it seems to be part of the release notes";
            return self.listing.warn(None, || format!("{origin}: {rule}"));
        };

        self.enter(hashes, &version);
        let section = downloads::read(&mut self.words, &version, &self.locator);
        self.rows += section.release.rows();
        for row in section.wildcards {
            let text = || format!("{row}: a row with a wildcard and no digest names no file");
            self.listing.warn(Some(&version), text);
        }
        self.add(section.release, &origin);
        self.position = Position::AfterDownloads(version);
    }

    /// A second section for one release may repeat the first, but not add to it.
    fn add(&mut self, new: Release, origin: &Origin) {
        let version = new.version.clone();
        let old =
            self.listing.releases.remove(&version).unwrap_or_else(|| Release::new(version.clone()));
        let differs = old.has_digests()
            && (new.artifacts().any(|artifact| old.get(&artifact.name).is_none())
                || new.artifacts().len() != old.artifacts().len());
        let mut merged = old.merge(new);
        if differs {
            let fault = "this second Downloads section lists other files than the first";
            merged.add_damage(|| downloads::damage(origin, &version, fault));
        }
        self.listing.releases.insert(version, merged);
    }
}
