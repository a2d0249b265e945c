//! Answers that come later from a responder, with no coroutine in between.

use std::cell::Cell;
use std::fmt;
use std::rc::{Rc, Weak};
use std::task::Poll;
use std::time::Duration;

use bide_proto::Millis;
use bide_rt::embed::{Owner, without_waits};
use bide_rt::{WaitError, with_deadline};

use super::Work;
use crate::exchange::Exchange;
use crate::link::{Presence, Shared};
use crate::{Answer, Error, Event, IntoAnswer, Request};

pub(crate) type Registration = Box<dyn FnOnce(&Request<'_>, Responder)>;

/// Holds the request with no coroutine: `keep` is given a [`Responder`] to answer with later.
///
/// This is the cheapest way to keep a client waiting.
///
/// ```
/// use std::{cell::RefCell, rc::Rc};
/// use bide_http::{Responder, Response, handler, hold};
///
/// let held = Rc::new(RefCell::new(Vec::<Responder>::new()));
/// let app = handler(move |req| {
///     if req.path() == "/release" {
///         held.take().into_iter().for_each(|one| one.respond(Response::text("go")));
///         return Response::text("released").into();
///     }
///     let held = held.clone();
///     hold(move |_req, responder| held.borrow_mut().push(responder))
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
    exchange: Weak<Exchange>,
    shared: Rc<Shared>,
    round: u32,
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

    /// Whether the request is still held. A list of responders can be pruned by it.
    #[must_use]
    pub fn is_waiting(&self) -> bool {
        self.exchange().is_some()
    }

    /// Answers with a 504 unless the request is answered within `timeout` from now.
    pub fn set_deadline(&self, timeout: Duration) {
        if let Some(exchange) = self.exchange() {
            exchange
                .hold
                .deadline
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
            exchange.hold.on_client_closed.set(Some(Box::new(told)));
        }
    }

    fn exchange(&self) -> Option<Rc<Exchange>> {
        self.exchange
            .upgrade()
            .filter(|exchange| exchange.hold.round.get() == self.round)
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
    exchange.hold.disown_responder();
    exchange.answer.set(Some(answer));
    rouse(exchange);
}

/// Wakes whichever is minding the hold: a coroutine that is settling it, or the driver.
fn rouse(exchange: &Exchange) {
    exchange.unpark();
    exchange.link.wake();
}

/// What a responder can set. It lives in the exchange, which saves a hold an allocation.
pub(crate) struct HoldState {
    deadline: Cell<Millis>,
    on_client_closed: Cell<Option<Box<dyn FnOnce()>>>,
    /// Tells the current responder from those of the request's earlier holds.
    round: Cell<u32>,
}

impl HoldState {
    fn disown_responder(&self) {
        self.round.set(self.round.get().wrapping_add(1));
    }
}

impl Default for HoldState {
    fn default() -> Self {
        Self {
            deadline: Cell::new(Millis::MAX),
            on_client_closed: Cell::new(None),
            round: Cell::new(0),
        }
    }
}

/// The server's side of a hold.
pub(crate) struct Hold<'a>(pub(crate) &'a Exchange);

impl<'a> Hold<'a> {
    pub(crate) fn begin(keep: Registration, req: &Request<'_>, exchange: &'a Rc<Exchange>) -> Self {
        let responder = Responder {
            exchange: Rc::downgrade(exchange),
            shared: exchange.link.endpoint.shared.clone(),
            round: exchange.hold.round.get(),
        };
        if let Err(panic) = without_waits(|| Error::catch(|| keep(req, responder))) {
            deliver(exchange, panic.into_answer());
        }
        Self(exchange)
    }

    pub(crate) fn deadline(&self) -> Millis {
        self.0.hold.deadline.get()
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
            && let Some(told) = self.0.hold.on_client_closed.take()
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
            self.0.hold.on_client_closed.take();
        }
        drop(self.interrupt(WaitError::ClientClosed));
    }

    /// Sees the hold through on a coroutine.
    pub(crate) fn wait(self) -> Answer {
        loop {
            if let Poll::Ready(answer) = self.poll() {
                return answer;
            }
            let now = self.0.link.shared().runtime.now();
            let remaining = Duration::from_millis(self.deadline().saturating_sub(now));
            if let Err(error) = with_deadline(remaining, || self.0.park("hold")) {
                return self.interrupt(error);
            }
        }
    }

    fn end(&self, answer: Answer) -> Answer {
        let hold = &self.0.hold;
        hold.disown_responder();
        hold.deadline.set(Millis::MAX);
        hold.on_client_closed.take();
        answer
    }
}
