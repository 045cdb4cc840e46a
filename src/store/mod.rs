//! The only maker of final names.
//!
//! Every file is written under a hidden name beside its target, synced, renamed, and its folder
//! synced. Whatever happens in between, the final name holds the old file or the whole new one.
//! All calls block.

mod folder;
mod partial;

use std::fs::{self, File};
use std::io;
use std::path::Path;

pub use folder::{create_folder, create_folder_within, folder_of, is_plain_folder_within};
pub use partial::{Claim, Partial, Sweep, is_partial, sweep};

use crate::error::{IoContext, Result};

/// Opens a file to read, but not a folder, a device or a pipe, which could hang.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = crate::os::no_hang(File::options().read(true)).open(path)?;
    match file.metadata()? {
        found if found.is_file() => Ok(file),
        found if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

/// Gives `target` these contents, unless it is a plain file that has them. Says whether it wrote.
pub fn write_if_different(target: &Path, contents: &[u8]) -> Result<bool> {
    let same_size = |found: fs::Metadata| found.is_file() && found.len() == contents.len() as u64;
    if fs::symlink_metadata(target).is_ok_and(same_size)
        && fs::read(target).is_ok_and(|found| found == contents)
    {
        return Ok(false);
    }
    let mut partial = Partial::unique(target)?;
    partial.append(contents)?;
    partial.commit()?;
    Ok(true)
}

/// Removes a file or a link for good. Says whether there was one.
pub fn remove(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => {
            removed
                .and_then(|()| crate::os::sync_folder(folder_of(path)))
                .cannot("remove", path)?;
            Ok(true)
        }
    }
}
