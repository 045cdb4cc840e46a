//! `FILE.sig` and `FILE.cert`, and all the checks on them.

use aws_lc_rs::digest::SHA256;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, ParsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc5280::ID_KP_CODE_SIGNING;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{ExtendedKeyUsage, KeyUsage, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate};

use super::{SignatureFault, TrustRoot, transparency};
use crate::text::{decode, list, quote};

/// The identity that Kubernetes' release files are signed under.
pub const SIGNER: &str = "krel-staging@k8s-releng-prod.iam.gserviceaccount.com";
const ISSUER: &str = "https://accounts.google.com";

/// Fulcio's extensions for the issuer: the first holds bare text, and its successor DER.
const RAW_ISSUER: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.57264.1.1");
const DER_ISSUER: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.57264.1.8");

/// Of the two files, in the order that a [`Pair`] has them.
pub const ENDINGS: [&str; 2] = ["sig", "cert"];
/// Real ones have 96 bytes and some 1.4 KB.
pub const MAX_FILE: u64 = 64 << 10;

/// The bytes of the two files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair(pub [Vec<u8>; 2]);

impl Pair {
    /// Whether a key that was certified to [`SIGNER`] signed a file with this SHA-256.
    pub fn verify(&self, sha256: &[u8; 32], root: &TrustRoot) -> Result<(), SignatureFault> {
        let [signature, certificate] = &self.0;
        if self.0.iter().any(|file| file.len() as u64 > MAX_FILE) {
            return Err(SignatureFault::TooLarge);
        }
        let signature = base64(signature).ok_or(SignatureFault::MalformedSignature)?;
        // Upstream wraps the PEM in base64 once more, and its guide has users undo that.
        let pem = base64(certificate).unwrap_or_else(|| decode(certificate).as_bytes().to_vec());
        let der = CertificateDer::from_pem_slice(&pem)
            .map_err(|_| SignatureFault::MalformedCertificate)?;
        let certificate =
            Certificate::from_der(&der).map_err(|_| SignatureFault::MalformedCertificate)?;
        let leaf = certificate.tbs_certificate();

        let issuers_key = root.issuer_of(&der, leaf.validity().not_before.to_unix_duration())?;
        check_usage(leaf)?;
        transparency::check(leaf, &issuers_key, root)?;
        check_identity(leaf)?;
        check_issuer(leaf)?;
        check_signature(leaf, sha256, &signature).ok_or(SignatureFault::OtherBytes)
    }
}

fn base64(file: &[u8]) -> Option<Vec<u8>> {
    let text: String = decode(file).split_whitespace().collect();
    BASE64_STANDARD.decode(text).ok().filter(|bytes| !bytes.is_empty())
}

/// An authority may leave its usage open, but not the leaf.
fn check_usage(leaf: &TbsCertificate) -> Result<(), SignatureFault> {
    match (leaf.get_extension::<ExtendedKeyUsage>(), leaf.get_extension::<KeyUsage>()) {
        (Ok(Some((_, extended))), Ok(plain))
            if extended.0.contains(&ID_KP_CODE_SIGNING)
                && plain.is_none_or(|(_, plain)| plain.digital_signature()) =>
        {
            Ok(())
        }
        _ => Err(SignatureFault::Usage),
    }
}

fn check_identity(leaf: &TbsCertificate) -> Result<(), SignatureFault> {
    let names = leaf
        .get_extension::<SubjectAltName>()
        .ok()
        .flatten()
        .map(|(_, names)| names.0)
        .unwrap_or_default();
    // `quote` would take the part before the `@` for a secret.
    let shown = |name: &GeneralName| match name {
        GeneralName::Rfc822Name(address) => format!("`{:.160}`", address.as_str()),
        _ => "no e-mail address".to_owned(),
    };
    match &names[..] {
        [GeneralName::Rfc822Name(address)] if address.as_str() == SIGNER => Ok(()),
        others => Err(SignatureFault::Identity(list(others.iter().map(shown)))),
    }
}

/// Either extension will do, but two must agree.
fn check_issuer(leaf: &TbsCertificate) -> Result<(), SignatureFault> {
    let issuers = leaf.extensions().into_iter().flatten().filter_map(|extension| {
        let value = extension.extn_value.as_bytes();
        match extension.extn_id {
            RAW_ISSUER => Some(String::from_utf8_lossy(value).into_owned()),
            DER_ISSUER => Some(String::from_der(value).unwrap_or_default()),
            _ => None,
        }
    });
    match issuers.collect::<Vec<_>>() {
        issuers if !issuers.is_empty() && issuers.iter().all(|issuer| issuer == ISSUER) => Ok(()),
        others => Err(SignatureFault::Issuer(list(others.iter().map(|issuer| quote(issuer))))),
    }
}

fn check_signature(leaf: &TbsCertificate, sha256: &[u8; 32], signature: &[u8]) -> Option<()> {
    let key = ParsedPublicKey::new(
        &ECDSA_P256_SHA256_ASN1,
        leaf.subject_public_key_info().to_der().ok()?,
    )
    .ok()?;
    // The digest is our own, of the stream that was just hashed.
    let digest = aws_lc_rs::digest::Digest::import_less_safe(sha256, &SHA256).ok()?;
    key.verify_digest_sig(&digest, signature).ok()
}

/// For the fuzzer, whose certificates no authority has signed.
#[cfg(any(test, feature = "internals"))]
pub fn check_past_the_chain(der: &[u8]) {
    let Ok(certificate) = Certificate::from_der(der) else { return };
    let leaf = certificate.tbs_certificate();
    assert!(
        transparency::check(leaf, &[], TrustRoot::built_in()).is_err(),
        "a timestamp was made up"
    );
    drop((
        check_usage(leaf),
        check_identity(leaf),
        check_issuer(leaf),
        check_signature(leaf, &[0; 32], der),
    ));
}
