//! Why a call on a socket fails.

use std::error::Error as StdError;
use std::{fmt, io};

use tungstenite::protocol::frame::coding::CloseCode;

use crate::WaitError;
use crate::streaming::wait_error;

/// Why a call on a [`WebSocket`](super::WebSocket) failed.
///
/// Those that are the client's doing are not logged when a handler lets them out.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum SocketError {
    /// A wait ended early. After a deadline the socket is still good, and has lost nothing.
    Wait(WaitError),
    /// The socket has closed, so nothing more can be sent.
    Closed,
    /// The client did not answer a ping in time.
    Unresponsive,
    /// The client sent a message over the limit.
    TooLarge {
        /// The limit.
        max_bytes: usize,
    },
    /// The client sent text that is not UTF-8.
    NotUtf8,
    /// The client broke the rule of RFC 6455 that this describes.
    Protocol(String),
    /// [`close`](super::WebSocket::close) was given a code that must not be sent.
    BadCloseCode(u16),
}

impl SocketError {
    /// The code that tells the client of its fault, if this is one.
    pub(super) fn close_code(&self) -> Option<CloseCode> {
        match self {
            Self::TooLarge { .. } => Some(CloseCode::Size),
            Self::NotUtf8 => Some(CloseCode::Invalid),
            Self::Protocol(_) => Some(CloseCode::Protocol),
            _ => None,
        }
    }

    pub(super) fn is_clients_doing(&self) -> bool {
        matches!(self, Self::Closed | Self::Unresponsive) || self.close_code().is_some()
    }

    /// An upgraded stream fails only as a wait does.
    pub(super) fn from_stream(error: io::Error) -> Self {
        Self::Wait(wait_error(&error.into()).unwrap_or(WaitError::ClientClosed))
    }
}

impl From<WaitError> for SocketError {
    fn from(error: WaitError) -> Self {
        Self::Wait(error)
    }
}

impl fmt::Display for SocketError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wait(error) => error.fmt(f),
            Self::Closed => f.write_str("the WebSocket has closed"),
            Self::Unresponsive => f.write_str("the client did not answer a ping"),
            Self::TooLarge { max_bytes } => write!(f, "a message is over {max_bytes} bytes"),
            Self::NotUtf8 => f.write_str("a text is not UTF-8"),
            Self::Protocol(rule) => f.write_str(rule),
            Self::BadCloseCode(code) => write!(
                f,
                "{code} cannot be sent as a close code: a program's own are 4000 to 4999"
            ),
        }
    }
}

impl StdError for SocketError {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self {
            Self::Wait(error) => Some(error),
            _ => None,
        }
    }
}
