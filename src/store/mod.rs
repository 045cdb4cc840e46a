//! The only maker of final names.
//!
//! Every file is written under a hidden name beside its target, synced, renamed, and its folder
//! synced. Whatever happens in between, the final name holds the old file or the whole new one.
//! All calls block.

mod folder;
mod partial;
mod read;
mod syncer;
mod write;

pub use folder::{create_folder, create_folder_within, folder_of, is_plain_folder_within};
pub use partial::{Claim, Partial, Staged, Sweep, final_name, is_partial, sweep};
pub use read::{
    MAX_TEXT, name_of, open_regular, open_twice, open_with_size, open_within, read_lock,
    read_named, read_start,
};
pub use write::{remove, write};
