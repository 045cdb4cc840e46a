//! The checksum files that companions publish beside their downloads.

use std::collections::BTreeSet;
use std::path::Path;

use super::{DigestSource, Digests};
use crate::catalog::artifact::UPSTREAM_COMPANIONS;
use crate::catalog::{Artifact, Slot, document, sums};
use crate::cause::{Cause, Result};
use crate::concurrent::each;
use crate::hash::Algorithm;
use crate::layout::file_name;
use crate::location::Location;

use crate::transfer::{Client, Fault};

const AT_ONCE: usize = 8;

/// Where they are read.
pub(super) fn base(digests: &Digests) -> Result<Location> {
    match (&digests.companions, &digests.source, &digests.upstream) {
        (Some(named), ..) => Ok(named.clone()),
        (None, DigestSource::Upstream, None) => Ok(UPSTREAM_COMPANIONS.parse()?),
        _ => Err(Cause::NoCompanionDigests),
    }
}

/// What is published for each slot. A file that serves several is read once.
pub(super) async fn read(
    base: &Result<Location>,
    slots: BTreeSet<Slot>,
    client: &Client,
) -> Vec<(Slot, Result<Option<Artifact>>)> {
    let file_of = |(of, platform): &Slot| {
        let download = of.file_name(platform).map(|name| name.to_string()).unwrap_or_default();
        format!("{}/{}", of.folder(), of.companion.checksum_file(&download).0)
    };
    let (files, slots): (BTreeSet<_>, _) = (slots.iter().map(file_of).collect(), &slots);
    let read = each(AT_ONCE, Vec::from_iter(files), |file| async move {
        let found = async {
            let location = base.clone()?.join(&file);
            Ok(get(&location, client).await?.map(|bytes| (bytes, location.to_string())))
        };
        let found: Result<_> = found.await;
        let published = |slot| match &found {
            Ok(Some((bytes, name))) => find(slot, bytes, name),
            Ok(None) => Ok(None),
            Err(cause) => Err(cause.clone()),
        };
        let served = slots.iter().filter(|slot| file_of(slot) == file);
        served.map(|slot| (slot.clone(), published(slot))).collect::<Vec<_>>()
    });
    read.await.into_iter().flatten().collect()
}

async fn get(location: &Location, client: &Client) -> Result<Option<Vec<u8>>> {
    let failed = |address, source| Cause::CompanionDigests { address, source };
    match document::read(location, client, failed).await {
        Err(Cause::NoSuchFile(_)) => Ok(None),
        Err(cause) if cause.fault().is_some_and(Fault::is_not_found) => Ok(None),
        read => read.map(Some),
    }
}

/// Some files name the download by its path on the machine that built it.
fn find((of, platform): &Slot, bytes: &[u8], name: &str) -> Result<Option<Artifact>> {
    let download = of.file_name(platform)?;
    // Bare hex speaks only for the file that it is named after.
    let is_its_own = of.companion.checksum_file(download.as_str()).0.contains(download.as_str());
    let subject = Path::new(if is_its_own { download.as_str() } else { "" });
    let mut lines = sums::parse_or_bare(bytes, name, subject)?;
    if lines.is_empty() {
        return Err(Cause::NothingListed { name: name.to_owned(), is_empty: true });
    }
    lines.retain(|sum| {
        file_name(&sum.path).trim_end() == download.as_str()
            && sum.digest.algorithm() == Algorithm::Sha256
    });

    let Some(line) = lines.first() else { return Ok(None) };
    if let Some(other) = lines.iter().find(|other| other.digest != line.digest) {
        let [first, second] = [line, other].map(|sum| format!("{} ({})", sum.digest, sum.origin));
        return Err(Cause::TwoDigests { file: format!("{download} of {of}"), first, second });
    }
    let artifact = Artifact::of_companion(of, platform, line.digest, line.origin.clone())?;
    artifact.refuse_if_empty().map(|()| Some(artifact))
}
