//! The commands in the README and the guides, run in order against a server on loopback.

use crate::support::*;

#[test]
fn the_first_command_of_the_readme_works_from_a_fresh_clone() {
    let readme = std::fs::read_to_string(in_repository("README.md")).unwrap();
    let arguments = readme.lines().find_map(|line| line.strip_prefix("cargo run -q -- ")).unwrap();
    let world = World::empty();
    let mut command = world.command(arguments.strip_suffix(" demo").unwrap());
    command
        .arg(world.path("demo"))
        .current_dir(in_repository(""))
        .finish()
        .exits(0)
        .says("verified");
    assert_eq!((world.files("demo").len(), world.server.requests().len()), (1, 0));
}

#[cfg(target_os = "linux")]
#[test]
fn every_command_in_the_guides_works() {
    for (page, count) in
        [("README.md", 6), ("docs/provisioning.md", 11), ("docs/ci.md", 12), ("docs/mirrors.md", 7)]
    {
        let world = World::with(&["v1.79.0", "v1.80.1"]);
        // As real ones do, these binaries say which release they are from.
        let stamped = ["kubeadm", "kubelet", "kubectl"].map(|name| {
            (
                format!("kubernetes/node/bin/{name}"),
                format!("\x7fELF{name}\0v1.80.1\0").into_bytes(),
            )
        });
        if page.ends_with("provisioning.md") {
            for name in [NODE, &NODE.replace("amd64", "arm64")] {
                world.publish_file("v1.80.1", name, &tarball(&stamped));
            }
        }
        for named in ["containerd@2.1.4", "runc@1.4.0", "crictl@1.34.0"] {
            world.publish_companion(named);
        }
        world.fill_in_older_series();
        let (mirror, authority) = Server::start_tls(&world.path("site"));
        world.write("company.pem", authority);

        let text = std::fs::read_to_string(in_repository(page)).unwrap();
        // The README's first steps have tests of their own.
        let text = text.rsplit("Smaller jobs").next().unwrap();
        let blocks = text.split("```").skip(1).step_by(2).flat_map(str::lines);
        let commands = blocks.filter_map(|line| {
            let line = ["- ", "run: ", "cmd: ", "RUN "]
                .iter()
                .fold(line.trim(), |line, lead| line.trim_start_matches(lead));
            (line.starts_with("kubesum ") || line.starts_with("cp ")).then_some(line)
        });
        let commands: Vec<_> = commands.collect();
        assert_eq!(commands.len(), count, "{page}");
        for command in commands {
            // What Ansible would fill in is left out.
            let local = command
                .split(" {{")
                .next()
                .unwrap()
                .replace("1.37 --remove 1.36", "1.35 --remove 1.36")
                .replace("1.36", "1.80")
                .replace("1.35", "1.79")
                .replace("/usr/local/bin", "bin");
            let mut shell = world.shell(&local.replace("https://mirror.example", &mirror.url));
            shell
                .env("KUBESUM_FROM", &world.server.url)
                .env("KUBESUM_COMPANION_DIGESTS", "site")
                .env("TARGETPLATFORM", "linux/arm64")
                .finish()
                .exits(0);
        }
    }
}

#[cfg(target_os = "linux")]
fn block_with(page: &str, part: &str) -> String {
    let text = std::fs::read_to_string(in_repository(page)).unwrap();
    let block = text.split("```").skip(1).step_by(2).find(|block| block.contains(part)).unwrap();
    block.split_once('\n').unwrap().1.to_owned()
}

#[cfg(target_os = "linux")]
#[test]
fn the_readme_leads_from_a_lock_to_a_verified_node_in_ten_lines_and_offline() {
    let (world, steps) = (World::empty(), block_with("README.md", "kubesum serve"));
    assert_eq!(steps.lines().count(), 10);
    world.link("fixtures", in_repository("fixtures").to_str().unwrap());
    let free =
        std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let steps = steps
        .split_once('\n')
        .unwrap()
        .1
        .replace("127.0.0.1:8080", &free)
        .replace(" &", &format!(" --listen {free} &"));
    let run = world.shell(&format!("trap 'kill $(jobs -p); wait' EXIT\n{steps}")).finish().exits(0);
    run.says("verified   registry.k8s.io/pause:9.9").says("total: 7 verified\n");
    assert_eq!(world.server.requests().len(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn the_gitlab_recipe_retries_just_what_json_calls_retryable() {
    if !has_program("jq") {
        return;
    }
    let (world, recipe) = (World::with(&["v1.80.0"]), block_with("docs/ci.md", "exit_codes: 75"));
    world.run_on_site("lock 1.80 --kind source").exits(0);
    let fetch = recipe.lines().find_map(|line| line.trim().strip_prefix("- ")).unwrap();
    for (status, code) in [(404, 1), (503, 75)] {
        world.server.behave(move |_, _| Reply::status(status));
        world.shell(fetch).env("KUBESUM_RETRIES", "0").finish().exits(code);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn kubesum_itself_is_installed_only_with_its_digest() {
    let (world, step) = (
        World::empty(),
        block_with("docs/provisioning.md", "KUBESUM_SHA256").replace("/usr/local/bin", "home"),
    );
    world.write("kubesum", "the binary");
    for (bytes, code) in [("another", 1), ("the binary", 0)] {
        world.shell(&step).env("KUBESUM_SHA256", sha256(bytes.as_bytes())).finish().exits(code);
        assert_eq!(world.path("home/kubesum").exists(), code == 0);
    }
}
