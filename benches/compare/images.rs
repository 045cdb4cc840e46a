//! The rows for images. The peers work on all seven at once.

use crate::rows::{Row, read_into_cache, share_out};

const SKOPEO: &str = "skopeo --insecure-policy copy -q --all --preserve-digests";

pub fn rows() -> Vec<Row> {
    vec![
        mirror("docker-registry", "2x", "$REGISTRY", ""),
        mirror("12 MB/s a connection", "4x", "$LIMITED_REGISTRY", ""),
        mirror("the same with 32 connections", "", "$LIMITED_REGISTRY", "--connections 32"),
        mirror("docker-registry", "", "$REGISTRY", "").in_memory(),
        audit(),
        push(),
        serve(),
    ]
}

fn for_each_image(command: &str) -> String {
    format!("xargs -P 7 -I NAME {command} <image-names")
}

fn mirror(name: &str, target: &'static str, host: &str, flags: &str) -> Row {
    Row {
        name: format!("Images: `mirror`, {name}"),
        target,
        ours: format!("$K mirror -q --lock images.lock --from http://{host} {flags} -o out"),
        peers: vec![
            ("skopeo", for_each_image(&format!("{SKOPEO} --src-tls-verify=false docker://{host}/NAME:1 oci:out/NAME"))),
            ("crane", for_each_image(&format!("crane pull --insecure --format oci {host}/NAME:1 out/NAME"))),
        ],
        check: "while read -r hex; do cmp oci/blobs/sha256/$hex $(find out/ -name $hex -print -quit); done <layers".to_owned(),
        ..Row::default()
    }
}

fn audit() -> Row {
    let repeat = |command: &str| format!("for _ in {{1..5}}; do {command}; done >out/result");
    Row {
        name: "Images: `verify` 5 times, those of three releases".to_owned(),
        target: "1.8x",
        once: share_out("three-images/images/blobs"),
        before: read_into_cache("three-images"),
        ours: repeat("$K verify three-images --lock three-images.lock --offline 2>/dev/null"),
        peers: vec![("openssl", repeat("xargs -P $CORES -L 1 stdbuf -oL openssl dgst -sha256 -r <shares"))],
        check: r"test $(grep -c ^verified out/result) = 75 || test $(awk 'index($2, $1)' out/result | wc -l) = $((5 * $(ls three-images/images/blobs/* | wc -l)))".to_owned(),
        ..Row::default()
    }
}

fn push() -> Row {
    let skopeo = format!("{SKOPEO} --dest-tls-verify=false oci:apart/NAME docker://$TARGET/NAME:1");
    Row {
        name: "Images: `push`".to_owned(),
        target: "1x",
        once: format!("rm -rf apart; mkdir apart; {}", for_each_image(&format!("{SKOPEO} --src-tls-verify=false docker://$REGISTRY/NAME:1 oci:apart/NAME"))),
        before: "rm -rf pushed/docker; sync".to_owned(),
        ours: "$K push image-mirror http://$TARGET -q --lock images.lock".to_owned(),
        peers: vec![("skopeo", for_each_image(&skopeo)), ("crane", for_each_image("crane push --insecure apart/NAME $TARGET/NAME:1 2>/dev/null"))],
        check: "while read -r hex; do cmp oci/blobs/sha256/$hex pushed/docker/registry/v2/blobs/sha256/${hex:0:2}/$hex/data; done <layers
                test $(find pushed -path '*/tags/1/current/link' | wc -l) = 7".to_owned(),
        ..Row::default()
    }
}

/// The clients do nothing with the bytes, so that the server's share is as large as it can be.
fn serve() -> Row {
    let pull = |base: &str| {
        format!(
            "seq 16 | xargs -P 16 -I N curl -fsS -w '%{{size_download}}\\n' $(sed \"s|.*|-o /dev/null {base}/images/blobs/sha256/&|\" layers) >>out/sizes"
        )
    };
    Row {
        name: "Images: `serve`, 16 clients take all layers".to_owned(),
        target: "0.8x",
        ours: pull("$SERVED"),
        peers: vec![("nginx", pull("$HTTP/image-mirror"))],
        check: "diff <(sort out/sizes) <(for _ in {1..16}; do (cd oci/blobs/sha256; stat -c %s $(<../../../layers)); done | sort)".to_owned(),
        ..Row::default()
    }
}
