//! Tarballs that match their digest, and are unsound inside.

use std::io::Read;

use crate::support::*;

const KUBECTL: &str = "kubernetes/client/bin/kubectl";

/// No command takes a binary out of `tarball`, or passes one by it.
#[track_caller]
fn is_refused(tarball: &[u8], cause: &str) {
    let world = World::empty();
    world.publish_file("v1.80.0", CLIENT, tarball);
    world.write("genuine/kubectl", "kubectl");
    for command in [
        "install 1.80 kubectl --platform linux/amd64 -o bin",
        "mirror 1.80 -o m",
        "verify genuine/kubectl --release 1.80 --platform linux/amd64",
    ] {
        world.run_on_site(command).exits(3).says("cannot unpack").says(cause);
    }
    assert_eq!((world.files("bin"), world.files("m/release/v1.80.0/bin")), (vec![], vec![]));
    assert!(!world.path("m/release/stable.txt").exists());
    world.write("m/release/v1.80.0/bin/linux/amd64/kubectl", "kubectl");
    world.run_on_site("verify m/release/v1.80.0/bin").exits(3).says(cause);
}

#[test]
fn nothing_is_named_before_the_crc_confirms_it() {
    let filler = ("kubernetes/LICENSES".to_owned(), noise("filler", 2_000_000));
    let sound = tarball(&[(KUBECTL.to_owned(), b"kubectl".to_vec()), filler]);
    for from_the_end in [8, 1] {
        let mut broken = sound.clone();
        broken[sound.len() - from_the_end] ^= 1;
        is_refused(&broken, "");
    }
    is_refused(&sound[..sound.len() - 4], "");
}

#[test]
fn a_wanted_member_must_be_one_plain_file() {
    let member = |text: &str| (KUBECTL.to_owned(), text.as_bytes().to_vec());
    is_refused(&tarball(&[member("kubectl"), member("evil")]), "kubectl twice");

    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_entry_type(tar::EntryType::Link);
    header.set_size(0);
    archive.append_link(&mut header, KUBECTL, "kubernetes/elsewhere").unwrap();
    is_refused(&gzip(&archive.into_inner().unwrap()), "kubectl is a hard link");
}

#[test]
fn a_huge_header_is_refused_and_not_held_in_memory() {
    const SIZE: u64 = 600 << 20;
    // Gzip streams may follow one another, so the zeros need compressing only once.
    let mut zeros = Vec::new();
    std::io::repeat(0).take(SIZE / 100).read_to_end(&mut zeros).unwrap();
    for sort in [tar::EntryType::XHeader, tar::EntryType::GNULongName] {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(sort);
        header.set_size(SIZE);
        header.set_cksum();
        let rest = tarball(&[(KUBECTL.to_owned(), b"kubectl".to_vec())]);
        is_refused(
            &[gzip(header.as_bytes()), gzip(&zeros).repeat(100), rest].concat(),
            "longer than 1 MiB",
        );
    }
}
