//! What an event loop needs to run tasks.
//!
//! A turn of the loop is [`Runtime::poll`], the embedder's own I/O and [alarms](Runtime::pop_alarm),
//! then [`Runtime::run_ready`].

use std::io;

pub use crate::error::{carry, panic_message};
pub use crate::inbox::LoopWaker;
pub use crate::ready::Watchers;
pub use crate::remote::wait_remote_as;
pub use crate::resume::wait_as;
pub use crate::runtime::{Alarm, Runtime};
pub use crate::scheduler::Entered;
use crate::scheduler::Scheduler;
pub use crate::scope::{can_wait, without_waits};
pub use crate::stack::on_packed_stack;
use crate::stack::stacks_are_scarce;
pub use crate::task::TaskId;

/// Whether this thread's runtime is at its cap on waiters, for code that can do without a task.
#[must_use]
pub fn at_waiter_cap() -> bool {
    stacks_are_scarce() || Scheduler::current().is_some_and(|scheduler| scheduler.is_full())
}

/// The sizes and limits of a [`Runtime`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The size of each stack, from 16 KiB to 1 GiB. Only the pages that a task touches take
    /// memory. The default is 512 KiB, or 2 MiB with debug assertions.
    pub stack_bytes: usize,
    /// The most tasks alive at once. `None` derives it from the process's limits.
    pub max_waiters: Option<usize>,
    /// The most threads that run [`resolve`](crate::resolve). They start when needed.
    pub resolver_threads: usize,
    /// The most threads that run [`blocking`](crate::blocking) jobs. They start when needed.
    pub blocking_threads: usize,
    /// How many jobs may queue for those threads. Further callers wait for room.
    pub blocking_queue: usize,
    /// Only [`Runtime::advance`] moves the clock, and lookups are listed instead of run.
    pub simulated: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            stack_bytes: if cfg!(debug_assertions) {
                2 << 20
            } else {
                512 << 10
            },
            max_waiters: None,
            resolver_threads: 8,
            blocking_threads: 32,
            blocking_queue: 1024,
            simulated: false,
        }
    }
}

/// The request that a task works for. Successive tasks can share one.
///
/// The runtime calls these methods in the middle of its own work, so they must not call it back.
pub trait Owner {
    /// Whether the client has gone; true at most once. Asked as each wait that accepts the notice
    /// begins, and by [`Runtime::interrupt`].
    fn take_close_notice(&self) -> bool;

    /// The tick at which waits fail. Read as each wait begins, it acts as an outermost
    /// [`with_deadline`](crate::with_deadline).
    fn deadline(&self) -> Option<u64>;

    /// The request in a few words, such as `GET /wait`, for the listing of waiters.
    fn describe(&self) -> String;
}

/// Something that the embedder should log.
#[derive(Clone, Copy, Debug)]
pub enum Notice<'a> {
    /// A value came for a wait that was over. The subject is `await`, `resolve` or `blocking`.
    LateResume(&'static str),
    /// A task panicked with this message.
    TaskPanicked(&'a str),
    /// A task from [`spawn`](crate::spawn), [`all`](crate::all) or [`race`](crate::race) could not
    /// start.
    SpawnFailed(&'a StartError),
}

/// A runtime's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Live tasks, apart from the one that is running.
    pub waiters: usize,
    /// Stack memory that those tasks need: whole pages of private stacks, saved bytes of packed ones.
    pub stack_bytes: usize,
    /// The deepest stack seen, in bytes. It is measured at every wait, and in whole pages whenever
    /// a resting stack's memory goes back to the kernel.
    pub deepest_stack: usize,
}

/// Why a task did not start.
#[derive(Debug)]
pub enum StartError {
    /// The cap on waiters is reached.
    TooManyWaiters,
    /// The kernel refused memory for a stack.
    NoStack(io::Error),
}

impl std::fmt::Display for StartError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::TooManyWaiters => f.write_str("the cap on waiters is reached"),
            Self::NoStack(_) => f.write_str("no memory for a coroutine stack"),
        }
    }
}

impl std::error::Error for StartError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::TooManyWaiters => None,
            Self::NoStack(error) => Some(error),
        }
    }
}
