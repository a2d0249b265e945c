//! A loop's way from serving to stopped, through each [`Phase`].

use std::time::Duration;

use super::Driver;
use super::transport::Transport;
use crate::Event;
use crate::link::{Phase, Shared};

/// The token of the alarm that ends each phase. Connections' alarms carry their slots.
pub(super) const DRAIN_ALARM: u64 = u64::MAX;

/// How long the responses to waits that a drain has ended get to leave: a moment, and the
/// time that the loop may need to write one to each connection.
const LAST_CALL: Duration = Duration::from_millis(250);
const LAST_CALL_A_CONNECTION: Duration = Duration::from_micros(100);

/// A stop takes a turn for each coroutine and this many more, before it leaves behind those that
/// keep waiting.
const LAST_TURNS: usize = 16;

impl<T: Transport> Driver<'_, T> {
    pub(crate) fn is_draining(&self) -> bool {
        self.shared.phase.get() != Phase::Serving
    }

    /// Starts a drain. Idle connections are closed after `grace`, and waits are ended after `timeout`.
    pub(crate) fn begin_drain(&mut self, grace: Duration, timeout: Duration) {
        let Shared {
            runtime,
            observer,
            phase,
            ..
        } = &*self.shared;
        phase.set(Phase::Draining);
        observer.emit(&Event::DrainStarted {
            connections: self.connections.len(),
        });
        runtime.begin_drain();
        self.drain_deadline = runtime.after(timeout);
        if grace.is_zero() {
            self.next_drain_phase();
        } else {
            runtime.set_alarm(runtime.after(grace.min(timeout)), DRAIN_ALARM);
        }
    }

    pub(super) fn next_drain_phase(&mut self) {
        let Shared {
            runtime,
            observer,
            phase,
            ..
        } = &*self.shared;
        match phase.get() {
            Phase::Draining => {
                phase.set(Phase::ClosingIdle);
                runtime.set_alarm(self.drain_deadline, DRAIN_ALARM);
            }
            _ if self.is_finished() => {}
            Phase::ClosingIdle => {
                phase.set(Phase::Expired);
                observer.emit(&Event::DrainExpired {
                    connections: self.connections.len(),
                });
                runtime.end_waits();
                let last_call = LAST_CALL + LAST_CALL_A_CONNECTION * self.connections.len() as u32;
                runtime.set_alarm(runtime.after(last_call), DRAIN_ALARM);
            }
            _ => phase.set(Phase::Stopped),
        }
        self.wake_all();
    }

    /// Whether a drain has nothing left to wait for. A coroutine that refuses to end is left behind.
    pub(crate) fn is_finished(&self) -> bool {
        let coroutines_over =
            self.shared.runtime.tasks() == 0 || self.shared.phase.get() == Phase::Stopped;
        self.is_draining() && self.connections.is_empty() && coroutines_over
    }

    /// Ends everything at once, so that hooks run and the values on coroutines are dropped.
    pub(crate) fn stop(&mut self) {
        self.shared.phase.set(Phase::Stopped);
        self.shared.runtime.end_waits();
        self.wake_all();
        for _ in 0..self.shared.runtime.tasks() + LAST_TURNS {
            self.turn();
            if !self.has_work() {
                break;
            }
        }
    }

    fn wake_all(&self) {
        for (_, connection) in &self.connections {
            connection.wake();
        }
    }
}
