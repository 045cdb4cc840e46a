//! The real binary, against real files and real servers on loopback.

mod audit;
mod changelogs;
mod companies;
#[cfg(unix)]
mod companions;
mod docs;
mod fetch;
#[cfg(unix)]
mod images;
mod install;
#[cfg(unix)]
mod interruptions;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod journey;
mod library;
mod lock;
mod mirror;
mod networks;
mod nodes;
mod recovery;
mod reports;
mod rules;
#[cfg(unix)]
mod signatures;
#[cfg(unix)]
mod snapshots;
mod sums;
mod support;
mod upstream;
mod verify;
