//! How every change to a lock file begins and ends.

use std::path::Path;

use super::binaries::Unpinned;
use crate::catalog::lock::Lock;
use crate::catalog::{Artifact, Sources};
use crate::cause::{self, Cause};
use crate::concurrent::blocking;
use crate::error::{Result, conclude};
use crate::ops::Kubesum;
use crate::ops::lock_file::LockFile;
use crate::report::Report;
use crate::store;
use crate::text::count;

/// Which binaries are derived, besides those of tarballs that are asked for and have none.
pub(super) struct Derive {
    /// Some may have been lost.
    pub may_have_gaps: bool,
    /// Whatever the rest of the lock says.
    pub of_companions: bool,
}

impl Kubesum {
    pub(super) fn warn_of_unrequested(&self, lock: &Lock) {
        for pin in lock.unrequested() {
            self.warn(format!(
                "no request asks for {pin}; it stays pinned until its release is removed"
            ));
        }
    }

    /// A link to a lock file stays a link.
    pub(super) async fn claim_lock(&self, path: &Path) -> cause::Result<LockFile> {
        let path = path.to_owned();
        let path = blocking(move || {
            if path == Path::new("-") {
                return Err(Cause::LockToStream);
            }
            store::create_folder(store::folder_of(&path))?;
            Ok(if path.is_symlink() { path.canonicalize().unwrap_or(path) } else { path })
        });
        LockFile::claim(&self.checker, path.await?).await
    }

    /// Pins the binaries that are wanted, and writes the file if nothing has failed.
    pub(super) async fn finish_lock(
        &self,
        sources: &mut Sources,
        file: LockFile,
        mut lock: Lock,
        report: Report,
        derive: Derive,
    ) -> Result<Report> {
        let mut report = conclude(report, "pin")?;
        let is_asked = |pin: &Artifact| {
            lock.wants_binaries(pin)
                || (derive.of_companions && pin.companion.is_some() && pin.has_members())
        };
        let tarballs = lock
            .downloads()
            .filter(|pin| is_asked(pin) && (derive.may_have_gaps || pin.binaries.is_empty()));
        let tarballs = tarballs.cloned().collect();
        report
            .entries
            .extend(self.derive_binaries(sources, &mut lock, tarballs, Unpinned::Pin).await);
        let mut report = conclude(report, "pin")?;

        self.warn_of_unrequested(&lock);
        report.changed = file.write(&lock).await?;
        let verb = if report.changed { "now holds" } else { "is unchanged, with" };
        report.notes.push(format!(
            "{} {verb} {}",
            file.path.display(),
            count(lock.pin_count(), "pin")
        ));
        Ok(report)
    }
}
