//! The rest of the chain, as a plain, a waiting and a holding layer each have it.

use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use super::Chain;
use crate::{Answer, IntoAnswer, Request, Responder, Response, awaiting, hold};

/// The layers and the handler that lie inside a [`Layer`](crate::Layer).
///
/// Dropping it unused answers the request without them. It can be used once, within the layer's
/// call:
///
/// ```
/// # let app = bide_http::Layered::new(bide_http::handler(|_| bide_http::Response::text("")));
/// app.wrap(|req, next| {
///     let answer = next.run(req);
///     answer
/// });
/// ```
///
/// A second use does not compile:
///
/// ```compile_fail,E0382
/// # let app = bide_http::Layered::new(bide_http::handler(|_| bide_http::Response::text("")));
/// app.wrap(|req, next| {
///     let answer = next.run(req);
///     next.run(req)
/// });
/// ```
///
/// To go on later, trade it with [`hold`](Self::hold) or [`awaiting`](Self::awaiting):
///
/// ```
/// # use std::{cell::RefCell, rc::Rc};
/// # let app = bide_http::Layered::new(bide_http::handler(|_| bide_http::Response::text("")));
/// let saved = Rc::new(RefCell::new(Vec::new()));
/// app.wrap(move |_req, next| {
///     let saved = saved.clone();
///     next.hold(move |_req, held| saved.borrow_mut().push(held))
/// });
/// ```
///
/// Saving it as it is does not compile:
///
/// ```compile_fail,E0521
/// # use std::{cell::RefCell, rc::Rc};
/// # let app = bide_http::Layered::new(bide_http::handler(|_| bide_http::Response::text("")));
/// let saved = Rc::new(RefCell::new(Vec::new()));
/// app.wrap(move |_req, next| {
///     saved.borrow_mut().push(next);
///     bide_http::Response::text("later")
/// });
/// ```
///
/// A layer may hand its own data to another thread:
///
/// ```
/// # let app = bide_http::Layered::new(bide_http::handler(|_| bide_http::Response::text("")));
/// app.wrap(|req, next| {
///     let path = req.path();
///     std::thread::scope(|scope| drop(scope.spawn(move || drop(path))));
///     bide_http::Response::text("")
/// });
/// ```
///
/// It may not hand over `Next`:
///
/// ```compile_fail,E0277
/// # let app = bide_http::Layered::new(bide_http::handler(|_| bide_http::Response::text("")));
/// app.wrap(|req, next| {
///     std::thread::scope(|scope| drop(scope.spawn(move || drop(next))));
///     bide_http::Response::text("")
/// });
/// ```
pub struct Next<'a> {
    chain: &'a Rc<Chain>,
    /// The index of the layer to enter. Past the last layer is the handler.
    at: usize,
}

impl<'a> Next<'a> {
    #[inline]
    pub(super) fn first(chain: &'a Rc<Chain>) -> Self {
        Self { chain, at: 0 }
    }

    /// Enters the next layer, or the handler, and returns when that returns.
    ///
    /// Nothing has been written by then, and the response may not exist yet: [`Answer::state`]
    /// tells, and [`Answer::map`] changes the response whenever it comes. An error or a panic
    /// further in comes back as the response that it earns.
    #[inline]
    pub fn run(self, req: &Request<'_>) -> Answer {
        let Self { chain, at } = self;
        Answer::plainly(|| match chain.layers.0.get(at) {
            Some(layer) => (**layer).call(req, Self { chain, at: at + 1 }),
            None => (*chain.handler).handle(req),
        })
    }

    /// Answers by running `thunk` on a coroutine, where it can wait before and after going on.
    ///
    /// ```
    /// use std::time::Duration;
    /// use bide_http::{Layered, Response, handler, sleep};
    ///
    /// let app = Layered::new(handler(|_req| Response::text("hello"))).wrap(|_req, next| {
    ///     next.awaiting(|req, next| {
    ///         let response = next.run(req);
    ///         if response.status() == 401 {
    ///             sleep(Duration::from_secs(1))?;
    ///         }
    ///         Ok(response)
    ///     })
    /// });
    /// ```
    pub fn awaiting<R: IntoAnswer>(
        self,
        thunk: impl FnOnce(&Request<'_>, WaitingNext<'_>) -> R + 'static,
    ) -> Answer {
        let place = self.keep();
        awaiting(move |req| thunk(req, WaitingNext(place.next())))
    }

    /// [Holds](hold) the request with no coroutine. `keep` is given a [`HeldNext`], which later
    /// answers the request or sends it on.
    pub fn hold(self, keep: impl FnOnce(&Request<'_>, HeldNext) + 'static) -> Answer {
        let place = self.keep();
        hold(move |req, responder| keep(req, HeldNext { responder, place }))
    }

    fn keep(self) -> Place {
        Place {
            chain: self.chain.clone(),
            at: self.at,
        }
    }
}

impl fmt::Debug for Next<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next")
            .field("layers_passed", &self.at)
            .finish_non_exhaustive()
    }
}

/// A [`Next`] that keeps its chain alive.
struct Place {
    chain: Rc<Chain>,
    at: usize,
}

impl Place {
    fn next(&self) -> Next<'_> {
        Next {
            chain: &self.chain,
            at: self.at,
        }
    }
}

/// The rest of the chain, for a layer that is on a coroutine. See [`Next::awaiting`].
///
/// Plain layers and handlers further in still cannot wait.
#[derive(Debug)]
pub struct WaitingNext<'a>(Next<'a>);

impl WaitingNext<'_> {
    /// Runs the rest of the chain, and waits until there is a response.
    ///
    /// An error further in comes back as the response that it earns, with [`Response::error`] set.
    pub fn run(self, req: &Request<'_>) -> Response {
        self.pass(req).settle(req)
    }

    /// Runs the rest of the chain as [`Next::run`] does, for a layer that has done its waiting.
    ///
    /// Returning the answer frees the coroutine, so a route that holds the request costs no stack.
    pub fn pass(self, req: &Request<'_>) -> Answer {
        self.0.run(req)
    }
}

/// A request that a layer is holding. See [`Next::hold`].
///
/// It derefs to the request's [`Responder`], for deadlines and for news of the client.
#[must_use = "a held request that is dropped is answered with a 500"]
pub struct HeldNext {
    responder: Responder,
    place: Place,
}

impl HeldNext {
    /// Sends the request on to the next layer, after the caller has returned to the loop.
    pub fn run(self) {
        self.run_with(|req, next| next.run(req));
    }

    /// Takes the request up again in `layer`, after the caller has returned to the loop.
    pub fn run_with<R: IntoAnswer>(
        self,
        layer: impl FnOnce(&Request<'_>, Next<'_>) -> R + 'static,
    ) {
        let Self { responder, place } = self;
        responder.respond_with(move |req| layer(req, place.next()));
    }

    /// Answers the request without the rest of the chain.
    pub fn respond(self, answer: impl IntoAnswer) {
        self.responder.respond(answer);
    }
}

impl Deref for HeldNext {
    type Target = Responder;

    fn deref(&self) -> &Responder {
        &self.responder
    }
}

impl fmt::Debug for HeldNext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeldNext")
            .field("waiting", &self.is_waiting())
            .finish_non_exhaustive()
    }
}
