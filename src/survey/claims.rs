//! What a binary says of itself. Anyone can write these bytes, so they are only a hint.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::path::Path;

use memchr::memmem;

use crate::buffer::{Aligned, CHUNK, fill};
use crate::parse::ParseError;
use crate::release::{Kind, Platform, Version, binary, vendor_build};
use crate::store::open_regular;

/// Longer than any text that is looked for, so that none is cut between two chunks.
const OVERLAP: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claims {
    /// As it is spelled there, which may be a vendor's way.
    pub version: Option<String>,
    pub platform: Option<Platform>,
    pub program: Option<&'static str>,
}

impl Claims {
    /// A file that cannot be read claims nothing.
    pub fn of(path: &Path) -> Self {
        open_regular(path).map(Self::read).unwrap_or_default()
    }

    pub fn read(mut file: impl Read) -> Self {
        let (mut window, mut kept) = (Aligned::zeroed(OVERLAP + CHUNK), 0);
        let mut versions = BTreeMap::<String, usize>::new();
        let mut os = None;
        let mut arch = None;
        let mut program = None;
        let mut by_header = None;
        while let Ok(length) = fill(&mut file, &mut window[kept..]) {
            let bytes = &window[..kept + length];
            let is_last = bytes.len() < window.len();
            let end = if is_last { bytes.len() } else { bytes.len() - OVERLAP };
            // The linker puts the version between NULs, and Go's build settings on lines of their
            // own.
            for version in texts(bytes, end, "\0v1.", 0).map(|rest| format!("v1.{rest}")) {
                if versions.len() < 100 && release_of(&version).is_some() {
                    *versions.entry(version).or_default() += 1;
                }
            }
            let line = |start| texts(bytes, end, start, b'\n').next().map(str::to_owned);
            (os, arch) =
                (os.or_else(|| line("build\tGOOS=")), arch.or_else(|| line("build\tGOARCH=")));
            program = program.or_else(|| {
                let path = line("path\tk8s.io/")?;
                binary::programs(Kind::Server).find(|known| path.rsplit('/').next() == Some(known))
            });
            if kept == 0 {
                by_header = platform_of_header(bytes);
            }
            if is_last {
                break;
            }
            window.copy_within(end.., 0);
            kept = OVERLAP;
        }
        // Its own version stands there twice, and that of a library perhaps once.
        let most = versions.values().copied().max();
        versions.retain(|_, count| Some(*count) == most);
        let version =
            versions.pop_first().filter(|_| versions.is_empty()).map(|(version, _)| version);
        let platform =
            os.zip(arch).and_then(|(os, arch)| Platform::from_words(&os, &arch)).or(by_header);
        Self { version, platform, program }
    }

    /// The release of upstream's that it claims to be, or to be built from.
    pub fn release(&self) -> Option<Version> {
        release_of(self.version.as_ref()?)
    }
}

impl fmt::Display for Claims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.program.unwrap_or("a binary"))?;
        self.version.iter().try_for_each(|version| write!(f, " of {version}"))?;
        self.platform.iter().try_for_each(|platform| write!(f, " for {platform}"))
    }
}

fn release_of(version: &str) -> Option<Version> {
    match vendor_build(version) {
        Some(ParseError::VendorBuild { upstream, .. }) => Version::from_tag(&upstream),
        _ => Version::from_tag(version),
    }
}

/// What follows each `start` that begins before `end`, up to the byte `stop`.
fn texts<'a>(
    bytes: &'a [u8],
    end: usize,
    start: &'a str,
    stop: u8,
) -> impl Iterator<Item = &'a str> {
    memmem::find_iter(bytes, start).take_while(move |&at| at < end).filter_map(move |at| {
        let rest = &bytes[at + start.len()..bytes.len().min(at + OVERLAP)];
        let text = &rest[..memchr::memchr(stop, rest)?];
        str::from_utf8(text).ok().filter(|_| text.iter().all(u8::is_ascii_graphic))
    })
}

/// Go has recorded its build settings only since 1.18, which built Kubernetes 1.24.
fn platform_of_header(bytes: &[u8]) -> Option<Platform> {
    let at = |offset: usize| bytes.get(offset..).unwrap_or_default();
    let (os, arch) = match bytes {
        [0x7f, b'E', b'L', b'F', 1 | 2, 1 | 2, 1, ..] => match at(18) {
            [3, 0, ..] => ("linux", "386"),
            [62, 0, ..] => ("linux", "amd64"),
            [40, 0, ..] => ("linux", "arm"),
            [183, 0, ..] => ("linux", "arm64"),
            [21, 0, ..] => ("linux", "ppc64le"),
            [0, 22, ..] => ("linux", "s390x"),
            _ => return None,
        },
        [0xcf, 0xfa, 0xed, 0xfe, 7, 0, 0, 1, ..] => ("darwin", "amd64"),
        [0xcf, 0xfa, 0xed, 0xfe, 12, 0, 0, 1, ..] => ("darwin", "arm64"),
        [b'M', b'Z', ..] => {
            match at(u32::from_le_bytes(*at(60).first_chunk()?) as usize).strip_prefix(b"PE\0\0")? {
                [0x4c, 0x01, ..] => ("windows", "386"),
                [0x64, 0x86, ..] => ("windows", "amd64"),
                [0x64, 0xaa, ..] => ("windows", "arm64"),
                _ => return None,
            }
        }
        _ => return None,
    };
    Platform::from_words(os, arch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_are_found_wherever_the_chunks_are_cut() {
        let text = b"\0v1.2.3\0 \0v1.36.1\0v1.36.1\0 path\tk8s.io/kubernetes/cmd/kubelet\nbuild\tGOARCH=arm64\nbuild\tGOOS=linux\n";
        for start in (CHUNK - 2 * OVERLAP..CHUNK + 2 * OVERLAP).chain([0]) {
            let claims = Claims::read(&[&vec![b'x'; start], &text[..]].concat()[..]);
            assert_eq!(claims.to_string(), "kubelet of v1.36.1 for linux/arm64", "{start}");
        }
    }

    #[test]
    fn a_version_counts_only_if_it_stands_out() {
        for (bytes, release) in [
            (&b"\0v1.36.1-eks-a1b2c3d\0"[..], Some("v1.36.1")),
            (b"\0v1.36.1+k3s1\0", Some("v1.36.1")),
            (b"\0v1.37.0-rc.1\0", Some("v1.37.0-rc.1")),
            (b"\0v1.36.1\0 \0v1.35.0\0", None),
            (b" v1.36.1\0 \0v1.36.1 \0v1.36\0 \0v1.36.1-\x1b[2J\0", None),
            (b"", None),
        ] {
            assert_eq!(
                Claims::read(bytes).release().map(|release| release.to_string()).as_deref(),
                release
            );
        }
    }
}
