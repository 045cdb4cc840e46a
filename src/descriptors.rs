//! Sharing out the files that this process may have open.

/// The standard streams, the runtimes, a turn, and what looking up a host name needs.
const RESERVED: u64 = 20;

/// How many of each may be at work at once. The most is what gains speed.
#[derive(Clone, Copy)]
pub struct Shares {
    /// Enough for every lane.
    pub hashed_files: usize,
    /// Verified tarballs that stay open until they are unpacked, each with up to two more files.
    pub tarballs: usize,
    /// Each has about 5 MiB in its queues, and up to three files.
    pub downloads: usize,
    /// As many again may be idle.
    pub connections: usize,
}

impl Shares {
    pub fn of(limit: u64) -> Self {
        let share =
            |parts: u64, most| (limit.saturating_sub(RESERVED) / parts).clamp(1, most) as usize;
        Self {
            hashed_files: share(4, 128),
            tarballs: share(12, 32),
            downloads: share(12, 16),
            connections: share(8, 32),
        }
    }
}
