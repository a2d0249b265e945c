//! The error that a handler lets out, and the response that each kind earns.

use std::any::Any;
use std::error::Error as StdError;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, io, iter};

use bide_proto::Refusal;
use bide_rt::embed::{StartError, panic_message};
use bide_rt::{JoinError, WaitError};
use http::StatusCode;

use crate::BodyError;

type AnyError = dyn StdError + Send + Sync + 'static;

/// Whatever a handler lets out with `?`.
///
/// Any `Send + Sync + 'static` error converts into it, and [`Error::other`] takes a boxed one or an
/// `anyhow::Error`. It converts in turn into a `Box<dyn std::error::Error>`.
///
/// The server looks through wrappers such as
/// [`io::Error`] and serde_json's for a cause that it knows:
///
/// | Cause | Response | Event |
/// |---|---|---|
/// | [`WaitError::ClientClosed`] | none; the connection closes | |
/// | [`WaitError::DeadlinePassed`] | 504 | |
/// | [`WaitError::Drained`] | 503 | |
/// | [`BodyError::BodyFailed`] | 400, 408, 413 or 431 | |
/// | no room for a coroutine | 503 | `handler-failed` |
/// | [`Error::new`] | its status and message | `handler-failed` for a 5xx |
/// | anything else | a 500 that reveals nothing | `handler-failed` |
pub struct Error(Repr);

enum Repr {
    Wait(WaitError),
    Body(BodyError),
    Stated(Box<Stated>),
    Other(Box<AnyError>),
}

#[derive(Debug)]
struct Stated {
    status: StatusCode,
    /// What the client is told, beyond the status.
    message: Option<String>,
    cause: Option<Error>,
}

/// An [`Error`] as a standard error, which it cannot itself be while `?` converts all of those.
struct Boxed(Error);

/// What an error means to the server.
enum Meaning {
    ClientClosed,
    /// Part of ordinary service: answered, and not logged.
    Expected(StatusCode),
    Failure(StatusCode),
}

impl Error {
    /// An error that is answered with `status`, and with `message` as plain text.
    ///
    /// ```
    /// use bide_http::{Error, StatusCode};
    ///
    /// let error = Error::new(StatusCode::NOT_FOUND, "no such user");
    /// assert_eq!(error.status(), Some(StatusCode::NOT_FOUND));
    /// ```
    #[must_use]
    pub fn new(status: StatusCode, message: impl fmt::Display) -> Self {
        let message = Some(message.to_string());
        Self(Repr::Stated(Box::new(Stated {
            status,
            message,
            cause: None,
        })))
    }

    /// An error that is answered with `status`, and with the status's own name as its text.
    ///
    /// ```
    /// use bide_http::testing::Host;
    /// use bide_http::{Error, Response, StatusCode, handler};
    ///
    /// let host = Host::new(handler(|req| {
    ///     let name = req.query("name").ok_or_else(|| Error::from_status(StatusCode::NOT_FOUND))?;
    ///     Ok(Response::text(name))
    /// }));
    /// assert_eq!(host.get("/").text(), "404 Not Found\n");
    /// ```
    #[must_use]
    pub fn from_status(status: StatusCode) -> Self {
        Self::new(status, status)
    }

    /// Has an error that would be a 500 answered with `status`. The client is still not shown it,
    /// and a 5xx is still logged. An error with an outcome of its own, such as a deadline, keeps it.
    ///
    /// ```
    /// use bide_http::{Error, StatusCode, WaitError};
    ///
    /// let refused = Error::other("connection refused").with_status(StatusCode::BAD_GATEWAY);
    /// assert_eq!(refused.status(), Some(StatusCode::BAD_GATEWAY));
    ///
    /// let late = Error::from(WaitError::DeadlinePassed).with_status(StatusCode::BAD_GATEWAY);
    /// assert_eq!(late.status(), Some(StatusCode::GATEWAY_TIMEOUT));
    /// ```
    #[must_use]
    pub fn with_status(self, status: StatusCode) -> Self {
        if self.status() != Some(StatusCode::INTERNAL_SERVER_ERROR) {
            return self;
        }
        Self(Repr::Stated(Box::new(Stated {
            status,
            message: None,
            cause: Some(self),
        })))
    }

    /// Converts what `?` cannot: a message, a boxed error or an `anyhow::Error`. The client is
    /// not shown it.
    #[must_use]
    pub fn other(error: impl Into<Box<AnyError>>) -> Self {
        match error.into().downcast::<Boxed>() {
            Ok(boxed) => boxed.0,
            Err(foreign) => Self(Repr::Other(foreign)),
        }
    }

    /// Runs a program's code, and turns its panic into an error.
    #[inline]
    pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Self> {
        catch_unwind(AssertUnwindSafe(code)).map_err(Self::panicked)
    }

    #[cold]
    #[inline(never)]
    fn panicked(payload: Box<dyn Any + Send>) -> Self {
        Self::other(format!("panicked: {}", panic_message(&*payload)))
    }

    /// The status that the error is answered with, or `None` if the client has left.
    #[must_use]
    pub fn status(&self) -> Option<StatusCode> {
        match self.meaning() {
            Meaning::ClientClosed => None,
            Meaning::Expected(status) | Meaning::Failure(status) => Some(status),
        }
    }

    /// The first error of type `E` among this one and its causes.
    #[must_use]
    pub fn find<E: StdError + 'static>(&self) -> Option<&E> {
        self.chain().find_map(|cause| cause.downcast_ref())
    }

    /// Whether the operator should hear of it.
    pub(crate) fn is_failure(&self) -> bool {
        matches!(self.meaning(), Meaning::Failure(_))
    }

    /// The text that the client may see.
    pub(crate) fn public_message(&self) -> Option<&dyn fmt::Display> {
        match &self.0 {
            Repr::Stated(stated) => stated.message.as_ref().map(|message| message as _),
            _ => self.find::<Refusal>().map(|refusal| refusal as _),
        }
    }

    fn meaning(&self) -> Meaning {
        if let Repr::Stated(stated) = &self.0 {
            return if stated.status.is_server_error() {
                Meaning::Failure(stated.status)
            } else {
                Meaning::Expected(stated.status)
            };
        }
        if let Some(refusal) = self.find::<Refusal>() {
            return Meaning::Expected(refusal.status());
        }
        match self.find::<WaitError>() {
            Some(WaitError::ClientClosed) => Meaning::ClientClosed,
            Some(WaitError::DeadlinePassed) => Meaning::Expected(StatusCode::GATEWAY_TIMEOUT),
            Some(WaitError::Drained) => Meaning::Expected(StatusCode::SERVICE_UNAVAILABLE),
            _ if self.find::<StartError>().is_some()
                || self.find() == Some(&JoinError::NotStarted) =>
            {
                Meaning::Failure(StatusCode::SERVICE_UNAVAILABLE)
            }
            _ => Meaning::Failure(StatusCode::INTERNAL_SERVER_ERROR),
        }
    }

    fn as_std(&self) -> &(dyn StdError + 'static) {
        match &self.0 {
            Repr::Wait(error) => error,
            Repr::Body(error) => error,
            Repr::Stated(stated) => &**stated,
            Repr::Other(error) => &**error,
        }
    }

    fn chain(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        iter::successors(Some(self.as_std()), |&cause| {
            // `io::Error::source` skips the payload, and gives the payload's source.
            match cause.downcast_ref().and_then(io::Error::get_ref) {
                Some(payload) => Some(payload as _),
                None => cause.source(),
            }
        })
    }
}

impl<E: StdError + Send + Sync + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let any: &dyn Any = &error;
        if let Some(&wait) = any.downcast_ref() {
            Self(Repr::Wait(wait))
        } else if let Some(&body) = any.downcast_ref() {
            Self(Repr::Body(body))
        } else {
            Self::other(error)
        }
    }
}

/// [`Error::other`] turns the box back into the same error, with its status.
impl From<Error> for Box<AnyError> {
    fn from(error: Error) -> Self {
        Box::new(Boxed(error))
    }
}

impl From<Error> for Box<dyn StdError> {
    fn from(error: Error) -> Self {
        Box::new(Boxed(error))
    }
}

/// Shows the error and then each cause that adds something.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        for cause in self.chain().map(ToString::to_string) {
            if !text.contains(&cause) {
                text += if text.is_empty() { "" } else { ": " };
                text += &cause;
            }
        }
        f.write_str(&text)
    }
}

/// The same as `Display`, because this is what `main` prints when it returns the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Stated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message.as_deref().unwrap_or_default())
    }
}

impl StdError for Stated {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.cause.as_ref().map(Error::as_std)
    }
}

impl fmt::Display for Boxed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Boxed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl StdError for Boxed {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.0.as_std())
    }
}
