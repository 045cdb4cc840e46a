//! Small but real images, published as Kubernetes publishes its own.

use std::collections::BTreeMap;
use std::io::Read;

use serde_json::{Value, json};

use crate::support::*;

/// The media types of an index, a manifest, a config and a layer.
const OCI: [&str; 4] = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.oci.image.layer.v1.tar+gzip",
];
const DOCKER: [&str; 4] = [
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.container.image.v1+json",
    "application/vnd.docker.image.rootfs.diff.tar.gzip",
];

const CONSTANTS: &str = r#"package constants
const (
	// CoreDNSVersion = "v0.0.1" is only a comment.
	CoreDNSVersion = "v1.12.1"
	DefaultEtcdVersion = "3.0.0-0"
	PauseVersion   = "3.10.1" // and so is this
)
var (
	SupportedEtcdVersion = map[uint8]string{
		33: "3.5.21-0",
		34: "3.6.5-0",
		35: "3.6.5-0",
	}
	Other = map[uint8]string{
		80: "no etcd",
	}
)
"#;

/// `site/v2` is a registry that needs no login, `storage` is the same for docker-registry, and
/// `images.yaml` lists the digests.
pub struct Publisher {
    world: World,
    /// By `NAME:TAG`.
    pub digests: BTreeMap<String, String>,
    /// By what a layer holds, such as `base amd64` or `pause:3.10.1 arm64`.
    pub layers: BTreeMap<String, String>,
}

impl std::ops::Deref for Publisher {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Publisher {
    pub fn new() -> Self {
        Self { world: World::empty(), digests: BTreeMap::new(), layers: BTreeMap::new() }
    }

    pub fn release(&mut self, version: &str) {
        self.publish(version);
        let source =
            [("kubernetes/cmd/kubeadm/app/constants/constants.go".to_owned(), CONSTANTS.into())];
        self.publish_file(version, "kubernetes-src.tar.gz", &tarball(&source));
        let series = version[1..].rsplit_once('.').unwrap().0;
        self.replace_in(
            &format!("site/CHANGELOG-{series}.md"),
            "images.example",
            "registry.k8s.io",
        );
        for name in ["apiserver", "controller-manager", "scheduler", "proxy"] {
            self.image(&format!("kube-{name}:{version}"), 3000);
        }
        ["coredns/coredns:v1.12.1", "etcd:3.6.5-0", "pause:3.10.1"]
            .into_iter()
            .for_each(|image| self.image(image, 3000));
    }

    /// For amd64 and arm64, on a shared base. pause and etcd have Docker's media types.
    pub fn image(&mut self, image: &str, size: usize) {
        let name = image.split(':').next().unwrap();
        let [index, manifest, config, layer] =
            if ["pause", "etcd"].contains(&name) { DOCKER } else { OCI };
        let children = ["amd64", "arm64"].map(|arch| {
            let (mut layers, mut diffs) = (Vec::new(), Vec::new());
            for (label, size) in [(format!("base {arch}"), 3000), (format!("{image} {arch}"), size)] {
                let (packed, mut plain) = (tarball(&[(sha256(label.as_bytes()), noise(&label, size))]), Vec::new());
                flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut plain).unwrap();
                diffs.push(format!("sha256:{}", sha256(&plain)));
                layers.push(self.put(name, layer, &packed));
                self.layers.insert(label, format!("sha256:{}", sha256(&packed)));
            }
            let settings = json!({"architecture": arch, "os": "linux", "config": {}, "rootfs": {"type": "layers", "diff_ids": diffs}});
            let settings = self.put(name, config, settings.to_string().as_bytes());
            let document = json!({"schemaVersion": 2, "mediaType": manifest, "config": settings, "layers": layers});
            let mut child = self.put(name, manifest, format!("{document:#}").as_bytes());
            child["platform"] = json!({"architecture": arch, "os": "linux"});
            child
        });
        self.tag(image, &json!({"schemaVersion": 2, "mediaType": index, "manifests": children}));
    }

    pub fn tag(&mut self, image: &str, document: &Value) {
        let ((name, tag), text) = (image.split_once(':').unwrap(), format!("{document:#}"));
        let digest = self.put(name, OCI[0], text.as_bytes())["digest"].as_str().unwrap().to_owned();
        self.write(&format!("site/v2/{name}/manifests/{tag}"), text);
        self.write(
            &format!(
                "storage/docker/registry/v2/repositories/{name}/_manifests/tags/{tag}/current/link"
            ),
            &digest,
        );
        self.digests.insert(image.to_owned(), digest);
        let block = |(image, digest): (&String, &String)| {
            let (name, tag) = image.trim_start_matches("coredns/").split_once(':').unwrap();
            format!(
                "- name: {name}-s390x\n  dmap:\n    \"sha256:{}\": [\"{tag}\"]\n- name: {name}\n  dmap:\n    \"{digest}\": [\"old\", \"{tag}\"]\n",
                sha256(b"s390x")
            )
        };
        self.write("images.yaml", self.digests.iter().map(block).collect::<String>());
    }

    /// Returns its descriptor.
    pub fn put(&self, name: &str, media_type: &str, bytes: &[u8]) -> Value {
        let (hex, is_manifest) =
            (sha256(bytes), media_type.contains("manifest") || media_type.contains("index"));
        let (sort, links) =
            if is_manifest { ("manifests", "_manifests/revisions") } else { ("blobs", "_layers") };
        self.write(&format!("site/v2/{name}/{sort}/sha256:{hex}"), bytes);
        self.write(
            &format!("storage/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]),
            bytes,
        );
        self.write(
            &format!("storage/docker/registry/v2/repositories/{name}/{links}/sha256/{hex}/link"),
            format!("sha256:{hex}"),
        );
        json!({"mediaType": media_type, "digest": format!("sha256:{hex}"), "size": bytes.len()})
    }
}
