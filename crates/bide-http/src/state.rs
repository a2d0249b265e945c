//! State that handlers share.

/// Keeps `value` for the rest of the program, so that any number of closures can use it.
///
/// The reference is `Copy`, so it moves into each route, and into the closures inside a route, with
/// no clones. It can go to [`blocking`](crate::blocking) jobs and other threads if `T` is `Sync`.
///
/// **The value is never dropped**, so call this at start-up and not for each request. State that
/// must be dropped, such as a buffered writer or that of a router which is replaced while serving,
/// belongs in an [`Rc`](std::rc::Rc).
///
/// ```
/// use std::cell::Cell;
/// use bide_http::testing::{Call, Host};
/// use bide_http::{Response, consume_whole, forever, handler};
///
/// let received = forever(Cell::new(0));
/// let host = Host::new(handler(move |_req| {
///     consume_whole(move |_req, body| {
///         received.update(|bytes| bytes + body.len());
///         Response::text("thanks\n")
///     })
/// }));
///
/// host.fetch(Call::post("/").body("hello"));
/// assert_eq!(received.get(), 5);
/// ```
#[must_use]
pub fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
