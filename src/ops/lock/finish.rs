//! How every change to a lock file begins and ends.

use std::path::Path;

use super::tarballs::{Unpinned, name_signer, with_signatures};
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

/// What decides which tarballs must be downloaded.
pub(super) struct Derive {
    /// Pins of binaries may have been lost.
    pub may_have_gaps: bool,
    /// Companions' binaries are pinned, whatever the rest of the lock says.
    pub of_companions: bool,
    /// The lock as it was. Its pins were held to its demand for signatures when they were made.
    pub before: Lock,
}

impl Kubesum {
    pub(super) fn warn_of_unrequested(&self, lock: &Lock) {
        for pin in lock.unrequested() {
            self.warn(format!(
                "no request asks for {pin}; it stays pinned until its release is removed"
            ));
        }
    }

    pub(super) fn demands_signatures(&self, lock: &Lock) -> bool {
        self.digests.signatures || !lock.signed().is_empty()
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
        // A release that joins a signed lock must not weaken it.
        if self.demands_signatures(&derive.before) {
            lock = with_signatures(lock)?;
            if lock.signed().is_empty() {
                self.warn(
                    "a lock without releases records no demand for signatures; make it again with \
                     the next release",
                );
            }
        }
        let is_unproven = |pin: &Artifact| {
            pin.needs_signature() && derive.before.get(pin).is_none_or(|old| !old.needs_signature())
        };
        let unproven = lock.artifacts().filter(|pin| is_unproven(pin)).cloned().collect();
        let is_asked = |pin: &Artifact| {
            lock.wants_binaries(pin)
                || (derive.of_companions && pin.companion.is_some() && pin.has_members())
        };
        // Pins of binaries inherit the signature, so they must be shown to be from that tarball.
        let tarballs = lock.downloads().filter(|pin| {
            if pin.binaries.is_empty() {
                is_asked(pin)
            } else {
                is_unproven(pin) || (derive.may_have_gaps && is_asked(pin))
            }
        });
        let tarballs = tarballs.cloned().collect();
        report.entries.extend(
            self.read_tarballs(sources, &mut lock, tarballs, unproven, Unpinned::Pin).await,
        );
        let mut report = conclude(report, "pin")?;

        name_signer(&mut report, &lock);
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
