//! What the server tells its operator.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bide_proto::Refusal;
use bide_rt::embed::without_waits;
use log::{Level, LevelFilter};

use crate::{Address, Error};

/// Something that happened in the server, passed to the
/// [observer](crate::Server::on_event).
///
/// It displays as one line: its [name](Self::name), then its subject. Text from a client is
/// [escaped](Escaped) there.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// `listening`: connections are being accepted.
    Listening {
        /// Where.
        address: &'a Address,
    },
    /// `setting-unknown`: a `BIDE_HTTP_*` variable names no setting, and is ignored.
    SettingUnknown {
        /// The variable's name.
        variable: &'a str,
    },
    /// `request-refused`: a request broke the protocol or a limit.
    RequestRefused {
        /// The rule that it broke.
        refusal: Refusal,
        /// The client, unless it came over a Unix socket.
        peer: Option<SocketAddr>,
    },
    /// `handler-failed`: code that worked on a request panicked or let an unexpected error out.
    HandlerFailed {
        /// The request's method.
        method: &'a str,
        /// The request's path. Its query is left out, since queries carry secrets.
        path: &'a str,
        /// What went wrong.
        error: &'a Error,
    },
    /// `task-failed`: a background task could not start, or it or a response-done hook panicked.
    TaskFailed {
        /// What went wrong.
        message: &'a str,
    },
    /// `send-failed`: a file could not be sent whole, so its connection was closed.
    SendFailed {
        /// What went wrong.
        error: &'a io::Error,
    },
    /// `late-resume`: a wait or a held request was answered after it had ended.
    LateResume {
        /// `await`, `hold`, `resolve` or `blocking`.
        wait: &'static str,
    },
    /// `accept-paused`: new connections stay in the kernel's queue until there is room.
    AcceptPaused {
        /// The connection cap, or the system's reason.
        reason: &'a io::Error,
    },
    /// `loop-stalled`: the loop has stopped turning, so some code blocks instead of waiting.
    LoopStalled {
        /// For how long at least, so far.
        duration: Duration,
    },
    /// `drain-started`: no more connections are accepted.
    DrainStarted {
        /// How many are still open.
        connections: usize,
    },
    /// `drain-expired`: the time to drain ran out, and the remaining waits are being ended.
    DrainExpired {
        /// How many connections are still open.
        connections: usize,
    },
    /// `drain-finished`: the loop has stopped.
    DrainFinished,
}

impl Event<'_> {
    /// The event's stable name, such as `request-refused`.
    #[must_use]
    pub fn name(&self) -> &'static str {
        self.name_and_level().0
    }

    /// The level at which the default observer logs it.
    #[must_use]
    pub fn level(&self) -> Level {
        self.name_and_level().1
    }

    fn name_and_level(&self) -> (&'static str, Level) {
        match self {
            Self::Listening { .. } => ("listening", Level::Info),
            Self::SettingUnknown { .. } => ("setting-unknown", Level::Warn),
            Self::RequestRefused { .. } => ("request-refused", Level::Info),
            Self::HandlerFailed { .. } => ("handler-failed", Level::Error),
            Self::TaskFailed { .. } => ("task-failed", Level::Error),
            Self::SendFailed { .. } => ("send-failed", Level::Error),
            Self::LateResume { .. } => ("late-resume", Level::Debug),
            Self::AcceptPaused { .. } => ("accept-paused", Level::Warn),
            Self::LoopStalled { .. } => ("loop-stalled", Level::Warn),
            Self::DrainStarted { .. } => ("drain-started", Level::Info),
            Self::DrainExpired { .. } => ("drain-expired", Level::Warn),
            Self::DrainFinished => ("drain-finished", Level::Info),
        }
    }
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let f = &mut Escaping(f);
        f.write_str(self.name())?;
        match self {
            Self::Listening { address } => write!(f, " {address}"),
            Self::SettingUnknown { variable } => write!(f, " {variable}"),
            Self::RequestRefused { refusal, peer } => {
                write!(f, " {} ({})", refusal.name(), refusal.status().as_u16())?;
                peer.map_or(Ok(()), |peer| write!(f, " from {peer}"))
            }
            Self::HandlerFailed {
                method,
                path,
                error,
            } => write!(f, " {method} {path}: {error}"),
            Self::TaskFailed { message } => write!(f, " {message}"),
            Self::SendFailed { error } | Self::AcceptPaused { reason: error } => {
                write!(f, " {error}")
            }
            Self::LateResume { wait } => write!(f, " {wait}"),
            Self::LoopStalled { duration } => write!(f, " for {} ms", duration.as_millis()),
            Self::DrainStarted { connections } | Self::DrainExpired { connections } => {
                write!(f, " with {connections} open")
            }
            Self::DrainFinished => Ok(()),
        }
    }
}

/// Displays a value so that it stays one harmless line of a log: line breaks, terminal controls,
/// unprintable characters, backslashes and double quotes are written as escapes.
///
/// ```
/// assert_eq!(bide_http::Escaped("one\ntwo").to_string(), r"one\ntwo");
/// assert_eq!(bide_http::Escaped(r#"a "b""#).to_string(), r#"a \"b\""#);
/// assert_eq!(bide_http::Escaped(r"a\b").to_string(), r"a\\b");
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Escaped<T>(pub T);

impl<T: fmt::Display> fmt::Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(Escaping(f), "{}", self.0)
    }
}

struct Escaping<'a, 'f>(&'a mut fmt::Formatter<'f>);

impl fmt::Write for Escaping<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let is_plain = |byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\';
        if text.bytes().all(is_plain) {
            return self.0.write_str(text);
        }
        text.chars().try_for_each(|character| match character {
            '\'' => self.0.write_char(character),
            _ => write!(self.0, "{}", character.escape_debug()),
        })
    }
}

/// Where events go. It is shared by every thread of a server.
#[derive(Clone)]
pub(crate) struct Observer(Arc<dyn Fn(&Event<'_>) + Send + Sync>);

impl Observer {
    pub(crate) fn new(observe: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(observe))
    }

    #[cold]
    pub(crate) fn emit(&self, event: &Event<'_>) {
        // A broken observer has nobody left to report to, and must not take the loop with it.
        let _ = without_waits(|| Error::catch(|| (self.0)(event)));
    }
}

impl Default for Observer {
    fn default() -> Self {
        Self::new(|event| {
            if log::max_level() != LevelFilter::Off {
                log::log!(target: "bide_http", event.level(), "{event}");
            } else if event.level() <= Level::Warn {
                // One write keeps the line whole among threads. `eprintln!` would panic on failure.
                let _ = io::stderr().write_all(format!("bide: {event}\n").as_bytes());
            }
        })
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}
