//! The `Content-Range` header of a 206 reply.

/// Which bytes a reply claims to hold. Always `start < end <= size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentRange {
    /// The first byte.
    pub start: u64,
    /// One past the last byte.
    pub end: u64,
    /// Of the whole file, if the server says.
    pub size: Option<u64>,
}

impl ContentRange {
    /// Reads `bytes 0-99/1000` and `bytes 0-99/*`.
    pub fn parse(header: &str) -> Option<Self> {
        let number = |digits: &str| {
            digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse::<u64>().ok())?
        };
        let (unit, rest) = header.trim().split_once(' ')?;
        let (range, size) = rest.split_once('/')?;
        let (start, last) = range.split_once('-')?;
        let (start, end) = (number(start)?, number(last)?.checked_add(1)?);
        let size = if size == "*" { None } else { Some(number(size)?) };
        let is_sound = start < end && size.is_none_or(|size| end <= size);
        (unit.eq_ignore_ascii_case("bytes") && is_sound).then_some(Self { start, end, size })
    }
}
