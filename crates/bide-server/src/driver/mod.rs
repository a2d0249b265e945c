//! The connection driver: everything between a transport's bytes and a handler.
//!
//! A shell (the reactor, or the test host) owns the transports' readiness and tells the driver of
//! it. The driver does the rest:
//!
//! - this file keeps the connections, gives each its turn, and runs the drain;
//! - [`connection`] moves one connection's bytes, within a budget;
//! - [`dialogue`] turns those bytes into requests, and answers into bytes.

mod answering;
mod connection;
mod dialogue;
mod file;
mod input;
mod output;
mod resident;
mod sending;
pub(crate) mod transport;

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use bide_proto::Date;
use slab::Slab;

use self::connection::{Connection, Workbench};
use self::transport::{Readiness, Transport};
use crate::link::{Endpoint, Link, Phase, Shared};
use crate::{Event, Handler};

/// A token is a slot and, above it, a serial number that tells the slot's tenants apart.
const SLOT_BITS: u32 = 24;
pub(crate) const MAX_CONNECTIONS: usize = 1 << SLOT_BITS;
/// Tokens from here up are the shell's.
pub(crate) const FIRST_SHELL_TOKEN: usize = 1 << 30;

const DRAIN_ALARM: u64 = u64::MAX;

/// How long the responses to waits that a drain has ended get to leave: a moment, and the
/// time that the loop may need to write one to each connection.
const LAST_CALL: Duration = Duration::from_millis(250);
const LAST_CALL_A_CONNECTION: Duration = Duration::from_micros(100);

/// A stop takes a turn for each coroutine and this many more, before it leaves behind those that
/// keep waiting.
const LAST_TURNS: usize = 16;

/// A table of connections larger than this is given back once it has emptied.
const RETAINED_SLOTS: usize = 1024;

pub(crate) struct Driver<'h, T> {
    shared: Rc<Shared>,
    connections: Slab<Connection<T>>,
    workbench: Workbench<'h>,
    drain_deadline: u64,
}

impl<'h, T: Transport> Driver<'h, T> {
    pub(crate) fn new(shared: Rc<Shared>, handler: Box<dyn Handler + 'h>) -> Self {
        Self {
            shared,
            connections: Slab::new(),
            workbench: Workbench::new(handler, Date::new(SystemTime::now())),
            drain_deadline: u64::MAX,
        }
    }

    pub(crate) fn connections(&self) -> usize {
        self.connections.len()
    }

    /// Takes on a connection. `attach` is given the token by which to [`signal`](Self::signal) it.
    pub(crate) fn open(
        &mut self,
        endpoint: Rc<Endpoint>,
        peer: Option<SocketAddr>,
        attach: impl FnOnce(usize) -> io::Result<T>,
    ) -> io::Result<()> {
        let gauges = &self.shared.gauges;
        let entry = self.connections.vacant_entry();
        let token =
            (gauges.accepted.get() as usize) << SLOT_BITS & (FIRST_SHELL_TOKEN - 1) | entry.key();
        let transport = attach(token)?;
        let link = Rc::new(Link::new(endpoint, peer, entry.key() as u32));
        // Its first turn starts its clock.
        link.wake();
        entry.insert(Connection::new(transport, link, token as u32));
        gauges.accepted.add(1);
        gauges.connections.add(1);
        Ok(())
    }

    /// Notes what a transport has become ready for. The work is done in the next turn.
    #[inline]
    pub(crate) fn signal(&mut self, token: usize, readiness: Readiness) {
        let connection = self.connections.get_mut(token % MAX_CONNECTIONS);
        if let Some(connection) = connection.filter(|connection| connection.token as usize == token)
        {
            connection.signal(readiness);
        }
    }

    /// Whether a turn has something to do without any further signal.
    pub(crate) fn has_work(&self) -> bool {
        !self.shared.ready.borrow().is_empty() || self.shared.runtime.has_ready()
    }

    /// Runs what is ready, once: whatever asks for more goes to the back of the queue.
    pub(crate) fn turn(&mut self) {
        while let Some(slot) = self.shared.runtime.pop_alarm() {
            if slot == DRAIN_ALARM {
                self.next_drain_phase();
            } else if let Some(connection) = self.connections.get_mut(slot as usize) {
                connection.ring();
            }
        }
        self.shared.runtime.run_ready();
        self.workbench.date.set(SystemTime::now());
        self.advance_connections();
        // Coroutines that have just been given a piece, or a wake, need not sit out another poll.
        if self.shared.runtime.run_ready() {
            self.advance_connections();
        }
        if self.is_draining() && self.connections.is_empty() {
            self.shared.runtime.end_background();
        }
        self.shared.publish_counters();
    }

    fn advance_connections(&mut self) {
        let queued = self.shared.ready.borrow().len();
        for _ in 0..queued {
            let Some(slot) = self.shared.ready.borrow_mut().pop_front() else {
                break;
            };
            let Some(connection) = self.connections.get_mut(slot as usize) else {
                continue;
            };
            if connection.advance(&mut self.workbench).is_break() {
                self.connections.remove(slot as usize);
                self.shared.gauges.connections.add(-1);
            }
        }
        if self.connections.is_empty() && self.connections.capacity() > RETAINED_SLOTS {
            self.connections = Slab::new();
            self.shared.ready.take();
        }
    }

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

    fn next_drain_phase(&mut self) {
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
        self.connections
            .iter()
            .for_each(|(_, connection)| connection.wake());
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
        self.connections
            .iter()
            .for_each(|(_, connection)| connection.wake());
        for _ in 0..self.shared.runtime.tasks() + LAST_TURNS {
            self.turn();
            if !self.has_work() {
                break;
            }
        }
    }
}
