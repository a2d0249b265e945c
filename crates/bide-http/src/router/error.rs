//! Why a router refuses a route, a mount or a layer.

use std::error::Error as StdError;
use std::fmt;

/// A mistake in the building of a [`Router`](crate::Router) or a [`HostMux`](crate::HostMux).
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum RouteError {
    /// A path pattern or a host name is not well formed.
    BadPattern {
        /// The pattern as it was written.
        pattern: String,
        /// What is wrong, and how to write it.
        reason: String,
    },
    /// Two routes would take the same requests.
    Conflict {
        /// The later route, such as `GET /users/{name}`.
        route: String,
        /// The earlier one.
        earlier: String,
    },
    /// There would be more routes than [`max_routes`](crate::Router::max_routes).
    TooManyRoutes {
        /// The first route that does not fit.
        route: String,
        /// The limit.
        max: usize,
    },
    /// There would be more layers than [`max_routes`](crate::Router::max_routes).
    TooManyLayers {
        /// The limit.
        max: usize,
    },
}

impl RouteError {
    pub(super) fn bad_pattern(pattern: &str, reason: impl Into<String>) -> Self {
        Self::BadPattern {
            pattern: pattern.to_owned(),
            reason: reason.into(),
        }
    }
}

impl fmt::Display for RouteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadPattern { pattern, reason } => write!(f, "bad pattern `{pattern}`: {reason}"),
            Self::Conflict { route, earlier } => {
                write!(f, "`{route}` would take the same requests as `{earlier}`")
            }
            Self::TooManyRoutes { route, max } => {
                write!(
                    f,
                    "`{route}` is past the limit of {max} routes: raise `max_routes`"
                )
            }
            Self::TooManyLayers { max } => {
                write!(f, "there are more than {max} layers: raise `max_routes`")
            }
        }
    }
}

/// The same as `Display`, because this is what `main` prints when it returns the error.
impl fmt::Debug for RouteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for RouteError {}

impl From<RouteError> for crate::ServeError {
    fn from(error: RouteError) -> Self {
        Self::Setup(error.into())
    }
}

/// A handler or layer that a router's `try_` method refused, with the reason.
pub struct Rejected<T> {
    /// Why it was refused.
    pub error: RouteError,
    /// What was to be added.
    pub value: T,
}

impl<T> From<Rejected<T>> for RouteError {
    fn from(rejected: Rejected<T>) -> Self {
        rejected.error
    }
}

impl<T> fmt::Display for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> fmt::Debug for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T> StdError for Rejected<T> {}
