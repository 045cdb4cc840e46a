//! The signed certificate timestamp (SCT) in a certificate: a log's promise to publish it. RFC
//! 6962, section 3.2, says what the log signs.

use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use sha2::{Digest, Sha256};
use x509_cert::TbsCertificate;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{Any, Decode, Encode, Tagged};
use x509_cert::ext::pkix::sct::{SignedCertificateTimestamp, SignedCertificateTimestampList};

use super::root::Log;
use super::{SignatureFault, TrustRoot};

/// Version 1, a certificate's timestamp; and then, after the time, an entry for a precertificate.
const HEAD: [u8; 2] = [0, 0];
const PRECERTIFICATE: [u8; 2] = [0, 1];

/// One good timestamp is enough.
pub(super) fn check(
    leaf: &TbsCertificate,
    issuers_key: &[u8],
    root: &TrustRoot,
) -> Result<(), SignatureFault> {
    let list = leaf.get_extension::<SignedCertificateTimestampList>().ok().flatten();
    let stamps = list.and_then(|(_, list)| list.parse_timestamps().ok()).unwrap_or_default();
    let mut fault = SignatureFault::NoTimestamp;
    for stamp in stamps.iter().filter_map(|stamp| stamp.parse_timestamp().ok()) {
        let is_its = |log: &&Log| {
            Sha256::digest(&log.raw_bytes) == stamp.log_id.key_id
                && log.valid_for.contains(Duration::from_millis(stamp.timestamp))
        };
        let Some(log) = root.logs.iter().find(is_its) else {
            fault = SignatureFault::UnknownLog;
            continue;
        };
        let message = signed_message(leaf, issuers_key, &stamp)
            .ok_or(SignatureFault::MalformedCertificate)?;
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &log.raw_bytes);
        match key.verify(&message, stamp.signature.signature.as_slice()) {
            Ok(()) => return Ok(()),
            Err(_) => fault = SignatureFault::ForgedTimestamp,
        }
    }
    Err(fault)
}

fn signed_message(
    leaf: &TbsCertificate,
    issuers_key: &[u8],
    stamp: &SignedCertificateTimestamp,
) -> Option<Vec<u8>> {
    let (logged, extensions) = (as_logged(leaf)?, stamp.extensions.as_slice());
    let parts: [&[u8]; 8] = [
        &HEAD,
        &stamp.timestamp.to_be_bytes(),
        &PRECERTIFICATE,
        &Sha256::digest(issuers_key),
        &u32::try_from(logged.len()).ok()?.to_be_bytes()[1..],
        &logged,
        &u16::try_from(extensions.len()).ok()?.to_be_bytes(),
        extensions,
    ];
    Some(parts.concat())
}

/// The log saw the certificate without its timestamps. The extensions are its last field.
fn as_logged(leaf: &TbsCertificate) -> Option<Vec<u8>> {
    let mut extensions = leaf.extensions()?.clone();
    extensions.retain(|extension| extension.extn_id != SignedCertificateTimestampList::OID);
    let mut fields = Vec::<Any>::from_der(&leaf.to_der().ok()?).ok()?;
    let last = fields.last_mut()?;
    *last = Any::new(last.tag(), extensions.to_der().ok()?).ok()?;
    fields.to_der().ok()
}
