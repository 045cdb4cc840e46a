//! How one server has been doing, over all transfers.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// After this many transfers in a row gave up on a server, the next get one try each.
const GIVE_UPS: u32 = 3;
const MOST_PATIENCE: u32 = 4;
/// Fewer bytes than this between two faults count as none.
pub(super) const REAL_PROGRESS: u64 = 16 << 10;

#[derive(Default)]
pub(super) struct Health {
    delivered: AtomicU64,
    patience: AtomicU32,
    give_ups: AtomicU32,
    /// The highest try that the user was told of since the last delivery.
    announced: AtomicU32,
}

impl Health {
    /// Bytes came that no earlier try had brought.
    pub(super) fn delivered(&self, bytes: usize) {
        let before = self.delivered.fetch_add(bytes as u64, Relaxed);
        if before % REAL_PROGRESS + bytes as u64 >= REAL_PROGRESS {
            self.forgive();
        }
    }

    pub(super) fn bytes_delivered(&self) -> u64 {
        self.delivered.load(Relaxed)
    }

    /// How many stall timeouts a reply may take to begin. Some proxies fetch and scan all of a
    /// file before they answer.
    pub(super) fn patience(&self) -> u32 {
        self.patience.load(Relaxed).max(1)
    }

    pub(super) fn ran_out_of(&self, patience: u32) {
        self.patience.fetch_max((2 * patience).min(MOST_PATIENCE), Relaxed);
    }

    /// When many transfers wait for one server, only the first to reach each try tells of it.
    pub(super) fn is_news(&self, try_number: u32) -> bool {
        self.announced.fetch_max(try_number, Relaxed) < try_number
    }

    pub(super) fn gave_up(&self) {
        self.give_ups.fetch_add(1, Relaxed);
    }

    pub(super) fn is_hopeless(&self) -> bool {
        self.give_ups.load(Relaxed) >= GIVE_UPS
    }

    /// A new operation owes nothing to the failures of the last.
    pub(super) fn forgive(&self) {
        self.give_ups.store(0, Relaxed);
        self.announced.store(0, Relaxed);
    }
}
