//! What an OCI layout with given pins holds. Each manifest that is read adds to the plan.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::Plan;
use crate::catalog::PinnedImage;
use crate::cause::Cause;
use crate::hash::Digest;
use crate::judge::{
    Change, Content, Expected, IndexEntry, Objection, Observation, Observations, Place, Seen,
    Standing, verdict,
};
use crate::layout;
use crate::oci::index::Tag;
use crate::oci::{Blob, Child, Manifest, Parts, System};
use crate::release::Platform;
use crate::report::Reason;
use crate::text::quote;

pub struct ImageLayout {
    /// The mirror's folder.
    pub root: PathBuf,
    pub pins: Vec<PinnedImage>,
    /// Those that were verified, each parsed or with why it cannot be.
    pub manifests: HashMap<Digest, Result<Manifest, String>>,
    /// By manifest, what its config says, where no index does and that was read.
    pub systems: HashMap<Digest, Option<System>>,
    pub plan: Plan,
    pub seen: Observations,
}

/// One image, as far as its manifests are known.
pub struct Tree<'a> {
    pub pin: &'a PinnedImage,
    /// Each comes before those that it names.
    pub nodes: Vec<Node>,
    /// Every manifest was read, so there are no further nodes.
    pub is_whole: bool,
    /// The chosen platforms that it has no child for.
    pub lacking: Vec<&'a Platform>,
    /// Why the image is of no use, however right its bytes are.
    pub fault: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub digest: Digest,
    /// Only a descriptor tells it, and a pin is none.
    pub size: Option<u64>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Pinned,
    /// The manifest of a chosen platform.
    Chosen,
    /// That of another, which some clients ask for all the same.
    Other,
    /// A config or a layer.
    Data,
}

impl Tree<'_> {
    /// The children whose blobs a mirror does not hold. One manifest may serve several platforms.
    pub fn unchosen(&self) -> Vec<Digest> {
        let with = |role| self.nodes.iter().filter(move |node| node.role == role);
        let is_chosen = |digest: &Digest| with(Role::Chosen).any(|node| node.digest == *digest);
        with(Role::Other).map(|node| node.digest).filter(|digest| !is_chosen(digest)).collect()
    }
}

impl ImageLayout {
    pub fn new(root: &Path, pins: Vec<PinnedImage>) -> Self {
        Self {
            root: root.to_owned(),
            pins,
            manifests: HashMap::new(),
            systems: HashMap::new(),
            plan: Plan::default(),
            seen: Observations::new(),
        }
    }

    pub fn trees(&self) -> impl Iterator<Item = Tree<'_>> {
        self.pins.iter().map(|pin| self.tree(pin))
    }

    pub fn manifest(&self, digest: &Digest) -> Option<&Manifest> {
        self.manifests.get(digest)?.as_ref().ok()
    }

    fn tree<'a>(&self, pin: &'a PinnedImage) -> Tree<'a> {
        let top = Node { digest: pin.digest, size: None, role: Role::Pinned };
        let mut tree =
            Tree { pin, nodes: vec![top], is_whole: true, lacking: Vec::new(), fault: None };
        let node = |blob: &Blob, role| Node { digest: blob.digest, size: Some(blob.size), role };
        for index in 0.. {
            let Some(&Node { digest, role, .. }) = tree.nodes.get(index) else { break };
            match (
                role,
                self.manifests
                    .get(&digest)
                    .map(|read| read.as_ref().map(|manifest| &manifest.parts)),
            ) {
                (Role::Other | Role::Data, _) => {}
                (_, None) => tree.is_whole = false,
                (_, Some(Err(fault))) => tree.fault = Some(format!("its manifest {fault}")),
                (_, Some(Ok(Parts::Image(blobs)))) => {
                    tree.nodes.extend(blobs.iter().map(|blob| node(blob, Role::Data)))
                }
                (Role::Chosen, Some(Ok(Parts::Index(_)))) => {
                    tree.fault = Some("it has an index within an index".to_owned())
                }
                (Role::Pinned, Some(Ok(Parts::Index(children)))) => {
                    let role = |child| {
                        if is_chosen(pin, child, children) { Role::Chosen } else { Role::Other }
                    };
                    tree.nodes.extend(children.iter().map(|child| node(&child.blob, role(child))));
                    self.check_index(&mut tree, children);
                }
            }
        }
        if let Some(Some(system)) = self.systems.get(&pin.digest) {
            let own = system.platform();
            tree.lacking.extend(pin.platforms.named().filter(|named| Some(*named) != own.as_ref()));
            if !is_wanted(pin, system) {
                let own = quote(&system.to_string());
                tree.fault = Some(format!("it is for {own}, and not for {}", pin.platforms));
            }
        }
        tree
    }

    /// Finds out which of the chosen platforms an index has nothing for.
    fn check_index(&self, tree: &mut Tree<'_>, children: &[Child]) {
        let (pin, mut systems) = (tree.pin, Vec::new());
        for child in children {
            match (&child.system, self.systems.get(&child.blob.digest)) {
                (Some(system), _) | (None, Some(Some(system))) => systems.push(system),
                (None, Some(None)) => {}
                (None, None) if !is_chosen(pin, child, children) => {}
                // Until its config is read, it may be for any.
                (None, None) => return,
            }
        }
        let built: Vec<_> = systems.iter().filter_map(|system| system.platform()).collect();
        tree.lacking.extend(pin.platforms.named().filter(|named| !built.contains(named)));
        if !systems.iter().any(|system| is_wanted(pin, system)) {
            let chosen = &pin.platforms;
            tree.fault =
                Some(format!("it has nothing for Linux on the chosen platforms, {chosen}"));
        }
    }

    /// Each manifest whose platform only its config can tell, with that config.
    pub fn telling_configs(&self) -> Vec<(Digest, Digest)> {
        let mut manifests = Vec::new();
        for pin in &self.pins {
            match self.manifest(&pin.digest) {
                Some(Manifest { parts: Parts::Index(children), .. }) => {
                    let untold = children.iter().filter(|child| child.system.is_none());
                    manifests.extend(untold.map(|child| child.blob.digest));
                }
                _ => manifests.push(pin.digest),
            }
        }
        manifests
            .into_iter()
            .filter_map(|digest| Some((digest, self.config_of(&digest)?)))
            .collect()
    }

    /// The config of an image, if `manifest` was read and is no index.
    fn config_of(&self, manifest: &Digest) -> Option<Digest> {
        let Parts::Image(blobs) = &self.manifest(manifest)?.parts else { return None };
        blobs.first().map(|config| config.digest)
    }

    /// The platforms in a pinned index, each with its config.
    pub fn configs(&self, pin: &PinnedImage) -> Vec<(Platform, Digest)> {
        let Some(Manifest { parts: Parts::Index(children), .. }) = self.manifest(&pin.digest)
        else {
            return Vec::new();
        };
        children
            .iter()
            .filter_map(|child| {
                child.system.as_ref()?.platform().zip(self.config_of(&child.blob.digest))
            })
            .collect()
    }

    pub fn expected(&self, pin: &PinnedImage, node: &Node) -> (PathBuf, Expected) {
        let Node { digest, size, role } = *node;
        let content = Content::Blob {
            image: pin.reference.clone(),
            digest,
            size,
            is_manifest: role != Role::Data,
        };
        let expected =
            Expected { release: pin.release.clone(), ..Expected::new(content, Place::Mirror) };
        (layout::blob(&self.root, &digest), expected.due(Reason::Derived))
    }

    /// Plans the nodes that `is_next` accepts, and returns the paths that this adds.
    pub fn extend(&mut self, is_next: impl Fn(Role) -> bool) -> Vec<PathBuf> {
        let mut added = BTreeMap::new();
        for tree in self.trees() {
            let nodes = tree
                .nodes
                .iter()
                .filter(|node| is_next(node.role))
                .map(|node| self.expected(tree.pin, node));
            for (path, expected) in nodes.filter(|(path, _)| !self.plan.files.contains_key(path)) {
                added.entry(path).or_insert(expected);
            }
        }
        let paths = added.keys().cloned().collect();
        self.plan.files.append(&mut added);
        paths
    }

    /// An image as a whole. It fares as the worst of its blobs that were `seen`.
    pub fn finding(&self, tree: &Tree<'_>) -> (Expected, Observation) {
        let blobs = tree.nodes.iter().filter_map(|node| {
            let (path, expected) = self.expected(tree.pin, node);
            Some((expected, self.seen.get(&path)?))
        });
        let (mut verdicts, mut change) = (Vec::new(), None);
        for (expected, observation) in blobs {
            verdicts.push(verdict(&expected, observation));
            change = change.or(match observation.change {
                Some(Change::Written { .. }) => {
                    Some(Change::Written { fingerprint: None, source: None })
                }
                Some(Change::Foreseen) => Some(Change::Foreseen),
                _ => None,
            });
        }
        verdicts.retain(|verdict| verdict.is_failure());
        let (change, seen) = match &tree.fault {
            Some(fault) if verdicts.is_empty() => (
                None,
                Seen::Unreadable(Cause::UnusableImage {
                    image: tree.pin.reference.clone(),
                    fault: fault.clone(),
                }),
            ),
            _ => (change.filter(|_| verdicts.is_empty()), Seen::FailedBlobs(verdicts)),
        };
        (
            Expected::new(Content::Image(tree.pin.clone()), Place::Mirror),
            Observation { change, ..seen.into() },
        )
    }

    pub fn is_sound(&self, tree: &Tree<'_>) -> bool {
        let (expected, observation) = self.finding(tree);
        !verdict(&expected, &observation).is_failure()
    }

    /// Adds `index.json`, which names an image only once all of it is there, and `oci-layout`.
    pub fn add_index<'a>(&mut self, others: impl Iterator<Item = (&'a PinnedImage, Standing)>) {
        let listed = |pin: &PinnedImage, standing| {
            let tag = self.manifest(&pin.digest).map(|manifest| Tag {
                name: Some(pin.reference.clone()),
                digest: pin.digest,
                media_type: manifest.media_type.to_owned(),
                size: manifest.bytes.len() as u64,
            });
            IndexEntry { name: pin.reference.clone(), digest: pin.digest, tag, standing }
        };
        let own = self.trees().map(|tree| {
            listed(tree.pin, if self.is_sound(&tree) { Standing::Due } else { Standing::Allowed })
        });
        let mut all: Vec<_> =
            own.chain(others.map(|(pin, standing)| listed(pin, standing))).collect();
        // One name has one entry, so a tag moves only once its old image may leave.
        for index in 0..all.len() {
            let holds_name = |old: &IndexEntry| {
                old.standing == Standing::Allowed
                    && old.name == all[index].name
                    && old.digest != all[index].digest
            };
            if all[index].standing == Standing::Due && all.iter().any(holds_name) {
                all[index].standing = Standing::Allowed;
            }
        }
        all.sort_by(|a, b| (&a.name, a.standing).cmp(&(&b.name, b.standing)));
        all.dedup_by(|a, b| (&a.name, a.digest) == (&b.name, b.digest));
        let due = all
            .iter()
            .any(|image| image.standing == Standing::Due)
            .then(|| Objection::new(Reason::Derived, "an image layout has one").into());
        for (path, content) in [
            (layout::image_index(&self.root), Content::ImageIndex(all)),
            (layout::layout_version(&self.root), Content::LayoutVersion),
        ] {
            self.plan.files.insert(
                path,
                Expected { due: due.clone(), ..Expected::new(content, Place::Mirror) },
            );
        }
    }
}

fn is_wanted(pin: &PinnedImage, system: &System) -> bool {
    system.os == "linux" && pin.platforms.allows(system.platform().as_ref())
}

/// An attestation goes with what it attests.
fn is_chosen(pin: &PinnedImage, child: &Child, siblings: &[Child]) -> bool {
    let child =
        siblings.iter().find(|sibling| Some(sibling.blob.digest) == child.attests).unwrap_or(child);
    child.system.as_ref().is_none_or(|system| is_wanted(pin, system))
}
