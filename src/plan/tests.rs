use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::*;
use crate::catalog::lock::{Lock, Request};
use crate::catalog::{Catalog, Filter};
use crate::hash::{Algorithm, Hasher};
use crate::judge::{Content, Observations, Place, Seen};
use crate::layout::file_name;
use crate::release::{Selector, Version};
use crate::survey::{FileSort, Folder, Survey};

const TARBALLS: [&str; 5] =
    ["client-darwin-arm64", "client-linux-amd64", "node-linux-amd64", "server-linux-amd64", "src"];

/// Each file's bytes are its release and name.
fn catalog() -> Catalog {
    let release = |version| {
        let row = |short| {
            let digest = Hasher::digest(Algorithm::Sha512, format!("{version} {short}").as_bytes());
            format!("[kubernetes-{short}.tar.gz](https://dl.example/) | {digest}\n")
        };
        format!(
            "# {version}\n## Downloads for {version}\nfilename | sha512 hash\n--- | ---\n{}",
            TARBALLS.map(row).concat()
        )
    };
    Catalog::of_changelog(&["v1.80.1", "v1.80.0"].map(release).concat())
}

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

fn filter(kinds: &str, platforms: &str) -> Filter {
    Filter { kinds: kinds.parse().ok(), platforms: platforms.parse().ok() }
}

fn lock(filter: &Filter) -> Lock {
    let mut lock = Lock::default();
    let release = catalog().release(&version("1.80.0")).unwrap().unwrap();
    filter.select([&*release]).unwrap().into_iter().for_each(|artifact| lock.insert(artifact));
    lock.requests.insert(Request::new(
        Selector::Exact(version("1.80.0")),
        version("1.80.0"),
        filter,
    ));
    lock
}

fn short(text: impl ToString) -> String {
    text.to_string().replace("kubernetes-", "").replace(".tar.gz", "").replace('\\', "/")
}

fn long(name: &str) -> String {
    if TARBALLS.contains(&name) { format!("kubernetes-{name}.tar.gz") } else { name.to_owned() }
}

fn survey(folder: &str, files: &str) -> Survey {
    let path = PathBuf::from(folder);
    let files =
        files.split_whitespace().map(|name| (path.join(long(name)), FileSort::File)).collect();
    Survey::of_one(Folder { whole: Path::new("/").join(&path), path, files, ..Folder::default() })
}

/// Each unpacking as `TARBALLS > TARGET`, with a `*` after a tarball that would be downloaded.
fn unpackings(plan: &Plan) -> Vec<String> {
    let words = |unpacking: &Unpacking| {
        let word = |(tarball, supply): &(crate::Artifact, _)| {
            format!(
                "{}{}",
                tarball.kind.unwrap(),
                if matches!(supply, Supply::Fetched) { "*" } else { "" }
            )
        };
        let tarballs: Vec<_> = unpacking.tarballs.iter().map(word).collect();
        let names: Vec<_> = unpacking.paths.keys().map(ToString::to_string).collect();
        let target =
            unpacking.family().map_or(names.join(" "), |bin| format!("{}/", file_name(bin)));
        format!("{} > {target}", tarballs.join(" "))
    };
    plan.unpackings.iter().map(words).collect()
}

#[test]
fn a_mirror_unpacks_each_platform_from_its_largest_tarball_down() {
    let all = ["client > arm64/", "server node client > amd64/"];
    for (there, binaries, expected) in [
        ("", true, &all[..]),
        ("", false, &[]),
        ("bin/linux/amd64/crictl", false, &[]),
        ("bin/linux/amd64/kubelet", false, &all[1..]),
    ] {
        let survey = survey("m/release/v1.80.0", there);
        let plan = Plan::mirror(Path::new("m"), &lock(&Filter::default()), &survey, |_| binaries);
        assert_eq!(unpackings(&plan), expected, "{there}");
        assert!(
            plan.files
                .keys()
                .eq(&TARBALLS.map(|name| Path::new("m/release/v1.80.0").join(long(name))))
        );
    }
}

#[test]
fn an_install_starts_with_the_smallest_tarball_that_will_do() {
    let release = catalog().release(&version("1.80.0")).unwrap().unwrap();
    for (platform, names, expected) in [
        ("linux/amd64", "kubectl", Some("client* node* server* > kubectl")),
        ("linux/amd64", "kubectl kubelet", Some("node* server* > kubectl kubelet")),
        ("linux/amd64", "kube-proxy.tar", Some("server* > kube-proxy.tar")),
        ("darwin/arm64", "kubelet", None),
        ("linux/s390x", "kubectl", None),
    ] {
        let names = names.split(' ').map(|name| (name.parse().unwrap(), name.into()));
        let plan = Plan::binaries(&release, &platform.parse().unwrap(), names, Place::Programs);
        assert_eq!(plan.ok().map(|plan| unpackings(&plan).concat()).as_deref(), expected);
    }
}

#[test]
fn a_lock_explains_only_the_paths_that_a_mirror_would_write() {
    let lock = lock(&filter("node", "linux/amd64"));
    for (path, expected) in [
        ("kubernetes-node-linux-amd64.tar.gz", true),
        ("kubernetes-node-linux-amd64.tar.gz.sha256", true),
        ("kubernetes-node-linux-amd64.tar.gz.sig", false),
        ("kubernetes-node-linux-riscv64.tar.gz", false),
        ("SHA512SUMS", true),
        ("bin/linux/amd64/kubelet.sha512", true),
        ("bin/linux/amd64/kube-apiserver", false),
        ("bin/linux/amd64/crictl", false),
        ("bin/linux/arm64/kubelet", false),
    ] {
        let path = Path::new("m/release/v1.80.0").join(path);
        assert_eq!(
            is_pinned_path(Path::new("m"), &lock, &version("1.80.0"), &path),
            expected,
            "{path:?}"
        );
    }
}

#[test]
fn a_new_release_gets_what_is_named_and_otherwise_what_is_usual() {
    let (catalog, old) = (catalog(), lock(&filter("node", "linux/amd64")));
    let wanted = [catalog.release(&version("1.80.1")).unwrap().unwrap()];
    for (named, there, expected) in [
        (filter("", ""), "", Some("node-linux-amd64")),
        (filter("client", ""), "", Some("client-linux-amd64")),
        (filter("client", "all"), "", Some("client-darwin-arm64 client-linux-amd64")),
        (filter("", ""), "src", Some("node-linux-amd64 src")),
        (filter("", ""), "notes.txt", Some("node-linux-amd64")),
        (filter("", "darwin/arm64"), "", None),
    ] {
        let on_disk = BTreeMap::from([(version("1.80.1"), Vec::from_iter(long(there).parse()))]);
        let next = next_lock(&catalog, &old, Some(&Lock::default()), &on_disk, &wanted, &named);
        let pins = next.ok().map(|next| {
            next.pins_of(&version("1.80.1"))
                .map(|pin| short(&pin.name))
                .collect::<Vec<_>>()
                .join(" ")
        });
        assert_eq!(pins.as_deref(), expected, "{named:?} {there}");
    }
}

#[test]
fn a_marker_may_stay_on_any_release_that_is_there_and_not_outdone() {
    let versions = |text: &str| -> BTreeSet<_> { text.split_whitespace().map(version).collect() };
    for (present, complete, allowed, newest) in [
        ("1.79.0 1.80.0", "1.79.0 1.80.0", "1.80.0", "1.80.0"),
        ("1.79.0 1.80.0", "1.79.0", "1.79.0 1.80.0", "1.79.0"),
        ("1.79.0 1.80.0", "", "1.79.0 1.80.0", ""),
        ("1.79.0", "1.80.0 1.81.0-rc.0", "1.80.0", "1.80.0"),
        ("1.81.0-rc.0", "1.81.0-rc.0", "", ""),
    ] {
        let mut plan = Plan::default();
        plan.add_markers(
            Path::new(""),
            &versions(present),
            &versions(complete),
            ["stable.txt".to_owned()],
            true,
        );
        let Content::Marker { allowed: found, newest: best, .. } =
            &plan.files[Path::new("stable.txt")].content
        else {
            panic!()
        };
        assert_eq!(
            (found, best.as_ref()),
            (&versions(allowed), versions(newest).first()),
            "{present} / {complete}"
        );
    }
}

#[test]
fn a_sums_list_loses_lines_only_when_all_of_its_release_is_right() {
    let (folder, lock) = (Path::new("m/release/v1.80.0"), lock(&filter("client", "all")));
    let old = ["client-linux-amd64", "gone"]
        .map(|name| format!("{}  {}\n", "0".repeat(64), long(name)))
        .concat();
    for (linux, expected) in [
        ("v1.80.0 client-linux-amd64", "client-darwin-arm64 client-linux-amd64"),
        ("tampered", "gone client-darwin-arm64 client-linux-amd64"),
    ] {
        let mut plan = Plan::mirror(Path::new("m"), &lock, &Survey::default(), |_| false);
        let observe = |(path, text): (&PathBuf, &str)| {
            let mut hasher = Hasher::new(&Algorithm::ALL);
            hasher.update(text.as_bytes());
            (path.clone(), Seen::Hashed(hasher.fingerprint().into()).into())
        };
        let seen: Observations =
            plan.files.keys().zip(["v1.80.0 client-darwin-arm64", linux]).map(observe).collect();
        plan.add_sums(&seen);
        let text =
            contents(&plan.files[&folder.join("SHA256SUMS")], &Seen::Bytes(old.clone().into()))
                .unwrap();
        assert_eq!(
            text.lines().map(|line| short(&line[66..])).collect::<Vec<_>>().join(" "),
            expected
        );
        assert!(!text.contains(&Hasher::digest(Algorithm::Sha256, b"tampered").to_string()));
    }
}

#[test]
fn an_audit_finds_a_tarball_for_each_binary() {
    let (catalog, scope) = (catalog(), Scope::default());
    for (folder, files, expected) in [
        ("v1.80.0", "node-linux-amd64", ""),
        ("v1.80.0", "node-linux-amd64 bin/linux/amd64/kubelet", "node > amd64/"),
        ("v1.80.0", "node-linux-amd64 kubelet", "node server node* server* > kubelet"),
        ("v1.80.0", "bin/darwin/arm64/kubectl", "client client* > kubectl"),
        ("v1.80.0", "client-linux-amd64 SHA256SUMS a.sha256 bin/darwin/arm64/kubectl", ""),
        ("v1.80.0/deep", "node-linux-amd64 kubelet", "node server node* server* > kubelet"),
        ("v1.4.3/deep", "kubelet", "UnknownRelease"),
    ] {
        let survey = survey(folder, files);
        let (audit, seen) = (Audit::new(&catalog, &survey, &scope), Observations::new());
        let mut plan = audit.plan_tarballs(&seen, &Ok(String::new()));
        audit.add_binaries(&mut plan, &seen);
        let unknown = plan.files.values().filter_map(|expected| match &expected.content {
            Content::Unknown(cause) => Some(format!("{cause:?}")),
            _ => None,
        });
        assert_eq!(
            unpackings(&plan).into_iter().chain(unknown).collect::<String>(),
            expected,
            "{folder}: {files}"
        );
    }
}
