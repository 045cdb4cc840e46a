//! The flags and variables that several commands share, and the library options they become.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::{BoolishValueParser, PathBufValueParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use kubesum::{
    CacheFolder, DigestSource, Filter, Location, NamedCompanion, NamedImage, Options, ParseError,
    Reference, Selector,
};

use crate::addresses::{at_commas, location};
use crate::outcome::{Failure, Result};

#[derive(Args)]
#[command(next_help_heading = "Choosing files")]
pub struct FilterArgs {
    /// client, server, node, source or all, with commas
    #[arg(long, value_name = "KINDS")]
    kind: Vec<String>,
    /// Such as linux/amd64 or all, with commas
    #[arg(long, value_name = "OS/ARCH")]
    platform: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Digests")]
pub struct SourceArgs {
    /// A file, -, a URL, or a folder or URL/ of CHANGELOG-1.N.md; repeatable
    #[arg(long, value_name = "SOURCE", env = unless_empty("KUBESUM_CHANGELOG"), hide_env = true)]
    changelog: Vec<String>,
    /// Take digests from this lock file alone
    #[arg(long, value_name = "FILE", env = unless_empty("KUBESUM_LOCK"), value_parser = path(), hide_env = true)]
    pub lock: Option<PathBuf>,
    /// Ask this copy of the CHANGELOG folder instead of GitHub
    #[arg(long, value_name = "URL", env = unless_empty("KUBESUM_UPSTREAM"), hide_env = true)]
    upstream: Option<String>,
    /// Take published digests of images from this file or URL; repeatable
    #[arg(long, value_name = "SOURCE", env = unless_empty("KUBESUM_IMAGE_DIGESTS"), hide_env = true)]
    image_digests: Vec<String>,
    /// Take companions' checksum files from this URL or folder instead of GitHub
    #[arg(long, value_name = "BASE", env = unless_empty("KUBESUM_COMPANION_DIGESTS"), hide_env = true)]
    companion_digests: Option<String>,
    /// Ask afresh, past built-in and cached digests
    #[arg(long)]
    refresh: bool,
    #[command(flatten)]
    cache: CacheArgs,
    /// Neither read nor write the cache
    #[arg(long, env = unless_empty("KUBESUM_NO_CACHE"), hide_env = true, value_parser = BoolishValueParser::new())]
    no_cache: bool,

    /// Make no network request
    #[arg(long, env = unless_empty("KUBESUM_OFFLINE"), hide_env = true, value_parser = BoolishValueParser::new(), help_heading = NETWORK)]
    offline: bool,
    /// Further tries while a server delivers nothing [default: 5]
    #[arg(long, value_name = "N", env = unless_empty("KUBESUM_RETRIES"), hide_env = true, help_heading = NETWORK)]
    retries: Option<u32>,
    /// The silence that ends a try [default: 15]
    #[arg(long, value_name = "SECONDS", env = unless_empty("KUBESUM_STALL_TIMEOUT"), hide_env = true, value_parser = seconds, help_heading = NETWORK)]
    stall_timeout: Option<Duration>,
    /// Trust this authority or server too
    #[arg(long, value_name = "PEM", env = unless_empty("KUBESUM_CA_FILE"), value_parser = path(), hide_env = true, help_heading = NETWORK)]
    ca_file: Vec<PathBuf>,
}

#[derive(Args)]
pub struct CacheArgs {
    /// The cache's folder [default: ~/.cache/kubesum]
    #[arg(long, value_name = "DIR", env = unless_empty("KUBESUM_CACHE_DIR"), value_parser = path(), hide_env = true)]
    cache_dir: Option<PathBuf>,
}

const NETWORK: &str = "Network";

#[derive(Args)]
#[command(next_help_heading = NETWORK)]
pub struct DownloadArgs {
    /// Download from this URL or folder; repeatable
    #[arg(long, value_name = "BASE", env = unless_empty("KUBESUM_FROM"), hide_env = true)]
    from: Vec<String>,
    /// Show this certificate and key to the --from hosts
    #[arg(long, value_name = "PEM", env = unless_empty("KUBESUM_CLIENT_CERT"), value_parser = path(), hide_env = true)]
    client_cert: Option<PathBuf>,
    /// Connections in all, up to 32 [default: 8]
    #[arg(long, value_name = "N", env = unless_empty("KUBESUM_CONNECTIONS"), hide_env = true)]
    connections: Option<usize>,
    /// The largest tarball or binary [default: 4GiB]
    #[arg(long, value_name = "SIZE", env = unless_empty("KUBESUM_MAX_SIZE"), hide_env = true, value_parser = size)]
    max_size: Option<NonZeroU64>,
    /// Bytes a second in all, such as 10MiB
    #[arg(long, value_name = "RATE", env = unless_empty("KUBESUM_LIMIT_RATE"), hide_env = true, value_parser = size)]
    limit_rate: Option<NonZeroU64>,
    /// Require Kubernetes' Sigstore signatures too
    #[arg(long, env = unless_empty("KUBESUM_SIGNATURES"), hide_env = true, value_parser = BoolishValueParser::new(), help_heading = "Digests")]
    signatures: bool,
    /// Check signatures with this Sigstore trust root, not the built-in one
    #[arg(long, value_name = "JSON", env = unless_empty("KUBESUM_TRUSTED_ROOT"), value_parser = path(), hide_env = true, help_heading = "Digests")]
    trusted_root: Option<PathBuf>,
}

/// What `--remove` names.
#[derive(Clone)]
pub enum Removable {
    Release(Selector),
    Companion(NamedCompanion),
    Image(Reference),
}

impl FromStr for Removable {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.parse() {
            _ if text.contains([':', '/']) => {
                text.parse().map(|image: NamedImage| Self::Image(image.reference))
            }
            Ok(companion) => Ok(Self::Companion(companion)),
            Err(error) if text.contains('@') => Err(error),
            Err(_) => text.parse().map(Self::Release),
        }
    }
}

impl Removable {
    pub fn sorted(all: &[Self]) -> (Vec<Selector>, Vec<NamedCompanion>, Vec<Reference>) {
        let (mut releases, mut companions, mut images) = (Vec::new(), Vec::new(), Vec::new());
        for removal in all.iter().cloned() {
            match removal {
                Self::Release(release) => releases.push(release),
                Self::Companion(companion) => companions.push(companion),
                Self::Image(image) => images.push(image),
            }
        }
        (releases, companions, images)
    }
}

impl FilterArgs {
    pub fn filter(&self) -> Result<Filter> {
        let joined = |values: &[String]| (!values.is_empty()).then(|| values.join(","));
        Ok(Filter {
            kinds: joined(&self.kind).map(|kinds| kinds.parse()).transpose()?,
            platforms: joined(&self.platform).map(|platforms| platforms.parse()).transpose()?,
        })
    }
}

impl CacheArgs {
    pub fn apply(&self, options: &mut Options) {
        options.cache = self.cache_dir.clone().map_or(CacheFolder::Usual, CacheFolder::At);
    }
}

impl SourceArgs {
    /// Everything but `--lock`, which for one command is the file to write.
    pub fn apply(&self, options: &mut Options, matches: &ArgMatches) -> Result<()> {
        if self.refresh && self.offline {
            return Err(Failure::usage("--refresh needs the network, and --offline forbids it"));
        }
        let changelogs = locations(&self.changelog, "changelog", matches)?;
        if !changelogs.is_empty() {
            options.digests.source = DigestSource::Changelogs(changelogs);
        }
        options.digests.upstream = self.upstream.as_deref().map(str::parse).transpose()?;
        options.digests.images = locations(&self.image_digests, "image_digests", matches)?;
        options.digests.companions = self.companion_digests.as_deref().map(location).transpose()?;
        options.digests.refresh = self.refresh;
        self.cache.apply(options);
        if self.no_cache {
            options.cache = CacheFolder::None;
        }
        let network = &mut options.network;
        network.offline = self.offline;
        network.retries = self.retries.unwrap_or(network.retries);
        network.stall_timeout = self.stall_timeout.unwrap_or(network.stall_timeout);
        network.ca_files.clone_from(&self.ca_file);
        let usual =
            || Some(std::env::home_dir()?.join(if cfg!(windows) { "_netrc" } else { ".netrc" }));
        network.netrc =
            variable("NETRC").map(PathBuf::from).or_else(|| usual().filter(|path| path.is_file()));
        let docker = variable("DOCKER_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".docker")));
        network.docker_config =
            docker.map(|folder| folder.join("config.json")).filter(|path| path.is_file());
        Ok(())
    }

    pub fn apply_lock(&self, options: &mut Options) -> Result<()> {
        let Some(lock) = &self.lock else { return Ok(()) };
        if !self.changelog.is_empty() {
            return Err(Failure::usage("--lock and --changelog both name the source of digests")
                .with_hint(
                    "drop one; KUBESUM_LOCK and KUBESUM_CHANGELOG count too, unless empty",
                ));
        }
        options.digests.source = DigestSource::Lock(lock.clone());
        Ok(())
    }
}

impl DownloadArgs {
    pub fn apply(&self, options: &mut Options, matches: &ArgMatches) -> Result<()> {
        options.digests.signatures = self.signatures;
        options.digests.trusted_root.clone_from(&self.trusted_root);
        let network = &mut options.network;
        network.from = locations(&self.from, "from", matches)?;
        network.client_cert.clone_from(&self.client_cert);
        network.token = variable("KUBESUM_TOKEN");
        network.connections = self.connections.unwrap_or(network.connections);
        network.max_size = self.max_size.map_or(network.max_size, NonZeroU64::get);
        network.limit_rate = self.limit_rate;
        Ok(())
    }
}

/// A variable that is empty counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn unless_empty(variable: &'static str) -> Option<&'static str> {
    std::env::var_os(variable).is_none_or(|value| !value.is_empty()).then_some(variable)
}

pub fn is_typed(flag: &str, matches: &ArgMatches) -> bool {
    matches.value_source(flag) == Some(ValueSource::CommandLine)
}

fn locations(values: &[String], flag: &str, matches: &ArgMatches) -> Result<Vec<Location>> {
    let mut locations = Vec::new();
    for value in values {
        let values = if is_typed(flag, matches) { vec![value.clone()] } else { at_commas(value)? };
        for value in values {
            locations.push(location(&value)?);
        }
    }
    Ok(locations)
}

pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        if path.to_string_lossy().contains("://") {
            Err("a path is needed here, not a URL")
        } else {
            Ok(path)
        }
    })
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number: Option<f64> = text.trim_end_matches('s').parse().ok();
    let number = number.filter(|number| (0.001..=86_400.0).contains(number));
    number.map(Duration::from_secs_f64).ok_or("give seconds, above 0 and up to 86400")
}

fn size(text: &str) -> Result<NonZeroU64, &'static str> {
    let size = text.trim_end_matches("/s").parse::<ByteSize>().ok();
    size.and_then(|size| NonZeroU64::new(size.0))
        .ok_or("give a size above 0, such as 500k or 100MiB")
}
