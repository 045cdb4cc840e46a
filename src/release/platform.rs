//! Operating systems and architectures, in Go's words.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::parse::ParseError;

/// A platform such as `linux/amd64`.
///
/// It also parses from `linux-amd64`, `uname`'s `Linux/x86_64` and Docker's `linux/arm/v7`. An
/// architecture alone, such as `aarch64`, takes this host's operating system.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Platform(Arc<(String, String)>);

const ARCHITECTURES: [&str; 7] = ["386", "amd64", "arm", "arm64", "ppc64le", "riscv64", "s390x"];

impl Platform {
    pub(crate) const SYSTEMS: [&str; 3] = ["darwin", "linux", "windows"];

    /// The platform that this program was built for.
    pub fn host() -> Self {
        let arch = match std::env::consts::ARCH {
            "powerpc64" if cfg!(target_endian = "little") => "ppc64le",
            arch => go_arch(arch),
        };
        Self(Arc::new((go_os(std::env::consts::OS).to_owned(), arch.to_owned())))
    }

    /// `linux`, `darwin` or `windows`.
    pub fn os(&self) -> &str {
        &self.0.0
    }

    /// `amd64`, `arm64` and so on.
    pub fn arch(&self) -> &str {
        &self.0.1
    }

    /// Two words of a published name or path, taken as they are.
    pub(crate) fn from_words(os: &str, arch: &str) -> Option<Self> {
        let plain = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
        };
        (plain(os) && plain(arch)).then(|| Self(Arc::new((os.to_owned(), arch.to_owned()))))
    }

    pub(crate) fn has_known_os(&self) -> bool {
        Self::SYSTEMS.contains(&self.os())
    }
}

impl FromStr for Platform {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let lower = text.trim().to_ascii_lowercase().replace("x86-64", "amd64");
        // Git Bash calls its system `MINGW64_NT-10.0-19045`.
        let separator = if lower.contains('/') { &['/'][..] } else { &['-', ' '] };
        let platform = match lower.split(separator).collect::<Vec<_>>()[..] {
            [arch] if ARCHITECTURES.contains(&go_arch(arch)) => {
                Self::from_words(Self::host().os(), go_arch(arch))
            }
            [os, arch]
            | [os, arch @ "arm", "v7"]
            | [os, arch @ "arm64", "v8" | "v9"]
            | [os, arch @ "amd64", "v1" | "v2" | "v3" | "v4"] => {
                Self::from_words(go_os(os), go_arch(arch))
            }
            _ => None,
        };
        platform.ok_or_else(|| match &*lower {
            "" => ParseError::Empty("the platform"),
            _ => ParseError::unlike(text, "a platform such as linux/amd64"),
        })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os(), self.arch())
    }
}

fn go_os(os: &str) -> &str {
    match os {
        "macos" | "osx" => "darwin",
        _ if ["mingw", "msys", "cygwin", "windows_"].iter().any(|name| os.starts_with(name)) => {
            "windows"
        }
        _ => os,
    }
}

fn go_arch(arch: &str) -> &str {
    match arch {
        "x86_64" | "x64" => "amd64",
        "aarch64" => "arm64",
        "armv7l" | "armv7" | "armv8l" | "armhf" => "arm",
        "i386" | "i686" | "x86" => "386",
        "ppc64el" => "ppc64le",
        _ => arch,
    }
}
