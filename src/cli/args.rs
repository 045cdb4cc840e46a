//! The commands and their flags. Help, completions and man pages all come from here.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{
    ArgGroup, ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum,
};
use kubesum::{CompanionVersion, Level, NamedImage, Platform, Selector, Series};

use crate::brief;
use crate::settings::{CacheArgs, DownloadArgs, FilterArgs, Removable, SourceArgs, path};

/// Download, pin, mirror and verify Kubernetes and what its nodes need
#[derive(Parser)]
#[command(
    name = "kubesum",
    version,
    max_term_width = 100,
    after_help = "\
RELEASE is a version (v1.36.1), a series (1.36, its newest final release) or `stable`.

Exit codes: 0 all verified, 1 verification failed, 2 wrong request, 3 could not be checked.

Examples:
  kubesum fetch 1.36 --kind node -o downloads
  kubesum install stable kubectl -o ~/.local/bin
  kubesum verify downloads"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print only errors and warnings, besides what a command is asked to list
    #[arg(short, long, global = true, help_heading = "Output", display_order = 900)]
    quiet: bool,
    /// Print every request too, and the files that a mirror keeps
    #[arg(
        short,
        long,
        global = true,
        help_heading = "Output",
        display_order = 901,
        conflicts_with = "quiet"
    )]
    verbose: bool,
}

// Defining the flags of all commands would take a tenth of a short run.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show versions, newest first
    #[command(after_help = "Examples:
  kubesum releases
  kubesum releases 1.35 1.36 --pre")]
    Releases(Releases),
    /// Show published files with their digests, images or CVEs
    #[command(after_help = "Examples:
  kubesum list v1.36.1 --kind server
  kubesum list v1.36.1 --format sums > SHA512SUMS
  kubesum list 1.36 --images
  kubesum list v1.36.0 --cves")]
    List(List),
    /// Download tarballs, verifying them as they arrive
    #[command(
        after_help = "By default this is the client for this host; with --lock, all that is pinned.

Examples:
  kubesum fetch stable
  kubesum fetch v1.36.1 --kind server,node --platform linux/arm64 -o downloads
  kubesum fetch --lock kubesum.lock --from https://mirror.example/k8s"
    )]
    Fetch(Fetch),
    /// Check tarballs, binaries, folders and mirrors on disk
    #[command(
        after_help = "What --kind and --platform name must be in the folder. With --lock, all that is pinned must be, and nothing else.

Examples:
  kubesum verify kubernetes-node-linux-amd64.tar.gz
  kubesum verify /usr/local/bin/kubelet
  kubesum verify --installed --lock kubesum.lock --offline
  kubesum verify vendor --lock kubesum.lock --format junit
  kubesum verify --sums SHA512SUMS"
    )]
    Verify(Verify),
    /// Install binaries out of a verified tarball
    #[command(after_help = "Examples:
  kubesum install 1.36.1 kubeadm kubelet kubectl -o /usr/local/bin
  kubesum install stable kubectl --lock kubesum.lock --no-cache -o bin")]
    Install(Install),
    /// Pin digests in a lock file, move the pins, or check them
    #[command(after_help = "A release that is added takes over the choices of one that is removed.

Examples:
  kubesum lock 1.36 --kind client,node --platform linux/amd64 --binaries --images
  kubesum lock --with containerd@2.1.4,runc@1.4.0
  kubesum lock 1.37 --remove 1.36
  kubesum lock --update
  kubesum lock --check --deny-cves")]
    Lock(Lock),
    /// Build or update a mirror that installers can use
    #[command(
        after_help = "Kinds and platforms that are not named are those that the mirror has; for a new one, all.

Examples:
  kubesum mirror 1.35 1.36 --platform linux/amd64 -o mirror
  kubesum mirror 1.37 --remove 1.35 --dry-run -o mirror
  kubesum mirror --lock new.lock --since old.lock -o delta
  kubesum mirror --lock new.lock --from delta --offline -o mirror"
    )]
    Mirror(Mirror),
    /// Serve a mirror's files, and its images as a registry
    #[command(
        after_help = "It prints what to tell kubeadm and containerd, and runs until Ctrl-C or SIGTERM.

Examples:
  kubesum serve mirror
  kubesum serve mirror --listen 0.0.0.0:8443 --tls-cert cert.pem --tls-key key.pem"
    )]
    Serve(Serve),
    /// Copy a mirror's images to a registry
    #[command(after_help = "Logins come from TARGET, Docker's config.json or .netrc.

Examples:
  kubesum push mirror harbor.example/k8s --lock kubesum.lock
  kubesum push mirror http://localhost:5000 --dry-run")]
    Push(Push),
    /// Show or empty the cache
    #[command(after_help = "Examples:
  kubesum cache dir
  kubesum cache clean")]
    Cache(Cache),
    /// Print completions for a shell
    #[command(after_help = "Examples:
  kubesum completions bash > /etc/bash_completion.d/kubesum")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write man pages
    #[command(after_help = "Examples:
  kubesum man -o /usr/local/share/man/man1")]
    Man {
        /// The folder to write to
        #[arg(short, long, value_name = "DIR", value_parser = path())]
        output: PathBuf,
    },
}

#[derive(Args)]
pub struct Releases {
    /// Such as 1.36 [default: all of a given source, or the newest upstream]
    pub series: Vec<Series>,
    /// Include alphas, betas and release candidates
    #[arg(long)]
    pub pre: bool,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    printing: PrintingArgs,
}

#[derive(Args)]
pub struct List {
    /// v1.36.1, 1.36 or stable [default: all of a given source, or the newest series]
    #[arg(value_name = "RELEASE")]
    pub releases: Vec<Selector>,
    /// Show container images, one reference a line; with --lock, each with its digest
    #[arg(long, conflicts_with_all = ["kind", "platform"])]
    pub images: bool,
    /// Show the CVEs that later patches of the series say they fix
    #[arg(long, conflicts_with_all = ["kind", "platform", "images"])]
    pub cves: bool,
    #[command(flatten)]
    pub filter: FilterArgs,
    #[command(flatten)]
    pub source: SourceArgs,
    #[arg(long, default_value = "text", value_parser = formats(&["sums"]), help_heading = "Output", help = FORMAT)]
    pub format: Format,
}

#[derive(Args)]
pub struct Fetch {
    /// v1.36.1, 1.36 or stable; not needed with a lock file of one release
    pub release: Option<Selector>,
    /// The folder to fetch into; it is created
    #[arg(short, long, value_name = "DIR", value_parser = path(), default_value = ".")]
    pub output: PathBuf,
    #[command(flatten)]
    pub filter: FilterArgs,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub download: DownloadArgs,
    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Args)]
pub struct Verify {
    /// Tarballs, bare binaries, folders and mirrors
    #[arg(value_name = "PATH", value_parser = path(), required_unless_present_any = ["sums", "installed"])]
    pub paths: Vec<PathBuf>,
    /// The release they must be from [default: found out]
    #[arg(long)]
    pub release: Option<Selector>,
    /// Check only binaries, in the folders or on PATH
    #[arg(long, conflicts_with_all = ["sums", "kind"])]
    pub installed: bool,
    /// With --lock, expect only what this older lock lacks
    #[arg(long, value_name = "LOCK", value_parser = path(), conflicts_with_all = ["sums", "installed"])]
    pub since: Option<PathBuf>,
    /// Check the files in this SHA-512 or SHA-256 list
    #[arg(long, value_name = "FILE", value_parser = path(), conflicts_with_all = ["paths", "release", "kind", "platform"])]
    pub sums: Option<PathBuf>,
    /// With --sums, pass over files that do not exist
    #[arg(long, requires = "sums", conflicts_with = "paths")]
    pub ignore_missing: bool,
    #[command(flatten)]
    pub filter: FilterArgs,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub download: DownloadArgs,
    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Args)]
pub struct Install {
    /// v1.36.1, 1.36 or stable
    pub release: Selector,
    /// Such as kubeadm and kubelet, or a companion that --lock pins, such as containerd
    #[arg(value_name = "BINARY", required = true, value_delimiter = ',')]
    pub binaries: Vec<String>,
    /// The folder to install into; it is created
    #[arg(short, long, value_name = "DIR", value_parser = path())]
    pub output: PathBuf,
    /// One platform, such as linux/arm64 [default: this host]
    #[arg(long, value_name = "OS/ARCH")]
    pub platform: Option<Platform>,
    /// Say what would change; in JSON, `changed` tells
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub download: DownloadArgs,
    #[command(flatten)]
    printing: PrintingArgs,
}

#[derive(Args)]
#[command(mut_arg("lock", |lock| lock.help("The file to edit [default: kubesum.lock]")))]
#[command(group = ArgGroup::new("gates").multiple(true).requires("check").conflicts_with_all(["releases", "update", "binaries", "images", "image", "with", "remove"]))]
pub struct Lock {
    /// v1.36.1, 1.36 or stable, to add to the file
    #[arg(value_name = "RELEASE", required_unless_present_any = ["update", "check", "binaries", "images", "image", "with", "remove", "signatures", "gates"])]
    pub releases: Vec<Selector>,
    /// Download the tarballs, and pin their binaries
    #[arg(long, conflicts_with_all = ["update", "check"])]
    pub binaries: bool,
    /// Pin the images that kubeadm needs too
    #[arg(long, conflicts_with_all = ["update", "check"])]
    pub images: bool,
    /// Pin one more image, NAME:TAG or NAME:TAG@sha256:HEX; repeatable
    #[arg(long, value_name = "REF", conflicts_with_all = ["update", "check"])]
    pub image: Vec<NamedImage>,
    /// Pin containerd, runc, cni-plugins, crictl, etcd
    #[arg(long, value_name = "NAME@VERSION", value_delimiter = ',', conflicts_with_all = ["update", "check"])]
    pub with: Vec<CompanionVersion>,
    /// Drop a version, series, companion or image
    #[arg(long, value_name = "WHAT", conflicts_with_all = ["update", "check"])]
    pub remove: Vec<Removable>,
    /// Move each series to its newest final release
    #[arg(long, conflicts_with_all = ["releases", "check", "kind", "platform"])]
    pub update: bool,
    /// Prove every pin again, and write nothing
    #[arg(long, conflicts_with_all = ["releases", "kind", "platform"])]
    pub check: bool,
    /// With --check, fail if a newer patch is out
    #[arg(long, group = "gates")]
    pub deny_outdated: bool,
    /// With --check, fail if a later patch fixes a CVE
    #[arg(long, group = "gates")]
    pub deny_cves: bool,
    /// With --check, fail if a series is not among the three newest
    #[arg(long, group = "gates")]
    pub deny_unsupported: bool,
    #[command(flatten)]
    pub filter: FilterArgs,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub download: DownloadArgs,
    #[command(flatten)]
    pub report: ReportArgs,
}

#[derive(Args)]
pub struct Mirror {
    /// v1.36.1, 1.36 or stable [default: all that --lock pins, or that the mirror has]
    #[arg(value_name = "RELEASE")]
    pub releases: Vec<Selector>,
    /// The mirror's folder; it is created
    #[arg(short, long, value_name = "DIR", value_parser = path())]
    pub output: PathBuf,
    /// Hold only what --lock adds to this older lock
    #[arg(long, value_name = "LOCK", value_parser = path())]
    pub since: Option<PathBuf>,
    /// Unpack nothing; a later run can
    #[arg(long)]
    pub no_binaries: bool,
    /// Remove a version, series, companion or image
    #[arg(long, value_name = "WHAT")]
    pub remove: Vec<Removable>,
    /// Show what would change
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub filter: FilterArgs,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub download: DownloadArgs,
    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Args)]
pub struct Serve {
    /// The mirror's folder
    #[arg(value_name = "DIR", value_parser = path())]
    pub mirror: PathBuf,
    /// The address and port; 0.0.0.0:8080 is open to other machines
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// Speak HTTPS, with this certificate and its chain
    #[arg(long, value_name = "PEM", value_parser = path(), requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's key
    #[arg(long, value_name = "PEM", value_parser = path(), requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
}

#[derive(Args)]
pub struct Push {
    /// The mirror's folder
    #[arg(value_name = "DIR", value_parser = path())]
    pub mirror: PathBuf,
    /// [http://]HOST[:PORT][/PREFIX], which is HTTPS unless it says otherwise
    pub target: String,
    /// Show what the registry lacks
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Args)]
pub struct Cache {
    /// `dir` prints the folder; `clean` removes what kubesum put there
    pub action: CacheAction,
    #[command(flatten)]
    pub cache: CacheArgs,
    #[command(flatten)]
    printing: PrintingArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CacheAction {
    Dir,
    Clean,
}

#[derive(Args)]
struct PrintingArgs {
    #[arg(long, default_value = "text", value_parser = formats(&[]), help_heading = "Output", help = FORMAT)]
    format: Format,
}

// The same, where a CI system may read the result.
#[derive(Args)]
pub struct ReportArgs {
    #[arg(long, default_value = "text", value_parser = formats(&["junit"]), help_heading = "Output", help = FORMAT)]
    pub format: Format,
}

const FORMAT: &str = "What to print";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Sums,
}

fn formats(extra: &[&'static str]) -> impl TypedValueParser<Value = Format> {
    let names = ["text", "json"].iter().chain(extra).copied();
    PossibleValuesParser::new(names).try_map(|name| Format::from_str(&name, false))
}

impl Command {
    /// Whether it may move whole tarballs or images.
    pub fn is_heavy(&self) -> bool {
        use Command::{Cache, Completions, List, Man, Releases};
        !matches!(self, Releases(_) | List(_) | Cache(_) | Completions { .. } | Man { .. })
    }

    pub fn format(&self) -> Format {
        match self {
            Self::List(List { format, .. }) => *format,
            Self::Releases(Releases { printing, .. })
            | Self::Install(Install { printing, .. })
            | Self::Cache(Cache { printing, .. }) => printing.format,
            Self::Fetch(Fetch { report, .. })
            | Self::Verify(Verify { report, .. })
            | Self::Lock(Lock { report, .. })
            | Self::Push(Push { report, .. })
            | Self::Mirror(Mirror { report, .. }) => report.format,
            Self::Serve(_) | Self::Completions { .. } | Self::Man { .. } => Format::Text,
        }
    }
}

/// Which entries get a line of text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    All,
    Changes,
    Failures,
}

pub struct Invocation {
    pub command: Command,
    /// Tells a flag that was typed from one that a variable set.
    pub matches: ArgMatches,
    level: Level,
}

impl Invocation {
    /// The least that is worth printing.
    pub fn level(&self) -> Level {
        self.level
    }

    pub fn shown(&self) -> Shown {
        match (self.level, &self.command) {
            (Level::Warning, _) => Shown::Failures,
            (Level::Info, Command::Mirror(_)) => Shown::Changes,
            _ => Shown::All,
        }
    }
}

pub fn parse() -> Result<Invocation, clap::Error> {
    let definition = if brief::is_asked_for() { brief::of(Cli::command()) } else { Cli::command() };
    let mut matches = definition.try_get_matches()?;
    let Cli { command, quiet, verbose } = Cli::from_arg_matches(&matches)?;
    let level = match (quiet, verbose) {
        (true, _) => Level::Warning,
        (_, true) => Level::Detail,
        _ => Level::Info,
    };
    let matches = matches.remove_subcommand().map(|(_, matches)| matches).unwrap_or_default();
    Ok(Invocation { command, matches, level })
}

/// A program that asked for JSON must get it even when the other flags are wrong.
pub fn format_despite_errors() -> Format {
    let words: Vec<_> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let words: Vec<_> = words.iter().flat_map(|word| word.splitn(2, '=')).collect();
    let named = words.windows(2).rfind(|pair| pair[0] == "--format");
    named.and_then(|pair| Format::from_str(pair[1], false).ok()).unwrap_or(Format::Text)
}

#[test]
fn the_definition_is_consistent() {
    Cli::command().debug_assert();
}
