//! The pins of companions, from their checksum files.

use std::collections::BTreeSet;

use crate::catalog::lock::Lock;
use crate::catalog::{Artifact, Choice, Slot, Sources};
use crate::cause::{Cause, Result};
use crate::ops::lock_file::{compare, newly_pinned};
use crate::release::{CompanionVersion, Platform};
use crate::report::Entry;

/// Those that Kubernetes has nodes for.
const USUAL_ARCHITECTURES: [&str; 4] = ["amd64", "arm64", "ppc64le", "s390x"];

/// The platforms to pin companions for.
#[derive(Default)]
pub(super) struct Platforms {
    /// Someone has named these, so a companion must be published for them.
    required: BTreeSet<Platform>,
    /// `all` includes some that only kubectl is built for.
    optional: BTreeSet<Platform>,
}

impl Platforms {
    pub fn of(lock: &Lock, named: Option<&Choice<Platform>>) -> Self {
        let choices = || lock.requests.iter().map(|request| &request.platform).chain(named);
        let required =
            choices().flat_map(Choice::named).filter(|platform| platform.os() == "linux");
        let mut optional = lock.linux_platforms();
        if named == Some(&Choice::All)
            || (choices().next().is_none() && lock.companions().next().is_none())
        {
            optional.extend(
                USUAL_ARCHITECTURES.iter().filter_map(|arch| Platform::from_words("linux", arch)),
            );
        }
        Self { required: required.cloned().collect(), optional }
    }

    /// Just those that `old` does not have.
    pub fn gained_since(&self, old: &Self) -> Self {
        let gained = |all: &BTreeSet<Platform>| {
            all.iter().filter(|one| !old.all().any(|had| had == *one)).cloned().collect()
        };
        Self { required: gained(&self.required), optional: gained(&self.optional) }
    }

    fn all(&self) -> impl Iterator<Item = &Platform> {
        self.required.union(&self.optional)
    }

    /// For each of them that a companion in `lock` has no pin for.
    fn gaps_in(&self, lock: &Lock) -> BTreeSet<Slot> {
        let slots = lock
            .companion_versions()
            .into_iter()
            .flat_map(|of| self.all().map(move |platform| (of.clone(), platform.clone())));
        slots.filter(|slot| !lock.companions.contains_key(slot)).collect()
    }
}

/// Pins `named` in place of its other versions, and for their platforms too.
pub(super) async fn pin(
    sources: &mut Sources,
    lock: &mut Lock,
    named: &CompanionVersion,
    platforms: &Platforms,
) -> Result<Vec<Entry>> {
    let is_its = |(of, _): &Slot| of.companion == named.companion;
    let mut had: BTreeSet<_> = lock
        .companions
        .keys()
        .filter(|slot| is_its(slot))
        .map(|(_, platform)| platform.clone())
        .collect();
    if had.is_empty() && platforms.all().next().is_none() {
        had.extend(lock.companions.keys().map(|(_, platform)| platform.clone()));
    }
    let slots: BTreeSet<_> =
        platforms.all().chain(&had).map(|platform| (named.clone(), platform.clone())).collect();
    if slots.is_empty() {
        return Err(Cause::NoLinux);
    }
    let published = read(sources, &slots, &platforms.required).await?;
    if published.is_empty() {
        return Err(unpublished(sources, named, slots.into_iter().map(|(_, platform)| platform)));
    }

    lock.companions.retain(|slot, _| !is_its(slot) || slot.0 == *named);
    let mut entries: Vec<_> = lock
        .companions
        .iter()
        .filter(|(slot, _)| is_its(slot))
        .map(|(_, pin)| compare(pin, sources.catalog()))
        .collect();
    entries.extend(add(lock, published));
    Ok(entries)
}

/// Pins every companion for those of `platforms` that it lacks.
pub(super) async fn fill_gaps(
    sources: &mut Sources,
    lock: &mut Lock,
    platforms: &Platforms,
) -> Result<Vec<Entry>> {
    let published = read(sources, &platforms.gaps_in(lock), &platforms.required).await?;
    Ok(add(lock, published))
}

/// Reads the checksums of all pins, and gives what the lock's platforms call for and have none.
pub(super) async fn unpinned(sources: &mut Sources, lock: &Lock) -> Vec<Artifact> {
    let gaps = Platforms::of(lock, None).gaps_in(lock);
    sources.prepare_companions(lock.companions.keys().chain(&gaps).cloned().collect()).await;
    gaps.iter().filter_map(|slot| sources.catalog().companion(slot).ok()?).collect()
}

async fn read(
    sources: &mut Sources,
    slots: &BTreeSet<Slot>,
    required: &BTreeSet<Platform>,
) -> Result<Vec<Artifact>> {
    sources.prepare_companions(slots.clone()).await;
    let mut published = Vec::new();
    for slot @ (of, platform) in slots {
        match sources.catalog().companion(slot)? {
            None if required.contains(platform) => {
                return Err(unpublished(sources, of, [platform.clone()].into_iter()));
            }
            found => published.extend(found),
        }
    }
    Ok(published)
}

fn add(lock: &mut Lock, mut published: Vec<Artifact>) -> Vec<Entry> {
    published.retain(|artifact| lock.get(artifact).is_none());
    let entries = published.iter().map(newly_pinned).collect();
    for artifact in published {
        lock.insert(artifact);
    }
    entries
}

fn unpublished(
    sources: &Sources,
    of: &CompanionVersion,
    platforms: impl Iterator<Item = Platform>,
) -> Cause {
    Cause::UnpublishedCompanion {
        digests: sources.checksums_name(),
        companion: of.clone(),
        platforms: platforms.collect(),
    }
}
