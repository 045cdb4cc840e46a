//! One rate limit, shared by all connections.

use std::num::NonZeroU64;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::concurrent::lock;

/// How much idle time may be made up for. Timers fire late, and that would add up.
const BURST: Duration = Duration::from_millis(20);

pub(super) struct Throttle {
    bytes_per_second: NonZeroU64,
    /// When all bytes so far will have been paid for.
    paid_until: Mutex<Instant>,
}

impl Throttle {
    pub(super) fn new(bytes_per_second: NonZeroU64) -> Self {
        Self { bytes_per_second, paid_until: Mutex::new(Instant::now()) }
    }

    /// At most a tenth of a second's worth, so that progress shows on a slow limit too.
    pub(super) fn step(&self) -> usize {
        usize::try_from(self.bytes_per_second.get().div_ceil(10)).unwrap_or(usize::MAX)
    }

    pub(super) async fn pay_for(&self, bytes: usize) {
        let cost = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second.get() as f64);
        let due = {
            let mut paid_until = lock(&self.paid_until);
            let now = Instant::now();
            *paid_until = (*paid_until).max(now.checked_sub(BURST).unwrap_or(now)) + cost;
            *paid_until
        };
        if due > Instant::now() {
            sleep_until(due).await;
        }
    }
}
