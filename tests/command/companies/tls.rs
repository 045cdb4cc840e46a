//! Certificates: the servers', the system's and our own.

use rcgen::{BasicConstraints, CertificateParams, CertifiedKey, IsCa, KeyPair, date_time_ymd};

use super::fetch;
use crate::support::*;

/// As `openssl req -x509` makes it: signed by itself, and an authority.
fn as_by_openssl(name: &str, other_year: Option<i32>) -> CertifiedKey<KeyPair> {
    let mut params = short_lived(&[name]);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    if let Some(year) = other_year {
        (params.not_before, params.not_after) =
            (date_time_ymd(year, 1, 1), date_time_ymd(year, 12, 1));
    }
    self_signed(params)
}

#[test]
fn a_self_signed_server_is_believed_only_as_itself_by_name_and_in_date() {
    let (world, _) = World::with_one_file(1000);
    for (name, other_year, refusal) in [
        ("127.0.0.1", None, None),
        ("other.test", None, Some("another name")),
        ("127.0.0.1", Some(2001), Some("Expired")),
        ("127.0.0.1", Some(2199), Some("NotValidYet")),
    ] {
        let own = as_by_openssl(name, other_year);
        let server = Server::start_with(
            &world.path("site"),
            &own.cert.pem(),
            &own.signing_key.serialize_pem(),
            None,
        );
        world.write("server.pem", own.cert.pem());
        let run = fetch(&world, &format!("--from {} --ca-file server.pem", server.url), &[]);
        match refusal {
            None => run.exits(0),
            Some(cause) => run.exits(3).says(cause).hides("--ca-file").hides("trying again"),
        };
        world.write("server.pem", as_by_openssl(name, other_year).cert.pem());
        fetch(&world, &format!("--from {} --ca-file server.pem", server.url), &[])
            .exits(3)
            .says("certificate");
    }

    // Whoever shows the certificate must have its key too.
    let (real, thief) = (as_by_openssl("127.0.0.1", None), as_by_openssl("127.0.0.1", None));
    let server = Server::start_with(
        &world.path("site"),
        &real.cert.pem(),
        &thief.signing_key.serialize_pem(),
        None,
    );
    world.write("server.pem", real.cert.pem());
    fetch(&world, &format!("--from {} --ca-file server.pem", server.url), &[]).exits(3);
    assert_eq!(server.paths(), [""; 0]);
}

#[cfg(unix)]
#[test]
fn a_certificate_from_openssl_itself_works_with_just_a_common_name() {
    if !has_program("openssl") {
        return;
    }
    let (world, _) = World::with_one_file(1000);
    for (names, code) in [
        ("-subj /CN=127.0.0.1", 0),
        ("-subj /CN=mirror -addext subjectAltName=IP:127.0.0.1", 0),
        ("-subj /CN=127.0.0.1 -addext subjectAltName=DNS:other.test", 3),
        ("-subj /CN=other.test", 3),
    ] {
        world
            .shell(&format!(
                "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out server.pem {names}"
            ))
            .finish()
            .exits(0);
        let server = Server::start_with(
            &world.path("site"),
            &world.text("server.pem"),
            &world.text("key.pem"),
            None,
        );
        fetch(&world, &format!("--from {} --ca-file server.pem", server.url), &[]).exits(code);
        fetch(&world, &format!("--from {}", server.url), &[("SSL_CERT_FILE", "server.pem")])
            .exits(code);
    }
}

#[test]
fn a_chain_to_a_companys_authority_is_believed() {
    let (world, _) = World::with_one_file(1000);
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "The company");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    world.write("ca.pem", authority.pem());
    for (name, code) in [("127.0.0.1", 0), ("other.test", 3)] {
        let key = KeyPair::generate().unwrap();
        let leaf = short_lived(&[name]).signed_by(&key, &authority).unwrap();
        let server =
            Server::start_with(&world.path("site"), &leaf.pem(), &key.serialize_pem(), None);
        fetch(&world, &format!("--from {} --ca-file ca.pem", server.url), &[]).exits(code);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_system_without_roots_gets_mozillas_and_empty_variables_are_unset() {
    let (world, _) = World::with_one_file(1000);
    let (server, certificate) = Server::start_tls(&world.path("site"));
    let from = format!("--from {}", server.url);
    // No authority of Mozilla's has signed this server, so the refusal shows that there were some.
    for variables in
        [&[("SSL_CERT_DIR", "home")][..], &[("SSL_CERT_DIR", "home"), ("SSL_CERT_FILE", "")]]
    {
        fetch(&world, &from, variables)
            .exits(3)
            .says("UnknownIssuer")
            .hides("no root certificates");
    }
    world.write("roots/company.pem", certificate);
    fetch(&world, &from, &[("SSL_CERT_DIR", "roots"), ("SSL_CERT_FILE", "")]).exits(0);
}

#[test]
fn a_client_certificate_goes_to_the_mirrors_alone() {
    let (world, _) = World::with_one_file(1000);
    let (own, client) = (as_by_openssl("127.0.0.1", None), self_signed(short_lived(&[])));
    let (certificate, key) = (own.cert.pem(), own.signing_key.serialize_pem());
    let start =
        || Server::start_with(&world.path("site"), &certificate, &key, Some(&client.cert.pem()));
    let (mirror, other) = (start(), start());
    world.write("server.pem", &certificate);
    world.write("client.pem", client.cert.pem() + &client.signing_key.serialize_pem());
    let flags = format!("--from {} --ca-file server.pem --retries 2", mirror.url);

    fetch(&world, &flags, &[]).exits(3).says("--client-cert");
    fetch(&world, &format!("{flags} --client-cert server.pem"), &[]).exits(2).says("private key");
    fetch(&world, &format!("{flags} --client-cert client.pem"), &[]).exits(0);
    let elsewhere = other.url.clone();
    mirror.behave(move |request, _| Reply::redirect(format!("{elsewhere}{}", request.path)));
    fetch(&world, &flags, &[("KUBESUM_CLIENT_CERT", "client.pem")]).exits(3);
    assert_eq!(other.paths(), [""; 0]);
}
