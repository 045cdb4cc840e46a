//! Artifact repositories, object stores and scanning proxies.

use std::time::Duration;

use super::{FETCH, fetch};
use crate::support::*;

#[test]
fn the_wait_for_a_reply_doubles_up_to_four_times() {
    let (world, _) = World::with_one_file(1000);
    world.server.behave(|_, reply| (std::thread::sleep(Duration::from_millis(1200)), reply).1);
    fetch(&world, "--stall-timeout 0.5", &[]).exits(0).says("within 0.5 s").says("within 1 s");

    world.server.behave(|_, _| Reply::status(0).stall_after(0));
    let run =
        fetch(&world, "--stall-timeout 0.1 --retries 3", &[]).exits(3).says("--stall-timeout");
    assert_eq!((run.stderr + &run.stdout).matches("within 0.4 s").count(), 2);
}

#[test]
fn changelogs_on_an_object_store_or_in_a_partial_copy_are_found() {
    for (versions, stable) in
        [(&["v1.30.0", "v1.31.2"][..], "v1.31.2"), (&["v1.44.1", "v1.45.0-rc.0"], "v1.44.1")]
    {
        let world = World::with(versions);
        for status in [403, 404] {
            world.server.behave(
                move |_, reply| if reply.status == 404 { Reply::status(status) } else { reply },
            );
            for source in ["--upstream $SITE", "--changelog $SITE/"] {
                let cache = format!("--cache-dir cache{status}{}", source.len());
                for flags in ["", "--offline"] {
                    world
                        .run(&format!("list stable {source} {cache} {flags}"))
                        .exits(0)
                        .says(&format!("stable is {stable}"));
                }
                assert!(
                    world
                        .run(&format!("releases {source} {cache}"))
                        .exits(0)
                        .stdout
                        .starts_with(stable)
                );
            }
        }
        for status in [401, 403] {
            world.server.behave(move |_, _| Reply::status(status));
            for command in [
                "list stable",
                "releases --changelog $SITE/",
                &format!("list {stable} --changelog $SITE/"),
            ] {
                world
                    .run(&format!("{command} --no-cache"))
                    .exits(3)
                    .says(&status.to_string())
                    .says("credentials");
            }
        }
    }
}

#[test]
fn a_server_that_refuses_ranges_past_the_end_is_resumed() {
    let (world, right) = World::with_one_file(300_000);
    let like_artifactory = |request: &Request, reply: Reply| match request.range() {
        Some((_, last)) if last != usize::MAX && last >= 300_000 => Reply::status(416),
        _ => reply,
    };
    world.server.behave(
        |request, reply| if request.nth == 0 { reply.cut(100_000) } else { Reply::status(404) },
    );
    world.run(FETCH).exits(3);
    world.server.behave(like_artifactory);
    world.run(FETCH).exits(0).hides("mismatch");
    assert!(world.server.bytes_sent() < 201_000 && world.read(&format!("out/{CLIENT}")) == right);

    world.server.behave(move |request, reply| like_artifactory(request, reply).cut(100_000));
    fetch(&world, "", &[]).exits(0).hides("mismatch");
    assert!(world.server.bytes_sent() < 302_000);
}

#[test]
fn a_trickle_is_no_progress() {
    type Trickle = fn(&Request, &[u8]) -> Reply;
    let trickles: [Trickle; 4] = [
        |request, file| Reply::whole(file).cut(request.nth + 1),
        |request, file| Reply::whole(&file[..request.nth + 1]).framed(Framing::Close),
        |request, file| Reply::to(request, file).cut(1),
        |request, file| {
            request.range().map_or(Reply::status(500), |(first, _)| Reply::part(file, first, first))
        },
    ];
    let (world, right) = World::with_one_file(300_000);
    for trickle in trickles {
        let right = right.clone();
        world.server.behave(move |request, _| trickle(request, &right));
        fetch(&world, "--retries 2 --from $SITE --from site", &[]).exits(0).says("gave up on");
        assert!(world.server.requests().len() <= 5, "{}", world.server.requests().len());
    }
}
