//! Takes new connections from the kernel and gives them to the driver.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bide_proto::Millis;
use mio::unix::SourceFd;
use mio::{Interest, Token};
use socket2::{SockAddr, Socket};

use super::stream::Stream;
use super::team::Seat;
use crate::driver::{Driver, FIRST_SHELL_TOKEN};
use crate::link::{Endpoint, Shared};
use crate::{Event, Listener, sys};

const ACCEPTS_A_TURN: usize = 64;

/// How soon to try again after running out of room. Nothing signals that a descriptor has been
/// freed by a handler, or by another loop.
const RETRY: Duration = Duration::from_millis(50);

/// The least time between two `accept-paused` events.
const WARNING_INTERVAL: Millis = 10_000;

/// A connection that no loop has taken on yet.
pub(super) struct Accepted {
    socket: Socket,
    peer: Option<SocketAddr>,
    listener: usize,
}

pub(super) struct Acceptor<'s> {
    seat: &'s Seat<'s>,
    shared: Rc<Shared>,
    listeners: Arc<[Listener]>,
    /// For each listener: whether its queue may hold a connection.
    pending: Vec<bool>,
    /// For each listener: the endpoint of its last connection, which the next most likely shares.
    endpoints: Vec<Option<Rc<Endpoint>>>,
    /// The connections that the team believes this loop to have.
    counted: usize,
    paused_until: Option<Millis>,
    next_warning: Millis,
}

impl<'s> Acceptor<'s> {
    pub(super) fn new(
        seat: &'s Seat<'s>,
        listeners: Arc<[Listener]>,
        shared: Rc<Shared>,
    ) -> io::Result<Self> {
        for (index, listener) in listeners.iter().enumerate() {
            let token = Token(FIRST_SHELL_TOKEN + index);
            let source = &mut SourceFd(&listener.socket.as_raw_fd());
            shared
                .runtime
                .registry()
                .register(source, token, Interest::READABLE)?;
        }
        seat.wake_by(shared.runtime.waker());
        Ok(Self {
            seat,
            shared,
            pending: vec![true; listeners.len()],
            endpoints: vec![None; listeners.len()],
            listeners,
            counted: 0,
            paused_until: None,
            next_warning: 0,
        })
    }

    pub(super) fn signal(&mut self, listener: usize) {
        self.pending[listener] = true;
    }

    pub(super) fn accept(&mut self, driver: &mut Driver<'_, Stream>) {
        for accepted in self.seat.take_mail() {
            self.adopt(accepted, driver);
        }
        self.paused_until
            .take_if(|until| *until <= self.shared.runtime.now());
        for listener in 0..self.listeners.len() {
            self.accept_from(listener, ACCEPTS_A_TURN, driver);
        }
    }

    /// Takes note of the connections that have closed, and says how long the loop may sleep.
    pub(super) fn patience(&mut self, driver: &Driver<'_, Stream>) -> Option<Duration> {
        if driver.connections() < self.counted {
            self.seat.release(self.counted - driver.connections());
            self.counted = driver.connections();
            self.paused_until = None;
        }
        let pause = self.paused_until.map_or(Duration::ZERO, |_| RETRY);
        self.pending.contains(&true).then_some(pause)
    }

    /// Stops listening. Clients that are queued believe themselves connected, and may have sent a
    /// request, so they are taken first unless somebody else can serve them.
    pub(super) fn close(mut self, driver: &mut Driver<'_, Stream>) {
        for accepted in self.seat.take_last_mail() {
            self.adopt(accepted, driver);
        }
        self.paused_until = None;
        for (index, listener) in self.listeners.clone().iter().enumerate() {
            if !listener.inherited {
                self.signal(index);
                self.accept_from(index, self.seat.team.connection_cap, driver);
            }
            // It fails only if the registration is gone already.
            let _ = self
                .shared
                .runtime
                .registry()
                .deregister(&mut SourceFd(&listener.socket.as_raw_fd()));
        }
    }

    fn accept_from(&mut self, listener: usize, at_most: usize, driver: &mut Driver<'_, Stream>) {
        for _ in 0..at_most {
            if !self.pending[listener] || self.paused_until.is_some() {
                return;
            }
            if self.seat.team.is_full() {
                let cap = self.seat.team.connection_cap;
                return self.pause(&io::Error::other(format!(
                    "at the cap of {cap} connections (max_connections)"
                )));
            }
            match sys::accept(&self.listeners[listener].socket) {
                Ok((socket, peer)) => {
                    if let Some(own) = self.seat.assign(Accepted {
                        socket,
                        peer: canonical(&peer),
                        listener,
                    }) {
                        self.adopt(own, driver);
                    }
                }
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock => self.pending[listener] = false,
                    // These concern one connection, or none.
                    ErrorKind::ConnectionAborted
                    | ErrorKind::ConnectionReset
                    | ErrorKind::Interrupted => {}
                    _ => self.pause(&error),
                },
            }
        }
    }

    fn adopt(&mut self, accepted: Accepted, driver: &mut Driver<'_, Stream>) {
        let endpoint = self.endpoint(&accepted);
        let opened = driver.open(endpoint, accepted.peer, |token| {
            // Both interests, once: with edge triggering they never need changing.
            let interests = Interest::READABLE | Interest::WRITABLE;
            let source = &mut SourceFd(&accepted.socket.as_raw_fd());
            self.shared
                .runtime
                .registry()
                .register(source, Token(token), interests)?;
            Stream::new(accepted.socket, &self.listeners[accepted.listener])
        });
        match opened {
            Ok(()) => self.counted += 1,
            Err(error) => {
                self.seat.release(1);
                self.pause(&error);
            }
        }
    }

    fn endpoint(&mut self, accepted: &Accepted) -> Rc<Endpoint> {
        let listener = &self.listeners[accepted.listener];
        let address = match listener.address().socket_addr() {
            Some(any) if any.ip().is_unspecified() => accepted
                .socket
                .local_addr()
                .ok()
                .as_ref()
                .and_then(canonical),
            address => address,
        };
        let last = &mut self.endpoints[accepted.listener];
        last.take_if(|last| last.address != address);
        let secure = Stream::is_secure(listener);
        last.get_or_insert_with(|| {
            Rc::new(Endpoint {
                shared: self.shared.clone(),
                address,
                secure,
            })
        })
        .clone()
    }

    fn pause(&mut self, reason: &io::Error) {
        let now = self.shared.runtime.now();
        self.paused_until = Some(self.shared.runtime.after(RETRY));
        if now >= self.next_warning {
            self.next_warning = now + WARNING_INTERVAL;
            self.shared.observer.emit(&Event::AcceptPaused { reason });
        }
    }
}

/// The address, with IPv4 as itself even when it came through an IPv6 socket.
fn canonical(address: &SockAddr) -> Option<SocketAddr> {
    let mut address = address.as_socket()?;
    address.set_ip(address.ip().to_canonical());
    Some(address)
}
