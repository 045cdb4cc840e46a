//! The rows for mirrors that are complete: their audit, and a run that finds nothing to do.

use crate::rows::{Row, mirror_real, read_into_cache, share_out};

pub fn rows() -> Vec<Row> {
    let three = format!("{}; cp reference/kubesum.lock reference.lock", mirror_real("reference"));
    let many = |series: &str| {
        format!(
            "rm -rf scaled; $K mirror -q --changelog many --from many -o scaled $($K releases {series} --changelog many)
             cp scaled/kubesum.lock scaled.lock"
        )
    };
    let mut rows =
        Vec::from(both("three releases with pinned binaries", "2.5x", "reference", &three));
    rows.extend(both("12 small releases", "", "scaled", &many("1.90")));
    rows.extend(both("120 small releases", "", "scaled", &many("")));
    rows.extend([build("12", "1.90"), build("120", "")]);
    rows
}

fn both(name: &str, target: &'static str, folder: &str, make: &str) -> [Row; 2] {
    [("`verify`", format!("verify {folder}")), ("`mirror` with nothing to do", format!("mirror -v -o {folder}"))].map(|(work, command)| Row {
        name: format!("Mirrors: {work}, {name}"),
        target,
        once: format!("{make}; {}", share_out(&format!("{folder}/release ! -name '*.sha*' ! -name '*SUMS' ! -name '*.txt'"))),
        before: read_into_cache(folder),
        ours: format!("$K {command} --lock {folder}.lock --offline >out/result"),
        peers: vec![("rhash", "xargs -s 1000000 -P $CORES -L 1 rhash --sha256 --sha512 <shares >out/result".to_owned())],
        check: format!("test $(grep -cE '^verified' out/result || true) = $(wc -w <shares) || test $(grep -oFf <(grep -oE '[0-9a-f]{{64,}}' {folder}.lock) out/result | wc -l) -ge $(wc -w <shares)"),
        ..Row::default()
    })
}

/// The peer does far less, and is there for scale.
fn build(count: &str, series: &str) -> Row {
    let releases = format!("$($K releases {series} --changelog many)");
    Row {
        name: format!("Mirrors: `mirror`, {count} small releases"),
        ours: format!("$K mirror -q --changelog many --from many -o out {releases}"),
        peers: vec![(
            "tar alone",
            format!("cd many; find {releases} -type f | xargs -P $CORES -I{{}} tar -xzf {{}} -C ../out --one-top-level={{}}").replace("--changelog many", "--changelog ."),
        )],
        check: format!("test $(find out/ -name kubelet | wc -l) = $((4 * {count}))"),
        ..Row::default()
    }
}
