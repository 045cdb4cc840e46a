//! The authorities and logs that are believed.
//!
//! `trusted_root.json` is Sigstore's public trust root, from its root-signing project (Apache-2.0).

use std::sync::LazyLock;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use serde::{Deserialize, Deserializer, de};
use webpki::{EndEntityCert, Error, KeyUsage};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc5280::ID_KP_CODE_SIGNING;

use super::SignatureFault;

static CODE_SIGNING: ObjectIdentifier = ID_KP_CODE_SIGNING;

#[derive(Clone)]
pub struct TrustRoot {
    authorities: Vec<Authority>,
    pub(super) logs: Vec<Log>,
}

#[derive(Clone)]
struct Authority {
    anchor: TrustAnchor<'static>,
    intermediates: Vec<CertificateDer<'static>>,
    /// What the trust root says, and what its own certificate does, which webpki leaves to us.
    periods: [Period; 2],
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Log {
    /// Its public key, as a SubjectPublicKeyInfo.
    #[serde(deserialize_with = "base64")]
    pub raw_bytes: Vec<u8>,
    pub valid_for: Period,
}

/// Since the Unix epoch, with both ends.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Period {
    #[serde(deserialize_with = "time")]
    start: Option<Duration>,
    #[serde(default, deserialize_with = "time")]
    end: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RootJson {
    certificate_authorities: Vec<AuthorityEntry>,
    ctlogs: Vec<LogEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthorityEntry {
    cert_chain: Chain,
    valid_for: Period,
}

/// The root comes last.
#[derive(Deserialize)]
struct Chain {
    certificates: Vec<CertificateEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CertificateEntry {
    #[serde(deserialize_with = "base64")]
    raw_bytes: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogEntry {
    public_key: Log,
}

impl TrustRoot {
    pub fn built_in() -> &'static Self {
        static ROOT: LazyLock<TrustRoot> = LazyLock::new(|| {
            TrustRoot::parse(include_str!("trusted_root.json")).expect("a test reads it")
        });
        &ROOT
    }

    /// The error says what is wrong.
    pub fn parse(json: &str) -> Result<Self, String> {
        let RootJson { certificate_authorities, ctlogs } =
            serde_json::from_str(json).map_err(|error| error.to_string())?;
        if certificate_authorities.is_empty() || ctlogs.is_empty() {
            return Err("it has no certificate authority, or no CT log".to_owned());
        }
        let authorities =
            certificate_authorities.into_iter().map(Authority::of).collect::<Option<_>>();
        let authorities = authorities.ok_or("an authority has no readable root certificate")?;
        Ok(Self { authorities, logs: ctlogs.into_iter().map(|log| log.public_key).collect() })
    }

    /// The public key of whoever issued `leaf`, if that is trusted at `time` and no certificate on
    /// the way rules out code signing.
    pub(super) fn issuer_of(
        &self,
        leaf: &CertificateDer<'_>,
        time: Duration,
    ) -> Result<Vec<u8>, SignatureFault> {
        let leaf =
            EndEntityCert::try_from(leaf).map_err(|_| SignatureFault::MalformedCertificate)?;
        let mut fault = None;
        for Authority { anchor, intermediates, periods } in &self.authorities {
            let anchors = std::slice::from_ref(anchor);
            let usage = KeyUsage::required_if_present(CODE_SIGNING.as_bytes());
            let at = UnixTime::since_unix_epoch(time);
            match leaf.verify_for_usage(
                webpki::ALL_VERIFICATION_ALGS,
                anchors,
                intermediates,
                at,
                usage,
                None,
                None,
            ) {
                Ok(path) if periods.iter().all(|period| period.contains(time)) => {
                    return Ok(path.issuer_spki().to_vec());
                }
                Ok(_) => fault = Some(SignatureFault::RootOutOfTime),
                Err(Error::RequiredEkuNotFoundContext(_)) => fault = Some(SignatureFault::Usage),
                // Two authorities may have one name, so these say nothing of the others.
                Err(Error::UnknownIssuer | Error::InvalidSignatureForPublicKey) => {}
                Err(other) => fault = fault.or(Some(SignatureFault::Chain(other.to_string()))),
            }
        }
        Err(fault.unwrap_or(SignatureFault::Chain("none of them issued it".to_owned())))
    }
}

impl Authority {
    fn of(entry: AuthorityEntry) -> Option<Self> {
        let mut intermediates: Vec<CertificateDer<'_>> =
            entry.cert_chain.certificates.into_iter().map(|one| one.raw_bytes.into()).collect();
        let root = intermediates.pop()?;
        let validity = *Certificate::from_der(&root).ok()?.tbs_certificate().validity();
        let own = Period {
            start: Some(validity.not_before.to_unix_duration()),
            end: Some(validity.not_after.to_unix_duration()),
        };
        let anchor = webpki::anchor_from_trusted_cert(&root).ok()?.to_owned();
        Some(Self { anchor, intermediates, periods: [entry.valid_for, own] })
    }
}

impl Period {
    pub fn contains(self, time: Duration) -> bool {
        self.start.is_some_and(|start| start <= time) && self.end.is_none_or(|end| time <= end)
    }
}

fn base64<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(from)?).map_err(de::Error::custom)
}

fn time<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let parse = |text: String| {
        let time = chrono::DateTime::parse_from_rfc3339(&text).map_err(de::Error::custom)?;
        Ok(Duration::from_millis(time.timestamp_millis().try_into().unwrap_or(0)))
    };
    Option::<String>::deserialize(from)?.map(parse).transpose()
}
