//! Servers and links that misbehave. With default settings the right file must still arrive.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::time::Duration;

use crate::support::*;

const FETCH: &str = "fetch 1.80.0 --platform linux/amd64 -o out";
const SMALL: usize = 300_000;
/// Large enough to be split into ranges.
const LARGE: usize = 15_000_000;

/// Fetches one file from a server that answers as `handler` says, given the right file.
#[track_caller]
fn arrives(
    size: usize,
    flags: &str,
    handler: impl Fn(&Request, &[u8]) -> Reply + Send + Sync + 'static,
) -> (World, Run) {
    let (world, right) = World::with_one_file(size);
    let (right, shared) = (Arc::new(right.clone()), right);
    world.server.behave(move |request, _| handler(request, &shared));
    let run = world.run_on_site(&format!("{FETCH} {flags}")).exits(0);
    assert_eq!(world.files("out"), [CLIENT]);
    assert!(world.read(&format!("out/{CLIENT}")) == *right);
    (world, run)
}

fn starts(world: &World) -> Vec<usize> {
    world
        .server
        .requests()
        .iter()
        .map(|request| request.range().map_or(0, |(first, _)| first))
        .collect()
}

#[test]
fn tries_that_make_progress_resume_and_use_up_no_retries() {
    for framing in [Framing::Length, Framing::Chunked, Framing::Close] {
        let (world, _) = arrives(SMALL, "--retries 1", move |request, file| {
            Reply::to(request, file).framed(framing).cut(30_001)
        });
        assert_eq!(starts(&world), (0..10).map(|n| n * 30_001).collect::<Vec<_>>());
    }
}

#[test]
fn a_short_body_without_a_length_is_resumed() {
    let (world, run) = arrives(SMALL, "", |request, file| match request.nth {
        0 => Reply::whole(file).framed(Framing::Close).cut(100_000),
        _ => Reply::to(request, file),
    });
    assert_eq!(starts(&world), [0, 100_000]);
    run.hides("mismatch");
    let (world, _) = arrives(SMALL, "", |_, file| Reply::whole(file).framed(Framing::Close));
    assert_eq!(starts(&world), [0]);
}

#[test]
fn stalls_time_out_but_a_slow_download_does_not() {
    let (world, _) = arrives(SMALL, "--stall-timeout 1", |request, file| match request.nth {
        0 => Reply::status(0).stall_after(0),
        1 => Reply::to(request, file).stall_after(1234),
        _ => Reply::to(request, file).paced(10_000, 80),
    });
    assert_eq!(starts(&world), [0, 0, 1234]);
}

#[test]
fn passing_errors_are_retried() {
    let (world, run) =
        arrives(SMALL, "", |request, file| match [0, 408, 429, 503].get(request.nth) {
            Some(&status) => Reply::status(status),
            None => Reply::to(request, file),
        });
    assert_eq!(world.server.requests().len(), 5);
    run.says("503 Service Unavailable; trying again");
}

#[test]
fn retry_after_is_honoured() {
    let (world, run) = arrives(SMALL, "", |request, file| match request.nth {
        0 => Reply::status(429).with("Retry-After", "2"),
        _ => Reply::to(request, file),
    });
    run.says("trying again in 2.0 s");
    assert!(
        world.server.requests()[1].time - world.server.requests()[0].time >= Duration::from_secs(2)
    );
}

#[test]
fn lasting_errors_are_not_retried() {
    let (world, _) = World::with_one_file(10);
    for status in [401, 403, 404] {
        world.server.behave(move |_, _| Reply::status(status));
        world.run_on_site(FETCH).exits(3).says(&status.to_string());
        assert_eq!(world.server.requests().len(), 1);
    }
    world.server.behave(|request, _| Reply::redirect(&request.path));
    world.run_on_site(FETCH).exits(3).says("redirect loop");
    assert_eq!(world.server.requests().len(), 11);

    world.server.behave(|_, _| Reply::status(502));
    let run = world.run_on_site(&format!("{FETCH} --retries 2 --format json")).exits(3);
    assert_eq!(
        (world.server.requests().len(), &run.json()["error"]["retryable"]),
        (3, &true.into())
    );
    assert_eq!(world.files("out"), [""; 0]);
}

#[test]
fn a_dead_server_is_not_retried_for_every_file() {
    let world = World::empty();
    (0..40).for_each(|index| {
        world.publish_file("v1.80.0", &format!("kubernetes-node-linux-{index}.tar.gz"), &[index])
    });
    world.server.behave(|_, _| Reply::status(0));
    world
        .run_on_site("fetch 1.80 --kind all --platform all -o out --retries 2")
        .exits(3)
        .says("40 of 40");
    assert!(world.server.requests().len() < 70, "three tries each would be 120");
}

#[test]
fn connect_failures_are_retried() {
    let (world, _) = World::with_one_file(10);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let run = world
        .run_on_site(&format!("{FETCH} --retries 2 --from http://{closed}"))
        .exits(3)
        .says("cannot connect");
    assert_eq!(run.stderr.matches("trying again").count(), 2);
}

#[test]
fn a_large_file_comes_in_ranges_over_separate_connections() {
    let (world, _) =
        arrives(LARGE, "", |request, file| Reply::to(request, file).paced(200_000, 20));
    let requests = world.server.requests();
    assert_eq!(requests.iter().map(|request| request.connection).collect::<BTreeSet<_>>().len(), 8);
    assert!(world.server.bytes_sent() < LARGE + 10_000);

    let (world, _) = arrives(2 * LARGE, "--connections 3", |request, file| {
        Reply::to(request, file).paced(1_000_000, 10)
    });
    assert!(
        (2..=3).contains(
            &world.server.requests().iter().map(|request| request.at_once).max().unwrap()
        )
    );
}

#[test]
fn many_connections_do_not_wait_for_a_long_first_range() {
    let (world, _) = arrives(LARGE, "--connections 32", Reply::to);
    assert_eq!(world.server.requests()[0].range(), Some((0, (3 << 19) - 1)));
}

#[test]
fn no_reply_to_a_range_request_is_trusted() {
    type Liar = fn(&Request, &[u8], usize, usize) -> Reply;
    let liars: [Liar; 9] = [
        |_, file, _, _| Reply::whole(file),
        |request, file, first, last| {
            if request.nth % 2 == 0 { Reply::part(file, first, last) } else { Reply::whole(file) }
        },
        |_, file, first, last| Reply::part(file, first.saturating_sub(1000), last),
        |_, file, first, last| Reply::part(file, first + 1000, last),
        |_, file, first, last| Reply::part(file, first, last.min(first + 999_999)),
        |_, file, first, _| Reply::part(file, first, usize::MAX).framed(Framing::Chunked),
        |_, file, first, last| Reply { headers: Vec::new(), ..Reply::part(file, first, last) },
        |_, _, _, _| Reply::status(416),
        |_, file, first, last| {
            let part = Reply { headers: Vec::new(), ..Reply::part(file, first, last) };
            let range = format!("bytes {first}-{}/*", first + part.body.len().max(1) - 1);
            part.with("Content-Range", range)
        },
    ];
    for liar in liars {
        let (_, run) = arrives(LARGE, "", move |request, file| match request.range() {
            Some((first, last)) => liar(request, file, first, last),
            None => Reply::whole(file),
        });
        run.hides("mismatch");
    }
    // The header is right and the bytes are not. Only the digest can tell.
    let (_, run) = arrives(LARGE, "", |request, file| {
        let honest = Reply::to(request, file);
        Reply { body: file[..honest.body.len()].to_vec(), ..honest }
    });
    run.says("recovered from a mismatch");
}

#[test]
fn a_server_that_ignores_ranges_and_breaks_off_is_outlasted() {
    arrives(SMALL, "--retries 1", |request, file| {
        Reply::whole(file).cut(70_000 * (request.nth + 1))
    });
}

#[test]
fn ranges_that_break_off_are_completed() {
    let (world, _) = arrives(LARGE, "", |request, file| Reply::to(request, file).cut(700_001));
    assert!(world.server.bytes_sent() < LARGE + 10_000);
}

#[test]
fn an_object_that_is_replaced_midway_is_fetched_again() {
    for old_size in [LARGE, LARGE + 5] {
        let old = noise("old", old_size);
        arrives(LARGE, "", move |request, file| {
            Reply::to(request, if request.nth == 0 { &old } else { file })
        });
    }
}

#[test]
fn a_limit_on_connections_slows_but_does_not_stop() {
    let limited = |request: &Request, reply: Reply| {
        if request.at_once > 1 { Reply::status(503) } else { reply.paced(100_000, 5) }
    };
    arrives(LARGE, "", move |request, file| limited(request, Reply::to(request, file)));

    let world = World::empty();
    (0..6).for_each(|n| {
        world.publish_file(
            "v1.80.0",
            &format!("kubernetes-node-linux-{n}.tar.gz"),
            &noise(&n.to_string(), 3_000_000),
        )
    });
    world.server.behave(limited);
    world.run_on_site("fetch 1.80 --kind all --platform all -o out --retries 2").exits(0);
}

#[test]
fn a_tarball_labelled_as_gzip_encoded_is_hashed_as_stored() {
    let world = World::with(&["v1.80.0"]);
    world.server.behave(|_, reply| reply.with("Content-Encoding", "gzip"));
    world.run_on_site(FETCH).exits(0);
    assert_eq!(world.server.requests()[0].header("accept-encoding"), Some("identity"));
}

#[test]
fn a_body_past_the_limit_is_cut_off_and_deleted() {
    let (world, right) = World::with_one_file(3_000_000);
    for from in ["site", "$SITE"] {
        world
            .run_on_site(&format!("{FETCH} --max-size 1MiB --from {from}"))
            .exits(3)
            .says("--max-size");
    }
    world.server.behave(move |_, _| Reply::whole(right.clone()).framed(Framing::Chunked));
    world.run_on_site(&format!("{FETCH} --max-size 1MiB")).exits(3).says("larger than the limit");
    assert_eq!(world.files("out"), [""; 0]);
}

#[test]
fn a_rate_limit_holds_later_requests_back() {
    let (world, _) = arrives(SMALL, "--limit-rate 200k", |request, file| {
        let (first, last) = request.range().unwrap();
        Reply::part(file, first, last.min(first + 249_999))
    });
    assert!(
        world.server.requests()[1].time - world.server.requests()[0].time >= Duration::from_secs(1)
    );
}

#[test]
fn a_failed_run_leaves_a_head_start_that_is_never_trusted() {
    let (world, right) = World::with_one_file(SMALL);
    let leave_partial = || {
        world.server.behave(
            |request, reply| if request.nth == 0 { reply.cut(100_000) } else { Reply::status(404) },
        );
        world.run_on_site(FETCH).exits(3);
        world.server.behave_well();
        format!("out/{}", world.files("out")[0])
    };
    for (stale, expected_starts) in [
        (right[..100_000].to_vec(), vec![100_000]),
        (noise("stale", 100_000), vec![100_000, 0]),
        (noise("too long", SMALL + 1), vec![SMALL + 1, 0]),
        (right.clone(), vec![]),
    ] {
        world.write(&leave_partial(), stale);
        world.run_on_site(FETCH).exits(0);
        assert_eq!(
            (starts(&world), world.files("out")),
            (expected_starts, vec![CLIENT.to_owned()])
        );
        assert!(world.read(&format!("out/{CLIENT}")) == right);
        world.remove("out");
    }

    #[cfg(unix)]
    for link in
        [std::os::unix::fs::symlink, std::fs::hard_link::<std::path::PathBuf, std::path::PathBuf>]
    {
        let partial = leave_partial();
        world.remove(&partial);
        world.write("victim", "precious");
        link(world.path("victim"), world.path(&partial)).unwrap();
        world.run_on_site(FETCH).exits(0);
        assert_eq!(
            (world.text("victim"), world.files("out")),
            ("precious".to_owned(), vec![CLIENT.to_owned()])
        );
        world.remove("out");
    }

    // What was left for another release's file of the same name goes too.
    leave_partial();
    world.publish_file("v1.80.1", CLIENT, b"newer");
    world.run_on_site("fetch 1.80.1 --platform linux/amd64 -o out").exits(0);
    assert_eq!(world.files("out"), [CLIENT]);
}

#[test]
fn runs_on_one_destination_share_one_download() {
    let (world, right) = World::with_one_file(SMALL);
    world.server.behave(|_, reply| reply.paced(10_000, 20));
    let runs: Vec<_> = (0..4)
        .map(|_| world.command(&format!("{FETCH} --changelog site")).spawn().unwrap())
        .collect();
    runs.into_iter().for_each(|run| drop(Run::from(run.wait_with_output().unwrap()).exits(0)));
    assert_eq!((world.server.requests().len(), world.files("out")), (1, vec![CLIENT.to_owned()]));
    assert!(world.read(&format!("out/{CLIENT}")) == right);
}

#[test]
fn retry_after_is_honoured_for_ranges_too() {
    let (_, run) = arrives(LARGE, "", |request, file| match request.nth {
        1 => Reply::status(429).with("Retry-After", "1"),
        _ => Reply::to(request, file),
    });
    run.says("trying again in 1.0 s");
}

#[test]
fn a_page_in_place_of_a_404_does_not_hide_the_short_layout() {
    arrives(SMALL, "--from $SITE", |request, file| {
        if request.path.starts_with("/release") {
            Reply::whole("<html>Not here")
        } else {
            Reply::to(request, file)
        }
    });
}

#[test]
fn retry_after_is_capped_as_seconds_and_as_a_date() {
    let (world, _) = World::with_one_file(10);
    let tomorrow = std::time::SystemTime::now() + Duration::from_secs(86_400);
    for value in ["86400".to_owned(), httpdate::fmt_http_date(tomorrow)] {
        world.server.behave(move |_, _| Reply::status(503).with("Retry-After", &value));
        let mut child = world.command(&format!("{FETCH} --changelog site")).spawn().unwrap();
        let line = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(line.ends_with("trying again in 60.0 s"), "{line}");
    }
}
