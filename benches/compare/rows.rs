//! What is compared. Each script runs in the data folder and writes only to `out`.

use crate::data::RELEASES;

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub target: &'static str,
    /// Runs before the first round.
    pub once: String,
    /// Runs before each contender.
    pub before: String,
    pub ours: String,
    pub peers: Vec<(&'static str, String)>,
    /// Fails unless the contender left the right result.
    pub check: String,
    /// `out` is on tmpfs.
    pub is_in_memory: bool,
}

impl Row {
    pub fn in_memory(self) -> Self {
        Self { name: format!("{}, onto tmpfs", self.name), is_in_memory: true, ..self }
    }
}

const BIG: &str = "v1.90.0/kubernetes-server-linux-0.tar.gz";
const NODE: &str = "v1.90.0/kubernetes-node-linux-amd64.tar.gz";
const CURL: &str = "curl -f --no-progress-meter --cacert cert.pem";
const ARIA2: &str = "aria2c -q --ca-certificate=cert.pem --file-allocation=none";

pub fn all() -> Vec<Row> {
    let (one, three) = ("three/v1.90.0", "three/v1.90.*");
    let mut rows = vec![
        verify("three releases, cached", "3x", three),
        verify("one release, cached", "2x", one),
        verify("one 350 MB file", "0.95x", &format!("three/{BIG}")),
        cold(verify("three releases, cold cache", "1x", three)),
        sums("20,000 files of 1 to 100 KB", "3x", "small/SUMS"),
        sums("200,000 files of up to 4 KB", "2x", "tiny/SUMS"),
        fetch("HTTP", "$HTTP"),
        fetch("TLS", "$HTTPS"),
        fetch_limited(),
        fetch("HTTP", "$HTTP").in_memory(),
        fetch("TLS", "$HTTPS").in_memory(),
        fetch_signed(),
        fetch_signed().in_memory(),
        mirror_tarballs("HTTP, onto a disk", "2.6x", "$HTTP"),
        without_aria2(mirror_tarballs("HTTP", "", "$HTTP")).in_memory(),
        without_aria2(mirror_tarballs("TLS", "1.5x", "$HTTPS")),
        without_aria2(mirror_tarballs("TLS", "", "$HTTPS")).in_memory(),
        mirror_binaries(),
        mirror_binaries().in_memory(),
        audit(),
        install(),
        install().in_memory(),
        installed(),
        lock_binaries(),
        list("built-in", "--offline"),
        list("a 500 KB changelog", "--changelog long.md"),
    ];
    let servers = "three/v1.90.*/kubernetes-server-linux";
    let others = [
        verify("3 files", "", &format!("{servers}-1.tar.gz")),
        verify("9 files", "", &format!("{servers}-[123].tar.gz")),
        on_one_core(verify("one release, one core", "", one)),
        sums("1.4 GB among 20,000 small files", "", "HUGE-AND-SMALL"),
        sums("a million lines", "", "tiny/MILLION"),
    ];
    rows.extend(others.map(|row| Row { name: format!("Other: {}", row.name), ..row }));
    let downloads = mirror_tarballs("HTTP", "", "$HTTP");
    rows.extend(
        [
            verify("three releases", "", three),
            verify("one release", "", one),
            verify("5 files", "", &format!("{one}/*node*")),
            downloads,
        ]
        .map(avx2_alone),
    );
    rows
}

/// The line of `set/SUMS` for `path`, cut down to the digest, as a shell word.
fn digest_of(set: &str, path: &str) -> String {
    format!("$(grep -F {path} {set}/SUMS | cut -c1-128)")
}

/// Writes `shares`: a line of files for each core, with about equal bytes. So a peer starts only
/// once a core.
pub fn share_out(find: &str) -> String {
    format!(
        r#"find {find} -type f -printf '%s %p\n' | sort -rn | awk -v cores=$CORES '
        {{ least = 0; for (core = 1; core < cores; core++) if (bytes[core] < bytes[least]) least = core; bytes[least] += $1; line[least] = line[least] " " $2 }}
        END {{ for (core in line) print line[core] }}' >shares"#
    )
}

pub fn read_into_cache(paths: &str) -> String {
    format!("find {paths} -type f -exec cat {{}} + >/dev/null")
}

/// Every contender must account for every file, in a line with its published digest.
fn verify(name: &str, target: &'static str, paths: &str) -> Row {
    let hash = |tool| format!("xargs -P $CORES -n 1 {tool} <files >out/result");
    Row {
        name: format!("`verify`, {name}"),
        target,
        once: format!("find {paths} -type f -printf '%s %p\\n' | sort -rn | cut -d' ' -f2 >files"),
        before: read_into_cache(paths),
        ours: format!("$K verify {paths} --changelog three --format json >out/result"),
        peers: vec![("openssl", hash("openssl dgst -sha512 -r")), ("rhash", hash("rhash --sha512"))],
        check: "found=$(grep -v '\"digest\"' out/result | grep -oFf <(cut -c1-128 three/SUMS) | sort -u | wc -l)
                test $found = $(wc -l <files)"
            .to_owned(),
        ..Row::default()
    }
}

fn cold(row: Row) -> Row {
    Row { before: "xargs -I{} dd if={} iflag=nocache count=0 status=none <files".to_owned(), ..row }
}

fn on_one_core(row: Row) -> Row {
    let confine = |script: &str| format!("CORES=1; taskset -c 0 {script}");
    Row {
        ours: confine(&row.ours),
        peers: row.peers.iter().map(|(name, script)| (*name, confine(script))).collect(),
        ..row
    }
}

/// What a processor without AVX-512 would run, against no lanes at all.
fn avx2_alone(row: Row) -> Row {
    Row {
        name: format!("AVX2: {}", row.name),
        target: "1x",
        ours: format!("KUBESUM_HASH=avx2 {}", row.ours),
        peers: vec![("`sha2` on all cores", format!("KUBESUM_HASH=sha2 {}", row.ours))],
        ..row
    }
}

fn sums(name: &str, target: &'static str, list: &str) -> Row {
    Row {
        name: format!("`verify --sums`, {name}"),
        target,
        once: format!("cd $(dirname {list}); cut -c131- $(basename {list}) | xargs cat >/dev/null"),
        ours: format!("$K verify --sums {list} >out/result"),
        peers: vec![(
            "`sha512sum -c`",
            format!("(cd $(dirname {list}); sha512sum -c $(basename {list})) >out/result"),
        )],
        check: format!("test $(grep -cE '^verified|: OK$' out/result) = $(wc -l <{list})"),
        ..Row::default()
    }
}

/// Downloads `$path` from `base` to `out/$path` while hashing it, and compares with `$digest`.
fn curl_tee_openssl(base: &str) -> String {
    format!("[[ $({CURL} {base}/$path | tee out/$path | openssl dgst -sha512 -r) == $digest* ]]")
}

/// Runs `script` for each line of a set's list, `jobs` at a time.
fn for_each_file(set: &str, jobs: &str, script: &str) -> String {
    format!("xargs -P {jobs} -L 1 bash -euo pipefail -c 'digest=$0 path=$1; {script}' <{set}/SUMS")
}

fn fetch(name: &str, base: &str) -> Row {
    let pipe = curl_tee_openssl(&format!("{base}/three"));
    Row {
        name: format!("`fetch`, one 350 MB file, {name}"),
        target: "1x",
        before: format!("mkdir out/v1.90.0; {}", read_into_cache(&format!("three/{BIG}"))),
        ours: format!(
            "$K fetch 1.90.0 -q --kind server --platform linux/0 --changelog three --from {base}/three --ca-file cert.pem -o out/v1.90.0"
        ),
        peers: vec![(
            "curl, tee, openssl",
            format!("path={BIG} digest={}; {pipe}", digest_of("three", BIG)),
        )],
        check: format!("cmp out/{BIG} three/{BIG}"),
        ..Row::default()
    }
}

fn fetch_signed() -> Row {
    let fetch =
        "$K fetch 1.90.0 -q --kind all --platform all --changelog three --from $HTTP/signed -o out";
    Row {
        name: "`fetch --signatures`, one release".to_owned(),
        target: "0.8x",
        before: read_into_cache("signed"),
        ours: format!("{fetch} --signatures --trusted-root root.json"),
        peers: vec![("without", fetch.to_owned())],
        check: "diff -r -x '*.sig' -x '*.cert' signed/v1.90.0 out/".to_owned(),
        ..Row::default()
    }
}

fn fetch_limited() -> Row {
    let (url, digest) = (format!("$LIMITED/three/{BIG}"), digest_of("three", BIG));
    let peers = vec![
        (
            "curl, sha512sum",
            format!("{CURL} {url} -o out/{BIG}; sha512sum -c <<<\"{digest}  out/{BIG}\""),
        ),
        ("aria2c", format!("{ARIA2} -x8 -s8 -k1M --checksum=sha-512={digest} -o out/{BIG} {url}")),
    ];
    Row {
        peers,
        target: "6x curl, 1x aria2c",
        ..fetch("12 MB/s a connection, 40 ms a reply", "$LIMITED")
    }
}

fn make_release_folders() -> String {
    format!(
        "mkdir -p out/release; for v in {}; do mkdir out/release/$v; ln -s release/$v out/$v; done",
        RELEASES.join(" ")
    )
}

fn mirror_tarballs(name: &str, target: &'static str, base: &str) -> Row {
    let (releases, base) = (RELEASES.join(" "), format!("{base}/three"));
    let curl_then_rhash = format!(
        "while read -r _ path; do echo \"url={base}/$path\"; echo output=out/$path; done <three/SUMS | {CURL} --parallel --parallel-max 8 -K -
         sums=$PWD/three/SUMS; cd out; cut -c131- $sums | xargs -P $CORES -n 1 rhash --sha512 | sort | cmp - <(sort $sums)"
    );
    let aria2 = format!(
        "while read -r digest path; do printf '%s\\n out=out/%s\\n checksum=sha-512=%s\\n' {base}/$path $path $digest; done <three/SUMS | {ARIA2} -j8 -i -"
    );
    Row {
        name: format!("`mirror --no-binaries`, three releases, {name}"),
        target,
        before: format!("{}; {}", make_release_folders(), read_into_cache("three")),
        ours: format!(
            "$K mirror {releases} -q --no-binaries --changelog three --from {base} --ca-file cert.pem -o out"
        ),
        peers: vec![
            ("curl then rhash", curl_then_rhash),
            (
                "curl, tee, openssl",
                for_each_file("three", "$((2 * CORES))", &curl_tee_openssl(&base)),
            ),
            ("aria2c", aria2),
        ],
        check: for_each_file("three", "$CORES", "cmp three/$path out/$path"),
        ..Row::default()
    }
}

/// It takes twice as long as the others, which one row is enough to show.
fn without_aria2(mut row: Row) -> Row {
    row.peers.retain(|(name, _)| *name != "aria2c");
    row
}

pub fn mirror_real(folder: &str) -> String {
    format!("$K mirror {} -q --changelog real --from $HTTP/real -o {folder}", RELEASES.join(" "))
}

/// Like kubesum, the script unpacks only the server tarball, which holds all the binaries.
fn mirror_binaries() -> Row {
    let unpack = "[[ $path != *server* ]] || { bin=out/${path%/*}/bin/linux/amd64; mkdir -p $bin; tar -xzf out/$path -C $bin --strip-components=3; }";
    let download = for_each_file(
        "real",
        "$((2 * CORES))",
        &format!("{}; {unpack}", curl_tee_openssl("$HTTP/real")),
    );
    let script = format!(
        r#"{download}
        find out/release -type f | xargs -P $CORES -n 1 sh -c 'for a in sha512 sha256; do openssl dgst -$a -r $0 | cut -d" " -f1 | tr -d "\n" >$0.$a; done'
        for v in out/release/v*; do for a in 512 256; do
          find $v -name "*.sha$a" -printf '%P\n' | sed "s/.sha$a$//" | LC_ALL=C sort | while read -r f; do echo "$(<$v/$f.sha$a)  $f"; done >$v/SHA${{a}}SUMS
        done; done
        for marker in stable stable-1 stable-1.90; do printf {} >out/release/$marker.txt; done"#,
        RELEASES[0]
    );
    Row {
        name: "`mirror` with binaries, three releases".to_owned(),
        target: "2x",
        once: mirror_real("reference"),
        before: format!("{}; {}", make_release_folders(), read_into_cache("real")),
        ours: mirror_real("out"),
        peers: vec![("curl, tar, openssl", script)],
        check: "diff -r out/release reference/release; diff -r -x '*.sha*' members/kubernetes/server/bin out/v1.90.1/bin/linux/amd64".to_owned(),
        ..Row::default()
    }
}

fn audit() -> Row {
    let members = "[[ $path != *server* ]] || { cd reference/release/${path%/*}/bin/linux/amd64; tar -xzOf ../../../${path#*/} | cmp - <(cat $(LC_ALL=C ls -I \"*.sha*\")); }";
    let script = format!(
        r#"{}
        cd reference/release; find . -name '*.sha512' | sed 's/.sha512$//' | xargs -P $CORES -n 1 bash -c '
          read -r a b < <(rhash -p "%{{sha-512}} %{{sha-256}}\n" $0)
          [[ $a == $(<$0.sha512) && $b == $(<$0.sha256) ]] && grep -qs $a ${{0:0:9}}/SHA512SUMS && grep -qs $b ${{0:0:9}}/SHA256SUMS &&
          {{ [[ $0 == */bin/* ]] || grep -q $a ../../real/SUMS; }} && echo verified' >../../out/result"#,
        for_each_file("real", "$((2 * CORES))", members)
    );
    Row {
        name: "`verify`, that mirror".to_owned(),
        target: "2x",
        once: mirror_real("reference"),
        before: read_into_cache("reference"),
        ours: "$K verify reference --changelog real >out/result".to_owned(),
        peers: vec![("tar, cmp, rhash", script)],
        check: "test $(grep -c ^verified out/result) = $(find reference -name '*.sha512' | wc -l)"
            .to_owned(),
        ..Row::default()
    }
}

fn install() -> Row {
    let script = format!(
        "{CURL} $HTTP/real/{NODE} -o out/node.tgz; sha512sum -c <<<\"{}  out/node.tgz\"
         tar -xzf out/node.tgz -C out --strip-components=3 kubernetes/node/bin/kube{{adm,let,ctl}}",
        digest_of("real", NODE)
    );
    Row {
        name: "`install`, three binaries".to_owned(),
        target: "2x",
        before: read_into_cache(&format!("real/{NODE}")),
        ours: "$K install 1.90.0 kubeadm kubelet kubectl -q --platform linux/amd64 --changelog real --from $HTTP/real -o out".to_owned(),
        peers: vec![("curl, sha512sum, tar", script)],
        check: "for name in kube{adm,let,ctl}; do cmp out/$name members/kubernetes/node/bin/$name; done".to_owned(),
        ..Row::default()
    }
}

fn installed() -> Row {
    let repeat = |command: &str| format!("for _ in {{1..10}}; do {command}; done >out/result");
    Row {
        name: "`verify --installed` 10 times, three pinned binaries".to_owned(),
        target: "1x",
        once: "rm -rf node node.lock; mkdir node; cp members/kubernetes/node/bin/kube{adm,let,ctl} node
               $K lock 1.90.0 -q --kind node --platform linux/amd64 --binaries --changelog real --from $HTTP/real --lock node.lock".to_owned(),
        before: read_into_cache("node"),
        ours: repeat("$K verify --installed node --lock node.lock --offline 2>/dev/null"),
        peers: vec![("openssl", repeat("ls -S node/* | xargs -P $CORES -n 1 openssl dgst -sha256 -r"))],
        check: "test $({ grep ^verified out/result || cut -c1-64 out/result | grep -Ff <(grep -o 'sha256:[0-9a-f]*' node.lock | cut -c8-); } | wc -l) = 30".to_owned(),
        ..Row::default()
    }
}

fn lock_binaries() -> Row {
    let pin = r#"[[ $path != *node* ]] || { mkdir -p out/${path%/*}; PIPE; tar -xzf out/$path --to-command="openssl dgst -sha256 -r" >>out/pins; }"#;
    let script = for_each_file(
        "real",
        "$((2 * CORES))",
        &pin.replace("PIPE", &curl_tee_openssl("$HTTP/real")),
    );
    Row {
        name: "`lock --binaries`, three node tarballs".to_owned(),
        before: read_into_cache("real"),
        ours: format!("$K lock {} -q --kind node --binaries --changelog real --from $HTTP/real --lock out/pins", RELEASES.join(" ")),
        peers: vec![("curl, openssl, tar", script)],
        check: "for file in members/kubernetes/node/bin/*; do test $(grep -c $(sha256sum <$file | cut -c1-64) out/pins) = 3; done".to_owned(),
        ..Row::default()
    }
}

fn list(name: &str, flags: &str) -> Row {
    let repeat = |command: &str| format!("for _ in {{1..200}}; do {command}; done >out/result");
    Row {
        name: format!("`list v1.36.1` 200 times, {name}"),
        target: "1x",
        ours: repeat(&format!("$K list v1.36.1 {flags}")),
        peers: vec![("`curl --version`", repeat("curl --version"))],
        check: "test $(grep -cE '^curl |^v1.36.1 +kubernetes.tar.gz +f48211b1' out/result) = 200"
            .to_owned(),
        ..Row::default()
    }
}
