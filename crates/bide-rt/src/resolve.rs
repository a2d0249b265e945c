//! Looking up host names.

use std::cell::RefCell;
use std::collections::HashSet;
use std::error::Error;
use std::ffi::{CString, c_int};
use std::net::IpAddr;
use std::{fmt, io};

use crate::embed::{Notice, Settings, carry};
use crate::pool::{JobError, Pool};
use crate::resume::wait_as;
use crate::scheduler::Scheduler;
use crate::task::Task;
use crate::{Resume, WaitError, sys};

/// The longest name that DNS can carry, without a final dot (RFC 1035, section 2.3.4).
const LONGEST_NAME: usize = 253;

type Answer = Result<Vec<IpAddr>, ResolveError>;

/// Looks up a host name with `getaddrinfo`, on a bounded pool of threads.
///
/// The addresses come in the resolver's order, without repeats. An IP address, in brackets or not,
/// is its own answer.
///
/// # Errors
/// A [`ResolveError`] with the resolver's reason, or holding the [`WaitError`] that ended the wait.
///
/// ```
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let addresses = bide_http::resolve("localhost")?;
/// assert!(addresses.iter().all(|address| address.is_loopback()));
/// # Ok::<(), bide_http::ResolveError>(()) }).unwrap();
/// ```
pub fn resolve(host: &str) -> Result<Vec<IpAddr>, ResolveError> {
    let length = host.strip_suffix('.').unwrap_or(host).len();
    let name = Some(host).filter(|_| (1..=LONGEST_NAME).contains(&length));
    let name = name
        .and_then(|name| CString::new(name).ok())
        .ok_or(ResolveError::InvalidName)?;
    if let Some(address) = parse_literal(host) {
        return Ok(wait_as("resolve", |resume| resume.resume(vec![address]))?);
    }

    let task = Task::running().ok_or(WaitError::CannotWait)?;
    let mut addresses = match &task.scheduler.resolver {
        Resolver::Simulated(lookups) => wait_as("resolve", |resume| {
            lookups.borrow_mut().push((host.into(), resume))
        })??,
        Resolver::System(pool) => match pool.run(move || sys::getaddrinfo(&name)) {
            Ok(answer) => answer.map_err(ResolveError::from_code)?,
            Err(JobError::Wait(error)) => return Err(error.into()),
            Err(JobError::Panicked | JobError::NoThread) => return Err(ResolveError::System),
        },
    };
    let mut seen = HashSet::new();
    addresses.retain(|&address| seen.insert(address));
    Ok(addresses)
}

fn parse_literal(host: &str) -> Option<IpAddr> {
    match host
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        Some(inner) => inner.parse().ok().map(IpAddr::V6),
        None => host.parse().ok(),
    }
}

pub(crate) enum Resolver {
    System(Pool),
    /// Each lookup counts as running until it is answered, even if its wait has ended.
    Simulated(RefCell<Vec<(String, Resume<Answer>)>>),
}

impl Resolver {
    pub(crate) fn new(settings: &Settings) -> Self {
        if settings.simulated {
            Self::Simulated(RefCell::default())
        } else {
            Self::System(Pool::new("resolve", settings.resolver_threads))
        }
    }

    pub(crate) fn pending(&self) -> Vec<String> {
        match self {
            Self::System(_) => Vec::new(),
            Self::Simulated(lookups) => lookups
                .borrow()
                .iter()
                .map(|(host, _)| host.clone())
                .collect(),
        }
    }

    pub(crate) fn answer(&self, scheduler: &Scheduler, host: &str, answer: Answer) -> bool {
        let Self::Simulated(lookups) = self else {
            return false;
        };
        let Some(oldest) = lookups.borrow().iter().position(|(name, _)| name == host) else {
            return false;
        };
        let (_, resume) = lookups.borrow_mut().remove(oldest);
        if resume.try_resume(answer).is_err() {
            scheduler.notify(Notice::LateResume("resolve"));
        }
        true
    }
}

/// Why [`resolve`] gave no addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResolveError {
    /// The name is empty, is longer than 253 bytes, or holds a NUL.
    InvalidName,
    /// `EAI_NONAME`: the name is not known.
    NoName,
    /// `EAI_NODATA`: the name is known, but has no address.
    NoData,
    /// `EAI_AGAIN`: the name server failed for now.
    Again,
    /// `EAI_FAIL`, or a code not listed here: the lookup failed for good.
    Fail,
    /// `EAI_MEMORY`: the resolver ran out of memory.
    Memory,
    /// `EAI_SYSTEM`: the system refused something, such as a descriptor or a thread.
    System,
    /// The wait ended before the lookup did.
    Wait(WaitError),
}

impl ResolveError {
    /// A stable name for the failure: `invalid-name`, the resolver's own (`EAI_NONAME`, ...), or
    /// [the wait's](WaitError::reason).
    #[must_use]
    pub fn reason(&self) -> &'static str {
        match self {
            Self::InvalidName => "invalid-name",
            Self::NoName => "EAI_NONAME",
            Self::NoData => "EAI_NODATA",
            Self::Again => "EAI_AGAIN",
            Self::Fail => "EAI_FAIL",
            Self::Memory => "EAI_MEMORY",
            Self::System => "EAI_SYSTEM",
            Self::Wait(error) => error.reason(),
        }
    }

    fn from_code(code: c_int) -> Self {
        match code {
            libc::EAI_NONAME => Self::NoName,
            #[cfg(any(target_os = "linux", target_vendor = "apple"))]
            libc::EAI_NODATA => Self::NoData,
            libc::EAI_AGAIN => Self::Again,
            libc::EAI_MEMORY => Self::Memory,
            libc::EAI_SYSTEM => Self::System,
            _ => Self::Fail,
        }
    }
}

impl fmt::Display for ResolveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self {
            Self::InvalidName => "it is empty, too long or holds a NUL",
            Self::NoName => "it is not known",
            Self::NoData => "it has no address",
            Self::Again => "the name server failed for now",
            Self::Fail => "the resolver failed",
            Self::Memory => "the resolver ran out of memory",
            Self::System => "the system refused the resolver a resource",
            Self::Wait(error) => return write!(f, "gave up on resolving a host name: {error}"),
        };
        write!(
            f,
            "cannot resolve the host name: {cause} ({})",
            self.reason()
        )
    }
}

impl Error for ResolveError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Wait(error) => Some(error),
            _ => None,
        }
    }
}

impl From<WaitError> for ResolveError {
    fn from(error: WaitError) -> Self {
        Self::Wait(error)
    }
}

impl From<ResolveError> for io::Error {
    fn from(error: ResolveError) -> Self {
        let kind = match error {
            ResolveError::InvalidName => io::ErrorKind::InvalidInput,
            ResolveError::NoName | ResolveError::NoData => io::ErrorKind::NotFound,
            ResolveError::Wait(wait) => wait.io_kind(),
            _ => io::ErrorKind::Other,
        };
        carry(kind, error)
    }
}
