//! Criterion benchmarks of the kernel, the parser and the library's calls.

use std::fmt::Write;
use std::fs;
use std::hint::black_box;

use criterion::{Criterion, Throughput};
use kubesum::internals::{Hasher, parse_changelog};
use kubesum::{
    Algorithm, Backend, CacheFolder, Choice, DigestSource, Filter, Kubesum, Location, Options,
};
use sha2::Digest;

const SLICE: usize = 64 * 1024;

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    kernel(&mut criterion);
    parser(&mut criterion);
    calls(&mut criterion);
    criterion.final_summary();
}

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn kernel(criterion: &mut Criterion) {
    let bytes = noise(0, 16 * SLICE);
    let mut group = criterion.benchmark_group("kernel");
    group.throughput(Throughput::Bytes(bytes.len() as u64));
    group.bench_function("sha512, sha2 crate", |b| {
        b.iter(|| sha2::Sha512::digest(black_box(&bytes)))
    });
    group.bench_function("sha256, sha2 crate", |b| {
        b.iter(|| sha2::Sha256::digest(black_box(&bytes)))
    });
    let backends = Backend::available();
    for backend in &backends[..backends.len() - 1] {
        for (algorithm, streams) in
            [(Algorithm::Sha512, 8), (Algorithm::Sha256, 16), (Algorithm::Sha256, 2)]
        {
            let mut hashers = vec![Hasher::new(&[algorithm]); streams];
            group.bench_function(
                format!("{}, {backend}, {streams} streams", algorithm.name()),
                |b| {
                    b.iter(|| {
                        Hasher::update_many(
                            *backend,
                            hashers.iter_mut().zip(bytes.chunks(bytes.len() / streams)),
                        )
                    });
                },
            );
        }
    }
}

fn parser(criterion: &mut Criterion) {
    let real = include_str!("../fixtures/CHANGELOG-1.36.md");
    let mut group = criterion.benchmark_group("parser");
    for copies in [25, 2500] {
        let text: String = (0..copies)
            .rev()
            .map(|minor| real.replace("v1.36.", &format!("v1.{minor}.")))
            .collect();
        group.throughput(Throughput::Bytes(text.len() as u64));
        for (form, text) in [("one line", text.replace('\n', " ")), ("lines", text)] {
            group.bench_function(format!("{} KB, {form}", text.len() / 1000), |b| {
                b.iter(|| parse_changelog(text.as_bytes(), "changelog").expect("it parses"));
            });
        }
    }
}

fn calls(criterion: &mut Criterion) {
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let mut group = criterion.benchmark_group("library");
    let mut options = Options::default();
    (options.cache, options.network.offline) = (CacheFolder::None, true);
    let (release, all) = (["v1.36.1".parse().expect("a version")], Filter::default());
    group.bench_function("list, built-in", |b| {
        let kubesum = || Kubesum::new(options.clone()).expect("valid options");
        b.iter(|| runtime.block_on(kubesum().list(&release, &all)).expect("it is built in"));
    });

    for size in [16 << 10, 16 << 20] {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder");
        let files = folder.path().join("v1.36.1");
        fs::create_dir(&files).expect("a folder");
        let mut changelog =
            "## Downloads for v1.36.1\nfilename | sha512 hash\n--- | ---\n".to_owned();
        for index in 0..22 {
            let name = format!("kubernetes-node-linux-{index}.tar.gz");
            let bytes = noise(index, size);
            let digest = Hasher::digest(Algorithm::Sha512, &bytes);
            let _ = writeln!(changelog, "[{name}](https://dl.example/{name}) | {digest}");
            fs::write(files.join(name), bytes).expect("a file");
        }
        fs::write(folder.path().join("CHANGELOG-1.36.md"), changelog).expect("a file");
        options.network.from = vec![Location::Path(folder.path().into())];
        options.digests.source = DigestSource::Changelogs(options.network.from.clone());
        let kubesum = Kubesum::new(options.clone()).expect("valid options");

        group.throughput(Throughput::Bytes(22 * size as u64));
        group.bench_function(format!("verify, 22 files of {} KiB", size >> 10), |b| {
            let paths = [files.clone()];
            b.iter(|| runtime.block_on(kubesum.verify(&paths, None, &all)).expect("it verifies"));
        });
        group.bench_function(format!("fetch from a folder, 22 files of {} KiB", size >> 10), |b| {
            let filter = Filter { kinds: Some(Choice::All), platforms: Some(Choice::All) };
            b.iter_batched_ref(
                || tempfile::tempdir_in(folder.path()).expect("a folder"),
                |out| {
                    runtime
                        .block_on(kubesum.fetch(Some(&release[0]), &filter, out.path()))
                        .expect("it verifies")
                },
                criterion::BatchSize::PerIteration,
            );
        });
    }
}
