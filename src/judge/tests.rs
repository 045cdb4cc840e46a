use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::*;
use crate::catalog::lock::Lock;
use crate::catalog::{Artifact, Catalog};
use crate::cause::Cause;
use crate::check::{Attempt, Sample};
use crate::hash::{Algorithm, Digest, Hasher};
use crate::location::Location;
use crate::origin::Origin;
use crate::release::Version;
use crate::report::Reason;
use crate::transfer::Fault;

fn digest(text: &str) -> Digest {
    Hasher::digest(Algorithm::Sha256, text.as_bytes())
}

fn sample(text: &str) -> Sample {
    let mut hasher = Hasher::new(&Algorithm::ALL);
    hasher.update(text.as_bytes());
    hasher.fingerprint().into()
}

fn artifact(host: &str, text: &str) -> Artifact {
    let row =
        format!("[kubernetes.tar.gz](https://{host}/v1.80.0/kubernetes.tar.gz) | {}", digest(text));
    let catalog = Catalog::of_changelog(&format!(
        "## Downloads for v1.80.0\nfilename | sha256 hash\n--- | ---\n{row}"
    ));
    catalog.release(&version(0)).unwrap().unwrap().artifacts().next().unwrap().clone()
}

fn version(patch: u8) -> Version {
    format!("v1.80.{patch}").parse().unwrap()
}

/// The verdict and its reason, in a word each.
fn words(expected: &Expected, observation: &Observation) -> String {
    match verdict(expected, observation) {
        Verdict::Verified => "verified".to_owned(),
        Verdict::Moot => "moot".to_owned(),
        Verdict::Mismatch(objection) => {
            format!("mismatch {:?}", objection.reason).split('(').take(1).collect()
        }
        Verdict::Missing(_) => "missing".to_owned(),
        Verdict::Unexpected(_) => "unexpected".to_owned(),
        Verdict::Error(_) => "error".to_owned(),
    }
}

#[test]
fn what_is_seen_is_judged_by_what_is_expected() {
    use Place::{Flat, Mirror, Programs, Release};
    let right = artifact("a.example", "right");
    let download = || Content::Download(right.clone().into());
    let member =
        || Content::Member { tarball: right.clone().into(), digests: vec![digest("right")] };
    let listed = || Content::Listed { digest: digest("right"), origin: Origin::new("list") };
    let sidecar = |known: bool| Content::Sidecar(Algorithm::Sha256, known.then(|| digest("right")));
    let list = |is_whole| {
        let line = |is_due| Line { digest: Some(digest("right")), is_due };
        let lines = BTreeMap::from([("a".to_owned(), line(true)), ("b".to_owned(), line(false))]);
        Content::SumsList(SumsList { algorithm: Algorithm::Sha256, lines, is_whole })
    };
    let marker = || Content::Marker {
        allowed: [version(1), version(2)].into(),
        newest: Some(version(1)),
        leaving: None,
    };
    let lock = |text| {
        let mut lock = Lock::default();
        lock.insert(artifact("a.example", text));
        Seen::Lock(Arc::new(lock))
    };
    let (own_lock, place) = (|| Content::Lock(vec![right.clone()]), Origin::new("lock"));
    let binary_pin = || Content::BinaryPin {
        tarball: right.clone().into(),
        name: "kubelet".parse().unwrap(),
        digest: digest("right"),
    };
    let hashed = |text| Seen::Hashed(sample(text));
    let bytes = |text: &str| {
        Seen::Bytes(
            text.replace("RIGHT", &digest("right").to_string())
                .replace("WRONG", &digest("wrong").to_string())
                .into(),
        )
    };
    let denied =
        || Seen::Unreadable(Cause::io("read", Path::new("x"), io::ErrorKind::PermissionDenied));
    let published = |host, text| Seen::Published(artifact(host, text).into());

    #[rustfmt::skip]
    let table = [
        (download(), Mirror, hashed("right"), "verified"),
        (download(), Mirror, hashed("wrong"), "mismatch Corrupt"),
        (download(), Release, hashed("wrong"), "mismatch Corrupt"),
        (download(), Flat, hashed("wrong"), "mismatch Stale"),
        (download(), Mirror, Seen::Absent, "missing"),
        (download(), Mirror, denied(), "error"),
        (download(), Mirror, Seen::Unread, "error"),
        (download(), Mirror, bytes("RIGHT"), "error"),
        (member(), Mirror, hashed("right"), "verified"),
        (member(), Mirror, hashed("wrong"), "mismatch Derived"),
        (member(), Flat, hashed("wrong"), "mismatch OtherBuild"),
        (member(), Programs, Seen::NotPlain, "mismatch Derived"),
        (listed(), Flat, hashed("right"), "verified"),
        (listed(), Flat, hashed("wrong"), "mismatch NotAsListed"),
        (Content::Unknown(Cause::Stopped), Flat, hashed("right"), "error"),
        (Content::Unknown(Cause::Stopped), Flat, Seen::Absent, "error"),
        (Content::Nothing(Reason::Stray.into()), Flat, hashed("right"), "unexpected"),
        (Content::Nothing(Reason::Stray.into()), Flat, denied(), "unexpected"),
        (Content::Unidentified(Reason::UnknownDigest.into()), Flat, hashed("right"), "mismatch UnknownDigest"),
        (Content::Unidentified(Reason::UnknownDigest.into()), Flat, denied(), "error"),
        (sidecar(true), Mirror, bytes("RIGHT"), "verified"),
        (sidecar(true), Mirror, bytes("RIGHT\n"), "verified"),
        (sidecar(true), Mirror, bytes("RIGHT  name"), "mismatch Derived"),
        (sidecar(true), Release, bytes("RIGHT  name"), "verified"),
        (sidecar(true), Release, bytes("WRONG"), "mismatch Derived"),
        (sidecar(false), Mirror, bytes("WRONG"), "moot"),
        (list(true), Mirror, bytes("RIGHT  a\n"), "verified"),
        (list(true), Release, bytes("RIGHT  /build/v1.80.0/a"), "verified"),
        (list(true), Mirror, bytes("RIGHT  /build/v1.80.0/a"), "mismatch Derived"),
        (list(true), Mirror, bytes("RIGHT  ./a\nWRONG  b\n"), "mismatch Derived"),
        (list(true), Mirror, bytes("RIGHT  b\n"), "mismatch Behind"),
        (list(true), Mirror, bytes("RIGHT  a\nWRONG  c\n"), "mismatch Derived"),
        (list(false), Mirror, bytes("RIGHT  a\nWRONG  c\n"), "verified"),
        (list(true), Release, bytes("WRONG  c\n"), "verified"),
        (list(true), Release, bytes("rubbish"), "mismatch Derived"),
        (marker(), Mirror, bytes("v1.80.1"), "verified"),
        (marker(), Mirror, bytes("v1.80.2\n"), "verified"),
        (marker(), Mirror, bytes("v1.80.0"), "mismatch Behind"),
        (marker(), Mirror, bytes("v1.80.3"), "mismatch Derived"),
        (Content::Marker { allowed: [].into(), newest: None, leaving: None }, Mirror, bytes("v1.80.0"), "unexpected"),
        (Content::Pin { pin: right.clone().into(), url_counts: false }, Flat, published("b.example", "right"), "verified"),
        (Content::Pin { pin: right.clone().into(), url_counts: false }, Flat, published("a.example", "wrong"), "mismatch PinDiffers"),
        (Content::Pin { pin: right.clone().into(), url_counts: true }, Flat, published("a.example", "right"), "verified"),
        (Content::Pin { pin: right.clone().into(), url_counts: true }, Flat, published("b.example", "right"), "mismatch PinDiffers"),
        (Content::Pin { pin: artifact("dl.k8s.io", "right").into(), url_counts: true }, Flat, published("b.example", "right"), "verified"),
        (own_lock(), Flat, lock("right"), "verified"),
        (own_lock(), Flat, lock("wrong"), "mismatch PinDiffers"),
        (own_lock(), Flat, denied(), "error"),
        (own_lock(), Flat, Seen::Unreadable(Cause::NewerLock { origin: place.clone(), found: 9, known: 1 }), "error"),
        (own_lock(), Flat, Seen::Unreadable(Cause::DamagedLock { origin: place, fault: String::new() }), "mismatch DamagedLock"),
        (binary_pin(), Flat, Seen::Derived(digest("right")), "verified"),
        (binary_pin(), Flat, Seen::Derived(digest("wrong")), "mismatch PinDiffers"),
        (Content::Unknown(Cause::PinContradicted { origin: Origin::new("lock"), tarball: String::new() }), Programs, Seen::Absent, "mismatch PinDiffers"),
    ];
    for (row, (content, place, seen, expected)) in table.into_iter().enumerate() {
        assert_eq!(
            words(&Expected::new(content, place).due(Reason::Absent), &seen.into()),
            expected,
            "row {row}"
        );
    }
    assert_eq!(words(&Expected::new(sidecar(true), Release), &Seen::Absent.into()), "moot");
}

#[test]
fn a_failed_repair_keeps_the_finding_where_it_is_one() {
    let place = Location::Path("source".into());
    let down = || (place.clone(), Attempt::Fault(Fault::Status { code: 503, retry_after: None }));
    let outage = || Change::Undelivered(vec![down()]);
    let lie = vec![(place.clone(), Attempt::Wrong(sample("lie"))), down()];
    let wrong = || Seen::Hashed(sample("wrong"));
    #[rustfmt::skip]
    let table = [
        (Place::Mirror, wrong(), Change::Written { fingerprint: None, source: None }, "verified"),
        (Place::Mirror, wrong(), Change::Foreseen, "moot"),
        (Place::Mirror, wrong(), outage(), "mismatch Corrupt"),
        (Place::Mirror, wrong(), Change::Failed(Cause::Stopped), "mismatch Corrupt"),
        (Place::Mirror, Seen::Absent, outage(), "error"),
        (Place::Flat, wrong(), outage(), "error"),
        (Place::Flat, Seen::Absent, Change::Undelivered(lie), "mismatch Corrupt"),
    ];
    for (row, (place, seen, change, verdict)) in table.into_iter().enumerate() {
        let expected =
            Expected::new(Content::Download(artifact("a.example", "right").into()), place)
                .due(Reason::Absent);
        assert_eq!(
            words(&expected, &Observation { change: Some(change), ..seen.into() }),
            verdict,
            "row {row}"
        );
    }
}
