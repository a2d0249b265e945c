//! The request, as a handler sees it.

pub(crate) mod body;
mod content;
mod cookies;
pub(crate) mod done;
pub(crate) mod form;
pub(crate) mod inbox;
#[cfg(feature = "json")]
mod json;
pub(crate) mod path;
mod query;
pub(crate) mod route;
mod save;
mod values;

use std::cell::Cell;
use std::fmt;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bide_proto::{Fields, Head, Millis};
use http::{Method, Version};

use self::done::Hooks;
use self::path::DecodedPath;
use self::values::Values;
use crate::exchange::Exchange;
use crate::link::Link;
use crate::{Counters, Error, Event, Route, ServerHandle};

/// A request whose head has arrived.
///
/// In a plain handler it borrows the server's read buffer. A thunk, consumer or responder is
/// handed the same request again, with everything that was attached to it, and what a thunk
/// borrows from it survives waits.
pub struct Request<'a> {
    pub(crate) head: &'a Head<'a>,
    pub(crate) link: &'a Link,
    pub(crate) state: &'a State,
    /// Absent while the request still lives in the read buffer.
    pub(crate) exchange: Option<&'a Rc<Exchange>>,
    /// A poll before this turn found its first byte, or under TLS some byte, waiting.
    pub(crate) announced: bool,
}

/// What handlers add to a request. It starts on the driver's stack and moves into the exchange.
pub(crate) struct State {
    pub(crate) values: Values,
    pub(crate) hooks: Cell<Hooks>,
    route: Cell<Option<Route>>,
    decoded_path: DecodedPath,
    body_limit: Cell<u64>,
    deadline: Cell<Millis>,
}

impl State {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            values: Values::default(),
            hooks: Cell::default(),
            route: Cell::new(None),
            decoded_path: DecodedPath::default(),
            body_limit: Cell::new(u64::MAX),
            deadline: Cell::new(Millis::MAX),
        }
    }

    pub(crate) fn deadline(&self) -> Option<Millis> {
        Some(self.deadline.get()).filter(|&deadline| deadline != Millis::MAX)
    }

    /// The deadline is for coming up with a response, not for sending it.
    pub(crate) fn lift_deadline(&self) {
        self.deadline.set(Millis::MAX);
    }
}

impl<'a> Request<'a> {
    /// The method.
    #[inline(always)]
    #[must_use]
    pub fn method(&self) -> Method {
        self.head.method()
    }

    /// The request target as it was sent, such as `/search?q=bide`.
    #[inline]
    #[must_use]
    pub fn target(&self) -> &'a str {
        self.head.target()
    }

    /// The target's path, still percent-encoded. [`segments`](Self::segments) gives it decoded,
    /// and is the one to base access decisions on.
    #[inline]
    #[must_use]
    pub fn path(&self) -> &'a str {
        self.head.path()
    }

    /// The host that the request is for, with its port if one was sent: the authority of an
    /// absolute target, or else the Host header. Only HTTP/1.0 may have none.
    #[inline]
    #[must_use]
    pub fn host(&self) -> Option<&'a str> {
        self.head.host()
    }

    /// HTTP/1.0 or HTTP/1.1.
    #[must_use]
    pub fn version(&self) -> Version {
        self.head.version()
    }

    /// The first header called `name`, in any letter case, if it is UTF-8.
    #[inline]
    #[must_use]
    pub fn header(&self, name: &str) -> Option<&'a str> {
        str::from_utf8(self.headers().get(name)?).ok()
    }

    /// All the headers, as they were sent.
    #[inline]
    #[must_use]
    pub fn headers(&self) -> Fields<'a> {
        self.head.fields()
    }

    /// The body's declared length: `Some(0)` if there is no body, and `None` if it is chunked.
    #[inline]
    #[must_use]
    pub fn body_length(&self) -> Option<u64> {
        self.head.body_length()
    }

    /// Whether the client holds its body back until it is sent `100 Continue`.
    #[must_use]
    pub fn expects_continue(&self) -> bool {
        self.head.expects_continue()
    }

    /// The other end of the connection, unless it is a Unix socket.
    #[must_use]
    pub fn peer_addr(&self) -> Option<SocketAddr> {
        self.link.peer()
    }

    /// The server's end of the connection, unless it is a Unix socket.
    #[must_use]
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.link.endpoint.address
    }

    /// Whether the connection is TLS.
    #[must_use]
    pub fn is_tls(&self) -> bool {
        self.link.endpoint.secure
    }

    /// A time, by the real clock, at which the client had already begun to send the request, and
    /// every earlier request on its connection had been handled.
    ///
    /// Whatever was looked up since then is as fresh as the client can expect, so requests that
    /// arrive together can share one check of a cache. Where no earlier time is certain, it is now.
    #[must_use]
    pub fn arrived_by(&self) -> Instant {
        match self.announced && !self.is_tls() {
            true => self.link.shared().turn_began.get(),
            false => Instant::now(),
        }
    }

    /// Attaches a value for later layers and the handler. It hides any earlier one of its type.
    pub fn attach<T: 'static>(&self, value: T) {
        self.state.values.push(value);
    }

    /// The value of type `T` that was [attached](Self::attach) last.
    #[must_use]
    pub fn attached<T: 'static>(&self) -> Option<&'a T> {
        self.state.values.newest()
    }

    /// Lowers the most body that this request may bring. Reading a larger one fails with a 413.
    pub fn limit_body(&self, max_bytes: u64) {
        self.state.body_limit.update(|limit| limit.min(max_bytes));
    }

    /// Lowers the time, from now, within which this request must have a response.
    ///
    /// After it, waits fail with `DeadlinePassed`, and a hold or a consumer is answered with a 504.
    /// Running code is not interrupted, and neither is a response that has begun.
    pub fn limit_time(&self, timeout: Duration) {
        let at = self.link.shared().runtime.after(timeout);
        self.state.deadline.update(|deadline| deadline.min(at));
    }

    /// The server's counters.
    #[must_use]
    pub fn counters(&self) -> Counters {
        self.link.shared().publish_counters();
        self.server().counters()
    }

    /// The server that the request came to.
    #[must_use]
    pub fn server(&self) -> &'a ServerHandle {
        &self.link.shared().handle
    }

    pub(crate) fn emit(&self, event: &Event<'_>) {
        self.link.shared().observer.emit(event);
    }

    /// Logs `error`, unless it is one that ordinary service brings.
    pub(crate) fn report(&self, error: &Error) {
        if error.is_failure() {
            self.emit(&Event::HandlerFailed {
                method: self.head.method_str(),
                path: self.path(),
                error,
            });
        }
    }
}

/// Leaves out the query and the headers, which carry secrets.
impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("method", &self.head.method_str())
            .field("path", &self.path())
            .field("peer", &self.peer_addr())
            .finish_non_exhaustive()
    }
}
