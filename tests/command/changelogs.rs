//! Reading changelogs: `releases` and `list`.

use std::path::Path;

use crate::support::*;

/// Compares `list` with tables of expected values, row for row.
fn assert_rows(changelogs: &Path, digests: &Path, images: &Path) {
    let world = World::empty();
    let listed = |flags: &str, key: &str, fields: &[&str]| {
        let json = world
            .command(&format!("list {flags} --format json --changelog"))
            .arg(changelogs)
            .finish()
            .exits(0)
            .json();
        let row = |row: &serde_json::Value| {
            let cells: Vec<_> = fields
                .iter()
                .map(|field| row[field].to_string().replace(['"', '[', ']'], ""))
                .collect();
            cells.join("\t")
        };
        let mut rows: Vec<_> = json[key].as_array().unwrap().iter().map(row).collect();
        rows.sort();
        rows
    };
    let expected = |path: &Path, skip: usize| {
        let text = std::fs::read_to_string(path).unwrap();
        let mut rows: Vec<_> = text
            .lines()
            .skip(1)
            .map(|line| line.splitn(skip + 1, '\t').last().unwrap().to_owned())
            .collect();
        rows.sort();
        rows
    };
    assert!(
        listed("", "artifacts", &["release", "name", "algorithm", "digest", "url"])
            == expected(digests, 1)
    );
    assert!(
        listed("--images", "images", &["release", "name", "architectures"]) == expected(images, 0)
    );
}

#[test]
fn real_tables_are_read_row_for_row() {
    let fixture = |name| in_repository("fixtures").join(name);
    assert_rows(
        &fixture("CHANGELOG-1.36.md"),
        &fixture("1.36-digests.tsv"),
        &fixture("1.36-images.tsv"),
    );
}

#[test]
fn a_corpus_of_whole_changelogs_is_read_row_for_row() {
    let Some(corpus) = std::env::var_os("KUBESUM_TEST_CORPUS").map(std::path::PathBuf::from) else {
        return skipped("KUBESUM_TEST_CORPUS names no folder of real changelogs");
    };
    for set in ["recent", "historic"] {
        assert_rows(
            &corpus.join(set),
            &corpus.join(format!("{set}-digests.tsv")),
            &corpus.join(format!("{set}-images.tsv")),
        );
    }
    let world = World::empty();
    for file in std::fs::read_dir(corpus.join("no-tables")).unwrap() {
        world
            .command("list --changelog")
            .arg(file.unwrap().path())
            .finish()
            .exits(2)
            .says("no download tables");
    }
    for (release, code, text) in
        [("1.3.0", 2, "too weak"), ("1.18.7", 2, "no download tables"), ("1.4.12", 0, "wildcard")]
    {
        world
            .command(&format!("list {release} --changelog"))
            .arg(corpus.join("historic"))
            .finish()
            .exits(code)
            .says(text);
    }
}

#[test]
fn releases_come_newest_first() {
    let world = World::with(&["v1.79.9", "v1.79.10", "v1.80.0-rc.1", "v1.80.0", "v1.81.0-alpha.1"]);
    assert_eq!(world.run_on_site("releases").exits(0).stdout, "v1.80.0\nv1.79.10\nv1.79.9\n");
    assert_eq!(world.run_on_site("releases 1.80 --pre").stdout, "v1.80.0\nv1.80.0-rc.1\n");
    world.run_on_site("list stable").exits(0).says("stable is v1.80.0").hides("v1.79");
    world.run_on_site("list 1.79").exits(0).says("v1.79.10").hides("v1.79.9");
    world
        .run_on_site("list 1.81")
        .exits(2)
        .says("no final release of 1.81")
        .says("v1.81.0-alpha.1");
    world.run_on_site("list 1.80.1").exits(2).says("holds v1.80.0, v1.80.0-rc.1");
    world.run_on_site("releases 1.70").exits(2).says("v1.79.9");
    assert_eq!(
        world.run_on_site("list 1.80 --images").stdout,
        "images.example/kube-proxy:v1.80.0\n"
    );
}

#[test]
fn every_kind_of_source_gives_the_same_list() {
    let world = World::with(&["v1.80.0"]);
    let expected = world.run_on_site("list").exits(0).stdout;
    assert_eq!(expected.lines().count(), 7);
    world.write("windows.md", utf16(&world.text("site/CHANGELOG-1.80.md")));
    for source in ["windows.md", "$SITE/", "$SITE/CHANGELOG-1.80.md", "site --changelog windows.md"]
    {
        assert_eq!(world.run(&format!("list 1.80 --changelog {source}")).exits(0).stdout, expected);
    }
    let file = std::fs::File::open(world.path("windows.md")).unwrap();
    assert_eq!(world.command("list --changelog -").stdin(file).finish().stdout, expected);
    assert_eq!(
        world
            .command("list")
            .env("KUBESUM_CHANGELOG", "site,windows.md")
            .env("KUBESUM_LOCK", "")
            .finish()
            .stdout,
        expected
    );
}

#[test]
fn sources_that_disagree_fail_only_that_release() {
    let world = World::with(&["v1.80.0", "v1.80.1"]);
    let digest = sha512(&world.published("v1.80.1", NODE));
    world.write("other.md", world.text("site/CHANGELOG-1.80.md").replace(&digest, &sha512(b"")));
    world
        .run_on_site("list 1.80 --changelog other.md")
        .exits(2)
        .says("other.md, line 10")
        .says("CHANGELOG-1.80.md, line 10");
    world.run_on_site("list 1.80.0 --changelog other.md").exits(0);

    world.replace_in("other.md", &sha512(b""), "abc");
    world
        .run("fetch 1.80 --changelog other.md")
        .exits(2)
        .says("other.md, line 10")
        .hides("v1.80.0");
    world.run("list --changelog other.md").exits(2).says("damaged");
}

#[test]
fn unusable_sources_are_named() {
    let world = World::empty();
    std::fs::File::create(world.path("huge.md")).unwrap().set_len((64 << 20) + 1).unwrap();
    world.run("list --changelog huge.md").exits(2).says("64 MiB");
    let huge = std::fs::File::open(world.path("huge.md")).unwrap();
    world.command("list --changelog -").stdin(huge).finish().exits(2).says("64 MiB");
    world.run("list --changelog absent.md").exits(2).says("does not exist");
    world.run_on_site("list").exits(2).says("holds no CHANGELOG");
    world.run("list --changelog http://origin.test/a.md").exits(2).says("plain HTTP");
    world.server.behave(|_, _| Reply::redirect("http://origin.test/a.md"));
    world.run("list --changelog $SITE/a.md").exits(3).says("plain HTTP");
}

#[test]
fn platforms_are_taken_in_everyones_words() {
    let world = World::empty();
    let source = in_repository("fixtures/CHANGELOG-1.36.md");
    for (words, expected) in [
        ("linux-amd64", "linux/amd64"),
        ("Linux/x86_64", "linux/amd64"),
        ("Linux/aarch64", "linux/arm64"),
        ("linux/armv7l", "linux/arm"),
        ("linux/arm/v7", "linux/arm"),
        ("linux/arm64/v8", "linux/arm64"),
        ("Darwin/arm64", "darwin/arm64"),
        ("MINGW64_NT-10.0/i686", "windows/386"),
        ("aarch64", &format!("{}/arm64", kubesum::Platform::host().os())),
    ] {
        let arguments =
            format!("list 1.36 --kind client --platform {words} --format json --changelog");
        let json = world.command(&arguments).arg(&source).finish().exits(0).json();
        assert_eq!(json["artifacts"].as_array().unwrap().len(), 1);
        assert_eq!(json["artifacts"][0]["platform"], expected);
        assert!(json["artifacts"][0].get("status").is_none());
    }
    for choice in ["--kind server --platform darwin/arm64", "--platform linux/amd64,linux/mips"] {
        world
            .command(&format!("list 1.36 {choice} --changelog"))
            .arg(&source)
            .finish()
            .exits(2)
            .says("server (linux/amd64, ");
    }
}
