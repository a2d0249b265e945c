//! Waiting for time to pass.

use std::time::{Duration, Instant};

use crate::WaitError;
use crate::scheduler::Scheduler;
use crate::wait::Wait;

/// Waits for `duration`: never less, and about a millisecond more at most on an idle loop.
///
/// # Errors
/// A [`WaitError`] if something ends the wait sooner.
///
/// ```
/// use std::time::Duration;
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let start = bide_http::now();
/// bide_http::sleep(Duration::from_millis(2))?;
/// assert!(bide_http::now() - start >= Duration::from_millis(2));
/// # Ok::<(), bide_http::WaitError>(()) }).unwrap();
/// ```
#[inline(never)]
pub fn sleep(duration: Duration) -> Result<(), WaitError> {
    if duration.is_zero() {
        return yield_now();
    }
    let mut wait = Wait::begin("sleep")?;
    // One timer serves for the sleep or the deadline, whichever is first.
    let end = wait.task.scheduler.clock.nanos_after(duration);
    let ends_in_time = end <= wait.deadline;
    wait.deadline = wait.deadline.min(end);
    match wait.park() {
        Err(WaitError::DeadlinePassed) if ends_in_time => Ok(()),
        outcome => outcome,
    }
}

/// Lets the loop poll for I/O and run other tasks. Call it now and then in a long computation.
///
/// # Errors
/// A [`WaitError`] if any other wait would fail at once here.
#[inline(never)]
pub fn yield_now() -> Result<(), WaitError> {
    let wait = Wait::begin("yield")?;
    wait.task.settle(Ok(()));
    let polls = wait.task.scheduler.polls.get();
    wait.requeue();
    // A task that has just started is queued ahead of this same turn's run.
    if wait.task.scheduler.polls.get() == polls {
        wait.requeue();
    }
    Ok(())
}

/// The time by the clock that sleeps and deadlines use. On the test host, the test moves it.
#[must_use]
pub fn now() -> Instant {
    Scheduler::current().map_or_else(Instant::now, |scheduler| scheduler.clock.instant())
}
