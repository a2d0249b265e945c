//! A server on a thread of the test's own process.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use bide_http::{Counters, Handler, ServeError, Server, ServerHandle};

use crate::{Client, eventually};

/// A server on a free port of loopback. Dropping it drains it.
#[derive(Debug)]
pub struct TestServer {
    /// Where it listens.
    pub address: SocketAddr,
    /// Its handle.
    pub handle: ServerHandle,
    events: Arc<Mutex<Vec<String>>>,
    thread: Option<JoinHandle<Result<(), ServeError>>>,
}

impl TestServer {
    /// Serves what `factory` makes, with the default settings.
    pub fn new<H: Handler>(factory: impl Fn() -> H + Send + Sync + 'static) -> Self {
        Self::with_settings(Server::new(), 1, factory)
    }

    /// Serves what `factory` makes on `threads` loops, with the settings of `server`.
    pub fn with_settings<H: Handler>(
        server: Server,
        threads: usize,
        factory: impl Fn() -> H + Send + Sync + 'static,
    ) -> Self {
        let events = Arc::<Mutex<Vec<String>>>::default();
        let log = events.clone();
        let server = server
            .port(0)
            .on_event(move |event| log.lock().unwrap().push(event.to_string()));
        let bound = server.bind().expect("loopback has a free port");
        Self {
            address: bound.local_addr().expect("the server has a TCP listener"),
            handle: bound.handle(),
            events,
            thread: Some(thread::spawn(move || {
                bound.serve_on(threads, || Ok(factory()))
            })),
        }
    }

    /// Opens a connection.
    #[must_use]
    pub fn connect(&self) -> Client {
        Client::connect(self.address)
    }

    /// The events so far whose lines start with `prefix`.
    #[must_use]
    pub fn events(&self, prefix: &str) -> Vec<String> {
        self.events
            .lock()
            .unwrap()
            .iter()
            .filter(|line| line.starts_with(prefix))
            .cloned()
            .collect()
    }

    /// Waits until the counters meet `condition`.
    #[track_caller]
    pub fn until(&self, what: &str, condition: impl Fn(Counters) -> bool) {
        eventually(what, || condition(self.handle.counters()));
    }

    /// Drains the server, and waits until `serve` has returned.
    pub fn stop(&mut self) {
        self.handle.drain();
        if let Some(thread) = self.thread.take() {
            thread
                .join()
                .expect("the loop does not panic")
                .expect("the loop does not fail");
        }
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.stop();
        }
    }
}
