//! Where secrets go, and where they never do.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use super::{FETCH, SECRET, fetch};
use crate::support::*;

#[test]
fn a_secret_that_is_not_in_the_url_never_travels_in_the_clear() {
    let (world, _) = World::with_one_file(1000);
    let proxy = ("HTTP_PROXY", &*world.server.url);
    let plain = "--from http://origin.test";
    fetch(&world, plain, &[proxy, ("KUBESUM_TOKEN", SECRET)])
        .exits(2)
        .says("plain HTTP")
        .hides(SECRET);
    world.write("logins", format!("machine origin.test login bob password {SECRET}"));
    fetch(&world, plain, &[proxy, ("NETRC", "logins")]).exits(2).says(".netrc").hides(SECRET);
    assert!(world.server.requests().is_empty() && !world.path("out").exists());

    world
        .server
        .behave(|request, _| Reply::redirect(format!("http://origin.test{}", request.path)));
    fetch(&world, "", &[proxy, ("NETRC", "logins")]).exits(2).says("plain HTTP");
    assert_eq!(world.server.requests().len(), 1);

    world.server.behave_well();
    fetch(
        &world,
        "--from http://eve:own@origin.test",
        &[proxy, ("KUBESUM_TOKEN", SECRET), ("NETRC", "logins")],
    )
    .exits(0);
    assert_eq!(world.server.requests()[0].header("authorization"), Some("Basic ZXZlOm93bg=="));
}

#[cfg(unix)]
#[test]
fn a_login_from_netrc_goes_to_its_own_host_alone() {
    let (world, _) = World::with_one_file(1000);
    let logins = format!(
        "# mine\nmachine 127.0.0.1\n  login user\n  password {SECRET}\ndefault login any password {SECRET}\n"
    );
    let elsewhere = format!("http://localhost:{}/moved", world.server.port);
    let file = world.published("v1.80.0", CLIENT);
    for saved in [logins.clone().into_bytes(), utf16(&logins)] {
        let (elsewhere, file) = (elsewhere.clone(), file.clone());
        world.server.behave(move |request, reply| match &*request.path {
            "/moved" => Reply::to(request, &file),
            path if path.ends_with(".md") => reply,
            _ => Reply::redirect(&elsewhere),
        });
        world.write("home/.netrc", saved);
        fetch(&world, "-v --changelog $SITE/ --no-cache", &[]).exits(0).hides(SECRET);
        let sent: Vec<_> = world
            .server
            .requests()
            .iter()
            .map(|request| request.header("authorization").map(str::to_owned))
            .collect();
        let login = Some("Basic dXNlcjpzM2NyZXQ=".to_owned());
        assert_eq!(sent, [login.clone(), login, None]);
    }
    world.write("home/.netrc", format!("machine 127.0.0.1 login user {SECRET}"));
    fetch(&world, "", &[]).exits(0).says("does not parse").hides(SECRET);
}

#[test]
fn no_spelling_of_an_address_puts_its_secret_in_any_output() {
    let (world, _) = World::with_one_file(10);
    let starts = vec![
        "https://",
        "http://",
        "HTTPS://",
        "https:/",
        "https:",
        "https//",
        "https:///",
        "://",
        "//",
        "",
        "htps://",
        "ftp://",
        r"https:\\",
        " https://",
        "file://",
    ];
    let marks = vec![
        "", ",", ",/", ",./", "/", "?", "#", "@", ":", "%", "^", " ", "\n", "\\", "://", "=", "'",
        "é",
    ];
    let hosts = vec![
        "mirror.test",
        "mirror.test:8443",
        "mirror",
        "127.0.0.1:1",
        "[::1]",
        "mirror.test:port",
        "",
    ];
    let places = vec![
        "FETCH --from VALUE",
        "FETCH --from=VALUE",
        "FETCH --changelog VALUE",
        "list 1.80 --upstream VALUE",
        "FETCH --form VALUE",
        "list --lock VALUE",
        "FETCH --ca-file VALUE",
        "FETCH --cache-dir=VALUE",
        "FETCH --kind VALUE",
        "FETCH --retries VALUE",
        "fetch VALUE",
        "verify VALUE",
        "verify --sums VALUE",
        "install 1.80 VALUE -o bin",
        "mirror 1.80 -o VALUE",
        "VALUE",
        "KUBESUM_FROM",
        "KUBESUM_FROM",
        "KUBESUM_FROM",
        "KUBESUM_CHANGELOG",
        "KUBESUM_UPSTREAM",
        "KUBESUM_LOCK",
        "KUBESUM_RETRIES",
        "HTTPS_PROXY",
    ];
    let strategy = (
        select(starts),
        select(marks),
        select(hosts),
        any::<bool>(),
        select(places),
        select(vec!["text", "json"]),
    );
    let config = ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let outcome = TestRunner::new(config).run(
        &strategy,
        |(start, mark, host, is_password, place, format)| {
            // In a variable, `,./` after a query is the documented way to go on with a path.
            prop_assume!(is_password || mark != ",./");
            let secret = format!("{SECRET}{mark}{SECRET}");
            let address = if is_password {
                format!("{start}bob:{secret}@{host}/k8s")
            } else {
                format!("{start}{host}/k8s?sig={secret}")
            };
            // What begins with one slash is a path.
            prop_assume!(!address.starts_with('/') || address.starts_with("//"));
            let mut command = world.command("");
            if place.contains("VALUE") {
                command.args(
                    place
                        .replace("FETCH", FETCH)
                        .split(' ')
                        .map(|word| word.replace("VALUE", &address)),
                );
            } else {
                command.args(["fetch", "1.80.0", "--platform", "linux/amd64"]).env(place, &address);
                command.envs((place == "KUBESUM_FROM").then_some(("KUBESUM_CHANGELOG", "site")));
            }
            // Only the proxy's variable needs a request, and that one is for loopback.
            command.args(if place == "HTTPS_PROXY" {
                ["--from", "site"].as_slice()
            } else {
                &["--offline"]
            });
            let run = command.args(["-v", "--format", format]).finish();
            prop_assert!(
                !(run.stdout + &run.stderr).contains(SECRET),
                "{address:?} in {place}: {}",
                run.stderr
            );
            Ok(())
        },
    );
    outcome.unwrap();
    assert!(!world.files(".").iter().any(|file| file.contains(SECRET)));
}

#[test]
fn a_path_that_looks_like_an_address_still_works() {
    let (world, _) = World::with_one_file(10);
    for folder in ["workspace@2/out", "runc@1.4.0", "./bob@company.example"] {
        world.run(&FETCH.replace("-o out", &format!("-o {folder}"))).exits(0);
    }
    world.run_on_site("verify bob@company.example").exits(0);
}
