//! The steps that every wait takes, and so the rules that they all follow.
//!
//! A packed task pays for every byte of the frames that it parks in. So here and in each wait, the
//! work before and after parking is `#[inline(never)]`: its frames are gone by then.

use std::rc::Rc;

use crate::WaitError;
use crate::clock::{NEVER, nanos_at};
use crate::embed::Owner;
use crate::scope::{Scopes, can_wait, without_waits};
use crate::stack;
use crate::task::{Outcome, Task};

/// A wait in progress, from its `leave` hooks to its `enter` hooks.
pub(crate) struct Wait {
    pub(crate) task: Rc<Task>,
    /// In the clock's nanoseconds.
    pub(crate) deadline: u64,
}

impl Wait {
    /// Fails at once if the wait could only fail.
    #[inline(never)]
    pub(crate) fn begin(kind: &'static str) -> Result<Self, WaitError> {
        let task = Task::running()
            .filter(|_| can_wait())
            .ok_or(WaitError::CannotWait)?;
        without_waits(stack::run_leave_hooks);

        let scopes = Scopes::current();
        let owners_deadline = task
            .owner()
            .and_then(Owner::deadline)
            .map_or(NEVER, nanos_at);
        let wait = Self {
            task,
            deadline: scopes.deadline.min(owners_deadline),
        };
        let opened = wait.task.open_wait(kind, !scopes.close_deferred);
        if let Err(error) = opened.and_then(|()| wait.check_deadline()) {
            wait.task.settle(Err(error));
            wait.park()?;
        }
        Ok(wait)
    }

    fn check_deadline(&self) -> Outcome {
        let passed = self.deadline != NEVER && self.deadline <= self.task.scheduler.clock.nanos();
        if passed {
            Err(WaitError::DeadlinePassed)
        } else {
            Ok(())
        }
    }

    /// Suspends the task until the wait is settled.
    #[inline]
    pub(crate) fn park(&self) -> Outcome {
        if self.prepare_to_suspend() {
            Task::suspend();
        }
        self.task.outcome().expect("only a settled wait is resumed")
    }

    /// Arranges for the task to be resumed, or says that it can go straight on.
    #[inline(never)]
    fn prepare_to_suspend(&self) -> bool {
        if self.task.is_waiting() {
            self.task.arm(self.deadline);
        } else if self.task.scheduler.spend_instant_wait() {
            return false;
        } else {
            // A loop over waits that end at once, well or badly, must not hold the thread.
            self.task.scheduler.enqueue(self.task.clone());
        }
        true
    }

    /// Sends the task, whose wait is settled, to the back of the queue.
    pub(crate) fn requeue(&self) {
        self.task.scheduler.enqueue(self.task.clone());
        Task::suspend();
    }
}

impl Drop for Wait {
    #[inline(never)]
    fn drop(&mut self) {
        self.task.close_wait();
        without_waits(stack::run_enter_hooks);
    }
}
