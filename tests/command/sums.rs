//! `verify --sums`, and `list --format sums`.

use crate::support::*;

fn world() -> (World, String) {
    let world = World::empty();
    world.write("dir/a (b)", "one");
    (world, sha512(b"one"))
}

#[test]
fn every_form_of_line_is_read_relative_to_the_list() {
    let (world, hex) = world();
    let plain = format!("{hex}  a (b)\n");
    let lists = [
        plain.clone().into_bytes(),
        utf16(&plain),
        format!("\u{feff}{plain}").into(),
        format!("{hex} *a (b)").into(),
        format!("{hex}  a (b) \t\n").into(),
        format!("{hex} a (b)\n").into(),
        format!("{hex}\ta (b)\n").into(),
        format!("# made today\r\n\r\n  {}  ./a (b)\r\n", hex.to_uppercase()).into(),
        format!("SHA512 (a (b)) = {hex}\n{plain}SHA512(a (b))= {hex}\n").into(),
        format!("{}  a (b)\n", sha256(b"one")).into(),
        format!("SHA256 (a (b)) = {}\n", sha256(b"one")).into(),
    ];
    for (contents, code) in [("one", 0), ("two", 1)] {
        world.write("dir/a (b)", contents);
        for list in &lists {
            world.write("dir/SUMS", list);
            world.run("verify --sums dir/SUMS").exits(code).hides("missing");
        }
    }
}

#[test]
fn a_malformed_line_is_an_error_with_its_place() {
    let (world, hex) = world();
    for line in [
        hex.clone(),
        format!("{}  a (b)", &hex[1..]),
        format!("{}  a (b)", sha256(b"one")),
        format!("{hex} a (b)"),
        format!("\\{hex}  a\\tb"),
        format!("MD5 (a (b)) = {}", &hex[..32]),
        format!("{hex}  a\0{hex}  b"),
        "<<<<<<< HEAD".to_owned(),
    ] {
        world.write("dir/SUMS", format!("{hex}  a (b)\n{line}\n"));
        world.run("verify --sums dir/SUMS").exits(2).says("SUMS, line 2");
    }
}

#[test]
fn missing_files_fail_unless_ignored_and_something_must_be_checked() {
    let (world, hex) = world();
    world.write("dir/SUMS", format!("{hex}  a (b)\n{hex}  gone\n"));
    assert_eq!(
        world.run("verify --sums dir/SUMS --format json").exits(1).failures(),
        ["missing gone"]
    );
    world.run("verify --sums dir/SUMS --ignore-missing").exits(0).says("ignored 1 missing file");
    let list = std::fs::File::open(world.path("dir/SUMS")).unwrap();
    world
        .command("verify --sums - --ignore-missing")
        .stdin(list)
        .finish()
        .exits(2)
        .says("nothing to check");
    world.write("SUMS", format!("{hex}  dir\n"));
    world.run("verify --sums SUMS --ignore-missing").exits(3);
    world.write("SUMS", "");
    world.run("verify --sums SUMS").exits(2);
    world.run("verify --sums dir").exits(2).says("is a folder");
    world.run_on_site("verify --sums dir/SUMS").exits(2).says("no effect");
}

#[cfg(target_os = "linux")]
#[test]
fn it_agrees_with_coreutils_both_ways() {
    let world = World::with(&["v1.80.0", "v1.80.1"]);
    let script = r#"
        export KUBESUM_CHANGELOG=$PWD/site
        kubesum list 1.80 --format sums | (cd site/release/v1.80.1; sha512sum --strict -c)
        kubesum list --format sums | (cd site/release; sha512sum --strict -c)
        cd home; for name in 'back\slash' $'new\nline' $'caf\xe9' ' blank ' '*star'; do echo "$name" >"$name"; done
        for flag in --text --binary --tag; do sha512sum $flag -- * | kubesum verify --sums -; done"#;
    let run = world.shell(script).finish().exits(0);
    assert_eq!(
        (run.stdout.matches(": OK").count(), run.stdout.matches("verified").count()),
        (21, 15)
    );
}
