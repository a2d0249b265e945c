//! One connection's requests and responses, with no I/O: bytes in, bytes out, and what it needs next.
//!
//! A plain request is handled and answered without leaving [`Dialogue::next_request`]. Any other
//! becomes the connection's `current` request, and goes through the stages of
//! [`answering`](super::answering) and [`sending`](super::sending).

use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

use bide_proto::{
    Connection as Machine, Date, Event as Received, Framing, Head, Millis, Refusal, ResponseHead,
};
use memchr::memmem;

use super::allowance::Allowance;
use super::answering::Stage;
use super::heap;
use super::output::{COPY_BELOW, Output};
use crate::answer::Repr;
use crate::exchange::Exchange;
use crate::link::{Link, Phase, Shared};
use crate::request::State;
use crate::request::done::Hooks;
use crate::request::inbox::End;
use crate::response::body::Content;
use crate::{Answer, BodySegment, Error, Event, Handler, Outcome, Request, Response};

pub(super) struct Dialogue {
    pub(super) machine: Machine,
    pub(super) link: Rc<Link>,
    pub(super) current: Option<(Rc<Exchange>, Stage)>,
}

/// What a dialogue has to work with during a turn.
pub(super) struct Turn<'a> {
    pub(super) shared: &'a Shared,
    pub(super) handler: &'a dyn Handler,
    pub(super) date: &'a Date,
    pub(super) now: Millis,
    pub(super) output: &'a mut Output,
    pub(super) supply: Supply,
    pub(super) writable: bool,
    pub(super) calls: Allowance,
}

/// What a read would give.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Supply {
    Dry,
    Readable,
    Ended,
}

/// What a dialogue needs before it can go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Input,
    /// All its output written.
    Flush,
    AnotherTurn,
    /// Nothing of the connection: a coroutine, a responder or a deadline will wake it.
    Nothing,
    /// An end that no client can take for that of a body.
    Reset(Outcome),
}

impl Turn<'_> {
    /// Takes leave to call the program's code once more, for more output.
    #[inline]
    pub(super) fn admit_call(&mut self) -> ControlFlow<Need> {
        if !self.writable || !self.output.has_room() {
            return Break(Need::Flush);
        }
        if !self.calls.take(&self.shared.runtime) {
            return Break(Need::AnotherTurn);
        }
        Continue(())
    }
}

impl Dialogue {
    pub(super) fn new(link: Rc<Link>) -> Self {
        Self {
            machine: Machine::new(link.shared().runtime.now()),
            link,
            current: None,
        }
    }

    /// Goes as far as it can, and moves `input` past what it consumes.
    #[inline]
    pub(super) fn step(&mut self, input: &mut &[u8], turn: &mut Turn<'_>) -> Need {
        loop {
            let flow = match self.current.take() {
                None => self.next_request(input, turn),
                Some((exchange, stage)) => self.resume(exchange, stage, input, turn),
            };
            if let Break(need) = flow {
                return need;
            }
        }
    }

    #[inline]
    fn next_request(&mut self, input: &mut &[u8], turn: &mut Turn<'_>) -> ControlFlow<Need> {
        if self.machine.is_closing() {
            return Break(Need::Nothing);
        }
        if !input.is_empty() || !turn.writable {
            turn.admit_call()?;
        }
        // What the poll found may have been a blank line, with the request sent later.
        let announced =
            (input.first()).is_some_and(|&byte| self.link.announced.take() && byte != b'\r');
        // The head is used where the parser left it: copying it so soon stalls the processor.
        let received = self.machine.receive(input, turn.now, &turn.shared.limits);
        if let Ok((consumed, _)) = received {
            *input = &input[consumed..];
        }
        match received {
            Ok((_, Received::Head(ref head))) => self.dispatch(head, announced, input, turn),
            Ok(_) if turn.supply == Supply::Ended => self.machine.close(),
            Ok(_) => return Break(Need::Input),
            Err(refusal) => self.refuse(refusal, turn),
        }
        Continue(())
    }

    #[inline]
    fn dispatch(
        &mut self,
        head: &Head<'_>,
        announced: bool,
        input: &mut &[u8],
        turn: &mut Turn<'_>,
    ) {
        turn.shared.gauges.requests.add(1);
        let state = State::new();
        let req = Request {
            head,
            link: &self.link,
            state: &state,
            exchange: None,
            announced,
        };
        let answer = match Answer::catching(|| turn.handler.handle(&req)).0 {
            Repr::Ready(mut response) => {
                response.report(&req);
                if response.is_whole()
                    && (self.skip_body(input, turn) || turn.supply != Supply::Readable)
                {
                    return self.send_whole(response, state.hooks.take(), input, turn);
                }
                response.into()
            }
            later => Answer(later),
        };
        let exchange = Exchange::new(head, self.link.clone(), state, answer);
        self.current = Some((exchange, Stage::FRESH));
    }

    #[inline]
    fn receive<'b>(
        &mut self,
        input: &mut &'b [u8],
        turn: &Turn<'_>,
    ) -> Result<Received<'b>, Refusal> {
        let (consumed, event) = self.machine.receive(input, turn.now, &turn.shared.limits)?;
        *input = &input[consumed..];
        Ok(event)
    }

    /// Discards as much of the request's body as is here. True if no more of it is to come.
    #[inline]
    pub(super) fn skip_body(&mut self, input: &mut &[u8], turn: &Turn<'_>) -> bool {
        while self.machine.is_receiving_body() {
            if let Ok(Received::NeedMore) = self.receive(input, turn) {
                return false;
            }
        }
        true
    }

    /// Moves all the data that is here into a dry inbox, as one piece however it was chunked.
    /// `at_eof` is what the end of the input means.
    pub(super) fn feed(
        &mut self,
        exchange: &Exchange,
        at_eof: End,
        input: &mut &[u8],
        turn: &Turn<'_>,
    ) {
        let inbox = exchange.open_inbox();
        if !inbox.is_dry() {
            return;
        }
        let mut piece = Vec::new();
        loop {
            match self.receive(input, turn) {
                Ok(Received::Data(data)) => {
                    piece.extend_from_slice(data);
                    continue;
                }
                Ok(Received::End(trailers)) => inbox.complete(trailers),
                Ok(_) if turn.supply == Supply::Ended => inbox.finish(at_eof),
                Ok(_) => {}
                Err(refusal) => inbox.finish(End::Failed(refusal)),
            }
            break;
        }
        heap::note_piece(piece.len());
        turn.shared.fed.update(|fed| fed + piece.len());
        inbox.put(piece.into());
        if !inbox.is_dry() && inbox.wanted.replace(false) {
            exchange.unpark();
        }
    }

    /// Answers a head that broke a rule, or fails the current request's body.
    #[cold]
    pub(super) fn refuse(&mut self, refusal: Refusal, turn: &mut Turn<'_>) {
        if let Some((exchange, _)) = &self.current {
            exchange.open_inbox().finish(End::Failed(refusal));
            return exchange.unpark();
        }
        self.link.shared().observer.emit(&Event::RequestRefused {
            refusal,
            peer: self.link.peer(),
        });
        self.send_whole(Error::from(refusal).into(), Hooks::default(), &[], turn);
    }

    /// The head of `response`. `input` is what has been read beyond its request.
    #[inline]
    pub(super) fn head_of<'r>(
        turn: &Turn<'_>,
        response: &'r Response,
        length: Option<u64>,
        input: &[u8],
    ) -> ResponseHead<'r> {
        let draining = turn.shared.phase.get() != Phase::Serving;
        ResponseHead {
            status: response.0.status,
            fields: &response.0.fields,
            length,
            // A drain answers the requests that are here. It does not wait for one that has only
            // begun, since a client that pipelines may always have such a one.
            close: response.0.close || (draining && memmem::find(input, b"\r\n\r\n").is_none()),
            tunnel: false,
        }
    }

    /// Queues a response whose body is all at hand, in memory or in files.
    #[inline]
    pub(super) fn send_whole(
        &mut self,
        mut response: Response,
        hooks: Hooks,
        input: &[u8],
        turn: &mut Turn<'_>,
    ) {
        if response.is_abandoned() {
            self.machine.close();
            return hooks.run_unanswered(&self.link);
        }
        let sent = match response.body_bytes() {
            Some(body) if body.len() < COPY_BELOW => {
                let head = Self::head_of(turn, &response, None, input);
                self.machine
                    .send_whole(head, body, turn.date, turn.now, &mut turn.output.buffer)
                    as u64
            }
            _ => self.send_by_reference(&mut response, input, turn),
        };
        turn.output
            .mark(hooks, response.status(), sent, Outcome::Written);
        response.recycle();
    }

    fn send_by_reference(
        &mut self,
        response: &mut Response,
        input: &[u8],
        turn: &mut Turn<'_>,
    ) -> u64 {
        let body = response.take_body();
        let head = Self::head_of(turn, response, body.length(), input);
        let output = &mut *turn.output;
        let length = match self.machine.send_head(head, turn.date, &mut output.buffer) {
            Framing::NoBody => 0,
            _ => body.length().unwrap_or(0),
        };
        if length > 0 {
            self.machine
                .begin_piece(length, &mut output.buffer)
                .expect("this length was declared");
            match body.0 {
                Content::Bytes(bytes) => output.push(BodySegment::Bytes(bytes)),
                Content::Segments(segments) => segments
                    .into_iter()
                    .for_each(|segment| output.push(segment)),
                _ => unreachable!("other bodies are streamed"),
            }
            self.machine.end_piece(&mut output.buffer);
        }
        self.machine
            .end_response(turn.now, &mut output.buffer)
            .expect("the whole body was queued");
        length
    }

    /// The next time at which something is due, or `Millis::MAX`.
    #[inline]
    pub(super) fn deadline(&self) -> Millis {
        let protocol = self
            .machine
            .deadline(&self.link.shared().limits)
            .unwrap_or(Millis::MAX);
        self.current.as_ref().map_or(protocol, |(exchange, stage)| {
            protocol.min(stage.deadline(exchange))
        })
    }

    /// Tells the current request that the connection has closed, and hands it over to be dropped.
    pub(super) fn hang_up(&mut self, output: &mut Output) -> Option<Rc<Exchange>> {
        let (exchange, stage) = self.current.take()?;
        if exchange.inbox().is_some() || self.machine.is_receiving_body() {
            exchange.open_inbox().finish(End::ClientClosed);
        }
        stage.hang_up(&exchange, output);
        Some(exchange)
    }
}
