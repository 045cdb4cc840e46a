//! Opening files to read, without hanging on a pipe or filling the memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::folder::{folder_of, is_plain_folder_within};
use crate::cause::{Cause, IoContext, Result};
use crate::os;

/// The limit for a changelog and a sums list. Real ones have under 4 MB.
pub const MAX_TEXT: u64 = 64 << 20;
/// Some 50,000 pins.
const MAX_LOCK: u64 = 16 << 20;

/// Opens a file to read, but not a folder, a device or a pipe, which could hang.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = os::no_hang(File::options().read(true)).open(path)?;
    match file.metadata()? {
        found if found.is_file() => Ok(file),
        found if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

/// A plain file below `root`, with its size. `None` if there is none, or if a link is on the way.
pub fn open_within(root: &Path, path: &Path) -> Result<Option<(File, u64)>> {
    let is_plain = match is_plain_folder_within(root, folder_of(path)) {
        Err(Cause::InTheWay { .. }) => false,
        found => found? && path.symlink_metadata().is_ok_and(|found| found.is_file()),
    };
    let open = || {
        let file = os::no_follow(File::options().read(true)).open(path)?;
        file.metadata().map(|found| (file, found.len()))
    };
    is_plain.then(|| open().cannot("read", path)).transpose()
}

/// Up to `limit` bytes of a file that kubesum came across.
pub fn read_start(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path)
        .and_then(|file| file.take(limit).read_to_end(&mut bytes))
        .cannot("read", path)?;
    Ok(bytes)
}

/// Reads a file or a pipe that the user named, or standard input for `-`.
pub fn read_named(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, MAX_TEXT)
}

/// The same for a lock file, except that a named pipe, which may never get a writer, is refused.
pub fn read_lock(path: &Path) -> Result<Vec<u8>> {
    let is_special = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    // The shell's `<(...)` and /dev/stdin have theirs.
    if is_special && !path.starts_with("/dev") && !path.starts_with("/proc") {
        return Err(Cause::SpecialFile(path.to_owned()));
    }
    read_up_to(path, MAX_LOCK)
}

fn read_up_to(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let name = name_of(path);
    let too_large = || Cause::TooLarge { name: name_of(path), limit };
    let reader: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(Cause::NoSuchFile(name));
            }
            opened => opened.cannot("read", path)?,
        };
        match file.metadata().cannot("read", path)? {
            found if found.is_dir() => return Err(Cause::FolderForFile(name)),
            found if found.len() > limit => return Err(too_large()),
            _ => Box::new(file),
        }
    };
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes).cannot("read", path)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// What messages call a path given to [`read_named`].
pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}
