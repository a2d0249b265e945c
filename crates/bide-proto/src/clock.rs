//! The time that a client has kept the server waiting, less what its bytes have earned back.

use crate::{Limits, Millis};

/// Earnings are kept to this fraction of a millisecond, so that single bytes count.
const FRACTIONS: u64 = 1 << u16::BITS;

/// A stopwatch that progress winds back, though never past zero.
///
/// Each byte earns `1 / min_transfer_rate` seconds. So the reading reaches a timeout after a stall
/// that long, or once a trickle has fallen that far behind, and a burst buys no later stall.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)] // Two of these are in every connection.
pub(crate) struct Clock {
    /// While running, the instant at which it read zero. While paused, the reading.
    mark: Millis,
    fraction: u16,
    running: bool,
}

impl Clock {
    pub(crate) const PAUSED: Self = Self {
        mark: 0,
        fraction: 0,
        running: false,
    };

    #[inline]
    pub(crate) fn started(now: Millis) -> Self {
        Self {
            mark: now,
            fraction: 0,
            running: true,
        }
    }

    #[inline]
    pub(crate) fn is_running(&self) -> bool {
        self.running
    }

    #[inline]
    pub(crate) fn run(&mut self, running: bool, now: Millis) {
        if self.running != running {
            self.running = running;
            // The same subtraction turns a start into a reading, and a reading into a start.
            self.mark = now.saturating_sub(self.mark);
        }
    }

    #[inline]
    pub(crate) fn earn(&mut self, bytes: usize, now: Millis, limits: &Limits) {
        let reading = match self.running {
            true => now.saturating_sub(self.mark),
            false => self.mark,
        };
        if reading == 0 || bytes == 0 {
            return;
        }
        let earned = (bytes as u64)
            .saturating_mul(1000 * FRACTIONS)
            .checked_div(limits.min_transfer_rate)
            .unwrap_or(u64::MAX)
            .saturating_add(self.fraction.into());
        let reading = reading.saturating_sub(earned / FRACTIONS);
        self.fraction = if reading == 0 { 0 } else { earned as u16 };
        self.mark = if self.running { now - reading } else { reading };
    }

    /// When the reading will reach `timeout`, if the clock is running.
    #[inline]
    pub(crate) fn deadline(&self, timeout: Millis) -> Option<Millis> {
        self.running.then(|| timeout.saturating_add(self.mark))
    }
}
