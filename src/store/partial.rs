//! A file on its way to a final name.
//!
//! The hash covers the stream and not the disk, so a partial file must have one writer. That is
//! whoever holds the lock on the file itself, having checked afterwards that the name still leads
//! to it. Where that cannot work, the name is unique and the file is never resumed.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder_of;
use super::syncer::Syncer;
use crate::buffer::ALIGNMENT;
use crate::cause::{Cause, IoContext, Result};
use crate::os;

const SUFFIX: &str = ".kubesum-partial";

pub struct Partial {
    file: Arc<File>,
    name: Name,
    target: PathBuf,
    length: u64,
    caching: Caching,
    syncer: Syncer,
}

/// The outcome of asking for a partial file that other runs may want too.
pub enum Claim {
    Ours(Partial),
    /// Another run holds it.
    Busy,
    /// The name changed hands meanwhile, so ask again.
    Changed,
}

/// The hidden name, and whether the file stays under it when the partial is dropped.
struct Name {
    path: Option<PathBuf>,
    resumable: bool,
    keep: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Caching {
    Cached,
    Direct,
    DirectUnsupported,
}

impl Partial {
    /// The partial file that all runs share for this `target` and `tag`, with what it holds.
    pub fn claim(target: &Path, tag: &str) -> Result<Claim> {
        let path = hidden_name(target, tag);
        let (file, is_new) = match create(&path) {
            Ok(file) => (file, true),
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => {
                return Err(Cause::io("write in", folder_of(target), cause));
            }
            Err(_) => match open_existing(&path) {
                Ok(file) => (file, false),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Claim::Changed),
                Err(_) if is_planted(&path) && fs::remove_file(&path).is_ok() => {
                    return Ok(Claim::Changed);
                }
                Err(_) => return Self::unique(target).map(Claim::Ours),
            },
        };
        let is_ours = is_new || os::is_ours(&file.metadata().cannot("read", &path)?);
        match try_lock(&file) {
            Locking::Ours => {}
            // Another user could keep us waiting for ever.
            Locking::Held if !is_ours => return Self::unique(target).map(Claim::Ours),
            Locking::Held if !is_new || has_locks(target) => return Ok(Claim::Busy),
            Locking::Held | Locking::Unsupported => {
                // One that was there already may have a writer who cannot say so.
                if is_new {
                    let _ = fs::remove_file(&path);
                }
                return Self::unique(target).map(Claim::Ours);
            }
        }
        let found = file.metadata().cannot("read", &path)?;
        if !is_named(&file, &path) {
            return Ok(Claim::Changed);
        }
        if !is_ours {
            // Its owner could write to it behind our back. Nobody holds it, so it can go.
            return match fs::remove_file(&path) {
                Ok(()) => Ok(Claim::Changed),
                Err(_) => Self::unique(target).map(Claim::Ours),
            };
        }
        let name = Name { path: Some(path), resumable: true, keep: found.len() > 0 };
        Ok(Claim::Ours(Self::new(file, name, target, found.len())))
    }

    /// An empty file under a name of its own.
    pub fn unique(target: &Path) -> Result<Self> {
        loop {
            let path = hidden_name(target, &format!("{:016x}", fastrand::u64(..)));
            let file = create(&path).cannot("write in", folder_of(target))?;
            // The lock tells a sweep that the file is in use. One may have come first.
            let is_swept = match file.try_lock() {
                Ok(()) => !path.exists(),
                Err(error) => matches!(error, TryLockError::WouldBlock),
            };
            if !is_swept {
                let name = Name { path: Some(path), resumable: false, keep: false };
                return Ok(Self::new(file, name, target, 0));
            }
        }
    }

    /// A file that never gets a name, so that not even a kill leaves it behind.
    ///
    /// It lies in `near` if that is given, and otherwise on a disk: the temporary folder is often
    /// memory.
    pub fn nameless(near: Option<&Path>) -> Result<Self> {
        let open = |folder: &Path| {
            let file = tempfile::tempfile_in(folder).cannot("write in", folder)?;
            Ok(Self::new(file, Name { path: None, resumable: false, keep: false }, folder, 0))
        };
        let usual = if cfg!(windows) { std::env::temp_dir() } else { "/var/tmp".into() };
        let on_disk = |folder: &Path| {
            open(folder).ok().filter(|partial: &Self| !os::is_in_memory(&partial.file))
        };
        near.map_or_else(
            || on_disk(&usual).or_else(|| on_disk(Path::new("."))).ok_or(Cause::NoScratch),
            open,
        )
    }

    fn new(file: File, name: Name, target: &Path, length: u64) -> Self {
        let caching = if os::suits_direct_writes(&file) {
            Caching::Cached
        } else {
            Caching::DirectUnsupported
        };
        let (file, target) = (Arc::new(file), target.to_owned());
        Self { file, name, target, length, caching, syncer: Syncer::default() }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    /// The file, at its start. It shares its position with this one.
    pub fn reader(&mut self) -> Result<File> {
        self.set_direct(false);
        self.file.rewind().and_then(|()| self.file.try_clone()).cannot("read", &self.target)
    }

    pub fn clear(&mut self) -> Result<()> {
        (self.length, self.name.keep) = (0, false);
        self.file.set_len(0).cannot("write", &self.target)
    }

    /// Aligned bytes go past the page cache, which costs more to fill than they cost to hash.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let marks = [bytes.as_ptr().addr(), bytes.len(), (self.length % ALIGNMENT as u64) as usize];
        self.set_direct(marks.iter().all(|mark| mark % ALIGNMENT == 0));
        let mut written = self.write_at_end(bytes);
        let is_refused = |cause: &io::Error| cause.kind() == io::ErrorKind::InvalidInput;
        if self.caching == Caching::Direct && written.as_ref().is_err_and(is_refused) {
            self.set_direct(false);
            self.caching = Caching::DirectUnsupported;
            written = self.write_at_end(bytes);
        }
        if self.name.path.is_some() {
            written = written.and_then(|()| self.syncer.wrote(&self.file, bytes.len()));
        }
        // On a full disk, the space is worth more than the head start.
        self.name.keep = self.name.resumable && written.is_ok();
        written.cannot("write", &self.target)?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn write_at_end(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.length))?;
        self.file.write_all(bytes)
    }

    fn set_direct(&mut self, direct: bool) {
        let wanted = if direct { Caching::Direct } else { Caching::Cached };
        if self.caching != wanted && self.caching != Caching::DirectUnsupported {
            let switched = os::set_direct(&self.file, direct).is_ok();
            self.caching = if switched { wanted } else { Caching::DirectUnsupported };
        }
    }

    pub fn take_after(&self, old: &fs::Metadata) -> Result<()> {
        os::take_after(&self.file, old).cannot("set the mode of", &self.target)
    }

    pub fn make_program(&self) -> Result<()> {
        os::set_program_mode(&self.file).cannot("set the mode of", &self.target)
    }

    /// Syncs and closes a file with a unique name. Nothing marks it as in use from then on, so
    /// the caller must have its folder's turn.
    pub fn stage(mut self) -> Result<Staged> {
        self.sync()?;
        Ok(Staged { path: self.name.path.take(), target: self.target.clone() })
    }

    /// A full disk may show only now.
    fn sync(&mut self) -> Result<()> {
        self.syncer
            .finish(&self.file)
            .inspect_err(|_| self.name.keep = false)
            .cannot("write", &self.target)
    }

    /// Gives the file its final name, if it is to have one, and returns it open at its start.
    pub fn commit(mut self) -> Result<File> {
        let reader = self.reader()?;
        let Some(path) = self.name.path.clone() else { return Ok(reader) };
        self.sync()?;
        if self.name.resumable && !is_named(&self.file, &path) {
            self.name.path = None;
            return Err(Cause::Moved(path));
        }
        fs::rename(&path, &self.target).cannot("replace", &self.target)?;
        self.name.path = None;
        let _ = self.file.unlock();
        os::sync_folder(folder_of(&self.target)).cannot("write", &self.target)?;
        Ok(reader)
    }
}

impl Drop for Partial {
    /// Runs while the lock is still held, so it cannot remove another run's file.
    fn drop(&mut self) {
        if let Some(path) = self.name.path.as_ref().filter(|_| !self.name.keep) {
            let _ = fs::remove_file(path);
        }
    }
}

/// A whole file under its hidden name. It holds no descriptor, and is removed unless committed.
pub struct Staged {
    path: Option<PathBuf>,
    target: PathBuf,
}

impl Staged {
    pub fn commit(mut self) -> Result<()> {
        if let Some(path) = &self.path {
            fs::rename(path, &self.target).cannot("replace", &self.target)?;
        }
        self.path = None;
        os::sync_folder(folder_of(&self.target)).cannot("write", &self.target)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = self.path.as_ref().map(fs::remove_file);
    }
}

/// What a sweep does where the file system cannot say whether a file is in use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sweep {
    /// Other runs may be at work in the folder.
    Shared,
    /// This run has the folder to itself.
    Alone,
}

/// Removes what dead runs left in `folder`, for the final names that `is_done` accepts.
pub fn sweep(folder: &Path, sweep: Sweep, is_done: impl Fn(&str) -> bool) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if !entry.file_name().to_str().and_then(final_name).is_some_and(&is_done) {
            continue;
        }
        let file = open_existing(&path);
        let is_dead = match file.as_ref().map(|file| (file, try_lock(file))) {
            Ok((file, Locking::Ours)) => is_named(file, &path),
            Ok((_, Locking::Held)) => false,
            Ok((_, Locking::Unsupported)) => sweep == Sweep::Alone,
            Err(_) => is_planted(&path),
        };
        if is_dead {
            let _ = fs::remove_file(&path);
        }
    }
}

pub fn is_partial(name: &str) -> bool {
    final_name(name).is_some()
}

enum Locking {
    Ours,
    Held,
    Unsupported,
}

fn try_lock(file: &File) -> Locking {
    match file.try_lock() {
        Ok(()) => Locking::Ours,
        Err(TryLockError::WouldBlock) => Locking::Held,
        // That is how CIFS says it.
        Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::PermissionDenied => {
            Locking::Held
        }
        Err(TryLockError::Error(_)) => Locking::Unsupported,
    }
}

/// Whether a file that nobody else knows of can be locked there.
fn has_locks(target: &Path) -> bool {
    tempfile::tempfile_in(folder_of(target)).is_ok_and(|file| file.try_lock().is_ok())
}

fn hidden_name(target: &Path, tag: &str) -> PathBuf {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    target.with_file_name(format!(".{name}.{tag}{SUFFIX}"))
}

/// The name that a partial file is on its way to.
pub fn final_name(hidden: &str) -> Option<&str> {
    Some(hidden.strip_prefix('.')?.strip_suffix(SUFFIX)?.rsplit_once('.')?.0)
}

/// Never follows a link. The mode is what the umask gives.
fn create(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(true).open(path)
}

fn open_existing(path: &Path) -> io::Result<File> {
    let file = os::no_follow(OpenOptions::new().read(true).write(true)).open(path)?;
    if is_plain(&file.metadata()?) { Ok(file) } else { Err(io::Error::other("not a plain file")) }
}

/// Whether the name is a link of either sort, or anything else that we would not have made.
fn is_planted(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| !is_plain(&found))
}

fn is_plain(found: &fs::Metadata) -> bool {
    found.is_file() && !os::has_other_names(found)
}

fn is_named(file: &File, path: &Path) -> bool {
    matches!((file.metadata(), fs::symlink_metadata(path)), (Ok(a), Ok(b)) if os::same_file(&a, &b))
}
