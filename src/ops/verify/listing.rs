//! The sidecars and sums lists of one folder. They are checked, never believed. Blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::survey::{Folder, Node};
use super::tarball::is_candidate;
use super::{Findings, unexpected};
use crate::catalog::sums;
use crate::error::Error;
use crate::hash::{Algorithm, Digest, Fingerprint};
use crate::ops::layout;
use crate::release::Version;
use crate::report::{Entry, Status};
use crate::text::{self, list};

/// A tarball or a binary with its verdict.
pub(super) struct Known {
    pub entry: Entry,
    pub fingerprint: Option<Fingerprint>,
}

impl Known {
    fn is_right(&self) -> bool {
        !self.entry.is_failure()
    }

    /// Whether `claimed` cannot be the digest of the published file.
    fn contradicts(&self, claimed: &Digest) -> bool {
        let published =
            self.entry.digest.filter(|digest| digest.algorithm() == claimed.algorithm());
        match (published, &self.fingerprint, self.entry.status) {
            (_, Some(found), Some(Status::Verified)) => !found.matches(claimed),
            (Some(published), _, Some(Status::Mismatch)) => published != *claimed,
            (None, Some(found), Some(Status::Mismatch)) => found.matches(claimed),
            _ => false,
        }
    }
}

impl Folder {
    pub(super) fn has(&self, path: &Path) -> bool {
        self.files.contains_key(path) || self.bin.contains_key(path)
    }

    fn sidecars(&self) -> impl Iterator<Item = (&PathBuf, PathBuf)> {
        self.files
            .keys()
            .chain(self.bin.keys())
            .filter_map(|path| Some((path, layout::subject_of(path)?)))
    }

    /// Elsewhere than in a release's folder, a sums list is the user's own business.
    pub(super) fn has_sums(&self) -> bool {
        (self.named.is_some() || !self.bin.is_empty())
            && Algorithm::ALL
                .iter()
                .any(|&algorithm| self.has(&layout::sums_list(&self.path, algorithm)))
    }

    /// Whether it is plainly part of a mirror, and so must have every sidecar and sums list.
    pub(super) fn is_mirrored(&self) -> bool {
        let signs = [self.has_sums(), self.sidecars().next().is_some(), self.is_marked];
        !self.pins.is_empty() || signs.into_iter().filter(|&sign| sign).count() >= 2
    }
}

/// Adds the verdicts on the small files to those on the `known` ones.
pub(super) fn check(folder: &Folder, known: Vec<Known>) -> Findings {
    let by_path =
        known.iter().filter_map(|file| Some((file.entry.path.as_deref()?, file))).collect();
    let mut listing = Listing {
        folder,
        is_mirrored: folder.is_mirrored(),
        known: by_path,
        explained: BTreeSet::new(),
        absent: BTreeSet::new(),
        findings: Findings::default(),
    };
    if !folder.is_chosen {
        Algorithm::ALL.into_iter().for_each(|algorithm| listing.check_algorithm(algorithm));
    }
    listing.leftovers();
    let mut findings = listing.findings;
    findings.entries.splice(0..0, known.into_iter().map(|file| file.entry));
    findings
}

struct Listing<'a> {
    folder: &'a Folder,
    is_mirrored: bool,
    known: BTreeMap<&'a Path, &'a Known>,
    explained: BTreeSet<PathBuf>,
    /// Files that only a sums list tells of.
    absent: BTreeSet<PathBuf>,
    findings: Findings,
}

impl Listing<'_> {
    fn check_algorithm(&mut self, algorithm: Algorithm) {
        for (path, file) in self.known.clone() {
            let sidecar = layout::sidecar(path, algorithm);
            let is_due = self.is_mirrored && file.is_right();
            self.small_file(sidecar, is_due, |listing, sidecar| {
                listing.sidecar_fault(sidecar, algorithm, file)
            });
        }
        if self.folder.has_sums() || self.is_mirrored {
            let is_due = self.is_mirrored && self.known.values().any(|file| file.is_right());
            let list = layout::sums_list(&self.folder.path, algorithm);
            self.small_file(list, is_due, |listing, list| listing.sums_fault(list, algorithm));
        }
    }

    /// `find_fault` reads the file, and says what is wrong with it.
    fn small_file(
        &mut self,
        path: PathBuf,
        is_due: bool,
        find_fault: impl FnOnce(&mut Self, &Path) -> Result<Option<String>, Error>,
    ) {
        let entry = Entry::at(&path);
        let failure = match (self.folder.files.get(&path), self.folder.bin.get(&path)) {
            (None, None) if is_due => {
                Some(entry.with_status(Status::Missing).with_note("a mirror has one"))
            }
            (None, None) => return,
            (Some(Node::Other), _) | (_, Some(Node::Other | Node::LinkToFile(_))) => {
                Some(unexpected(path.clone(), "it is not a plain file"))
            }
            _ => match find_fault(self, &path) {
                Ok(fault) => {
                    fault.map(|fault| entry.with_status(Status::Mismatch).with_note(fault))
                }
                Err(error) => Some(entry.with_error(&error)),
            },
        };
        self.findings.small_files += usize::from(failure.is_none());
        self.findings.entries.extend(failure);
        self.explained.insert(path);
    }

    fn sidecar_fault(
        &self,
        path: &Path,
        algorithm: Algorithm,
        file: &Known,
    ) -> Result<Option<String>, Error> {
        let text = layout::read_small(path).map_err(|cause| Error::io("read", path, &cause))?;
        // Installers paste a sidecar into a check line, so in a mirror it must be bare hex.
        let bare = text.strip_suffix('\n').unwrap_or(&text);
        let hex = if self.is_mirrored {
            bare
        } else {
            text.split_whitespace().next().unwrap_or_default()
        };
        Ok(match Digest::from_hex(algorithm, hex) {
            Ok(claimed) => file
                .contradicts(&claimed)
                .then(|| format!("it is not the digest of the published {}", file.entry.name)),
            Err(fault) => Some(fault),
        })
    }

    fn sums_fault(&mut self, path: &Path, algorithm: Algorithm) -> Result<Option<String>, Error> {
        let lines = match sums::parse(&text::read(path)?, &path.display().to_string()) {
            Ok(lines) => lines,
            Err(malformed) => return Ok(Some(malformed.to_string())),
        };
        let (mut listed, mut wrong) = (BTreeSet::new(), Vec::new());
        for line in lines {
            let file = self.folder.path.join(&line.path);
            match self.known.get(&*file) {
                _ if line.digest.algorithm() != algorithm => wrong.push(line.path),
                Some(known) if known.contradicts(&line.digest) => wrong.push(line.path),
                Some(_) => {}
                None if self.folder.has(&file) => wrong.push(line.path),
                None if self.is_mirrored => drop(self.absent.insert(file.clone())),
                // A list of all that is published may lie beside a few downloads.
                None => {}
            }
            listed.insert(file);
        }
        let unlisted =
            self.known.iter().filter(|(path, file)| file.is_right() && !listed.contains(**path));
        let unlisted: Vec<_> = unlisted.map(|(_, file)| &file.entry.name).collect();
        Ok(if !wrong.is_empty() {
            Some(format!(
                "it does not give the published digest of {}",
                list(wrong.iter().map(|p| p.display()))
            ))
        } else {
            (self.is_mirrored && !unlisted.is_empty())
                .then(|| format!("it leaves out {}", list(unlisted)))
        })
    }

    fn leftovers(&mut self) {
        for path in &self.absent {
            let mut entry =
                Entry::at(path).with_status(Status::Missing).with_note("a sums list names it");
            entry.release = self.folder.release.clone();
            self.findings.entries.push(entry);
        }
        for (path, node) in self.folder.files.iter().chain(&self.folder.bin) {
            let subject = layout::subject_of(path);
            if self.known.contains_key(&**path) || self.explained.contains(path) {
                continue;
            }
            let hides_releases = *node == Node::Other
                && path.is_dir()
                && (Version::of_folder(path).is_some() || layout::is_releases(path));
            if hides_releases {
                let why =
                    "it is a link to a folder, which is not followed; name it as a path of its own";
                self.findings.entries.push(unexpected(path.clone(), why));
            } else if self.folder.bin.contains_key(path)
                || (self.folder.named.is_some() && subject.as_deref().is_some_and(is_candidate))
            {
                // The sidecar of a file that is reported as missing needs no entry of its own.
                if !(subject.is_some_and(|file| self.absent.contains(&file))
                    && matches!(node, Node::File(_)))
                {
                    self.findings
                        .entries
                        .push(unexpected(path.clone(), "the file that it speaks for is not there"));
                }
            } else if layout::platform_of(&self.folder.path).is_some()
                && self.folder.path.ancestors().nth(4).is_some_and(layout::is_releases)
            {
                self.findings
                    .entries
                    .push(unexpected(path.clone(), "its folder is named after no release"));
            } else {
                self.findings.others.push(path.clone());
            }
        }
    }
}
