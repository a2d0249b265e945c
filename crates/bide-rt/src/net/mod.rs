//! Outbound TCP that waits instead of blocking the loop, and waits on any descriptor.
//!
//! A [`TcpStream`] is `Read + Write`, so a synchronous protocol crate or rustls's `StreamOwned` runs
//! over it unchanged. When a wait fails, the `io::Error` has the [`WaitError`](crate::WaitError) in
//! its chain of sources, and a deadline has the kind `TimedOut`.
//!
//! ```no_run
//! use std::io::{self, Read, Write};
//! use std::time::Duration;
//!
//! use bide_http::{net, with_deadline};
//!
//! fn ping_redis() -> io::Result<bool> {
//!     with_deadline(Duration::from_secs(2), || {
//!         let mut redis = net::connect("localhost", 6379)?;
//!         redis.write_all(b"PING\r\n")?;
//!         let mut reply = [0; 7];
//!         redis.read_exact(&mut reply)?;
//!         Ok(&reply == b"+PONG\r\n")
//!     })
//! }
//! ```

mod connect;
mod descriptor;
pub(crate) mod source;
mod stream;

pub use connect::connect;
pub use descriptor::{wait_readable, wait_writable};
pub use stream::TcpStream;
