use rcgen::{ExtendedKeyUsagePurpose, KeyUsagePurpose};

use super::*;

fn fetch(world: &World) -> Run {
    let _ = std::fs::remove_dir_all(world.path("dl"));
    run(world, &format!("fetch {NODES} -o dl"))
}

#[track_caller]
fn is_refused(world: &World, why: &str) {
    fetch(world).exits(1).says("its digest did match").says(why);
    assert_eq!(world.files("dl"), [""; 0], "{why}");
}

#[test]
fn each_check_refuses_what_all_the_others_would_pass() {
    let (world, sigstore) = signed();
    let (bytes, good, other_log) = (world.read(PUBLISHED), Leaf::default, || Some(Sigstore::key()));
    let named = |names: &[&str]| Leaf {
        identities: names.iter().map(|name| name.replace('*', SIGNER)).collect(),
        ..good()
    };
    for (leaf, why) in [
        (Leaf { is_self_signed: true, ..good() }, "does not chain"),
        (
            named(&["krel-trust@k8s-releng-prod.iam.gserviceaccount.com"]),
            "identity is `krel-trust@",
        ),
        (named(&["*.evil.example"]), "identity is"),
        (named(&["not-*"]), "identity is"),
        (named(&["*", "other@example.com"]), "identity is"),
        (named(&[]), "identity is none"),
        (
            Leaf {
                raw_issuer: Some("https://accounts.google.com.evil.example"),
                der_issuer: None,
                ..good()
            },
            "not Google",
        ),
        (
            Leaf { raw_issuer: None, der_issuer: Some("https://issuer.example"), ..good() },
            "not Google",
        ),
        (Leaf { der_issuer: Some("https://issuer.example"), ..good() }, "not Google"),
        (Leaf { raw_issuer: None, der_issuer: None, ..good() }, "not Google"),
        (Leaf { has_timestamp: false, ..good() }, "has no SCT"),
        (Leaf { named_log: other_log(), ..good() }, "from no log"),
        (Leaf { signing_log: other_log(), ..good() }, "does not verify with its log's key"),
        (Leaf { extended_usage: vec![ExtendedKeyUsagePurpose::ServerAuth], ..good() }, "key usage"),
        (Leaf { extended_usage: Vec::new(), ..good() }, "key usage"),
        (Leaf { usage: KeyUsagePurpose::KeyAgreement, ..good() }, "key usage"),
        (Leaf { year: 2020, ..good() }, "not valid at its time"),
        (Leaf { year: 2031, ..good() }, "not valid at its time"),
        (Leaf { year: 2041, ..good() }, "does not chain"),
    ] {
        sigstore.sign_at(&world, PUBLISHED, &bytes, leaf);
        is_refused(&world, why);
    }
    Sigstore::new().sign_at(&world, PUBLISHED, &bytes, good());
    is_refused(&world, "does not chain");
    sigstore.sign_at(&world, PUBLISHED, b"other bytes", good());
    is_refused(&world, "not over this file's SHA-256");

    for leaf in [Leaf { raw_issuer: None, ..good() }, Leaf { der_issuer: None, ..good() }] {
        sigstore.sign_at(&world, PUBLISHED, &bytes, leaf);
        fetch(&world).exits(0).says("signed");
    }
    world
        .run_on_site(&format!("fetch {NODES} --signatures -o built-in"))
        .exits(1)
        .says("--trusted-root");
}

#[test]
fn the_trust_root_says_when_an_authority_and_a_log_count() {
    let (world, sigstore) = signed();
    let (authority, log) = ("/certificateAuthorities/0/validFor", "/ctlogs/0/publicKey/validFor");
    let limit = |place: &str, end: &str, time: &str| {
        let mut root = sigstore.trusted_root();
        root.pointer_mut(place).unwrap()[end] = time.into();
        world.write("root.json", utf16(&format!("{root:#}")));
    };
    for (place, why) in [(authority, "not valid at its time"), (log, "from no log")] {
        limit(place, "end", "2024-05-31T23:59:59.999Z");
        is_refused(&world, why);
        limit(place, "start", "2024-06-01T00:00:01Z");
        is_refused(&world, why);
        limit(place, "end", "2024-06-01T02:00:00+02:00");
        fetch(&world).exits(0);
    }
    limit(log, "end", "soon");
    fetch(&world).exits(2).says("root.json is no Sigstore trust root");
    world.write("root.json", r#"{"certificateAuthorities": [], "ctlogs": []}"#);
    fetch(&world).exits(2);
}

#[test]
fn the_two_files_are_read_as_people_save_them_and_nothing_else_passes() {
    let (world, _) = signed();
    let (signature, certificate) = (format!("{PUBLISHED}.sig"), format!("{PUBLISHED}.cert"));
    for (file, why) in [
        (&signature, ".sig file holds no signature"),
        (&certificate, ".cert file holds no certificate"),
    ] {
        let good = world.text(file);
        for page in ["<html><body>Not found</body></html>", ""] {
            world.write(file, page);
            is_refused(&world, why);
        }
        world.write(file, good.clone() + &" ".repeat(64 << 10));
        is_refused(&world, "larger than 64 KiB");
        world.remove(file);
        is_refused(&world, "signature is missing");
        world.write(file, utf16(&format!("{}\n{}\n", &good[..64], &good[64..])));
        fetch(&world).exits(0);
        world.write(file, good);
    }
    world.shell(&format!("base64 -d {certificate} >pem; mv pem {certificate}")).finish().exits(0);
    fetch(&world).exits(0);
}
