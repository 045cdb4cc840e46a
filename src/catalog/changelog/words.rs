//! Cutting a changelog into words, so that tables read the same with and without line breaks.

use crate::origin::Origin;

/// A `|`, or a run of anything else between white space and `|`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub line: usize,
    /// In bytes, from 0.
    pub column: usize,
    pub starts_line: bool,
}

/// Copy it to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    rest: &'a str,
    line: usize,
    column: usize,
    at_line_start: bool,
}

impl<'a> Words<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1, column: 0, at_line_start: true }
    }

    pub(super) fn peek(mut self) -> Option<Word<'a>> {
        self.next()
    }

    /// Takes the next word if `accept` likes its text.
    pub(super) fn take_if(&mut self, accept: impl FnOnce(&str) -> bool) -> Option<&'a str> {
        let mut ahead = *self;
        let word = ahead.next().filter(|word| accept(word.text))?;
        *self = ahead;
        Some(word.text)
    }

    /// Takes the next word if it is `expected`, in any case.
    pub(super) fn eat(&mut self, expected: &str) -> Option<()> {
        self.take_if(|text| text.eq_ignore_ascii_case(expected)).map(drop)
    }

    fn skip_space(&mut self) {
        while let Some(space) = self.rest.chars().next().filter(|&c| is_space(c)) {
            self.rest = &self.rest[space.len_utf8()..];
            match space {
                '\r' if self.rest.starts_with('\n') => {}
                '\n' | '\r' => {
                    (self.line, self.column, self.at_line_start) = (self.line + 1, 0, true)
                }
                '\u{feff}' => {}
                _ => self.column += space.len_utf8(),
            }
        }
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = Word<'a>;

    fn next(&mut self) -> Option<Word<'a>> {
        self.skip_space();
        // Nearly all bytes are printable ASCII, and need no decoding.
        let is_plain = |byte: &u8| (b'!'..b'|').contains(byte);
        let plain = self.rest.bytes().take_while(is_plain).count();
        let more = self.rest[plain..].find(|c| c == '|' || is_space(c));
        let length = more.map_or(self.rest.len(), |more| (plain + more).max(1));
        let (text, rest) = self.rest.split_at(length);
        let word =
            Word { text, line: self.line, column: self.column, starts_line: self.at_line_start };
        (self.rest, self.column, self.at_line_start) = (rest, self.column + length, false);
        (length > 0).then_some(word)
    }
}

/// Joined files have byte-order marks in the middle.
fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

pub(super) fn heading_level(word: &Word<'_>) -> Option<usize> {
    word.text.bytes().all(|byte| byte == b'#').then_some(word.text.len())
}

/// How to tell where a word stands.
pub(super) struct Locator {
    pub source: Origin,
    /// The line breaks are lost, so a heading may stand anywhere.
    pub is_pasted: bool,
}

impl Locator {
    pub(super) fn origin(&self, word: &Word<'_>) -> Origin {
        self.source.at(word.line, self.is_pasted.then_some(word.column + 1))
    }
}
