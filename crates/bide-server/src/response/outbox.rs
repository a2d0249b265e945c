//! Bytes from a coroutine on their way to the client: a streamed body, or an upgraded stream.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::rc::Rc;

use bide_rt::WaitError;
use bytes::Bytes;

use super::body::{Content, Producer};
use crate::exchange::Exchange;
use crate::{Body, Error, Upgraded};

/// A coroutine parks once it is this far ahead of the driver.
const CAPACITY: usize = 64 * 1024;

/// Shorter pieces are gathered by copying, so that they share a chunk and a write.
const GATHER_BELOW: usize = 4 * 1024;

/// A producer gets this many calls between turns of the loop, however little it gives.
const PIECES_A_TURN: usize = 1024;

/// The side of a stream that the driver empties.
#[derive(Default)]
pub(crate) struct Outbox {
    gathered: RefCell<Vec<u8>>,
    /// A large piece, which follows what was gathered.
    large: Cell<Option<Bytes>>,
    /// Something has been put in that the kernel does not have yet.
    unflushed: Cell<bool>,
    /// The coroutine is parked until that changes.
    stalled: Cell<bool>,
    /// The driver takes no more.
    pub(crate) abandoned: Cell<bool>,
    /// How the coroutine ended.
    pub(crate) end: Cell<Option<Result<(), Error>>>,
}

impl Outbox {
    pub(crate) fn take(&self) -> Option<Bytes> {
        let gathered = self.gathered.take();
        if gathered.is_empty() {
            self.large.take()
        } else {
            Some(gathered.into())
        }
    }

    /// Notes that all that was taken has been written. True if the coroutine is waiting for that.
    pub(crate) fn flushed(&self) -> bool {
        self.unflushed.set(false);
        self.stalled.get()
    }
}

/// The side of a stream that a coroutine fills.
#[derive(Clone)]
pub(crate) struct Outlet {
    pub(crate) exchange: Rc<Exchange>,
    pub(crate) outbox: Rc<Outbox>,
}

impl Outlet {
    /// The whole life of a stream's coroutine.
    pub(crate) fn run(mut self, body: Body) {
        let end = Error::catch(|| match body.0 {
            Content::Produced { next, .. } => self.produce(next),
            Content::Upgrade(serve) => serve(Upgraded::new(self.clone())),
            Content::Written { write, .. } => write(&mut self),
            content => Body(content).write_to(&mut self),
        });
        let end = end
            .flatten()
            .inspect_err(|error| self.exchange.report(error));
        self.outbox.end.set(Some(end));
        self.exchange.link.wake();
    }

    fn produce(&mut self, mut next: Producer) -> Result<(), Error> {
        let mut calls = 0;
        while let Some(piece) = next()? {
            calls += 1;
            if piece.len() < GATHER_BELOW {
                self.write_all(&piece)?;
                if calls < PIECES_A_TURN {
                    continue;
                }
            } else {
                self.outbox.large.set(Some(piece));
            }
            self.announce();
            self.drain()?;
            calls = 0;
        }
        Ok(())
    }

    /// What is written goes out when the coroutine next parks, flushed or not.
    fn announce(&self) {
        self.outbox.unflushed.set(true);
        self.exchange.link.wake();
    }

    fn check_open(&self) -> Result<(), WaitError> {
        if self.outbox.abandoned.get() {
            Err(self.exchange.client_closed())
        } else {
            Ok(())
        }
    }

    fn drain(&self) -> Result<(), WaitError> {
        while self.outbox.unflushed.get() {
            self.check_open()?;
            self.outbox.stalled.set(true);
            let parked = self.exchange.park_for_driver("write");
            self.outbox.stalled.set(false);
            parked?;
        }
        Ok(())
    }
}

impl Write for Outlet {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        self.check_open()?;
        if self.outbox.gathered.borrow().len() >= CAPACITY {
            self.drain()?;
        }
        let mut gathered = self.outbox.gathered.borrow_mut();
        let length = buf.len().min(CAPACITY - gathered.len());
        gathered.extend_from_slice(&buf[..length]);
        self.announce();
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.drain()?)
    }
}
