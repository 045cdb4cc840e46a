//! Answering a registry's 401, with a login or with a token that is got for the purpose.

use std::sync::Arc;

use http_auth::{ChallengeParser, ChallengeRef};
use indexmap::IndexSet;
use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderValue};
use serde::Deserialize;
use url::form_urlencoded;

use super::credentials::{Access, Secret};
use super::request::{Call, Payload};
use super::{Client, Fault};
use crate::location::Address;

const MAX_TOKEN_REPLY: u64 = 1 << 20;

#[derive(Deserialize)]
struct TokenReply {
    token: Option<String>,
    access_token: Option<String>,
}

impl Client {
    /// What to ask again with, if there is anything. A host that `call` was only redirected to gets
    /// no login.
    pub(super) async fn answer(
        &self,
        address: &Address,
        call: &Call<'_>,
        reply: &HeaderMap,
    ) -> Result<Option<Secret>, Fault> {
        let values =
            reply.get_all(header::WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let mut challenges = values.flat_map(|value| ChallengeParser::new(value).flatten());
        let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let is_chosen = address.0.origin() == call.chosen.0.origin();
        let login = if is_chosen {
            self.credentials.login_for(address, &self.progress).await?
        } else {
            None
        };
        let Some(challenge) = bearer else {
            return Ok(login.filter(|login| matches!(login, Secret::Login { .. })));
        };

        let request = TokenRequest::of(address, &challenge, call.access)?;
        let is_elsewhere = request.realm.0.origin() != address.0.origin();
        if login.is_some() && is_elsewhere && !request.realm.is_secure() {
            return Err(Fault::SecretInTheClear("the registry's login"));
        }
        // The registry chooses the scope and gets the token, so only its own login may buy one.
        let access = if is_elsewhere { Access::Anonymous } else { call.access };
        self.token(&request, login, access).await.map(Some)
    }

    async fn token(
        &self,
        request: &TokenRequest,
        login: Option<Secret>,
        access: Access,
    ) -> Result<Secret, Fault> {
        let (address, form) = match &login {
            Some(Secret::Token(refresh)) => (request.realm.clone(), Some(request.as_form(refresh))),
            _ => (request.as_address(), None),
        };
        let body = || form.clone().unwrap_or_default().into();
        let mut call = Call::new(Method::GET, &address, HeaderMap::new(), Payload::Digests);
        call.access = access;
        if form.is_some() {
            let sort = HeaderValue::from_static("application/x-www-form-urlencoded");
            call.headers.insert(header::CONTENT_TYPE, sort);
            call = Call { method: Method::POST, body: Some(&body), ..call };
        }
        let (call, login) = (&call, login.as_ref().filter(|_| form.is_none()));
        let send = |to: Address| async move {
            if to.0.origin() == call.address.0.origin() {
                self.send(&to, call, login).await
            } else if call.is_write() {
                Err(Fault::Refused(format!(
                    "a redirect would take Docker's identity token to {to}"
                )))
            } else {
                self.send(&to, &Call { access: Access::Anonymous, ..call.clone() }, None).await
            }
        };
        let response = self.follow(call, send).await?;
        let bytes = self.whole_body(response, MAX_TOKEN_REPLY).await?;
        serde_json::from_slice::<TokenReply>(&bytes)
            .ok()
            .and_then(|reply| reply.token.filter(|token| !token.is_empty()).or(reply.access_token))
            .filter(|token| HeaderValue::from_str(token).is_ok())
            .map(Secret::Token)
            .ok_or_else(|| Fault::Refused(format!("{address} gave no usable token")))
    }
}

/// Which token to ask for, and where.
struct TokenRequest {
    realm: Address,
    service: Option<String>,
    scopes: IndexSet<String>,
}

impl TokenRequest {
    fn of(asked: &Address, challenge: &ChallengeRef<'_>, access: Access) -> Result<Self, Fault> {
        let parameter = |name: &str| {
            let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm")
            .and_then(|realm| Address::new(asked.0.join(&realm).ok()?))
            .ok_or_else(|| {
            Fault::Refused("the registry names no usable place to get a token".to_owned())
        })?;
        let named = parameter("scope").unwrap_or_default();
        // A challenge names at most what this one request needs.
        let own = asked.repository().and_then(|name| match access {
            Access::Push => Some(format!("repository:{name}:pull,push")),
            _ => named.is_empty().then(|| format!("repository:{name}:pull")),
        });
        let scopes = own.into_iter().chain(named.split_whitespace().map(str::to_owned)).collect();
        Ok(Self { realm, service: parameter("service"), scopes })
    }

    fn as_address(&self) -> Address {
        let mut address = self.realm.clone();
        Arc::make_mut(&mut address.0)
            .query_pairs_mut()
            .extend_pairs(self.service.iter().map(|service| ("service", service)))
            .extend_pairs(self.scopes.iter().map(|scope| ("scope", scope)));
        address
    }

    /// OAuth 2, for the identity tokens that Docker keeps in place of passwords.
    fn as_form(&self, refresh_token: &str) -> String {
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.service.iter().map(|service| ("service", service)))
            .append_pair("scope", &Vec::from_iter(self.scopes.clone()).join(" "))
            .append_pair("grant_type", "refresh_token")
            .append_pair("client_id", "kubesum")
            .append_pair("refresh_token", refresh_token)
            .finish()
    }
}
