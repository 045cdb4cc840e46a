//! Lists in the forms that `sha512sum -c` and `sha256sum -c` read. One may stand inside a PGP
//! clear-signed message, whose signature is not checked.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytes;

use crate::cause::{Cause, IoContext, Result};
use crate::hash::{Algorithm, Digest};
use crate::origin::Origin;

/// One line of a list.
#[derive(Debug)]
pub struct Sum {
    /// As the list gives it.
    pub path: PathBuf,
    /// What the file must hash to.
    pub digest: Digest,
    /// The line.
    pub origin: Origin,
}

/// Room for a digest in UTF-16, with blanks.
pub const MAX_BARE: u64 = 1024;
/// Far more than a digest and a path have.
const MAX_LINE: u64 = 64 << 10;

/// The lines of a list, read one at a time. The first that is malformed is an error.
pub struct SumsReader<R> {
    reader: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    line: Vec<u8>,
    number: usize,
    source: Origin,
    form: Option<LineForm>,
    armor: Armor,
}

impl<R: Read> SumsReader<R> {
    /// Of the list that messages are to call `name`.
    pub fn new(list: R, name: &str) -> Self {
        // Without a byte-order mark, names are bytes as the file system has them, and not text.
        let reader = BufReader::with_capacity(MAX_LINE as usize, DecodeReaderBytes::new(list));
        Self {
            reader,
            line: Vec::new(),
            number: 0,
            source: Origin::new(name),
            form: None,
            armor: Armor::Before,
        }
    }

    fn read(&mut self) -> Result<Option<Sum>> {
        loop {
            self.line.clear();
            self.number += 1;
            let length = self.reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut self.line);
            let origin = self.source.at(self.number, None);
            let malformed = |fault: &str| Cause::MalformedSums {
                origin: origin.clone(),
                fault: fault.to_owned(),
            };
            match length.cannot("read", self.source.source().as_ref())? as u64 {
                0 if matches!(self.armor, Armor::Before | Armor::None) => return Ok(None),
                0 => return Err(malformed("the PGP message is cut short")),
                MAX_LINE => return Err(malformed("it is longer than 64 KiB")),
                _ => {}
            }
            let line = self.line.strip_suffix(b"\n").unwrap_or(&self.line);
            let line = line.strip_suffix(b"\r").unwrap_or(line).trim_ascii_start();
            if !(self.armor.skips(line) || line.is_empty() || line.starts_with(b"#")) {
                let (digest, path) =
                    parse_line(line, &mut self.form).map_err(|fault| malformed(&fault))?;
                return Ok(Some(Sum { path: crate::os::path_from_bytes(&path), digest, origin }));
            }
        }
    }
}

impl<R: Read> Iterator for SumsReader<R> {
    type Item = Result<Sum>;

    fn next(&mut self) -> Option<Result<Sum>> {
        self.read().transpose()
    }
}

pub fn parse(bytes: &[u8], name: &str) -> Result<Vec<Sum>> {
    SumsReader::new(bytes, name).collect()
}

/// The same, or else the bare digest of a sidecar, which is taken to be that of `subject`.
pub fn parse_or_bare(bytes: &[u8], name: &str, subject: &Path) -> Result<Vec<Sum>> {
    let text = (bytes.len() < MAX_BARE as usize).then(|| crate::text::decode(bytes));
    match text.filter(|text| !text.contains(':')).and_then(|text| text.parse().ok()) {
        Some(digest) => {
            Ok(vec![Sum { path: subject.to_owned(), digest, origin: Origin::new(name) }])
        }
        None => parse(bytes, name),
    }
}

/// Where a line stands in a clear-signed message.
#[derive(Clone, Copy)]
enum Armor {
    Before,
    Headers,
    Text,
    Signature,
    None,
}

impl Armor {
    /// Moves past `line`, and says whether it is part of the wrapping.
    fn skips(&mut self, line: &[u8]) -> bool {
        let is_skipped;
        (*self, is_skipped) = match (*self, line.trim_ascii_end()) {
            (Self::Before, b"-----BEGIN PGP SIGNED MESSAGE-----") => (Self::Headers, true),
            (Self::Before, [_, ..]) => (Self::None, false),
            (Self::Headers, line) if line.starts_with(b"Hash:") => (Self::Headers, true),
            (Self::Headers | Self::Text, b"-----BEGIN PGP SIGNATURE-----") => {
                (Self::Signature, true)
            }
            (Self::Signature, b"-----END PGP SIGNATURE-----") => (Self::None, true),
            (Self::Signature, _) => (Self::Signature, true),
            (Self::Headers, _) => (Self::Text, false),
            (other, _) => (other, false),
        };
        is_skipped
    }
}

/// What the first line without a tag decides for all others.
#[derive(Clone, Copy)]
struct LineForm {
    algorithm: Algorithm,
    /// A space or `*` stands before the name, as GNU writes it.
    has_mode: bool,
}

fn parse_line<'a>(
    line: &'a [u8],
    form: &mut Option<LineForm>,
) -> Result<(Digest, Cow<'a, [u8]>), String> {
    let unescaped = line.strip_prefix(b"\\");
    let rest = unescaped.unwrap_or(line);
    let (algorithm, hex, name) = match rest.first_chunk::<6>() {
        Some(b"SHA512") => tagged(Algorithm::Sha512, &rest[6..]),
        Some(b"SHA256") => tagged(Algorithm::Sha256, &rest[6..]),
        _ => untagged(rest, form),
    }
    .ok_or("it does not have both a digest and a name, in the form of the lines before it")?;
    let digest = Digest::from_hex(algorithm, hex).map_err(|error| error.to_string())?;
    if name.iter().any(|byte| matches!(byte, b'\0' | b'\r')) {
        return Err("the name holds a NUL or a carriage return; end lines with LF or CRLF".into());
    }
    if name == b"-" {
        return Err("it names standard input; save that to a file and list the file".into());
    }
    Ok((digest, if unescaped.is_some() { unescape(name)?.into() } else { name.into() }))
}

type Fields<'a> = (Algorithm, &'a [u8], &'a [u8]);

fn tagged(algorithm: Algorithm, rest: &[u8]) -> Option<Fields<'_>> {
    let rest = rest.trim_ascii_start().strip_prefix(b"(")?;
    let close = memchr::memrchr(b')', rest).filter(|&close| close > 0)?;
    let hex = rest[close + 1..].trim_ascii_start().strip_prefix(b"=")?.trim_ascii();
    Some((algorithm, hex, &rest[..close]))
}

fn untagged<'a>(line: &'a [u8], form: &mut Option<LineForm>) -> Option<Fields<'a>> {
    let (hex, rest) = line.split_at(memchr::memchr2(b' ', b'\t', line)?);
    let name = &rest[1..];
    let has_mode = matches!(name, [b' ' | b'*', _, ..]);
    let algorithm = if hex.len() == 64 { Algorithm::Sha256 } else { Algorithm::Sha512 };
    let form = *form.get_or_insert(LineForm { algorithm, has_mode });
    let name = if form.has_mode { has_mode.then(|| &name[1..])? } else { name };
    (!name.is_empty()).then_some((form.algorithm, hex, name))
}

fn unescape(name: &[u8]) -> Result<Vec<u8>, String> {
    let mut bytes = name.iter();
    let mut plain = Vec::with_capacity(name.len());
    while let Some(&byte) = bytes.next() {
        plain.push(match (byte, (byte == b'\\').then(|| bytes.next()).flatten()) {
            (b'\\', Some(b'\\')) => b'\\',
            (b'\\', Some(b'n')) => b'\n',
            (b'\\', Some(b'r')) => b'\r',
            (b'\\', _) => return Err("the name has an escape other than \\\\, \\n and \\r".into()),
            _ => byte,
        });
    }
    Ok(plain)
}
