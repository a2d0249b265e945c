//! The shell that runs the driver with no sockets.

use std::cell::{Cell, RefCell};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, mem, thread};

use bide_rt::ResolveError;

use super::wire::{ServerEnd, Wire};
use super::{Call, Client, Reply};
use crate::driver::Driver;
use crate::driver::transport::Readiness;
use crate::event::Observer;
use crate::link::{Endpoint, Shared};
use crate::{Counters, Handler, Server};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// The clock ends after some centuries, and `Duration::MAX` must leave it room to go on.
const LONGEST_ADVANCE: Duration = Duration::from_hours(10 * 366 * 24);

/// A server for tests. Clones are the same server.
///
/// When the last clone and the last client are dropped, the waits that remain are ended.
#[derive(Clone)]
pub struct Host(Rc<Inner>);

struct Inner {
    driver: RefCell<Driver<'static, ServerEnd>>,
    shared: Rc<Shared>,
    endpoint: Rc<Endpoint>,
    drain_timeout: Duration,
    events: Arc<Mutex<Vec<String>>>,
    awaits_blocking: Cell<bool>,
}

impl Host {
    /// Hosts `handler` with the default settings.
    pub fn new(handler: impl Handler + 'static) -> Self {
        Self::with_settings(Server::new(), handler)
    }

    /// Hosts `handler` with the limits and timeouts of `server`. Its listeners, observer and
    /// connection cap play no part.
    ///
    /// # Panics
    ///
    /// If a setting is bad.
    #[track_caller]
    pub fn with_settings(server: Server, handler: impl Handler + 'static) -> Self {
        server.config.check().expect("the settings are good");
        let events = Arc::<Mutex<Vec<String>>>::default();
        let log = events.clone();
        let observer = Observer::new(move |event| {
            log.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(event.to_string());
        });
        let shared = Shared::new(&server.config, observer, server.handle, true)
            .expect("a runtime can be made");
        let address = Some(SocketAddr::new(LOOPBACK, server.config.port));
        let host = Self(Rc::new(Inner {
            driver: RefCell::new(Driver::new(shared.clone(), Box::new(handler))),
            endpoint: Rc::new(Endpoint {
                shared: shared.clone(),
                address,
                secure: false,
            }),
            shared,
            drain_timeout: server.config.drain_timeout,
            events,
            awaits_blocking: Cell::new(true),
        }));
        host.run();
        host
    }

    /// Opens a connection from 127.0.0.1.
    #[must_use]
    pub fn connect(&self) -> Client {
        self.connect_from(SocketAddr::new(LOOPBACK, 50_000))
    }

    /// Opens a connection that seems to come from `peer`. Once a drain has begun, it is reset.
    #[must_use]
    pub fn connect_from(&self, peer: SocketAddr) -> Client {
        let wire = Rc::new(RefCell::new(Wire::default()));
        let mut driver = self.0.driver.borrow_mut();
        if driver.is_draining() {
            wire.borrow_mut().refuse();
        } else {
            let opened = driver.open(self.0.endpoint.clone(), Some(peer), |token| {
                Ok(ServerEnd::new(&wire, token))
            });
            opened.expect("attaching a wire cannot fail");
        }
        drop(driver);
        self.run();
        Client::new(self.clone(), wire)
    }

    /// Sends `call` on a connection of its own, and reads the reply.
    ///
    /// # Panics
    ///
    /// If there is no whole reply without time passing.
    #[track_caller]
    pub fn fetch(&self, call: Call) -> Reply {
        let client = self.connect();
        client.send(&call);
        if call.is_head() {
            client.reply_to_head()
        } else {
            client.reply()
        }
    }

    /// [Fetches](Self::fetch) `target` with GET.
    #[track_caller]
    pub fn get(&self, target: &str) -> Reply {
        self.fetch(Call::get(target))
    }

    /// Runs the server until it has nothing left to do. A test needs this only after it has itself
    /// resumed a wait or used a responder.
    pub fn run(&self) {
        let Inner { driver, shared, .. } = &*self.0;
        let _entered = shared.runtime.enter();
        let mut driver = driver.borrow_mut();
        let mut timeout = Some(Duration::ZERO);
        loop {
            shared
                .runtime
                .poll(timeout, |_| {})
                .expect("the runtime can poll");
            if shared.handle.is_draining() && !driver.is_draining() {
                driver.begin_drain(Duration::ZERO, self.0.drain_timeout);
            }
            driver.turn();
            let due = shared
                .runtime
                .next_timer()
                .is_some_and(|at| at <= shared.runtime.now());
            timeout = if driver.has_work()
                || due
                || shared.handle.is_draining() != driver.is_draining()
            {
                Some(Duration::ZERO)
            } else if self.0.awaits_blocking.get() && shared.runtime.blocking_jobs() > 0 {
                None
            } else {
                return;
            };
        }
    }

    /// Moves the clock, by ten years at most, and runs each timer on the way at its own time.
    pub fn advance(&self, by: Duration) {
        let runtime = &self.0.shared.runtime;
        let end = runtime.after(by.min(LONGEST_ADVANCE));
        self.run();
        while runtime.now() < end {
            let next = runtime.next_timer().map_or(end, |timer| timer.min(end));
            runtime.advance(Duration::from_millis(next - runtime.now()));
            self.run();
        }
    }

    /// Says whether running the server includes waiting, in real time, for its `blocking` jobs. It
    /// does at first. Turn it off to test what happens while a job is stuck.
    pub fn await_blocking_jobs(&self, awaits: bool) {
        self.0.awaits_blocking.set(awaits);
    }

    /// The names that handlers are waiting to have resolved, oldest first. No real lookup is made.
    #[must_use]
    pub fn lookups(&self) -> Vec<String> {
        self.0.shared.runtime.pending_lookups()
    }

    /// Answers the oldest lookup of `name`.
    ///
    /// # Panics
    ///
    /// If there is none.
    #[track_caller]
    pub fn answer_lookup(&self, name: &str, answer: Result<Vec<IpAddr>, ResolveError>) {
        assert!(
            self.0.shared.runtime.answer_lookup(name, answer),
            "nobody has looked up {name}"
        );
        self.run();
    }

    /// Starts a drain.
    pub fn drain(&self) {
        self.0.shared.handle.drain();
        self.run();
    }

    /// Whether a drain has finished, so that a real server's `serve` would have returned.
    #[must_use]
    pub fn is_drained(&self) -> bool {
        self.0.driver.borrow().is_finished()
    }

    /// Takes the events so far, each as the line that it is logged as.
    #[must_use]
    pub fn events(&self) -> Vec<String> {
        mem::take(&mut self.0.events.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The server's counters.
    #[must_use]
    pub fn counters(&self) -> Counters {
        self.0.shared.handle.counters()
    }

    pub(super) fn signal(&self, token: usize, readiness: Readiness) {
        self.0.driver.borrow_mut().signal(token, readiness);
        self.run();
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if !thread::panicking() {
            let _entered = self.shared.runtime.enter();
            self.driver.get_mut().stop();
        }
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host")
            .field("counters", &self.counters())
            .finish_non_exhaustive()
    }
}
