//! The cache of changelogs and tarballs. All calls block.
//!
//! Cached changelogs are believed, so a cache that another user could write is refused. Cached
//! tarballs are not: they are hashed at every use, and so are the signatures beside them checked.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::cause::{Cause, IoContext, Result};
use crate::hash::{Algorithm, Digest, Hasher};
use crate::location::Address;
use crate::transfer::Document;
use crate::{layout, os, store};

/// Each folder of the cache, and how the names in it end.
const CHANGELOGS: (&str, &str) = ("changelogs", ".md");
const TARBALLS: (&str, &str) = ("tarballs", ".tar.gz");
const MAX_TARBALL_BYTES: u64 = 2 << 30;

/// Where the cache is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CacheFolder {
    /// `kubesum` in `XDG_CACHE_HOME`, `~/.cache` or `LOCALAPPDATA`. If there is no such place, or
    /// it is another user's or cannot be written, nothing is cached.
    #[default]
    Usual,
    /// Here.
    At(PathBuf),
    /// Nothing is cached.
    None,
}

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    /// The user chose the folder, and so must hear if it cannot be used.
    is_chosen: bool,
}

impl Cache {
    pub fn new(choice: &CacheFolder) -> Option<Self> {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|p| p.is_absolute());
        let usual = || {
            let home = variable("HOME").filter(|home| home.is_dir() && home.parent().is_some());
            let own = variable(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" });
            let folder = own.or_else(|| Some(home.as_ref()?.join(".cache")))?.join("kubesum");
            // Under sudo, the variables may still be those of the user, who must not be locked out.
            let owner = |path: &Path| fs::metadata(path).ok();
            let is_in_others_home = home.is_some_and(|home| {
                folder.starts_with(&home) && !owner(&home).is_some_and(|found| os::is_ours(&found))
            });
            let nearest = folder.ancestors().find_map(owner)?;
            (!is_in_others_home && (os::is_ours(&nearest) || os::is_roots(&nearest)))
                .then_some(folder)
        };
        match choice {
            CacheFolder::Usual => usual().map(|folder| Self { folder, is_chosen: false }),
            CacheFolder::At(folder) => Some(Self { folder: folder.clone(), is_chosen: true }),
            CacheFolder::None => None,
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The cached changelog, and how long ago the server last confirmed it.
    pub(super) fn changelog(&self, address: &Address) -> Result<Option<(Document, Duration)>> {
        let path = self.changelog_path(address);
        self.refuse_if_shared(&path)?;
        let Ok(mut etag) = store::read_named(&path) else { return Ok(None) };
        let Some(first_line) = memchr::memchr(b'\n', &etag) else { return Ok(None) };
        let body = etag.split_off(first_line + 1);
        let etag = String::from_utf8(etag).ok().map(|line| line.trim().to_owned());
        let confirmed =
            fs::metadata(&path).and_then(|found| found.modified()).cannot("read", &path)?;
        let document =
            Document { body, etag: etag.filter(|etag| !etag.is_empty()), is_surely_whole: true };
        Ok(Some((document, confirmed.elapsed().unwrap_or_default())))
    }

    pub(super) fn save_changelog(&self, address: &Address, document: &Document) -> Result<()> {
        let path = self.changelog_path(address);
        if document.is_surely_whole && self.prepare(&path)? {
            let etag = document.etag.as_deref().unwrap_or_default();
            store::write(&path, &[etag.as_bytes(), b"\n", &document.body].concat())?;
            store::sweep(store::folder_of(&path), store::Sweep::Shared, |_| true);
        }
        Ok(())
    }

    /// Where the tarball with this digest is or, if one `may_add` to the cache, can be put.
    pub fn tarball(&self, digest: &Digest, may_add: bool) -> Result<Option<PathBuf>> {
        let path = self.path(TARBALLS, digest);
        Ok(((may_add && self.prepare(&path)?) || path.is_file()).then_some(path))
    }

    /// Marks a tarball as used just now, and evicts the least recently used ones past the limit.
    ///
    /// A run that has an evicted one open reads on, and failures here only cost space.
    pub fn used(&self, digest: &Digest) {
        let path = self.path(TARBALLS, digest);
        let _ = fs::File::options()
            .write(true)
            .open(&path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        let (folder, is_ours) = (store::folder_of(&path), |name: &str| is_key(name, TARBALLS.1));
        let files = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
            let (name, found) = (entry.file_name().into_string().ok()?, entry.metadata().ok()?);
            let key = store::final_name(&name).unwrap_or(&name).to_owned();
            is_ours(&key).then(|| {
                (Reverse((entry.path() == path, found.modified().ok())), found.len(), name, key)
            })
        });
        let (mut files, mut total): (Vec<_>, u64) = (files.collect(), 0);
        files.sort();
        for (Reverse((is_in_use, _)), size, name, key) in files {
            total = total.saturating_add(size);
            match total > MAX_TARBALL_BYTES && !is_in_use {
                true if name == key => drop(store::remove(&folder.join(name))),
                true => store::sweep(folder, store::Sweep::Shared, |of| of == key),
                false => {}
            }
        }
    }

    /// Removes what kubesum put there. Returns the number of files and their size.
    pub fn clean(&self) -> Result<(usize, u64)> {
        let (mut files, mut bytes) = (0, 0);
        for (name, ending) in [CHANGELOGS, TARBALLS] {
            let folder = self.folder.join(name);
            if !store::is_plain_folder_within(&self.folder, &folder)? {
                continue;
            }
            let is_ours = |name: &str| is_key(name, ending);
            store::sweep(&folder, store::Sweep::Alone, is_ours);
            for entry in fs::read_dir(&folder).cannot("read", &folder)? {
                let entry = entry.cannot("read", &folder)?;
                if entry.file_name().to_str().is_some_and(is_ours) {
                    bytes += entry.metadata().map_or(0, |found| found.len());
                    files += usize::from(store::remove(&entry.path())?);
                }
            }
            let _ = fs::remove_dir(folder);
        }
        Ok((files, bytes))
    }

    fn changelog_path(&self, address: &Address) -> PathBuf {
        self.path(CHANGELOGS, &Hasher::digest(Algorithm::Sha256, address.identity().as_bytes()))
    }

    fn path(&self, (folder, ending): (&str, &str), key: &Digest) -> PathBuf {
        self.folder.join(folder).join(format!("{key}{ending}"))
    }

    /// Makes the folder of `path`, and says whether it can be written.
    fn prepare(&self, path: &Path) -> Result<bool> {
        self.refuse_if_shared(path)?;
        let folder = store::folder_of(path);
        let usable =
            os::create_private_folders(folder).and_then(|()| tempfile::tempfile_in(folder));
        match usable {
            Err(cause) if self.is_chosen && !path.is_file() => {
                Err(Cause::io("write in", folder, cause))
            }
            // Someone else may have been quicker to make the folder.
            usable => self.refuse_if_shared(path).map(|()| usable.is_ok()),
        }
    }

    /// The folders are private, so the mode of a file in them does not matter.
    fn refuse_if_shared(&self, path: &Path) -> Result<()> {
        let is_shared =
            |folder: &&Path| fs::metadata(folder).is_ok_and(|f| os::others_can_write(&f));
        match [&self.folder, store::folder_of(path)].into_iter().find(is_shared) {
            None => Ok(()),
            Some(folder) => Err(Cause::SharedCache(folder.to_owned())),
        }
    }
}

/// Whether the cache gave a file this name.
fn is_key(name: &str, ending: &str) -> bool {
    let name = layout::signed_by(name.as_ref()).unwrap_or(name.into());
    let hex = layout::file_name(&name).strip_suffix(ending).unwrap_or_default();
    Algorithm::ALL.iter().any(|&algorithm| Digest::from_hex(algorithm, hex).is_ok())
}
