//! What the name of a file suggests.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::catalog::Artifact;
use crate::layout::{self, file_name};
use crate::release::{Companion, Kind, binary};
use crate::store::{folder_of, open_regular};

pub fn is_tarball_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.starts_with("kubernetes") && name.ends_with(".tar.gz")
}

/// What has the name of a Kubernetes program in these folders, or of one in these `companions`.
/// A link to a folder met before, as `/bin` often is, adds nothing.
pub fn installed_in(folders: &[PathBuf], companions: &[Artifact]) -> Vec<PathBuf> {
    let (mut met, mut found) = (BTreeSet::new(), IndexSet::new());
    let is_there = |path: &PathBuf| match path.symlink_metadata() {
        Ok(_) => !path.is_dir(),
        // A folder that cannot be searched may hide one.
        Err(error) => error.kind() == ErrorKind::PermissionDenied && file_name(path) == "kubelet",
    };
    for folder in folders
        .iter()
        .filter(|folder| met.insert(folder.canonicalize().unwrap_or(folder.to_path_buf())))
    {
        let names = binary::programs(Kind::Server)
            .flat_map(|name| [name.to_owned(), format!("{name}.exe")]);
        found.extend(names.map(|name| folder.join(name)).filter(is_there));
        for pin in companions {
            let there: Vec<_> =
                pin.programs().iter().map(|name| folder.join(name)).filter(is_there).collect();
            // Plugins come as a set. A `bridge` by itself is iproute2's.
            if there.len() > 1 || !pin.companion.is_some_and(Companion::has_plugins) {
                found.extend(there);
            }
        }
    }
    found.into_iter().collect()
}

/// As some browsers leave a tarball.
pub fn is_unzipped(path: &Path) -> bool {
    file_name(path).starts_with("kubernetes") && file_name(path).ends_with(".tar")
}

/// What upstream keeps in a release's folder, and gives no digest for in the changelog.
pub(super) fn is_unlisted_upstream(name: &str) -> bool {
    let is_test = name.starts_with("kubernetes-test") && name.ends_with(".tar.gz");
    is_test
        || name.ends_with(".spdx")
        || matches!(name, "kubernetes-manifests.tar.gz" | "provenance.json")
}

/// What a file that the user named is called in its tarball, if it seems to be a binary.
pub(super) fn program_name(path: &Path, is_in_bin: bool) -> Option<String> {
    let name = file_name(path);
    if binary::smallest_kind(name).is_some() {
        return Some(name.to_owned());
    }
    // As in `kubectl-1.36` or `kubectl (1).exe`.
    let is_start = |known: &&str| {
        name.strip_prefix(known).is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
    };
    let known = binary::programs(Kind::Server).filter(is_start).max_by_key(|known| known.len());
    (is_in_bin || is_executable(path)).then(|| known.unwrap_or(name).to_owned())
}

fn is_executable(path: &Path) -> bool {
    let mut magic = [0; 4];
    let read = open_regular(path).and_then(|mut file| file.read_exact(&mut magic));
    read.is_ok() && matches!(&magic, b"\x7fELF" | b"\xcf\xfa\xed\xfe" | [b'M', b'Z', ..])
}

/// Whether an operating system left it unasked. No installer asks for such a name.
pub(super) fn is_clutter(entry: &walkdir::DirEntry) -> bool {
    const FILES: [&str; 4] = [".ds_store", "thumbs.db", "desktop.ini", ".directory"];
    const FOLDERS: &str = ".fseventsd/.spotlight-v100/.temporaryitems/.trashes/$recycle.bin/\
                           __macosx/lost+found/system volume information";
    let (path, name) = (entry.path(), file_name(entry.path()).to_ascii_lowercase());
    if entry.file_type().is_file() {
        // Under `bin`, a `._` file must belong to another.
        let is_in_bin = || layout::platform_of(folder_of(path)).is_some();
        let is_fork = |owner| !is_in_bin() || path.with_file_name(owner).exists();
        return FILES.contains(&&*name) || file_name(path).strip_prefix("._").is_some_and(is_fork);
    }
    let is_known = FOLDERS.split('/').any(|known| known == name) || name.starts_with(".trash-");
    entry.file_type().is_dir() && entry.depth() == 1 && is_known
}
