//! Seeing that the server has begun to shut down.

use crate::resume::wait_as;
use crate::scheduler::Scheduler;
use crate::{Ready, Resume, WaitError};

/// Whether the server has begun to drain. Long-lived responses should then wind up.
#[must_use]
pub fn is_draining() -> bool {
    Scheduler::current().is_some_and(|scheduler| scheduler.draining.get())
}

/// Waits for the server to begin draining, or returns at once if it has.
///
/// # Errors
/// A [`WaitError`] if something else ends the wait.
pub fn wait_for_drain() -> Result<(), WaitError> {
    wait_as("drain", |resume| Drain.notify(resume))
}

/// The start of a drain, as a source for [`first_ready`](crate::first_ready).
#[derive(Clone, Copy, Debug, Default)]
pub struct Drain;

impl Ready for Drain {
    fn is_ready(&self) -> bool {
        is_draining()
    }

    fn notify(&self, resume: Resume<()>) {
        if is_draining() {
            let _ = resume.try_resume(());
        } else if let Some(scheduler) = Scheduler::current() {
            scheduler.drain_watchers.add(resume);
        }
    }
}
