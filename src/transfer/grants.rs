//! What last opened each repository on each host.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use url::Origin;

use super::credentials::{Access, Secret};

use crate::concurrent::lock;
use crate::location::Address;

/// Whoever holds the lock is getting a new one, and the others wait for that.
pub(super) type Grant = Arc<tokio::sync::Mutex<Option<Secret>>>;

#[derive(Default)]
pub(super) struct Grants(Mutex<HashMap<(Origin, String, Access), Grant>>);

impl Grants {
    pub fn of(&self, address: &Address, repository: &str, access: Access) -> Grant {
        let mut all = lock(&self.0);
        all.entry((address.0.origin(), repository.to_owned(), access)).or_default().clone()
    }
}
