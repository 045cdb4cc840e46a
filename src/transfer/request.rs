//! One request, and its reply.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Body, Method, Response};

use super::credentials::{Access, Secret};
use super::{Client, Fault};
use crate::location::Address;
use crate::oci::MEDIA_TYPES;
use crate::progress::{Level, Task};
use crate::{secrets, text};

const MAX_COMPLAINT: u64 = 16 << 10;

/// What is asked for decides how it may travel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Payload {
    /// Its digest protects it, so plain HTTP will do.
    File,
    Digests,
}

pub type MakeBody<'a> = &'a (dyn Fn() -> Body + Sync);

#[derive(Clone)]
pub(super) struct Call<'a> {
    pub method: Method,
    pub address: &'a Address,
    /// Where the user's choice led. It tells the repository, and which host may get a login.
    pub chosen: &'a Address,
    pub headers: HeaderMap,
    pub payload: Payload,
    pub body: Option<MakeBody<'a>>,
    /// While it advances, no reply is due yet.
    pub task: Option<&'a Task>,
    pub access: Access,
}

impl<'a> Call<'a> {
    pub fn new(
        method: Method,
        address: &'a Address,
        mut headers: HeaderMap,
        payload: Payload,
    ) -> Self {
        // Without this header a server may compress; with it, what is stored is what is sent.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        if address.is_manifest() {
            headers
                .insert(header::ACCEPT, MEDIA_TYPES.join(", ").try_into().expect("they are ASCII"));
        }
        Self {
            method,
            address,
            chosen: address,
            headers,
            payload,
            body: None,
            task: None,
            access: Access::Pull,
        }
    }

    pub fn is_write(&self) -> bool {
        matches!(self.method, Method::POST | Method::PUT)
    }
}

impl Client {
    /// A `secret` takes the place of any that `address` would get otherwise.
    pub(super) async fn send(
        &self,
        address: &Address,
        call: &Call<'_>,
        secret: Option<&Secret>,
    ) -> Result<Response, Fault> {
        let range = call.headers.get(header::RANGE).and_then(|range| range.to_str().ok());
        let line = format!("{} {address} {}", call.method, range.unwrap_or_default());

        let mut url = (*address.0).clone();
        if secret.is_some() {
            let _ = (url.set_username(""), url.set_password(None));
        }
        let mut request = self
            .http(address, call.access)
            .await?
            .request(call.method.clone(), url)
            .headers(call.headers.clone());
        let usual = || match call.access {
            Access::Anonymous => Ok(None),
            _ => self.credentials.secret_for(address, call.payload == Payload::File),
        };
        request = match secret.map_or_else(usual, |secret| Ok(Some(secret.clone())))? {
            Some(Secret::Token(token)) => request.bearer_auth(token),
            Some(Secret::Login { user, password }) => request.basic_auth(user, Some(password)),
            None => request,
        };
        if let Some(body) = call.body {
            request = request.body(body());
        }

        let health = self.health(address);
        let patience = health.patience();
        let limit = self.network.stall_timeout * patience;
        let mut reply = std::pin::pin!(request.send());
        let response = loop {
            let sent = call.task.map(Task::position);
            match tokio::time::timeout(limit, &mut reply)
                .await
                .map(|reply| reply.map_err(Fault::from))
            {
                Ok(Err(Fault::NoTunnel)) => {
                    return Err(self.why_no_tunnel(address).await.unwrap_or(Fault::NoTunnel));
                }
                Ok(reply) => break reply?,
                Err(_) if call.task.map(Task::position) != sent => {}
                Err(_) => {
                    health.ran_out_of(patience);
                    return Err(Fault::NoReply(limit));
                }
            }
        };
        self.progress.say(Level::Detail, format!("{}: {}", line.trim_end(), response.status()));
        Ok(response)
    }

    /// A last reply, unless it is a fault.
    pub(super) async fn accept(
        &self,
        address: &Address,
        call: &Call<'_>,
        response: Response,
    ) -> Result<Response, Fault> {
        let is_write = call.is_write();
        Err(match response.status().as_u16() {
            200 | 206 | 304 => return Ok(response),
            201 | 202 if is_write => return Ok(response),
            407 => Fault::Proxy { code: 407 },
            403 if !address.is_tls() && self.proxies()?.on_the_way_to(address).is_some() => {
                Fault::ForbiddenOnTheWay
            }
            code => {
                let fault = Fault::Status { code, retry_after: retry_after(&response) };
                let words = if is_write && !fault.is_transient() {
                    self.complaint(response).await
                } else {
                    None
                };
                words.map_or(fault, |words| Fault::Registry { code, words })
            }
        })
    }

    async fn complaint(&self, response: Response) -> Option<String> {
        let reply: serde_json::Value =
            serde_json::from_slice(&self.whole_body(response, MAX_COMPLAINT).await.ok()?).ok()?;
        Some(text::quote(&secrets::redact(reply["errors"][0]["message"].as_str()?)))
    }

    pub(super) async fn whole_body(
        &self,
        mut response: Response,
        limit: u64,
    ) -> Result<Vec<u8>, Fault> {
        Fault::check_size(response.content_length().unwrap_or(0), limit)?;
        let mut body = Vec::new();
        while let Some(chunk) = self.unless_stalled(response.chunk()).await? {
            body.extend_from_slice(&chunk);
            Fault::check_size(body.len() as u64, limit)?;
        }
        Ok(body)
    }
}

/// Where a redirect leads. Credentials in the URL stay with it only on the same origin.
pub(super) fn redirect(from: &Address, target: &str) -> Result<Address, Fault> {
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
