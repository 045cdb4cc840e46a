//! A certificate authority and a transparency log of our own, which work as Fulcio's do.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::*;
use serde_json::json;
use sha2::{Digest, Sha256};
use x509_cert::der::{Decode, Encode};

pub struct Sigstore {
    root: CertifiedIssuer<'static, KeyPair>,
    intermediate: CertifiedIssuer<'static, KeyPair>,
    log: KeyPair,
}

/// What a certificate is to say. The default is what Kubernetes' do.
pub struct Leaf {
    pub identities: Vec<String>,
    pub raw_issuer: Option<&'static str>,
    pub der_issuer: Option<&'static str>,
    pub usage: KeyUsagePurpose,
    pub extended_usage: Vec<ExtendedKeyUsagePurpose>,
    /// On the first of June.
    pub year: i32,
    pub is_self_signed: bool,
    pub has_timestamp: bool,
    /// The log that the timestamp names, and the one that signs it, if not ours.
    pub named_log: Option<KeyPair>,
    pub signing_log: Option<KeyPair>,
}

impl Default for Leaf {
    fn default() -> Self {
        Self {
            identities: vec!["krel-staging@k8s-releng-prod.iam.gserviceaccount.com".to_owned()],
            raw_issuer: Some("https://accounts.google.com"),
            der_issuer: Some("https://accounts.google.com"),
            usage: KeyUsagePurpose::DigitalSignature,
            extended_usage: vec![ExtendedKeyUsagePurpose::CodeSigning],
            year: 2024,
            is_self_signed: false,
            has_timestamp: true,
            named_log: None,
            signing_log: None,
        }
    }
}

impl Sigstore {
    /// The root's certificate is for 2021 to 2030, and the intermediate's for longer.
    pub fn new() -> Self {
        let authority = |name: &str, from, until| {
            let mut params = CertificateParams::default();
            params.distinguished_name.push(DnType::CommonName, name);
            (params.not_before, params.not_after) =
                (date_time_ymd(from, 1, 1), date_time_ymd(until, 1, 1));
            (params.is_ca, params.key_usages) =
                (IsCa::Ca(BasicConstraints::Unconstrained), vec![KeyUsagePurpose::KeyCertSign]);
            params
        };
        let key = || KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384).unwrap();
        let root = CertifiedIssuer::self_signed(authority("root", 2021, 2031), key()).unwrap();
        let intermediate =
            CertifiedIssuer::signed_by(authority("intermediate", 2015, 2040), key(), &root)
                .unwrap();
        Self { root, intermediate, log: Self::key() }
    }

    /// For a log or a leaf.
    pub fn key() -> KeyPair {
        KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap()
    }

    pub fn trusted_root(&self) -> serde_json::Value {
        let (since, raw) = (json!({"start": "2010-01-01T00:00:00Z"}), |bytes: &[u8]| {
            BASE64_STANDARD.encode(bytes)
        });
        let chain = [&self.intermediate, &self.root]
            .map(|authority| json!({"rawBytes": raw(authority.der())}));
        let key = self.log.subject_public_key_info();
        json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [{"certChain": {"certificates": chain}, "validFor": since}],
            "ctlogs": [{"publicKey": {"rawBytes": raw(&key), "validFor": since}, "logId": {"keyId": raw(&Sha256::digest(&key))}}],
        })
    }

    /// The contents of `.sig` and `.cert`.
    pub fn sign(&self, bytes: &[u8], leaf: Leaf) -> [String; 2] {
        let (key, mut params) = (Self::key(), CertificateParams::default());
        params.distinguished_name = DistinguishedName::new();
        params.serial_number = Some(7.into());
        params.not_before = date_time_ymd(leaf.year, 6, 1);
        params.not_after = params.not_before + std::time::Duration::from_secs(600);
        params.subject_alt_names = leaf
            .identities
            .iter()
            .map(|name| SanType::Rfc822Name(name.as_str().try_into().unwrap()))
            .collect();
        (params.key_usages, params.extended_key_usages) = (vec![leaf.usage], leaf.extended_usage);
        let issuers = [
            (1, leaf.raw_issuer.map(Vec::from)),
            (8, leaf.der_issuer.map(|issuer| issuer.to_owned().to_der().unwrap())),
        ];
        for (last, value) in issuers {
            params.custom_extensions.extend(value.map(|value| {
                CustomExtension::from_oid_content(&[1, 3, 6, 1, 4, 1, 57264, 1, last], value)
            }));
        }
        let issue = |params: &CertificateParams| match leaf.is_self_signed {
            true => params.self_signed(&key).unwrap(),
            false => params.signed_by(&key, &self.intermediate).unwrap(),
        };

        let logged = x509_cert::Certificate::from_der(issue(&params).der())
            .unwrap()
            .tbs_certificate()
            .to_der()
            .unwrap();
        let time = (params.not_before.unix_timestamp() * 1000).to_be_bytes();
        let issuer = Sha256::digest(self.intermediate.key().subject_public_key_info());
        let message = [
            &[0, 0][..],
            &time,
            &[0, 1],
            &issuer,
            &(logged.len() as u32).to_be_bytes()[1..],
            &logged,
            &[0, 0],
        ]
        .concat();
        let named_log = leaf.named_log.as_ref().unwrap_or(&self.log);
        let promise = leaf.signing_log.as_ref().unwrap_or(named_log).sign(&message).unwrap();
        let sized = |bytes: &[u8]| [&(bytes.len() as u16).to_be_bytes(), bytes].concat();
        let stamp = [
            &[0][..],
            &Sha256::digest(named_log.subject_public_key_info()),
            &time,
            &[0, 0, 4, 3],
            &sized(&promise),
        ]
        .concat();
        let list = x509_cert::der::asn1::OctetString::new(sized(&sized(&stamp)))
            .unwrap()
            .to_der()
            .unwrap();
        params.custom_extensions.extend(
            leaf.has_timestamp.then(|| {
                CustomExtension::from_oid_content(&[1, 3, 6, 1, 4, 1, 11129, 2, 4, 2], list)
            }),
        );

        [
            BASE64_STANDARD.encode(key.sign(bytes).unwrap()),
            BASE64_STANDARD.encode(issue(&params).pem()),
        ]
    }
}
