//! What can go wrong on the way, and whether trying again can help.

use std::error::Error as StdError;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use reqwest::StatusCode;
use rustls::AlertDescription::{
    BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA,
};
use rustls::CertificateError::{BadSignature, Other, UnknownIssuer};
use rustls::Error as Tls;

/// Why a file could not be had from one place.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Fault {
    #[error("the server answered {}", status(*code))]
    Status { code: u16, retry_after: Option<Duration> },
    #[error("the registry answered {}: {words}", status(*code))]
    Registry { code: u16, words: String },
    #[error("the proxy answered {}", status(*code))]
    Proxy { code: u16 },
    #[error("the proxy, or the server behind it, answered 403 Forbidden")]
    ForbiddenOnTheWay,
    #[error("the proxy opened no tunnel")]
    NoTunnel,
    #[error("{0} is not the URL of an HTTP or SOCKS proxy")]
    ProxyVariable(String),
    #[error("{0} would travel over plain HTTP")]
    SecretInTheClear(&'static str),
    #[error("{0}")]
    Connection(String),
    #[error("nothing arrived for {} s", .0.as_secs_f32())]
    Stalled(Duration),
    #[error("no reply began within {} s", .0.as_secs_f32())]
    NoReply(Duration),
    #[error("the server sends only a few bytes at each request")]
    Trickle,
    #[error("the server sent another range than was asked for")]
    WrongRange,
    #[error("the file changed on the server during the download")]
    Changed,
    #[error("the server's certificate is not trusted: {0}")]
    Untrusted(String),
    #[error("the server's certificate is out of date, or for another name: {0}")]
    WrongCertificate(String),
    #[error("the server wants another client certificate: {0}")]
    ClientCertificate(String),
    /// One of our own rules forbids the request.
    #[error("{0}")]
    Refused(String),
    #[error("it is larger than the limit of {}", ByteSize(*.0))]
    TooLarge(u64),
    #[error("this run is offline")]
    Offline,
    #[error(transparent)]
    File(Arc<io::Error>),
}

impl Fault {
    pub(super) fn check_size(size: u64, max_size: u64) -> Result<(), Self> {
        if size > max_size { Err(Self::TooLarge(max_size)) } else { Ok(()) }
    }

    pub(super) fn status(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } | Self::Registry { code, .. } => Some(*code),
            Self::ForbiddenOnTheWay => Some(403),
            _ => None,
        }
    }

    pub(super) fn is_transient(&self) -> bool {
        use Fault::{Connection, NoReply, NoTunnel, Proxy, Stalled, Status, Trickle, WrongRange};
        match self {
            Status { code, .. } | Proxy { code } => matches!(code, 408 | 429 | 500..),
            _ => matches!(
                self,
                Connection(_) | Stalled(_) | NoReply(_) | NoTunnel | Trickle | WrongRange
            ),
        }
    }

    /// Whether the fault lies in what the caller has set.
    pub(crate) fn is_a_setting(&self) -> bool {
        matches!(self, Self::ProxyVariable(_) | Self::SecretInTheClear(_))
    }

    pub(super) fn names_a_wait(&self) -> bool {
        self.is_transient() && matches!(self, Self::Status { retry_after: Some(_), .. })
    }

    /// Whether a later run may fare better with nothing changed.
    pub fn may_pass(&self) -> bool {
        self.is_transient() || matches!(self, Self::Changed)
    }

    /// Whether the server or the folder says that it has no such file.
    pub fn is_not_found(&self) -> bool {
        matches!(self.status(), Some(404 | 410))
            || matches!(self, Self::File(cause) if cause.kind() == io::ErrorKind::NotFound)
    }

    /// Object stores answer 403 for a missing file when they may not be listed.
    pub(crate) fn may_be_elsewhere(&self) -> bool {
        self.is_not_found() || self.status() == Some(403)
    }
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap_or_default()
}

impl From<reqwest::Error> for Fault {
    /// Keeps only the innermost cause: reqwest's own text holds the URL with its query.
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &(dyn StdError + 'static) = &error;
        let mut is_dns = false;
        loop {
            is_dns |= cause.to_string().starts_with("dns error");
            // The `source` of an I/O error skips the error that it wraps.
            let wrapped = cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
            match wrapped.map(|inner| inner as &dyn StdError).or(cause.source()) {
                Some(inner) => cause = inner,
                None => break,
            }
        }
        let words = cause.to_string();
        match cause.downcast_ref() {
            Some(
                Tls::InvalidCertificate(UnknownIssuer | BadSignature | Other(_)) | Tls::Other(_),
            ) => Self::Untrusted(words),
            Some(Tls::General(words)) => Self::Untrusted(words.clone()),
            Some(Tls::InvalidCertificate(_)) => Self::WrongCertificate(words),
            Some(Tls::AlertReceived(
                CertificateRequired | BadCertificate | UnknownCA | CertificateExpired
                | CertificateUnknown,
            )) => Self::ClientCertificate(words),
            _ if is_dns => Self::Connection(format!("the host was not found: {cause}")),
            _ if words.contains("proxy authorization required") => Self::Proxy { code: 407 },
            _ if words == "tunnel error: unsuccessful" => Self::NoTunnel,
            _ if error.is_connect() => Self::Connection(format!("cannot connect: {cause}")),
            _ => Self::Connection(format!("the connection broke: {cause}")),
        }
    }
}
