//! Answering a registry's 401, with a login or with a token that is got for the purpose.

use std::sync::Arc;

use http_auth::{ChallengeParser, ChallengeRef};
use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderValue};
use serde::Deserialize;
use url::form_urlencoded;

use super::Client;
use super::Fault;
use super::credentials::Secret;
use super::request::{Call, Payload};
use crate::location::Address;

const MAX_TOKEN_REPLY: u64 = 1 << 20;

#[derive(Deserialize)]
struct TokenReply {
    token: Option<String>,
    access_token: Option<String>,
}

impl Client {
    /// What to ask again with, if there is anything. A host that we were only redirected to is
    /// not `is_chosen`, and gets no login.
    pub(super) async fn answer(
        &self,
        address: &Address,
        is_chosen: bool,
        reply: &HeaderMap,
    ) -> Result<Option<Secret>, Fault> {
        let values =
            reply.get_all(header::WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let challenges: Vec<_> =
            values.flat_map(|value| ChallengeParser::new(value).flatten()).collect();
        let login = if is_chosen {
            self.credentials.login_for(address, &self.progress).await?
        } else {
            None
        };
        match challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) {
            Some(challenge) => self.token(address, challenge, login).await.map(Some),
            None => Ok(login.filter(|login| matches!(login, Secret::Login { .. }))),
        }
    }

    async fn token(
        &self,
        registry: &Address,
        challenge: &ChallengeRef<'_>,
        login: Option<Secret>,
    ) -> Result<Secret, Fault> {
        let parameter = |name: &str| {
            challenge
                .params
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm")
            .and_then(|realm| registry.0.join(&realm).ok())
            .and_then(Address::new);
        let mut realm = realm.ok_or_else(|| {
            Fault::Refused("the registry names no usable place to get a token".to_owned())
        })?;
        if login.is_some() && !realm.is_secure() && realm.0.origin() != registry.0.origin() {
            return Err(Fault::SecretInTheClear("the registry's login"));
        }
        let scopes = parameter("scope").unwrap_or_default();
        let service = parameter("service");
        let mut pairs: Vec<_> = service.iter().map(|service| ("service", &**service)).collect();

        let (mut form, mut headers) = (None, HeaderMap::new());
        if let Some(Secret::Token(refresh)) = &login {
            pairs.extend([
                ("scope", &*scopes),
                ("grant_type", "refresh_token"),
                ("client_id", "kubesum"),
                ("refresh_token", refresh),
            ]);
            form =
                Some(form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish());
            headers.insert(
                header::CONTENT_TYPE,
                HeaderValue::from_static("application/x-www-form-urlencoded"),
            );
        } else {
            pairs.extend(scopes.split_whitespace().map(|scope| ("scope", scope)));
            Arc::make_mut(&mut realm.0).query_pairs_mut().extend_pairs(pairs);
        }
        let body = || form.clone().unwrap_or_default().into();
        let call = match form {
            Some(_) => Call {
                body: Some(&body),
                ..Call::new(Method::POST, &realm, headers, Payload::Digests)
            },
            None => Call::new(Method::GET, &realm, headers, Payload::Digests),
        };
        let login = login.as_ref().filter(|_| form.is_none());
        let response = self.accept(&realm, &call, self.send(&realm, &call, login).await?).await?;
        let reply = serde_json::from_slice::<TokenReply>(
            &self.whole_body(response, MAX_TOKEN_REPLY).await?,
        )
        .ok();
        let token = reply
            .and_then(|reply| reply.token.filter(|token| !token.is_empty()).or(reply.access_token));
        let token = token.filter(|token| HeaderValue::from_str(token).is_ok());
        token
            .map(Secret::Token)
            .ok_or_else(|| Fault::Refused(format!("{realm} gave no usable token")))
    }
}
