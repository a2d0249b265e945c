//! A response whose body comes piece by piece, and the stream after an upgrade.

use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

use bide_proto::{Framing, LengthMismatch};
use bide_rt::embed::TaskId;
use bytes::Bytes;
use http::StatusCode;

use super::answering::{Next, Stage};
use super::dialogue::{Dialogue, Need, Supply, Turn};
use super::output::Output;
use crate::exchange::Exchange;
use crate::link::Presence;
use crate::request::inbox::End;
use crate::response::body::{Content, Producer};
use crate::response::outbox::{Outbox, Outlet};
use crate::{Body, BodySegment, Error, Outcome, Response};

pub(super) struct Sending {
    source: Source,
    status: StatusCode,
    framing: Framing,
    queued: u64,
    /// The end of a response of declared length, kept back until the source has ended well.
    /// Otherwise a source that then failed, or had more, would have looked complete.
    last_byte: Option<u8>,
}

enum Source {
    /// The response has no body after all.
    Nothing,
    Producer(Producer),
    Coroutine(Rc<Outbox>, TaskId),
}

impl Dialogue {
    /// Queues the response's head and starts its source. After an error nothing has been queued.
    pub(super) fn begin_sending(
        &mut self,
        exchange: &Rc<Exchange>,
        response: &mut Response,
        input: &[u8],
        turn: &mut Turn<'_>,
    ) -> Result<Box<Sending>, Error> {
        let body = response.take_body();
        let status = response.status();
        let mut head = Self::head_of(turn, response, body.length(), input);
        head.tunnel = matches!(body.0, Content::Upgrade(_));
        if head.tunnel && !(self.machine.can_tunnel(status) && was_offered(response, exchange)) {
            return Err(Error::new(
                StatusCode::BAD_REQUEST,
                "this resource needs an upgrade",
            ));
        }
        let (machine, queued) = (self.machine.clone(), turn.output.buffer.len());
        let framing = self
            .machine
            .send_head(head, turn.date, &mut turn.output.buffer);
        let source = Source::start(body, framing, exchange).inspect_err(|_| {
            self.machine = machine;
            turn.output.buffer.truncate(queued);
        })?;
        // Where the body is declared empty, the response ends with its head.
        let last_byte = turn
            .output
            .buffer
            .pop_if(|_| self.machine.unsent() == Some(0));
        Ok(Box::new(Sending {
            source,
            status,
            framing,
            queued: 0,
            last_byte,
        }))
    }

    pub(super) fn send_more(
        &mut self,
        exchange: &Rc<Exchange>,
        mut sending: Box<Sending>,
        input: &mut &[u8],
        turn: &mut Turn<'_>,
    ) -> Next {
        if sending.framing == Framing::Tunnel {
            self.feed(exchange, End::Complete, input, turn);
            // Read one piece ahead, or a coroutine that is kept busy would never find it ready.
            if exchange.open_inbox().is_dry() && turn.supply == Supply::Readable {
                return Next::Wait(Stage::Sending(sending), Need::Input);
            }
        }
        if self.link.presence.get() != Presence::Open {
            sending.source.interrupt(exchange);
        }
        let outcome = match self.queue_pieces(exchange, &mut sending, turn) {
            Break(need) => return Next::Wait(Stage::Sending(sending), need),
            Continue(outcome) => outcome,
        };
        if outcome != Outcome::Written {
            // Where the close itself ends the body, only a reset shows that it was cut short.
            if sending.framing == Framing::UntilClose {
                return Next::Wait(Stage::Sending(sending), Need::Reset(outcome));
            }
            self.machine.close();
        }
        sending.end(exchange, turn.output, outcome);
        Next::Done
    }

    /// Queues what the source has, until the dialogue needs something or the body is over.
    fn queue_pieces(
        &mut self,
        exchange: &Rc<Exchange>,
        sending: &mut Sending,
        turn: &mut Turn<'_>,
    ) -> ControlFlow<Need, Outcome> {
        let framed = loop {
            turn.admit_call()?;
            let framed = match sending.source.next(exchange, turn.output)? {
                Ok(Some(piece)) => self.queue_piece(sending, piece, turn.output),
                Ok(None) => break self.queue_end(sending, turn),
                Err(error) if error.status().is_none() => return Continue(Outcome::ClientClosed),
                Err(_) => return Continue(Outcome::Failed),
            };
            if framed.is_err() {
                break framed;
            }
        };
        Continue(framed.map_or_else(
            |mismatch| {
                exchange.report(&mismatch.into());
                Outcome::Failed
            },
            |()| Outcome::Written,
        ))
    }

    fn queue_piece(
        &mut self,
        sending: &mut Sending,
        mut piece: Bytes,
        output: &mut Output,
    ) -> Result<(), LengthMismatch> {
        let Some(&last_byte) = piece.last() else {
            return Ok(());
        };
        self.machine
            .begin_piece(piece.len() as u64, &mut output.buffer)?;
        sending.queued += piece.len() as u64;
        if self.machine.unsent() == Some(0) {
            sending.last_byte = Some(last_byte);
            piece.truncate(piece.len() - 1);
        }
        output.push(BodySegment::Bytes(piece));
        self.machine.end_piece(&mut output.buffer);
        Ok(())
    }

    fn queue_end(
        &mut self,
        sending: &mut Sending,
        turn: &mut Turn<'_>,
    ) -> Result<(), LengthMismatch> {
        turn.output.buffer.extend(sending.last_byte.take());
        self.machine.end_response(turn.now, &mut turn.output.buffer)
    }
}

/// A server may switch only to protocols that the client named (RFC 9110, section 7.8).
fn was_offered(response: &Response, exchange: &Rc<Exchange>) -> bool {
    let view = exchange.view();
    let offers = view.request().headers().list("upgrade");
    let is_offered = |protocol| {
        offers
            .clone()
            .any(|offer| offer.eq_ignore_ascii_case(protocol))
    };
    response.status() != StatusCode::SWITCHING_PROTOCOLS
        || response.headers().list("upgrade").all(is_offered)
}

impl Sending {
    /// Hands the request's hooks to the output, and stops a source that is still running.
    pub(super) fn end(self, exchange: &Exchange, output: &mut Output, outcome: Outcome) {
        let queued = self.queued.saturating_sub(self.last_byte.is_some().into());
        output.mark(exchange.state.hooks.take(), self.status, queued, outcome);
        if let Source::Coroutine(outbox, _) = &self.source {
            // For the coroutine, and for any task that it has given an upgraded stream to, a client
            // that will hear no more is one that has left.
            outbox.abandoned.set(true);
            if let Some(inbox) = exchange.inbox() {
                inbox.finish(End::ClientClosed);
            }
            exchange.unpark();
            if outcome != Outcome::Written {
                exchange
                    .link
                    .presence
                    .update(|presence| presence.max(Presence::HalfClosed));
                self.source.interrupt(exchange);
            }
        }
    }
}

impl Source {
    fn start(body: Body, framing: Framing, exchange: &Rc<Exchange>) -> Result<Self, Error> {
        match body.0 {
            _ if framing == Framing::NoBody => Ok(Self::Nothing),
            Content::Produced {
                next,
                may_wait: false,
                ..
            } => Ok(Self::Producer(next)),
            content => {
                if framing == Framing::Tunnel {
                    exchange.open_inbox().reopen();
                }
                let outbox = Rc::<Outbox>::default();
                let outlet = Outlet {
                    exchange: exchange.clone(),
                    outbox: outbox.clone(),
                };
                let runtime = &exchange.link.shared().runtime;
                let task = runtime.start(exchange.clone(), || outlet.run(Body(content)))?;
                Ok(Self::Coroutine(outbox, task))
            }
        }
    }

    /// The next piece or the end, or else what must happen first. Failures have been reported.
    fn next(
        &mut self,
        exchange: &Rc<Exchange>,
        output: &Output,
    ) -> ControlFlow<Need, Result<Option<Bytes>, Error>> {
        match self {
            Self::Nothing => Continue(Ok(None)),
            Self::Producer(next) => Continue(
                Error::catch(next)
                    .flatten()
                    .inspect_err(|error| exchange.report(error)),
            ),
            Self::Coroutine(outbox, _) => {
                if let Some(piece) = outbox.take() {
                    Continue(Ok(Some(piece)))
                } else if let Some(end) = outbox.end.take() {
                    Continue(end.map(|()| None))
                } else if !output.is_empty() {
                    Break(Need::Flush)
                } else {
                    if outbox.flushed() {
                        exchange.unpark();
                    }
                    Break(Need::Nothing)
                }
            }
        }
    }

    fn interrupt(&self, exchange: &Exchange) {
        if let Self::Coroutine(_, task) = self {
            exchange.link.shared().runtime.interrupt(*task);
        }
    }
}
