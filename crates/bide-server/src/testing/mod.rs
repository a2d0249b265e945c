//! Runs a handler on the real driver, with no socket and a clock that the test moves.
//!
//! Every call on a [`Host`] or a [`Client`] runs the server until it has nothing left to do, so a
//! test is a straight line with no sleeps, and a timeout of 30 s passes in microseconds.
//!
//! ```
//! use std::time::Duration;
//! use bide_http::testing::{Call, Host};
//! use bide_http::{Response, sleep, waits};
//!
//! let host = Host::new(waits(|_req| {
//!     sleep(Duration::from_secs(30))?;
//!     Ok(Response::text("rested"))
//! }));
//! let client = host.connect();
//! client.send(Call::get("/"));
//! assert!(client.try_reply().is_none());
//!
//! host.advance(Duration::from_secs(30));
//! assert_eq!(client.reply().text(), "rested");
//! ```

mod call;
mod client;
mod host;
mod reply;
mod wire;

pub use self::call::Call;
pub use self::client::{Client, Closed};
pub use self::host::Host;
pub use self::reply::Reply;
