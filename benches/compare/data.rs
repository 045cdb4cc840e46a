//! The files that the rows work on. They are made once, from seeds, and kept.
//!
//! Each set is a folder with a changelog and a `SUMS` list, whose digests come from `sha512sum`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::Shell;
use crate::sigstore::{Leaf, Sigstore};

pub const RELEASES: [&str; 3] = ["v1.90.2", "v1.90.1", "v1.90.0"];
const MB: usize = 1_000_000;

pub fn make(shell: &Shell<'_>) {
    make_files(shell);
    if !shell.folder.join("root.json").exists() {
        sign(shell.folder, &format!("three/{}", RELEASES[2]));
    }
    if !shell.folder.join("many/SUMS").exists() {
        shell.run(include_str!("many.sh"));
    }
}

/// The signatures lie apart, in `signed`, beside links to the tarballs.
fn sign(data: &Path, release: &str) {
    let (sigstore, folder) = (Sigstore::new(), data.join("signed").join(RELEASES[2]));
    fs::create_dir_all(&folder).expect("a folder");
    for tarball in fs::read_dir(data.join(release)).expect("a folder").flatten() {
        let path = folder.join(tarball.file_name());
        let bytes = fs::read(tarball.path()).expect("a file");
        let _ = fs::hard_link(tarball.path(), &path);
        for (ending, text) in
            ["sig", "cert"].into_iter().zip(sigstore.sign(&bytes, Leaf::default()))
        {
            fs::write(path.with_added_extension(ending), text).expect("a file");
        }
    }
    fs::write(data.join("root.json"), sigstore.trusted_root().to_string()).expect("a file");
}

fn make_files(shell: &Shell<'_>) {
    if shell.folder.join("complete").exists() {
        return;
    }
    eprintln!("making the data in {}", shell.folder.display());
    let mut random = fastrand::Rng::with_seed(1);
    for release in RELEASES {
        for (kind, count, size) in [("server", 4, 350), ("node", 5, 115), ("client", 12, 33)] {
            for arch in 0..count {
                let path = format!("three/{release}/kubernetes-{kind}-linux-{arch}.tar.gz");
                // Real files are never of equal length.
                let size = size * MB - if arch == 0 { 0 } else { random.usize(..size * MB / 25) };
                write_noise(&shell.folder.join(path), size, &mut random);
            }
        }
    }
    for (set, count, sizes) in [("small", 20_000, 1000..100_000), ("tiny", 200_000, 100..4000)] {
        for index in 0..count {
            let path = shell.folder.join(format!("{set}/{}/{index}", index / 500));
            write_noise(&path, random.usize(sizes.clone()), &mut random);
        }
    }
    write_noise(&shell.folder.join("huge"), 1400 * MB, &mut random);

    shell.run(&format!("releases='{}'\n{}", RELEASES.join(" "), include_str!("data.sh")));
    let notes = "- A note of ordinary length on some change, as they come ([#1](https://example.com/pull/1)) [SIG Node]\n";
    let real = include_str!("../../fixtures/CHANGELOG-1.36.md");
    let release =
        &real[real.find("# v1.36.1\n").expect("a heading")..real.find("## Notes").expect("notes")];
    let patch = |patch| {
        release.replace("v1.36.1", &format!("v1.36.{patch}")) + "## Notes\n" + &notes.repeat(220)
    };
    fs::write(shell.folder.join("long.md"), (0..15).rev().map(patch).collect::<String>())
        .expect("a file");
    File::create(shell.folder.join("complete")).expect("a file");
}

fn write_noise(path: &Path, size: usize, random: &mut fastrand::Rng) {
    fs::create_dir_all(path.parent().expect("a folder")).expect("a folder");
    let (mut file, mut piece) = (File::create(path).expect("a file"), vec![0; size.min(MB)]);
    for start in (0..size).step_by(MB) {
        random.fill(&mut piece);
        file.write_all(&piece[..MB.min(size - start)]).expect("room on the disk");
    }
}
