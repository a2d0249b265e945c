//! A connection that a handler has taken over from HTTP.

use std::fmt;
use std::io::{self, BufRead, Read, Write};
use std::task::Poll;

use bide_rt::{Ready, Resume};
use bytes::{Buf, Bytes};
use http::StatusCode;

use super::body::Content;
use super::outbox::Outlet;
use crate::link::Presence;
use crate::request::body::read_buffered;
use crate::request::inbox::{End, Inbox};
use crate::{Body, Error, Response};

impl Response {
    /// A `101 Switching Protocols` to `protocol`, after which `serve` has the connection, on a
    /// coroutine. The connection closes when it returns.
    ///
    /// A request that did not ask for `protocol`, or whose body has not all arrived, gets a 400.
    ///
    /// ```
    /// use std::io::{BufRead, Write};
    /// use bide_http::Response;
    ///
    /// let shout = Response::upgrade("shout", |mut stream| {
    ///     let mut line = String::new();
    ///     stream.read_line(&mut line)?;
    ///     Ok(stream.write_all(line.to_uppercase().as_bytes())?)
    /// });
    /// ```
    pub fn upgrade(
        protocol: &str,
        serve: impl FnOnce(Upgraded) -> Result<(), Error> + 'static,
    ) -> Self {
        Self::new(StatusCode::SWITCHING_PROTOCOLS)
            .with_header("upgrade", protocol)
            .with_body(Body(Content::Upgrade(Box::new(serve))))
    }
}

/// The connection after an [upgrade](Response::upgrade), as a stream whose reads and writes wait.
///
/// Bytes that the client sent right behind its request are read first. Reads have no timeout but
/// the caller's deadlines, and give end-of-file when the client shuts its side. As a [`Ready`]
/// source it is ready when a read has something to tell.
pub struct Upgraded {
    outlet: Outlet,
    unread: Bytes,
}

impl Upgraded {
    pub(crate) fn new(outlet: Outlet) -> Self {
        Self {
            outlet,
            unread: Bytes::new(),
        }
    }

    fn inbox(&self) -> &Inbox {
        self.outlet.exchange.open_inbox()
    }

    fn next_piece(&self) -> io::Result<Bytes> {
        let exchange = &self.outlet.exchange;
        loop {
            match self.inbox().take(u64::MAX) {
                Poll::Ready(Ok(piece)) => {
                    // The driver reads one piece ahead, which is what readiness goes by.
                    exchange.link.wake();
                    return Ok(piece);
                }
                Poll::Ready(Err(End::Complete)) => {
                    exchange.told_closed.set(true);
                    return Ok(Bytes::new());
                }
                Poll::Ready(Err(_)) => return Err(exchange.client_closed().into()),
                Poll::Pending => {
                    self.inbox().wanted.set(true);
                    exchange.park_for_driver("read")?;
                }
            }
        }
    }
}

impl BufRead for Upgraded {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.unread = self.next_piece()?;
        }
        Ok(&self.unread)
    }

    fn consume(&mut self, amount: usize) {
        self.unread.advance(amount);
        if self.unread.is_empty() {
            // An idle stream should not keep its last read alive.
            self.unread = Bytes::new();
        }
    }
}

impl Read for Upgraded {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, buf)
    }
}

impl Write for Upgraded {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        self.outlet.write(buf)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.outlet.flush()
    }
}

impl Ready for Upgraded {
    fn is_ready(&self) -> bool {
        // After a FIN, all that is left to read is already here, or in the kernel.
        let finished = self.outlet.exchange.link.presence.get() != Presence::Open;
        finished || !self.unread.is_empty() || !self.inbox().is_dry()
    }

    fn notify(&self, resume: Resume<()>) {
        let exchange = &self.outlet.exchange;
        exchange.unpark_with(resume);
        self.inbox().wanted.set(true);
        exchange.link.wake();
    }
}

impl fmt::Debug for Upgraded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upgraded").finish_non_exhaustive()
    }
}
