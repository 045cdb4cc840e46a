//! Getting the file with a given digest: from where it should be, or else from the first source
//! that delivers it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::verified::Match;
use super::{Checker, Sample, Verified};
use crate::cause::{Cause, IoContext, Result};
use crate::concurrent::blocking;
use crate::hash::{Algorithm, Digest, Fingerprint, Hasher};
use crate::location::Location;
use crate::progress::{Level, Started, Task};
use crate::store::{Claim, Partial};
use crate::transfer::{Fault, Ranges, Transfer};

/// How often a source may deliver wrong bytes from the very start before the next is asked.
const FRESH_TRIES: usize = 2;

/// A file to get.
pub struct Wanted {
    /// For progress and messages.
    pub name: String,
    pub typical_size: u64,
    pub max_size: u64,
    pub expected: Digest,
    /// What to hash with. It includes the algorithm of `expected`.
    pub algorithms: Vec<Algorithm>,
    /// Each source, as the places where it may keep the file.
    pub sources: Vec<Vec<Location>>,
    pub destination: Destination,
    pub needs_signature: bool,
}

/// Has the last word on the right bytes, before they get a name or are read.
pub type Admit<'a> = dyn Fn(Fingerprint) -> BoxFuture<'a, Result<()>> + Sync + 'a;

pub enum Destination {
    /// This name. A link there to the right bytes will do.
    File(PathBuf),
    /// This name, which must end up a plain file.
    PlainFile(PathBuf),
    /// No name at all, in this folder or on any disk.
    Nameless(Option<PathBuf>),
}

pub struct Obtained {
    pub outcome: Outcome,
    /// What was wrong with the file that was already there.
    pub displaced: Option<Sample>,
    /// A resumed download turned out wrong, and was started again.
    pub restarted: bool,
    /// Every download that did not bring the file.
    pub attempts: Vec<(Location, Attempt)>,
}

pub enum Outcome {
    AlreadyThere(Verified),
    /// With no source if an earlier run had left nothing to download.
    Downloaded(Verified, Option<Location>),
    /// The attempts say why.
    NoSourceDelivered,
    /// On this machine, or it was not admitted.
    Failed(Cause),
}

#[derive(Clone, Debug)]
pub enum Attempt {
    Wrong(Sample),
    Fault(Fault),
}

impl Attempt {
    /// Why `place` could not be asked, or had nothing.
    pub fn cause(&self, place: &Location) -> Option<Cause> {
        let Self::Fault(fault) = self else { return None };
        Some(Cause::Download { location: place.clone(), source: fault.clone() })
    }
}

impl Checker {
    pub async fn obtain<'a>(&'a self, wanted: &'a Wanted, admit: &'a Admit<'a>) -> Obtained {
        let mut job = Job {
            checker: self,
            wanted,
            admit,
            started: None,
            displaced: None,
            restarted: false,
            attempts: Vec::new(),
        };
        let outcome = job.run().await.unwrap_or_else(Outcome::Failed);
        Obtained {
            outcome,
            displaced: job.displaced,
            restarted: job.restarted,
            attempts: job.attempts,
        }
    }

    /// Waits until no other run has the partial file for this `target` and `tag`.
    pub async fn claim(&self, target: &Path, tag: &str) -> Result<Partial> {
        let (mut waits, mut changes) = (0, 0);
        loop {
            let (path, tag) = (target.to_owned(), tag.to_owned());
            // On some network mounts a name never seems to lead to the same file twice.
            let is_hopeless = changes > 100;
            let claim = move || {
                if is_hopeless {
                    Partial::unique(&path).map(Claim::Ours)
                } else {
                    Partial::claim(&path, &tag)
                }
            };
            match blocking(claim).await? {
                Claim::Ours(partial) => return Ok(partial),
                Claim::Changed => changes += 1,
                Claim::Busy => {
                    waits += 1;
                    if waits == 3 {
                        let text =
                            format!("waiting for another run that is writing {}", target.display());
                        self.client.progress.say(Level::Info, text);
                    }
                    tokio::time::sleep(Duration::from_millis(10 * waits.min(10))).await;
                }
            }
        }
    }
}

struct Job<'a> {
    checker: &'a Checker,
    wanted: &'a Wanted,
    admit: &'a Admit<'a>,
    started: Option<Started>,
    displaced: Option<Sample>,
    restarted: bool,
    attempts: Vec<(Location, Attempt)>,
}

/// A partial file, and the hash of exactly what it holds.
struct Prefix {
    partial: Partial,
    hasher: Hasher,
}

/// Where to turn after one place was tried.
enum Next {
    Done(Verified),
    OtherPlace(Prefix),
    OtherSource(Prefix),
}

impl Job<'_> {
    async fn run(&mut self) -> Result<Outcome> {
        let target = match &self.wanted.destination {
            Destination::File(path) | Destination::PlainFile(path) => path,
            Destination::Nameless(folder) => {
                let folder = folder.clone();
                return self
                    .download(blocking(move || Partial::nameless(folder.as_deref())).await?)
                    .await;
            }
        };
        let mut checked = None;
        loop {
            // Files queue here in the caller's order, before anything can shuffle them.
            let turn = self.checker.downloads.acquire().await;
            let mut found = self.look_at(target).await?;
            if found == checked {
                let tag = self.wanted.expected.to_string();
                let partial = self.checker.claim(target, &tag[..16]).await?;
                // Another run may have finished the file while we waited.
                found = self.look_at(target).await?;
                if found == checked {
                    return self.download(partial).await;
                }
            }
            drop(turn);
            checked = found;
            if let Some(verified) = self.check_existing(target, found).await? {
                (self.admit)(verified.fingerprint().clone()).await?;
                return Ok(Outcome::AlreadyThere(verified));
            }
        }
    }

    /// The size and time of the file that has the final name, if it could be the right one.
    async fn look_at(&self, target: &Path) -> Result<Option<Stamp>> {
        let follow = matches!(self.wanted.destination, Destination::File(_));
        let path = target.to_owned();
        let found =
            blocking(move || if follow { fs::metadata(path) } else { fs::symlink_metadata(path) });
        match found.await {
            Ok(found) if found.is_dir() => {
                Err(Cause::io("replace", target, io::ErrorKind::IsADirectory))
            }
            Ok(found) if found.is_file() => Ok(Some((found.len(), found.modified().ok()))),
            _ => Ok(None),
        }
    }

    async fn check_existing(
        &mut self,
        target: &Path,
        found: Option<Stamp>,
    ) -> Result<Option<Verified>> {
        let (Some((size, _)), task) = (found, self.task()) else { return Ok(None) };
        task.set_size(size);
        match self.checker.inspect(target, &self.wanted.algorithms, &task).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            // A file that cannot be read may be right, or evidence. Either way it stays.
            inspected => {
                let compared =
                    inspected.cannot("read", target)?.compare(&self.wanted.expected).await;
                Ok(compared.map_err(|sample| self.displaced = Some(sample)).ok())
            }
        }
    }

    async fn download(&mut self, partial: Partial) -> Result<Outcome> {
        let mut prefix = self.rehash(partial).await?;
        if let Ok(matched) = Match::of(prefix.hasher.fingerprint(), &self.wanted.expected) {
            return Ok(Outcome::Downloaded(self.commit(prefix, matched).await?, None));
        }
        for places in &self.wanted.sources {
            for place in places {
                prefix = match self.try_place(prefix, place).await? {
                    Next::Done(verified) => {
                        return Ok(Outcome::Downloaded(verified, Some(place.clone())));
                    }
                    Next::OtherPlace(prefix) => prefix,
                    Next::OtherSource(rest) => {
                        prefix = rest;
                        break;
                    }
                };
            }
        }
        Ok(Outcome::NoSourceDelivered)
    }

    async fn try_place(&mut self, mut prefix: Prefix, place: &Location) -> Result<Next> {
        let (mut fresh_tries, mut ranges) = (0, Ranges::Allowed);
        while fresh_tries < FRESH_TRIES {
            let (head_start, is_fresh) = (prefix.partial.length(), prefix.partial.length() == 0);
            fresh_tries += usize::from(is_fresh);
            let fault;
            (prefix, fault) = self.append_from(prefix, place, ranges).await?;

            // A fault after the last byte does not make the file wrong.
            let fingerprint = match Match::of(prefix.hasher.fingerprint(), &self.wanted.expected) {
                Ok(matched) => return Ok(Next::Done(self.commit(prefix, matched).await?)),
                Err(fingerprint) => fingerprint,
            };
            if let Some(fault) = fault {
                if matches!(fault, Fault::Changed | Fault::TooLarge(_)) {
                    (prefix, _) = self.discard(prefix, fingerprint).await?;
                }
                self.attempts.push((place.clone(), Attempt::Fault(fault.clone())));
                match fault {
                    Fault::Changed => continue,
                    _ if fault.may_be_elsewhere() => return Ok(Next::OtherPlace(prefix)),
                    _ => break,
                }
            }
            let sample;
            (prefix, sample) = self.discard(prefix, fingerprint).await?;
            if !is_fresh {
                // With nothing added, it was only the partial file that did not fit.
                self.restarted |= sample.fingerprint.size > head_start;
                continue;
            }
            // Without ranges next time, in case it is those that the server gets wrong.
            ranges = Ranges::OnlyToResume;
            // Some servers answer for a missing file with a page, and status 200.
            let is_elsewhere = fresh_tries == FRESH_TRIES && sample.is_a_page();
            self.attempts.push((place.clone(), Attempt::Wrong(sample)));
            if is_elsewhere {
                return Ok(Next::OtherPlace(prefix));
            }
        }
        Ok(Next::OtherSource(prefix))
    }

    /// Nothing vouches for what an earlier run left, so it goes through the hash like the rest.
    async fn rehash(&mut self, mut partial: Partial) -> Result<Prefix> {
        let mut hasher = Hasher::new(&self.wanted.algorithms);
        if partial.length() > 0 {
            let (reader, length) = (partial.reader()?, partial.length());
            let read = self.checker.pool.read([(hasher, reader, length)]).await.remove(0);
            (hasher, _) = read.cannot("resume", partial.target())?;
            self.say(Level::Info, &format!("resuming after {}", bytesize::ByteSize(length)));
        }
        let prefix = Prefix { partial, hasher };
        if prefix.hasher.size() == prefix.partial.length() {
            return Ok(prefix);
        }
        let fingerprint = prefix.hasher.fingerprint();
        Ok(self.discard(prefix, fingerprint).await?.0)
    }

    /// Appends all that `place` has beyond the prefix.
    async fn append_from(
        &mut self,
        mut prefix: Prefix,
        place: &Location,
        ranges: Ranges,
    ) -> Result<(Prefix, Option<Fault>)> {
        let (client, offset, task) = (&self.checker.client, prefix.partial.length(), self.task());
        let mut transfer = match Transfer::open(
            client,
            place,
            offset,
            ranges,
            self.wanted.max_size,
            &task,
        )
        .await
        {
            Ok(transfer) => transfer,
            Err(fault) => return Ok((prefix, Some(fault))),
        };
        loop {
            // The lane is taken only once bytes flow, or the other lanes would wait for it.
            let mut next = transfer.next().await;
            if matches!(next, Ok(Some(_))) {
                let sink = self.checker.sink(prefix.partial, prefix.hasher);
                while let Ok(Some(chunk)) = next {
                    next = if sink.push(chunk).await { transfer.next().await } else { Ok(None) };
                }
                let (partial, hasher) = sink.finish().await?;
                prefix = Prefix { partial, hasher };
            }
            let is_right = prefix.hasher.fingerprint().matches(&self.wanted.expected);
            if next.is_err() || is_right || !transfer.doubt_the_end() {
                return Ok((prefix, next.err()));
            }
        }
    }

    async fn discard(&self, prefix: Prefix, wrong: Fingerprint) -> Result<(Prefix, Sample)> {
        let (mut partial, hasher) = (prefix.partial, Hasher::new(&self.wanted.algorithms));
        blocking(move || {
            let mismatch = Sample::of(wrong, &partial.reader()?);
            partial.clear()?;
            Ok((Prefix { partial, hasher }, mismatch))
        })
        .await
    }

    async fn commit(&self, mut prefix: Prefix, matched: Match) -> Result<Verified> {
        let admitted = (self.admit)(matched.fingerprint().clone()).await;
        blocking(move || match admitted {
            Ok(()) => prefix.partial.commit().map(|file| matched.in_file(file)),
            // After an outage, the next run need not download it again.
            Err(cause) if cause.is_retryable() => Err(cause),
            Err(cause) => prefix.partial.clear().and(Err(cause)),
        })
        .await
    }

    fn task(&mut self) -> Arc<Task> {
        let Wanted { name, typical_size, .. } = self.wanted;
        let progress = &self.checker.client.progress;
        self.started.get_or_insert_with(|| progress.start(name.clone(), *typical_size)).task.clone()
    }

    fn say(&self, level: Level, text: &str) {
        self.checker.client.progress.say(level, format!("{}: {text}", self.wanted.name));
    }
}

type Stamp = (u64, Option<std::time::SystemTime>);
