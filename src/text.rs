//! Reading text files, and small pieces of messages.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Error, IoContext, Result};

/// The limit for a changelog, a lock file and a sums list. Real ones have under 4 MB.
pub const MAX_SIZE: u64 = 64 << 20;

/// Reads a file that the user named, or standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let name = name_of(path);
    let reader: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::request(format!("{name} does not exist")),
            _ => Error::io("read", path, &cause),
        })?;
        match file.metadata().cannot("read", path)? {
            found if found.is_dir() => {
                return Err(Error::request(format!("{name} is a folder, and a file is needed")));
            }
            found if found.len() > MAX_SIZE => return Err(too_large(&name)),
            _ => Box::new(file),
        }
    };
    let mut bytes = Vec::new();
    reader.take(MAX_SIZE + 1).read_to_end(&mut bytes).cannot("read", path)?;
    if bytes.len() as u64 > MAX_SIZE { Err(too_large(&name)) } else { Ok(bytes) }
}

/// What messages call a path given to [`read`].
pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

pub fn too_large(name: &dyn Display) -> Error {
    Error::request(format!("{name} is larger than 64 MiB, the limit for a source of digests"))
}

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
