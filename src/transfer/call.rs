//! A request, followed through its redirects and a registry's challenges.

use reqwest::header::{self, HeaderMap};
use reqwest::{Method, Response, StatusCode};

use super::request::{Call, Payload, header_text, redirect};
use super::{Client, Fault};
use crate::location::Address;

const MAX_REDIRECTS: usize = 10;
/// A token may expire between the asking and its use, but hardly this often in a row.
const MAX_CHALLENGES: usize = 3;

impl Client {
    /// Any final status other than 200, 206 and 304 is a fault.
    pub(super) async fn get(
        &self,
        address: &Address,
        headers: HeaderMap,
        payload: Payload,
    ) -> Result<Response, Fault> {
        self.call(&Call::new(Method::GET, address, headers, payload)).await
    }

    pub(super) async fn call(&self, call: &Call<'_>) -> Result<Response, Fault> {
        if self.network.offline {
            return Err(Fault::Offline);
        }
        self.follow(call, |address| async move {
            if call.payload == Payload::Digests && !address.is_secure() {
                let rule = format!("digests may not travel over plain HTTP, as from {address}");
                return Err(Fault::Refused(rule));
            }
            self.send_as_challenged(&address, call).await
        })
        .await
    }

    /// `send` is called for the address of `call`, and for each that a redirect leads to.
    pub(super) async fn follow<F: Future<Output = Result<Response, Fault>>>(
        &self,
        call: &Call<'_>,
        send: impl Fn(Address) -> F,
    ) -> Result<Response, Fault> {
        let mut address = call.address.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = send(address.clone()).await?;
            address = match (response.status().as_u16(), header_text(&response, header::LOCATION)) {
                // That is how a page for signing in answers, which must not pass for a success.
                (301..=303, Some(_)) if call.is_write() => {
                    return Err(Fault::Refused(
                        "the server answers a write with a redirect to a page".to_owned(),
                    ));
                }
                (301..=303 | 307 | 308, Some(target)) => redirect(&address, target)?,
                _ => return self.accept(&address, call, response).await,
            };
        }
        Err(Fault::Refused(format!("a redirect loop, or more than {MAX_REDIRECTS} redirects")))
    }

    async fn send_as_challenged(
        &self,
        address: &Address,
        call: &Call<'_>,
    ) -> Result<Response, Fault> {
        let Some(repository) = call.chosen.repository() else {
            return self.send(address, call, None).await;
        };
        let grant = self.grants.of(address, repository, call.access);
        let mut secret = grant.lock().await.clone();
        let mut challenges = 0;
        loop {
            let response = self.send(address, call, secret.as_ref()).await?;
            challenges += 1;
            if response.status() != StatusCode::UNAUTHORIZED || challenges > MAX_CHALLENGES {
                return Ok(response);
            }
            let mut newest = grant.lock().await;
            // Another request may have answered the same challenge meanwhile.
            if *newest == secret || challenges == MAX_CHALLENGES {
                *newest = self.answer(address, call, response.headers()).await?;
            }
            if *newest == secret {
                return Ok(response);
            }
            secret.clone_from(&newest);
        }
    }
}
