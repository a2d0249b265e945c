//! Blocks the thread until there is I/O, a wake-up or a timer.

use std::io;
use std::time::Duration;

use mio::{Events, Poll, Registry, Token};

use crate::clock::Clock;

/// Tokens with this bit are the runtime's; the rest are the embedder's.
pub(crate) const RUNTIME_BIT: usize = 1 << (usize::BITS - 1);
pub(crate) const WAKE_UP: Token = Token(usize::MAX);

const EVENTS_PER_TURN: usize = 1024;
/// Kernels limit timeouts in different ways. All of them take a day.
const LONGEST_BLOCK: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct Poller {
    poll: Poll,
    events: Events,
    timer: timer::Timer,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        let timer = timer::Timer::new(poll.registry())?;
        Ok(Self {
            poll,
            events: Events::with_capacity(EVENTS_PER_TURN),
            timer,
        })
    }

    pub(crate) fn registry(&self) -> &Registry {
        self.poll.registry()
    }

    /// Returns by the tick `due`, or after `at_most`. A signal ends it early, with no events.
    pub(crate) fn wait(
        &mut self,
        clock: &Clock,
        due: Option<u64>,
        at_most: Option<Duration>,
    ) -> io::Result<&Events> {
        let for_timer = match due {
            Some(due) if due <= clock.tick() => Some(Duration::ZERO),
            Some(due) if at_most != Some(Duration::ZERO) => self.timer.timeout_for(clock, due)?,
            _ => None,
        };
        let timeout = for_timer.into_iter().chain(at_most).min();
        self.events.clear();
        match self.poll.poll(
            &mut self.events,
            timeout.map(|timeout| timeout.min(LONGEST_BLOCK)),
        ) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => self.timer.observe(&self.events),
        }
        Ok(&self.events)
    }
}

/// epoll's timeout is in whole milliseconds, which would add up to one more to a timer that is
/// already rounded up to a tick. A timerfd is exact, and is set once a tick instead of once a turn.
#[cfg(all(target_os = "linux", not(bide_portable)))]
mod timer {
    use std::os::fd::AsRawFd;

    use mio::Interest;
    use mio::unix::SourceFd;

    use super::{Clock, Duration, Events, LONGEST_BLOCK, Registry, Token, io};
    use crate::sys::TimerFd;

    const TIMER: Token = Token(usize::MAX - 1);

    pub(super) struct Timer {
        fd: TimerFd,
        set_for: Option<u64>,
    }

    impl Timer {
        pub(super) fn new(registry: &Registry) -> io::Result<Self> {
            let fd = TimerFd::new()?;
            registry.register(&mut SourceFd(&fd.as_raw_fd()), TIMER, Interest::READABLE)?;
            Ok(Self { fd, set_for: None })
        }

        pub(super) fn timeout_for(
            &mut self,
            clock: &Clock,
            due: u64,
        ) -> io::Result<Option<Duration>> {
            // One wake-up for a cancelled timer costs less than a syscall for each cancellation.
            if self.set_for.is_none_or(|set_for| due < set_for) {
                self.fd.set(clock.until(due).min(LONGEST_BLOCK))?;
                self.set_for = Some(due);
            }
            Ok(None)
        }

        pub(super) fn observe(&mut self, events: &Events) {
            if events.iter().any(|event| event.token() == TIMER) {
                self.set_for = None;
            }
        }
    }
}

/// kqueue's own timeout is exact.
#[cfg(not(all(target_os = "linux", not(bide_portable))))]
mod timer {
    use super::{Clock, Duration, Events, Registry, io};

    pub(super) struct Timer;

    impl Timer {
        pub(super) fn new(_: &Registry) -> io::Result<Self> {
            Ok(Self)
        }

        pub(super) fn timeout_for(
            &mut self,
            clock: &Clock,
            due: u64,
        ) -> io::Result<Option<Duration>> {
            Ok(Some(clock.until(due)))
        }

        pub(super) fn observe(&mut self, _: &Events) {}
    }
}
