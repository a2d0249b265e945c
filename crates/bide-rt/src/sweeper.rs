//! When memory that a burst of tasks left behind goes back to the kernel.

use std::cell::Cell;

use crate::scheduler::Scheduler;
use crate::sys;

/// The ticks between sweeps. A stack's spare memory goes back after resting for one or two of these.
const INTERVAL: u64 = 250;
/// Fewer tasks than this leave too little on the heap to be worth a walk over it.
const SMALLEST_BURST: usize = 1024;

/// Sweeps only while tasks have run lately, so that an idle loop has no tick.
#[derive(Default)]
pub(crate) struct Sweeper {
    next: Cell<Option<u64>>,
    /// The most tasks at once since the heap was last trimmed.
    burst: Cell<usize>,
    trim_requested: Cell<bool>,
}

impl Sweeper {
    /// The tick of the next sweep, if there is anything to sweep.
    pub(crate) fn plan(&self, scheduler: &Scheduler) -> Option<u64> {
        if self.next.get().is_none()
            && (scheduler.stacks.needs_sweep() || self.trim_requested.get())
        {
            self.next.set(Some(scheduler.clock.tick() + INTERVAL));
        }
        self.next.get()
    }

    pub(crate) fn request_trim(&self) {
        self.trim_requested.set(true);
    }

    /// Does a bounded step of the sweep that is due. It stays due until it is finished.
    pub(crate) fn step(&self, scheduler: &Scheduler) {
        let is_due = self
            .next
            .get()
            .is_some_and(|tick| tick <= scheduler.clock.tick());
        if is_due && scheduler.stacks.sweep() {
            self.next.set(None);
            self.tidy_heap(scheduler);
        }
    }

    fn tidy_heap(&self, scheduler: &Scheduler) {
        if scheduler.drain_watchers.len() > 2 * scheduler.task_count() {
            scheduler.drain_watchers.prune();
        }
        let lately = scheduler.take_peak_tasks();
        self.burst.update(|burst| burst.max(lately));
        if self.trim_requested.take() || self.burst.get() >= SMALLEST_BURST.max(4 * lately) {
            self.burst.set(lately);
            sys::trim_heap();
        }
    }
}
