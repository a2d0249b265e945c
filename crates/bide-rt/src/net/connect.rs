//! Connecting to whichever of a host's addresses answers first, in the manner of RFC 8305.

use std::collections::VecDeque;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use std::{fmt, io, mem};

use mio::Interest;

use super::TcpStream;
use super::source::{Direction, Source};
use crate::resume::wait_as;
use crate::wait::Wait;
use crate::{WaitError, resolve, with_deadline};

/// How long an address has to itself before the next is tried as well (RFC 8305, section 5).
const HEAD_START: Duration = Duration::from_millis(250);

/// Opens a TCP connection to `host`, which is a name or an IP address.
///
/// A name goes through [`resolve`]. Its addresses are tried in order, with IPv6 and IPv4 taking
/// turns. One that has not answered in 250 ms, or in its share of a nearer deadline, keeps trying
/// while the next begins, and the first to connect wins.
///
/// Without a [deadline](with_deadline), a host that never answers takes as long as the system allows:
/// about two minutes on Linux.
///
/// # Errors
/// The message names the host and port. The kind and the source are those of the failed lookup, the
/// failed wait, or the first address to fail.
///
/// ```
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// # let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
/// # let port = listener.local_addr()?.port();
/// let upstream = bide_http::net::connect("127.0.0.1", port)?;
/// assert_eq!(upstream.peer_addr()?.port(), port);
/// # Ok::<(), std::io::Error>(()) }).unwrap();
/// ```
pub fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let connected = resolve(host)
        .map_err(io::Error::from)
        .and_then(|addresses| {
            let dialer = Dialer {
                port,
                untried: alternate_families(addresses),
                pending: Vec::new(),
                first_failure: None,
            };
            dialer.run()
        });
    connected.map_err(|cause| {
        let host = host.to_owned();
        io::Error::new(cause.kind(), ConnectError { host, port, cause })
    })
}

/// A broken route usually takes a whole family with it.
fn alternate_families(addresses: Vec<IpAddr>) -> VecDeque<IpAddr> {
    let leader = addresses.first().map(IpAddr::is_ipv6);
    let (mut next, mut other): (VecDeque<_>, _) = addresses
        .into_iter()
        .partition(|address| Some(address.is_ipv6()) == leader);
    let mut order = VecDeque::new();
    while let Some(address) = next.pop_front().or_else(|| other.pop_front()) {
        order.push_back(address);
        mem::swap(&mut next, &mut other);
    }
    order
}

type Attempt = Source<mio::net::TcpStream>;

struct Dialer {
    port: u16,
    untried: VecDeque<IpAddr>,
    pending: Vec<Attempt>,
    first_failure: Option<io::Error>,
}

impl Dialer {
    fn run(mut self) -> io::Result<TcpStream> {
        loop {
            let time_left = time_left()?;
            self.start_next();
            if self.pending.is_empty() {
                let no_address = || crate::ResolveError::NoData.into();
                return Err(self.first_failure.unwrap_or_else(no_address));
            }
            let patience = match u32::try_from(self.untried.len()).unwrap_or(u32::MAX) {
                0 => Duration::MAX,
                others => HEAD_START.min(time_left / others.saturating_add(1)),
            };
            match with_deadline(patience, || self.next_to_finish()).map(confirm) {
                Ok(Ok(stream)) => return Ok(stream),
                Ok(Err(error)) => self.note(error),
                // If it was the caller's deadline, `time_left` says so next.
                Err(WaitError::DeadlinePassed) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Starts on the next address that does not fail at once, if there is one.
    fn start_next(&mut self) {
        while let Some(address) = self.untried.pop_front() {
            let attempt = mio::net::TcpStream::connect(SocketAddr::new(address, self.port))
                .and_then(|socket| Source::new(socket, Interest::READABLE | Interest::WRITABLE));
            match attempt {
                Ok(attempt) => return self.pending.push(attempt),
                Err(error) => self.note(error),
            }
        }
    }

    /// A socket turns writable when its handshake ends, well or badly.
    fn next_to_finish(&mut self) -> Result<Attempt, WaitError> {
        loop {
            let mut finished = None;
            wait_as("connect", |resume| {
                let mut attempts = self.pending.iter();
                finished = attempts.position(|attempt| Direction::Write.is_ready(&attempt.io));
                if finished.is_some() {
                    return resume.resume(());
                }
                for attempt in &self.pending {
                    attempt.notify(Direction::Write, resume.clone());
                }
            })?;
            if let Some(index) = finished {
                return Ok(self.pending.remove(index));
            }
        }
    }

    fn note(&mut self, failure: io::Error) {
        self.first_failure.get_or_insert(failure);
    }
}

fn confirm(attempt: Attempt) -> io::Result<TcpStream> {
    if let Some(error) = attempt.io.take_error()? {
        return Err(error);
    }
    attempt.io.set_nodelay(true)?;
    Ok(TcpStream(attempt))
}

/// How long until the caller's deadline. It fails as a wait would.
fn time_left() -> Result<Duration, WaitError> {
    let wait = Wait::begin("connect")?;
    let now = wait.task.scheduler.clock.nanos();
    Ok(Duration::from_nanos(wait.deadline.saturating_sub(now)))
}

#[derive(Debug)]
struct ConnectError {
    host: String,
    port: u16,
    cause: io::Error,
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, cause } = self;
        write!(f, "cannot connect to {host:?}, port {port}: {cause}")
    }
}

impl Error for ConnectError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.cause)
    }
}

#[cfg(test)]
mod tests {
    use super::alternate_families;

    #[test]
    fn families_take_turns_and_keep_their_order() {
        let parse = |list: &str| list.split(' ').map(|ip| ip.parse().unwrap()).collect();
        let order = alternate_families(parse("::1 ::2 ::3 ::4 127.0.0.1 127.0.0.2"));
        assert_eq!(order, parse("::1 127.0.0.1 ::2 127.0.0.2 ::3 ::4"));
    }
}
