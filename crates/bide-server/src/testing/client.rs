//! The client's end of a test connection.

use std::cell::RefCell;
use std::rc::Rc;
use std::{fmt, thread};

use super::wire::Wire;
use super::{Host, Reply};
use crate::driver::transport::Readiness;

/// A connection to a [`Host`]. Dropping it resets the connection.
///
/// The server can write 1 MiB ahead of what the client has read, [unless told](Self::set_window).
pub struct Client {
    host: Host,
    wire: Rc<RefCell<Wire>>,
    /// Read from the wire in search of a reply, and not yet given out.
    received: RefCell<Vec<u8>>,
}

/// How one side has closed a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Closed {
    /// It has shut its sending side, and still reads.
    Half,
    /// It has closed in good order.
    Fully,
    /// It has reset the connection.
    Reset,
}

impl Client {
    pub(super) fn new(host: Host, wire: Rc<RefCell<Wire>>) -> Self {
        Self {
            host,
            wire,
            received: RefCell::default(),
        }
    }

    /// Sends bytes, text or a [`Call`](super::Call).
    ///
    /// # Panics
    ///
    /// If this client has closed.
    #[track_caller]
    pub fn send(&self, bytes: impl AsRef<[u8]>) {
        self.queue(bytes.as_ref());
        self.signal(Readiness {
            readable: true,
            ..Readiness::default()
        });
    }

    /// Shuts the sending side, which is also all that a server sees of a client that closes.
    pub fn half_close(&self) {
        self.send_and_half_close([]);
    }

    /// Sends bytes with a FIN behind them, so that the server learns of both at once.
    #[track_caller]
    pub fn send_and_half_close(&self, bytes: impl AsRef<[u8]>) {
        self.queue(bytes.as_ref());
        self.wire.borrow_mut().client = Some(Closed::Half);
        self.signal(Readiness {
            readable: true,
            half_closed: true,
            ..Readiness::default()
        });
    }

    /// Resets the connection.
    pub fn reset(&self) {
        self.wire.borrow_mut().client = Some(Closed::Reset);
        self.signal(Readiness {
            broken: true,
            ..Readiness::default()
        });
    }

    /// Lets the server write only `bytes` ahead of what has been read.
    pub fn set_window(&self, bytes: usize) {
        self.wire.borrow_mut().window = bytes;
        self.signal(Readiness {
            writable: true,
            ..Readiness::default()
        });
    }

    /// Reads at most `max_bytes`, as a slow client does.
    #[must_use]
    pub fn read(&self, max_bytes: usize) -> Vec<u8> {
        self.receive(max_bytes);
        let mut received = self.received.borrow_mut();
        let length = received.len().min(max_bytes);
        received.drain(..length).collect()
    }

    /// Reads until the server has no more to send. It never returns from a body without end.
    #[must_use]
    pub fn read_all(&self) -> Vec<u8> {
        self.read(usize::MAX)
    }

    /// Reads the next reply, which may be an interim one such as `100 Continue`.
    ///
    /// # Panics
    ///
    /// If no whole reply has been sent.
    #[track_caller]
    pub fn reply(&self) -> Reply {
        self.expect(self.next_reply(false))
    }

    /// Reads the next reply as one to HEAD, which has no body whatever its headers say.
    ///
    /// # Panics
    ///
    /// If no whole reply has been sent.
    #[track_caller]
    pub fn reply_to_head(&self) -> Reply {
        self.expect(self.next_reply(true))
    }

    /// Reads the next reply, if all of it has been sent.
    #[must_use]
    pub fn try_reply(&self) -> Option<Reply> {
        self.next_reply(false)
    }

    /// The next reply with as much of its body as has been sent, if its head has been. It stays
    /// unread, so this is the way to watch a stream.
    #[must_use]
    pub fn peek_reply(&self) -> Option<Reply> {
        self.parse(false).map(|(reply, _)| reply)
    }

    /// How the server has closed the connection, if it has.
    #[must_use]
    pub fn closed(&self) -> Option<Closed> {
        self.wire.borrow().server
    }

    /// How many of the bytes sent the server has not read.
    #[must_use]
    pub fn unread_by_server(&self) -> usize {
        self.wire.borrow().to_server.len()
    }

    #[track_caller]
    fn queue(&self, bytes: &[u8]) {
        let mut wire = self.wire.borrow_mut();
        assert!(wire.client.is_none(), "this client has closed");
        wire.to_server.extend(bytes);
    }

    fn signal(&self, readiness: Readiness) {
        let wire = self.wire.borrow();
        // A token may be reused once its connection is gone.
        let token = wire
            .token
            .filter(|_| matches!(wire.server, None | Some(Closed::Half)));
        drop(wire);
        match token {
            Some(token) => self.host.signal(token, readiness),
            None => self.host.run(),
        }
    }

    /// Takes from the wire until `wanted` bytes are at hand, or no more come.
    fn receive(&self, wanted: usize) {
        self.host.run();
        loop {
            let (mut wire, mut received) = (self.wire.borrow_mut(), self.received.borrow_mut());
            let length = wire
                .to_client
                .len()
                .min(wanted.saturating_sub(received.len()));
            if length == 0 {
                return;
            }
            received.extend_from_slice(&wire.to_client.make_contiguous()[..length]);
            wire.to_client.drain(..length);
            drop((wire, received));
            self.signal(Readiness {
                writable: true,
                ..Readiness::default()
            });
        }
    }

    fn parse(&self, to_head: bool) -> Option<(Reply, usize)> {
        self.receive(usize::MAX);
        let ended = matches!(self.closed(), Some(Closed::Half | Closed::Fully));
        Reply::parse(&self.received.borrow(), to_head, ended)
    }

    fn next_reply(&self, to_head: bool) -> Option<Reply> {
        let (reply, length) = self
            .parse(to_head)
            .filter(|(reply, _)| reply.is_complete())?;
        self.received.borrow_mut().drain(..length);
        Some(reply)
    }

    #[track_caller]
    fn expect(&self, reply: Option<Reply>) -> Reply {
        let Some(reply) = reply else {
            panic!("no whole reply has been sent to {self:?}")
        };
        reply
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.reset();
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let received = self.received.borrow();
        f.debug_struct("Client")
            .field(
                "received",
                &String::from_utf8_lossy(&received[..received.len().min(500)]),
            )
            .field("closed", &self.closed())
            .finish_non_exhaustive()
    }
}
