//! Answers that come from a callback on the request's body.

use std::mem;
use std::rc::Rc;
use std::task::Poll;

use bide_rt::embed::without_waits;
use bytes::Bytes;

use super::Work;
use crate::exchange::Exchange;
use crate::request::body::{Gathered, poll_piece, pull};
use crate::{Answer, BodyError, Error, Event, IntoAnswer, Request};

pub(crate) const DEFAULT_WHOLE_CAP: u64 = 1 << 20;

type OnPiece = dyn FnMut(&Request<'_>, Option<Bytes>) -> Option<Answer>;

pub(crate) struct Consumer {
    on_piece: Box<OnPiece>,
    cap: u64,
    /// A failure of the body counts as its end.
    forgiving: bool,
    pub(crate) may_wait: bool,
}

/// Answers by passing the body to `on_piece` as it arrives: `Some` for each piece, then `None`.
///
/// The callback returns `Ok(None)` to go on and `Ok(Some(answer))` to answer, which it must do at
/// the end and may do sooner. It costs no coroutine, and so cannot wait, unless a thunk returned
/// it. The body is capped by [`Request::limit_body`] and the server's limit; a body that fails is
/// answered with its status, and the callback is dropped without having seen an end.
///
/// ```
/// use bide_http::{Response, consume, handler};
///
/// let count = handler(|_req| {
///     let mut length = 0;
///     consume(move |_req, piece| {
///         let Some(piece) = piece else { return Ok(Some(Response::text(length.to_string()))) };
///         length += piece.len();
///         Ok(None)
///     })
/// });
/// ```
pub fn consume<R: IntoAnswer>(
    mut on_piece: impl FnMut(&Request<'_>, Option<Bytes>) -> Result<Option<R>, Error> + 'static,
) -> Answer {
    Consumer::answer(u64::MAX, move |req, piece| {
        on_piece(req, piece)
            .transpose()
            .map(IntoAnswer::into_answer)
    })
}

/// Answers by passing the whole body, of at most 1 MiB, to `on_body`. A larger one is a 413.
///
/// ```
/// use bide_http::{Response, consume_whole, handler};
///
/// let echo = handler(|_req| consume_whole(|_req, body| Response::bytes(body)));
/// ```
pub fn consume_whole<R: IntoAnswer>(
    on_body: impl FnOnce(&Request<'_>, Bytes) -> R + 'static,
) -> Answer {
    consume_up_to(DEFAULT_WHOLE_CAP, on_body)
}

/// [`consume_whole`] with a cap of `max_bytes`, or the server's limit if that is lower.
pub fn consume_up_to<R: IntoAnswer>(
    max_bytes: u64,
    on_body: impl FnOnce(&Request<'_>, Bytes) -> R + 'static,
) -> Answer {
    let mut on_body = Some(on_body);
    let mut body = Gathered::default();
    Consumer::answer(max_bytes, move |req, piece| match piece {
        Some(piece) => {
            body.push(piece);
            None
        }
        None => on_body
            .take()
            .map(|on_body| on_body(req, mem::take(&mut body).into()).into_answer()),
    })
}

/// Throws the body away, so that the connection can be kept, and then answers with `then`.
///
/// If the body fails, or is larger than `max_bytes`, `then` is called at once and the connection
/// closes after its response.
///
/// ```
/// use bide_http::{Response, StatusCode, discard_body, handler};
///
/// let gone = handler(|_req| discard_body(64 * 1024, |_req| Response::new(StatusCode::GONE)));
/// ```
pub fn discard_body<R: IntoAnswer>(
    max_bytes: u64,
    then: impl FnOnce(&Request<'_>) -> R + 'static,
) -> Answer {
    let mut then = Some(then);
    let consumer = Consumer::new(max_bytes, move |req, piece| {
        then.take_if(|_| piece.is_none())
            .map(|then| then(req).into_answer())
    });
    Answer::later(Work::Consume(Consumer {
        forgiving: true,
        ..consumer
    }))
}

impl Consumer {
    fn new(
        cap: u64,
        on_piece: impl FnMut(&Request<'_>, Option<Bytes>) -> Option<Answer> + 'static,
    ) -> Self {
        Self {
            on_piece: Box::new(on_piece),
            cap,
            forgiving: false,
            may_wait: false,
        }
    }

    fn answer(
        cap: u64,
        on_piece: impl FnMut(&Request<'_>, Option<Bytes>) -> Option<Answer> + 'static,
    ) -> Answer {
        Answer::later(Work::Consume(Self::new(cap, on_piece)))
    }

    /// Feeds the callback what has arrived, on the loop.
    pub(crate) fn poll(&mut self, req: &Request<'_>, exchange: &Exchange) -> Poll<Answer> {
        req.limit_body(self.cap);
        while let Poll::Ready(piece) = poll_piece(req, exchange) {
            if let Some(answer) = self.feed(req, piece) {
                return Poll::Ready(answer);
            }
        }
        Poll::Pending
    }

    /// Feeds the callback the whole body, on a coroutine.
    pub(crate) fn run_waiting(mut self, req: &Request<'_>, exchange: &Rc<Exchange>) -> Answer {
        req.limit_body(self.cap);
        loop {
            if let Some(answer) = self.feed(req, pull(req, exchange)) {
                return answer;
            }
        }
    }

    fn feed(
        &mut self,
        req: &Request<'_>,
        piece: Result<Option<Bytes>, BodyError>,
    ) -> Option<Answer> {
        let piece = match piece {
            Ok(piece) => piece,
            Err(_) if self.forgiving => None,
            Err(error) => {
                // The callback never learns of this, so it is the server that refuses.
                if let BodyError::BodyFailed(refusal) = error {
                    req.emit(&Event::RequestRefused {
                        refusal,
                        peer: req.peer_addr(),
                    });
                }
                return Some(Error::from(error).into_answer());
            }
        };
        let ended = piece.is_none();
        let call = || Error::catch(|| (self.on_piece)(req, piece));
        let outcome = if self.may_wait {
            call()
        } else {
            without_waits(call)
        };
        let answer = match outcome {
            Ok(None) if ended => {
                Error::other("the consumer gave no answer at the body's end").into_answer()
            }
            Ok(answer) => answer?,
            Err(panic) => panic.into_answer(),
        };
        Some(if self.may_wait {
            answer.allow_waits()
        } else {
            answer
        })
    }
}
