//! How one server has been doing, over all transfers.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// After this many transfers in a row gave up on a server, the next get one try each.
const GIVE_UPS: u32 = 3;

#[derive(Default)]
pub(super) struct Health {
    deliveries: AtomicU64,
    give_ups: AtomicU32,
    /// The highest try that the user was told of since the last delivery.
    announced: AtomicU32,
}

impl Health {
    /// Bytes came that no earlier try had brought.
    pub(super) fn delivered(&self) {
        self.deliveries.fetch_add(1, Relaxed);
        self.forgive();
    }

    /// Grows with every delivery.
    pub(super) fn deliveries(&self) -> u64 {
        self.deliveries.load(Relaxed)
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
