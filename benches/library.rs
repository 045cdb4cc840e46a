//! Criterion benchmarks of the kernel, the parser and the library's calls.

use std::fmt::Write;
use std::hint::black_box;
use std::path::Path;
use std::{fs, slice};

use criterion::{BatchSize, Criterion, Throughput};
use kubesum::internals::{Hasher, parse_changelog};
use kubesum::{
    Absent, Algorithm, Backend, CacheFolder, Choice, DigestSource, Filter, Gates, Kubesum,
    Location, MirrorOptions, Options, Report,
};
use sha2::Digest;

/// As many as a real release has.
const FILES: usize = 22;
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
        let (site, files) = (folder.path(), folder.path().join("v1.36.1"));
        publish(site, size);
        options.network.from = vec![Location::Path(site.into())];
        options.digests.source = DigestSource::Changelogs(options.network.from.clone());
        let kubesum = Kubesum::new(options.clone()).expect("valid options");
        let everything = Filter { kinds: Some(Choice::All), platforms: Some(Choice::All) };
        let mut mirroring = MirrorOptions::default();
        mirroring.releases = release.to_vec();
        mirroring.no_binaries = true;
        let (mirror, lock) = (site.join("mirror"), site.join("mirror/kubesum.lock"));
        runtime.block_on(kubesum.mirror(&mirror, &mirroring)).expect("it verifies");
        let sums = mirror.join("release/v1.36.1/SHA512SUMS");

        // Each call is given an empty folder.
        let mut time = |name: &str, call: &dyn Fn(&Path) -> kubesum::Result<Report>| {
            group.bench_function(format!("{name}, {FILES} files of {} KiB", size >> 10), |b| {
                let empty = || tempfile::tempdir_in(site).expect("a folder");
                b.iter_batched_ref(
                    empty,
                    |out| call(out.path()).expect("it verifies"),
                    BatchSize::PerIteration,
                );
            });
        };
        time("verify", &|_| runtime.block_on(kubesum.verify(slice::from_ref(&files), None, &all)));
        time("verify_sums", &|_| runtime.block_on(kubesum.verify_sums(&sums, Absent::Fail)));
        time("fetch", &|out| runtime.block_on(kubesum.fetch(Some(&release[0]), &everything, out)));
        time("mirror", &|out| runtime.block_on(kubesum.mirror(out, &mirroring)));
        time("mirror again", &|_| runtime.block_on(kubesum.mirror(&mirror, &mirroring)));
        time("lock", &|out| runtime.block_on(kubesum.lock(&release, &all, &out.join("lock"))));
        time("gate_lock", &|_| runtime.block_on(kubesum.gate_lock(&lock, Gates::default())));
    }
}

/// Makes a release of random files, and its changelog.
fn publish(site: &Path, size: usize) {
    let files = site.join("v1.36.1");
    fs::create_dir(&files).expect("a folder");
    let mut changelog = "## Downloads for v1.36.1\nfilename | sha512 hash\n--- | ---\n".to_owned();
    for index in 0..FILES {
        let name = format!("kubernetes-node-linux-{index}.tar.gz");
        let bytes = noise(index as u64, size);
        let digest = Hasher::digest(Algorithm::Sha512, &bytes);
        let _ = writeln!(changelog, "[{name}](https://dl.example/{name}) | {digest}");
        fs::write(files.join(name), bytes).expect("a file");
    }
    fs::write(site.join("CHANGELOG-1.36.md"), changelog).expect("a file");
}
