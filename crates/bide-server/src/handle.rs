//! What other threads can see of a server and ask of it.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bide_rt::embed::LoopWaker;

/// Drains a server and reads its counters, from any thread.
///
/// ```
/// use bide_http::{Response, Server, handler};
///
/// let server = Server::new().port(0).bind()?;
/// let handle = server.handle();
/// let thread = std::thread::spawn(|| server.serve(handler(|_req| Response::text("hi"))));
///
/// handle.drain();
/// thread.join().unwrap()?;
/// # Ok::<(), bide_http::ServeError>(())
/// ```
#[derive(Clone)]
pub struct ServerHandle(Arc<Control>);

#[derive(Default)]
struct Control {
    draining: AtomicBool,
    loops: Mutex<Vec<(Arc<Gauges>, LoopWaker)>>,
}

/// A server's counters at one moment, summed over its loops.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Connections open now.
    pub connections: u64,
    /// Coroutines and held requests now.
    pub waiting: u64,
    /// Bytes of coroutine stack held now.
    pub stack_bytes: u64,
    /// The deepest stack seen at a wait, in bytes.
    pub deepest_stack: u64,
    /// Connections accepted since the start.
    pub accepted: u64,
    /// Requests passed to the handler since the start.
    pub requests: u64,
}

impl ServerHandle {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// Starts a drain and returns at once.
    ///
    /// The server stops accepting, closes idle connections, and lets the rest finish within
    /// [`drain_timeout`](crate::Server::drain_timeout). Then `serve` returns.
    pub fn drain(&self) {
        self.0.draining.store(true, Ordering::SeqCst);
        for (_, waker) in self.loops().iter() {
            waker.wake();
        }
    }

    /// Whether a drain has been asked for.
    #[must_use]
    pub fn is_draining(&self) -> bool {
        self.0.draining.load(Ordering::SeqCst)
    }

    /// The counters, no older than each loop's last turn.
    #[must_use]
    pub fn counters(&self) -> Counters {
        let mut sum = Counters::default();
        for (gauges, _) in self.loops().iter() {
            sum.connections += gauges.connections.get();
            sum.waiting += gauges.coroutines.get() + gauges.held.get();
            sum.stack_bytes += gauges.stack_bytes.get();
            sum.deepest_stack = sum.deepest_stack.max(gauges.deepest_stack.get());
            sum.accepted += gauges.accepted.get();
            sum.requests += gauges.requests.get();
        }
        sum
    }

    /// Enrols a loop, and gives it the gauges that it alone writes.
    pub(crate) fn enrol(&self, waker: LoopWaker) -> Arc<Gauges> {
        let gauges = Arc::<Gauges>::default();
        self.loops().push((gauges.clone(), waker));
        gauges
    }

    fn loops(&self) -> MutexGuard<'_, Vec<(Arc<Gauges>, LoopWaker)>> {
        self.0.loops.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for ServerHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerHandle")
            .field("draining", &self.is_draining())
            .field("counters", &self.counters())
            .finish()
    }
}

/// One loop's counters, on a cache line of their own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Gauges {
    pub(crate) connections: Gauge,
    pub(crate) coroutines: Gauge,
    pub(crate) held: Gauge,
    pub(crate) stack_bytes: Gauge,
    pub(crate) deepest_stack: Gauge,
    pub(crate) accepted: Gauge,
    pub(crate) requests: Gauge,
}

/// A number with one writer, which therefore needs no locked instruction to change it.
#[derive(Default)]
pub(crate) struct Gauge(AtomicU64);

impl Gauge {
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn set(&self, value: usize) {
        self.0.store(value as u64, Ordering::Relaxed);
    }

    pub(crate) fn add(&self, change: i64) {
        self.0
            .store(self.get().wrapping_add_signed(change), Ordering::Relaxed);
    }
}
