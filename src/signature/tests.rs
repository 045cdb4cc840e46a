//! A real signature against the built-in root. The tests of the command break each check alone.

use std::path::PathBuf;

use super::*;

/// `KUBESUM_TEST_SIGNATURE` names a folder with upstream's `kubectl.sig`, `.cert` and `.sha256`.
#[test]
fn a_real_signature_holds_for_its_own_digest_alone() {
    let Some(folder) = std::env::var_os("KUBESUM_TEST_SIGNATURE").map(PathBuf::from) else {
        assert!(std::env::var_os("KUBESUM_TEST_NO_SKIPS").is_none(), "this would be skipped");
        return std::io::Write::write_all(
            &mut std::io::stderr(),
            b"SKIPPED: KUBESUM_TEST_SIGNATURE is not set\n",
        )
        .unwrap();
    };
    let read = |ending| std::fs::read(folder.join("kubectl").with_extension(ending)).unwrap();
    let (pair, root) = (Pair(ENDINGS.map(read)), TrustRoot::built_in());
    let mut sha256: [u8; 32] = hex::FromHex::from_hex(read("sha256").trim_ascii()).unwrap();
    assert_eq!(pair.verify(&sha256, root), Ok(()));

    let mut no_logs = root.clone();
    no_logs.logs.clear();
    assert_eq!(pair.verify(&sha256, &no_logs), Err(SignatureFault::UnknownLog));
    sha256[31] ^= 1;
    assert_eq!(pair.verify(&sha256, root), Err(SignatureFault::OtherBytes));
}

#[test]
fn the_built_in_root_has_a_log_that_is_still_open() {
    assert!(
        TrustRoot::built_in()
            .logs
            .iter()
            .any(|log| log.valid_for.contains(std::time::Duration::MAX))
    );
}
