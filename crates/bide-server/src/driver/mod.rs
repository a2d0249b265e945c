//! The connection driver: everything between a transport's bytes and a handler.
//!
//! A shell (the reactor, or the test host) owns the transports' readiness and tells the driver of
//! it. The driver does the rest:
//!
//! - this file keeps the connections and gives each its turn, and [`drain`] winds them down;
//! - [`connection`] moves one connection's bytes, within a budget;
//! - [`dialogue`] turns those bytes into requests, and answers into bytes.

mod allowance;
mod answering;
mod connection;
mod dialogue;
mod drain;
mod file;
mod heap;
mod input;
mod output;
mod resident;
mod sending;
pub(crate) mod transport;

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Instant, SystemTime};

use bide_proto::Date;
use slab::Slab;

use self::connection::{Connection, Workbench};
use self::drain::DRAIN_ALARM;
use self::transport::{Readiness, Transport};
use crate::Handler;
use crate::link::{Endpoint, Link, Shared};

/// A token is a slot and, above it, a serial number that tells the slot's tenants apart.
const SLOT_BITS: u32 = 24;
pub(crate) const MAX_CONNECTIONS: usize = 1 << SLOT_BITS;
/// Tokens from here up are the shell's.
pub(crate) const FIRST_SHELL_TOKEN: usize = 1 << 30;

/// Fewer connections than this leave too little memory behind to be worth giving back.
const SMALLEST_BURST: usize = 1024;

/// Coroutines get to use this much of their bodies while it is still in the processor's cache.
const FED_BETWEEN_RUNS: usize = 256 * 1024;

pub(crate) struct Driver<'h, T> {
    shared: Rc<Shared>,
    connections: Slab<Connection<T>>,
    workbench: Workbench<'h>,
    drain_deadline: u64,
    /// The most connections open at once since memory was last given back.
    peak: usize,
}

impl<'h, T: Transport> Driver<'h, T> {
    pub(crate) fn new(shared: Rc<Shared>, handler: Box<dyn Handler + 'h>) -> Self {
        Self {
            shared,
            connections: Slab::new(),
            workbench: Workbench::new(handler, Date::new(SystemTime::now())),
            drain_deadline: u64::MAX,
            peak: 0,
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
        self.shared.turn_began.set(Instant::now());
        while let Some(slot) = self.shared.runtime.pop_alarm() {
            if slot == DRAIN_ALARM {
                self.next_drain_phase();
            } else if let Some(connection) = self.connections.get_mut(slot as usize) {
                connection.ring();
            }
        }
        self.run_tasks();
        self.workbench.date.set(SystemTime::now());
        self.advance_connections();
        // Coroutines that have just been given a piece, or a wake, need not sit out another poll.
        if self.run_tasks() {
            self.advance_connections();
        }
        if self.is_draining() && self.connections.is_empty() {
            self.shared.runtime.end_background();
        }
        self.subside();
        self.shared.publish_counters();
    }

    fn run_tasks(&self) -> bool {
        self.shared.fed.set(0);
        self.shared.runtime.run_ready()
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
            if connection
                .advance(&self.shared, &mut self.workbench)
                .is_break()
            {
                self.connections.remove(slot as usize);
                self.shared.gauges.connections.add(-1);
            }
            if self.shared.fed.get() >= FED_BETWEEN_RUNS {
                self.run_tasks();
            }
        }
    }

    /// Gives memory back each time that the connections have fallen to a quarter of their peak,
    /// and when the last has gone.
    fn subside(&mut self) {
        let open = self.connections.len();
        self.peak = self.peak.max(open);
        let slots = self.connections.capacity();
        if slots < SMALLEST_BURST || open >= self.peak.div_ceil(4) {
            return;
        }
        self.connections.shrink_to_fit();
        if self.peak.max(slots - self.connections.capacity()) >= SMALLEST_BURST {
            self.shared.ready.borrow_mut().shrink_to_fit();
            self.shared.holds.shrink();
            self.shared.runtime.trim_heap_soon();
        }
        self.peak = open;
    }
}
