//! Every back end that this processor has, against NIST's examples and against `sha2`.

use std::io::{self, Cursor, Read};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::Digest as _;

use super::backend::Instructions;
use super::lanes::{Lanes, MAX_LANES, choose};
use super::word::{Kernel, Word};
use super::*;
use crate::concurrent::each;

fn oracle(bytes: &[u8]) -> Vec<Digest> {
    vec![
        Digest::Sha512(sha2::Sha512::digest(bytes).into()),
        Digest::Sha256(sha2::Sha256::digest(bytes).into()),
    ]
}

/// For any two streams or more, whether or not it is the fastest here.
fn always<W: Word>(kernel: Kernel<W>) -> Lanes<W> {
    Lanes { best: [kernel; MAX_LANES + 1].into(), ..Lanes::new(vec![kernel]) }
}

/// Those that users get, and one for each kernel.
fn backends() -> &'static [Backend] {
    static ALL: LazyLock<Vec<Backend>> = LazyLock::new(|| {
        let forced = Backend::available().into_iter().flat_map(|Backend(set)| {
            set.sha256.kernels[1..].iter().map(|&sha256| {
                let (sha512, sha256) = (always(set.sha512.kernels[1]), always(sha256));
                Backend(Box::leak(Box::new(Instructions { name: set.name, sha512, sha256 })))
            })
        });
        forced.chain(Backend::available()).collect()
    });
    &ALL
}

fn noise(seed: usize, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed as u64).fill(&mut bytes);
    bytes
}

fn both() -> Hasher {
    Hasher::new(&Algorithm::ALL)
}

fn side_by_side(backend: Backend, messages: &[Vec<u8>]) -> Vec<Vec<Digest>> {
    let mut hashers = vec![both(); messages.len()];
    Hasher::update_many(backend, hashers.iter_mut().zip(messages.iter().map(Vec::as_slice)));
    hashers.iter().map(|hasher| hasher.fingerprint().digests).collect()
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
            "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        ),
        (
            b"abc".to_vec(),
            "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a\
             2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f",
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        ),
        (
            two_blocks.into(),
            "8e959b75dae313da8cf4f72814fc143f8f7779c6eb9f7fa17299aeadb6889018\
             501d289e4900f7e4331b99dec4b5433ac7d329eeb6dd26545e96e55b874be909",
            "cf5b16a778af8380036ce59e7b0492370b249b11e8f07a51afac45037afee9d1",
        ),
        (
            vec![b'a'; 1_000_000],
            "e718483d0ce769644e2e42c7bc15b4638e1f98b13b2044285632a803afa973eb\
             de0ff244877ea60a4cb0432ce577c31beb009c5c2c49aa2e4eadb217ad8cc09b",
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0",
        ),
    ];
    for &backend in backends() {
        for (message, sha512, sha256) in &examples {
            for digests in side_by_side(backend, &vec![message.clone(); MAX_LANES]) {
                assert_eq!(
                    [digests[0].to_string(), digests[1].to_string()],
                    [*sha512, *sha256],
                    "{backend}"
                );
            }
        }
    }
}

#[test]
fn every_length_around_the_padding_boundaries() {
    for &backend in backends() {
        for first in 0..400 {
            let messages: Vec<_> =
                (first..first + MAX_LANES).map(|length| noise(length, length)).collect();
            let expected: Vec<_> = messages.iter().map(|message| oracle(message)).collect();
            assert_eq!(side_by_side(backend, &messages), expected, "{backend}, from {first}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(512), failure_persistence: None, ..ProptestConfig::default() })]

    /// At each turn some streams sit out, and the others get chunks of unequal lengths.
    #[test]
    fn lanes_join_and_leave(turns in vec(vec(proptest::option::of(0..1500_usize), 19), 1..12)) {
        for &backend in backends() {
            let (mut hashers, mut streams) = (vec![Hasher::new(&Algorithm::ALL); 19], vec![Vec::new(); 19]);
            for (turn, lengths) in turns.iter().enumerate() {
                let chunks: Vec<_> = (0..19).map(|i| lengths[i].map(|n| noise(turn * 19 + i, n))).collect();
                let present = hashers.iter_mut().zip(&chunks).filter_map(|(h, c)| Some((h, c.as_deref()?)));
                Hasher::update_many(backend, present);
                streams.iter_mut().zip(chunks).for_each(|(stream, chunk)| stream.extend(chunk.unwrap_or_default()));
            }
            for (hasher, stream) in hashers.iter().zip(&streams) {
                prop_assert_eq!(hasher.fingerprint(), Fingerprint { size: stream.len() as u64, digests: oracle(stream) });
            }
        }
    }

    /// Streams are pulled or fed in chunks of any size, and their size hints may be wrong.
    #[test]
    fn the_pool_keeps_streams_apart(
        workers in 1..5_usize,
        streams in vec((prop_oneof![0..300_000_usize, Just(65_536), Just(131_072)], proptest::option::of(1000..200_000_usize), 0..400_000_u64), 1..40),
    ) {
        for &backend in backends() {
            let pool = &Pool::new(backend, workers);
            let results = runtime().block_on(each(36, streams.iter().enumerate().collect(), |(seed, &(length, chunk, hint))| async move {
                let (bytes, chosen) = (noise(seed, length), [0..1, 1..2, 0..2][length % 3].clone());
                let fresh = Hasher::new(&Algorithm::ALL[chosen.clone()]);
                let hasher = match chunk {
                    None => pool.read([(fresh, Cursor::new(bytes.clone()), hint)]).await.remove(0).unwrap().0,
                    Some(chunk) => {
                        let pipe = pool.pipe(fresh);
                        for chunk in bytes.chunks(chunk) {
                            pipe.feed(Bytes::copy_from_slice(chunk)).await;
                        }
                        pipe.finish().await.unwrap()
                    }
                };
                (hasher.fingerprint().digests, oracle(&bytes)[chosen].to_vec())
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
        let stalled: Vec<_> = (0..9).map(|_| pool.pipe(both())).collect();
        let (flowing, bytes) = (pool.pipe(both()), noise(1, 3_000_000));
        for chunk in bytes.chunks(100_000) {
            flowing.feed(Bytes::copy_from_slice(chunk)).await;
        }
        assert_eq!(flowing.finish().await.unwrap().fingerprint().digests, oracle(&bytes));
        let broken = pool.read([(both(), Cursor::new(bytes).chain(Failing), 0)]).await.remove(0);
        assert_eq!(broken.err().unwrap().to_string(), "bad sector");
        drop(stalled);
    });
}

#[test]
#[ignore = "hashes some 50 GB; .ci/run runs it"]
fn a_stream_over_4_gib() {
    let (piece, mut oracles) = (noise(4, 1_000_003), (sha2::Sha512::new(), sha2::Sha256::new()));
    let mut hashers = vec![both(); 4];
    for _ in 0..4300 {
        oracles.0.update(&piece);
        oracles.1.update(&piece);
        Hasher::update_many(
            Backend::default(),
            hashers.iter_mut().map(|hasher| (hasher, &piece[..])),
        );
    }
    let expected =
        [Digest::Sha512(oracles.0.finalize().into()), Digest::Sha256(oracles.1.finalize().into())];
    assert!(
        hashers
            .iter()
            .all(|hasher| hasher.size() > 1 << 32 && hasher.fingerprint().digests == expected)
    );
}

#[test]
fn lanes_are_chosen_only_where_they_are_faster() {
    let kernels = [1, 16, 2].map(|lanes| Kernel::<u32> { lanes, run: |_, _| {} });
    let chosen = |times: [u64; 3]| {
        choose(&kernels, &times.map(Duration::from_micros)).map(|kernel| kernel.lanes)
    };
    // The times of 2.0, 7.3 and 3.0 GB/s.
    assert_eq!(chosen([500, 2192, 667])[1..9], [1, 2, 2, 2, 2, 2, 16, 16]);
    assert_eq!(chosen([500, 7900, 990]), [1; 17]);
}

/// A scheduler that leaves lanes empty gives the right digests, only slowly.
#[test]
fn waiting_streams_fill_all_lanes_of_either_algorithm() {
    static BYTES_IN_FULL_LANES: AtomicUsize = AtomicUsize::new(0);
    fn spy<W: Word, const N: usize>() -> Lanes<W> {
        always(Kernel {
            lanes: N,
            run: |lanes, count| {
                BYTES_IN_FULL_LANES
                    .fetch_add(lanes.len() / N * N * count * size_of::<W::Block>(), SeqCst);
            },
        })
    }
    let backend = Backend(Box::leak(Box::new(Instructions {
        name: "spy",
        sha512: spy::<_, 8>(),
        sha256: spy::<_, 16>(),
    })));
    for algorithms in [&Algorithm::ALL[..1], &Algorithm::ALL[1..], &Algorithm::ALL] {
        // The long one must start first, or it would end alone.
        let sizes = [vec![1 << 18; 60], vec![1 << 20]].concat();
        let streams =
            sizes.iter().map(|&size| (Hasher::new(algorithms), io::repeat(7).take(size), size));
        assert!(runtime().block_on(Pool::new(backend, 1).read(streams)).iter().all(Result::is_ok));
        assert_eq!(BYTES_IN_FULL_LANES.swap(0, SeqCst), algorithms.len() * (16 << 20));
    }
}
