//! One push: what the registry lacks, then blobs, then manifests, and the tags last.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use bytes::Bytes;
use indexmap::IndexMap;

use super::blobs;
use crate::catalog::Catalog;
use crate::cause::{self, Cause};
use crate::concurrent::{blocking, each};
use crate::error::{Result, conclude};
use crate::hash::{Algorithm, Digest, Hasher};
use crate::judge::{self, Change, Seen};
use crate::location::{Address, Location};
use crate::oci::{Blob, Manifest, Parts, is_repository};
use crate::ops::Kubesum;
use crate::ops::kubesum::DRY_RUN;
use crate::parse::ParseError;
use crate::plan::{ImageLayout, Role, Tree};
use crate::report::{Action, Entry, Report};
use crate::text::list;
use crate::transfer::{Access, Fault, Repository, Tagged};
use crate::work::Mode;

/// How [`Kubesum::push`] is to work. Start from the default and change what you need.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PushOptions {
    /// Only ask the registry what it lacks. No layer is read.
    pub dry_run: bool,
}

/// One image on its way.
struct ImagePush<'a> {
    tree: Tree<'a>,
    repository: Repository<'a>,
    /// What its tag is to stand for, unless one of its manifests is wrong.
    top: Option<Top>,
    /// What the tag stood for before, or why the registry does not have the image.
    before: Result<Option<String>, Fault>,
}

struct Top {
    digest: Digest,
    media_type: &'static str,
    bytes: Bytes,
    /// Says so if this is not the pinned index.
    note: Option<String>,
}

impl Kubesum {
    /// Copies the images of the mirror at `root` to a registry. The path of `target` is a prefix of
    /// their names, which are those that `kubeadm --image-repository` asks for.
    ///
    /// With no source of digests named, the mirror's own lock is believed, and a warning says so.
    pub async fn push(
        &self,
        root: &Path,
        target: &Address,
        options: &PushOptions,
    ) -> Result<Report> {
        let prefix = target.path().trim_matches('/');
        if !prefix.is_empty() && !is_repository(prefix) {
            return Err(ParseError::unlike(prefix, "a prefix for the names of images").into());
        }
        let mut report = Report::default();
        let mut layout = self.images_to_push(root, &mut report).await?;
        if options.dry_run {
            let paths = layout.extend(|role| role == Role::Data);
            let absent = blocking(move || {
                paths.into_iter().filter(|path| !path.exists()).collect::<Vec<_>>()
            })
            .await;
            layout.seen.extend(absent.into_iter().map(|path| (path, Seen::Absent.into())));
        }

        let at_once = self.checker.client.network.connections;
        let access = if options.dry_run { Access::Pull } else { Access::Push };
        let mut pushes = each(at_once, layout.trees().collect(), |tree| {
            let name = tree.pin.reference.short_name();
            ImagePush::begin(
                &layout,
                tree,
                Repository::new(&self.checker.client, target, name, access),
            )
        })
        .await;

        let mut wrong = Vec::new();
        if !options.dry_run {
            wrong = self.send_blobs(&layout, &mut pushes).await;
            let due = pushes.iter_mut().filter(|push| push.is_due()).collect();
            each(at_once, due, |push: &mut ImagePush<'_>| async {
                push.before = push.send_manifests(&layout).await.and(push.before.clone());
            })
            .await;
        }

        let outcomes: Vec<_> = pushes
            .into_iter()
            .map(|push| (push.repository.address, push.top, push.before))
            .collect();
        for (path, expected, seen) in wrong {
            layout.seen.insert(path.clone(), Seen::into(seen));
            layout.plan.files.insert(path, expected);
        }
        let mut entries = self.image_entries(&layout, Mode::Observe);
        for ((entry, tree), (address, top, before)) in
            entries.iter_mut().zip(layout.trees()).zip(outcomes)
        {
            if let Some(top) = top.filter(|_| !entry.is_failure()) {
                let url = address.join(&format!("manifests/{}", tree.pin.reference.tag()));
                let before = before.map_err(|source| Cause::Push { address, source });
                *entry = self.pushed(&layout, &tree, top, before, options);
                entry.url = Some(Location::Url(url));
            }
        }
        let notes = Vec::from_iter(options.dry_run.then(|| DRY_RUN.to_owned()));
        let Report { warnings, lock_sha256, .. } = report;
        conclude(Report { notes, warnings, lock_sha256, ..Report::of(entries) }, "file")
    }

    /// Each blob once, and from there to the other repositories. Returns the files that are wrong.
    async fn send_blobs(
        &self,
        layout: &ImageLayout,
        pushes: &mut [ImagePush<'_>],
    ) -> Vec<(std::path::PathBuf, judge::Expected, Seen)> {
        let mut needed = IndexMap::<_, (_, BTreeSet<_>)>::new();
        for (index, push) in pushes.iter().enumerate().filter(|(_, push)| push.is_due()) {
            for node in push.tree.nodes.iter().filter(|node| node.role == Role::Data) {
                let key = (node.digest, node.size.unwrap_or_default());
                needed
                    .entry(key)
                    .or_insert_with(|| (layout.expected(push.tree.pin, node), BTreeSet::new()))
                    .1
                    .insert(index);
            }
        }
        needed.sort_by_key(|(_, size), _| Reverse(*size));
        let (client, all) = (&*self.checker.client, &*pushes);
        client.progress.plan(needed.keys().map(|(_, size)| *size));
        let done = each(
            client.network.connections,
            needed.into_iter().collect(),
            |((digest, size), ((path, expected), users))| async move {
                let repositories =
                    users.into_iter().map(|index| (index, &all[index].repository)).collect();
                (
                    blobs::send(client, &path, Blob { digest, size }, repositories).await,
                    path,
                    expected,
                )
            },
        );
        let mut wrong = Vec::new();
        for (sent, path, expected) in done.await {
            for (index, fault) in sent.faults {
                pushes[index].before = Err(fault);
            }
            wrong.extend(sent.wrong.map(|seen| (path, expected, seen)));
        }
        wrong
    }

    fn pushed(
        &self,
        layout: &ImageLayout,
        tree: &Tree<'_>,
        top: Top,
        before: cause::Result<Option<String>>,
        options: &PushOptions,
    ) -> Entry {
        let (expected, mut observation) = layout.finding(tree);
        let (action, change) = match &before {
            Err(cause) => (None, Some(Change::Failed(cause.clone()))),
            Ok(Some(old)) if *old == top.digest.tagged() => (Some(Action::Kept), None),
            Ok(_) if options.dry_run => (Some(Action::WouldPush), Some(Change::Foreseen)),
            Ok(_) => (Some(Action::Pushed), None),
        };
        observation.change = change;
        let mut entry =
            Entry { action, ..judge::entry(None, &expected, &observation, &Catalog::default()) };
        entry.actual = entry.actual.map(|_| top.digest);
        entry.notes.extend(top.note.filter(|_| action.is_some()));
        if let Some(old) = before
            .ok()
            .flatten()
            .and_then(|old| old.parse::<Digest>().ok())
            .filter(|old| *old != top.digest)
        {
            let warning = format!(
                "its tag in the registry {} from {}",
                if options.dry_run { "would move" } else { "has moved" },
                old.tagged()
            );
            self.warn(format!("{}: {warning}", entry.name));
            entry.trouble().replaced = Some(old);
            entry.trouble().warnings.push(warning);
        }
        entry
    }
}

impl<'a> ImagePush<'a> {
    async fn begin(layout: &ImageLayout, tree: Tree<'a>, repository: Repository<'a>) -> Self {
        let pinned = layout.manifest(&tree.pin.digest).filter(|_| layout.is_sound(&tree));
        let Some(pinned) = pinned else {
            return Self { tree, repository, top: None, before: Ok(None) };
        };
        let digest_of = |tagged| match tagged {
            Tagged::Digest(digest) => digest,
            Tagged::Manifest(bytes) => Hasher::digest(Algorithm::Sha256, &bytes).tagged(),
        };
        let before =
            repository.tagged(tree.pin.reference.tag()).await.map(|old| old.map(digest_of));
        // A registry that has the whole image must not lose platforms to a smaller mirror.
        let is_there = before.as_ref().is_ok_and(|old| *old == Some(tree.pin.digest.tagged()));
        let left_out = if is_there { Vec::new() } else { tree.unchosen() };
        Self { top: Some(Top::of(pinned, &left_out)), tree, repository, before }
    }

    fn is_due(&self) -> bool {
        let (Some(top), Ok(old)) = (&self.top, &self.before) else { return false };
        *old != Some(top.digest.tagged())
    }

    async fn send_manifests(&self, layout: &ImageLayout) -> Result<(), Fault> {
        let children = self.tree.nodes.iter().filter(|node| node.role == Role::Chosen);
        for (digest, child) in
            children.filter_map(|node| Some((node.digest.tagged(), layout.manifest(&node.digest)?)))
        {
            self.repository.put_manifest(&digest, child.media_type, &child.bytes).await?;
        }
        let Some(top) = &self.top else { return Ok(()) };
        match self
            .repository
            .put_manifest(self.tree.pin.reference.tag(), top.media_type, &top.bytes)
            .await?
        {
            Some(stored) if stored != top.digest.tagged() => {
                Err(Fault::Refused("the registry has stored it under another digest".to_owned()))
            }
            _ => Ok(()),
        }
    }
}

impl Top {
    /// A registry refuses an index whose children it does not have, so those are `left_out`.
    fn of(pinned: &Manifest, left_out: &[Digest]) -> Self {
        let of_bytes = |bytes: Bytes| {
            let digest = Hasher::digest(Algorithm::Sha256, &bytes);
            Self { digest, media_type: pinned.media_type, bytes, note: None }
        };
        let (Parts::Index(children), [_, ..]) = (&pinned.parts, left_out) else {
            return of_bytes(pinned.bytes.clone());
        };
        let kept = children
            .iter()
            .filter(|child| !left_out.contains(&child.blob.digest) && child.attests.is_none());
        let platforms = list(kept.filter_map(|child| child.system.as_ref()));
        let top = of_bytes(pinned.without(left_out));
        let digest = top.digest.tagged();
        let note =
            format!("the mirror has only {platforms}, so the tag gets an index of that, {digest}");
        Self { note: Some(note), ..top }
    }
}
