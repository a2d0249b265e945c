//! How a request reaches its connection and its loop, without borrowing either.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;

use bide_proto::{Limits, Millis};
use bide_rt::embed::{Notice, Owner, Runtime};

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
        Ok(Rc::new(Self {
            limits: config.limits(),
            gauges: handle.enrol(runtime.waker()),
            runtime,
            observer,
            handle,
            phase: Cell::new(Phase::Serving),
            ready: RefCell::default(),
        }))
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
    pub(crate) peer: Option<SocketAddr>,
    slot: u32,
    queued: Cell<bool>,
    pub(crate) presence: Cell<Presence>,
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
            peer,
            slot,
            queued: Cell::new(false),
            presence: Cell::new(Presence::Open),
        }
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.endpoint.shared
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
