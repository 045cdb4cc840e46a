//! What must hold for any input to the parsers. The fuzzer and the property tests both call this.

use std::fmt::{Debug, Display};
use std::path::{Component, Path};
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::catalog::lock::Lock;
use crate::catalog::{Choice, changelog, parse_image_list, sums};
use crate::location::Address;
use crate::oci::{Manifest, Reference, index};
use crate::release::{ArtifactName, Kind, NamedCompanion, Platform, Selector, Series, Version};
use crate::signature::{self, Pair, TrustRoot};
use crate::transfer::ContentRange;

/// Panics if `bytes` make the parser called `name` panic, or give a result that cannot be right.
pub fn check_parser(name: &str, bytes: &[u8]) {
    let text = crate::text::decode(bytes);
    match name {
        "changelog" => check_changelog(bytes, &text),
        "sums" => check_sums(bytes, &text),
        "lock" => check_lock(&text),
        "selectors" => check_selectors(&text),
        "content-range" => check_content_range(&text),
        "signature" => check_signature(bytes),
        "trust-root" => drop(TrustRoot::parse(&text)),
        "images" => check_images(bytes, &text),
        _ => panic!("there is no parser called {name}"),
    }
}

fn check_changelog(bytes: &[u8], text: &str) {
    let Ok(listing) = changelog::parse(bytes, "input") else { return };
    let text = text.to_ascii_lowercase();
    for artifact in listing.artifacts() {
        assert!(text.contains(&artifact.digest.to_string()), "a digest was made up");
        check_name(&artifact.name);
    }
}

fn check_sums(bytes: &[u8], text: &str) {
    let Ok(sums) = sums::parse(bytes, "input") else { return };
    let is_entry =
        |line: &&str| !line.trim_ascii().is_empty() && !line.trim_ascii().starts_with('#');
    let entries = text.split('\n').filter(is_entry).count();
    assert!(
        sums.len() == entries || text.contains("-----END PGP SIGNATURE-----"),
        "a line was dropped"
    );
    assert!(sums.iter().all(|sum| !sum.path.as_os_str().is_empty()));
}

fn check_lock(text: &str) {
    let Ok(lock) = Lock::parse(text, "input") else { return };
    let written = lock.to_text();
    assert_eq!(Lock::parse(&written, "output").expect("what we write opens").to_text(), written);
}

fn check_selectors(text: &str) {
    round_trip::<Selector>(text);
    round_trip::<Series>(text);
    round_trip::<NamedCompanion>(text);
    round_trip::<Choice<Kind>>(text);
    round_trip::<Choice<Platform>>(text);
    if let Some(version) = round_trip::<Version>(text) {
        check_one_step(&version.to_string());
    }
    round_trip::<ArtifactName>(text).iter().for_each(check_name);
    if let Ok(address) = text.parse::<Address>() {
        let shown = url::Url::parse(&address.to_string()).expect("a URL displays as one");
        assert!(
            shown.username().is_empty() && shown.password().is_none() && shown.query().is_none()
        );
    }
}

/// The input is a certificate, which is wrapped here so that damage reaches the DER.
fn check_signature(der: &[u8]) {
    let pem = format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        BASE64_STANDARD.encode(der)
    );
    for files in [[b"AAAA".to_vec(), pem.into_bytes()], [der.to_vec(), der.to_vec()]] {
        assert!(
            Pair(files).verify(&[0; 32], TrustRoot::built_in()).is_err(),
            "a signature was made up"
        );
    }
    signature::check_past_the_chain(der);
}

fn check_images(bytes: &[u8], text: &str) {
    drop((Manifest::parse(bytes.to_vec().into()), index::parse(bytes), parse_image_list(text)));
    round_trip::<Reference>(text);
}

fn check_content_range(text: &str) {
    let Some(range @ ContentRange { start, end, size }) = ContentRange::parse(text) else { return };
    assert!(start < end && size.is_none_or(|size| end <= size));
    let size = size.map_or("*".to_owned(), |size| size.to_string());
    assert_eq!(ContentRange::parse(&format!("bytes {start}-{}/{size}", end - 1)), Some(range));
}

fn round_trip<T: FromStr + Display + Debug + PartialEq>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    assert_eq!(value.to_string().parse::<T>().ok().as_ref(), Some(&value));
    Some(value)
}

fn check_name(name: &ArtifactName) {
    check_one_step(name.as_str());
    if let Some(platform) = name.platform() {
        [platform.os(), platform.arch()].into_iter().for_each(check_one_step);
    }
}

fn check_one_step(name: &str) {
    let steps: Vec<_> = Path::new(name).components().collect();
    assert!(
        matches!(steps[..], [Component::Normal(_)]) && !name.contains(['/', '\\', ':']),
        "{name}"
    );
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    use super::check_parser;

    const SPLINTERS: &[&str] = &[
        "",
        " ",
        "\n",
        "\r",
        "\t",
        "|",
        "#",
        "`",
        "[",
        "](",
        ")",
        "(",
        "-",
        "/",
        "\\",
        ".",
        "..",
        ",",
        "*",
        "@",
        "?",
        "=",
        "\"",
        "0",
        "9",
        "v",
        "é",
        "\u{feff}",
        "\u{a0}",
        "\0",
        "18446744073709551615",
        "# v1.99.1\n",
        "## Downloads",
    ];

    fn samples() -> Vec<(&'static str, String)> {
        let hex = "ab".repeat(64);
        let selectors = [
            "v1.36.1-rc.0",
            "1.36",
            "stable",
            "cni-plugins@v1.7.1",
            "client,all",
            "linux/arm/v7,Darwin-x86_64",
            "kubernetes-node-linux-arm.tar.gz",
            "https://u:p@h/a?b",
        ];
        let mut samples = vec![
            ("changelog", include_str!("../fixtures/sample/CHANGELOG-1.99.md").to_owned()),
            ("changelog", include_str!("../fixtures/CHANGELOG-1.36.md").replace('\n', " ")),
            ("lock", include_str!("../fixtures/version-1.lock").to_owned()),
            ("sums", format!("# c\n{hex}  a\n\\{hex} *b\\n\nSHA512 (c) = {hex}\n")),
            (
                "sums",
                format!(
                    "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n{hex}  a\n-----BEGIN PGP SIGNATURE-----\n\nAAAA\n-----END PGP SIGNATURE-----\n"
                ),
            ),
            ("trust-root", include_str!("signature/trusted_root.json").to_owned()),
            (
                "images",
                format!("- name: pause\n  dmap:\n    \"sha256:{}\": [\"3.10\"]\n", &hex[..64]),
            ),
            ("content-range", "bytes 0-99/100".to_owned()),
            ("content-range", "bytes 5-6/*".to_owned()),
        ];
        samples.extend(selectors.map(|text| ("selectors", text.to_owned())));
        samples
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 6000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn damaged_samples_break_no_parser(
            (parser, sample) in select(samples()),
            edits in vec((any::<Index>(), 0..4_usize, select(SPLINTERS)), 0..4),
        ) {
            let mut bytes = sample.into_bytes();
            for (place, removed, inserted) in edits {
                let start = place.index(bytes.len() + 1);
                bytes.splice(start..bytes.len().min(start + removed), inserted.bytes());
            }
            check_parser(parser, &bytes);
        }
    }
}
