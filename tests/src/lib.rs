//! What black-box tests of Bide have in common: a server on loopback, and a client for it.

mod client;
#[cfg(all(doctest, feature = "tls"))]
mod manual;
mod process;
mod server;

use std::thread;
use std::time::{Duration, Instant};

pub use client::Client;
pub use process::Process;
pub use server::TestServer;

/// How long a test waits for something that should happen at once. It is long so that a loaded
/// machine fails nothing, and finite so that a fault does.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Waits until `condition` holds.
///
/// # Panics
///
/// If it does not within [`PATIENCE`].
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}
