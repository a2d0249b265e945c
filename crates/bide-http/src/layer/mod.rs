//! Middleware: layers, and the chain that they form around a handler.

mod next;

use std::fmt;
use std::rc::Rc;

pub use self::next::{HeldNext, Next, WaitingNext};
use crate::{Answer, Handler, IntoAnswer, Request};

/// Middleware: code that stands between a request and its handler.
///
/// Needs the `router` or the `middleware` feature, which are on by default.
///
/// A closure becomes a layer through `wrap`. To keep access to a layer's data, add an [`Rc`] of it.
///
/// ```
/// use bide_http::{Answer, Layer, Next, Request};
///
/// struct NoFrames;
///
/// impl Layer for NoFrames {
///     fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
///         next.run(req).map(req, |_req, response| response.set_header("x-frame-options", "DENY"))
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a layer",
    note = "add a closure with `wrap(|req, next| ..)`"
)]
pub trait Layer {
    /// Answers the request, usually by way of `next`.
    ///
    /// Like a handler, it must not block. To wait, answer with [`Next::awaiting`] or [`Next::hold`].
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer;
}

impl<F, R> Layer for F
where
    F: Fn(&Request<'_>, Next<'_>) -> R,
    R: IntoAnswer,
{
    #[inline]
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        self(req, next).into_answer()
    }
}

impl<L: Layer + ?Sized> Layer for Rc<L> {
    #[inline]
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        L::call(self, req, next)
    }
}

/// Any handler with layers around it. The first layer added is the outermost.
///
/// Needs the `router` or the `middleware` feature, which are on by default.
///
/// ```
/// use bide_http::testing::Host;
/// use bide_http::{Layered, Response, handler};
///
/// let app = Layered::new(handler(|_req| Response::text("hello"))).wrap(|req, next| {
///     next.run(req).map(req, |_req, response| response.set_header("x-layer", "on"))
/// });
/// assert_eq!(Host::new(app).get("/").header("x-layer"), Some("on"));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Layered(Rc<Chain>);

#[derive(Clone)]
struct Chain {
    // Declared first, so that the onion is dropped from the inside out.
    handler: Rc<dyn Handler>,
    layers: Rc<Layers>,
}

impl Layered {
    /// `handler`, with no layers yet.
    pub fn new(handler: impl Handler + 'static) -> Self {
        Self::sharing(Rc::default(), Rc::new(handler))
    }

    pub(crate) fn sharing(layers: Rc<Layers>, handler: Rc<dyn Handler>) -> Self {
        Self(Rc::new(Chain { handler, layers }))
    }

    /// Adds a layer inside the earlier ones.
    pub fn layer(mut self, layer: impl Layer + 'static) -> Self {
        let chain = Rc::make_mut(&mut self.0);
        Rc::make_mut(&mut chain.layers).0.push(Rc::new(layer));
        self
    }

    /// Adds a closure as a [layer](Self::layer).
    pub fn wrap<R: IntoAnswer>(
        self,
        layer: impl Fn(&Request<'_>, Next<'_>) -> R + 'static,
    ) -> Self {
        self.layer(layer)
    }
}

impl Handler for Layered {
    #[inline]
    fn handle(&self, req: &Request<'_>) -> Answer {
        Next::first(&self.0).run(req)
    }
}

impl fmt::Debug for Layered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layered")
            .field("layers", &self.0.layers.0.len())
            .finish_non_exhaustive()
    }
}

/// Layers from the outermost in. They are dropped in the opposite order.
#[derive(Clone, Default)]
pub(crate) struct Layers(pub(crate) Vec<Rc<dyn Layer>>);

impl Drop for Layers {
    fn drop(&mut self) {
        self.0.drain(..).rev().for_each(drop);
    }
}
