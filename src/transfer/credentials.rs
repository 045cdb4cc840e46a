//! The secrets that the user did not write into a URL, and the hosts that each may go to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use rustls::sign::CertifiedKey;
use url::Origin;
use uv_netrc::{Authenticator, Netrc};

use super::{Fault, Network, tls};
use crate::cause::{Cause, Result};
use crate::concurrent::blocking;
use crate::location::{Address, Location};
use crate::progress::{Level, Progress};
use crate::{store, text};

/// Far more than anyone's list of logins.
const MAX_LOGINS: u64 = 1 << 20;

pub(super) struct Credentials {
    /// The origins of the mirrors. The token is for the first.
    mirrors: Vec<Origin>,
    token: Option<String>,
    logins: HashMap<String, Authenticator>,
    docker_config: Option<PathBuf>,
    /// By host, once it has asked.
    docker_logins: tokio::sync::Mutex<HashMap<String, Option<Secret>>>,
    identity: Option<Arc<CertifiedKey>>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Secret {
    Token(String),
    Login { user: String, password: String },
}

/// What the user's credentials are used for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Access {
    /// Nothing: they stay at home.
    Anonymous,
    Pull,
    /// Also for the reads of a push. Quay creates a repository only when a token to push is asked
    /// for.
    Push,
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
            match store::read_start(path, MAX_LOGINS)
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
            docker_config: network.docker_config.clone(),
            docker_logins: Default::default(),
            identity: network
                .client_cert
                .as_deref()
                .map(|pem| tls::identity_in(pem, pem))
                .transpose()?,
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

    /// What goes with a request unasked. A login in the URL is not among it, and wins.
    pub fn secret_for(
        &self,
        address: &Address,
        may_use_token: bool,
    ) -> Result<Option<Secret>, Fault> {
        let url = &address.0;
        let token = self
            .token
            .clone()
            .filter(|_| may_use_token && self.mirrors.first() == Some(&url.origin()));
        let login = || {
            let Authenticator { login, password, .. } =
                self.logins.get(url.host_str()?.trim_matches(['[', ']']))?;
            Some(Secret::Login { user: login.clone(), password: password.clone() })
        };
        match token.map(Secret::Token).or_else(login) {
            _ if !url.username().is_empty() || url.password().is_some() => Ok(None),
            Some(Secret::Token(_)) if !address.is_secure() => {
                Err(Fault::SecretInTheClear("the token"))
            }
            Some(_) if !address.is_secure() => Err(Fault::SecretInTheClear("a login from .netrc")),
            secret => Ok(secret),
        }
    }

    /// What a registry's challenge is answered with: from the URL, Docker or `.netrc`.
    pub async fn login_for(
        &self,
        registry: &Address,
        progress: &Progress,
    ) -> Result<Option<Secret>, Fault> {
        let url = &registry.0;
        if !url.username().is_empty() {
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            return Ok(Some(Secret::Login {
                user: decoded(url.username()),
                password: decoded(url.password().unwrap_or_default()),
            }));
        }
        let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
        let mut known = self.docker_logins.lock().await;
        if let Some(path) = self.docker_config.clone().filter(|_| !known.contains_key(host)) {
            let (owned, progress) = (host.to_owned(), progress.clone());
            known.insert(
                host.to_owned(),
                blocking(move || docker_login(&path, &owned, &progress)).await,
            );
        }
        match known.get(host).cloned().flatten() {
            Some(_) if !registry.is_secure() => {
                Err(Fault::SecretInTheClear("a login from Docker's config.json"))
            }
            Some(login) => Ok(Some(login)),
            None => self.secret_for(registry, false),
        }
    }
}

/// Blocks, and may run one of Docker's helpers.
fn docker_login(config: &Path, host: &str, progress: &Progress) -> Option<Secret> {
    let key = if host == "registry-1.docker.io" { "https://index.docker.io/v1/" } else { host };
    let bytes = store::read_start(config, MAX_LOGINS)
        .inspect_err(|cause| progress.say(Level::Warning, cause.in_full()))
        .ok()?;
    match docker_credential::get_credential_from_reader(text::decode(&bytes).as_bytes(), key) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Some(Secret::Login { user, password })
        }
        Ok(DockerCredential::IdentityToken(token)) => Some(Secret::Token(token)),
        Err(CredentialRetrievalError::NoCredentialConfigured) => None,
        // That is how a helper says that it has none.
        Err(CredentialRetrievalError::HelperFailure { stdout, .. })
            if stdout.contains("not found") =>
        {
            None
        }
        // The error's own words may quote a helper's output.
        Err(_) => {
            progress.say(
                Level::Warning,
                format!(
                    "no login for {host} can be read from {}, or from its helper",
                    config.display()
                ),
            );
            None
        }
    }
}
