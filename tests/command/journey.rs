//! The air-gap guide, command by command, with the real kubeadm, kubelet, containerd and runc. All
//! that happens inside the gap runs in a network namespace that has only loopback.

use std::fs;
use std::path::Path;

use crate::images::{Publisher, containerd_config};
use crate::support::*;

const COMPANIONS: [&str; 4] =
    ["containerd@2.1.4", "runc@1.4.0", "cni-plugins@1.7.1", "crictl@1.34.0"];

/// With this test's versions, hosts and folders.
fn blocks_of_the_guide() -> Vec<String> {
    let text = fs::read_to_string(in_repository("docs/air-gap.md")).unwrap();
    let local = [
        ("v1.36.0", "v1.34.2"),
        ("v1.36.1", "$RELEASE --cri-socket unix:///run/socket"),
        ("1.36", "1.34"),
        ("mirror.example", "127.0.0.1"),
        ("0.0.0.0:8080 &", "127.0.0.1:8080 >settings & started capabilities settings"),
        ("harbor.example", "http://127.0.0.1:5000"),
        ("/usr/local/bin", "bin"),
        ("/opt/cni/bin", "cni-bin"),
    ];
    let text = local.iter().fold(text, |text, (real, local)| text.replace(real, local));
    text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

fn publish(site: &mut Publisher, sigstore: &Sigstore, version: &str, programs: &Path) {
    site.release(version);
    // A few more bytes make them another release's, and do them no harm.
    let real = |name| [fs::read(programs.join(name)).unwrap(), version.into()].concat();
    let members =
        [("kubeadm", real("kubeadm")), ("kubelet", real("kubelet")), ("kubectl", version.into())];
    site.publish_file(
        version,
        NODE,
        &tarball(&members.map(|(name, bytes)| (format!("kubernetes/node/bin/{name}"), bytes))),
    );
    site.replace_in("site/CHANGELOG-1.34.md", "images.example", "registry.k8s.io");
    // Its binaries are not the real ones, and their signatures would have the same names.
    site.remove(&format!("site/release/{version}/{SERVER}"));
    sigstore.sign_release(site, version);
}

#[test]
fn one_lock_takes_a_cluster_from_the_download_to_the_node_and_through_an_upgrade() {
    let Some(programs) = std::env::var_os("KUBESUM_TEST_EXECUTABLES") else {
        return skipped("KUBESUM_TEST_EXECUTABLES names no folder with a real kubeadm");
    };
    if !["containerd", "runc", "docker-registry"].into_iter().all(has_program)
        || !rustix::process::geteuid().is_root()
    {
        return skipped("a test needs containerd, runc, docker-registry and root");
    }
    let Ok([pin, serve, push, install, pull, carry, complete, remove]) =
        <[_; 8]>::try_from(blocks_of_the_guide())
    else {
        panic!("the guide has other steps than this test");
    };
    let (mut site, sigstore) = (Publisher::new(), Sigstore::new());
    for named in COMPANIONS {
        site.publish_programs(named, |arch, name| {
            let folders = ["/usr/bin", "/usr/sbin"]
                .into_iter()
                .filter(|_| arch == "amd64" && name != "bridge");
            folders
                .filter_map(|folder| fs::read(Path::new(folder).join(name)).ok())
                .next()
                .unwrap_or_else(|| binary(named, arch, name))
        });
    }
    site.write("containerd.toml", containerd_config(&site));
    site.write("registry.yml", "version: 0.1\nstorage: {filesystem: {rootdirectory: pushed}}\nhttp: {addr: '127.0.0.1:5000'}");

    let connected = |site: &World, script: &str| {
        let sources =
            "KUBESUM_FROM=$SITE KUBESUM_COMPANION_DIGESTS=$SITE KUBESUM_IMAGE_DIGESTS=images.yaml";
        site.shell(&format!(
            "export {sources} KUBESUM_TRUSTED_ROOT=root.json KUBESUM_NO_CACHE=1\n{script}"
        ))
        .finish()
        .exits(0)
    };
    let inside = |site: &World, release: &str, steps: [&str; 3]| {
        let [before, between, after] = steps;
        let script = format!(
            r#"ip link set lo up; mount -t tmpfs none /run
trap 'kill $(jobs -p); wait' EXIT
started() {{ for _ in {{1..600}}; do grep -qs "$1" "$2" && return; sleep 0.1; done; false; }}
docker-registry serve registry.yml >registry.log 2>&1 & started listening registry.log
{before}{between}{install}
PATH=$PWD/bin:$PATH
mkdir -p certs.d/127.0.0.1:8080; sed '1,/^each hold/d' settings >certs.d/127.0.0.1:8080/hosts.toml
containerd --config containerd.toml 2>containerd.log & started 'successfully booted' containerd.log
{pull}{after}
type -p kubeadm containerd ctr; runc --version; kubelet --version; ctr -a /run/socket -n k8s.io images list"#
        );
        site.write("inside.sh", script);
        let mut shell =
            site.shell("rm -f settings *.log; unshare -n -m bash -euo pipefail inside.sh");
        let run = shell
            .env("RELEASE", release)
            .env("KUBESUM_TRUSTED_ROOT", "root.json")
            .env_remove("HTTPS_PROXY")
            .finish()
            .exits(0);
        assert_eq!(run.stdout.matches("Pulled 127.0.0.1:8080/").count(), 7, "{run:?}");
        assert_eq!(site.text("bin/kubectl"), release);
        let installed = site.path("bin").display().to_string();
        run.says(&format!(
            "{installed}/kubeadm\n{installed}/containerd\n{installed}/ctr\nrunc version"
        ))
        .says("Kubernetes v1.34")
    };

    publish(&mut site, &sigstore, "v1.34.2", programs.as_ref());
    connected(&site, &pin);
    inside(&site, "v1.34.2", [&serve, &push, ""])
        .says("7 pushed")
        .says(&site.digests["kube-proxy:v1.34.2"]);

    publish(&mut site, &sigstore, "v1.34.3", programs.as_ref());
    connected(&site, &carry);
    assert!(
        !site.path("delta/containerd").exists()
            && !site.path("delta/release/v1.34.3/bin/linux/amd64/kubelet").exists()
    );
    // The server is up all along, and sees the update.
    let serving = format!("{}\n", serve.lines().last().unwrap());
    inside(&site, "v1.34.3", [&serving, &complete, &remove])
        .says("v1.34.2 is in the mirror")
        .says(&site.digests["kube-proxy:v1.34.3"]);
    assert!(
        !site.path("served/release/v1.34.2").exists()
            && !site.text("served/images/index.json").contains("v1.34.2")
    );
}
