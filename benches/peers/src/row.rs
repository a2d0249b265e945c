//! The shape of a row: some work, the servers that do it, and what Bide is held to.

use crate::call::Call;
use crate::figures::Metric;
use crate::server::Server;
use crate::target::{Bound, Target};

pub struct Row {
    pub name: String,
    pub about: String,
    pub work: Work,
    pub servers: Vec<Server>,
    pub setup: Setup,
    pub targets: Vec<Target>,
    /// The row's run time as a multiple of `--seconds`.
    pub stretch: f64,
}

pub enum Work {
    /// Traffic from wrk, which is light enough to keep up with small answers.
    Wrk(Traffic),
    /// Traffic from the built-in client.
    Client(Traffic),
    /// The memory of connections that have each had an answer.
    Idle,
    /// The memory of connections that each wait for an answer from this path.
    Parked(&'static str),
    /// One `POST /wake` for this many requests that wait on this path.
    Wake(&'static str, usize),
    /// One event for this many subscribers.
    FanOut(usize),
    /// WebSocket messages of this length.
    Echo(usize),
}

/// Connections that each send a batch, wait for its answers, and send the next.
#[derive(Clone)]
pub struct Traffic {
    /// Taken in turn.
    pub calls: Vec<Call>,
    pub connections: usize,
    /// Requests in a batch.
    pub depth: usize,
}

/// What the server is started with.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    pub files: bool,
    pub layers: bool,
    pub gzip: bool,
    pub tls: bool,
}

impl Row {
    pub fn new(name: impl Into<String>, about: impl Into<String>, work: Work) -> Self {
        Self {
            name: name.into(),
            about: about.into(),
            work,
            servers: vec![Server::Bide],
            setup: Setup::default(),
            targets: Vec::new(),
            stretch: 1.0,
        }
    }

    pub fn beside(mut self, peers: &[Server]) -> Self {
        self.servers.extend(peers);
        self
    }

    pub fn setup(self, setup: Setup) -> Self {
        Self { setup, ..self }
    }

    pub fn stretch(self, stretch: f64) -> Self {
        Self { stretch, ..self }
    }

    pub fn target(mut self, metric: Metric, bound: Bound) -> Self {
        self.targets.push(Target { metric, bound });
        self
    }

    pub fn matches(&self, filter: &str) -> bool {
        let rest = self.name.strip_prefix(filter);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    }

    pub fn is_memory(&self) -> bool {
        matches!(self.work, Work::Idle | Work::Parked(_))
    }

    pub fn traffic(&self) -> Option<&Traffic> {
        match &self.work {
            Work::Wrk(traffic) | Work::Client(traffic) => Some(traffic),
            _ => None,
        }
    }
}

impl Traffic {
    pub fn of(call: Call, connections: usize) -> Self {
        Self::cycle(vec![call], connections)
    }

    pub fn cycle(calls: Vec<Call>, connections: usize) -> Self {
        Self {
            calls,
            connections,
            depth: 1,
        }
    }

    pub fn pipelined(self, depth: usize) -> Self {
        Self { depth, ..self }
    }
}
