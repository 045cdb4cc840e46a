//! Finding out what files are, where neither the request nor the path tells.

use std::path::PathBuf;

use crate::catalog::Sources;
use crate::cause::Result;
use crate::concurrent::{blocking, cores, each};
use crate::judge::{Observations, Place};
use crate::plan::{Audit, Plan, Scope};
use crate::release::{Platform, binary};
use crate::report::{Entry, Reason};
use crate::survey::{Claims, Survey};
use crate::work::Worker;

/// The plan for an audit, with what had to be observed to make it.
///
/// The digests that the paths call for are read first. Files that no path explains are then
/// hashed, and searched for in a second step.
pub(super) async fn plan(
    sources: &mut Sources,
    worker: &Worker<'_>,
    survey: &mut Survey,
    scope: &Scope,
) -> (Plan, Observations) {
    let hash = |files: Vec<_>| {
        worker.hash_all(
            files.into_iter().map(|(path, algorithms)| (path, Place::Flat, algorithms)).collect(),
        )
    };
    survey.heed_companions(sources.catalog());
    sources.prepare(Audit::releases(survey)).await;
    // Users keep copies of GitHub's files in a mirror too, which are no reason to ask GitHub.
    sources.prepare_companions(survey.companions(sources.has_own_checksums)).await;
    let (audit, mut loaded) = (Audit::new(sources.catalog(), survey, scope), Ok(()));
    // A given source may publish names of any shape.
    if !audit.nameless().is_empty()
        || (!sources.catalog().is_upstream && audit.has_unclaimed_files())
    {
        loaded = sources.load_for_search().await;
    }
    let mut seen = hash(Audit::new(sources.catalog(), survey, scope).nameless()).await;
    let searched: Result<String> = match loaded {
        Ok(()) if Audit::new(sources.catalog(), survey, scope).needs_search(&seen) => {
            sources.widen_search().await
        }
        loaded => loaded.map(|()| sources.catalog().name.clone()),
    };

    let audit = Audit::new(sources.catalog(), survey, scope);
    let mut plan = audit.plan_tarballs(&seen, &searched);
    let binaries = hash(audit.bare(&plan)).await;
    let is_pinned = |path: &&PathBuf| {
        binaries[*path].fingerprint().is_some_and(|found| {
            let catalog = sources.catalog();
            catalog.binaries_with(found).next().is_some()
                || catalog.companions_binary_with(found).is_some()
        })
    };
    let unknown = binaries.keys().filter(|path| !is_pinned(path)).cloned().collect();
    let claims =
        each(cores(), unknown, |path: PathBuf| blocking(move || (path.clone(), Claims::of(&path))));
    survey.claims.extend(claims.await);
    seen.extend(binaries);
    let claimed = Audit::new(sources.catalog(), survey, scope).claimed_releases();
    sources.prepare(claimed).await;
    Audit::new(sources.catalog(), survey, scope).add_binaries(&mut plan, &seen);
    (plan, seen)
}

/// Says of a binary that differs what it claims to be, and whether it really is that.
pub(super) async fn explain(
    sources: &mut Sources,
    worker: &Worker<'_>,
    survey: &Survey,
    entry: &mut Entry,
) {
    let Some((path, claims)) =
        entry.path.as_ref().and_then(|path| survey.claims.get_key_value(path))
    else {
        return;
    };
    if !matches!(entry.reason(), Some(Reason::OtherBuild)) || entry.companion.is_some() {
        return;
    }
    let release = claims.release().or(entry.release.clone());
    let platform = claims.platform.clone().or(entry.platform.clone());
    let Some((release, platform)) = release.zip(platform) else { return };
    let program = claims.program.unwrap_or(&entry.name).to_owned();
    let is_same = |platform: &Platform| {
        (Some(&release), Some(platform)) == (entry.release.as_ref(), entry.platform.as_ref())
            && (entry.name.starts_with(&program) || binary::smallest_kind(&entry.name).is_none())
    };
    if is_same(&platform) {
        let note = format!(
            "it claims to be {claims}, and is not upstream's build; a vendor's build differs in \
             this way too"
        );
        return entry.notes.extend(claims.version.is_some().then_some(note));
    }

    let published = sources
        .lookup(&release)
        .await
        .ok()
        .flatten()
        .zip(binary::file_name(&program, &platform).ok());
    let plan = published.and_then(|(published, name)| {
        Plan::binaries(&published, &platform, [(name, path.clone())], Place::Flat).ok()
    });
    let (mut plan, mut seen) = (plan.unwrap_or_default(), Observations::new());
    worker.carry_out(&mut plan, &mut seen).await;
    if plan.verdict(path, &seen).is_some_and(|verdict| verdict.is_verified()) {
        entry.explain(
            Reason::OtherFile,
            format!("it is really {program} of {release} for {platform}"),
        );
    } else {
        entry.notes.push(format!("it claims to be {claims}, which no published digest confirms"));
    }
}
