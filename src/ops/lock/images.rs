//! The pins of images, from Kubernetes' lists or from wherever else the user has them.

use std::collections::BTreeSet;

use tokio::sync::OnceCell;

use crate::catalog::lock::Lock;
use crate::catalog::{Choice, ImageLists, PinnedImage, Sources, Trust, kubeadm};
use crate::cause::{Cause, Result};
use crate::hash::{Algorithm, Digest, Hasher};
use crate::judge::{self, Content, Objection, Seen};
use crate::oci::{KUBERNETES_REGISTRY, Manifest, NamedImage, Reference};
use crate::ops::Kubesum;
use crate::ops::entries::failed_fetches;
use crate::ops::images::judge_image;
use crate::release::{Platform, Selector, Version};
use crate::report::{Action, Entry, FileType, Reason};
use crate::text;

const SOURCE: &str = "kubernetes-src.tar.gz";

/// The work on one lock's images. It reads the lists at most once, and only if it must.
pub(super) struct ImagePins<'a> {
    kubesum: &'a Kubesum,
    /// Of the source tarball, which tells some tags.
    needs_signature: bool,
    lists: OnceCell<Result<ImageLists>>,
    pub entries: Vec<Entry>,
}

impl<'a> ImagePins<'a> {
    pub fn new(kubesum: &'a Kubesum, needs_signature: bool) -> Self {
        Self { kubesum, needs_signature, lists: OnceCell::new(), entries: Vec::new() }
    }

    /// Pins what the requests ask for and lack. Unless the lock `may_have_gaps`, a release that has
    /// images is taken to have all of them.
    pub async fn pin_requested(
        &mut self,
        sources: &mut Sources,
        lock: &mut Lock,
        may_have_gaps: bool,
    ) -> Result<()> {
        for release in requested(lock) {
            let platforms = platforms_of(lock, &release).ok_or(Cause::NoLinux)?;
            let mut pins: Vec<_> = lock
                .images()
                .filter(|pin| pin.release.as_ref() == Some(&release))
                .cloned()
                .collect();
            if pins.is_empty() || may_have_gaps {
                self.lists().await?;
                pins = self.of_release(sources, &release, &platforms).await;
                pins.retain(|pin| self.admit(lock, pin));
            }
            for pin in pins {
                lock.images.remove(&(pin.release.clone(), pin.reference.clone()));
                lock.insert_image(PinnedImage { platforms: platforms.clone(), ..pin });
            }
        }
        Ok(())
    }

    pub async fn pin_named(
        &mut self,
        lock: &mut Lock,
        named: &NamedImage,
        platforms: Choice<Platform>,
    ) -> Result<()> {
        let reference = named.reference.clone();
        let listed = match named.digest {
            None if reference.registry() == KUBERNETES_REGISTRY => {
                self.lists().await?.digest(&reference)?
            }
            _ => None,
        };
        let (digest, trust) = match (named.digest, listed, lock.image(&reference)) {
            (Some(given), ..) => (given, Trust::Given),
            (_, Some(listed), _) => (listed, Trust::Published),
            (.., Some(pinned)) if pinned.trust != Trust::FirstUse => (pinned.digest, pinned.trust),
            _ => (self.ask_registry(&reference).await?, Trust::FirstUse),
        };
        if digest.is_of_nothing() {
            return Err(Cause::UnusableImage {
                image: reference,
                fault: "that is the digest of empty input".to_owned(),
            });
        }
        let is_new = lock.image(&reference).is_none();
        let pin = PinnedImage { release: None, reference, platforms, digest, trust };
        if is_new && trust == Trust::FirstUse {
            self.kubesum.warn(format!(
                "{}: this is trust on first use: only its own registry says that it is {}",
                pin.reference,
                digest.tagged()
            ));
        }
        if self.admit(lock, &pin) {
            lock.insert_image(pin);
        }
        Ok(())
    }

    /// Proves every pin again from where it came, and misses those that a request lacks.
    pub async fn check(&mut self, sources: &mut Sources, lock: &Lock) {
        let requested = requested(lock);
        let releases: BTreeSet<_> =
            lock.images().filter_map(|pin| pin.release.clone()).chain(requested.clone()).collect();
        for release in releases {
            let failures = self.entries.len();
            let right = self.of_release(sources, &release, &Choice::All).await;
            let is_known = self.entries.len() == failures;
            for pin in lock.images().filter(|pin| pin.release.as_ref() == Some(&release)) {
                let found = right
                    .iter()
                    .find(|right| right.reference == pin.reference)
                    .map(|right| right.digest);
                if is_known || found.is_some() {
                    self.entries.push(judge_image(
                        pin,
                        Ok(found),
                        &format!("the images of {release}"),
                    ));
                }
            }
            let asked = platforms_of(lock, &release);
            let lacking = right.iter().filter(|right| {
                let pin = lock.images.get(&(right.release.clone(), right.reference.clone()));
                pin.is_none_or(|pin| {
                    Choice::linux_of(asked.iter().chain([&pin.platforms])).as_ref()
                        != Some(&pin.platforms)
                })
            });
            for pin in lacking.filter(|_| requested.contains(&release)) {
                let due = Objection::new(
                    Reason::Unpinned,
                    format!("{release} needs it, and it has no pin for all its platforms"),
                );
                self.entries.push(judge::pin_entry(
                    Content::ImagePin(pin.clone()),
                    due,
                    Seen::Absent,
                ));
            }
        }
        for pin in lock.images().filter(|pin| pin.release.is_none()) {
            let entry = match pin.trust {
                Trust::Published => {
                    let found = self.lists().await.and_then(|lists| lists.digest(&pin.reference));
                    judge_image(pin, found, "the lists of images")
                }
                Trust::FirstUse => match self.ask_registry(&pin.reference).await {
                    Err(Cause::ImageDigests { source, .. }) if source.is_not_found() => {
                        judge_image(pin, Ok(None), pin.reference.registry())
                    }
                    found => judge_image(pin, found.map(Some), pin.reference.registry()),
                },
                Trust::Given => {
                    let entry = judge::pin_entry(
                        Content::ImagePin(pin.clone()),
                        Reason::Absent,
                        Seen::Unread,
                    );
                    let notes = vec![
                        "its digest was given, so there is no source to compare with".to_owned(),
                    ];
                    Entry { action: Some(Action::Kept), notes, ..entry }
                }
            };
            self.entries.push(entry);
        }
    }

    /// Whether `pin` may go into the lock, where no digest is ever changed.
    fn admit(&mut self, lock: &Lock, pin: &PinnedImage) -> bool {
        let is_there = lock.images.contains_key(&(pin.release.clone(), pin.reference.clone()));
        let entry = match lock.image(&pin.reference) {
            Some(old) if is_there || old.digest != pin.digest => {
                judge_image(old, Ok(Some(pin.digest)), "")
            }
            _ => {
                let notes = Vec::from_iter(
                    (pin.trust == Trust::FirstUse).then(|| "trust on first use".to_owned()),
                );
                Entry { action: Some(Action::Pinned), notes, ..pin.into() }
            }
        };
        let is_admitted = !entry.is_failure();
        self.entries.push(entry);
        is_admitted
    }

    async fn lists(&self) -> Result<&ImageLists> {
        self.lists.get_or_init(|| self.kubesum.image_lists()).await.as_ref().map_err(Cause::clone)
    }

    /// What is published. Whatever cannot be found out gets an entry.
    async fn of_release(
        &mut self,
        sources: &mut Sources,
        release: &Version,
        platforms: &Choice<Platform>,
    ) -> Vec<PinnedImage> {
        let worker = self.kubesum.observer();
        let found = async {
            let lists = self.lists().await?;
            let published = sources.resolve(&Selector::Exact(release.clone())).await?;
            let lacking = || Cause::NoKubeadmTag {
                release: release.clone(),
                constant: "images, as it has no digest",
            };
            let source = published.get(&SOURCE.parse()?).ok_or_else(lacking)?.clone();
            let source = if self.needs_signature { source.with_signature()? } else { source };
            let constants = worker.source_file(&source, kubeadm::CONSTANTS).await?;
            let digest_of = |image: Reference| {
                let unlisted =
                    || Cause::UnlistedImage { image: image.clone(), lists: lists.name.clone() };
                (lists.digest(&image).and_then(|digest| digest.ok_or_else(unlisted)), image)
            };
            Ok(kubeadm::images(&published, &text::decode(&constants))?
                .into_iter()
                .map(digest_of)
                .collect::<Vec<_>>())
        };
        let (found, mut pins) = (found.await, Vec::new());
        self.entries.extend(failed_fetches(sources, worker).await);
        let found = found.map_err(|cause| {
            self.entries.push(unknown(release, format!("the images of {release}"), cause))
        });
        for (digest, reference) in found.unwrap_or_default() {
            match digest {
                Ok(digest) => pins.push(PinnedImage {
                    release: Some(release.clone()),
                    reference,
                    platforms: platforms.clone(),
                    digest,
                    trust: Trust::Published,
                }),
                Err(cause) => self.entries.push(unknown(release, reference.to_string(), cause)),
            }
        }
        pins
    }

    /// Never a mirror: that is the place being checked.
    async fn ask_registry(&self, image: &Reference) -> Result<Digest> {
        let address =
            image.home().in_registry(&format!("{}/manifests/{}", image.repository(), image.tag()));
        let document = self.kubesum.checker.client.document(&address, None).await;
        let bytes = document
            .map_err(|source| Cause::ImageDigests { address, source })?
            .map(|document| document.body);
        let unusable = |fault| Cause::UnusableImage {
            image: image.clone(),
            fault: format!("its manifest {fault}"),
        };
        let manifest = Manifest::parse(bytes.unwrap_or_default().into()).map_err(unusable)?;
        Ok(Hasher::digest(Algorithm::Sha256, &manifest.bytes))
    }
}

fn requested(lock: &Lock) -> BTreeSet<Version> {
    lock.requests
        .iter()
        .filter(|request| request.images)
        .map(|request| request.resolved.clone())
        .collect()
}

fn platforms_of(lock: &Lock, release: &Version) -> Option<Choice<Platform>> {
    Choice::linux_of(
        lock.requests
            .iter()
            .filter(|request| request.resolved == *release)
            .map(|request| &request.platform),
    )
}

fn unknown(release: &Version, name: String, cause: Cause) -> Entry {
    let entry = judge::pin_entry(Content::Unknown(cause), Reason::Absent, Seen::Unread);
    Entry { release: Some(release.clone()), name, file_type: FileType::Image, ..entry }
}
