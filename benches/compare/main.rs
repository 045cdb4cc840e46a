//! kubesum beside the best alternatives, as whole commands. See docs/performance.md.
//!
//! `cargo bench --bench compare [-- WORD...]` runs the rows whose names hold one of the words.
//! With `BASELINE` set to another build of kubesum, that takes the place of the peers.
//! Contenders take turns, and a run counts only if its result is then found to be right.

mod data;
mod images;
mod mirrors;
mod rows;
mod servers;
#[path = "../../tests/command/support/sigstore.rs"]
mod sigstore;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use rows::Row;
use servers::Scripted;

const TOOLS: &str = "aria2c crane curl docker-registry nginx openssl rhash sha512sum skopeo tar taskset /usr/bin/time";

const CLEAR: &str = "[[ ! -L out ]] || rm -rf $(readlink out); rm -rf out";

/// Runs scripts in the data folder, with the variables that the rows use.
struct Shell<'a> {
    folder: &'a Path,
    variables: Vec<(&'static str, String)>,
}

impl Shell<'_> {
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder).envs(self.variables.clone()).stdout(Stdio::null());
        command
    }

    fn run(&self, script: &str) {
        let status = self.command("bash").args(["-euo", "pipefail", "-c", script]).status();
        assert!(status.expect("bash starts").success(), "failed: {script}");
    }

    /// Seconds, and the peak memory in MiB of the largest process.
    fn measure(&self, script: &str) -> (f64, f64) {
        let mut command = self.command("/usr/bin/time");
        command.args(["-f", "%M", "-o", "peak", "bash", "-euo", "pipefail", "-c", script]);
        let start = Instant::now();
        assert!(command.status().expect("time starts").success(), "failed: {script}");
        let seconds = start.elapsed().as_secs_f64();
        let peak = std::fs::read_to_string(self.folder.join("peak")).expect("time wrote it");
        (seconds, peak.trim().parse::<f64>().expect("a number") / 1024.0)
    }
}

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let rounds = std::env::var("ROUNDS").map_or(3, |rounds| rounds.parse().expect("a number"));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compare");
    std::fs::create_dir_all(&folder).expect("a data folder");
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut shell = Shell {
        folder: &folder,
        variables: vec![
            ("K", env!("CARGO_BIN_EXE_kubesum").to_owned()),
            ("CORES", cores.to_string()),
            ("KUBESUM_NO_CACHE", "1".to_owned()),
            ("no_proxy", "127.0.0.1".to_owned()),
        ],
    };
    shell.run(&format!(
        "for tool in {TOOLS}; do command -v $tool || {{ echo install $tool >&2; exit 1; }}; done"
    ));
    data::make(&shell);
    let (nginx, limited) = (servers::Nginx::start(&shell), servers::Limited::start(folder.clone()));
    shell.variables.extend([("HTTP", nginx.http.clone()), ("HTTPS", nginx.https.clone())]);
    shell.variables.push(("LIMITED", limited.url.clone()));
    let registries = ["registry", "pushed"].map(|storage| Scripted::registry(&shell, storage));
    let [source, target] = registries.each_ref().map(|registry| registry.address.clone());
    shell.variables.extend([
        ("LIMITED_REGISTRY", servers::limited_relay(source.clone())),
        ("REGISTRY", source),
        ("TARGET", target),
    ]);
    if !folder.join("three-images/images/index.json").exists() {
        shell.run(include_str!("images.sh"));
    }
    let served = Scripted::start(&shell, "exec $K serve image-mirror --listen $ADDRESS");
    shell.variables.push(("SERVED", format!("http://{}", served.address)));

    shell.run("{ grep -m1 'model name' /proc/cpuinfo; for tool in curl aria2c rhash sha512sum tar; do $tool --version | sed -n 1p | cut -c1-40; done; openssl version; nginx -v; } >&2");
    println!("\n{cores} cores, back end {}, medians of {rounds}\n", kubesum::Backend::default());
    println!(
        "| Work | kubesum | Peak memory | Against | Ratio | Target |\n|---|--:|--:|---|--:|--:|"
    );
    for mut row in rows::all().into_iter().chain(images::rows()).chain(mirrors::rows()) {
        if let Ok(baseline) = std::env::var("BASELINE") {
            row.peers = vec![("the baseline", format!("K={baseline}; {}", row.ours))];
        }
        if words.is_empty() || words.iter().any(|word| row.name.contains(word)) {
            compare(&shell, &row, rounds, &limited);
        }
    }
}

fn compare(shell: &Shell<'_>, row: &Row, rounds: usize, limited: &servers::Limited) {
    let scripts: Vec<_> =
        [&row.ours].into_iter().chain(row.peers.iter().map(|(_, script)| script)).collect();
    let (mut times, mut peak, mut sent) = (vec![Vec::new(); scripts.len()], 0.0_f64, 0);
    shell.run(&row.once);
    for _ in 0..rounds {
        for (index, script) in scripts.iter().enumerate() {
            let make =
                if row.is_in_memory { "ln -s $(mktemp -dp /dev/shm) out" } else { "mkdir out" };
            shell.run(&format!("{CLEAR}; {make}; sync; {}", row.before));
            let sent_before = limited.sent();
            let (seconds, memory) = shell.measure(script);
            shell.run(&row.check);
            times[index].push(seconds);
            if index == 0 {
                (peak, sent) = (peak.max(memory), sent.max(limited.sent() - sent_before));
            }
        }
    }
    shell.run(CLEAR);

    let medians: Vec<_> = times.iter_mut().map(|times| median(times)).collect();
    let peers = row.peers.iter().zip(&medians[1..]);
    let against: Vec<_> = peers.map(|((name, _), time)| format!("{name} {time:.2} s")).collect();
    let fastest = medians[1..].iter().copied().fold(f64::INFINITY, f64::min);
    let traffic =
        if sent > 0 { format!(" ({:.1} MB sent)", sent as f64 / 1e6) } else { String::new() };
    let Row { name, target, .. } = row;
    let (ours, against) = (medians[0], against.join(", "));
    println!(
        "| {name} | {ours:.2} s{traffic} | {peak:.0} MiB | {against} | {:.2}x | {target} |",
        fastest / ours
    );
}

fn median(times: &mut [f64]) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
