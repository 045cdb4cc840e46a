//! Running work side by side, and keeping blocking work off the async threads.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::task::JoinHandle;

/// Runs `work` on a thread that may block.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    join(tokio::task::spawn_blocking(work)).await
}

/// The result of a task. A panic in it goes on here.
pub async fn join<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => return result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_cancelled)) => {}
    }
    // The runtime is shutting down, and is about to drop the caller too.
    std::future::pending().await
}

/// Runs `work` on the items, started in order and `limit` at a time. Results keep that order.
pub async fn each<I, F: Future>(
    limit: usize,
    items: Vec<I>,
    mut work: impl FnMut(I) -> F,
) -> Vec<F::Output> {
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let mut running = FuturesUnordered::new();
    let mut waiting = items.into_iter().enumerate();
    loop {
        for (index, item) in waiting.by_ref().take(limit - running.len()) {
            let future = work(item);
            running.push(async move { (index, future.await) });
        }
        match running.next().await {
            Some((index, result)) => results[index] = Some(result),
            None => return results.into_iter().flatten().collect(),
        }
    }
}

pub fn cores() -> usize {
    // Finding out takes some twenty system calls.
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// A panic under the lock has been passed on by [`join`], and need not be repeated.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
