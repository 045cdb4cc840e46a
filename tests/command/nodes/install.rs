use super::{cut_off, genuine, pinned};

const INSTALL: &str =
    "install 1.80 kubeadm kubelet --platform linux/amd64 --lock kubesum.lock -o bin";

#[test]
fn a_second_run_needs_neither_cache_nor_network() {
    let world = pinned();
    world.run(INSTALL).exits(0);
    cut_off(&world);
    let before = world.times("bin");
    assert_eq!(
        world.run(&format!("{INSTALL} --offline --format json")).exits(0).json()["changed"],
        false
    );
    assert_eq!(world.times("bin"), before);
    world.corrupt("bin/kubelet");
    world.run(&format!("{INSTALL} --offline")).exits(3);
}

#[test]
fn a_mirror_of_bare_binaries_will_do_if_they_match_their_pins() {
    let world = pinned();
    cut_off(&world);
    let bare = |name| format!("site/release/v1.80.0/bin/linux/amd64/{name}");
    world.write(&bare("kubeadm"), genuine("kubeadm"));
    world.write(&bare("kubelet"), genuine("kubectl"));
    world.run(&format!("{INSTALL} --from $SITE")).exits(1).says("kubelet");
    assert_eq!(world.files("bin"), [""; 0]);

    world.write(&bare("kubelet"), genuine("kubelet"));
    world.run(&format!("{INSTALL} --from $SITE")).exits(0);
    assert_eq!(world.files("bin"), ["kubeadm", "kubelet"]);
    assert_eq!(world.read("bin/kubelet"), genuine("kubelet"));
    #[cfg(unix)]
    assert_eq!(world.mode("bin/kubelet"), 0o755);
    world
        .run_on_site("install 1.80 kubelet --platform linux/amd64 --from $SITE -o unpinned")
        .exits(3);
}

#[test]
fn a_dry_run_says_what_the_real_one_then_does() {
    for source in ["--lock kubesum.lock", "--changelog site"] {
        let world = pinned();
        world.remove("home");
        let install = INSTALL.replace("--lock kubesum.lock", source);
        let changed = |option| {
            world.run(&format!("{install} {option} --format json")).exits(0).json()["changed"]
                .clone()
        };
        assert_eq!(changed("--dry-run"), true);
        assert!(!world.path("bin").exists() && world.files("home").is_empty());
        assert_eq!([changed(""), changed("--dry-run"), changed("")], [true, false, false]);
        world.corrupt("bin/kubelet");
        let before = world.contents("bin");
        assert_eq!(changed("--dry-run"), true);
        assert_eq!(world.contents("bin"), before);
    }
}
