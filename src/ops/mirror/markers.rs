//! The files that tell installers which release is the newest.

use std::collections::BTreeSet;
use std::path::Path;

use super::names_in;
use crate::error::Result;
use crate::ops::layout;
use crate::release::Version;
use crate::store::{self, Sweep};

/// Points the markers at the newest `complete` releases, and says what moved. Blocks.
///
/// A marker that names a `leaving` release moves or goes only if that release really `may_leave`.
pub(super) fn point(
    root: &Path,
    mut complete: BTreeSet<Version>,
    leaving: &BTreeSet<Version>,
    may_leave: bool,
) -> Result<Vec<String>> {
    let folder = root.join(layout::RELEASES);
    if !store::is_plain_folder_within(root, &folder)? {
        return Ok(Vec::new());
    }
    let on_leaving =
        names_in(&folder).into_iter().filter(|name| layout::is_marker(name)).filter_map(|name| {
            let release: Version = layout::read_small(&folder.join(&name)).ok()?.parse().ok()?;
            leaving.contains(&release).then_some((name, release))
        });
    let mut on_leaving: Vec<_> = on_leaving.collect();
    if !may_leave {
        complete.extend(on_leaving.drain(..).map(|(_, release)| release));
    }

    let (markers, mut moved) = (layout::markers(&complete), Vec::new());
    for (name, release) in &markers {
        if store::write_if_different(&folder.join(name), release.to_string().as_bytes())? {
            moved.push(format!("{name} now names {release}"));
        }
    }
    for (name, _) in on_leaving.iter().filter(|(name, _)| !markers.contains_key(name)) {
        store::remove(&folder.join(name))?;
        moved.push(format!("{name} is removed"));
    }
    store::sweep(&folder, Sweep::Alone, layout::is_marker);
    store::sweep(root, Sweep::Alone, |name| name == crate::catalog::lock::FILE_NAME);
    Ok(moved)
}
