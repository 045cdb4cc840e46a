//! The Kubernetes binaries of a machine.

use std::path::PathBuf;

use crate::catalog::Filter;
use crate::cause::Cause;
use crate::concurrent::blocking;
use crate::error::Result;
use crate::ops::Kubesum;
use crate::release::Selector;
use crate::report::Report;
use crate::survey::installed_in;
use crate::text::list;

impl Kubesum {
    /// Verifies every file in `folders` that has the name of a Kubernetes binary, or of one of a
    /// companion that the lock file pins, and no other.
    ///
    /// Links are followed, and a folder that does not exist is passed over. Finding no binary is
    /// an error. With pinned binaries as the source, this needs no tarball and no network.
    pub async fn verify_installed(
        &self,
        folders: &[PathBuf],
        release: Option<&Selector>,
        filter: &Filter,
    ) -> Result<Report> {
        let (owned, mut sources) = (folders.to_vec(), self.sources());
        if sources.catalog().is_lock {
            sources.load_for_search().await?;
        }
        let companions: Vec<_> = sources.catalog().pinned_companions().cloned().collect();
        match &blocking(move || installed_in(&owned, &companions)).await[..] {
            [] => {
                Err(Cause::NoneInstalled(list(folders.iter().map(|folder| folder.display())))
                    .into())
            }
            binaries => self.audit(sources, binaries, release, filter).await,
        }
    }
}
