//! The table of a loop's held requests.
//!
//! A responder names its request by a ticket into this table, and points at none of its memory. So
//! a responder that lies forgotten in a list keeps nothing of a client who has left.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use bide_proto::Millis;
use bide_rt::Waiter;
use bide_rt::embed::Owner;
use slab::Slab;

use crate::exchange::Exchange;

#[derive(Default)]
pub(crate) struct Holds {
    entries: RefCell<Slab<Entry>>,
    last_serial: Cell<u32>,
}

struct Entry {
    exchange: Weak<Exchange>,
    serial: u32,
    /// The low bits of the time at which it began, which tell an age of up to 49 days.
    since: u32,
}

/// Names one hold, and no later one.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pub(crate) slot: u32,
    serial: u32,
}

impl Holds {
    pub(crate) fn insert(&self, exchange: &Rc<Exchange>, now: Millis) -> Ticket {
        let serial = self.last_serial.get().wrapping_add(1);
        self.last_serial.set(serial);
        let entry = Entry {
            exchange: Rc::downgrade(exchange),
            serial,
            since: now as u32,
        };
        Ticket {
            slot: self.entries.borrow_mut().insert(entry) as u32,
            serial,
        }
    }

    pub(crate) fn get(&self, ticket: Ticket) -> Option<Rc<Exchange>> {
        let entries = self.entries.borrow();
        let entry = entries.get(ticket.slot as usize)?;
        entry
            .exchange
            .upgrade()
            .filter(|_| entry.serial == ticket.serial)
    }

    pub(crate) fn remove(&self, slot: u32) {
        self.entries.borrow_mut().remove(slot as usize);
    }

    pub(crate) fn shrink(&self) {
        self.entries.borrow_mut().shrink_to_fit();
    }

    /// The holds that have no coroutine. The runtime lists the others.
    pub(crate) fn waiters(&self, now: Millis) -> Vec<Waiter> {
        let waiter = |(_, entry): (usize, &Entry)| {
            let exchange = entry
                .exchange
                .upgrade()
                .filter(|exchange| !exchange.on_coroutine.get())?;
            let age = Duration::from_millis((now as u32).wrapping_sub(entry.since).into());
            Some(Waiter::new(exchange.describe(), "hold", age))
        };
        self.entries.borrow().iter().filter_map(waiter).collect()
    }
}
