//! Opening files to read, without hanging on a pipe or filling the memory.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use tempfile::SpooledTempFile;

use super::folder::{folder_of, is_plain_folder_within};
use crate::cause::{Cause, IoContext, Result};
use crate::os;

/// The limit for a changelog. Real ones have under 4 MB.
pub const MAX_TEXT: u64 = 64 << 20;
/// Some 50,000 pins.
const MAX_LOCK: u64 = 16 << 20;
const MAX_IN_MEMORY: usize = 32 << 20;

/// Opens a file to read, but not a folder, a device or a pipe, which could hang.
pub fn open_regular(path: &Path) -> io::Result<File> {
    open_with_size(path).map(|(file, _)| file)
}

pub fn open_with_size(path: &Path) -> io::Result<(File, u64)> {
    let file = os::no_hang(File::options().read(true)).open(path)?;
    match file.metadata()? {
        found if found.is_file() => Ok((file, found.len())),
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

/// Opens what [`read_named`] reads, to be read twice. What comes from a pipe is kept meanwhile.
pub fn open_twice(path: &Path, limit: u64) -> Result<Box<dyn Rereadable>> {
    let pipe = match open_named(path, limit)? {
        Named::File(file) => return Ok(Box::new(file)),
        Named::Pipe(pipe) => pipe,
    };
    let mut kept = SpooledTempFile::new(MAX_IN_MEMORY);
    match io::copy(&mut pipe.take(limit + 1), &mut kept).cannot("read", path)? {
        length if length > limit => Err(Cause::TooLarge { name: name_of(path), limit }),
        _ => Ok(Box::new(kept)),
    }
}

pub trait Rereadable: Read + Seek + Send {}
impl<T: Read + Seek + Send> Rereadable for T {}

enum Named {
    File(File),
    Pipe(Box<dyn Read>),
}

fn open_named(path: &Path, limit: u64) -> Result<Named> {
    if path == Path::new("-") {
        return Ok(Named::Pipe(Box::new(io::stdin())));
    }
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(Cause::NoSuchFile(name_of(path)));
        }
        opened => opened.cannot("read", path)?,
    };
    match file.metadata().cannot("read", path)? {
        found if found.is_dir() => Err(Cause::FolderForFile(name_of(path))),
        found if found.len() > limit => Err(Cause::TooLarge { name: name_of(path), limit }),
        found if found.is_file() => Ok(Named::File(file)),
        _ => Ok(Named::Pipe(Box::new(file))),
    }
}

fn read_up_to(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let reader = match open_named(path, limit)? {
        Named::File(file) => Box::new(file),
        Named::Pipe(pipe) => pipe,
    };
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes).cannot("read", path)?;
    if bytes.len() as u64 > limit {
        Err(Cause::TooLarge { name: name_of(path), limit })
    } else {
        Ok(bytes)
    }
}

/// What messages call a path given to [`read_named`].
pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}
