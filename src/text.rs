//! Decoding text, and small pieces of messages.

use std::borrow::Cow;
use std::fmt::Display;

use crate::secrets::redact_one;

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
    let text = redact_one(text);
    match text.char_indices().nth(160) {
        Some((cut, _)) => format!("`{}...`", &text[..cut]),
        None => format!("`{text}`"),
    }
}
