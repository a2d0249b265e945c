//! Answers that are worked out on a coroutine.

use std::mem;
use std::rc::Rc;

use bide_rt::WaitError;
use bide_rt::embed::{can_wait, on_packed_stack};

use super::hold::Hold;
use super::packed::Packed;
use super::{Callback, Later, Map, Repr, Work};
use crate::exchange::Exchange;
use crate::{Answer, Error, IntoAnswer, Request, Response};

pub(crate) struct Thunk {
    pub(crate) code: Callback,
    pub(crate) packed: Option<Packed>,
}

impl Thunk {
    pub(crate) fn answer<R: IntoAnswer>(
        code: impl FnOnce(&Request<'_>) -> R + 'static,
        packed: Option<Packed>,
    ) -> Answer {
        let code: Callback = Box::new(|req| code(req).into_answer());
        Answer::later(Work::Thunk(Self { code, packed }))
    }
}

/// Answers by running `thunk` on a coroutine, where it can wait in straight-line code.
///
/// **A `MutexGuard` or a `RefCell` borrow stays held across a wait**, while other handlers run on
/// the same thread. The next one to want it freezes the loop or panics. Drop it before waiting.
///
/// The thunk may return any answer. Past the [waiter cap](crate::Server::max_waiters) it is not
/// run, and the response is a 503.
///
/// ```
/// use std::time::Duration;
/// use bide_http::{Response, awaiting, handler, sleep};
///
/// let app = handler(|_req| {
///     awaiting(|req| {
///         sleep(Duration::from_millis(10))?;
///         Ok(Response::text(req.path()))
///     })
/// });
/// ```
pub fn awaiting<R: IntoAnswer>(thunk: impl FnOnce(&Request<'_>) -> R + 'static) -> Answer {
    Thunk::answer(thunk, None)
}

/// A handler that answers every request by [`awaiting`] a call of `thunk`.
///
/// ```
/// use bide_http::{Response, waits};
///
/// let echo = waits(|req| Ok(Response::bytes(req.body().read_whole(64 * 1024)?)));
/// ```
pub fn waits<R: IntoAnswer>(
    thunk: impl Fn(&Request<'_>) -> R + 'static,
) -> impl Fn(&Request<'_>) -> Answer + Clone + 'static {
    let thunk = Rc::new(thunk);
    move |_| {
        let thunk = thunk.clone();
        awaiting(move |req| thunk(req).into_answer())
    }
}

impl Answer {
    /// Waits, on this coroutine, until the answer has become a response.
    ///
    /// Thunks and consumers run right here, inside the caller's deadlines. An error comes back as
    /// the response that it earns, with [`Response::error`] set; so does a client that has left,
    /// and returning that response sends nothing. Where code cannot wait, and on a packed stack,
    /// an answer that is not ready settles as a 500.
    pub fn settle(mut self, req: &Request<'_>) -> Response {
        loop {
            let later = match self.0 {
                Repr::Ready(mut response) => {
                    response.report(req);
                    return response;
                }
                Repr::Later(later) => later,
            };
            self = match req.exchange {
                Some(_) if on_packed_stack() => later.fail(
                    Error::other("a packed thunk must return its answer, not settle it"),
                    req,
                ),
                Some(exchange) if can_wait() => {
                    let was_in_thunk = exchange.in_thunk.get();
                    let answer = Step::new(*later, exchange).perform(req, exchange);
                    exchange.in_thunk.set(was_in_thunk);
                    answer
                }
                _ => later.fail(WaitError::CannotWait.into(), req),
            };
        }
    }
}

/// The whole life of a request's coroutine: takes the answer that the driver left, works on it for
/// as long as this stack is the right place, and leaves what came of it.
///
/// This frame lies under every wait, and a packed wait pays for each byte of it. So all that does
/// not wait is kept out of line.
#[inline]
pub(crate) fn run_coroutine(exchange: &Rc<Exchange>) {
    let view = exchange.view();
    let req = view.request();
    let mut first = true;
    while let Some(step) = next_step(mem::take(&mut first), &req, exchange) {
        exchange.answer.set(Some(step.perform(&req, exchange)));
    }
}

/// Takes up the exchange's answer if it belongs on this coroutine, or else leaves it to the driver.
#[inline(never)]
fn next_step(first: bool, req: &Request<'_>, exchange: &Rc<Exchange>) -> Option<Step> {
    let mut answer = exchange.answer.take()?;
    // Only code that opted in may park on a packed stack.
    let belongs = first || (answer.needs_stack() && !answer.is_packed() && !on_packed_stack());
    match answer.0 {
        Repr::Later(later) if belongs => return Some(Step::new(*later, exchange)),
        Repr::Later(_) => {}
        // The connection may be gone, and with it the driver's chance to do this.
        Repr::Ready(ref mut response) => response.report(req),
    }
    exchange.answer.set(Some(answer));
    exchange.in_thunk.set(false);
    exchange.on_coroutine.set(false);
    exchange.link.wake();
    None
}

impl Answer {
    /// Whether the answer's next step has to run on a coroutine.
    pub(crate) fn needs_stack(&self) -> bool {
        let Repr::Later(later) = &self.0 else {
            return false;
        };
        match &later.work {
            Work::Thunk(_) => true,
            Work::Consume(consumer) => consumer.may_wait,
            Work::Hold(_) | Work::Plain(_) => false,
        }
    }
}

/// A piece of work as a coroutine does it. Every kind becomes a thunk, so that the frame under a
/// wait holds only this.
struct Step {
    code: Callback,
    map: Option<Map>,
}

impl Step {
    #[inline(never)]
    fn new(Later { work, map }: Later, exchange: &Rc<Exchange>) -> Self {
        exchange.in_thunk.set(matches!(work, Work::Thunk(_)));
        let code: Callback = match work {
            Work::Thunk(thunk) => thunk.code,
            Work::Consume(consumer) => {
                let exchange = exchange.clone();
                Box::new(move |req| consumer.run_waiting(req, &exchange))
            }
            Work::Hold(keep) => {
                let exchange = exchange.clone();
                Box::new(move |req| Hold::see_through(keep, req, &exchange))
            }
            Work::Plain(code) => Box::new(|req| Answer::plainly(|| code(req))),
        };
        Self { code, map }
    }

    /// Gives the answer that comes of the work.
    #[inline(always)]
    fn perform(self, req: &Request<'_>, exchange: &Exchange) -> Answer {
        // This catches the panics of destructors too. One that ended the coroutine would leave the
        // request without an answer for good.
        let answer = Answer::catching(|| (self.code)(req));
        let answer = if exchange.in_thunk.get() {
            answer.allow_waits()
        } else {
            answer
        };
        answer.inherit(req, self.map)
    }
}
