//! What was `expected` and what was `observed` give a `verdict`, and the three together an
//! `entry` of the report. Nothing here touches a file, and nothing elsewhere sets a status.

mod derived;
mod entry;
mod expected;
mod images;
mod observed;
#[cfg(test)]
mod tests;
mod verdict;

pub use entry::{Finding, describe, entry, pin_entry};
pub use expected::{
    Content, Expected, FolderSums, IndexEntry, Line, Objection, Place, Standing, SumsList,
};
pub use observed::{Change, Observation, Observations, Seen, Verdict};
pub use verdict::verdict;
