//! One request, with its redirects, credentials, proxy and certificates.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{ClientBuilder, Method, Proxy, Response};
use rustls::pki_types::CertificateDer;
use rustls::sign::CertifiedKey;
use tokio::sync::{OnceCell, Semaphore};
use url::Origin;

use super::credentials::Credentials;
use super::health::Health;
use super::proxy::Proxies;
use super::throttle::Throttle;
use super::{Fault, Network, tls};
use crate::buffer::Buffers;
use crate::cause::{Cause, Result};
use crate::concurrent::blocking;
use crate::descriptors::Shares;
use crate::location::Address;
use crate::progress::{Level, Progress};

const MAX_REDIRECTS: usize = 10;
/// More would not fit the bound on memory.
const MAX_CONNECTIONS: usize = 32;

/// What is asked for decides how it may travel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Payload {
    /// Its digest protects it, so plain HTTP will do.
    Tarball,
    Digests,
}

pub struct Client {
    pub network: Network,
    pub buffers: Buffers,
    pub progress: Progress,
    pub(super) connections: Arc<Semaphore>,
    pub(super) throttle: Option<Throttle>,
    pub shares: Shares,
    credentials: Credentials,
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
        let servers = self.health.lock().unwrap_or_else(PoisonError::into_inner);
        servers.values().for_each(|health| health.forgive());
    }

    pub(super) fn health(&self, address: &Address) -> Arc<Health> {
        let mut servers = self.health.lock().unwrap_or_else(PoisonError::into_inner);
        servers.entry(address.0.origin()).or_default().clone()
    }

    /// One GET. Any final status other than 200, 206 and 304 is a fault.
    pub(super) async fn get(
        &self,
        first: &Address,
        headers: HeaderMap,
        payload: Payload,
    ) -> Result<Response, Fault> {
        if self.network.offline {
            return Err(Fault::Offline);
        }
        let mut address = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            if payload == Payload::Digests && !address.is_secure() {
                let rule = format!("digests may not travel over plain HTTP, as from {address}");
                return Err(Fault::Refused(rule));
            }
            let response = self.send(&address, headers.clone(), payload).await?;
            let status = response.status();
            address = match (status.as_u16(), header_text(&response, header::LOCATION)) {
                (200 | 206 | 304, _) => return Ok(response),
                (301..=303 | 307 | 308, Some(target)) => redirect(&address, target)?,
                (407, _) => return Err(Fault::Proxy { code: 407 }),
                (403, _)
                    if !address.is_tls() && self.proxies()?.on_the_way_to(&address).is_some() =>
                {
                    return Err(Fault::ForbiddenOnTheWay);
                }
                _ => {
                    return Err(Fault::Status {
                        code: status.as_u16(),
                        retry_after: retry_after(&response),
                    });
                }
            };
        }
        Err(Fault::Refused(format!("a redirect loop, or more than {MAX_REDIRECTS} redirects")))
    }

    async fn send(
        &self,
        address: &Address,
        mut headers: HeaderMap,
        payload: Payload,
    ) -> Result<Response, Fault> {
        // Without this header a server may compress; with it, what is stored is what is sent.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let range = headers.get(header::RANGE).and_then(|range| range.to_str().ok());
        let line = format!("GET {address} {}", range.unwrap_or_default());

        let request = self.http(address).await?.get((*address.0).clone()).headers(headers);
        let request = self.credentials.add_to(request, address, payload == Payload::Tarball)?;

        let health = self.health(address);
        let patience = health.patience();
        let limit = self.network.stall_timeout * patience;
        let response = match tokio::time::timeout(limit, request.send())
            .await
            .map(|sent| sent.map_err(Fault::from))
        {
            Ok(Err(Fault::NoTunnel)) => {
                return Err(self.why_no_tunnel(address).await.unwrap_or(Fault::NoTunnel));
            }
            Ok(sent) => sent?,
            Err(_) => {
                health.ran_out_of(patience);
                return Err(Fault::NoReply(limit));
            }
        };
        self.progress.say(Level::Detail, format!("{}: {}", line.trim_end(), response.status()));
        Ok(response)
    }

    pub(super) async fn unless_stalled<T>(
        &self,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Fault> {
        let limit = self.network.stall_timeout;
        Ok(tokio::time::timeout(limit, step).await.map_err(|_| Fault::Stalled(limit))??)
    }

    fn proxies(&self) -> Result<&Proxies, Fault> {
        self.proxies.get_or_init(Proxies::from_environment).as_ref().map_err(Fault::clone)
    }

    async fn http(&self, address: &Address) -> Result<&reqwest::Client, Fault> {
        let (loopback, tls, proxies) = (address.is_loopback(), address.is_tls(), self.proxies()?);
        let identity = self.credentials.identity_for(address);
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
    async fn why_no_tunnel(&self, address: &Address) -> Option<Fault> {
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

/// Where a redirect leads. Credentials in the URL stay with it only on the same origin.
fn redirect(from: &Address, target: &str) -> Result<Address, Fault> {
    let Some(mut to) = from.0.join(target).ok().and_then(Address::new) else {
        return Err(Fault::Refused("a redirect leads to no usable URL".to_owned()));
    };
    if from.is_tls() && !to.is_tls() {
        return Err(Fault::Refused(format!("a redirect leads from HTTPS to plain HTTP, at {to}")));
    }
    if to.0.origin() == from.0.origin() {
        let url = Arc::make_mut(&mut to.0);
        let _ = (url.set_username(from.0.username()), url.set_password(from.0.password()));
    }
    Ok(to)
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = header_text(response, header::RETRY_AFTER)?;
    let until = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until)
}

pub(super) fn header_text(response: &Response, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// Whether the reply itself tells where its body ends.
pub(super) fn is_framed(response: &Response) -> bool {
    [header::CONTENT_LENGTH, header::TRANSFER_ENCODING]
        .iter()
        .any(|name| response.headers().contains_key(name))
}
