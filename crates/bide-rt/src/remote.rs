//! A wait that another thread can end.

use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, mem};

use crate::WaitError;
use crate::inbox::{Inbox, Message};
use crate::scheduler::Scheduler;
use crate::scope::without_waits;
use crate::task::{Outcome, Task, TaskId};
use crate::wait::Wait;

/// Like [`wait`](crate::wait), with a handle that can be sent to other threads.
///
/// # Errors
/// [`Abandoned`](WaitError::Abandoned) if every handle is dropped unused, and the other
/// [`WaitError`]s as for any wait.
///
/// ```
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let answer = bide_http::wait_remote(|resume| {
///     std::thread::spawn(move || resume.resume(6 * 7));
/// });
/// assert_eq!(answer, Ok(42));
/// # });
/// ```
pub fn wait_remote<T: Send + 'static>(
    register: impl FnOnce(RemoteResume<T>),
) -> Result<T, WaitError> {
    wait_remote_as("await", register)
}

/// [`wait_remote`], under the `kind` that the listing of waiters shows.
#[inline(never)]
pub fn wait_remote_as<T: Send + 'static>(
    kind: &'static str,
    register: impl FnOnce(RemoteResume<T>),
) -> Result<T, WaitError> {
    finish_remotely(&Wait::begin(kind)?, register)
}

/// The rest of a [`wait_remote`] that has begun.
pub(crate) fn finish_remotely<T: Send + 'static>(
    wait: &Wait,
    register: impl FnOnce(RemoteResume<T>),
) -> Result<T, WaitError> {
    let shared = share(&wait.task, register);
    wait.park()?;
    Ok(shared.take())
}

#[inline(never)]
fn share<T: Send + 'static>(
    task: &Rc<Task>,
    register: impl FnOnce(RemoteResume<T>),
) -> Arc<Shared<T>> {
    let shared = Arc::new(Shared {
        slot: Mutex::new(Slot::Waiting),
        handles: AtomicUsize::new(1),
        inbox: task.scheduler.inbox.clone(),
        task: task.id,
    });
    task.set_gate(shared.clone());
    without_waits(|| register(RemoteResume(shared.clone())));
    task.check_gate();
    shared
}

/// Where the loop and other threads agree on who ended a wait, so that no accepted value is lost.
pub(crate) trait Gate {
    /// Refuses all further values, if the wait is undecided and `condition` then holds.
    fn close_if(&self, condition: &dyn Fn() -> bool) -> bool;

    /// What the handles have decided.
    fn outcome(&self) -> Option<Outcome>;
}

enum Slot<T> {
    Waiting,
    Given(T),
    Abandoned,
    Closed,
}

struct Shared<T> {
    slot: Mutex<Slot<T>>,
    handles: AtomicUsize,
    inbox: Arc<Inbox>,
    task: TaskId,
}

impl<T> Shared<T> {
    fn slot(&self) -> MutexGuard<'_, Slot<T>> {
        self.slot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline(never)]
    fn take(&self) -> T {
        match mem::replace(&mut *self.slot(), Slot::Closed) {
            Slot::Given(value) => value,
            _ => unreachable!("only a value settles this wait well"),
        }
    }

    fn undecided(&self) -> Option<MutexGuard<'_, Slot<T>>> {
        Some(self.slot()).filter(|slot| matches!(**slot, Slot::Waiting))
    }

    fn announce(&self) {
        Scheduler::deliver(&self.inbox, Message::Settled(self.task));
    }
}

impl<T> Gate for Shared<T> {
    fn close_if(&self, condition: &dyn Fn() -> bool) -> bool {
        self.undecided()
            .filter(|_| condition())
            .map(|mut slot| *slot = Slot::Closed)
            .is_some()
    }

    fn outcome(&self) -> Option<Outcome> {
        match *self.slot() {
            Slot::Given(_) => Some(Ok(())),
            Slot::Abandoned => Some(Err(WaitError::Abandoned)),
            Slot::Waiting | Slot::Closed => None,
        }
    }
}

/// Ends a [`wait_remote`] with a value, from any thread. Clones end the same wait, and the first
/// value wins. A burst of resumes wakes the loop once.
pub struct RemoteResume<T>(Arc<Shared<T>>);

impl<T> RemoteResume<T> {
    /// Gives the waiter `value`.
    ///
    /// If the wait is over, `value` is dropped and the event `late-resume await` is logged.
    pub fn resume(&self, value: T) {
        self.resume_as("await", value);
    }

    pub(crate) fn resume_as(&self, subject: &'static str, value: T) {
        if self.try_resume(value).is_err() {
            self.report_late(subject);
        }
    }

    pub(crate) fn report_late(&self, subject: &'static str) {
        self.0.inbox.send(Message::LateResume(subject));
    }

    /// Like [`resume`](Self::resume), but logs nothing.
    ///
    /// # Errors
    /// Hands `value` back if the wait is over. Otherwise the wait is certain to return it.
    pub fn try_resume(&self, value: T) -> Result<(), T> {
        self.decide(value).inspect(|()| self.announce())
    }

    /// The half of [`try_resume`](Self::try_resume) that makes no syscall, for use under a lock.
    pub(crate) fn decide(&self, value: T) -> Result<(), T> {
        let Some(mut slot) = self.0.undecided() else {
            return Err(value);
        };
        *slot = Slot::Given(value);
        Ok(())
    }

    /// The other half, which tells the loop.
    pub(crate) fn announce(&self) {
        self.0.announce();
    }

    /// Whether the wait is still on. Use it to prune a list of handles.
    #[must_use]
    pub fn is_waiting(&self) -> bool {
        self.0.undecided().is_some()
    }
}

impl<T> Clone for RemoteResume<T> {
    fn clone(&self) -> Self {
        self.0.handles.fetch_add(1, Ordering::Relaxed);
        Self(self.0.clone())
    }
}

impl<T> Drop for RemoteResume<T> {
    fn drop(&mut self) {
        if self.0.handles.fetch_sub(1, Ordering::AcqRel) == 1
            && let Some(mut slot) = self.0.undecided()
        {
            *slot = Slot::Abandoned;
            drop(slot);
            self.0.announce();
        }
    }
}

impl<T> fmt::Debug for RemoteResume<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteResume")
            .field("is_waiting", &self.is_waiting())
            .finish()
    }
}
