//! Registries that want tokens, redirect or fail.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::{MIRROR, Publisher, VERIFY, lock, mirrored, pinned};
use crate::support::*;

/// `user:secret`.
const LOGIN: &str = "dXNlcjpzZWNyZXQ=";

/// Each token is for one repository, and all expire at every tenth use of any.
fn want_tokens(site: &Publisher, login: Option<&'static str>, blobs_at: Option<String>) {
    let (url, uses) = (site.server.url.clone(), AtomicUsize::new(0));
    site.server.behave(move |request, reply| {
        let (epoch, shown) = (uses.load(SeqCst) / 10, request.header("authorization"));
        if request.path == "/token" {
            let scope = request
                .target
                .split("scope=")
                .nth(1)
                .unwrap()
                .replace("%3A", ":")
                .replace("%2F", "/");
            let is_allowed = shown == login.map(|login| format!("Basic {login}")).as_deref();
            return if is_allowed {
                Reply::whole(format!(r#"{{"access_token": "{epoch}-{scope}"}}"#))
            } else {
                Reply::status(401)
            };
        }
        let Some(rest) = request.path.strip_prefix("/v2/") else { return reply };
        let scope = format!("repository:{}:pull", rest.rsplitn(3, '/').last().unwrap());
        if shown != Some(&format!("Bearer {epoch}-{scope}")) {
            return Reply::status(401).with(
                "WWW-Authenticate",
                format!(r#"Bearer realm="{url}/token",service="a, b",scope="{scope}""#),
            );
        }
        uses.fetch_add(1, SeqCst);
        blobs_at.as_ref().map_or(reply, |other| Reply::redirect(format!("{other}{}", request.path)))
    });
}

#[test]
fn tokens_are_got_and_renewed_and_no_other_host_sees_a_secret() {
    let site = pinned();
    let other = Server::start(&site.path("site"));
    want_tokens(&site, None, None);
    site.run(MIRROR).exits(0);
    site.remove("m");

    want_tokens(&site, Some(LOGIN), Some(other.url.clone()));
    site.run(MIRROR).exits(3).says("401").says("docker login");
    let hosts = [site.server.port, other.port]
        .map(|port| format!(r#""127.0.0.1:{port}": {{"auth": "{LOGIN}"}}"#));
    site.write("home/.docker/config.json", format!(r#"{{"auths": {{{}}}}}"#, hosts.join(",")));
    site.run(&format!("{MIRROR} -v")).exits(0).hides("secret").hides(LOGIN);
    site.run(VERIFY).exits(0);
    assert!(
        other.requests().len() >= 36
            && other.requests().iter().all(|request| request.header("authorization").is_none())
    );

    site.remove("m");
    other.behave(|_, _| Reply::status(401).with("WWW-Authenticate", "Basic realm=x"));
    site.run(MIRROR).exits(3);
    assert!(other.requests().iter().all(|request| request.header("authorization").is_none()));
}

#[test]
fn a_host_behind_a_redirect_gets_no_token_that_a_login_buys() {
    let site = pinned();
    let other = Server::start(&site.path("site"));
    let realm =
        format!(r#"Bearer realm="{}/token",scope="repository:private:push""#, site.server.url);
    other.behave(move |request, reply| match request.header("authorization") {
        None => Reply::status(401).with("WWW-Authenticate", &realm),
        Some(_) => reply,
    });
    let elsewhere = other.url.replace("127.0.0.1", "localhost");
    site.server.behave(move |request, reply| {
        match (&*request.path, request.header("authorization")) {
            ("/token", None) => Reply::whole(r#"{"token": "for-anyone"}"#),
            ("/token", Some(_)) => Reply::whole(r#"{"token": "for-the-user"}"#),
            (path, _) if path.starts_with("/v2/") => Reply::redirect(format!("{elsewhere}{path}")),
            _ => reply,
        }
    });
    site.write("home/.netrc", "machine 127.0.0.1 login user password secret");
    site.run(MIRROR).exits(0);
    assert!(site.server.requests()[0].header("authorization").is_some());
    assert!(
        other
            .requests()
            .iter()
            .all(|request| request.header("authorization") != Some("Bearer for-the-user"))
    );
}

#[test]
fn a_registry_gets_no_token_that_the_login_of_another_host_buys() {
    let site = pinned();
    let other = Server::start(&site.path("site"));
    other.behave(|_, _| Reply::whole(r#"{"token": "any"}"#));
    let realm = format!(r#"Bearer realm="http://localhost:{}/token""#, other.port);
    site.server.behave(move |request, reply| match request.header("authorization") {
        None if request.path.starts_with("/v2/") => {
            Reply::status(401).with("WWW-Authenticate", &realm)
        }
        _ => reply,
    });
    site.write("home/.netrc", "machine localhost login user password secret");
    site.run(MIRROR).exits(0);
    let requests = other.requests();
    assert!(
        !requests.is_empty() && requests.iter().all(|seen| seen.header("authorization").is_none())
    );
}

#[test]
fn a_token_service_may_redirect_and_a_login_stays_with_its_origin() {
    let site = pinned();
    let other = Server::start(&site.path("site"));
    other.behave(|_, _| Reply::whole(r#"{"token": "from-elsewhere"}"#));
    let lead_to = |target: String| {
        site.server.behave(move |request, reply| {
            match (&*request.path, request.header("authorization")) {
                ("/token", _) => Reply::status(307).with("Location", &target),
                ("/moved", Some(_)) => Reply::whole(r#"{"token": "from-here"}"#),
                (_, Some("Bearer from-here" | "Bearer from-elsewhere")) => reply,
                (path, _) if !path.starts_with("/v2/") => reply,
                _ => Reply::status(401).with("WWW-Authenticate", r#"Bearer realm="/token""#),
            }
        });
    };
    let sign_in = |secret: &str| {
        let host = format!("127.0.0.1:{}", site.server.port);
        site.write(
            "home/.docker/config.json",
            format!(r#"{{"auths": {{"{host}": {{{secret}}}}}}}"#),
        );
    };
    let elsewhere = other.url.replace("127.0.0.1", "localhost");
    site.write("home/.netrc", "machine localhost login user password secret");
    sign_in(&format!(r#""auth": "{LOGIN}""#));
    for target in ["/moved", &elsewhere] {
        lead_to(target.to_owned());
        site.run(MIRROR).exits(0);
        site.remove("m");
    }

    sign_in(r#""identitytoken": "refresh-me""#);
    site.run(MIRROR).exits(3).says("identity token").hides("refresh-me");
    let requests = other.requests();
    assert!(!requests.is_empty());
    assert!(
        requests.iter().all(|seen| seen.header("authorization").is_none() && seen.body.is_empty())
    );
}

#[test]
fn a_login_comes_from_dockers_helper_and_never_travels_in_the_clear() {
    let site = pinned();
    want_tokens(&site, Some(LOGIN), None);
    site.write("config/config.json", r#"{"credsStore": "test"}"#);
    site.write(
        "docker-credential-test",
        "#!/bin/sh\nread -r host; echo '{\"Username\": \"user\", \"Secret\": \"secret\"}'",
    );
    let script = |arguments: &str| {
        site.shell(&format!("chmod +x docker-credential-test; DOCKER_CONFIG=config PATH=$PWD:$PATH kubesum {arguments}"))
    };
    script(MIRROR).finish().exits(0);
    site.remove("m/images");
    site.server.behave(|_, _| Reply::status(401).with("WWW-Authenticate", "Basic realm=x"));
    script(&MIRROR.replace("$SITE", "http://registry.test"))
        .env("HTTP_PROXY", &site.server.url)
        .finish()
        .exits(2)
        .says("plain HTTP");
    assert!(site.server.requests().iter().all(|request| request.header("authorization").is_none()));
}

#[test]
fn a_large_layer_comes_in_ranges_through_breaks_429s_and_a_second_source() {
    let mut site = Publisher::new();
    site.image("big:1", 15 << 20);
    lock(&site, "--image registry.k8s.io/big:1 --platform linux/amd64").exits(0);
    let bad = Server::start(&site.path("site"));
    bad.behave(
        |request, reply| {
            if request.path.contains("/blobs/") { Reply::whole("wrong") } else { reply }
        },
    );
    site.server.behave(|request, reply| match request.nth {
        0 => Reply::status(429).with("Retry-After", "0"),
        1 if reply.body.len() > 1 << 20 => reply.cut(1 << 20),
        _ => reply,
    });
    site.run(&MIRROR.replace("--from", &format!("--from {} --from", bad.url)))
        .exits(0)
        .says("recovered from a mismatch");
    site.run(VERIFY).exits(0);
    assert!(
        site.server.bytes_sent() < 16 << 20
            && site
                .server
                .requests()
                .iter()
                .any(|request| request.range().is_some_and(|range| range.0 > 6 << 20))
    );
    assert!(
        bad.requests()
            .iter()
            .filter(|request| request.path.contains("/manifests/"))
            .all(|request| request.header("accept").unwrap().contains("oci.image.index"))
    );
}

#[test]
fn any_web_server_in_front_of_a_mirror_is_a_source() {
    let site = mirrored();
    let plain = Server::start(&site.path("m"));
    site.run(&format!("mirror --lock kubesum.lock --from {} -o copy", plain.url)).exits(0);
    assert_eq!(site.contents("copy"), site.contents("m"));
}

#[test]
fn a_page_that_answers_for_a_registry_is_no_success() {
    let site = mirrored();
    for redirects in [true, false] {
        site.server.behave(move |request, _| match request.path.starts_with("/v2/") && redirects {
            true => Reply::redirect("/login").with("Connection", "close"),
            false => Reply::whole("").with("Connection", "close"),
        });
        site.run("push m $SITE --lock kubesum.lock").exits(3).hides("pushed");
    }
}
