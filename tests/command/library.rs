//! The library, as another program uses it.

use std::sync::{Arc, Mutex};

use kubesum::{
    CacheFolder, DigestSource, ErrorKind, Filter, Kubesum, Location, MirrorOptions, Options,
    Reason, Reporter, Status, Task,
};

use crate::support::*;

#[derive(Default)]
struct Recorder(Mutex<Vec<(String, u64)>>);

impl Reporter for Recorder {
    fn finished(&self, task: &Arc<Task>) {
        self.0.lock().unwrap().push((task.name().to_owned(), task.position()));
    }
}

fn kubesum(world: &World, reporter: Arc<dyn Reporter>) -> Arc<Kubesum> {
    let mut options = Options::default();
    options.digests.source = DigestSource::Changelogs(vec![Location::Path(world.path("site"))]);
    (options.cache, options.reporter) = (CacheFolder::None, Some(reporter));
    Arc::new(Kubesum::new(options).unwrap())
}

#[tokio::test]
async fn a_failure_is_an_error_that_carries_the_report() {
    let ((world, _), recorder) = (World::with_one_file(777_777), Arc::<Recorder>::default());
    let (kubesum, release) = (kubesum(&world, recorder.clone()), "stable".parse().unwrap());
    let filter = Filter { kinds: None, platforms: Some("linux/amd64".parse().unwrap()) };
    assert!(kubesum.fetch(Some(&release), &filter, &world.path("dl")).await.unwrap().changed);
    assert_eq!(*recorder.0.lock().unwrap(), [(format!("v1.80.0/{CLIENT}"), 777_777)]);

    world.corrupt(&format!("dl/{CLIENT}"));
    let error = kubesum.verify(&[world.path("dl")], None, &filter).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.report().unwrap().entries[0].status),
        (ErrorKind::Verification, Some(Status::Mismatch))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn every_operation_can_be_spawned() {
    let world = World::with(&["v1.80.0"]);
    let (kubesum, root) = (kubesum(&world, Arc::<Recorder>::default()), world.path(""));
    let entries = tokio::spawn(async move {
        let (releases, all, lock) = (["1.80".parse()?], Filter::default(), root.join("a.lock"));
        let mut mirror = MirrorOptions::default();
        mirror.releases = releases.to_vec();
        let source = Filter { kinds: Some("source".parse()?), platforms: None };
        let reports = [
            kubesum.fetch(releases.first(), &source, &root.join("dl")).await?,
            kubesum
                .install(&releases[0], &["kubectl"], &"linux/amd64".parse()?, &root.join("bin"))
                .await?,
            kubesum.lock(&releases, &all, &lock).await?,
            kubesum.update_lock(&lock).await?,
            kubesum.check_lock(&lock, kubesum::Outdated::Deny).await?,
            kubesum.mirror(&root.join("m"), &mirror).await?,
            kubesum.verify(&[root.join("m")], None, &all).await?,
            kubesum
                .verify_sums(&root.join("m/release/v1.80.0/SHA256SUMS"), kubesum::Absent::Fail)
                .await?,
        ];
        Ok::<_, kubesum::Error>(reports.map(|report| report.entries.len()))
    });
    assert_eq!(entries.await.unwrap().unwrap(), [1, 2, 7, 7, 7, 29, 29, 29]);
}

#[tokio::test]
async fn a_caller_reads_a_lock_and_downloads_one_artifact() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("lock 1.80 --kind node --platform linux/amd64").exits(0);
    let (lock, right) = (
        kubesum::Lock::read(&world.path("kubesum.lock")).unwrap(),
        world.published("v1.80.0", NODE),
    );
    let artifact = lock.artifacts().next().unwrap();
    for text in [sha512(&right), format!("SHA512:{}\n", sha512(&right).to_uppercase())] {
        assert_eq!(text.parse::<kubesum::Digest>().unwrap(), artifact.digest);
    }
    assert!(
        "md5:00".parse::<kubesum::Digest>().is_err() && "abcd".parse::<kubesum::Digest>().is_err()
    );

    let kubesum = kubesum(&world, Arc::<Recorder>::default());
    kubesum.download(artifact, &world.path("new/node.tgz")).await.unwrap();
    assert!(world.files("new") == ["node.tgz"] && world.read("new/node.tgz") == right);

    world.server.behave(|_, _| Reply::status(404));
    let error = kubesum.download(artifact, &world.path("other.tgz")).await.unwrap_err();
    let Some(Reason::Unchecked(cause)) = error.report().unwrap().entries[0].reason() else {
        panic!("{error:?}")
    };
    assert!(matches!(cause, kubesum::Cause::Download { source, .. } if source.is_not_found()));
    assert_eq!(
        std::error::Error::source(cause).unwrap().to_string(),
        "the server answered 404 Not Found"
    );
}

#[test]
fn the_library_names_no_flags() {
    let flag = regex::Regex::new(r#"(?m)^[^/\n]*"[^"\n]*\B--[a-z]{3}"#).unwrap();
    for file in walkdir::WalkDir::new(in_repository("src")).into_iter().map(Result::unwrap) {
        if file.file_type().is_file() && !file.path().starts_with(in_repository("src/cli")) {
            let text = std::fs::read_to_string(file.path()).unwrap();
            assert_eq!(flag.find(&text).map(|found| found.as_str()), None, "{file:?}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn serving_and_pushing_can_be_spawned() {
    let world = World::with(&["v1.80.0"]);
    world.run_on_site("mirror 1.80 --kind source -o m").exits(0);
    let (kubesum, mirror) = (Kubesum::new(Options::default()).unwrap(), world.path("m"));
    let pushed = tokio::spawn(async move {
        let mut serving = kubesum::ServeOptions::default();
        serving.listen.set_port(0);
        let server = kubesum.serve(&mirror, &serving).await?;
        let target = format!("http://{}", server.address()).parse()?;
        server.run(async {}).await;
        kubesum.push(&mirror, &target, &kubesum::PushOptions::default()).await
    });
    assert!(matches!(
        pushed.await.unwrap().unwrap_err().cause(),
        kubesum::Cause::NoPinnedImages(_)
    ));
}
