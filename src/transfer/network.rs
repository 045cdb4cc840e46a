//! The settings of downloads.

use std::fmt;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use crate::location::Location;

/// How tarballs and changelogs travel. Proxies come from the usual variables.
#[derive(Clone)]
#[non_exhaustive]
pub struct Network {
    /// Mirrors to try in order, as URLs or folders. With any, no other host is asked for tarballs.
    pub from: Vec<Location>,
    /// A bearer token. It goes to the origin of the first URL in `from`, for tarballs only,
    /// and only over HTTPS or loopback.
    pub token: Option<String>,
    /// Make no request at all.
    pub offline: bool,
    /// Connections in all, from 1 to 32. The default is 8.
    pub connections: usize,
    /// Further tries while a server delivers nothing. The default is 5.
    pub retries: u32,
    /// The silence after which a try is given up. The default is 15 s. The wait for a reply to
    /// begin doubles with each such try, up to four times this.
    pub stall_timeout: Duration,
    /// The largest tarball, and the largest file unpacked from one. The default is 4 GiB.
    pub max_size: u64,
    /// Bytes per second, over all connections.
    pub limit_rate: Option<NonZeroU64>,
    /// PEM files of authorities, or of servers themselves, to trust besides the system's.
    pub ca_files: Vec<PathBuf>,
    /// A PEM file with a certificate and its key, to show to the hosts in `from`.
    pub client_cert: Option<PathBuf>,
    /// A `.netrc` file. Each login goes to its own host, and only over HTTPS or loopback.
    pub netrc: Option<PathBuf>,
    /// Docker's `config.json`, for a registry that asks for a login. Its helpers are run.
    pub docker_config: Option<PathBuf>,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            from: Vec::new(),
            token: None,
            offline: false,
            connections: 8,
            retries: 5,
            stall_timeout: Duration::from_secs(15),
            max_size: 4 << 30,
            limit_rate: None,
            ca_files: Vec::new(),
            client_cert: None,
            netrc: None,
            docker_config: None,
        }
    }
}

impl fmt::Debug for Network {
    /// Leaves out the token.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").field("from", &self.from).finish_non_exhaustive()
    }
}
