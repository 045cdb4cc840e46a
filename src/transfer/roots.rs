//! The authorities of this machine, with those that the user adds. All calls block.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;

use super::Fault;

type Certificates = Vec<CertificateDer<'static>>;

#[derive(Debug, Default)]
pub(super) struct Authorities {
    /// All that are known as bytes. A system with a verifier of its own does not show its own.
    pub certificates: Certificates,
    /// `None` if there is no authority at all.
    pub chains: Option<Arc<dyn ServerCertVerifier>>,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[cfg(any(windows, target_vendor = "apple"))]
pub(super) fn load(
    mut certificates: Certificates,
    provider: &Arc<CryptoProvider>,
) -> Result<Authorities, Fault> {
    let named = variable("SSL_CERT_FILE");
    certificates.extend(rustls_native_certs::load_certs_from_paths(named.as_deref(), None).certs);
    let chains = rustls_platform_verifier::Verifier::new_with_extra_roots(
        certificates.clone(),
        provider.clone(),
    );
    let chains = chains.map_err(|error| Fault::Untrusted(error.to_string()))?;
    Ok(Authorities { certificates, chains: Some(Arc::new(chains)) })
}

#[cfg(not(any(windows, target_vendor = "apple")))]
pub(super) fn load(
    mut certificates: Certificates,
    provider: &Arc<CryptoProvider>,
) -> Result<Authorities, Fault> {
    certificates.extend(of_the_system(variable("SSL_CERT_FILE"), variable("SSL_CERT_DIR")));
    let mut store = rustls::RootCertStore::empty();
    store.add_parsable_certificates(certificates.iter().cloned());
    let chains =
        rustls::client::WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone());
    Ok(Authorities { certificates, chains: chains.build().ok().map(|chains| chains as _) })
}

/// Mozilla's roots stand in for a system that has none, but never for a file that the user named.
#[cfg(not(any(windows, target_vendor = "apple")))]
fn of_the_system(file: Option<PathBuf>, folders: Option<PathBuf>) -> Certificates {
    let is_named = file.is_some();
    let (file, folders) = match (file, folders) {
        (None, None) => {
            let usual = openssl_probe::probe();
            (usual.cert_file, usual.cert_dir)
        }
        (file, folders) => (file, folders.iter().flat_map(std::env::split_paths).collect()),
    };
    let mut found = rustls_native_certs::load_certs_from_paths(file.as_deref(), None).certs;
    for folder in &folders {
        found.extend(rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs);
    }
    if found.is_empty() && !is_named {
        webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec()
    } else {
        found
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn mozillas_roots_stand_in_only_where_no_file_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let (empty, file) = (Some(folder.path().to_owned()), folder.path().join("ca.pem"));
        let is_lets_encrypt =
            |root: &CertificateDer<'_>| memchr::memmem::find(root, b"ISRG Root X1").is_some();
        assert!(of_the_system(None, empty.clone()).iter().any(is_lets_encrypt));
        assert_eq!(of_the_system(Some(file.clone()), empty.clone()), []);

        let own = rcgen::generate_simple_self_signed([]).unwrap().cert;
        std::fs::write(file, own.pem()).unwrap();
        assert_eq!(of_the_system(None, empty), [own.der().clone()]);
    }
}
