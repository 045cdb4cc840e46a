//! When to try again, and when to give up.
//!
//! Retries are used up only while a server delivers next to nothing to any download. That covers a
//! link that keeps breaking, and a server that turns one connection away while it serves the
//! others.

use std::sync::Arc;
use std::time::Duration;

use super::health::{Health, REAL_PROGRESS};
use super::{Client, Fault};
use crate::location::Address;
use crate::progress::Level;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(8);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Retry {
    pub(super) health: Arc<Health>,
    deliveries_seen: u64,
    used: u32,
    /// Waits since this transfer itself last got anywhere.
    waits: u32,
    /// Its own bytes since the last fault.
    gained: u64,
}

impl Retry {
    pub(super) fn new(client: &Client, address: &Address) -> Self {
        let health = client.health(address);
        Self { deliveries_seen: health.bytes_delivered(), health, used: 0, waits: 0, gained: 0 }
    }

    pub(super) fn progressed(&mut self, bytes: usize) {
        self.gained += bytes as u64;
    }

    /// Waits for the next try, or gives `fault` back if there is to be none.
    pub(super) async fn after(
        &mut self,
        fault: Fault,
        client: &Client,
        name: &str,
    ) -> Result<(), Fault> {
        if !fault.is_transient() {
            return Err(fault);
        }
        if std::mem::take(&mut self.gained) >= REAL_PROGRESS {
            self.waits = 0;
        }
        let deliveries = self.health.bytes_delivered();
        if deliveries - std::mem::replace(&mut self.deliveries_seen, deliveries) >= REAL_PROGRESS {
            self.used = 0;
        } else if self.used < client.network.retries && !self.health.is_hopeless() {
            self.used += 1;
        } else {
            self.health.gave_up();
            return Err(fault);
        }

        let mut wait =
            backoff(if self.used == 0 && self.waits == 0 { None } else { Some(self.waits) });
        if let Fault::Status { retry_after: Some(asked), .. } = fault {
            wait = wait.max(asked.min(LONGEST_RETRY_AFTER));
        }
        self.waits = self.waits.saturating_add(1);
        let seconds = (wait.as_secs_f32() * 10.0).ceil() / 10.0;
        let level = if self.health.is_news(self.used + 1) { Level::Info } else { Level::Detail };
        client.progress.say(level, format!("{name}: {fault}; trying again in {seconds:.1} s"));
        tokio::time::sleep(wait).await;
        Ok(())
    }
}

/// Doubles with each wait. `None` is for a server that was delivering a moment ago.
fn backoff(waits: Option<u32>) -> Duration {
    let longest = waits.map_or(FIRST_WAIT / 10, |waits| FIRST_WAIT * (1 << waits.min(8)));
    longest.min(LONGEST_WAIT).mul_f64(0.6 + 0.4 * fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_retries_wait_under_ten_seconds_in_all() {
        let retries = super::super::Network::default().retries;
        let total: Duration = (0..retries).map(|waits| backoff(Some(waits))).sum();
        assert!((4.0..10.0).contains(&total.as_secs_f64()), "{total:?}");
        assert!(backoff(Some(u32::MAX)) <= LONGEST_WAIT);
    }
}
