//! Why a send or a receive fails.

use std::error::Error;
use std::{fmt, io};

use crate::WaitError;
use crate::error::carry;

/// Why a value was not sent. It holds the value.
///
/// `?` in a handler needs an error that is `Send + Sync`. If the value is not, drop it with
/// [`without_value`](Self::without_value).
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendError<T> {
    /// Every receiver has gone.
    Closed(T),
    /// [`try_send`](super::Sender::try_send) found no room.
    Full(T),
    /// The wait ended before there was room.
    Wait(T, WaitError),
}

impl<T> SendError<T> {
    /// The value that was not sent.
    pub fn into_value(self) -> T {
        let (Self::Closed(value) | Self::Full(value) | Self::Wait(value, _)) = self;
        value
    }

    /// The same error, with the value dropped.
    #[must_use]
    pub fn without_value(self) -> SendError<()> {
        match self {
            Self::Closed(_) => SendError::Closed(()),
            Self::Full(_) => SendError::Full(()),
            Self::Wait(_, error) => SendError::Wait((), error),
        }
    }
}

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed(_) => f.write_str("Closed(..)"),
            Self::Full(_) => f.write_str("Full(..)"),
            Self::Wait(_, error) => write!(f, "Wait(.., {error:?})"),
        }
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed(_) => f.write_str("every receiver of the channel has gone"),
            Self::Full(_) => f.write_str("the channel is full"),
            Self::Wait(_, error) => write!(f, "gave up on sending to a channel: {error}"),
        }
    }
}

impl<T> Error for SendError<T> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Wait(_, error) => Some(error),
            _ => None,
        }
    }
}

impl<T> From<SendError<T>> for io::Error {
    fn from(error: SendError<T>) -> Self {
        into_io(error.without_value())
    }
}

/// Why a [`Receiver`](super::Receiver) gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecvError {
    /// Every sender has gone, and the channel is empty.
    Closed,
    /// The wait ended before a value came.
    Wait(WaitError),
}

impl fmt::Display for RecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed => f.write_str("every sender of the channel has gone"),
            Self::Wait(error) => write!(f, "gave up on receiving from a channel: {error}"),
        }
    }
}

impl Error for RecvError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Wait(error) => Some(error),
            Self::Closed => None,
        }
    }
}

impl From<WaitError> for RecvError {
    fn from(error: WaitError) -> Self {
        Self::Wait(error)
    }
}

impl From<RecvError> for io::Error {
    fn from(error: RecvError) -> Self {
        into_io(error)
    }
}

/// Why a [`Subscriber`](super::Subscriber) gave no message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TopicError {
    /// The subscriber fell behind and missed this many messages. It can go on receiving.
    Lagged(u64),
    /// Every clone of the topic has gone, and there is nothing left to receive.
    Closed,
    /// The wait ended before a message came.
    Wait(WaitError),
}

impl fmt::Display for TopicError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lagged(missed) => {
                write!(f, "fell behind a topic and missed {missed} of its messages")
            }
            Self::Closed => f.write_str("every publisher of the topic has gone"),
            Self::Wait(error) => write!(f, "gave up on receiving from a topic: {error}"),
        }
    }
}

impl Error for TopicError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Wait(error) => Some(error),
            _ => None,
        }
    }
}

impl From<WaitError> for TopicError {
    fn from(error: WaitError) -> Self {
        Self::Wait(error)
    }
}

impl From<TopicError> for io::Error {
    fn from(error: TopicError) -> Self {
        into_io(error)
    }
}

/// Only a failed wait has a kind of its own. `BrokenPipe` would pass for the client's doing.
fn into_io(error: impl Error + Send + Sync + 'static) -> io::Error {
    let wait = error.source().and_then(|source| source.downcast_ref());
    let kind = wait
        .copied()
        .map_or(io::ErrorKind::Other, WaitError::io_kind);
    carry(kind, error)
}
