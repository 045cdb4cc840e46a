//! Files that operating systems leave on a disk unasked.

use crate::ops::layout;
use crate::store::folder_of;

/// No installer asks for such a name.
pub(super) fn is_clutter(entry: &walkdir::DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
    if entry.file_type().is_file() {
        // Under `bin`, a `._` file must belong to another.
        let is_in_bin = layout::platform_of(folder_of(entry.path())).is_some();
        let has_owner = || {
            entry
                .file_name()
                .to_str()
                .is_some_and(|name| entry.path().with_file_name(&name[2..]).exists())
        };
        return (name.starts_with("._") && (!is_in_bin || has_owner()))
            || [".ds_store", "thumbs.db", "desktop.ini", ".directory"].contains(&&*name);
    }
    let at_the_top = [
        ".fseventsd",
        ".spotlight-v100",
        ".temporaryitems",
        ".trashes",
        "$recycle.bin",
        "__macosx",
        "lost+found",
        "system volume information",
    ];
    entry.file_type().is_dir()
        && entry.depth() == 1
        && (at_the_top.contains(&&*name) || name.starts_with(".trash-"))
}
