//! A record of each request, made when its response is written or never will be.

mod spool;

use std::cell::{LazyCell, OnceCell, RefCell};
use std::fmt::{self, Write as _};
use std::io::{self, Write};
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use log::{Level, LevelFilter};

use self::spool::Spool;
use super::{ClientInfo, RequestId};
use crate::{
    Answer, AnswerState, Escaped, Layer, Method, Next, Outcome, Request, Route, StatusCode, now,
};

const LOG_TARGET: &str = "bide_http::access";

/// A line shows this much of a method or target, so that no request can fill the log.
const MAX_SHOWN_BYTES: usize = 1024;

/// Logs one line for each request, with what really became of it. See [`Access`] for the line.
///
/// Register it first, so that it sees the requests that other layers refuse. It shows the client and
/// id that [`TrustedProxies`](super::TrustedProxies) and [`RequestIds`](super::RequestIds) found.
/// Put those before any layer that waits, or a client that leaves unanswered is logged without.
///
/// ```
/// use bide_http::middleware::AccessLog;
///
/// let lines = AccessLog::new();
/// let slow_requests = AccessLog::from_fn(|access| {
///     if access.duration.as_secs() >= 1 {
///         eprintln!("slow: {access}");
///     }
/// });
/// ```
#[derive(Clone)]
#[must_use = "a layer does nothing until it is registered"]
pub struct AccessLog {
    record: Rc<dyn Fn(&Access<'_>)>,
    shows_query: bool,
}

impl AccessLog {
    /// Logs through the `log` crate, at `info` with the target `bide_http::access`. With no logger
    /// installed, the lines go [to](Self::to) standard error.
    pub fn new() -> Self {
        let fallback = LazyCell::new(|| Self::to(io::stderr()));
        Self::from_fn(move |access| {
            if log::max_level() == LevelFilter::Off {
                (fallback.record)(access);
            } else {
                log::log!(target: LOG_TARGET, Level::Info, "{access}");
            }
        })
    }

    /// Writes the lines to `out`, each after its time in UTC.
    ///
    /// A thread of the layer's writes them in batches, so a slow `out` never stalls the loop. Lines
    /// that would put it 4 MiB behind, or that `out` refuses, are dropped, and a later line says how
    /// many. Dropping the layer waits up to a second for the last ones.
    ///
    /// # Panics
    ///
    /// If the system refuses the thread.
    pub fn to(out: impl Write + Send + 'static) -> Self {
        let spool = Spool::start(out);
        let line = RefCell::new(Line::default());
        Self::from_fn(move |access| spool.push(line.borrow_mut().of(access)))
    }

    /// Calls `record` in place of writing a line: for metrics, or a format of your own. It runs on
    /// the loop and cannot wait.
    pub fn from_fn(record: impl Fn(&Access<'_>) + 'static) -> Self {
        Self {
            record: Rc::new(record),
            shows_query: true,
        }
    }

    /// Leaves the query out of the target, for a service whose links carry secrets.
    pub fn without_query(mut self) -> Self {
        self.shows_query = false;
        self
    }
}

impl Default for AccessLog {
    fn default() -> Self {
        Self::new()
    }
}

impl Layer for AccessLog {
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        let start = now();
        // Inner layers find the client and the id, so the hook is made after they have run.
        let answer = next.run(req);
        let target = if self.shows_query {
            req.target()
        } else {
            req.path()
        };
        let (record, target) = (self.record.clone(), Box::<str>::from(target));
        let (method, early) = (req.method(), Findings::of(req));
        // Behind a layer that waits they have not run even now, so look again at the response.
        let late = (answer.state() != AnswerState::Ready).then(Rc::<OnceCell<_>>::default);
        let answer = match late.clone() {
            Some(late) => answer.map(req, move |req, _| _ = late.set(Findings::of(req))),
            None => answer,
        };
        req.on_done(move |done| {
            let found = late.as_deref().and_then(OnceCell::get).unwrap_or(&early);
            record(&Access {
                client: found.client,
                method: &method,
                target: &target,
                pattern: found.route.as_ref().map(Route::pattern),
                id: found.id.as_ref(),
                status: done.status,
                bytes_sent: done.bytes_sent,
                duration: now().saturating_duration_since(start),
                outcome: done.outcome,
            });
        });
        answer
    }
}

/// What the layers and routers further in have learned of a request.
struct Findings {
    client: ClientInfo,
    route: Option<Route>,
    id: Option<RequestId>,
}

impl Findings {
    fn of(req: &Request<'_>) -> Self {
        Self {
            client: ClientInfo::of(req),
            route: req.route(),
            id: req.attached().copied(),
        }
    }
}

impl fmt::Debug for AccessLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessLog")
            .field("shows_query", &self.shows_query)
            .finish_non_exhaustive()
    }
}

/// The latest line. Its time stamp serves for all the lines of a millisecond.
#[derive(Default)]
struct Line {
    text: String,
    millisecond: Option<u128>,
    stamp_length: usize,
}

impl Line {
    fn of(&mut self, access: &Access<'_>) -> &str {
        let since_epoch = UNIX_EPOCH.elapsed().unwrap_or_default();
        let millisecond = Some(since_epoch.as_millis());
        if self.millisecond != millisecond {
            let stamp = humantime::format_rfc3339_millis(UNIX_EPOCH + since_epoch);
            self.text = format!("{stamp} ");
            (self.millisecond, self.stamp_length) = (millisecond, self.text.len());
        }
        self.text.truncate(self.stamp_length);
        writeln!(self.text, "{access}").expect("a string takes any write");
        &self.text
    }
}

/// One finished request. It displays as a line of the [`AccessLog`]:
///
/// ```text
/// 203.0.113.9 "GET /users/7?full" 200 512 0.084ms id=4f0c2a
/// 203.0.113.9 "GET /wait" - 0 1500.210ms client-closed
/// ```
///
/// That is the client, the request, the status, the bytes and the duration, then `client-closed` or
/// `failed` if the response did not get out, then any id. What is unknown is `-`. The client's text
/// is [escaped](Escaped), and cut after 1 KiB.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Access<'a> {
    /// Who asked.
    pub client: ClientInfo,
    /// The method.
    pub method: &'a Method,
    /// The target, as it was sent.
    pub target: &'a str,
    /// The pattern of the route that matched, which makes a good label for a metric.
    pub pattern: Option<&'a str>,
    /// The request's id.
    pub id: Option<&'a RequestId>,
    /// The response's status, if it came to a response.
    pub status: Option<StatusCode>,
    /// The bytes of the body that were handed to the kernel, after any compression.
    pub bytes_sent: u64,
    /// The time from reaching the layer until the last byte was handed over, or the end.
    pub duration: Duration,
    /// Whether the response got out.
    pub outcome: Outcome,
}

impl fmt::Display for Access<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.client.ip {
            Some(ip) => write!(f, "{ip} \"")?,
            None => f.write_str("- \"")?,
        }
        show(self.method.as_str(), f)?;
        f.write_char(' ')?;
        show(self.target, f)?;
        let status = self.status.as_ref().map_or("-", StatusCode::as_str);
        let micros = u64::try_from(self.duration.as_micros()).unwrap_or(u64::MAX);
        let (millis, fraction) = (micros / 1000, micros % 1000);
        write!(
            f,
            "\" {status} {} {millis}.{fraction:03}ms",
            self.bytes_sent
        )?;
        f.write_str(match self.outcome {
            Outcome::Written => "",
            Outcome::ClientClosed => " client-closed",
            Outcome::Failed => " failed",
        })?;
        self.id.map_or(Ok(()), |id| write!(f, " id={id}"))
    }
}

fn show(text: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let (shown, rest) = text.split_at(text.floor_char_boundary(MAX_SHOWN_BYTES));
    fmt::Display::fmt(&Escaped(shown), f)?;
    f.write_str(if rest.is_empty() { "" } else { "..." })
}
