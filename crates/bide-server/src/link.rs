//! How a request reaches its connection and its loop, without borrowing either.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr, SocketAddrV6};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use bide_proto::{Limits, Millis};
use bide_rt::embed::{Notice, Owner, Runtime};

use crate::answer::holds::Holds;
use crate::config::Config;
use crate::event::Observer;
use crate::handle::Gauges;
use crate::{Event, ServerHandle};

/// What everything on one loop has in common.
pub(crate) struct Shared {
    pub(crate) runtime: Runtime,
    pub(crate) limits: Limits,
    pub(crate) observer: Observer,
    pub(crate) handle: ServerHandle,
    pub(crate) gauges: Arc<Gauges>,
    pub(crate) phase: Cell<Phase>,
    /// By the real clock. The turn's poll is over by then.
    pub(crate) turn_began: Cell<Instant>,
    /// The bytes of bodies put out for coroutines since those last ran.
    pub(crate) fed: Cell<usize>,
    pub(crate) holds: Holds,
    /// The slots of the connections that have work to do, in the order that they get to do it.
    pub(crate) ready: RefCell<VecDeque<u32>>,
}

/// A loop's way from serving to stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Serving,
    /// Each response now closes its connection.
    Draining,
    /// Connections with nothing to do are closed as well.
    ClosingIdle,
    /// Time is up: waits fail, and their last responses get a moment to leave.
    Expired,
    Stopped,
}

impl Shared {
    pub(crate) fn new(
        config: &Config,
        observer: Observer,
        handle: ServerHandle,
        simulated: bool,
    ) -> io::Result<Rc<Self>> {
        let notices = observer.clone();
        let runtime = Runtime::new(config.runtime(simulated), move |notice| match notice {
            Notice::LateResume(wait) => notices.emit(&Event::LateResume { wait }),
            Notice::TaskPanicked(message) => notices.emit(&Event::TaskFailed { message }),
            Notice::SpawnFailed(error) => notices.emit(&Event::TaskFailed {
                message: &error.to_string(),
            }),
        })?;
        let shared = Rc::new(Self {
            limits: config.limits(),
            gauges: handle.enrol(runtime.waker()),
            runtime,
            observer,
            handle,
            phase: Cell::new(Phase::Serving),
            turn_began: Cell::new(Instant::now()),
            fed: Cell::new(0),
            holds: Holds::default(),
            ready: RefCell::default(),
        });
        let weak = Rc::downgrade(&shared);
        shared.runtime.list_other_waiters(move || {
            let held = |shared: Rc<Self>| shared.holds.waiters(shared.runtime.now());
            weak.upgrade().map(held).unwrap_or_default()
        });
        Ok(shared)
    }

    /// Copies the runtime's figures to where other threads can read them.
    pub(crate) fn publish_counters(&self) {
        let stats = self.runtime.stats();
        self.gauges.coroutines.set(stats.waiters);
        self.gauges.stack_bytes.set(stats.stack_bytes);
        self.gauges.deepest_stack.set(stats.deepest_stack);
    }
}

/// The server's end of a connection. Connections to one address share it.
pub(crate) struct Endpoint {
    pub(crate) shared: Rc<Shared>,
    pub(crate) address: Option<SocketAddr>,
    pub(crate) secure: bool,
}

/// The part of a connection that its requests may hold, even after it has closed.
pub(crate) struct Link {
    pub(crate) endpoint: Rc<Endpoint>,
    peer: Option<Peer>,
    slot: u32,
    queued: Cell<bool>,
    /// A poll found the next bytes waiting, between two requests.
    pub(crate) announced: Cell<bool>,
    pub(crate) presence: Cell<Presence>,
}

/// A socket address in 24 bytes where the standard one takes 32, by leaving out IPv6's flow label.
#[derive(Clone, Copy)]
struct Peer {
    ip: IpAddr,
    port: u16,
    scope: u32,
}

impl From<SocketAddr> for Peer {
    fn from(address: SocketAddr) -> Self {
        let scope = match address {
            SocketAddr::V4(_) => 0,
            SocketAddr::V6(address) => address.scope_id(),
        };
        Self {
            ip: address.ip(),
            port: address.port(),
            scope,
        }
    }
}

impl From<Peer> for SocketAddr {
    fn from(Peer { ip, port, scope }: Peer) -> Self {
        match ip {
            IpAddr::V4(_) => Self::new(ip, port),
            IpAddr::V6(ip) => SocketAddrV6::new(ip, port, 0, scope).into(),
        }
    }
}

/// How much of a connection is left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Presence {
    Open,
    /// The client's FIN has been seen. Bytes from before it may be unread, and it may still listen.
    HalfClosed,
    /// The connection has closed, for the client's reasons.
    Left,
    /// The connection has closed, for the server's reasons.
    Cut,
}

impl Link {
    pub(crate) fn new(endpoint: Rc<Endpoint>, peer: Option<SocketAddr>, slot: u32) -> Self {
        Self {
            endpoint,
            peer: peer.map(Peer::from),
            slot,
            queued: Cell::new(false),
            announced: Cell::new(false),
            presence: Cell::new(Presence::Open),
        }
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.endpoint.shared
    }

    pub(crate) fn peer(&self) -> Option<SocketAddr> {
        self.peer.map(SocketAddr::from)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.presence.get() >= Presence::Left
    }

    /// Asks the driver to give the connection a turn.
    pub(crate) fn wake(&self) {
        if !self.is_closed() && !self.queued.replace(true) {
            self.shared().ready.borrow_mut().push_back(self.slot);
        }
    }

    /// Notes that the turn asked for is being taken.
    pub(crate) fn dequeue(&self) {
        self.queued.set(false);
    }
}

/// A coroutine that works for the connection itself must outlast the client's FIN, and any deadline.
impl Owner for Link {
    fn take_close_notice(&self) -> bool {
        self.is_closed()
    }

    fn deadline(&self) -> Option<Millis> {
        None
    }

    fn describe(&self) -> String {
        "a file being sent".to_owned()
    }
}
