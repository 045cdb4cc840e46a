//! Every back end that this processor has, against NIST's examples and against `sha2`.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::Digest as _;

use super::block::{BLOCK, Instructions, Kernel};
use super::*;
use crate::concurrent::each;

fn oracle(bytes: &[u8]) -> Digest {
    Digest::Sha512(sha2::Sha512::digest(bytes).into())
}

fn noise(seed: usize, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed as u64).fill(&mut bytes);
    bytes
}

fn sha512() -> Hasher {
    Hasher::new(&[Algorithm::Sha512])
}

fn side_by_side(backend: Backend, messages: &[Vec<u8>]) -> Vec<Digest> {
    let mut hashers = vec![sha512(); messages.len()];
    Hasher::update_many(backend, hashers.iter_mut().zip(messages.iter().map(Vec::as_slice)));
    hashers.iter().map(|hasher| hasher.fingerprint().digests[0]).collect()
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn every_back_end_that_the_processor_has_is_offered() {
    let names: Vec<_> = Backend::available().iter().map(Backend::to_string).collect();
    let skipped: Vec<_> =
        ["avx512", "avx2"].into_iter().filter(|n| !names.contains(&n.to_string())).collect();
    // Past the test harness's capture, so that nobody takes a skipped back end for a tested one.
    io::Write::write_all(
        &mut io::stderr(),
        format!("back ends: {names:?}; skipped: {skipped:?}\n").as_bytes(),
    )
    .unwrap();
    #[cfg(target_arch = "x86_64")]
    {
        assert_eq!(skipped.contains(&"avx512"), !is_x86_feature_detected!("avx512bw"));
        assert_eq!(skipped.contains(&"avx2"), !is_x86_feature_detected!("avx2"));
    }
    assert_eq!(names.last().unwrap(), "sha2");
}

#[test]
fn nist_examples_in_every_lane() {
    let two_blocks = "abcdefghbcdefghicdefghijdefghijkefghijklfghijklmghijklmnhijklmno\
                      ijklmnopjklmnopqklmnopqrlmnopqrsmnopqrstnopqrstu";
    let examples = [
        (
            Vec::new(),
            "cf83e1357eefb8bdf1542850d66d8007d620e4050b5715dc83f4a921d36ce9ce\
             47d0d13c5d85f2b0ff8318d2877eec2f63b931bd47417a81a538327af927da3e",
        ),
        (
            b"abc".to_vec(),
            "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a\
             2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f",
        ),
        (
            two_blocks.into(),
            "8e959b75dae313da8cf4f72814fc143f8f7779c6eb9f7fa17299aeadb6889018\
             501d289e4900f7e4331b99dec4b5433ac7d329eeb6dd26545e96e55b874be909",
        ),
        (
            vec![b'a'; 1_000_000],
            "e718483d0ce769644e2e42c7bc15b4638e1f98b13b2044285632a803afa973eb\
             de0ff244877ea60a4cb0432ce577c31beb009c5c2c49aa2e4eadb217ad8cc09b",
        ),
    ];
    for backend in Backend::available() {
        for (message, expected) in &examples {
            for digest in side_by_side(backend, &vec![message.clone(); 8]) {
                assert_eq!(digest.to_string(), *expected, "{backend}");
            }
        }
    }
}

#[test]
fn every_length_around_the_padding_boundaries() {
    for backend in Backend::available() {
        for first in 0..400 {
            let messages: Vec<_> = (first..first + 8).map(|length| noise(length, length)).collect();
            let expected: Vec<_> = messages.iter().map(|message| oracle(message)).collect();
            assert_eq!(side_by_side(backend, &messages), expected, "{backend}, from {first}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(512), failure_persistence: None, ..ProptestConfig::default() })]

    /// At each turn some streams sit out, and the others get chunks of unequal lengths.
    #[test]
    fn lanes_join_and_leave(turns in vec(vec(proptest::option::of(0..1500_usize), 11), 1..12)) {
        for backend in Backend::available() {
            let (mut hashers, mut streams) = (vec![Hasher::new(&Algorithm::ALL); 11], vec![Vec::new(); 11]);
            for (turn, lengths) in turns.iter().enumerate() {
                let chunks: Vec<_> = (0..11).map(|i| lengths[i].map(|n| noise(turn * 11 + i, n))).collect();
                let present = hashers.iter_mut().zip(&chunks).filter_map(|(h, c)| Some((h, c.as_deref()?)));
                Hasher::update_many(backend, present);
                streams.iter_mut().zip(chunks).for_each(|(stream, chunk)| stream.extend(chunk.unwrap_or_default()));
            }
            for (hasher, stream) in hashers.iter().zip(&streams) {
                let expected = vec![oracle(stream), Digest::Sha256(sha2::Sha256::digest(stream).into())];
                prop_assert_eq!(hasher.fingerprint(), Fingerprint { size: stream.len() as u64, digests: expected });
            }
        }
    }

    /// Streams are pulled or fed in chunks of any size, and their size hints may be wrong.
    #[test]
    fn the_pool_keeps_streams_apart(
        workers in 1..5_usize,
        streams in vec((prop_oneof![0..300_000_usize, Just(65_536), Just(131_072)], proptest::option::of(1000..200_000_usize), 0..400_000_u64), 1..24),
    ) {
        for backend in Backend::available() {
            let pool = &Pool::new(backend, workers);
            let results = runtime().block_on(each(12, streams.iter().enumerate().collect(), |(seed, &(length, chunk, hint))| async move {
                let bytes = noise(seed, length);
                let hasher = match chunk {
                    None => pool.read([(sha512(), Cursor::new(bytes.clone()), hint)]).await.remove(0).unwrap().0,
                    Some(chunk) => {
                        let pipe = pool.pipe(sha512());
                        for chunk in bytes.chunks(chunk) {
                            pipe.feed(Bytes::copy_from_slice(chunk)).await;
                        }
                        pipe.finish().await.unwrap()
                    }
                };
                (hasher.fingerprint().digests[0], oracle(&bytes))
            }));
            for (actual, expected) in results {
                prop_assert_eq!(actual, expected);
            }
        }
    }
}

#[test]
fn stalled_and_failing_streams_hold_up_no_other() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("bad sector"))
        }
    }
    let pool = Arc::new(Pool::new(Backend::default(), 1));
    runtime().block_on(async {
        let stalled: Vec<_> = (0..9).map(|_| pool.pipe(sha512())).collect();
        let (flowing, bytes) = (pool.pipe(sha512()), noise(1, 3_000_000));
        for chunk in bytes.chunks(100_000) {
            flowing.feed(Bytes::copy_from_slice(chunk)).await;
        }
        assert!(flowing.finish().await.unwrap().fingerprint().matches(&oracle(&bytes)));
        let broken = pool.read([(sha512(), Cursor::new(bytes).chain(Failing), 0)]).await.remove(0);
        assert_eq!(broken.err().unwrap().to_string(), "bad sector");
        drop(stalled);
    });
}

#[test]
#[ignore = "hashes some 35 GB; .ci/run runs it"]
fn a_stream_over_4_gib() {
    let piece = noise(4, 1_000_003);
    let mut oracle = sha2::Sha512::new();
    (0..4300).for_each(|_| oracle.update(&piece));
    let expected = Digest::Sha512(oracle.finalize().into());
    for backend in Backend::available() {
        let mut hashers = vec![sha512(); backend.0.break_even];
        (0..4300).for_each(|_| {
            Hasher::update_many(backend, hashers.iter_mut().map(|h| (h, &piece[..])))
        });
        assert!(hashers[0].size() > 1 << 32);
        assert!(hashers.iter().all(|hasher| hasher.fingerprint().matches(&expected)), "{backend}");
    }
}

/// A scheduler that leaves lanes empty gives the right digests, only slowly.
#[test]
fn waiting_streams_fill_all_lanes() {
    static BLOCKS_IN_FULL_LANES: AtomicUsize = AtomicUsize::new(0);
    let kernel: Kernel = |runs, count| {
        BLOCKS_IN_FULL_LANES.fetch_add(if runs.len() == 8 { 8 * count } else { 0 }, SeqCst);
        (Backend::SHA2.0.kernel)(runs, count);
    };
    let pool = Pool::new(Backend(Instructions { name: "spy", lanes: 8, break_even: 2, kernel }), 1);
    // The long one must start first, or it would end alone.
    let sizes = [vec![1 << 18; 28], vec![1 << 20]].concat();
    let streams = sizes.iter().map(|&size| (sha512(), io::repeat(7).take(size), size));
    assert!(runtime().block_on(pool.read(streams)).iter().all(Result::is_ok));
    assert_eq!(BLOCKS_IN_FULL_LANES.load(SeqCst) * BLOCK, 8 << 20);
}
