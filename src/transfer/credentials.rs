//! The secrets that the user did not write into a URL, and the hosts that each may go to.

use std::collections::HashMap;
use std::sync::Arc;

use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;
use rustls::sign::CertifiedKey;
use url::Origin;
use uv_netrc::{Authenticator, Netrc};

use super::{Fault, Network, tls};
use crate::cause::{Cause, Result};
use crate::location::{Address, Location};
use crate::progress::{Level, Progress};
use crate::{store, text};

/// Far more than anyone's list of logins.
const MAX_NETRC: u64 = 1 << 20;

pub(super) struct Credentials {
    /// The origins of the mirrors. The token is for the first.
    mirrors: Vec<Origin>,
    token: Option<String>,
    logins: HashMap<String, Authenticator>,
    identity: Option<Arc<CertifiedKey>>,
}

enum Secret<'a> {
    Token(&'a str),
    Login(&'a Authenticator),
}

impl Credentials {
    /// Blocks. A mirror that would get a secret in the clear is refused before any request.
    pub fn new(network: &Network, progress: &Progress) -> Result<Self> {
        let mirrors = network.from.iter().filter_map(|base| match base {
            Location::Url(address) => Some(address),
            Location::Path(_) => None,
        });
        let token =
            network.token.as_deref().map(str::trim).filter(|_| mirrors.clone().next().is_some());
        if token.is_some_and(|token| HeaderValue::from_str(token).is_err()) {
            return Err(Cause::UnusableToken);
        }
        let mut logins = HashMap::new();
        if let Some(path) = network.netrc.as_ref().filter(|_| !network.offline) {
            // The parser's own words would quote the file, and other programs may read it well.
            match store::read_start(path, MAX_NETRC)
                .map(|bytes| text::decode(&bytes).parse::<Netrc>())
            {
                Ok(Ok(netrc)) => logins.extend(
                    netrc.hosts.into_iter().map(|(host, login)| (host.to_lowercase(), login)),
                ),
                Ok(Err(_)) => progress.say(
                    Level::Warning,
                    format!("{} is not used, as it does not parse", path.display()),
                ),
                Err(cause) => progress.say(Level::Warning, cause.in_full()),
            }
        }
        // A login for every host would follow any redirect.
        logins.remove("default");

        let credentials = Self {
            mirrors: mirrors.clone().map(|address| address.0.origin()).collect(),
            token: token.map(str::to_owned),
            logins,
            identity: network.client_cert.as_deref().map(tls::read_identity).transpose()?,
        };
        for mirror in mirrors.filter(|_| !network.offline) {
            let refused =
                |source| Cause::Download { location: Location::Url(mirror.clone()), source };
            credentials.secret_for(mirror, true).map_err(refused)?;
        }
        Ok(credentials)
    }

    pub fn identity_for(&self, address: &Address) -> Option<Arc<CertifiedKey>> {
        self.identity.clone().filter(|_| self.mirrors.contains(&address.0.origin()))
    }

    pub fn add_to(
        &self,
        request: RequestBuilder,
        address: &Address,
        may_use_token: bool,
    ) -> Result<RequestBuilder, Fault> {
        Ok(match self.secret_for(address, may_use_token)? {
            Some(Secret::Token(token)) => request.bearer_auth(token),
            Some(Secret::Login(login)) => request.basic_auth(&login.login, Some(&login.password)),
            None => request,
        })
    }

    fn secret_for(
        &self,
        address: &Address,
        may_use_token: bool,
    ) -> Result<Option<Secret<'_>>, Fault> {
        let url = &address.0;
        let token = self
            .token
            .as_deref()
            .filter(|_| may_use_token && self.mirrors.first() == Some(&url.origin()));
        let login = || self.logins.get(url.host_str()?.trim_matches(['[', ']'])).map(Secret::Login);
        match token.map(Secret::Token).or_else(login) {
            _ if !url.username().is_empty() || url.password().is_some() => Ok(None),
            Some(Secret::Token(_)) if !address.is_secure() => {
                Err(Fault::SecretInTheClear("the token"))
            }
            Some(Secret::Login(_)) if !address.is_secure() => {
                Err(Fault::SecretInTheClear("a login from .netrc"))
            }
            secret => Ok(secret),
        }
    }
}
