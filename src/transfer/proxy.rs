//! The proxies that the environment names. One that does not parse is never taken for none.

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{ClientBuilder, NoProxy, Proxy};
use url::Url;

use super::Fault;
use crate::location::Address;

pub(super) struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    exceptions: String,
}

impl Proxies {
    pub fn from_environment() -> Result<Self, Fault> {
        let all = proxy("ALL_PROXY")?;
        Ok(Self {
            http: proxy("HTTP_PROXY")?.or(all.clone()),
            https: proxy("HTTPS_PROXY")?.or(all),
            exceptions: variable("NO_PROXY").map(|(_, value)| value).unwrap_or_default(),
        })
    }

    /// With none named, the system's own settings hold on macOS and Windows.
    pub fn apply(&self, mut builder: ClientBuilder) -> reqwest::Result<ClientBuilder> {
        let proxies = self.http.iter().map(|url| Proxy::http(url.clone()));
        for proxy in proxies.chain(self.https.iter().map(|url| Proxy::https(url.clone()))) {
            builder = builder.proxy(proxy?.no_proxy(NoProxy::from_string(&self.exceptions)));
        }
        Ok(builder)
    }

    /// The HTTP proxy that a request for `address` goes through.
    pub fn on_the_way_to(&self, address: &Address) -> Option<Address> {
        let proxy = if address.is_tls() { &self.https } else { &self.http }.as_ref()?;
        let matcher = Matcher::builder().all(proxy.as_str()).no(&self.exceptions).build_lossy();
        matcher.intercept(&address.to_string().parse().ok()?).filter(|_| !address.is_loopback())?;
        Address::new(proxy.clone())
    }
}

fn proxy(name: &str) -> Result<Option<Url>, Fault> {
    let Some((name, value)) = variable(name) else { return Ok(None) };
    let text = if value.contains("://") { value } else { format!("http://{value}") };
    // With a `/`, `?` or `#` in its password, a URL parses as that of another host.
    let is_whole = |url: &Url| {
        url.has_host() && !url[url::Position::BeforePath..].contains('@') && !text.contains('#')
    };
    let url = Url::parse(&text)
        .ok()
        .filter(|url| is_whole(url) && Matcher::builder().all(&text).build_strict().is_ok());
    url.map(Some).ok_or(Fault::ProxyVariable(name))
}

/// The first spelling that is set and not empty, with its value.
fn variable(upper: &str) -> Option<(String, String)> {
    // In a CGI program, whoever sends a request can set this one.
    let is_forged = upper == "HTTP_PROXY" && std::env::var_os("REQUEST_METHOD").is_some();
    [upper.to_owned(), upper.to_lowercase()].into_iter().skip(is_forged.into()).find_map(|name| {
        let value = std::env::var_os(&name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some((name, value))
    })
}
