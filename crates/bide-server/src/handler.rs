//! The one interface between the server and a program.

use std::rc::Rc;

use crate::{Answer, IntoAnswer, Request};

/// Answers requests. Closures, routers, host muxes and file services are all handlers.
///
/// Where a closure is passed as one, put [`handler`] round it. Without that, the compiler says that
/// its "implementation of `Fn` is not general enough".
///
/// ```
/// use bide_http::testing::Host;
/// use bide_http::{Answer, Handler, Request, Response};
///
/// struct Greeter(String);
///
/// impl Handler for Greeter {
///     fn handle(&self, _req: &Request<'_>) -> Answer {
///         Response::text(&self.0).into()
///     }
/// }
///
/// assert_eq!(Host::new(Greeter("hello".into())).get("/").text(), "hello");
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a request handler",
    note = "wrap a closure as `handler(|req| ..)`, and finish a router with `.freeze()?`"
)]
pub trait Handler {
    /// Called on the loop as soon as a request's head has arrived.
    ///
    /// Every connection stands still until it returns, so it must not block. To wait for
    /// something, answer with [`awaiting`](crate::awaiting) or [`hold`](crate::hold).
    fn handle(&self, req: &Request<'_>) -> Answer;
}

impl<F, R> Handler for F
where
    F: Fn(&Request<'_>) -> R,
    R: IntoAnswer,
{
    #[inline]
    fn handle(&self, req: &Request<'_>) -> Answer {
        self(req).into_answer()
    }
}

impl<H: Handler + ?Sized> Handler for Rc<H> {
    #[inline]
    fn handle(&self, req: &Request<'_>) -> Answer {
        H::handle(self, req)
    }
}

/// Lets a closure stand where a [`Handler`] is asked for, with no type annotations.
///
/// ```no_run
/// use bide_http::{Response, Server, handler};
///
/// Server::new().serve(handler(|req| Response::text(req.path())))?;
/// # Ok::<(), bide_http::ServeError>(())
/// ```
pub fn handler<F, R>(closure: F) -> F
where
    F: Fn(&Request<'_>) -> R,
    R: IntoAnswer,
{
    closure
}
