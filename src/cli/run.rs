//! From a parsed command to the library call that does it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::CommandFactory;
use kubesum::{
    Absent, Artifact, Gates, Kubesum, LockOptions, MirrorOptions, Options, Platform, PushOptions,
    Report,
};

use crate::args::{self, CacheAction, Cli, Command, Format, Invocation};
use crate::outcome::{Failure, Output, Result};
use crate::serve::serve;
use crate::settings::{DownloadArgs, Removable, SourceArgs, is_typed, variable};
use crate::terminal::Terminal;
use crate::text::Streamed;

/// `stop` is for a server. Any other command ends when it is dropped.
pub async fn run(
    invocation: &Invocation,
    terminal: Arc<Terminal>,
    stop: impl Future<Output = ()>,
) -> Result<Output> {
    let Invocation { command, matches, .. } = invocation;
    let mut options = Options::default();
    options.reporter = Some(terminal.clone());
    options.backend = variable("KUBESUM_HASH").map_or(Ok(options.backend), |name| name.parse())?;
    if let Command::Mirror(args::Mirror { since, .. })
    | Command::Verify(args::Verify { since, .. }) = command
    {
        options.digests.since.clone_from(since);
    }
    let with = |source: &SourceArgs, download: Option<&DownloadArgs>| {
        let mut options = options.clone();
        source.apply(&mut options, matches)?;
        source.apply_lock(&mut options)?;
        download.map_or(Ok(()), |download| download.apply(&mut options, matches))?;
        Ok::<_, Failure>(Kubesum::new(options)?)
    };

    let report = match command {
        Command::Releases(args) => {
            let versions = with(&args.source, None)?.releases(&args.series, args.pre).await?;
            return Ok(Output::Releases(versions));
        }
        Command::List(args) => return list(&with(&args.source, None)?, args).await,
        Command::Fetch(args) => {
            let kubesum = with(&args.source, Some(&args.download))?;
            kubesum.fetch(args.release.as_ref(), &args.filter.filter()?, &args.output).await?
        }
        Command::Verify(args @ args::Verify { sums: Some(list), .. }) => {
            verify_sums(options, list, args, invocation, &terminal).await?
        }
        Command::Verify(args) => verify(&with(&args.source, Some(&args.download))?, args).await?,
        Command::Install(args) => install(&with(&args.source, Some(&args.download))?, args).await?,
        Command::Lock(args) => {
            args.source.apply(&mut options, matches)?;
            args.download.apply(&mut options, matches)?;
            lock(&Kubesum::new(options)?, args).await?
        }
        Command::Mirror(args) => mirror(&with(&args.source, Some(&args.download))?, args).await?,
        Command::Push(args) => push(&with(&args.source, None)?, args).await?,
        Command::Serve(args) => return serve(args, terminal, stop).await,
        Command::Cache(args) => {
            args.cache.apply(&mut options);
            return cache(&Kubesum::new(options)?, args.action).await;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "kubesum", &mut script);
            return Ok(Output::Text(String::from_utf8_lossy(&script).into_owned()));
        }
        Command::Man { output } => return man(output),
    };
    Ok(Output::Report(report))
}

async fn verify(kubesum: &Kubesum, args: &args::Verify) -> Result<Report> {
    let (release, filter) = (args.release.as_ref(), args.filter.filter()?);
    if args.installed {
        Ok(kubesum.verify_installed(&folders_to_search(&args.paths)?, release, &filter).await?)
    } else {
        Ok(kubesum.verify(&args.paths, release, &filter).await?)
    }
}

async fn verify_sums(
    options: Options,
    list: &Path,
    args: &args::Verify,
    invocation: &Invocation,
    terminal: &Terminal,
) -> Result<Report> {
    let idle = ["changelog", "lock", "from", "refresh", "signatures"];
    if let Some(flag) = idle.iter().find(|flag| is_typed(flag, &invocation.matches)) {
        let message = format!("--{flag} has no effect with --sums: the list is the source");
        return Err(Failure::usage(message));
    }
    let absent = if args.ignore_missing { Absent::Ignore } else { Absent::Fail };
    let kubesum = Kubesum::new(options)?;
    if invocation.command.format() != Format::Text {
        return Ok(kubesum.verify_sums(list, absent).await?);
    }
    let mut lines = Streamed::new(terminal, invocation.shown());
    let report = kubesum.stream_sums(list, absent, |entry| lines.keeps(entry)).await;
    let printed = lines.finish();
    let report = report?;
    printed.map(|()| report)
}

/// PATH often names folders that do not exist, but one that was typed is meant.
fn folders_to_search(named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if let Some(path) =
        named.iter().find(|path| path.is_file() || path.try_exists().is_ok_and(|exists| !exists))
    {
        return Err(Failure::usage(format!(
            "{} is no folder, and --installed takes folders",
            path.display()
        )));
    }
    let on_path = || std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    Ok(if named.is_empty() { on_path() } else { named.to_vec() })
}

async fn list(kubesum: &Kubesum, args: &args::List) -> Result<Output> {
    match (args.images, args.format) {
        (_, Format::Sums) if args.cves => Err(Failure::usage("CVEs have no digests")),
        _ if args.cves => Ok(Output::Report(kubesum.cves(&args.releases).await?)),
        (true, Format::Sums) => Err(Failure::usage("images are no files, and have no sums list")),
        (true, _) if args.source.lock.is_some() => {
            Ok(Output::PinnedImages(kubesum.pinned_images(&args.releases).await?))
        }
        (true, _) => Ok(Output::Images(kubesum.images(&args.releases).await?)),
        (false, format) => {
            let artifacts = kubesum.list(&args.releases, &args.filter.filter()?).await?;
            if format == Format::Sums {
                sums(&artifacts).map(Output::Text)
            } else {
                Ok(Output::Artifacts(artifacts))
            }
        }
    }
}

/// Releases share their file names, so with several, each name gets its release's folder.
fn sums(artifacts: &[Artifact]) -> Result<String> {
    if artifacts.windows(2).any(|pair| pair[0].digest.algorithm() != pair[1].digest.algorithm()) {
        return Err(Failure::usage("one sums list cannot hold both SHA-512 and SHA-256 digests")
            .with_hint("name the releases, which leaves companions out, and list those before v1.12 separately"));
    }
    let releases: BTreeSet<_> = artifacts.iter().map(|artifact| &artifact.release).collect();
    let line = |Artifact { release, name, digest, .. }: &Artifact| match releases.len() {
        1 => format!("{digest}  {name}\n"),
        _ => format!("{digest}  {release}/{name}\n"),
    };
    Ok(artifacts.iter().map(line).collect())
}

async fn install(kubesum: &Kubesum, args: &args::Install) -> Result<Report> {
    let platform = args.platform.clone().unwrap_or_else(Platform::host);
    let args::Install { release, binaries, output, .. } = args;
    if args.dry_run {
        Ok(kubesum.preview_install(release, binaries, &platform, output).await?)
    } else {
        Ok(kubesum.install(release, binaries, &platform, output).await?)
    }
}

async fn lock(kubesum: &Kubesum, args: &args::Lock) -> Result<Report> {
    let path = args.source.lock.as_deref().unwrap_or(Path::new("kubesum.lock"));
    if args.check {
        let mut gates = Gates::default();
        gates.outdated = args.deny_outdated;
        gates.cves = args.deny_cves;
        gates.unsupported = args.deny_unsupported;
        Ok(kubesum.gate_lock(path, gates).await?)
    } else if args.report.format == Format::Junit {
        Err(Failure::usage("`lock` takes --format junit only with --check"))
    } else if args.update {
        Ok(kubesum.update_lock(path).await?)
    } else {
        let mut options = LockOptions::default();
        options.releases.clone_from(&args.releases);
        (options.remove, options.remove_companions, options.remove_images) =
            Removable::sorted(&args.remove);
        options.filter = args.filter.filter()?;
        options.binaries = args.binaries;
        options.images = args.images;
        options.extra_images.clone_from(&args.image);
        options.companions.clone_from(&args.with);
        let is_for_extras =
            args.image.len() + args.with.len() > 0 && options.filter.kinds.is_none();
        if options.releases.is_empty() && options.filter != Default::default() && !is_for_extras {
            return Err(Failure::usage(
                "--kind and --platform choose what to add, and no release is named",
            ));
        }
        Ok(kubesum.edit_lock(path, &options).await?)
    }
}

async fn mirror(kubesum: &Kubesum, args: &args::Mirror) -> Result<Report> {
    let mut options = MirrorOptions::default();
    options.releases.clone_from(&args.releases);
    options.filter = args.filter.filter()?;
    options.no_binaries = args.no_binaries;
    (options.remove, options.remove_companions, options.remove_images) =
        Removable::sorted(&args.remove);
    options.dry_run = args.dry_run;
    Ok(kubesum.mirror(&args.output, &options).await?)
}

async fn push(kubesum: &Kubesum, args: &args::Push) -> Result<Report> {
    let scheme = if args.target.contains("://") { "" } else { "https://" };
    let target = format!("{scheme}{}", args.target).parse()?;
    let mut options = PushOptions::default();
    options.dry_run = args.dry_run;
    Ok(kubesum.push(&args.mirror, &target, &options).await?)
}

async fn cache(kubesum: &Kubesum, action: CacheAction) -> Result<Output> {
    match (action, kubesum.cache_folder()) {
        (CacheAction::Clean, _) => Ok(Output::Report(kubesum.clean_cache().await?)),
        (CacheAction::Dir, Some(folder)) => Ok(Output::Folder(folder.to_owned())),
        (CacheAction::Dir, None) => {
            Err(Failure::usage("there is no cache, because this user has no home folder here")
                .with_hint("set KUBESUM_CACHE_DIR to have one"))
        }
    }
}

fn man(folder: &Path) -> Result<Output> {
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.map(|()| Output::Folder(folder.to_owned())).map_err(|cause| {
        Failure::unavailable(format!("cannot write in {}: {cause}", folder.display()))
    })
}
