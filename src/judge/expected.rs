//! What belongs at one path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::catalog::{Artifact, Catalog, PinnedImage};
use crate::cause::Cause;
use crate::hash::{Algorithm, Digest};
use crate::oci::Reference;
use crate::oci::index::Tag;
use crate::origin::Origin;
use crate::release::{ArtifactName, Companion, Version};
use crate::report::Reason;

#[derive(Clone)]
pub struct Expected {
    pub content: Content,
    pub place: Place,
    /// What to say if it is not there. Without this, it need not be.
    pub due: Option<Box<Objection>>,
    pub release: Option<Version>,
    /// The sidecars and lists that speak of it.
    pub sums: Option<Arc<FolderSums>>,
}

#[derive(Clone)]
pub enum Content {
    Download(Arc<Artifact>),
    /// A file out of a verified tarball. `digests` has its SHA-256, and may have its SHA-512.
    Member {
        tarball: Arc<Artifact>,
        digests: Vec<Digest>,
    },
    /// A folder of the members of a tarball that a dry run does not have.
    Members(Arc<Artifact>),
    /// What a line of the user's sums list says.
    Listed {
        digest: Digest,
        origin: Origin,
    },
    /// This pin's digest, and its URL if that counts, in the source of digests.
    Pin {
        pin: Arc<Artifact>,
        url_counts: bool,
    },
    /// This pin, in what its verified tarball holds.
    BinaryPin {
        tarball: Arc<Artifact>,
        name: ArtifactName,
        digest: Digest,
    },
    /// This pin's digest, in the source that it came from.
    ImagePin(PinnedImage),
    /// All of its blobs.
    Image(PinnedImage),
    /// A part of `image`, and perhaps of others. `size` is what its descriptor says.
    Blob {
        image: Reference,
        digest: Digest,
        size: Option<u64>,
        is_manifest: bool,
    },
    /// `index.json`, which names no others than these.
    ImageIndex(Vec<IndexEntry>),
    /// `oci-layout`.
    LayoutVersion,
    /// `None` if the digest of the published file is not known.
    Sidecar(Algorithm, Option<Digest>),
    SumsList(SumsList),
    /// A `.sig` or `.cert` file.
    Signature,
    /// Any of `allowed` will do, and `newest` is the one to write.
    Marker {
        allowed: BTreeSet<Version>,
        newest: Option<Version>,
        /// It was right to name this release, which is being removed.
        leaving: Option<Version>,
    },
    /// A mirror's own lock, which must agree with these published files.
    Lock(Vec<Artifact>),
    /// A published file by its name, but no bytes that are there can be the right ones.
    Unidentified(Objection),
    Nothing(Objection),
    /// What belongs there could not be found out.
    Unknown(Cause),
}

/// The sort of folder that a file lies in, which decides how strictly it is judged.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Place {
    /// Any folder. A link will do, and a wrong file may well be another release's.
    Flat,
    /// A release's own folder. A link will do, and derived files may be in anyone's form.
    Release,
    /// Plain files only, and derived files as installers need them.
    Mirror,
    /// Plain files with mode 0755.
    Programs,
}

impl Place {
    pub fn follows_links(self) -> bool {
        matches!(self, Self::Flat | Self::Release)
    }
}

/// The derived files of one folder.
pub struct FolderSums {
    pub folder: PathBuf,
    /// In a [`Place::Mirror`], they must be there.
    pub sidecars: Place,
    /// `None` where a sums list is the user's own business.
    pub lists: Option<Place>,
    /// Files that need a signature must have theirs beside them, and so must their binaries.
    pub has_signatures: bool,
    /// Whose names and forms they have, if not Kubernetes'.
    pub companion: Option<Companion>,
}

impl FolderSums {
    /// What the files that they speak of must be hashed with.
    pub fn algorithms(&self) -> Vec<Algorithm> {
        if self.companion.is_some() { vec![Algorithm::Sha256] } else { Algorithm::ALL.to_vec() }
    }
}

#[derive(Clone)]
pub struct SumsList {
    pub algorithm: Algorithm,
    pub lines: BTreeMap<String, Line>,
    /// All of the folder is known and right, so there is no other line.
    pub is_whole: bool,
}

#[derive(Clone, Copy)]
pub struct Line {
    /// Of the published file, if that is known.
    pub digest: Option<Digest>,
    pub is_due: bool,
}

#[derive(Clone)]
pub struct IndexEntry {
    pub name: Reference,
    pub digest: Digest,
    /// Its entry, if its manifest was read.
    pub tag: Option<Tag>,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Due,
    Allowed,
    Leaving,
}

impl IndexEntry {
    pub fn is(&self, tag: &Tag) -> bool {
        tag.name.as_ref() == Some(&self.name) && tag.digest == self.digest
    }
}

#[derive(Clone, Debug)]
pub struct Objection {
    pub reason: Reason,
    pub note: Option<String>,
}

impl Objection {
    pub fn new(reason: Reason, note: impl Into<String>) -> Self {
        Self { reason, note: Some(note.into()) }
    }

    pub fn partial() -> Self {
        Self::new(Reason::Partial, "an interrupted run left it")
    }

    /// To what a mirror's own lock explains, and the source does not.
    pub fn uncovered(source: &Catalog) -> Self {
        Self::new(
            Reason::Uncovered,
            format!("the mirror holds it, but {} does not cover it", source.name),
        )
    }
}

impl From<Reason> for Objection {
    fn from(reason: Reason) -> Self {
        Self { reason, note: None }
    }
}

impl Content {
    /// A member's tarball and SHA-256.
    pub fn as_member(&self) -> Option<(Artifact, Digest)> {
        let Self::Member { tarball, digests } = self else { return None };
        Some((Artifact::clone(tarball), *digests.last()?))
    }
}

impl Expected {
    pub fn new(content: Content, place: Place) -> Self {
        Self { content, place, due: None, release: None, sums: None }
    }

    pub fn due(self, objection: impl Into<Objection>) -> Self {
        Self { due: Some(Box::new(objection.into())), ..self }
    }

    /// What a `.sig` or `.cert` file beside it is.
    pub fn signature_file(&self) -> Self {
        let file =
            Self { release: self.release.clone(), ..Self::new(Content::Signature, Place::Flat) };
        if self.sums.as_ref().is_some_and(|sums| sums.has_signatures) {
            Self { place: Place::Mirror, ..file }
                .due(Objection::new(Reason::Derived, "a mirror with signatures has one"))
        } else {
            file
        }
    }

    /// The digests that are known before the file is read. The first is the one to show.
    pub fn digests(&self) -> Vec<Digest> {
        match &self.content {
            Content::Download(artifact) | Content::Pin { pin: artifact, .. } => {
                vec![artifact.digest]
            }
            Content::Member { digests, .. } => digests.iter().rev().copied().collect(),
            Content::Listed { digest, .. }
            | Content::BinaryPin { digest, .. }
            | Content::Blob { digest, .. } => vec![*digest],
            Content::Image(pin) | Content::ImagePin(pin) => vec![pin.digest],
            _ => Vec::new(),
        }
    }

    /// Sidecars, signatures, sums lists, markers, indexes and locks: small files that follow from
    /// the others.
    pub fn is_derived(&self) -> bool {
        use Content::{ImageIndex, LayoutVersion, Lock, Marker, Sidecar, Signature, SumsList};
        matches!(
            self.content,
            Sidecar(..)
                | Signature
                | SumsList(_)
                | Marker { .. }
                | Lock(_)
                | ImageIndex(_)
                | LayoutVersion
        )
    }
}
