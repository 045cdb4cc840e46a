use super::*;

fn install(world: &World, arguments: &str) -> Run {
    world.run(&format!(
        "install 1.80 {arguments} --platform linux/amd64 --lock kubesum.lock --from $SITE -o bin"
    ))
}

const NAMES: &str = "kubelet containerd runc cni-plugins crictl etcd";
const AUDIT: &str = "verify --installed bin --lock kubesum.lock --offline --format json";

#[test]
fn each_brings_what_is_needed_to_use_it() {
    for flags in ["", "--binaries"] {
        let world = pinned(flags);
        assert_eq!(
            install(&world, &format!("{NAMES} --dry-run --format json")).exits(0).json()["changed"],
            true
        );
        install(&world, NAMES).exits(0);
        let expected = "brand-new bridge containerd containerd-shim-runc-v2 crictl ctr etcd etcdctl etcdutl kubelet loopback runc";
        assert_eq!(world.files("bin").join(" "), expected);
        assert_eq!(world.read("bin/etcd"), binary("etcd@3.6.5", "amd64", "etcd"));
        assert!(world.files("bin").iter().all(|name| world.mode(&format!("bin/{name}")) == 0o755));

        let before = world.times("bin");
        install(&world, &format!("{NAMES} --offline")).exits(0).says("nothing changed");
        assert_eq!(world.times("bin"), before);
        world.run(&format!("{AUDIT} --platform linux/amd64")).exits(0);

        let damaged = ["bridge", "ctr", "runc"];
        damaged.iter().for_each(|name| world.corrupt(&format!("bin/{name}")));
        assert_eq!(
            world.run(&format!("{AUDIT} --platform linux/amd64")).exits(1).failures(),
            damaged.map(|name| format!("mismatch {name}"))
        );
        assert_eq!(install(&world, NAMES).exits(0).stdout.matches("replaced)").count(), 3);
        world.run(&format!("{AUDIT} --platform linux/amd64")).exits(0);
    }
}

#[test]
fn all_are_staged_before_any_is_replaced() {
    let world = pinned("");
    ["kubelet", "runc", "ctr"].iter().for_each(|name| world.write(&format!("bin/{name}"), "old"));
    let before = world.contents("bin");
    let plugins = "site/containernetworking/plugins/releases/download/v1.7.1/cni-plugins-linux-amd64-v1.7.1.tgz";
    for file in [
        format!("site/{CONTAINERD}"),
        format!("site/{RUNC}/runc.amd64"),
        plugins.to_owned(),
        format!("site/release/v1.80.0/{NODE}"),
    ] {
        world.corrupt(&file);
        install(&world, &format!("{NAMES} --no-cache")).exits(1);
        assert_eq!(world.contents("bin"), before, "{file}");
        world.corrupt(&file);
    }
}

#[test]
fn a_tarball_without_its_program_installs_nothing() {
    let world = published();
    let bytes = tarball(&[("bin/ctr".into(), b"ctr".into())]);
    world.write(&format!("site/{CONTAINERD}"), &bytes);
    world.write(&format!("site/{CONTAINERD}.sha256sum"), sha256(&bytes));
    lock(&world, "--with containerd@2.1.4,runc@1.4.0 --platform linux/amd64").exits(0);
    install(&world, "containerd runc").exits(2).says("has no binary containerd");
    assert_eq!(world.files("bin").len(), 0);
    install(&world, "runc").exits(0);
}

#[test]
fn without_a_pin_the_hint_shows_how_to_make_one() {
    let world = published();
    lock(&world, "1.80 --kind node --platform linux/amd64 --with runc@1.4.0").exits(0);
    install(&world, "kubelet containerd").exits(2).says("kubesum lock --with containerd@VERSION");
    install(&world, "runc@1.3.0").exits(2).says("kubesum lock --with runc@1.3.0");
    install(&world, "ctr").exits(2).says("name containerd instead");
    world.run_on_site("install 1.80 runc -o bin").exits(2).says("kubesum lock --with runc@");
    assert!(!world.path("bin").exists());
}

#[test]
fn only_what_the_lock_pins_is_audited() {
    let world = published();
    lock(&world, "1.80 --kind node --platform linux/amd64,linux/arm64 --binaries --with cni-plugins@1.7.1,crictl@1.80.0").exits(0);
    install(&world, "kubelet").exits(0);
    world.write("bin/crictl", binary("crictl@1.80.0", "arm64", "crictl"));
    ["runc", "containerd", "bridge"]
        .iter()
        .for_each(|name| world.write(&format!("bin/{name}"), "a distribution's"));
    world.remove("home");
    let json = world.run(AUDIT).exits(0).json();
    assert_eq!(json["artifacts"].as_array().unwrap().len(), 2);
    let crictl = &json["artifacts"][0];
    assert_eq!([&crictl["companion"], &crictl["platform"]], ["crictl@1.80.0", "linux/arm64"]);
    world
        .run(&format!("{AUDIT} --platform linux/amd64"))
        .exits(1)
        .says("it is really crictl of crictl@1.80.0 for linux/arm64");

    world.write("renamed", world.read("bin/crictl"));
    world.run("verify renamed --lock kubesum.lock --offline").exits(0);
    world.write("bin/kubelet", world.read("bin/crictl"));
    world.run(AUDIT).exits(1);
}
