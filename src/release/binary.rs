//! Which tarball holds which binary in current releases.
//!
//! This only chooses where to look. What a tarball really holds is read from the tarball.

use super::{ArtifactName, Kind, Platform};
use crate::parse::ParseError;

/// Each program with the smallest kind that holds it.
const PROGRAMS: [(&str, Kind); 12] = [
    ("kubectl", Kind::Client),
    ("kubectl-convert", Kind::Client),
    ("kubeadm", Kind::Node),
    ("kubelet", Kind::Node),
    ("kube-proxy", Kind::Node),
    ("kube-log-runner", Kind::Node),
    ("kube-apiserver", Kind::Server),
    ("kube-controller-manager", Kind::Server),
    ("kube-scheduler", Kind::Server),
    ("kube-aggregator", Kind::Server),
    ("apiextensions-apiserver", Kind::Server),
    ("mounter", Kind::Server),
];

/// Programs that only old releases have.
const RETIRED: [&str; 6] = [
    "hyperkube",
    "cloud-controller-manager",
    "kubefed",
    "federation-apiserver",
    "federation-controller-manager",
    "kube-discovery",
];

/// Whether any release is known to hold this program or image archive.
pub fn was_ever_published(name: &str) -> bool {
    smallest_kind(name).is_some()
        || RETIRED.contains(&image_of(name).unwrap_or(name.trim_end_matches(".exe")))
}

/// The programs that a tarball of `kind` is known to hold.
pub fn programs(kind: Kind) -> impl Iterator<Item = &'static str> {
    PROGRAMS.into_iter().filter(move |(_, smallest)| *smallest <= kind).map(|(name, _)| name)
}

/// How many files a tarball of `kind` usually has. A server's five images have two each.
pub fn usual_count(kind: Kind) -> usize {
    programs(kind).count() + if kind == Kind::Server { 10 } else { 0 }
}

/// The smallest kind known to hold this program or image archive.
pub fn smallest_kind(name: &str) -> Option<Kind> {
    let kind_of = |name| PROGRAMS.into_iter().find(|(known, _)| *known == name).map(|(_, k)| k);
    match image_of(name) {
        Some(program) => kind_of(program).and(Some(Kind::Server)),
        None => kind_of(name.strip_suffix(".exe").unwrap_or(name)),
    }
}

/// The name that a program has on `platform`.
pub fn file_name(program: &str, platform: &Platform) -> Result<ArtifactName, ParseError> {
    if platform.os() == "windows" && !program.ends_with(".exe") && image_of(program).is_none() {
        format!("{program}.exe").parse()
    } else {
        program.parse()
    }
}

/// Whether upstream signs a file of this name out of a tarball.
pub fn is_signed(name: &str) -> bool {
    !name.ends_with(".docker_tag")
}

/// The known program that `name` is probably a slip for.
pub fn misspelt(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let distance = |known: &&str| strsim::damerau_levenshtein(&name, known);
    programs(Kind::Server).filter(|known| distance(known) <= 2).min_by_key(distance)
}

fn image_of(name: &str) -> Option<&str> {
    name.strip_suffix(".tar").or(name.strip_suffix(".docker_tag"))
}
