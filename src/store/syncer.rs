//! Syncing a file while it is still written, so that the last sync finds little left to do.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

/// Fewer bytes than this are not worth a commit of the file system's journal.
const STEP: u64 = 8 << 20;

#[derive(Default)]
pub(super) struct Syncer {
    unsynced: u64,
    running: Option<JoinHandle<io::Result<()>>>,
}

impl Syncer {
    /// Never waits for the disk. A sync's error is told only once, so this must not be ignored.
    pub fn wrote(&mut self, file: &Arc<File>, length: usize) -> io::Result<()> {
        self.unsynced += length as u64;
        if self.unsynced >= STEP && self.running.as_ref().is_none_or(JoinHandle::is_finished) {
            self.wait()?;
            let file = file.clone();
            // If this run ends before it asks, the next must find nothing to resume from.
            let sync = move || file.sync_data().inspect_err(|_| drop(file.set_len(0)));
            // Without a thread, the last sync does it all.
            self.running = thread::Builder::new().spawn(sync).ok();
            self.unsynced = 0;
        }
        Ok(())
    }

    pub fn finish(&mut self, file: &File) -> io::Result<()> {
        self.wait()?;
        file.sync_all()
    }

    fn wait(&mut self) -> io::Result<()> {
        self.running.take().map_or(Ok(()), |sync| sync.join().expect("syncing does not panic"))
    }
}

impl Drop for Syncer {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}
