//! What a mirror's lock is to say after a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::catalog::lock::{Lock, Request};
use crate::catalog::{Artifact, Catalog, Choice, Filter, Release};
use crate::cause::Result;
use crate::release::{ArtifactName, Selector, Version};

/// The pins that are `kept`, the published files among those `on_disk`, and what is `wanted`.
///
/// What `named` leaves open is taken from the requests of `kept` and `leaving`. With no `leaving`
/// at all, as when a whole lock is mirrored, it stays open.
pub fn next_lock(
    catalog: &Catalog,
    kept: &Lock,
    leaving: Option<&Lock>,
    on_disk: &BTreeMap<Version, Vec<ArtifactName>>,
    wanted: &[Arc<Release>],
    named: &Filter,
) -> Result<Lock> {
    // The mirror's own pins prove nothing, so each makes way for the published one.
    let mut lock = kept.clone();
    for pin in kept.downloads() {
        let published = catalog.published(pin)?;
        // A checksum file says nothing of the binaries inside.
        let is_as_good = pin.companion.is_some() && !catalog.is_lock;
        if let Some(published) = published.filter(|_| !is_as_good) {
            lock.insert(published);
        }
    }
    // Tarballs that are there without a pin, as after the lock was deleted, stay part of it.
    for (version, names) in on_disk {
        let Some(release) = catalog.release(version)? else { continue };
        let found: Vec<_> = names.iter().filter_map(|name| release.get(name)).cloned().collect();
        add_exactly(&mut lock, version, &found);
    }
    let mut wanted = wanted.to_vec();
    if wanted.is_empty() && !named.is_open() {
        for version in lock.releases() {
            wanted.extend(catalog.release(&version)?);
        }
    }

    let requests = leaving.iter().flat_map(|leaving| lock.requests.iter().chain(&leaving.requests));
    let usual: BTreeSet<_> = requests.map(Request::filter).collect();
    for release in &wanted {
        for (filter, artifacts) in choose(release, named, &usual)? {
            // All of a lock file is not all of a release, and must not become the usual choice.
            // Taking over its requests gives the copy of a mirror the same lock.
            for asked in catalog.requests_for(&release.version).filter(|_| filter.is_open()) {
                let covered =
                    artifacts.iter().filter(|artifact| asked.covers(artifact)).cloned().collect();
                add(&mut lock, &release.version, &asked.filter(), covered);
            }
            if catalog.is_lock {
                add_exactly(&mut lock, &release.version, &artifacts)
            } else {
                add(&mut lock, &release.version, &filter, artifacts)
            }
        }
    }
    Ok(lock)
}

/// Adds the companions and images that a lock file source pins, but no image of a release that
/// `is_left_out`.
///
/// They follow the platforms that are `named` or, if the mirror has left out any of the tarballs
/// of the `wanted` releases, those that it has.
pub fn add_extras(
    lock: &mut Lock,
    catalog: &Catalog,
    wanted: &[Arc<Release>],
    named: &Filter,
    is_left_out: impl Fn(&Version) -> bool,
) {
    let is_narrower = wanted
        .iter()
        .flat_map(|release| release.artifacts())
        .any(|tarball| lock.get(tarball).is_none());
    let held = || Choice::Only(lock.artifacts().filter_map(|pin| pin.platform.clone()).collect());
    let platforms = named.platforms.clone().or_else(|| is_narrower.then(held));
    for pin in catalog.pinned_images().filter(|pin| !pin.release.as_ref().is_some_and(&is_left_out))
    {
        if let Some(pin) = pin.narrowed(platforms.as_ref()) {
            lock.insert_image(pin);
        }
    }
    let filter = Filter { kinds: None, platforms };
    for pin in catalog.pinned_companions().filter(|pin| filter.allows(pin)) {
        lock.insert(pin.clone());
    }
}

/// Adds a request for each kind, so that none asks for more than `artifacts`.
fn add_exactly(lock: &mut Lock, release: &Version, artifacts: &[Artifact]) {
    for kind in
        artifacts.iter().map(|artifact| artifact.kind).collect::<BTreeSet<_>>().into_iter().rev()
    {
        let of_kind: Vec<_> =
            artifacts.iter().filter(|artifact| artifact.kind == kind).cloned().collect();
        let platforms: BTreeSet<_> = of_kind.iter().filter_map(|a| a.platform.clone()).collect();
        let platforms = (!platforms.is_empty()).then_some(Choice::Only(platforms));
        add(lock, release, &Filter { kinds: kind.map(Choice::one), platforms }, of_kind);
    }
}

/// What was `named` must match. What is only `usual` need not, in every release.
fn choose(
    release: &Release,
    named: &Filter,
    usual: &BTreeSet<Filter>,
) -> Result<Vec<(Filter, Vec<Artifact>)>> {
    let all_named = named.select([release])?;
    let filters: BTreeSet<_> = usual.iter().map(|usual| named.or(usual.clone())).collect();
    let Some(first) = filters.first().cloned() else { return Ok(vec![(named.clone(), all_named)]) };
    let pick = |filter: Filter| {
        let artifacts: Vec<_> = all_named.iter().filter(|a| filter.allows(a)).cloned().collect();
        (filter, artifacts)
    };
    let chosen: Vec<_> = filters.into_iter().map(pick).collect();
    let together: Vec<_> = chosen.iter().flat_map(|(_, artifacts)| artifacts).collect();
    if named.lack(&together).is_some() {
        first.select([release])?;
    }
    Ok(chosen)
}

/// A request is recorded only if it adds something, so that a second run leaves the lock as it is.
fn add(lock: &mut Lock, release: &Version, filter: &Filter, mut artifacts: Vec<Artifact>) {
    artifacts.retain(|artifact| lock.get(artifact).is_none());
    if !artifacts.is_empty() {
        lock.requests.insert(Request::new(
            Selector::Exact(release.clone()),
            release.clone(),
            filter,
        ));
    }
    for artifact in artifacts {
        lock.insert(artifact);
    }
}
