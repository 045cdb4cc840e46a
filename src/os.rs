//! Everything in the library that differs between systems.

pub use file_systems::*;
pub use platform::*;

#[cfg(unix)]
mod platform {
    use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
    use std::io;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
    use std::path::{Path, PathBuf};

    use rustix::fs::OFlags;

    /// Makes `options` not wait for the other end of a named pipe.
    pub fn no_hang(options: &mut OpenOptions) -> &mut OpenOptions {
        options.custom_flags(OFlags::NONBLOCK.bits() as i32)
    }

    /// Makes `options` fail on a link, and not hang on a named pipe.
    pub fn no_follow(options: &mut OpenOptions) -> &mut OpenOptions {
        options.custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32)
    }

    pub fn same_file(a: &Metadata, b: &Metadata) -> bool {
        (a.dev(), a.ino()) == (b.dev(), b.ino())
    }

    pub fn is_ours(file: &Metadata) -> bool {
        file.uid() == rustix::process::geteuid().as_raw()
    }

    pub fn is_roots(file: &Metadata) -> bool {
        file.uid() == 0
    }

    /// Gives `file` the mode of `old`, and its owner and group as far as that is allowed.
    pub fn take_after(file: &File, old: &Metadata) -> io::Result<()> {
        let own = |user| std::os::unix::fs::fchown(file, user, Some(old.gid()));
        let _ = own(Some(old.uid())).or_else(|_| own(None));
        unless_unsupported(file.set_permissions(old.permissions()))
    }

    pub fn open_file_limit() -> u64 {
        rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX)
    }

    pub fn has_other_names(file: &Metadata) -> bool {
        file.nlink() > 1
    }

    pub fn others_can_write(file: &Metadata) -> bool {
        !is_ours(file) || file.mode() & 0o022 != 0
    }

    pub fn create_private_folders(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    pub fn has_program_mode(file: &Metadata) -> bool {
        file.mode() & 0o7777 == 0o755
    }

    pub fn set_program_mode(file: &File) -> io::Result<()> {
        unless_unsupported(file.set_permissions(Permissions::from_mode(0o755)))
    }

    /// Makes the names in a folder survive a power cut.
    pub fn sync_folder(path: &Path) -> io::Result<()> {
        unless_unsupported(fs::File::open(path).and_then(|folder| folder.sync_all()))
    }

    /// Removable disks and network shares refuse modes and folder syncs in all these ways.
    fn unless_unsupported(result: io::Result<()>) -> io::Result<()> {
        use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
        match result.as_ref().map_err(io::Error::kind) {
            Err(Unsupported | InvalidInput | PermissionDenied) => Ok(()),
            _ => result,
        }
    }

    pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
        std::ffi::OsStr::from_bytes(bytes).into()
    }
}

#[cfg(windows)]
mod platform {
    use std::fs::{self, File, Metadata, OpenOptions};
    use std::io;
    use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
    use std::path::{Path, PathBuf};

    pub fn no_hang(options: &mut OpenOptions) -> &mut OpenOptions {
        options
    }

    /// Makes `options` open a link itself, which the caller then sees is no regular file.
    pub fn no_follow(options: &mut OpenOptions) -> &mut OpenOptions {
        const FILE_FLAG_OPEN_REPARSE_POINT: u32 = 0x0020_0000;
        options.custom_flags(FILE_FLAG_OPEN_REPARSE_POINT)
    }

    /// Stable Rust has no file index on Windows.
    pub fn same_file(a: &Metadata, b: &Metadata) -> bool {
        let marks = |file: &Metadata| (file.creation_time(), file.last_write_time(), file.len());
        marks(a) == marks(b)
    }

    // Access lists, inherited from the folder, take the place of owners and modes.

    pub fn is_ours(_: &Metadata) -> bool {
        true
    }

    pub fn is_roots(_: &Metadata) -> bool {
        false
    }

    pub fn take_after(_: &File, _: &Metadata) -> io::Result<()> {
        Ok(())
    }

    pub fn open_file_limit() -> u64 {
        u64::MAX
    }

    pub fn has_other_names(_: &Metadata) -> bool {
        false
    }

    pub fn others_can_write(_: &Metadata) -> bool {
        false
    }

    pub fn create_private_folders(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub fn has_program_mode(_: &Metadata) -> bool {
        true
    }

    pub fn set_program_mode(_: &File) -> io::Result<()> {
        Ok(())
    }

    /// Windows cannot sync a folder; NTFS journals renames.
    pub fn sync_folder(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).into_owned().into()
    }
}

#[cfg(target_os = "linux")]
mod file_systems {
    use std::fs::File;
    use std::io;

    use rustix::fs::OFlags;

    /// ext4, XFS, Btrfs, F2FS and overlayfs, by the numbers in `statfs(2)`.
    const LOCAL: [u32; 5] = [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x794c_7630];
    /// tmpfs and ramfs.
    const MEMORY: [u32; 2] = [0x0102_1994, 0x8584_58f6];

    fn is_on(systems: &[u32], file: &File) -> bool {
        rustix::fs::fstatfs(file).is_ok_and(|found| systems.contains(&(found.f_type as u32)))
    }

    /// A network file system takes direct writes too, but then waits for the server after each.
    pub fn suits_direct_writes(file: &File) -> bool {
        is_on(&LOCAL, file)
    }

    pub fn is_in_memory(file: &File) -> bool {
        is_on(&MEMORY, file)
    }

    /// Makes writes bypass the page cache, or use it again. Fails where that is not possible.
    pub fn set_direct(file: &File, direct: bool) -> io::Result<()> {
        Ok(rustix::fs::fcntl_setfl(file, if direct { OFlags::DIRECT } else { OFlags::empty() })?)
    }

    /// Reads from `offset` without waiting for a disk, and fails where it would have to.
    pub fn in_page_cache(file: &File, offset: u64) -> impl io::Read {
        Cached(file, offset)
    }

    struct Cached<'a>(&'a File, u64);

    impl io::Read for Cached<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let buffers = &mut [io::IoSliceMut::new(buffer)];
            let length =
                rustix::io::preadv2(self.0, buffers, self.1, rustix::io::ReadWriteFlags::NOWAIT)?;
            self.1 += length as u64;
            Ok(length)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod file_systems {
    use std::fs::File;
    use std::io;

    pub fn suits_direct_writes(_: &File) -> bool {
        false
    }

    pub fn is_in_memory(_: &File) -> bool {
        false
    }

    pub fn set_direct(_: &File, _: bool) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn in_page_cache(_: &File, _: u64) -> impl io::Read {
        io::empty()
    }
}
