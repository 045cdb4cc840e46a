//! Which files have signatures beside them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Plan, Unpacking};
use crate::catalog::Artifact;
use crate::judge::{Content, Expected};
use crate::store::folder_of;

impl Plan {
    pub fn signed_tarballs(&self) -> impl Iterator<Item = (&PathBuf, &Expected, &Artifact)> {
        self.files.iter().filter_map(|(path, expected)| match &expected.content {
            Content::Download(tarball) if tarball.needs_signature() => {
                Some((path, expected, &**tarball))
            }
            _ => None,
        })
    }

    /// Those whose binaries have signatures too, as in a mirror. Each comes with what such a file
    /// is.
    pub fn signed_families(&self) -> Vec<(Unpacking, Expected)> {
        let files = self
            .signed_tarballs()
            .map(|(path, expected, _)| (folder_of(path), expected.signature_file()));
        let folders: BTreeMap<_, _> = files.filter(|(_, file)| file.due.is_some()).collect();
        let families = folders.into_iter().flat_map(|(folder, file)| {
            self.families(folder, None, None).into_iter().map(move |family| (family, file.clone()))
        });
        families.collect()
    }
}
