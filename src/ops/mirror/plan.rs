//! What a mirror should hold after this run. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::{MirrorOptions, Plan, names_in};
use crate::catalog::lock::{FILE_NAME, Lock, Request};
use crate::catalog::{Artifact, Choice, Filter, Sources, Table};
use crate::concurrent::blocking;
use crate::error::{Error, Result};
use crate::ops::{layout, lock};
use crate::release::{ArtifactName, Selector, Version};
use crate::report::{Entry, Report};
use crate::text::{count, list};

/// The releases that the user asks for, resolved before anything is created.
pub(super) async fn wanted(
    sources: &mut Sources,
    root: &Path,
    options: &MirrorOptions,
) -> Result<Vec<Arc<Table>>> {
    if options.remove.contains(&Selector::Stable) {
        return Err(Error::request("--remove takes a version or a series, not `stable`"));
    }
    let mut tables = sources.resolve_all(&options.releases).await?;
    if let Some(both) = tables.iter().find(|table| options.removes(&table.version)) {
        return Err(Error::request(format!(
            "{} is both asked for and to be removed",
            both.version
        ))
        .with_hint("give --remove the exact versions that should go"));
    }
    if tables.is_empty() && sources.is_lock() {
        tables = sources.all().await?;
        tables.retain(|table| !options.removes(&table.version));
    } else if tables.is_empty()
        && !root.join(FILE_NAME).exists()
        && !root.join(layout::RELEASES).exists()
    {
        return Err(Error::request(format!(
            "no release is named, and {} is no mirror yet",
            root.display()
        ))
        .with_hint("name one, such as v1.36.1, 1.36 or `stable`, or pass --lock FILE"));
    }
    Ok(tables)
}

pub(super) async fn plan(
    sources: &mut Sources,
    root: &Path,
    own: Lock,
    mut wanted: Vec<Arc<Table>>,
    options: &MirrorOptions,
) -> Result<Plan> {
    let owned = root.to_owned();
    let on_disk = blocking(move || files_on_disk(&owned)).await;
    let mut leaving: BTreeSet<_> =
        own.releases().into_iter().chain(on_disk.keys().cloned()).collect();
    leaving.retain(|release| options.removes(release));
    let absent = options.remove.iter().filter(|gone| !leaving.iter().any(|v| gone.covers(v)));
    let mut warnings: Vec<_> = absent
        .map(|gone| format!("the mirror has no {gone} to remove; it has {}", list(own.releases())))
        .collect();
    let (kept, leaving_pins) =
        (part_of(&own, |v| !leaving.contains(v)), part_of(&own, |v| leaving.contains(v)));

    let mut lock = vouched_for(kept, sources).await?;
    for (release, names) in on_disk.iter().filter(|(release, _)| !leaving.contains(release)) {
        // A folder that only holds the user's own files needs no digests.
        if !names.iter().any(|name| name.as_str().ends_with(".tar.gz")) {
            continue;
        }
        match sources.lookup(release).await? {
            Some(table) => adopt(&mut lock, &table, names),
            None => warnings.push(format!(
                "{release} is left unchecked: {} has no digests for it; --remove takes it out",
                sources.name()
            )),
        }
    }
    if wanted.is_empty() && !options.filter.is_open() {
        for release in lock.releases() {
            wanted.extend(sources.lookup(&release).await?);
        }
    }
    let habits: BTreeSet<_> =
        lock.requests.iter().chain(&leaving_pins.requests).map(Request::filter).collect();
    // `--lock` with no release asks for all that is pinned.
    let habits =
        if sources.is_lock() && options.releases.is_empty() { BTreeSet::new() } else { habits };
    for table in &wanted {
        for (filter, artifacts) in choose(table, &options.filter, &habits)? {
            // All of a lock file is not all of a release, and must not become the mirror's habit.
            // Taking over its requests gives the copy of a mirror the same lock.
            for asked in sources.requested(&table.version).into_iter().filter(|_| filter.is_open())
            {
                let covered = artifacts.iter().filter(|a| asked.allows(&a.name)).cloned().collect();
                add(&mut lock, &table.version, &asked, covered);
            }
            let filter = if sources.is_lock() { describing(&artifacts) } else { filter };
            add(&mut lock, &table.version, &filter, artifacts);
        }
    }
    if lock.artifacts().next().is_none() && options.remove.is_empty() {
        return Err(Error::request("there is nothing to mirror").with_hint("name a release"));
    }
    Ok(Plan { lock, leaving, leaving_pins, warnings })
}

impl MirrorOptions {
    fn removes(&self, release: &Version) -> bool {
        self.remove.iter().any(|selector| selector.covers(release))
    }
}

fn part_of(lock: &Lock, belongs: impl Fn(&Version) -> bool) -> Lock {
    let mut part = lock.clone();
    part.requests.retain(|request| belongs(&request.resolved));
    part.retain(|pin| belongs(&pin.release));
    part
}

/// The mirror's own pins prove nothing, so each is compared with the source and replaced by it.
async fn vouched_for(own: Lock, sources: &mut Sources) -> Result<Lock> {
    let mut doubtful = lock::compare(&own, sources).await?;
    doubtful.retain(Entry::is_failure);
    if !doubtful.is_empty() {
        let pins = count(doubtful.len(), "pin");
        return Err(Error::verification(format!(
            "nothing was changed: {} does not confirm {pins} in the mirror's lock",
            sources.name()
        ))
        .with_hint("--remove RELEASE takes a release out of the mirror")
        .with_report(Report::of(doubtful)));
    }
    let mut lock = own.clone();
    for pin in own.artifacts() {
        let table = sources.lookup(&pin.release).await?;
        table.iter().filter_map(|table| table.get(&pin.name)).for_each(|a| lock.insert(a.clone()));
    }
    Ok(lock)
}

/// Tarballs that are there without a pin, as after the lock was deleted, stay part of the mirror.
fn adopt(lock: &mut Lock, table: &Table, names: &[ArtifactName]) {
    let found: Vec<_> = names.iter().filter_map(|name| table.get(name)).cloned().collect();
    add(lock, &table.version, &describing(&found), found);
}

/// The narrowest filter that lets all of `artifacts` pass.
fn describing(artifacts: &[Artifact]) -> Filter {
    let kinds = artifacts.iter().map(|artifact| artifact.name.kind()).collect::<Option<_>>();
    let platforms: BTreeSet<_> = artifacts.iter().filter_map(|a| a.name.platform()).collect();
    Filter {
        kinds: kinds.map(Choice::Only),
        platforms: (!platforms.is_empty()).then_some(Choice::Only(platforms)),
    }
}

/// What was named must match. What is only the mirror's habit need not, in every release.
fn choose(
    table: &Table,
    named: &Filter,
    habits: &BTreeSet<Filter>,
) -> Result<Vec<(Filter, Vec<Artifact>)>> {
    let all_named = named.select([table])?;
    let filters: BTreeSet<_> = habits.iter().map(|habit| named.or(habit.clone())).collect();
    let Some(first) = filters.first().cloned() else { return Ok(vec![(named.clone(), all_named)]) };
    let chosen = filters.into_iter().map(|filter| {
        let artifacts: Vec<_> =
            all_named.iter().filter(|a| filter.allows(&a.name)).cloned().collect();
        (filter, artifacts)
    });
    let chosen: Vec<_> = chosen.collect();
    let together: Vec<_> = chosen.iter().flat_map(|(_, artifacts)| artifacts).collect();
    if named.lack(&together).is_some() {
        first.select([table])?;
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
    artifacts.into_iter().for_each(|artifact| lock.insert(artifact));
}

/// The releases that have a folder, each with the names in it that could be artifacts.
fn files_on_disk(root: &Path) -> BTreeMap<Version, Vec<ArtifactName>> {
    let releases = names_in(&root.join(layout::RELEASES));
    let releases = releases.iter().filter_map(|name| Version::from_tag(name)).map(|release| {
        let names = names_in(&layout::release_folder(root, &release));
        (release, names.iter().filter_map(|name| name.parse().ok()).collect())
    });
    releases.collect()
}
