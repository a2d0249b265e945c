//! Notices a loop that has stopped turning, at the price of two plain stores a turn.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use crate::Event;
use crate::event::Observer;

/// How many looks in a row must find the same turn. Counting looks, and not time, keeps a process
/// that was stopped or a machine that slept from being taken for a stall.
const LOOKS: u32 = 4;

/// Odd while its loop is working, and even while it waits for events.
#[derive(Default)]
pub(super) struct Heartbeat(AtomicU64);

pub(super) struct Working<'a>(&'a Heartbeat);

impl Heartbeat {
    pub(super) fn working(&self) -> Working<'_> {
        self.beat();
        Working(self)
    }

    fn beat(&self) {
        self.0.store(self.0.load(Relaxed) + 1, Relaxed);
    }
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        self.0.beat();
    }
}

/// Runs `loops`, while a thread logs each turn of theirs that lasts longer than `limit`.
pub(super) fn watch<T>(
    heartbeats: Vec<&Heartbeat>,
    limit: Duration,
    observer: &Observer,
    loops: impl FnOnce() -> T,
) -> io::Result<T> {
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        thread::Builder::new()
            .name("bide-watchdog".into())
            .spawn_scoped(scope, move || {
                let mut seen = vec![(0, 0_u32); heartbeats.len()];
                while ended.recv_timeout(limit / LOOKS) == Err(RecvTimeoutError::Timeout) {
                    for (heartbeat, (last, looks)) in heartbeats.iter().zip(&mut seen) {
                        let beat = heartbeat.0.load(Relaxed);
                        *looks = if beat == *last && beat % 2 == 1 {
                            looks.saturating_add(1)
                        } else {
                            0
                        };
                        *last = beat;
                        if *looks == LOOKS {
                            observer.emit(&Event::LoopStalled { duration: limit });
                        }
                    }
                }
            })?;
        Ok(loops())
    })
}
