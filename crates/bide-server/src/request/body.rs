//! Pulling the request's body from a thunk.

use std::error::Error as StdError;
use std::io::{self, BufRead, Read};
use std::task::Poll;
use std::{fmt, mem};

use bide_proto::{Fields, OwnedFields, Refusal};
use bide_rt::WaitError;
use bide_rt::embed::{can_wait, carry};
use bytes::{Buf, Bytes};

use super::inbox::{End, Inbox};
use crate::Request;
use crate::exchange::Exchange;

impl<'a> Request<'a> {
    /// The body, for a thunk to pull. Nothing is read until it does.
    #[must_use]
    pub fn body(&self) -> RequestBody<'_> {
        RequestBody {
            req: self,
            cap: None,
            unread: Bytes::new(),
        }
    }

    /// The trailers of a chunked body, kept apart from the headers. They are there once the body
    /// has been read to its end.
    #[must_use]
    pub fn trailers(&self) -> Fields<'a> {
        let trailers = self
            .exchange
            .and_then(|exchange| exchange.inbox()?.trailers.get());
        trailers.map(OwnedFields::as_fields).unwrap_or_default()
    }
}

/// A request's body, pulled by a thunk piece by piece or through [`Read`] and [`BufRead`].
///
/// Pulling drives the socket, so a body of any size takes the memory of one read. The first pull
/// sends any `100 Continue`, and fixes the cap. A pull that fails on a deadline consumes nothing.
///
/// ```
/// use std::io::BufRead;
/// use bide_http::{Response, waits};
///
/// let count_lines = waits(|req| {
///     let mut lines = 0;
///     for line in req.body().with_cap(1 << 20).lines() {
///         lines += usize::from(!line?.is_empty());
///     }
///     Ok(Response::text(lines.to_string()))
/// });
/// ```
pub struct RequestBody<'r> {
    req: &'r Request<'r>,
    cap: Option<u64>,
    /// What `BufRead` has pulled and not yet given out.
    unread: Bytes,
}

/// Why a pull of the request's body failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum BodyError {
    /// The body is too large, malformed or stalled. Every further pull says the same, and the
    /// connection closes after the response. Let out, it is answered with the refusal's status.
    BodyFailed(Refusal),
    /// The client left before the body's end, or a deadline or a drain ended the wait for more.
    Wait(WaitError),
    /// An earlier pull fixed a different cap.
    CapChanged,
    /// The code that pulled is not the request's thunk.
    NotInThunk,
}

impl RequestBody<'_> {
    /// Caps the body at `max_bytes`, or at the server's limit if that is lower.
    #[must_use]
    pub fn with_cap(mut self, max_bytes: u64) -> Self {
        self.cap = Some(max_bytes);
        self
    }

    /// Waits for the next piece, which is never empty. At the end it gives `None`, as often as asked.
    ///
    /// # Errors
    ///
    /// See [`BodyError`]. The good pieces before a failure come first.
    pub fn next_piece(&mut self) -> Result<Option<Bytes>, BodyError> {
        let exchange = self
            .req
            .exchange
            .filter(|exchange| exchange.in_thunk.get() && can_wait());
        let exchange = exchange.ok_or(BodyError::NotInThunk)?;
        if !self.unread.is_empty() {
            return Ok(Some(mem::take(&mut self.unread)));
        }
        self.fix_cap(exchange.open_inbox())?;
        pull(self.req, exchange)
    }

    /// Waits for all the rest of the body, under a cap of `max_bytes`.
    ///
    /// # Errors
    ///
    /// See [`BodyError`]. After a deadline, what had arrived is still there for the next pull.
    pub fn read_whole(self, max_bytes: u64) -> Result<Bytes, BodyError> {
        let mut body = self.with_cap(max_bytes);
        let mut whole = Gathered::default();
        loop {
            match body.next_piece() {
                Ok(Some(piece)) => whole.push(piece),
                Ok(None) => return Ok(whole.into()),
                Err(error) => {
                    if error == BodyError::Wait(WaitError::DeadlinePassed) {
                        body.unread = whole.into();
                    }
                    return Err(error);
                }
            }
        }
    }

    fn fix_cap(&self, inbox: &Inbox) -> Result<(), BodyError> {
        let server_limit = self.req.link.shared().limits.max_body_bytes;
        match (inbox.cap.get(), self.cap.map(|cap| cap.min(server_limit))) {
            (None, wanted) => inbox.cap.set(Some(wanted.unwrap_or(server_limit))),
            (Some(fixed), Some(wanted)) if fixed != wanted => return Err(BodyError::CapChanged),
            (Some(_), _) => {}
        }
        Ok(())
    }
}

/// Waits for the next piece.
pub(crate) fn pull(req: &Request<'_>, exchange: &Exchange) -> Result<Option<Bytes>, BodyError> {
    loop {
        if let Poll::Ready(piece) = poll_piece(req, exchange) {
            return piece;
        }
        let parked = exchange.park_for_driver("body");
        exchange.open_inbox().wanted.set(false);
        // The driver has to hear that nobody is waiting any more, to stop the stall clock.
        parked
            .inspect_err(|_| exchange.link.wake())
            .map_err(BodyError::Wait)?;
    }
}

/// Takes the next piece if it is at hand, and otherwise asks the driver for it.
pub(crate) fn poll_piece(
    req: &Request<'_>,
    exchange: &Exchange,
) -> Poll<Result<Option<Bytes>, BodyError>> {
    let length = req.body_length();
    if length == Some(0) {
        return Poll::Ready(Ok(None));
    }
    let inbox = exchange.open_inbox();
    let cap = req
        .state
        .body_limit
        .get()
        .min(inbox.cap.get().unwrap_or(u64::MAX));
    if length.is_some_and(|length| length > cap) {
        inbox.refuse(Refusal::BodyTooLarge);
    } else if !inbox.asked.replace(true) && req.expects_continue() {
        exchange.link.wake();
    }
    let taken = inbox.take(cap);
    inbox.wanted.set(taken.is_pending());
    taken.map(|taken| match taken {
        Ok(piece) => Ok(Some(piece)),
        Err(End::Complete) => Ok(None),
        Err(End::Failed(refusal)) => Err(BodyError::BodyFailed(refusal)),
        Err(End::ClientClosed) => Err(BodyError::Wait(exchange.client_closed())),
    })
}

impl BufRead for RequestBody<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.unread = self.next_piece()?.unwrap_or_default();
        }
        Ok(&self.unread)
    }

    fn consume(&mut self, amount: usize) {
        self.unread.advance(amount);
    }
}

impl Read for RequestBody<'_> {
    #[inline]
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, buf)
    }
}

/// `Read` in terms of `BufRead`.
#[inline]
pub(crate) fn read_buffered(source: &mut impl BufRead, buf: &mut [u8]) -> io::Result<usize> {
    if buf.is_empty() {
        return Ok(0);
    }
    let length = source.fill_buf()?.read(buf)?;
    source.consume(length);
    Ok(length)
}

/// What was pulled and not read goes back, for the next `req.body()`.
impl Drop for RequestBody<'_> {
    fn drop(&mut self) {
        if let Some(exchange) = self.req.exchange.filter(|_| !self.unread.is_empty()) {
            exchange.open_inbox().put_back(mem::take(&mut self.unread));
        }
    }
}

impl fmt::Debug for RequestBody<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestBody")
            .field("cap", &self.cap)
            .finish_non_exhaustive()
    }
}

/// Pieces being joined. A body that came in one piece is not copied.
#[derive(Default)]
pub(crate) struct Gathered {
    only: Bytes,
    joined: Vec<u8>,
}

impl Gathered {
    pub(crate) fn push(&mut self, piece: Bytes) {
        if self.only.is_empty() && self.joined.is_empty() {
            self.only = piece;
        } else {
            self.joined.extend_from_slice(&mem::take(&mut self.only));
            self.joined.extend_from_slice(&piece);
        }
    }
}

impl From<Gathered> for Bytes {
    fn from(gathered: Gathered) -> Self {
        if gathered.joined.is_empty() {
            gathered.only
        } else {
            gathered.joined.into()
        }
    }
}

impl fmt::Display for BodyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BodyFailed(refusal) => {
                write!(f, "the request's body failed ({})", refusal.name())
            }
            Self::Wait(error) => error.fmt(f),
            Self::CapChanged => f.write_str("an earlier pull fixed another cap on the body"),
            Self::NotInThunk => {
                f.write_str("only a thunk can pull the body: wrap the handler in `waits(..)`")
            }
        }
    }
}

impl StdError for BodyError {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self {
            Self::BodyFailed(refusal) => Some(refusal),
            Self::Wait(error) => Some(error),
            Self::CapChanged | Self::NotInThunk => None,
        }
    }
}

impl From<BodyError> for io::Error {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Wait(error) => error.into(),
            BodyError::BodyFailed(_) => carry(io::ErrorKind::InvalidData, error),
            BodyError::CapChanged | BodyError::NotInThunk => carry(io::ErrorKind::Other, error),
        }
    }
}
