//! Why a wait fails, and how that meaning survives an `io::Error`.

use std::any::Any;
use std::error::Error;
use std::{fmt, io};

/// Why a wait ended without its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitError {
    /// An enclosing [`with_deadline`](crate::with_deadline), or the request's deadline, ran out.
    DeadlinePassed,
    /// The client closed or reset its connection. Each request is told once.
    ClientClosed,
    /// The server is shutting down and waits no longer.
    Drained,
    /// The caller is not on a coroutine, or is somewhere that must not be suspended: a `register`
    /// closure, a hook, or a destructor run by a panic.
    CannotWait,
    /// Every resume handle was dropped unused, so nothing could have ended the wait.
    Abandoned,
    /// Nobody wants the task's result any more.
    Cancelled,
}

impl WaitError {
    /// A stable name for logs, such as `deadline-passed`.
    #[must_use]
    pub fn reason(&self) -> &'static str {
        match self {
            Self::DeadlinePassed => "deadline-passed",
            Self::ClientClosed => "client-closed",
            Self::Drained => "drained",
            Self::CannotWait => "cannot-wait",
            Self::Abandoned => "abandoned",
            Self::Cancelled => "cancelled",
        }
    }

    /// Never `Interrupted` or `WouldBlock`, which callers of `Read` and `Write` retry.
    pub(crate) fn io_kind(self) -> io::ErrorKind {
        match self {
            Self::DeadlinePassed => io::ErrorKind::TimedOut,
            Self::ClientClosed => io::ErrorKind::ConnectionAborted,
            _ => io::ErrorKind::Other,
        }
    }
}

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DeadlinePassed => "the deadline passed",
            Self::ClientClosed => "the client closed the connection",
            Self::Drained => "the server is shutting down",
            Self::CannotWait => {
                "cannot wait here: move the wait into `waits`, `awaiting` or `spawn`"
            }
            Self::Abandoned => "every resume handle was dropped unused",
            Self::Cancelled => "the task was cancelled",
        })
    }
}

impl Error for WaitError {}

impl From<WaitError> for io::Error {
    fn from(error: WaitError) -> Self {
        carry(error.io_kind(), error)
    }
}

/// Makes an `io::Error` whose `source()` is `error`.
///
/// `io::Error::new` would not do: its `source()` skips the payload, so a walk of the chain misses it.
pub fn carry<E: Error + Send + Sync + 'static>(kind: io::ErrorKind, error: E) -> io::Error {
    io::Error::new(kind, Carrier(error))
}

struct Carrier<E>(E);

impl<E: fmt::Debug> fmt::Debug for Carrier<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<E: fmt::Display> fmt::Display for Carrier<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<E: Error + 'static> Error for Carrier<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

/// The text of a caught panic. Pass `&*payload`, not a reference to the box.
#[must_use]
pub fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let literal = payload.downcast_ref::<&str>().copied();
    let formatted = || payload.downcast_ref::<String>().map(String::as_str);
    literal
        .or_else(formatted)
        .unwrap_or("a panic with no message")
}
