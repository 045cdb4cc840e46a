//! Building and updating mirrors.

use crate::support::*;

const BIN: &str = "m/release/v1.80.0/bin/linux/amd64";

fn mirror(world: &World, arguments: &str) -> Run {
    world.run_on_site(&format!("mirror -o m {arguments}"))
}

fn markers(world: &World) -> Vec<String> {
    let names = world.files("m/release").into_iter().filter(|name| name.starts_with("stable"));
    names.map(|name| format!("{name}={}", world.text(&format!("m/release/{name}")))).collect()
}

#[test]
fn the_tree_has_everything_that_installers_ask_for() {
    let world = World::with(&["v1.79.3", "v1.80.0", "v1.81.0-rc.0"]);
    mirror(&world, "1.79 1.80 1.81.0-rc.0").exits(0).says(&sha256(&world.read("m/kubesum.lock")));
    let expected = [
        "stable-1.79.txt=v1.79.3",
        "stable-1.80.txt=v1.80.0",
        "stable-1.txt=v1.80.0",
        "stable.txt=v1.80.0",
    ];
    assert_eq!(markers(&world), expected);
    assert!(
        world.read(&format!("{BIN}/kube-proxy.tar"))
            == binary("v1.80.0", "linux-amd64", "kube-proxy.tar")
    );

    let mut files = world.files("m/release/v1.80.0");
    files.retain(|file| !file.contains(".sha") && !file.ends_with("SUMS"));
    assert_eq!(files.len(), 7 + 12 + 6 + 2 + 2);
    for (algorithm, hash) in [("sha512", sha512 as fn(&[u8]) -> String), ("sha256", sha256)] {
        let mut sums = String::new();
        for file in &files {
            let digest = hash(&world.read(&format!("m/release/v1.80.0/{file}")));
            assert_eq!(world.text(&format!("m/release/v1.80.0/{file}.{algorithm}")), digest);
            sums += &format!("{digest}  {file}\n");
        }
        assert_eq!(
            world.text(&format!("m/release/v1.80.0/{}SUMS", algorithm.to_uppercase())),
            sums
        );
    }
    assert_eq!(world.files("m/release/v1.80.0").len(), 3 * files.len() + 2);
}

#[test]
fn a_smaller_tarball_is_read_only_if_it_can_add_something() {
    let world = World::with(&["v1.80.0"]);
    world.publish_file("v1.80.0", NODE, b"unpacking this would fail");
    mirror(&world, "1.80 --platform linux/amd64").exits(0);

    world.publish("v1.80.1");
    world.publish_file(
        "v1.80.1",
        SERVER,
        &tarball(&[("kubernetes/server/bin/kube-apiserver".into(), b"alone".to_vec())]),
    );
    mirror(&world, "1.80.1").exits(0);
    assert!(
        world.read("m/release/v1.80.1/bin/linux/amd64/kubelet")
            == binary("v1.80.1", "linux-amd64", "kubelet")
    );
    world.run_on_site("verify m").exits(0);
}

#[test]
fn a_second_run_repairs_just_the_damage() {
    let world = World::with(&["v1.80.0"]);
    mirror(&world, "1.80").exits(0);
    let (times, contents) = (world.times("m"), world.contents("m"));
    world.server.behave_well();
    assert_eq!(mirror(&world, "1.80 --format json").exits(0).json()["changed"], false);
    assert_eq!((world.times("m"), world.server.requests().len()), (times.clone(), 0));

    let damaged = [
        format!("v1.80.0/{NODE}"),
        "v1.80.0/SHA256SUMS".into(),
        "v1.80.0/bin/linux/amd64/kubelet".into(),
        "v1.80.0/bin/linux/arm64/kubectl.sha256".into(),
        "stable.txt".into(),
    ];
    damaged.iter().for_each(|file| world.corrupt(&format!("m/release/{file}")));
    world.remove(&format!("{BIN}/kubeadm"));
    mirror(&world, "").exits(0);
    assert_eq!(
        (world.contents("m"), world.server.paths()),
        (contents, vec![format!("/release/v1.80.0/{NODE}")])
    );
    assert_eq!(
        world.times("m").iter().filter(|(file, time)| times[*file] != **time).count(),
        damaged.len() + 1
    );
}

#[test]
fn a_new_release_gets_the_kinds_and_platforms_that_the_mirror_has() {
    let world = World::with(&["v1.80.0", "v1.80.1", "v1.80.2", "v1.80.3"]);
    let tarballs = |version| {
        world
            .files(&format!("m/release/{version}"))
            .into_iter()
            .filter(|f| f.ends_with(".gz"))
            .collect::<Vec<_>>()
    };
    mirror(&world, "1.80.1 --kind node --platform linux/amd64").exits(0);
    mirror(&world, "1.80.0").exits(0);
    assert_eq!(
        (tarballs("v1.80.0"), world.text("m/release/stable.txt")),
        (vec![NODE.to_owned()], "v1.80.1".to_owned())
    );
    mirror(&world, "1.80.2 --platform darwin/arm64")
        .exits(2)
        .says("no node tarball for darwin/arm64");

    world.remove("m/kubesum.lock");
    mirror(&world, "1.80.2").exits(0);
    assert_eq!(tarballs("v1.80.2"), [NODE]);
    mirror(&world, "1.80.3 --kind client").exits(0);
    assert_eq!(tarballs("v1.80.3"), [CLIENT]);
    assert_eq!(world.run("releases --lock m/kubesum.lock").stdout.lines().count(), 4);
}

#[test]
fn tarballs_alone_cross_the_gap_and_the_rest_is_derived_there() {
    let world = World::with(&["v1.80.0"]);
    mirror(&world, "1.80 --no-binaries").exits(0);
    assert!(!world.path("m/release/v1.80.0/bin").exists());
    world.run_on_site("verify m").exits(0);
    world.run_on_site("mirror 1.80 -o whole").exits(0);

    world.server.behave_well();
    world.run("mirror -o m --offline").exits(3).says("carry that file across");
    world.write("carried.lock", world.read("m/kubesum.lock"));
    world.run("mirror -o m --offline --lock carried.lock").exits(0);
    assert_eq!((world.contents("m"), world.server.requests().len()), (world.contents("whole"), 0));
    mirror(&world, "--no-binaries").exits(0).says("nothing changed");

    let served = Server::start(&world.path("m"));
    for (copy, from) in [("a", "m"), ("b", &served.url)] {
        world.run(&format!("mirror --lock carried.lock --from {from} -o {copy}")).exits(0);
        assert_eq!(world.contents(copy), world.contents("m"));
    }
}

#[test]
fn an_update_never_blesses_a_tampered_pin() {
    let world = World::with(&["v1.79.0", "v1.80.0"]);
    mirror(&world, "1.79 --no-binaries").exits(0);
    world
        .run("mirror -o m --changelog site/CHANGELOG-1.80.md")
        .exits(2)
        .says("covers nothing that m holds");
    world.write(&format!("m/release/v1.79.0/{NODE}"), "evil");
    world.replace_in(
        "m/kubesum.lock",
        &sha512(&world.published("v1.79.0", NODE)),
        &sha512(b"evil"),
    );
    let before = world.contents("m");
    mirror(&world, "1.80").exits(1).says(&sha512(b"evil"));
    assert_eq!(world.contents("m"), before);
}

#[test]
fn markers_and_removals_wait_for_success() {
    let world = World::with(&["v1.80.0", "v1.80.1"]);
    mirror(&world, "1.80.0").exits(0);
    let before = (markers(&world), world.contents("m/release/v1.80.0"));
    world.server.behave(
        |request, reply| if request.path.ends_with(NODE) { Reply::status(404) } else { reply },
    );
    mirror(&world, "1.80.1 --remove 1.80.0").exits(3).says("nothing was removed");
    assert_eq!((markers(&world), world.contents("m/release/v1.80.0")), before);
    assert_eq!(
        world.run_on_site("verify m --format json").exits(1).failures(),
        [format!("missing {NODE}")]
    );

    world.server.behave_well();
    mirror(&world, "1.80.1 --remove 1.80.0").exits(0);
    assert_eq!(world.text("m/release/stable.txt"), "v1.80.1");
    assert!(!world.path("m/release/v1.80.0").exists());
    world.run_on_site("verify m").exits(0);
}

#[test]
fn removal_takes_only_what_was_derived() {
    let world = World::with(&["v1.79.0", "v1.80.0", "v1.80.1", "v1.81.0"]);
    mirror(&world, "1.79 1.80.0 1.80.1").exits(0);
    world.write(&format!("{BIN}/crictl"), "mine");
    world.write("m/release/v1.80.0/notes.txt", "mine");
    world.remove("m/release/v1.80.0/SHA512SUMS");
    world.write("m/release/v1.80.0/SHA256SUMS", format!("{}  ../v1.79.0/{NODE}\n", sha256(b"")));

    let before = world.times("m");
    world.server.behave_well();
    mirror(&world, "1.81 --remove 1.80 --dry-run")
        .exits(0)
        .says("would download")
        .says("would remove")
        .hides("crictl");
    mirror(&world, "1.80 --remove 1.80").exits(2);
    world.run_on_site("mirror 1.81 --dry-run -o new").exits(0);
    assert!(
        world.times("m") == before
            && world.server.requests().is_empty()
            && !world.path("new").exists()
    );

    mirror(&world, "--remove 1.80").exits(0);
    assert_eq!(
        markers(&world),
        ["stable-1.79.txt=v1.79.0", "stable-1.txt=v1.79.0", "stable.txt=v1.79.0"]
    );
    assert_eq!(world.files("m/release/v1.80.0"), ["bin/linux/amd64/crictl", "notes.txt"]);
    assert!(!world.text("m/kubesum.lock").contains("1.80"));
    world.run_on_site("verify m/release/v1.79.0").exits(0);
}

#[test]
fn runs_at_once_keep_each_others_entries() {
    let versions = ["v1.78.0", "v1.79.0", "v1.80.0"];
    let world = World::with(&versions);
    let runs = versions.map(|version| {
        world.command(&format!("mirror {version} -o m --changelog site")).spawn().unwrap()
    });
    runs.into_iter().for_each(|run| drop(Run::from(run.wait_with_output().unwrap()).exits(0)));
    assert_eq!(world.run("releases --lock m/kubesum.lock").stdout, "v1.80.0\nv1.79.0\nv1.78.0\n");
    world.run("verify m --lock m/kubesum.lock").exits(0);
}

#[cfg(unix)]
#[test]
fn a_link_in_the_tree_never_leads_outside() {
    let world = World::with(&["v1.80.0"]);
    for folder in
        ["release", "release/v1.80.0", "release/v1.80.0/bin", "release/v1.80.0/bin/linux/amd64"]
    {
        mirror(&world, "1.80 --kind client --platform linux/amd64").exits(0);
        std::fs::rename(world.path("m").join(folder), world.path("outside")).unwrap();
        world.link(&format!("m/{folder}"), "outside");
        world.files("outside").iter().for_each(|file| world.corrupt(&format!("outside/{file}")));
        world.write("outside/.kubectl.0123.kubesum-partial", "");
        let before = world.contents("outside");
        mirror(&world, "1.80").exits(3).says("is a link");
        world.run_on_site("verify m").exits(1);
        mirror(&world, "--remove 1.80.0");
        assert_eq!(world.contents("outside"), before, "{folder}");
        ["m", "outside"].iter().for_each(|folder| world.remove(folder));
    }

    mirror(&world, "1.80").exits(0);
    world.write("victim", "precious");
    for file in [
        format!("{BIN}/kubelet"),
        format!("{BIN}/kubelet.sha256"),
        format!("m/release/v1.80.0/{NODE}"),
        "m/release/stable.txt".into(),
    ] {
        world.remove(&file);
        world.link(&file, "victim");
    }
    mirror(&world, "1.80").exits(0);
    assert_eq!(world.text("victim"), "precious");
    world.run_on_site("verify m").exits(0);
}

/// strace makes the kernel refuse these calls, as it does on FAT and on some network shares.
#[cfg(target_os = "linux")]
#[test]
fn it_works_without_locks_modes_and_links() {
    if !has_program("strace") {
        return;
    }
    let world = World::with(&["v1.80.0"]);
    let poor = "strace -f -o calls -e inject=flock:error=ENOLCK -e inject=fchmod,linkat,symlinkat:error=EPERM kubesum";
    world.write("m/release/v1.80.0/.kubelet.0123.kubesum-partial", "left by a kill");
    for arguments in ["mirror 1.80 -o m", "install 1.80 kubelet --platform linux/amd64 -o bin"] {
        world
            .shell(&format!("{poor} {arguments} --changelog site; grep -q INJECTED calls"))
            .finish()
            .exits(0);
    }
    world.run("verify m --lock m/kubesum.lock").exits(0);
    assert_eq!(world.files("bin"), ["kubelet"]);
}

/// No kill can show a missing sync, so this reads the order of the calls.
#[cfg(target_os = "linux")]
#[test]
fn a_file_is_synced_before_its_rename_and_its_folder_after() {
    if !has_program("strace") {
        return;
    }
    let (world, _) = World::with_one_file(500_000);
    let script = "mkdir out; strace -fy -o calls -e trace=fsync,/^rename kubesum fetch 1.80 --platform linux/amd64 --changelog site -o out";
    world.shell(script).finish().exits(0);
    let calls = world.text("calls");
    let calls: Vec<_> =
        calls.lines().filter(|line| line.contains("fsync(") || line.contains("rename")).collect();
    let [file, rename, folder] = calls[..] else { panic!("{calls:?}") };
    assert!(
        file.contains("-partial>") && rename.contains("rename") && folder.contains("/out>"),
        "{calls:?}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn installers_can_use_a_mirror_that_was_moved_audited_and_served_by_nginx() {
    if !has_program("nginx") || !has_program("curl") {
        return;
    }
    let world = World::with(&["v1.80.0"]);
    mirror(&world, "stable --platform linux/amd64").exits(0);
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let root = world.path("").display().to_string();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {root}/nginx;"))
        .join(" ");
    let config = format!(
        "daemon off; master_process off; pid {root}/pid; events {{}} http {{ access_log off; {temporary} server {{ listen {address}; root {root}/inside; }} }}"
    );
    world.write("nginx.conf", config);
    let script = format!(
        r#"cp m/kubesum.lock carried.lock; mv m inside
        kubesum verify inside --lock carried.lock --offline
        nginx -e stderr -c "$PWD/nginx.conf" & trap "kill $!" EXIT
        B=http://{address}; get() {{ curl -fsSLO --retry 5 --retry-connrefused "$1"; }}
        mkdir client; cd client; get $B/release/stable.txt
        V=$(curl -fsSL $B/release/stable.txt)
        for name in kubectl kubectl-convert kubelet kubeadm kube-{{apiserver,controller-manager,scheduler,proxy}}.tar; do
          get $B/release/$V/bin/linux/amd64/$name; get $B/release/$V/bin/linux/amd64/$name.sha256
          echo "$(cat $name.sha256)  $name" | sha256sum --check
        done
        for kind in server client node; do get $B/release/$V/kubernetes-$kind-linux-amd64.tar.gz; done
        cd ../inside/release/$V; sha512sum --strict --quiet -c SHA512SUMS; sha256sum --strict --quiet -c SHA256SUMS"#
    );
    assert_eq!(world.shell(&script).finish().exits(0).stdout.matches(": OK").count(), 8);
    assert!(world.read("client/kubectl") == binary("v1.80.0", "linux-amd64", "kubectl"));
    world.run_on_site("verify client --kind client,node,server --platform linux/amd64").exits(0);
}

#[test]
fn a_lock_is_mirrored_whole_and_is_not_taken_for_a_whole_release() {
    let world = World::with(&["v1.80.0", "v1.80.1"]);
    world.run_on_site("lock 1.80.0 --kind client --platform linux/amd64").exits(0);
    world.run("mirror --lock kubesum.lock -o m").exits(0);
    mirror(&world, "1.80.1").exits(0).hides(NODE);
    world.run_on_site("lock 1.80.0 1.80.1").exits(0);
    world.run("mirror --lock kubesum.lock -o m").exits(0);
    world.run("verify m --lock kubesum.lock").exits(0);
}

#[test]
fn it_warns_of_what_installers_would_trip_over() {
    let world = World::with(&["v1.80.0", "v1.80.1"]);
    mirror(&world, "1.80.0").exits(0).hides("warning");
    world.write(&format!("{BIN}/crictl"), "");
    mirror(&world, "1.80.1 --no-binaries -q")
        .exits(0)
        .says("crictl is from no verified tarball")
        .says("v1.80.1, which has no binaries");

    world.remove("m/release/stable.txt");
    world.write("m/release/stable.txt/in the way", "");
    assert_eq!(mirror(&world, "--format json").exits(3).json()["changed"], true);
}
