//! Decoding text, and small pieces of messages.

use std::borrow::Cow;
use std::fmt::Display;

/// UTF-8, or UTF-16 after a byte-order mark. Malformed bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// "a, b, c", cut short when there are very many.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(30).map(|item| item.to_string()).collect();
    match (shown.join(", "), items.count()) {
        (shown, _) if shown.is_empty() => "none".to_owned(),
        (shown, 0) => shown,
        (shown, more) => format!("{shown} and {more} more"),
    }
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A user's or a server's text in backticks, without secrets and cut to a readable length.
pub fn quote(text: &str) -> String {
    let text = redact(text);
    match text.char_indices().nth(160) {
        Some((cut, _)) => format!("`{}...`", &text[..cut]),
        None => format!("`{text}`"),
    }
}

/// Removes the credentials and the query from every URL in `text`, even a malformed one.
pub fn redact(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (line, later_lines) = piece.split_at(piece.find('\n').unwrap_or(piece.len()));
        let address = line.rsplit('@').next().unwrap_or_default();
        clean += "://";
        // An `@` after a `?` may belong to either secret, so neither side of it is safe.
        if line[..line.len() - address.len()].contains('?') {
            clean += "...";
        } else {
            clean += address.split('?').next().unwrap_or_default();
        }
        clean += later_lines;
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redaction_survives_malformed_urls() {
        assert_eq!(redact("x https://u:p@h/a?sig=1\ny"), "x https://h/a\ny");
        assert_eq!(redact("http://u:p/w d@h:99999/"), "http://h:99999/");
        assert_eq!(redact("http://h/?who=a@secret"), "http://...");
        assert_eq!(redact("what? a@b"), "what? a@b");
    }
}
