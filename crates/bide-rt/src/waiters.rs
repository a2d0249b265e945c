//! Who is waiting for what, to diagnose a hang.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use crate::scheduler::Scheduler;

/// A task that is in a wait, or a held request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Waiter {
    /// The request that it works for, such as `GET /wait`. A background task has none.
    pub request: Option<String>,
    /// The kind of wait, such as `sleep`, `await` or `blocking`.
    pub kind: &'static str,
    /// The time from the turn of the loop in which the wait began, to this one.
    pub age: Duration,
}

impl Waiter {
    #[doc(hidden)]
    #[must_use]
    pub fn new(request: String, kind: &'static str, age: Duration) -> Self {
        Self {
            request: Some(request),
            kind,
            age,
        }
    }
}

impl fmt::Display for Waiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let request = self.request.as_deref().unwrap_or("background task");
        write!(
            f,
            "{request}: {} for {} ms",
            self.kind,
            self.age.as_millis()
        )
    }
}

/// The waiters on this thread's loop, oldest first. It takes time in proportion to their number.
#[must_use]
pub fn waiters() -> Vec<Waiter> {
    let Some(scheduler) = Scheduler::current() else {
        return Vec::new();
    };
    let now = scheduler.clock.tick() as u32;
    let mut waiters = scheduler
        .other_waiters
        .get()
        .map(|list| list())
        .unwrap_or_default();
    for task in scheduler.waiting_tasks() {
        waiters.push(Waiter {
            request: task.request().map(|request| request.describe()),
            kind: task.kind.get(),
            age: Duration::from_millis(now.wrapping_sub(task.since.get()).into()),
        });
    }
    waiters.sort_by_key(|waiter| Reverse(waiter.age));
    waiters
}
