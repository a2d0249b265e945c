//! WebSocket (RFC 6455), as straight-line code.
//!
//! Needs the `websocket` feature.
//!
//! [`accept`] checks the handshake and hands a [`WebSocket`] to a closure, which runs on a
//! coroutine. [`Acceptor`] does the same with other settings.
//!
//! ```
//! use bide_http::{handler, websocket};
//!
//! let echo = handler(|req| {
//!     websocket::accept(req, |socket| {
//!         while let Some(message) = socket.recv()? {
//!             socket.send(&message)?;
//!         }
//!         Ok(())
//!     })
//! });
//! ```
//!
//! The connection closes when the closure ends, with a code that says how it did:
//!
//! | Cause | Code |
//! |---|---|
//! | it returned `Ok` | 1000 |
//! | the server is draining | 1001 |
//! | the client broke the protocol | 1002, or 1007 for text that is not UTF-8 |
//! | a message was over the limit | 1009 |
//! | it returned an error, or panicked | 1011 |
//! | the client is gone, or answers no ping | none |

mod decoder;
mod error;
mod handshake;
mod origin;
mod socket;

use bytes::Bytes;

pub use self::error::SocketError;
pub use self::handshake::{Acceptor, accept};
pub use self::socket::WebSocket;

/// A whole message, however many frames it came in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    /// Text.
    Text(String),
    /// Bytes.
    Binary(Bytes),
}

/// What ended a [`WebSocket::recv_or`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Arrival {
    /// The client sent a message.
    Message(Message),
    /// The source with this index is ready.
    Ready(usize),
}
