//! Opening the tarball that members come out of: at its path, in the cache, or downloaded for that.

use std::sync::MutexGuard;

use super::signatures;
use super::worker::{Mode, Worker};
use crate::catalog::Artifact;
use crate::check::{Destination, Verified};
use crate::concurrent::{blocking, lock};
use crate::judge::{Content, Expected, Observation, Place, Seen};
use crate::plan::Supply;

impl Worker<'_> {
    pub(super) async fn open(&self, tarball: &Artifact, supply: &Supply) -> Option<Verified> {
        let algorithms = vec![tarball.digest.algorithm()];
        if let Supply::At(path) = supply {
            let place = if self.mode == Mode::Observe { Place::Flat } else { Place::Mirror };
            let glance = self.glance(vec![(path.clone(), place)]).await.remove(0);
            self.progress().plan(glance.as_ref().ok().copied());
            return self
                .observe(
                    path,
                    &self.wanted(tarball, Destination::File(path.clone()), algorithms),
                    glance,
                )
                .await
                .1;
        }
        let cache = self.cache.cloned();
        let digest = tarball.digest;
        let may_add = self.mode != Mode::Foresee;
        let cached =
            blocking(move || cache.map_or(Ok(None), |cache| cache.tarball(&digest, may_add)));
        let (observation, verified) = match cached.await {
            Ok(cached) => {
                self.progress().plan([tarball.typical_size()]);
                let near = (self.mode == Mode::Apply).then(|| self.root.clone());
                let destination =
                    cached.clone().map_or(Destination::Nameless(near), Destination::PlainFile);
                let obtained =
                    self.obtain(self.wanted(tarball, destination, algorithms), Seen::Absent).await;
                if let Some((path, proof)) = cached
                    .zip(obtained.0.proof.clone())
                    .filter(|(_, proof)| may_add && !proof.is_beside())
                {
                    // A failure here only costs the next run two requests.
                    blocking(move || signatures::write(&path, &proof)).await;
                }
                obtained
            }
            Err(cause) => (Seen::Unreadable(cause).into(), None),
        };
        if let Some(cache) = self.cache.cloned().filter(|_| verified.is_some() && may_add) {
            blocking(move || cache.used(&digest)).await;
        }
        self.fetched().push((
            Expected::new(Content::Download(tarball.clone().into()), Place::Flat),
            observation,
        ));
        verified
    }

    pub(super) fn fetched(&self) -> MutexGuard<'_, Vec<(Expected, Observation)>> {
        lock(&self.fetched)
    }
}
