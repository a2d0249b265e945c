//! A connection in memory, which behaves as TCP does in the ways that the driver can see.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read};
use std::rc::Rc;

use super::Closed;
use crate::driver::transport::Transport;

const DEFAULT_WINDOW: usize = 1 << 20;

pub(super) struct Wire {
    /// Absent if the server never took the connection.
    pub(super) token: Option<usize>,
    pub(super) to_server: VecDeque<u8>,
    pub(super) to_client: VecDeque<u8>,
    /// The most that `to_client` holds.
    pub(super) window: usize,
    pub(super) client: Option<Closed>,
    pub(super) server: Option<Closed>,
}

impl Default for Wire {
    fn default() -> Self {
        Self {
            token: None,
            to_server: VecDeque::new(),
            to_client: VecDeque::new(),
            window: DEFAULT_WINDOW,
            client: None,
            server: None,
        }
    }
}

impl Wire {
    pub(super) fn refuse(&mut self) {
        self.server = Some(Closed::Reset);
    }
}

pub(super) struct ServerEnd(Rc<RefCell<Wire>>);

impl ServerEnd {
    pub(super) fn new(wire: &Rc<RefCell<Wire>>, token: usize) -> Self {
        wire.borrow_mut().token = Some(token);
        Self(wire.clone())
    }
}

impl Transport for ServerEnd {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let wire = &mut *self.0.borrow_mut();
        match wire.client {
            Some(Closed::Reset) => Err(ErrorKind::ConnectionReset.into()),
            None if wire.to_server.is_empty() => Err(ErrorKind::WouldBlock.into()),
            _ => {
                // A deque is in two parts, and each read takes from one.
                let first = wire.to_server.read(buf)?;
                Ok(first + wire.to_server.read(&mut buf[first..])?)
            }
        }
    }

    fn write(&mut self, slices: &[IoSlice<'_>], _more: bool) -> io::Result<usize> {
        let wire = &mut *self.0.borrow_mut();
        if wire.client == Some(Closed::Reset) {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let before = wire.to_client.len();
        for slice in slices {
            let room = wire.window.saturating_sub(wire.to_client.len());
            wire.to_client.extend(&slice[..slice.len().min(room)]);
        }
        match wire.to_client.len() - before {
            0 => Err(ErrorKind::WouldBlock.into()),
            written => Ok(written),
        }
    }

    fn shut_down(&mut self) -> io::Result<()> {
        self.0.borrow_mut().server = Some(Closed::Half);
        Ok(())
    }

    fn reset(&mut self) {
        self.0.borrow_mut().server = Some(Closed::Reset);
    }
}

impl Drop for ServerEnd {
    fn drop(&mut self) {
        let wire = &mut *self.0.borrow_mut();
        // As in TCP, closing with input unread is a reset.
        let reset = wire.server == Some(Closed::Reset) || !wire.to_server.is_empty();
        wire.server = Some(if reset { Closed::Reset } else { Closed::Fully });
    }
}
