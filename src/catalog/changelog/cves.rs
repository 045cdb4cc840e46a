//! The `### CVE-YEAR-NUMBER: TITLE` headings of a security section.

use std::collections::HashMap;

use super::words::{Word, Words, heading_level};

const MAX_TITLE_WORDS: usize = 40;
/// Far more than Kubernetes has ever had.
pub(super) const MAX_CVES: usize = 1000;

/// The titles in the table of contents, which show where one ends in text without line breaks.
#[derive(Default)]
pub(super) struct Titles<'a>(HashMap<&'a str, String>);

impl<'a> Titles<'a> {
    /// `first` and the `rest` read `[CVE-2024-9042: Some title](#anchor)`.
    pub fn note(&mut self, first: &Word<'a>, rest: Words<'a>) {
        let title = rest.take(MAX_TITLE_WORDS).map(|word| word.text).collect::<Vec<_>>().join(" ");
        if let (Some(id), Some((title, _))) = (id(&first.text[1..]), title.split_once("](#"))
            && self.0.len() < MAX_CVES
        {
            self.0.entry(id).or_insert_with(|| title.to_owned());
        }
    }

    /// The id and title, if `words` begin with those.
    pub fn heading(&self, mut words: Words<'a>, is_pasted: bool) -> Option<(String, String)> {
        let id = id(words.next()?.text)?;
        if let Some(title) = self.0.get(id).filter(|_| is_pasted) {
            return Some((id.to_owned(), title.clone()));
        }
        // Failing that, every description so far has begun with these words.
        let is_title = |word: &Word<'_>| !word.starts_line && heading_level(word).is_none();
        let title = words
            .take(MAX_TITLE_WORDS)
            .take_while(is_title)
            .map(|word| word.text)
            .collect::<Vec<_>>()
            .join(" ");
        let end = title.find(" A security ").filter(|_| is_pasted).unwrap_or(title.len());
        Some((id.to_owned(), title[..end].to_owned()))
    }
}

fn id(word: &str) -> Option<&str> {
    let id = word.trim_end_matches(':');
    let (year, number) = id.strip_prefix("CVE-")?.split_once('-')?;
    [year, number]
        .iter()
        .all(|digits| {
            (4..=9).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())
        })
        .then_some(id)
}
