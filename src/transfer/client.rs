//! What all requests share: connections, credentials, proxies and certificates.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use reqwest::{ClientBuilder, Method, Proxy};
use rustls::pki_types::CertificateDer;
use rustls::sign::CertifiedKey;
use tokio::sync::{OnceCell, Semaphore};
use url::Origin;

use super::credentials::{Access, Credentials};
use super::grants::Grants;
use super::health::Health;
use super::proxy::Proxies;

use super::throttle::Throttle;
use super::{Fault, Network, tls};
use crate::buffer::Buffers;
use crate::cause::{Cause, Result};
use crate::concurrent::{blocking, lock};
use crate::descriptors::Shares;
use crate::location::Address;
use crate::progress::Progress;

/// More would not fit the bound on memory.
const MAX_CONNECTIONS: usize = 32;

pub struct Client {
    pub network: Network,
    pub buffers: Buffers,
    pub progress: Progress,
    pub(super) connections: Arc<Semaphore>,
    pub(super) throttle: Option<Throttle>,
    pub shares: Shares,
    pub(super) credentials: Credentials,
    pub(super) grants: Grants,
    trusted: Vec<CertificateDer<'static>>,
    proxies: OnceLock<Result<Proxies, Fault>>,
    /// By whether the host is loopback, speaks TLS, and gets our certificate.
    http: [[[OnceCell<reqwest::Client>; 2]; 2]; 2],
    health: Mutex<HashMap<Origin, Arc<Health>>>,
}

impl Client {
    pub fn new(mut network: Network, progress: Progress) -> Result<Self> {
        if !(1..=MAX_CONNECTIONS).contains(&network.connections) {
            return Err(Cause::Connections(MAX_CONNECTIONS));
        }
        let shares = Shares::of(crate::os::open_file_limit());
        network.connections = network.connections.min(shares.connections);
        Ok(Self {
            buffers: Buffers::default(),
            connections: Arc::new(Semaphore::new(network.connections)),
            throttle: network.limit_rate.map(Throttle::new),
            shares,
            credentials: Credentials::new(&network, &progress)?,
            grants: Grants::default(),
            trusted: tls::read_certificates(&network.ca_files)?,
            proxies: OnceLock::new(),
            http: Default::default(),
            health: Mutex::default(),
            progress,
            network,
        })
    }

    /// Gives servers that failed an earlier operation all their retries back.
    pub fn start_afresh(&self) {
        let servers = lock(&self.health);
        for health in servers.values() {
            health.forgive();
        }
    }

    pub(super) fn health(&self, address: &Address) -> Arc<Health> {
        let mut servers = lock(&self.health);
        servers.entry(address.0.origin()).or_default().clone()
    }

    pub(super) async fn unless_stalled<T>(
        &self,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Fault> {
        let limit = self.network.stall_timeout;
        Ok(tokio::time::timeout(limit, step).await.map_err(|_| Fault::Stalled(limit))??)
    }

    pub(super) fn proxies(&self) -> Result<&Proxies, Fault> {
        self.proxies.get_or_init(Proxies::from_environment).as_ref().map_err(Fault::clone)
    }

    pub(super) async fn http(
        &self,
        address: &Address,
        access: Access,
    ) -> Result<&reqwest::Client, Fault> {
        let (loopback, tls, proxies) = (address.is_loopback(), address.is_tls(), self.proxies()?);
        let identity =
            self.credentials.identity_for(address).filter(|_| access != Access::Anonymous);
        let cell =
            &self.http[usize::from(loopback)][usize::from(tls)][usize::from(identity.is_some())];
        cell.get_or_try_init(async || {
            // Plain HTTP needs roots too, if its proxy speaks TLS.
            let builder = self.builder(tls || !loopback, identity).await?;
            Ok(if loopback { builder.no_proxy() } else { proxies.apply(builder)? }.build()?)
        })
        .await
    }

    async fn builder(
        &self,
        needs_roots: bool,
        identity: Option<Arc<CertifiedKey>>,
    ) -> Result<ClientBuilder, Fault> {
        let trusted = needs_roots.then(|| self.trusted.clone());
        Ok(reqwest::Client::builder()
            .tls_backend_preconfigured(blocking(move || tls::config(trusted, identity)).await?)
            .user_agent(concat!("kubesum/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(self.network.stall_timeout)
            // HTTP/2 would put all ranges on one connection.
            .http1_only()
            .pool_max_idle_per_host(self.network.connections)
            // Any other crate in a program can turn these on.
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate())
    }

    /// reqwest does not tell what the proxy answered, and a 403 must not be retried as a 502 is.
    pub(super) async fn why_no_tunnel(&self, address: &Address) -> Option<Fault> {
        let proxy = self.proxies().ok()?.on_the_way_to(address)?;
        let builder = self.builder(proxy.is_tls(), None).await.ok()?;
        let client = builder.proxy(Proxy::http((*proxy.0).clone()).ok()?).build().ok()?;
        let target =
            format!("http://{}:{}", address.0.host_str()?, address.0.port_or_known_default()?);
        let code = self
            .unless_stalled(client.request(Method::CONNECT, target).send())
            .await
            .ok()?
            .status()
            .as_u16();
        (code >= 300).then_some(Fault::Proxy { code })
    }
}
