//! A runtime's time: nanoseconds since its creation, and the millisecond *ticks* that timers use.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// A time, in either unit, that does not come.
pub(crate) const NEVER: u64 = u64::MAX;

const NANOS_PER_TICK: u64 = 1_000_000;

pub(crate) struct Clock {
    origin: Instant,
    /// The time of a simulated clock.
    moved: Option<Cell<u64>>,
    tick: Cell<u64>,
}

impl Clock {
    pub(crate) fn new(simulated: bool) -> Self {
        Self {
            origin: Instant::now(),
            moved: simulated.then(Cell::default),
            tick: Cell::new(0),
        }
    }

    pub(crate) fn is_simulated(&self) -> bool {
        self.moved.is_some()
    }

    /// The tick at the last [`refresh`](Self::refresh).
    #[inline]
    pub(crate) fn tick(&self) -> u64 {
        self.tick.get()
    }

    pub(crate) fn refresh(&self) -> u64 {
        self.tick.set(self.nanos() / NANOS_PER_TICK);
        self.tick()
    }

    /// A fresh reading.
    pub(crate) fn nanos(&self) -> u64 {
        self.moved
            .as_ref()
            .map_or_else(|| saturating_nanos(self.origin.elapsed()), Cell::get)
    }

    #[inline(never)]
    pub(crate) fn nanos_after(&self, delay: Duration) -> u64 {
        self.nanos().saturating_add(saturating_nanos(delay))
    }

    pub(crate) fn instant(&self) -> Instant {
        self.origin + Duration::from_nanos(self.nanos())
    }

    pub(crate) fn until(&self, tick: u64) -> Duration {
        Duration::from_nanos(nanos_at(tick).saturating_sub(self.nanos()))
    }

    /// Moves a simulated clock. A real one moves by itself.
    pub(crate) fn advance(&self, by: Duration) {
        if let Some(moved) = &self.moved {
            moved.set(self.nanos_after(by).min(NEVER - 1));
        }
    }
}

/// The first tick that is not earlier than `nanos`.
pub(crate) fn tick_from(nanos: u64) -> u64 {
    if nanos == NEVER {
        NEVER
    } else {
        nanos.div_ceil(NANOS_PER_TICK)
    }
}

pub(crate) fn nanos_at(tick: u64) -> u64 {
    tick.saturating_mul(NANOS_PER_TICK)
}

fn saturating_nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}
