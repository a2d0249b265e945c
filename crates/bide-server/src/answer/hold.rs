//! Answers that come later from a responder, with no coroutine in between.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use bide_proto::Millis;
use bide_rt::embed::{Owner, without_waits};
use bide_rt::{WaitError, with_deadline};

use super::Work;
use super::holds::Ticket;
use crate::exchange::Exchange;
use crate::link::{Presence, Shared};
use crate::{Answer, Error, Event, IntoAnswer, Request};

/// The slot of a request that has no responder.
pub(crate) const NOT_HELD: u32 = u32::MAX;

pub(crate) type Registration = Box<dyn FnOnce(&Request<'_>, Responder)>;

/// Holds the request with no coroutine: `keep` is given a [`Responder`] to answer with later.
///
/// This is the cheapest way to keep a client waiting.
///
/// ```
/// use bide_http::{HoldList, Response, forever, handler, hold};
///
/// let held = forever(HoldList::new());
/// let app = handler(move |req| {
///     if req.path() == "/release" {
///         held.respond_all(|| Response::text("go"));
///         return Response::text("released").into();
///     }
///     hold(move |_req, responder| held.push(responder))
/// });
/// ```
pub fn hold(keep: impl FnOnce(&Request<'_>, Responder) + 'static) -> Answer {
    Answer::later(Work::Hold(Box::new(keep)))
}

/// The one chance to answer a [held](hold) request. Dropped unused, it answers with a 500.
///
/// The hold also ends when the client closes, a deadline passes (504) or a drain runs out (503).
/// The server then frees the request, and using the responder only logs `late-resume hold`.
#[must_use = "a responder that is dropped answers with a 500"]
pub struct Responder {
    shared: Rc<Shared>,
    ticket: Ticket,
}

impl Responder {
    /// Answers the request. The answer is taken up after the caller has returned to the loop.
    pub fn respond(self, answer: impl IntoAnswer) {
        match self.exchange() {
            Some(exchange) => deliver(&exchange, answer.into_answer()),
            None => self
                .shared
                .observer
                .emit(&Event::LateResume { wait: "hold" }),
        }
    }

    /// Answers with what `code` returns, when it is run as a plain handler on the held request.
    pub fn respond_with<R: IntoAnswer>(self, code: impl FnOnce(&Request<'_>) -> R + 'static) {
        self.respond(Answer::later(Work::Plain(Box::new(|req| {
            code(req).into_answer()
        }))));
    }

    /// Whether the request is still held. A [`HoldList`](crate::HoldList) asks this itself.
    #[must_use]
    pub fn is_waiting(&self) -> bool {
        self.exchange().is_some()
    }

    /// Answers with a 504 unless the request is answered within `timeout` from now.
    pub fn set_deadline(&self, timeout: Duration) {
        if let Some(exchange) = self.exchange() {
            exchange
                .hold_deadline
                .set(self.shared.runtime.after(timeout));
            rouse(&exchange);
        }
    }

    /// Has `told` called if the client closes while the request is held, in place of any earlier
    /// callback. A request is told once, so it is not called if a thunk has caught the close.
    ///
    /// The connection is closed when `told` returns, unless it responds, which reaches a client
    /// that only shut its sending side.
    pub fn on_client_closed(&self, told: impl FnOnce() + 'static) {
        if let Some(exchange) = self.exchange() {
            let (values, told) = (&exchange.state.values, Some(Box::new(told) as _));
            match values.newest::<OnClientClosed>() {
                Some(earlier) => earlier.0.set(told),
                None => values.push(OnClientClosed(Cell::new(told))),
            }
        }
    }

    fn exchange(&self) -> Option<Rc<Exchange>> {
        self.shared.holds.get(self.ticket)
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if let Some(exchange) = self.exchange() {
            // Letting go of a client who has left is tidying up, and no failure.
            let error = match exchange.link.presence.get() {
                Presence::Open => Error::other("the responder was dropped without an answer"),
                _ => WaitError::ClientClosed.into(),
            };
            deliver(&exchange, error.into_answer());
        }
    }
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder")
            .field("waiting", &self.is_waiting())
            .finish()
    }
}

fn deliver(exchange: &Exchange, answer: Answer) {
    Hold(exchange).disown_responder();
    exchange.answer.set(Some(answer));
    rouse(exchange);
}

/// Wakes whichever is minding the hold: a coroutine that is settling it, or the driver.
fn rouse(exchange: &Exchange) {
    exchange.unpark();
    exchange.link.wake();
}

/// Attached to the request by the few responders that want it, so that no other request pays for it.
struct OnClientClosed(Cell<Option<Box<dyn FnOnce()>>>);

/// The server's side of a hold.
pub(crate) struct Hold<'a>(pub(crate) &'a Exchange);

impl<'a> Hold<'a> {
    pub(crate) fn begin(keep: Registration, req: &Request<'_>, exchange: &'a Rc<Exchange>) -> Self {
        let shared = exchange.link.endpoint.shared.clone();
        let ticket = shared.holds.insert(exchange, shared.runtime.now());
        exchange.hold_slot.set(ticket.slot);
        let responder = Responder { shared, ticket };
        if let Err(panic) = without_waits(|| Error::catch(|| keep(req, responder))) {
            deliver(exchange, panic.into_answer());
        }
        Self(exchange)
    }

    pub(crate) fn deadline(&self) -> Millis {
        self.0.hold_deadline.get()
    }

    /// Ends the hold if the responder has answered.
    pub(crate) fn poll(&self) -> Poll<Answer> {
        self.0
            .answer
            .take()
            .map_or(Poll::Pending, |answer| Poll::Ready(self.end(answer)))
    }

    /// Ends the hold as `error` ends a wait.
    pub(crate) fn interrupt(&self, error: WaitError) -> Answer {
        let mut answer = self.0.answer.take();
        if answer.is_none()
            && error == WaitError::ClientClosed
            && let Some(told) = self.take_on_client_closed()
        {
            answer = match without_waits(|| Error::catch(told)) {
                Ok(()) => self.0.answer.take(),
                Err(panic) => Some(panic.into_answer()),
            };
        }
        self.end(answer.unwrap_or_else(|| Error::from(error).into_answer()))
    }

    /// Ends the hold because the connection has closed, which a thunk may have been told already.
    pub(crate) fn hang_up(&self) {
        if !self.0.take_close_notice() {
            self.take_on_client_closed();
        }
        drop(self.interrupt(WaitError::ClientClosed));
    }

    /// Sees the hold through on a coroutine.
    pub(crate) fn see_through(
        keep: Registration,
        req: &Request<'_>,
        exchange: &'a Rc<Exchange>,
    ) -> Answer {
        let hold = Self::begin(keep, req, exchange);
        loop {
            if let Poll::Ready(answer) = hold.poll() {
                return answer;
            }
            let now = exchange.link.shared().runtime.now();
            let remaining = Duration::from_millis(hold.deadline().saturating_sub(now));
            if let Err(error) = with_deadline(remaining, || exchange.park("hold")) {
                return hold.interrupt(error);
            }
        }
    }

    fn end(&self, answer: Answer) -> Answer {
        self.disown_responder();
        self.0.hold_deadline.set(Millis::MAX);
        self.take_on_client_closed();
        answer
    }

    pub(crate) fn disown_responder(&self) {
        let slot = self.0.hold_slot.replace(NOT_HELD);
        if slot != NOT_HELD {
            self.0.link.shared().holds.remove(slot);
        }
    }

    fn take_on_client_closed(&self) -> Option<Box<dyn FnOnce()>> {
        self.0.state.values.newest::<OnClientClosed>()?.0.take()
    }
}
