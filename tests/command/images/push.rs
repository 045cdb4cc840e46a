//! Pushing odd images, and to registries with habits of their own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{MIRROR, Publisher, lock, mirrored};
use crate::support::*;

/// Keeps what it is sent, by path.
struct Registry {
    server: Server,
    held: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Registry {
    /// `habit` may answer a request in its place. A token is the query that asked for it.
    fn start(
        site: &Publisher,
        habit: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let registry = Self { server: Server::start(&site.path("none")), held: Arc::default() };
        let held = registry.held.clone();
        registry.server.behave(move |request, _| {
            let mut held = held.lock().unwrap();
            let stored = |status, bytes: &[u8]| {
                Reply::status(status)
                    .with("Docker-Content-Digest", format!("sha256:{}", sha256(bytes)))
            };
            habit(request).unwrap_or_else(|| match &*request.method {
                "GET" => Reply::whole(json!({"token": request.target}).to_string()),
                "HEAD" => {
                    held.get(&request.path).map_or(Reply::status(404), |old| stored(200, old))
                }
                "POST" => Reply::status(202).with("Location", &request.path),
                _ => {
                    let blob = format!("sha256:{}", sha256(&request.body));
                    held.insert(request.path.replace("uploads/", &blob), request.body.clone());
                    stored(201, &request.body)
                }
            })
        });
        registry
    }

    fn push(&self, site: &Publisher, flags: &str) -> Run {
        site.run(&format!("push m {} --lock kubesum.lock {flags}", self.server.url))
    }

    /// Those in the index of `odd:1`.
    fn architectures(&self) -> Vec<Value> {
        let index: Value =
            serde_json::from_slice(&self.held.lock().unwrap()["/v2/odd/manifests/1"]).unwrap();
        index["manifests"]
            .as_array()
            .unwrap()
            .iter()
            .map(|child| child["platform"]["architecture"].clone())
            .collect()
    }
}

/// Publishes `odd:1` as what `change` makes of an index for amd64 and arm64, and pins it for amd64.
fn odd_image(change: impl Fn(&Publisher, &mut Value)) -> Publisher {
    let mut site = Publisher::new();
    site.image("odd:1", 100);
    let mut index = serde_json::from_slice(&site.read("site/v2/odd/manifests/1")).unwrap();
    change(&site, &mut index);
    site.tag("odd:1", &index);
    lock(&site, "--image registry.k8s.io/odd:1 --platform linux/amd64").exits(0);
    site
}

#[test]
fn a_manifest_for_several_platforms_stays_in_its_index() {
    let site = odd_image(|_, index| {
        let mut twin = index["manifests"][0].clone();
        twin["platform"]["architecture"] = "s390x".into();
        index["manifests"].as_array_mut().unwrap().push(twin);
    });
    site.run(MIRROR).exits(0);
    let registry = Registry::start(&site, |_| None);
    registry.push(&site, "").exits(0);
    assert_eq!(registry.architectures(), ["amd64", "s390x"]);
}

#[test]
fn a_smaller_mirror_takes_no_platform_from_the_pinned_index() {
    let site = odd_image(|_, _| {});
    site.run(MIRROR).exits(0);
    let registry = Registry::start(&site, |_| None);
    let whole = site.read("site/v2/odd/manifests/1");
    registry.held.lock().unwrap().insert("/v2/odd/manifests/1".to_owned(), whole);
    registry.push(&site, "").exits(0).says("kept").hides("moved");
    assert_eq!(registry.architectures(), ["amd64", "arm64"]);
}

#[test]
fn a_registry_that_tells_no_digest_loses_no_platform_and_no_tag_in_silence() {
    let site = odd_image(|_, _| {});
    site.run(MIRROR).exits(0);
    let holding = |manifest: Vec<u8>| {
        Registry::start(&site, move |request| {
            (request.path == "/v2/odd/manifests/1" && request.method != "PUT")
                .then(|| Reply::whole(manifest.clone()))
        })
    };
    let registry = holding(site.read("site/v2/odd/manifests/1"));
    registry.push(&site, "").exits(0).says("kept");
    assert!(registry.held.lock().unwrap().is_empty());
    holding(b"{}".to_vec()).push(&site, "").exits(0).says("has moved").says(&sha256(b"{}"));
}

#[test]
fn two_names_for_one_image_bring_the_platforms_of_both() {
    let site = odd_image(|_, _| {});
    let other =
        format!("--image other.example/odd:1@{} --platform linux/arm64", site.digests["odd:1"]);
    lock(&site, &other).exits(0);
    site.run(MIRROR).exits(0);
    let registry = Registry::start(&site, |_| None);
    registry.push(&site, "").exits(0);
    assert_eq!(registry.architectures(), ["amd64", "arm64"]);
}

#[test]
fn where_no_index_tells_the_platform_the_config_does() {
    fn unlabelled(index: &Value, child: usize) -> Value {
        let mut child = index["manifests"][child].clone();
        child.as_object_mut().unwrap().remove("platform");
        child
    }
    let lone = |site: &Publisher, index: &mut Value| {
        let path =
            format!("site/v2/odd/manifests/{}", index["manifests"][1]["digest"].as_str().unwrap());
        *index = serde_json::from_slice(&site.read(&path)).unwrap();
    };
    let with_sbom = |site: &Publisher, index: &mut Value| {
        let config = site.put("odd", "application/vnd.oci.empty.v1+json", b"{}");
        let sbom = json!({"schemaVersion": 2, "config": config, "layers": []}).to_string();
        index["manifests"][0] =
            site.put("odd", "application/vnd.oci.image.manifest.v1+json", sbom.as_bytes());
    };
    let attested = |_: &Publisher, index: &mut Value| {
        let mut attestation = unlabelled(index, 0);
        attestation["annotations"] =
            json!({"vnd.docker.reference.digest": index["manifests"][1]["digest"]});
        index["manifests"][0] = attestation;
    };
    for (site, code) in [
        (odd_image(attested), 2),
        (odd_image(lone), 2),
        (odd_image(with_sbom), 2),
        (odd_image(|_, index| index["manifests"] = json!([unlabelled(index, 1)])), 2),
        (odd_image(|_, index| index["manifests"] = json!([unlabelled(index, 0)])), 0),
        (
            odd_image(|_, index| {
                index["manifests"][0]["platform"]["architecture"] = "x86_64".into()
            }),
            0,
        ),
    ] {
        site.run(MIRROR).exits(code);
        let registry = Registry::start(&site, |_| None);
        registry.push(&site, "").exits(code);
        assert_eq!(registry.held.lock().unwrap().is_empty(), code != 0);
    }
}

#[test]
fn only_a_real_push_asks_for_a_token_to_push_and_from_the_start() {
    let site = mirrored();
    for scope in ["", r#",scope="repository:any:pull""#] {
        let registry =
            Registry::start(&site, move |request| match request.header("authorization") {
                _ if request.path == "/token" => None,
                None => Some(
                    Reply::status(401)
                        .with("WWW-Authenticate", format!(r#"Bearer realm="/token"{scope}"#)),
                ),
                Some(token) if token.contains("push") => None,
                Some(token) => (request.method != "HEAD" || !token.contains("pull"))
                    .then(|| Reply::status(403)),
            });
        registry.push(&site, "--dry-run").exits(0).says("would push 7");
        assert!(!registry.server.requests().iter().any(|request| request.target.contains("push")));
        registry.push(&site, "").exits(0).says("7 pushed");
    }
}

#[test]
fn a_refused_mount_or_a_hidden_tag_stops_no_push() {
    let site = mirrored();
    let registry = Registry::start(&site, |request| {
        let asks_for_tag = request.method == "HEAD" && request.path.contains("/manifests/");
        (asks_for_tag || request.target.contains("mount=")).then(|| Reply::status(403))
    });
    registry.push(&site, "--dry-run").exits(3).says("403");
    registry.push(&site, "").exits(0).says("7 pushed");
    let held = registry.held.lock().unwrap();
    assert_eq!(held.keys().filter(|path| path.ends_with(&site.layers["base amd64"])).count(), 7);
}

#[test]
fn a_tag_that_is_listed_and_cannot_be_read_is_not_replaced() {
    let site = odd_image(|_, _| {});
    site.run(MIRROR).exits(0);
    let registry = Registry::start(&site, |request| match (&*request.method, &*request.path) {
        ("HEAD", "/v2/odd/manifests/1") => Some(Reply::status(403)),
        (_, "/v2/odd/tags/list") => Some(Reply::whole(r#"{"name": "odd", "tags": ["0", "1"]}"#)),
        _ => None,
    });
    registry.push(&site, "").exits(3).says("403");
    assert!(registry.held.lock().unwrap().is_empty());
}

#[test]
fn a_registry_is_quoted_whatever_its_error_code() {
    let site = mirrored();
    let refusal = json!({"errors": [{"code": "PRECONDITION", "message": "the tag is immutable"}]});
    let registry = Registry::start(&site, move |request| {
        (request.method == "PUT")
            .then(|| Reply { status: 412, ..Reply::whole(refusal.to_string()) })
    });
    registry.push(&site, "").exits(3).says("the tag is immutable").hides("--from");
}
