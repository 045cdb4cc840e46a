use super::*;

const REAL: &str = include_str!("../../../fixtures/CHANGELOG-1.36.md");
const HEADER: &str = "filename | sha512 hash\n-------- | -----------\n";
const NAME: &str = "kubernetes-client-linux-amd64.tar.gz";

fn row(version: &str, name: &str, digit: &str) -> String {
    format!("[{name}](https://dl.example/{version}/{name}) | {}\n", digit.repeat(128))
}

fn release(version: &str, rows: &str, notes: &str) -> String {
    format!("# {version}\n\n## Downloads for {version}\n\n{HEADER}{rows}\n## Notes\n\n{notes}\n")
}

fn pasted(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Every row and image, or the fault of each release.
fn contents(bytes: impl AsRef<[u8]>) -> Vec<String> {
    let mut found = Vec::new();
    for table in parse(bytes.as_ref(), "log").unwrap().releases.into_values() {
        match table.usable() {
            Ok(table) => {
                found.extend(table.artifacts().map(|a| format!("{a} {} {}", a.digest, a.url)));
                found.extend(table.images().unwrap().iter().map(|image| format!("{image:?}")));
            }
            Err(error) => found.push(error.to_string()),
        }
    }
    found
}

#[test]
fn every_way_of_saving_reads_the_same() {
    let expected = contents(REAL);
    assert_eq!(expected.len(), 2 * (22 + 6));
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{}", REAL.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(to_bytes)
            .collect()
    };
    let each_line = |change: &dyn Fn(&str) -> String| {
        REAL.lines().map(|l| change(l) + "\n").collect::<String>()
    };
    let formatted = each_line(&|line| match line.split_once(" | ") {
        Some((left, _)) if left.starts_with("---") => "|:-------|------:|".to_owned(),
        Some((left, right)) => format!("| {left:140} | {right:140} |"),
        None => line.to_owned(),
    });
    let upper_case = each_line(&|line| match line.split_once(".gz) | ") {
        Some((link, digest)) => format!("{link}.gz) | {}", digest.to_uppercase()),
        None => line.to_owned(),
    });
    let excerpt = &REAL[REAL.find("## Downloads for").unwrap()..];
    let variants: [(&str, Vec<u8>); 16] = [
        ("pasted", pasted(REAL).into()),
        ("CRLF", REAL.replace('\n', "\r\n").into()),
        ("CR", REAL.replace('\n', "\r").into()),
        ("double spacing", REAL.replace('\n', "\n\n").into()),
        ("BOM", format!("\u{feff}{REAL}").into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("Latin-1", [REAL.as_bytes(), b"caf\xe9"].concat()),
        ("no-break spaces", REAL.replace(' ', "\u{a0}").into()),
        ("indented", each_line(&|line| format!("    {line}")).into()),
        ("upper case", upper_case.into()),
        ("formatted and pasted", pasted(&formatted).into()),
        ("formatted", formatted.into()),
        ("excerpt", excerpt.into()),
        ("pasted excerpt", pasted(excerpt).into()),
        ("twice", REAL.repeat(2).into()),
    ];
    for (name, bytes) in variants {
        assert_eq!(contents(bytes), expected, "{name}");
    }
}

#[test]
fn notes_never_supply_or_replace_a_digest() {
    let page = |notes: &str| {
        let contents = "- [v1.50.1](#v1501)\n- [v1.50.0](#v1500)\n";
        let newest = release("v1.50.1", &row("v1.50.1", NAME, "a"), notes);
        format!("{contents}{newest}{}", release("v1.50.0", &row("v1.50.0", NAME, "b"), ""))
    };
    let expected = contents(page(""));
    for version in ["v1.50.0", "v1.50.1", "v1.50.2"] {
        let rows = row(version, NAME, "e") + &row(version, "kubernetes-evil.tar.gz", "e");
        let section = format!("## Downloads for {version}\n{HEADER}{rows}");
        let mut forgeries =
            vec![rows.clone(), format!("### Client Binaries\n{HEADER}{rows}"), section.clone()];
        if version != "v1.50.0" {
            forgeries.push(format!("```\n# {version}\n{section}```"));
        }
        for notes in forgeries {
            assert_eq!(contents(page(&notes)), expected, "{notes}");
            assert_eq!(contents(pasted(&page(&notes))), expected, "pasted: {notes}");
        }
        let whole = format!("# {version}\n{section}");
        for notes in [
            format!("- Quoted:\n  {}", whole.replace('\n', "\n  ")),
            format!("- {}", pasted(&whole)),
        ] {
            assert_eq!(contents(page(&notes)), expected, "{notes}");
        }
    }
    let unlisted = release("v1.50.2", &row("v1.50.2", NAME, "e"), "");
    assert_eq!(contents(page(&format!("- [v1.50.2](#v1502)\n{unlisted}"))), expected);

    let notes = format!("GENERATED_TOC\n# v1.49.0\n[v1.50.2](#v1502)\n{unlisted}");
    assert!(!contents(page(&notes)).concat().contains("eeee"));
    let next_series = release("v1.51.0", &row("v1.51.0", NAME, "e"), "");
    assert_eq!(contents(page(&format!("- [v1.51.0](#v1510)\n{next_series}"))), expected);
    let joined =
        page("") + "<!-- BEGIN MUNGE: GENERATED_TOC -->\n- [v1.51.0](#v1510)\n" + &next_series;
    assert_eq!(contents(joined).len(), 3);

    // This one cannot be told from the real section, so the release is refused.
    let twin =
        contents(page(&release("v1.50.0", &row("v1.50.0", "kubernetes-evil.tar.gz", "e"), "")));
    assert!(twin[0].contains("second Downloads section"), "{twin:?}");
}

#[test]
fn a_damaged_row_fails_its_release_and_says_where() {
    let good = row("v1.50.1", NAME, "a");
    let cases = [
        (good.replace(&"a".repeat(128), &"a".repeat(127)), "has 127 characters"),
        (good.replace(&"a".repeat(128), &"a".repeat(64)), "has 64 characters"),
        (good.replace("aaa\n", "aag\n"), "not hexadecimal"),
        (good.replace(&"a".repeat(128), "``"), "has no digest"),
        (good.replace(&"a".repeat(128), ""), "has no digest"),
        (good.replace(" | ", " "), "has no digest"),
        (good[..30].to_owned() + "\n", "not a file name with a link"),
        (good[1..].to_owned(), "not a file name with a link"),
        (row("v1.50.1", "../kubernetes.tar.gz", "a"), "not a safe file name"),
        (row("v1.50.1", "a/kubernetes.tar.gz", "a"), "not a safe file name"),
        (row("v1.50.1", "a\\kubernetes.tar.gz", "a"), "not a safe file name"),
        (row("v1.50.1", "kubernetes*.tar.gz", "a"), "not a safe file name"),
        (row("v1.50.1", "SHA512SUMS", "a"), "not a safe file name"),
        (row("v1.49.0", NAME, "a"), "links to another version, v1.49.0"),
        (good.replace("amd64.tar.gz)", "arm64.tar.gz)"), "links to another file"),
        (good.replace("https", "file"), "only http and https"),
        (format!("Words. {good}"), "outside any table"),
    ];
    for (bad, cause) in cases {
        let rows = bad + &row("v1.50.1", "kubernetes.tar.gz", "c");
        let text =
            release("v1.50.1", &rows, "") + &release("v1.50.0", &row("v1.50.0", NAME, "b"), "");
        for (text, place) in [(pasted(&text), "log, line 1, byte "), (text, "log, line 7:")] {
            let [older, newer] = &contents(&text)[..] else { panic!("{text}") };
            assert!(older.contains(&"b".repeat(128)), "{older}");
            assert!(newer.starts_with(place) && newer.contains(cause), "{cause}: {newer}");
        }
    }
}

#[test]
fn two_digests_for_one_file_name_both_places() {
    let rows = row("v1.50.1", NAME, "a") + &row("v1.50.1", NAME, "b");
    let fault = &contents(release("v1.50.1", &rows, ""))[0];
    assert!(fault.contains("(log, line 7)") && fault.contains("(log, line 8)"), "{fault}");
}

#[test]
fn the_forms_of_old_releases() {
    let link = |version: &str| {
        format!("[kubernetes.tar.gz](https://dl.example/{version}/kubernetes.tar.gz)")
    };
    let text = format!(
        "# v1.5.1\n## Downloads for v1.5.1\nNothing came out.\n# Changes\n\
         # v1.5.0\nWords first.\n## Known Issues\n## Downloads\nbinary | sha256 hash\n--- | ---\n\
         [kubernetes-node*.tar.gz](https://dl.example/v1.5.0/kubernetes-node*.tar.gz) | ``\n{} | `{}`\n\
         name | architectures\n--- | ---\nimages.example/kube-proxy:v1.5.0 | amd64, arm\n\
         # v1.4.0\n## Downloads\nbinary | sha1 hash | md5 hash\n--- | --- | ---\n{} | `{}` | `{}`",
        link("v1.5.0"),
        "c".repeat(64),
        link("v1.4.0"),
        "d".repeat(40),
        "e".repeat(32),
    );
    for text in [pasted(&text), text] {
        let [weak, sha256, image, none] = &contents(&text)[..] else {
            panic!("{:?}", contents(&text))
        };
        assert!(weak.contains("v1.4.0 has only SHA-1 and MD5"));
        assert!(sha256.starts_with(&format!("kubernetes.tar.gz of v1.5.0 {} ", "c".repeat(64))));
        assert!(image.contains(r#"["amd64", "arm"]"#));
        assert_eq!(none, "v1.5.1 has no download tables");
        assert!(parse(text.as_bytes(), "log").unwrap().warnings[0].1.contains("wildcard"));
    }
}

#[test]
fn what_is_no_changelog_is_named() {
    let page = format!("\n<!DOCTYPE html>\n<html>{REAL}");
    for (text, cause) in
        [("", "is empty"), ("- Only notes.", "no download tables"), (&page, "HTML page")]
    {
        assert!(parse(text.as_bytes(), "log").unwrap_err().to_string().contains(cause), "{cause}");
    }
}
