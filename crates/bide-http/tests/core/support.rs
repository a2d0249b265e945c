//! What the tests share.

use std::cell::RefCell;
use std::fmt::Debug;
use std::time::Duration;

use bide_http::testing::{Call, Client, Host};
use bide_http::{
    Answer, Body, Bytes, Handler, IntoAnswer, Request, Response, Server, awaiting, awaiting_packed,
    handler,
};

pub(crate) const NONE: [&str; 0] = [];

/// The head of a request whose chunks are to follow.
pub(crate) const CHUNKED: &str = "POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n";

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The head of a request whose `length` bytes are to follow.
pub(crate) fn upload(length: usize) -> Call {
    Call::post("/").header("content-length", length.to_string())
}

/// The same from a client that waits for `100 Continue`.
pub(crate) fn expecting(length: usize) -> Call {
    upload(length).header("expect", "100-continue")
}

/// Opens a connection and sends `bytes` on it.
pub(crate) fn send(host: &Host, bytes: impl AsRef<[u8]>) -> Client {
    let client = host.connect();
    client.send(bytes);
    client
}

/// GETs for all the `targets`, in one piece.
pub(crate) fn pipeline(targets: &[&str]) -> Vec<u8> {
    let calls = targets.iter().map(|target| Call::get(target));
    calls.flat_map(|call| call.as_ref().to_vec()).collect()
}

/// A host that answers with each request's path.
pub(crate) fn plain_host() -> Host {
    Host::new(handler(|req| Response::text(req.path())))
}

/// A host that answers with `body()`.
pub(crate) fn serving(body: impl Fn() -> Body + 'static) -> Host {
    Host::new(handler(move |_| Response::bytes(body())))
}

/// A producer of `pieces`.
pub(crate) fn produced(pieces: &'static [&'static str]) -> Body {
    let mut pieces = pieces.iter();
    Body::producer(move || Ok(pieces.next().map(|&piece| Bytes::from(piece))))
}

/// Bytes in which any loss, repeat or swap shows.
pub(crate) fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251) as u8).collect()
}

/// Gives a value the lifetime that lets any number of closures capture it.
pub(crate) fn shared<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// What handlers have to tell their test, in order.
#[derive(Clone, Copy)]
pub(crate) struct Notes(&'static RefCell<Vec<String>>);

impl Notes {
    pub(crate) fn new() -> Self {
        Self(shared(RefCell::default()))
    }

    pub(crate) fn say(self, text: impl ToString) {
        self.0.borrow_mut().push(text.to_string());
    }

    pub(crate) fn show(self, value: impl Debug) {
        self.say(format!("{value:?}"));
    }

    /// Notes how `req` ends, as `Outcome status bytes`.
    pub(crate) fn watch(self, req: &Request<'_>) {
        req.on_done(move |done| {
            let status = done.status.as_ref().map_or("-", |status| status.as_str());
            self.say(format!("{:?} {status} {}", done.outcome, done.bytes_sent));
        });
    }

    /// A value that notes `dropped`.
    pub(crate) fn guard(self) -> OnDrop<impl FnMut() + use<>> {
        OnDrop(move || self.say("dropped"))
    }

    pub(crate) fn take(self) -> Vec<String> {
        self.0.take()
    }
}

pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Where a thunk runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stack {
    Private,
    Packed,
}

impl Stack {
    /// Both kinds. A failed test's output ends with the one that it failed on.
    pub(crate) fn each() -> impl Iterator<Item = Self> {
        [Self::Private, Self::Packed]
            .into_iter()
            .inspect(|stack| println!("{stack:?} stack"))
    }

    pub(crate) fn awaiting<R: IntoAnswer>(
        self,
        thunk: impl FnOnce(&Request<'_>) -> R + 'static,
    ) -> Answer {
        match self {
            Self::Private => awaiting(thunk),
            // SAFETY: no thunk in these tests shares a local with anything outside it.
            Self::Packed => unsafe { awaiting_packed(thunk) },
        }
    }

    pub(crate) fn waits<R: IntoAnswer + 'static>(
        self,
        thunk: impl Fn(&Request<'_>) -> R + Copy + 'static,
    ) -> impl Handler {
        handler(move |_| self.awaiting(thunk))
    }

    pub(crate) fn host<R: IntoAnswer + 'static>(
        self,
        thunk: impl Fn(&Request<'_>) -> R + Copy + 'static,
    ) -> Host {
        self.host_with(Server::new(), thunk)
    }

    pub(crate) fn host_with<R: IntoAnswer + 'static>(
        self,
        settings: Server,
        thunk: impl Fn(&Request<'_>) -> R + Copy + 'static,
    ) -> Host {
        Host::with_settings(settings, self.waits(thunk))
    }
}
