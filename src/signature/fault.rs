//! Which check a signature failed.

/// Why a signature does not prove that Kubernetes released a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum SignatureFault {
    #[error("the .sig or .cert file is larger than 64 KiB")]
    TooLarge,
    #[error("the .sig file holds no signature in base64; it may be an error page")]
    MalformedSignature,
    #[error("the .cert file holds no certificate; it may be an error page")]
    MalformedCertificate,
    #[error("the certificate does not chain to a trusted Fulcio root: {0}")]
    Chain(String),
    #[error("the certificate chains to a root that was not valid at its time")]
    RootOutOfTime,
    #[error("the certificate's key usage is not code signing")]
    Usage,
    #[error("the certificate has no SCT from a transparency log")]
    NoTimestamp,
    #[error("the certificate's SCT is from no log that the trust root has for its time")]
    UnknownLog,
    #[error("the certificate's SCT does not verify with its log's key")]
    ForgedTimestamp,
    #[error("the certificate's identity is {0}, and not that of Kubernetes' releases")]
    Identity(String),
    #[error("the issuer of the certificate's identity is {0}, and not Google")]
    Issuer(String),
    #[error("the signature is not over this file's SHA-256")]
    OtherBytes,
}
