//! Writing and removing small files.

use std::fs;
use std::io;
use std::path::Path;

use super::{Partial, folder_of};
use crate::cause::{IoContext, Result};

/// Gives `target` these contents. A plain file that was there passes on its mode and owner.
pub fn write(target: &Path, contents: &[u8]) -> Result<()> {
    let mut partial = Partial::unique(target)?;
    if let Some(old) = fs::symlink_metadata(target).ok().filter(fs::Metadata::is_file) {
        partial.take_after(&old)?;
    }
    partial.append(contents)?;
    partial.commit().map(drop)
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
