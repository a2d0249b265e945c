//! The core of Bide: requests, responses, the connection driver, and the two shells around that
//! driver, which are the mio reactor and the [`testing`] host.
//!
//! Programs depend on `bide-http`, which re-exports all of this.

#![deny(unsafe_code)]

mod answer;
mod config;
mod driver;
mod error;
mod event;
mod exchange;
mod handle;
mod handler;
mod link;
mod reactor;
mod request;
mod response;
mod server;
#[allow(unsafe_code)]
mod sys;
pub mod testing;

pub use answer::consumer::{consume, consume_up_to, consume_whole, discard_body};
pub use answer::hold::{Responder, hold};
pub use answer::hold_list::HoldList;
pub use answer::packed::awaiting_packed;
pub use answer::thunk::{awaiting, waits};
pub use answer::{Answer, AnswerState, IntoAnswer};
pub use error::Error;
pub use event::{Escaped, Event};
pub use handle::{Counters, ServerHandle};
pub use handler::{Handler, handler};
pub use reactor::listener::{Address, Listener};
#[cfg(feature = "tls")]
pub use reactor::tls::{Tls, TlsError};
pub use request::Request;
pub use request::body::{BodyError, RequestBody};
pub use request::done::{Done, Outcome};
pub use request::form::Form;
pub use request::path::Segments;
pub use request::route::{Capture, Route};
pub use response::Response;
pub use response::body::{Body, BodySegment};
pub use response::cookie::{Cookie, SameSite};
pub use response::upgrade::Upgraded;
pub use server::{BoundServer, ServeError, Server};
