//! An HTTP/1.1 server whose handlers wait in straight-line code, without async.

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
mod streaming;
#[cfg(feature = "websocket")]
pub mod websocket;

pub use bide_proto::{Fields, InvalidField, Refusal};
pub use bide_rt::{
    AllBranches, BlockingError, Drain, JoinError, JoinHandle, RaceBranches, Ready, RemoteResume,
    ResolveError, Resume, WaitError, WaitList, Waiter, all, around_waits, blocking, defer_close,
    first_ready, is_draining, now, race, resolve, sleep, spawn, wait, wait_for_drain, wait_remote,
    waiters, with_deadline, yield_now,
};
pub use bide_rt::{net, sync};
pub use bide_server::*;
pub use bytes::Bytes;
pub use http::{Method, StatusCode, Version};
#[cfg(feature = "tls")]
pub use rustls;

#[cfg(any(feature = "router", feature = "middleware"))]
pub use self::layer::{HeldNext, Layer, Layered, Next, WaitingNext};
#[cfg(feature = "router")]
pub use self::router::{FrozenRouter, HostMux, Rejected, RouteError, RouteInfo, Router};
