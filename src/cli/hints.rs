//! The next step after each way to fail. The library names no flags, so they are all named here.

use std::fmt::Display;
use std::io::ErrorKind::{
    IsADirectory, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull,
};

use kubesum::{Cause, Fault, ParseError, Reason, SignatureFault, Version};

pub fn for_uncovered(names: &[String]) -> Option<String> {
    let flags: Vec<_> = names.iter().map(|name| format!("--remove {name}")).collect();
    (!names.is_empty()).then(|| {
        format!(
            "once no node needs what was left unchecked, run this again with {}",
            flags.join(" ")
        )
    })
}

pub fn for_reason(reason: &Reason) -> Option<String> {
    let hint = match reason {
        Reason::Unchecked(cause) | Reason::Signature(cause) => return for_cause(cause),
        Reason::Corrupt => {
            "the file is damaged or was tampered with: get it again. If the digest may have been \
             corrected since, --refresh asks upstream afresh, and `kubesum lock --check` tests a \
             lock"
        }
        Reason::Stale => {
            "it may be left from another release, and `kubesum fetch` replaces it. If the digest \
             may have been corrected since, --refresh asks upstream afresh"
        }
        Reason::OtherFile => {
            "if that is the file that you meant, check its name, --release and --platform"
        }
        Reason::UnknownDigest => {
            "it is damaged, or from another release: name the release with --release"
        }
        Reason::OtherBuild => {
            "it may be of another release, as on a node that has yet to be upgraded; and \
             distributions and cloud providers rebuild these binaries, and theirs differ too. \
             Check --release and --platform; `kubesum install` gets the published binary"
        }
        Reason::Derived | Reason::Behind => {
            "`kubesum mirror -o MIRROR`, with the same source of digests, repairs a mirror"
        }
        Reason::Absent => {
            "`kubesum fetch` or `kubesum mirror` gets what is missing; a delta is checked with \
             --since"
        }
        Reason::NotWhereListed => {
            "paths are relative to the list; --ignore-missing passes over absent files"
        }
        Reason::DamagedLock(cause) => return for_cause(cause),
        Reason::UnpinnedBinary => {
            "`kubesum install --lock FILE` gets the pinned binary; or pin its release, kind and \
             platform too"
        }
        Reason::Stray => "keep files that the digests do not cover in another folder",
        Reason::Partial => "run the interrupted command again",
        Reason::PinDiffers => {
            "a pin is never changed for you. Find out why it differs; to re-pin on purpose, delete \
             its [[artifact]] entry or `binaries` line from the lock file, and run `kubesum lock \
             --update` (for a mirror, `kubesum mirror`)"
        }
        Reason::ImageMoved => {
            "a pin is never changed for you. Find out why it differs. To re-pin on purpose, run \
             `kubesum lock --remove REF --image REF`; for a release's image, delete its [[image]] \
             entry and run `kubesum lock --update`"
        }
        Reason::CompanionDiffers => {
            "a pin is never changed for you. Find out why it differs; to re-pin on purpose, run \
             `kubesum lock --remove NAME --with NAME@VERSION`, and give a mirror the same --remove"
        }
        Reason::Uncovered => {
            "name a source that covers it too, or take it out with `kubesum mirror --remove WHAT \
             -o MIRROR` and the same source"
        }
        Reason::PinUnpublished => "name a source that has every pinned release",
        Reason::Unpinned => "`kubesum lock --update` pins it afresh",
        _ => return None,
    };
    Some(hint.to_owned())
}

pub fn for_cause(cause: &Cause) -> Option<String> {
    let hint = match cause {
        Cause::Parse(ParseError::VendorBuild { upstream, .. }) => {
            return Some(format!(
                "that is not upstream's build, and no published digest covers its files. For \
                 upstream's, ask for {upstream}"
            ));
        }
        Cause::NoClientKey(_) => {
            "--tls-key takes the key of --tls-cert. --client-cert takes one file with both, as \
             `cat cert.pem key.pem` makes it"
        }
        Cause::NoScratch => "name a folder on a disk with --cache-dir",
        Cause::Connections(_) => "check --connections and KUBESUM_CONNECTIONS",
        Cause::Io { source, .. } => match source.kind() {
            StorageFull | QuotaExceeded => "free some space, then run this again",
            PermissionDenied | ReadOnlyFilesystem => {
                "run this as a user who has access there, or choose another place"
            }
            IsADirectory => "a file belongs there; move the folder away",
            _ => return None,
        },
        Cause::FileForFolder(_) => "-o names the folder to write in",
        Cause::InTheWay { .. } => "a mirror holds plain files and folders only; move it away",
        Cause::SharedCache(_) => {
            "own it and run `chmod go-w` on it, or pass --cache-dir or --no-cache"
        }
        Cause::MemberTooLarge { .. } => "if this size is right, raise --max-size",

        Cause::Changelog { source, .. } if source.is_not_found() => {
            "check the address, or pass --lock"
        }
        Cause::Changelog { source: Fault::Status { code: 403, .. }, .. } => {
            "check the credentials; an object store also answers so for a changelog that it lacks"
        }
        Cause::Changelog {
            source:
                Fault::Status { code: 402.., .. }
                | Fault::Connection(_)
                | Fault::Stalled(_)
                | Fault::Refused(_),
            ..
        } => "try again later; with --lock FILE, made by `kubesum lock`, no changelog is needed",

        Cause::NotCached(_) => {
            "name a source of digests with --changelog or, except for `lock` itself, --lock. If \
             you have none, run `kubesum lock RELEASE` where there is a network, and carry that \
             file across by a route you trust"
        }
        Cause::InsecureDigests(_) => "use https, or save the changelog and name the file",
        Cause::SearchCutShort(cause) => return for_cause(cause),

        Cause::PageForChangelog(_) => {
            "on GitHub, save the file behind the Raw button, not the page around it"
        }
        Cause::LockForChangelog(_) => "name it with --lock",
        Cause::ChangelogForLock(_) => "name it with --changelog",
        Cause::NoTables { .. } => {
            "a changelog has tables of file names and hashes under `## Downloads for VERSION`, in \
             UTF-8, or in UTF-16 with a byte-order mark"
        }
        Cause::DamagedChangelog { .. } => "use a fresh copy of the changelog",
        Cause::TwoDigests { .. } => {
            "one of them is wrong or was corrected later; use a fresh copy alone (without \
             --changelog or --lock, pass --refresh)"
        }
        Cause::NeverPublished(_) => "some releases were never published; name another",
        Cause::DamagedLock { .. } => "mend it, or restore it from version control",
        Cause::EmptyDigest { .. } => {
            "delete that entry from a lock file and run `kubesum lock --update`, or use a fresh \
             changelog"
        }
        Cause::Miscounted { noun: "request", promised, found, .. } if found < promised => {
            "restore it from version control; `kubesum lock --remove` drops a release on purpose"
        }
        Cause::Miscounted { .. } => {
            "restore it, or have `kubesum lock --update` (for a mirror, `kubesum mirror`) pin \
             afresh what it lacks"
        }
        Cause::NoneInstalled(_) => "name the folders that hold them after --installed",
        Cause::NewerLock { .. } => "upgrade kubesum",
        Cause::MalformedSums { .. } => "a line reads `DIGEST  NAME` or `SHA512 (NAME) = DIGEST`",

        Cause::NoneNamed("release") | Cause::NothingToMirror(_) => {
            "name one, such as v1.36.1, 1.36 or `stable`, or pass --lock FILE"
        }
        Cause::NoSuchRelease { near, is_upstream, .. } => {
            return Some(for_no_release(near, *is_upstream));
        }
        Cause::SeveralReleases { .. } => {
            "their tarballs have the same names, so name one, or use `kubesum mirror`"
        }
        Cause::NoSuchTarball { published, .. } => return Some(format!("they have {published}")),
        Cause::NotInLocks(_) => "use a changelog",
        Cause::NoSuchBinary { meant: Some(meant), known, .. } => {
            return Some(format!("did you mean {meant}? The binaries are {}", joined(known)));
        }
        Cause::NoSuchBinary { known, .. } => {
            return Some(format!("the binaries are {}", joined(known)));
        }
        Cause::NoTarballFor { platform, known, .. } => {
            return Some(format!("the binaries to be had for {platform} are: {}", joined(known)));
        }
        Cause::NotInTarball { held, .. } => return Some(format!("it has {}", joined(held))),
        Cause::UnknownRelease => "name the release with --release",
        Cause::SeveralPlatforms => "name one with --platform",
        Cause::NothingToCheck { unzipped: Some(path), .. } => {
            return Some(format!(
                "{} was unzipped, as some browsers do; download it again",
                path.display()
            ));
        }
        Cause::NothingToCheck { .. } => {
            "to check a renamed binary or tarball, name the file itself"
        }

        Cause::NoLock(_) | Cause::NoPins(_) => {
            "`kubesum lock RELEASE` makes a lock file, and --lock names one"
        }
        Cause::AskedAndRemoved(_) | Cause::RemoveStable => {
            "give --remove the exact versions that should go"
        }
        Cause::NothingToRemove(_) => "-o names the mirror's folder",
        Cause::ForeignFiles(_) => {
            "if kubesum is to take their place, move them away; or mirror into another folder"
        }
        Cause::UnconfirmedPins { .. } => {
            "--remove takes a release, a companion or an image out of the mirror"
        }

        Cause::NeverSigned(_) => {
            "drop --signatures or KUBESUM_SIGNATURES, or keep this release in a lock that demands \
             none"
        }
        Cause::UnusableTrustRoot { .. } => "--trusted-root takes Sigstore's trusted_root.json",
        Cause::NoSignature { .. } => {
            "put FILE.sig and FILE.cert beside the file, or name a --from that has them; `kubesum \
             mirror --signatures` keeps them"
        }
        Cause::BadSignature {
            fault:
                SignatureFault::Chain(_) | SignatureFault::RootOutOfTime | SignatureFault::UnknownLog,
            ..
        } => {
            "do not use the file until you know why. If Sigstore has new keys, upgrade kubesum or \
             pass --trusted-root"
        }
        Cause::BadSignature { .. } => {
            "do not use the file until you know why. The signature may be left from another \
             release, and upstream has published a wrong one before"
        }
        Cause::NothingCovered { .. } => "name the lock file or the changelog that it was made from",
        Cause::NothingNew { .. } => "there is nothing to carry; --since names the older lock",
        Cause::NoDelta(_) => {
            "make each delta in a new folder. To add one to a mirror, drop --since and name the \
             delta with --from"
        }
        Cause::SinceWithoutLock => "--since needs the newer one, named with --lock",
        Cause::NoCompanionDigests => {
            "name a copy of GitHub's downloads with --companion-digests (https://github.com will \
             do), or check against a lock file"
        }
        Cause::UnpublishedCompanion { .. } => {
            "check the version, and that its project builds it for the lock's Linux platforms"
        }
        Cause::UnpinnedCompanion { named, platform } => {
            let version = if named.version.is_some() { "" } else { "@VERSION" };
            return Some(format!(
                "pin it with `kubesum lock --with {named}{version} --platform {platform}`, and \
                 pass that file with --lock"
            ));
        }
        Cause::SeveralVersions { .. } => {
            "give `install` one as NAME@VERSION, or use a lock that pins one"
        }
        Cause::PartOfCompanion { companion, .. } => {
            return Some(format!("name {companion} instead"));
        }
        Cause::CompanionDigests { source: Fault::Offline, .. } => {
            "name a lock file with --lock, or a folder of checksum files with --companion-digests"
        }
        Cause::NoImageDigests => {
            "name Kubernetes' images.yaml files with --image-digests, or check against a lock file"
        }
        Cause::ImageDigests { source: Fault::Offline, .. } => {
            "name a lock file with --lock, saved lists with --image-digests, or give the digest as \
             NAME:TAG@sha256:HEX"
        }
        Cause::ImageDigests { source, .. } if source.is_not_found() => {
            "check the name and the tag, or the address"
        }
        Cause::Push { source: Fault::Offline, .. } => "drop --offline, or set KUBESUM_OFFLINE=0",
        Cause::Push {
            source:
                Fault::Registry { code: 400 | 402 | 404.., .. }
                | Fault::Status { code: 400 | 402 | 404..=407 | 409..=428 | 430..500, .. }
                | Fault::Refused(_),
            ..
        } => {
            "check that it is a registry, and that the project in the prefix exists and takes \
             pushes"
        }

        Cause::MalformedImageList { .. } => {
            "save the raw images.yaml from the kubernetes/k8s.io repository"
        }
        Cause::UnlistedImage { .. }
        | Cause::TwoImageDigests { .. }
        | Cause::NoKubeadmTag { .. } => {
            "name fresh lists with --image-digests: those of kubernetes, etcd and coredns. Or \
             leave out --images, and pin each image with --image NAME:TAG@sha256:HEX"
        }
        Cause::NoLinux => "add one, such as --platform linux/amd64",
        Cause::OnlyInLocks => "name the lock file that pins it with --lock",
        Cause::ImageNotPinned(_) => {
            "`kubesum list --images --lock FILE` shows the pins. A release's images go with that \
             release"
        }
        Cause::NoPinnedImages(_) => {
            "`kubesum lock --images` pins them, and `kubesum mirror --lock FILE` gets them"
        }
        Cause::SameName { .. } => "push them from two lock files, under two prefixes",
        Cause::Listen { .. } => "name another address or port with --listen",
        Cause::Denied(_) => {
            "`kubesum lock --update` moves each request to its newest patch, and `kubesum lock NEW \
             --remove OLD` goes to any other release"
        }
        _ => for_fault(cause.fault()?),
    };
    Some(hint.to_owned())
}

fn for_fault(fault: &Fault) -> &'static str {
    match fault {
        Fault::Untrusted(_) => {
            "pass the server's own certificate, or that of its authority, with --ca-file"
        }
        Fault::WrongCertificate(_) => {
            "use a name that the certificate has, and check this machine's clock"
        }
        Fault::Connection(words) if words.contains("corrupt message") => {
            "if the server speaks plain HTTP, write http:// before it"
        }
        Fault::ClientCertificate(_) => {
            "pass a certificate and its key, in one file, with --client-cert"
        }
        Fault::NoReply(_) | Fault::Stalled(_) => {
            "if the server or a scanning proxy is just slow, raise --stall-timeout"
        }
        Fault::SecretInTheClear(_) => {
            "use https. To send a password in the clear on purpose, write it into the URL"
        }
        Fault::ProxyVariable(_) => {
            "it reads http://USER:PASSWORD@HOST:PORT or socks5h://...; write ^ in a password as \
             %5E, and so on"
        }
        Fault::Proxy { code: 407 } => "check the credentials in the proxy's variable",
        Fault::Proxy { code: ..500 } | Fault::ForbiddenOnTheWay => {
            "have the proxy allow this host, or list the host in NO_PROXY; and check the \
             credentials"
        }
        Fault::TooLarge(_) => "if this size is right, raise --max-size",
        Fault::Offline => "name a folder that holds the file with --from, or drop --offline",
        Fault::Status { code: 401 | 403, .. } | Fault::Registry { code: 401 | 403, .. } => {
            "check the credentials in the URL, in KUBESUM_TOKEN, in .netrc or, for a registry, \
             from `docker login`"
        }
        Fault::File(_) if fault.is_not_found() => {
            "--from names a mirror's folder, or a URL with its https://. If it is a delta, an \
             earlier one may have been skipped: name that with --from too, or make one with \
             --since the lock that was last applied"
        }
        _ if fault.is_not_found() => {
            "check that the source holds this release; a new one can take hours to spread"
        }
        _ if fault.may_pass() => "check the network and proxy; --retries N waits longer",
        _ => "name another source with --from",
    }
}

fn for_no_release(near: &[Version], is_upstream: bool) -> String {
    match near {
        [] if is_upstream => "`kubesum releases` shows the newest series".to_owned(),
        [] => "a folder, or a URL ending in /, must hold CHANGELOG-1.N.md".to_owned(),
        _ => format!("it holds {}", joined(near)),
    }
}

/// Cut short when there are very many.
fn joined(items: &[impl Display]) -> String {
    let shown: Vec<_> = items.iter().take(30).map(ToString::to_string).collect();
    match items.len() - shown.len() {
        _ if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
