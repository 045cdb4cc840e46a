//! Companions in `site`, packed and listed as their projects do it.

use super::*;

impl World {
    /// For amd64 and arm64. Returns the paths of the two downloads below `site`.
    pub fn publish_companion(&self, named: &str) -> [String; 2] {
        self.publish_programs(named, |arch, name| binary(named, arch, name))
    }

    pub fn publish_programs(
        &self,
        named: &str,
        program: impl Fn(&str, &str) -> Vec<u8>,
    ) -> [String; 2] {
        let (name, v) = named.split_once('@').unwrap();
        let mut list = String::new();
        ["amd64", "arm64"].map(|arch| {
            let pack = |folder: &str, names: &str| {
                tarball(&names.split(' ').map(|name| (format!("{folder}{name}"), program(arch, name))).collect::<Vec<_>>())
            };
            let (repository, file, bytes) = match name {
                "containerd" => ("containerd/containerd", format!("containerd-{v}-linux-{arch}.tar.gz"), pack("bin/", "containerd-shim-runc-v2 containerd-stress containerd ctr")),
                "runc" => ("opencontainers/runc", format!("runc.{arch}"), program(arch, "runc")),
                "cni-plugins" => ("containernetworking/plugins", format!("cni-plugins-linux-{arch}-v{v}.tgz"), pack("./", "bridge LICENSE loopback README.md brand-new")),
                "crictl" => ("kubernetes-sigs/cri-tools", format!("crictl-v{v}-linux-{arch}.tar.gz"), pack("", "crictl")),
                _ => ("etcd-io/etcd", format!("etcd-v{v}-linux-{arch}.tar.gz"), pack(&format!("etcd-v{v}-linux-{arch}/"), "etcd README.md etcdctl etcdutl Documentation/etcd")),
            };
            let line = format!("{}  {file}\n", sha256(&bytes));
            list += &line;
            let (checksums, text) = match name {
                "containerd" => (format!("{file}.sha256sum"), line),
                "runc" => (
                    "runc.sha256sum".to_owned(),
                    format!("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n{list}-----BEGIN PGP SIGNATURE-----\n\nbWFkZSB1cA==\n=AAAA\n-----END PGP SIGNATURE-----\n"),
                ),
                "cni-plugins" => (format!("{file}.sha256"), line),
                "crictl" => (format!("{file}.sha256"), sha256(&bytes)),
                _ => ("SHA256SUMS".to_owned(), list.clone()),
            };
            let folder = format!("{repository}/releases/download/v{v}");
            self.write(&format!("site/{folder}/{checksums}"), text);
            self.write(&format!("site/{folder}/{file}"), bytes);
            format!("{folder}/{file}")
        })
    }
}
