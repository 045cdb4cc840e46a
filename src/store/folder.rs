//! Folders to write into.

use std::fs;
use std::io;
use std::path::Path;

use crate::cause::{Cause, IoContext, Result};
use crate::os;

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Creates a folder that the user named, with its parents, so that it survives a power cut.
pub fn create_folder(path: &Path) -> Result<()> {
    // One look, since another run may be creating it too.
    if let Ok(found) = fs::metadata(path) {
        return if found.is_dir() { Ok(()) } else { Err(Cause::FileForFolder(path.to_owned())) };
    }
    if folder_of(path) != path {
        create_folder(folder_of(path))?;
    }
    create_one(path)
}

/// Creates `folder` below `root`, where no link may lead elsewhere.
pub fn create_folder_within(root: &Path, folder: &Path) -> Result<()> {
    if is_plain_folder_within(root, folder)? {
        return Ok(());
    }
    create_folder_within(root, folder_of(folder))?;
    create_one(folder)
}

/// Whether `folder` exists below `root`. A link or a file on the way is an error.
pub fn is_plain_folder_within(root: &Path, folder: &Path) -> Result<bool> {
    let steps: Vec<_> = folder.ancestors().take_while(|step| *step != root).collect();
    for step in steps.into_iter().rev() {
        match fs::symlink_metadata(step) {
            Ok(found) if found.is_dir() => {}
            Ok(found) => {
                let what = if found.is_symlink() { "a link" } else { "a file" };
                return Err(Cause::InTheWay { path: step.to_owned(), what });
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(false),
            Err(cause) => return Err(Cause::io("read", step, cause)),
        }
    }
    Ok(true)
}

fn create_one(path: &Path) -> Result<()> {
    match fs::create_dir(path) {
        Err(_) if path.is_dir() => Ok(()),
        created => created.and_then(|()| os::sync_folder(folder_of(path))).cannot("create", path),
    }
}
