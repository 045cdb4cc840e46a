//! Which servers are believed, and who we say that we are. All calls block.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;

use super::Fault;
use super::roots::{self, Authorities};
use crate::cause::{Cause, Result};
use crate::store::read_named;
use crate::text::decode;

pub(super) fn read_certificates(paths: &[PathBuf]) -> Result<Vec<CertificateDer<'static>>> {
    let mut all = Vec::new();
    for path in paths {
        all.extend(certificates_in(decode(&read_named(path)?).as_bytes(), path)?);
    }
    Ok(all)
}

/// A certificate with any chain for it, and its key. One PEM file may have both.
pub fn identity_in(certificate: &Path, path: &Path) -> Result<Arc<CertifiedKey>> {
    let pem = decode(&read_named(path)?).into_owned();
    let chain = if certificate == path {
        certificates_in(pem.as_bytes(), path)?
    } else {
        read_certificates(&[certificate.to_owned()])?
    };
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok();
    let identity =
        key.and_then(|key| CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider()).ok());
    identity.map(Arc::new).ok_or_else(|| Cause::NoClientKey(path.to_owned()))
}

fn certificates_in(pem: &[u8], path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Cause::NoCertificate(path.to_owned())),
    }
}

/// `trusted` is `None` for a client that will never speak TLS, since loading roots takes a while.
pub(super) fn config(
    trusted: Option<Vec<CertificateDer<'static>>>,
    identity: Option<Arc<CertifiedKey>>,
) -> Result<ClientConfig, Fault> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let authorities =
        trusted.map(|trusted| roots::load(trusted, &provider)).transpose()?.unwrap_or_default();
    let verifier = Arc::new(Verifier { authorities, provider: provider.clone() });
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder
        .expect("the provider has the default versions")
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let mut config = match identity {
        Some(identity) => {
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

/// Believes a chain to an authority, or a certificate that is itself trusted. `openssl req -x509`
/// makes one that says it is an authority, which the check of chains refuses in a server.
#[derive(Debug)]
struct Verifier {
    authorities: Authorities,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.authorities.chains {
            _ if self.authorities.certificates.iter().any(|trusted| trusted == certificate) => {
                check_dates_and_name(certificate, name, now)
                    .map(|()| ServerCertVerified::assertion())
            }
            Some(chains) => chains.verify_server_cert(certificate, chain, name, ocsp, now),
            None => Err(Error::General(
                "this machine has no root certificates to check TLS with".into(),
            )),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

fn check_dates_and_name(
    certificate: &CertificateDer<'_>,
    name: &ServerName<'_>,
    now: UnixTime,
) -> Result<(), Error> {
    let parsed =
        x509_cert::Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let fields = parsed.tbs_certificate();
    if now.as_secs() < fields.validity().not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > fields.validity().not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    // As for curl, the common name counts where there are no others.
    let common_name = fields.subject().common_name().ok().flatten().map(String::from);
    let has_no_others = matches!(fields.get_extension::<SubjectAltName>(), Ok(None));
    if has_no_others
        && common_name.is_some_and(|common| common.eq_ignore_ascii_case(&name.to_str()))
    {
        return Ok(());
    }
    rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
}
