//! One request, with its redirects, credentials, proxy and certificates.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Certificate, Response};
use tokio::sync::{OnceCell, Semaphore};
use url::Origin;

use super::health::Health;
use super::throttle::Throttle;
use super::{Fault, Network};
use crate::buffer::Buffers;
use crate::cause::{Cause, Result};
use crate::concurrent::blocking;
use crate::location::{Address, Location};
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
    bearer: Option<(Origin, HeaderValue)>,
    extra_roots: Vec<Certificate>,
    /// By whether the host is loopback, then whether it speaks TLS. Loading roots takes a while.
    http: [[OnceCell<reqwest::Client>; 2]; 2],
    health: Mutex<HashMap<Origin, Arc<Health>>>,
}

impl Client {
    pub fn new(network: Network, progress: Progress) -> Result<Self> {
        if !(1..=MAX_CONNECTIONS).contains(&network.connections) {
            return Err(Cause::Connections(MAX_CONNECTIONS));
        }
        let mut extra_roots = Vec::new();
        for path in &network.ca_files {
            let pem = crate::store::read_named(path)?;
            match Certificate::from_pem_bundle(crate::text::decode(&pem).as_bytes()) {
                Ok(roots) if !roots.is_empty() => extra_roots.extend(roots),
                _ => return Err(Cause::NoCertificate(path.clone())),
            }
        }
        Ok(Self {
            buffers: Buffers::default(),
            progress,
            connections: Arc::new(Semaphore::new(network.connections)),
            throttle: network.limit_rate.map(Throttle::new),
            bearer: bearer(&network)?,
            extra_roots,
            http: Default::default(),
            health: Mutex::default(),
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
        let url = &*address.0;
        if let Some((origin, token)) = &self.bearer
            && payload == Payload::Tarball
            && *origin == url.origin()
            && url.username().is_empty()
            && url.password().is_none()
        {
            headers.insert(header::AUTHORIZATION, token.clone());
        }
        // Without this header a server may compress; with it, what is stored is what is sent.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let range = headers.get(header::RANGE).and_then(|range| range.to_str().ok());
        let line = format!("GET {address} {}", range.unwrap_or_default());

        let request = self.http(address).await?.get(url.clone()).headers(headers).send();
        let response = self.unless_stalled(request).await?;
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

    async fn http(&self, address: &Address) -> Result<&reqwest::Client, Fault> {
        let (loopback, tls) = (address.is_loopback(), address.is_tls());
        let (roots, idle) = (self.extra_roots.clone(), self.network.connections);
        let cell = &self.http[usize::from(loopback)][usize::from(tls)];
        cell.get_or_try_init(|| blocking(move || build(loopback, tls, roots, idle))).await
    }
}

fn build(
    loopback: bool,
    tls: bool,
    extra_roots: Vec<Certificate>,
    idle: usize,
) -> Result<reqwest::Client, Fault> {
    let builder = || {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("kubesum/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            // HTTP/2 would put all ranges on one connection.
            .http1_only()
            .pool_max_idle_per_host(idle)
            // Any other crate in a program can turn these on.
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate();
        if loopback { builder.no_proxy() } else { builder }
    };
    // Plain HTTP needs roots too, if its proxy speaks TLS. Building fails where there are none.
    if (tls || !loopback)
        && let Ok(client) = builder().tls_certs_merge(extra_roots.clone()).build()
    {
        return Ok(client);
    }
    if tls && extra_roots.is_empty() {
        return Err(Fault::Tls("this machine has no root certificates to check TLS with".into()));
    }
    let client = builder().tls_certs_only(extra_roots).build();
    client.map_err(|cause| {
        Fault::Tls(format!("a certificate that is to be trusted is unusable: {cause}"))
    })
}

fn bearer(network: &Network) -> Result<Option<(Origin, HeaderValue)>> {
    let origin = network.from.iter().find_map(|base| match base {
        Location::Url(address) => Some(address.0.origin()),
        Location::Path(_) => None,
    });
    let (Some(origin), Some(token)) = (origin, &network.token) else { return Ok(None) };
    let mut value = HeaderValue::from_str(&format!("Bearer {}", token.trim()))
        .map_err(|_| Cause::UnusableToken)?;
    value.set_sensitive(true);
    Ok(Some((origin, value)))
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
