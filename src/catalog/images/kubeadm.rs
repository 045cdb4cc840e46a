//! The seven images that kubeadm pulls. The tags of three are only in its source code.

use crate::catalog::Release;
use crate::cause::{Cause, Result};
use crate::oci::{KUBERNETES_REGISTRY, Reference};

/// In the source tarball.
pub const CONSTANTS: &str = "cmd/kubeadm/app/constants/constants.go";
const OF_THE_RELEASE: [&str; 4] =
    ["kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler"];
/// The first minor version whose coredns lies in a folder of its own.
const NESTED_COREDNS: u64 = 21;

/// `constants` is the text of [`CONSTANTS`].
pub fn images(release: &Release, constants: &str) -> Result<Vec<Reference>> {
    let (version, minor) = (&release.version, release.version.series().minor());
    let lacking = |constant| Cause::NoKubeadmTag { release: version.clone(), constant };
    let code = || constants.lines().map(|line| line.split("//").next().unwrap_or_default().trim());
    let constant = |name| {
        let value = code()
            .filter_map(|line| line.split_once('='))
            .find(|(left, _)| left.trim().trim_start_matches("const ") == name);
        value.and_then(|(_, value)| unquoted(value)).ok_or_else(|| lacking(name))
    };
    let table =
        code().skip_while(|line| !(line.contains("SupportedEtcdVersion") && line.ends_with('{')));
    let rows = table.take_while(|line| !line.starts_with('}')).filter_map(|line| {
        let (key, value) = line.split_once(':')?;
        Some((key.trim().parse::<u64>().ok()?, unquoted(value)?))
    });
    // As kubeadm does in early alphas, which have no row of their own.
    let etcd = rows
        .min_by_key(|(key, _)| key.abs_diff(minor))
        .ok_or_else(|| lacking("SupportedEtcdVersion"))?
        .1;

    let listed = release
        .images()
        .unwrap_or_default()
        .into_iter()
        .filter_map(|image| image.name.parse().ok());
    let listed =
        listed.into_iter().find(|image: &Reference| OF_THE_RELEASE.contains(&image.repository()));
    let registry = listed.as_ref().map_or(KUBERNETES_REGISTRY, Reference::registry);
    let own = version.to_string();
    let coredns = if minor >= NESTED_COREDNS { "coredns/coredns" } else { "coredns" };
    let others = [
        (coredns, constant("CoreDNSVersion")?),
        ("etcd", etcd),
        ("pause", constant("PauseVersion")?),
    ];
    let all = OF_THE_RELEASE.into_iter().map(|name| (name, &*own)).chain(others);
    all.map(|(name, tag)| Ok(format!("{registry}/{name}:{tag}").parse()?)).collect()
}

fn unquoted(value: &str) -> Option<&str> {
    value.trim().trim_end_matches(',').strip_prefix('"')?.strip_suffix('"')
}
