//! An HTTP/1.1 server whose handlers wait in straight-line code, without async.
//!
//! A handler is called on the event loop, and must not block. One that has to wait says so with
//! [`waits`] or [`awaiting`], and then runs on a coroutine, where waits are ordinary calls.
//!
//! ```no_run
//! use std::time::Duration;
//! use bide_http::{Response, Router, ServeError, Server, sleep, waits};
//!
//! fn main() -> Result<(), ServeError> {
//!     let mut app = Router::new();
//!     app.get("/hello/{name}", |req| Response::text(format!("Hello, {}!", req.param("name"))));
//!     app.get("/later", waits(|_req| {
//!         sleep(Duration::from_secs(1))?;
//!         Ok(Response::text("a second later"))
//!     }));
//!     Server::from_env()?.serve(app.freeze()?)
//! }
//! ```
//!
//! **A `MutexGuard` or a `RefCell` borrow stays held across a wait**, while other handlers run on
//! the same thread. The next one that wants it freezes the loop or panics. Nor may code wait inside
//! a scoped thread-local (`scoped-tls`): as with any stackful coroutine, that can leave it dangling.
//!
//! | To | See |
//! |---|---|
//! | start and stop | [`Server`], [`ServerHandle`], [`Listener`], [`Event`] |
//! | answer | [`Request`], [`Response`], [`Answer`], [`Error`] |
//! | answer later, with no coroutine | [`hold`], [`HoldList`] |
//! | share state | [`forever`] |
//! | read a body | [`RequestBody`], [`consume_whole`], [`consume`] |
//! | stream a body | [`Body`], [`sse`], `websocket`, [`Response::upgrade`] |
//! | wait | [`sleep`], [`WaitList`], [`wait`], [`blocking`], [`resolve`], [`sync`], [`net`] |
//! | bound a wait | [`with_deadline`], [`defer_close`], [`WaitError`] |
//! | do several things at once | [`spawn`], [`all`], [`race`], [`first_ready`] |
//! | route | [`Router`], [`HostMux`], [`Layer`], [`middleware`], [`files`] |
//! | test | [`testing`] |
//!
//! The features `router`, `middleware`, `file`, `static` and `signals` are on by default. `json`,
//! `gzip`, `brotli`, `zstd`, `websocket` and `tls` are not.

#![forbid(unsafe_code)]

#[cfg(any(
    feature = "static",
    feature = "brotli",
    feature = "gzip",
    feature = "zstd"
))]
mod accept_encoding;
#[cfg(any(feature = "file", feature = "static"))]
pub mod files;
#[cfg(any(feature = "router", feature = "middleware"))]
mod layer;
#[cfg(feature = "middleware")]
pub mod middleware;
#[cfg(feature = "router")]
mod router;
pub mod sse;
mod state;
mod streaming;
#[cfg(any(feature = "middleware", feature = "websocket"))]
mod web_origin;
#[cfg(feature = "websocket")]
pub mod websocket;

pub use bide_proto::{Fields, InvalidField, OwnedFields, Refusal};
pub use bide_rt::{
    AllBranches, BlockingError, Drain, JoinError, JoinHandle, RaceBranches, Ready, RemoteResume,
    ResolveError, Resume, WaitError, WaitList, Waiter, all, around_waits, blocking, defer_close,
    first_ready, is_draining, now, race, resolve, sleep, spawn, wait, wait_for_drain, wait_remote,
    waiters, with_deadline, yield_now,
};
pub use bide_rt::{net, sync};
pub use bide_server::{
    Address, Answer, AnswerState, Body, BodyError, BodySegment, BoundServer, Capture, Cookie,
    Counters, Done, Error, Escaped, Event, Form, Handler, HoldList, IntoAnswer, Listener, Outcome,
    Request, RequestBody, Responder, Response, Route, SameSite, Segments, ServeError, Server,
    ServerHandle, Upgraded, awaiting, awaiting_packed, consume, consume_up_to, consume_whole,
    discard_body, handler, hold, testing, waits,
};
#[cfg(feature = "tls")]
pub use bide_server::{Tls, TlsError};
pub use bytes::Bytes;
pub use http::{Method, StatusCode, Version};
/// The version of rustls that [`Tls`] is built on. Needs the `tls` feature.
#[cfg(feature = "tls")]
pub use rustls;

#[cfg(any(feature = "router", feature = "middleware"))]
pub use self::layer::{HeldNext, Layer, Layered, Next, WaitingNext};
#[cfg(feature = "router")]
pub use self::router::{FrozenRouter, HostMux, Rejected, RouteError, RouteInfo, Router};
pub use self::state::forever;
