//! JSON, JUnit, help and the standard streams.

use serde_json::json;

use crate::support::*;

#[test]
fn the_json_of_a_mismatch() {
    let (world, right) = World::with_one_file(10);
    world.server.behave(|_, _| Reply::whole(""));
    let run = world.run("fetch 1.80 --platform linux/amd64 --changelog site/CHANGELOG-1.80.md -o dl --format json").exits(1);
    let expected = json!({
        "version": 1, "ok": false, "changed": false, "notes": [],
        "error": {"message": "1 of 1 file failed verification", "retryable": false, "hint": null},
        "artifacts": [{
            "release": "v1.80.0", "companion": null, "name": CLIENT, "type": "tarball", "kind": "client", "platform": "linux/amd64",
            "url": format!("{}/release/v1.80.0/{CLIENT}", world.server.url),
            "algorithm": "sha512", "digest": sha512(&right), "source": "site/CHANGELOG-1.80.md",
            "path": std::path::Path::new("dl").join(CLIENT), "status": "mismatch", "action": null,
            "actual": sha512(b""), "size": 0, "signer": null, "notes": ["the file is empty"],
        }],
    });
    assert_eq!(run.json(), expected);
}

#[test]
fn a_run_that_fails_early_still_prints_its_document() {
    let world = World::with(&["v1.80.0"]);
    for arguments in ["fetch 1.70", "fetch one", "fetch --no-such-flag"] {
        let json = world.run_on_site(&format!("{arguments} --format=json")).exits(2).json();
        assert!(
            json["ok"] == false
                && json["error"]["message"].is_string()
                && json["artifacts"] == json!([])
        );
        world.run_on_site(&format!("{arguments} --format junit")).exits(2).says(r#"errors="1""#);
    }
}

#[cfg(unix)]
#[test]
fn odd_file_names_stay_text_in_every_format() {
    let (world, right) = World::with_one_file(10);
    let name = "kubernetes<&\"]]>\u{1b}[2J\u{1}\u{9b}\u{202e}\nverified .tar.gz";
    world.write(&format!("dl/{name}"), "wrong");
    world.write(&format!("dl/{CLIENT}"), right);
    let runs = ["text", "json", "junit"]
        .map(|format| world.run_on_site(&format!("verify dl --format {format}")).exits(1));
    for run in &runs {
        assert!(
            !(run.stdout.clone() + &run.stderr).contains(|c: char| c.is_control() && c != '\n'),
            "{run:?}"
        );
    }
    let [text, json, junit] = runs;
    assert_eq!(text.stdout.lines().filter(|line| line.starts_with("verified")).count(), 1);
    assert_eq!(json.json()["artifacts"][1]["name"], name);
    if has_program("xmllint") {
        world.write("report.xml", &junit.stdout);
        let query = "concat(/testsuites/testsuite/@tests, /testsuites/@failures, //testcase[failure]/@name)";
        let answer = world
            .isolated("xmllint")
            .args(["--xpath", query, "report.xml"])
            .finish()
            .exits(0)
            .stdout;
        assert!(answer.starts_with(r#"21dl/kubernetes<&"]]>\u{1b}[2J"#), "{answer}");
    }
}

#[test]
fn a_closed_output_is_an_error_and_no_panic() {
    let world = World::with(&["v1.80.0"]);
    let closed = || std::io::pipe().unwrap().1;
    world
        .command("list --changelog site")
        .stdout(closed())
        .finish()
        .exits(3)
        .says("standard output");
    world.command("verify absent").stdout(closed()).stderr(closed()).finish().exits(1);
}

#[test]
fn quiet_is_silent_on_success_and_colour_obeys_the_variables() {
    let world = World::with(&["v1.80.0"]);
    let run = world.run_on_site("fetch 1.80 --platform linux/amd64 -q -o dl").exits(0);
    assert_eq!(run.stdout + &run.stderr, "");
    let mut verify = world.command("verify dl absent --changelog site");
    verify.env("CLICOLOR_FORCE", "1").finish().says("\u{1b}[");
    verify.env("NO_COLOR", "1").finish().hides("\u{1b}[");
}

#[test]
fn help_is_short_and_ends_with_examples() {
    let world = World::empty();
    for command in [
        "",
        "releases",
        "list",
        "fetch",
        "verify",
        "install",
        "lock",
        "mirror",
        "serve",
        "push",
        "cache",
        "completions",
        "man",
    ] {
        let help = world.run(&format!("{command} --help")).exits(0).says("Examples:").stdout;
        assert!(help.lines().last().unwrap().starts_with("  kubesum "), "{help}");
        let brief =
            world.command(&format!("{command} -h")).env("COLUMNS", "80").finish().exits(0).stdout;
        assert!(
            brief.lines().count() <= 24 && brief.lines().all(|line| line.len() <= 80),
            "{brief}"
        );
    }
    world.run("completions bash").exits(0).says("--deny-outdated");
    world.run("man -o man").exits(0);
    assert!(world.text("man/kubesum-mirror.1").contains(r"no\-binaries"));
}
