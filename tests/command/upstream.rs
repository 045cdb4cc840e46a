//! The default source: built-in digests, the changelogs upstream (here on loopback) and the cache.

use crate::support::*;

fn world() -> World {
    let world = World::with(&["v1.79.0", "v1.80.0", "v1.81.0-rc.0"]);
    world.fill_in_older_series();
    world
}

#[test]
fn built_in_digests_need_no_request_but_never_resolve_a_series() {
    let world = World::empty();
    let json =
        world.run("list v1.36.1 --format json --kind node --platform linux/amd64").exits(0).json();
    assert_eq!(json["artifacts"][0]["source"], "built-in");
    assert!(json["artifacts"][0]["digest"].as_str().unwrap().starts_with("4241d7"));
    world.write(NODE, "wrong");
    world
        .run(&format!("verify {NODE} --release 1.36.1 --offline"))
        .exits(1)
        .says("built-in")
        .says("--refresh");
    world.run("list 1.36 --offline").exits(3).says("not cached");
    world.run("list stable --offline").exits(3);
    assert_eq!(world.server.paths(), [""; 0]);
    world.run("list v1.36.1 --refresh").exits(3).says("404");
}

#[test]
fn a_digest_that_upstream_has_changed_is_an_error_until_refreshed() {
    let world = World::with(&["v1.36.1"]);
    world
        .run("list 1.36")
        .exits(2)
        .says("(built-in)")
        .says("CHANGELOG-1.36.md, line")
        .says("--refresh");
    world.run("list 1.36.1 --refresh").exits(0).says(&sha512(&world.published("v1.36.1", NODE)));
}

#[test]
fn links_upstream_are_not_followed() {
    let run = world().run("list 1.80").exits(0);
    assert!(run.stdout.lines().all(|line| line.contains(" https://dl.k8s.io/v1.80.0/kubernetes")));
}

#[test]
fn the_newest_series_is_found_by_probing() {
    let world = world();
    assert_eq!(world.run("releases").exits(0).stdout, "v1.80.0\n");
    assert_eq!(world.run("releases --pre").exits(0).stdout, "v1.81.0-rc.0\n");
    world.server.behave_well();
    world
        .run("install stable kubectl --platform linux/amd64 --from $SITE -o bin")
        .exits(0)
        .says("v1.80.0");
    assert!(
        world.server.requests().iter().all(|request| request.nth == 0),
        "nothing is resolved twice"
    );

    world.server.behave(
        |request, reply| if request.path.contains("1.81") { Reply::status(429) } else { reply },
    );
    world.run("list stable --retries 0").exits(3).says("429").says("--lock").hides("v1.80.0");
}

#[test]
fn the_cache_answers_for_exact_versions_only() {
    let world = world();
    world.run("list 1.80.0").exits(0);
    world.server.behave_well();
    world.run("list 1.80.0").exits(0);
    assert_eq!(world.server.paths(), [""; 0]);

    world.run("list 1.80").exits(0).says("v1.80.0");
    assert!(world.server.requests()[0].header("if-none-match").is_some());
    world.publish("v1.80.1");
    world.run("list 1.80 --offline").exits(0).says("1.80 is v1.80.0").says(" old");
    world.run("list 1.80.1").exits(0);

    world.server.behave(|_, _| Reply::status(503));
    world.run("list 1.80 --retries 0").exits(3).hides("kubernetes-node");
    world.run("list 1.80.1 --retries 0 --refresh").exits(3);
    world.run("list 1.80.1 --retries 0 --no-cache").exits(3);
    // A login page must not displace the good copy.
    world.server.behave(|_, _| Reply::whole("<html>Sign in</html>"));
    world.run("list 1.80").exits(2).says("HTML page");
    world.run("list 1.80.1").exits(0);
}

#[test]
fn a_damaged_cache_is_fetched_again() {
    let world = world();
    world.run("list 1.80.0 --cache-dir cache").exits(0);
    world.write(&format!("cache/{}", world.files("cache")[0]), "junk\n");
    world.run("list 1.80.0 --cache-dir cache").exits(0).says(NODE);
}

#[test]
fn a_digest_is_searched_in_the_four_newest_series() {
    let world = world();
    world.write("renamed", world.published("v1.79.0", NODE));
    world.run("verify renamed --offline").exits(3).says("could not finish").says("--lock");
    world.run("verify renamed --cache-dir cache").exits(0).says("v1.79.0");
    world.run("verify renamed --cache-dir cache --offline").exits(0);

    world.write("unknown", "something else");
    world.run("verify unknown").exits(1).says("1.81, 1.80, 1.79, 1.78").says("--release");
    world.server.behave(|_, _| Reply::status(500));
    world.run("verify unknown --retries 0").exits(3);
}

#[test]
fn cleaning_removes_only_what_kubesum_cached() {
    let world = world();
    world
        .run("install 1.80.0 kubectl --platform linux/amd64 --from site -o bin --cache-dir cache")
        .exits(0);
    assert_eq!(world.files("cache").len(), 2);
    world.write("cache/tarballs/mine.tar.gz", "mine");
    world.write("cache/notes.md", "mine");
    world.run("cache clean --cache-dir cache").exits(0).says("removed 2 files");
    assert_eq!(world.files("cache"), ["notes.md", "tarballs/mine.tar.gz"]);
    assert_eq!(world.run("cache dir --cache-dir cache").stdout, "cache\n");
}

#[cfg(unix)]
#[test]
fn the_cache_is_private_and_a_shared_one_is_refused() {
    let world = world();
    world.shell("umask 0; kubesum list 1.80.0").finish().exits(0);
    assert_eq!(world.mode("home/.cache/kubesum/changelogs"), 0o700);
    world
        .shell("chmod o+w ~/.cache/kubesum; kubesum list 1.80.0")
        .finish()
        .exits(3)
        .says("other users can write");
    world.command("cache dir").env_remove("HOME").finish().exits(2).says("no home folder");
}

#[test]
fn a_changelog_that_may_be_cut_short_is_not_cached() {
    let world = world();
    world.server.behave(|_, reply| reply.framed(Framing::Close));
    world
        .command("list 1.80.0 --refresh --cache-dir cache")
        .env("KUBESUM_OFFLINE", "0")
        .finish()
        .exits(0);
    assert_eq!(world.files("cache"), [""; 0]);
}

#[test]
fn a_served_folder_with_gaps_works_offline_once_it_was_read() {
    let world = World::with(&["v1.30.0"]);
    world.run("list stable --changelog $SITE/ --offline").exits(3);
    let online = world.run("list stable --changelog $SITE/").exits(0).stdout;
    assert_eq!(world.run("list stable --changelog $SITE/ --offline").exits(0).stdout, online);
    world.publish("v1.31.0");
    world.run("list stable --changelog $SITE/").exits(0).says("v1.31.0");
}
