//! Finding a signature that holds for a file: beside it, or else where the file comes from.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::Path;

use super::Checker;
use crate::cause::{Cause, Result};
use crate::concurrent::blocking;
use crate::hash::Digest;
use crate::location::Location;
use crate::progress::Progress;
use crate::signature::{ENDINGS, MAX_FILE, Pair, TrustRoot};
use crate::transfer::{Fault, Ranges, Transfer};
use crate::{layout, store};

#[derive(Clone)]
pub struct Proof {
    /// The files that hold, or why none do.
    pub pair: Result<Pair>,
    /// The two that lay beside it, each if it was there.
    pub beside: [Option<Vec<u8>>; 2],
    /// The pairs that failed, which begin with those if both were there.
    pub refused: Vec<Cause>,
}

impl Proof {
    /// Whether the pair that holds is the one beside it.
    pub fn is_beside(&self) -> bool {
        self.refused.is_empty() && !self.beside.contains(&None)
    }

    /// Why the pair beside it failed.
    pub fn fault_beside(&self) -> Option<&Cause> {
        self.refused.first().filter(|_| self.beside.iter().all(Option::is_some))
    }
}

impl Checker {
    /// The `places` of the file are asked if no pair lies beside `file` or, if this `may_replace`
    /// it, only a bad one.
    pub async fn prove(
        &self,
        sha256: Option<Digest>,
        file: Option<&Path>,
        places: &[Location],
        may_replace: bool,
    ) -> Proof {
        let (mut beside, mut refused) = ([None, None], Vec::new());
        let pair = async {
            let Some(Digest::Sha256(sha256)) = sha256 else { return Err(Cause::Unread) };
            if let Some(file) = file {
                let [signature, certificate] = layout::signature_files(file);
                beside = blocking(move || Ok::<_, Cause>([read(&signature)?, read(&certificate)?]))
                    .await?;
            }
            if let (Some(file), [Some(signature), Some(certificate)]) = (file, beside.clone()) {
                match self
                    .verify(Pair([signature, certificate]), sha256, &Location::Path(file.into()))
                    .await
                {
                    Err(cause) => refused.push(cause),
                    good => return good,
                }
            }
            let places = if refused.is_empty() || may_replace { places } else { &[] };
            self.ask(places, sha256, &mut refused).await
        };
        Proof { pair: pair.await, beside, refused }
    }

    /// A bad signature outweighs an outage, which outweighs a place that has none.
    async fn ask(
        &self,
        places: &[Location],
        sha256: [u8; 32],
        refused: &mut Vec<Cause>,
    ) -> Result<Pair> {
        let mut lack = Cause::NoSignature { is_offline: self.client.network.offline };
        for place in places {
            let [first, second] = ENDINGS.map(|ending| place.with_added_extension(ending));
            match tokio::join!(self.download(&first), self.download(&second)) {
                (Ok(Some(signature)), Ok(Some(certificate))) => {
                    match self.verify(Pair([signature, certificate]), sha256, place).await {
                        Err(cause) => refused.push(cause),
                        good => return good,
                    }
                }
                (Ok(None), _) | (_, Ok(None)) => {}
                (Err(outage), _) | (_, Err(outage)) => lack = outage,
            }
        }
        Err(refused.first().cloned().unwrap_or(lack))
    }

    async fn verify(&self, pair: Pair, sha256: [u8; 32], file: &Location) -> Result<Pair> {
        let (root, location) = (self.trust_root.clone(), file.with_added_extension(ENDINGS[0]));
        let verified = blocking(move || {
            pair.verify(&sha256, root.as_deref().unwrap_or_else(|| TrustRoot::built_in()))
                .map(|()| pair)
        });
        verified.await.map_err(|fault| Cause::BadSignature { location, fault })
    }

    /// `None` if there is none to be had there. One that is too large comes back just too large.
    async fn download(&self, location: &Location) -> Result<Option<Vec<u8>>> {
        let (unseen, mut bytes) = (Progress::default().start(location.to_string(), 0), Vec::new());
        let read = async {
            let mut transfer = Transfer::open(
                &self.client,
                location,
                0,
                Ranges::OnlyToResume,
                MAX_FILE,
                &unseen.task,
            )
            .await?;
            while let Some(chunk) = transfer.next().await? {
                bytes.extend_from_slice(&chunk);
            }
            Ok::<_, Fault>(())
        };
        match read.await {
            Ok(()) => Ok(Some(bytes)),
            Err(Fault::TooLarge(_)) => Ok(Some(vec![0; MAX_FILE as usize + 1])),
            Err(fault) if fault.is_not_found() || matches!(fault, Fault::Offline) => Ok(None),
            Err(source) => Err(Cause::Download { location: location.clone(), source }),
        }
    }
}

/// Blocks.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match store::read_start(path, MAX_FILE + 1) {
        Err(Cause::Io { source, .. }) if matches!(source.kind(), NotFound | NotADirectory) => {
            Ok(None)
        }
        read => read.map(Some),
    }
}
