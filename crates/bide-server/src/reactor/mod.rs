//! The shell that runs the driver on real sockets.

mod acceptor;
pub(crate) mod listener;
#[cfg(feature = "signals")]
pub(crate) mod signals;
mod stream;
pub(crate) mod team;
#[cfg(feature = "tls")]
pub(crate) mod tls;
mod watchdog;

use std::sync::Arc;
use std::time::Duration;

use self::acceptor::Acceptor;
use self::team::{Seat, Team};
use crate::driver::transport::Readiness;
use crate::driver::{Driver, FIRST_SHELL_TOKEN};
use crate::link::Shared;
use crate::{Error, Handler, Listener, ServeError};

/// How long a drain leaves idle connections open. A busy client's next request may be on its way,
/// and closing under it would lose it; this way it is answered, with `Connection: close`.
const IDLE_GRACE: Duration = Duration::from_millis(100);

/// One loop, ready to be run on the thread that it is sent to.
pub(crate) struct Reactor<'t> {
    seat: Seat<'t>,
    /// The ports are released when the last loop lets go of these.
    listeners: Arc<[Listener]>,
}

impl<'t> Reactor<'t> {
    pub(crate) fn for_team(team: &'t Team, listeners: Vec<Listener>) -> Vec<Self> {
        let listeners = Arc::<[_]>::from(listeners);
        team.seats()
            .map(|seat| Self {
                seat,
                listeners: listeners.clone(),
            })
            .collect()
    }

    pub(crate) fn run<H: Handler>(
        self,
        factory: impl FnOnce() -> Result<H, Error>,
    ) -> Result<(), ServeError> {
        let Self { seat, listeners } = self;
        let Team {
            config,
            observer,
            handle,
            ..
        } = seat.team;
        let shared =
            Shared::new(config, observer.clone(), handle.clone(), false).map_err(ServeError::Io)?;
        let runtime = &shared.runtime;
        let _entered = runtime.enter();
        let mut driver = Driver::new(shared.clone(), Box::new(factory()?));
        let mut acceptor =
            Some(Acceptor::new(&seat, listeners, shared.clone()).map_err(ServeError::Io)?);

        let mut timeout = Some(Duration::ZERO);
        while !driver.is_finished() {
            let polled = runtime.poll(timeout, |event| {
                match event.token().0.checked_sub(FIRST_SHELL_TOKEN) {
                    Some(listener) => acceptor
                        .iter_mut()
                        .for_each(|acceptor| acceptor.signal(listener)),
                    None => driver.signal(event.token().0, readiness(event)),
                }
            });
            polled
                .inspect_err(|_| driver.stop())
                .map_err(ServeError::Io)?;

            let _working = seat.heartbeat().working();
            if let Some(acceptor) = acceptor.take_if(|_| handle.is_draining()) {
                acceptor.close(&mut driver);
                driver.begin_drain(IDLE_GRACE, config.drain_timeout);
            }
            acceptor
                .iter_mut()
                .for_each(|acceptor| acceptor.accept(&mut driver));
            driver.turn();
            timeout = acceptor
                .as_mut()
                .and_then(|acceptor| acceptor.patience(&driver));
            if driver.has_work() {
                timeout = Some(Duration::ZERO);
            }
        }
        Ok(())
    }
}

fn readiness(event: &mio::event::Event) -> Readiness {
    Readiness {
        readable: event.is_readable(),
        writable: event.is_writable() || event.is_write_closed(),
        half_closed: event.is_read_closed(),
        // A hang-up is not enough: a Unix client that closes leaves its requests to be read.
        broken: event.is_error(),
    }
}
