//! The wait that other waits are made of, and its handle.

use std::cell::Cell;
use std::fmt;
use std::rc::{Rc, Weak};

use crate::WaitError;
use crate::embed::Notice;
use crate::scheduler::Scheduler;
use crate::scope::without_waits;
use crate::task::Task;
use crate::wait::Wait;

/// Waits for the first value passed to a [`Resume`] handle.
///
/// `register` gets the handle and puts it where the value will come from. It may use the handle at
/// once, but cannot itself wait. It is not called if the wait fails from the start.
///
/// # Errors
/// [`Abandoned`](WaitError::Abandoned) if every handle is dropped unused, and the other
/// [`WaitError`]s as for any wait.
///
/// ```
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let answer = bide_http::wait(|resume| resume.resume(42));
/// assert_eq!(answer, Ok(42));
/// # });
/// ```
pub fn wait<T: 'static>(register: impl FnOnce(Resume<T>)) -> Result<T, WaitError> {
    wait_as("await", register)
}

/// [`wait`], under the `kind` that the listing of waiters shows.
#[inline(never)]
pub fn wait_as<T: 'static>(
    kind: &'static str,
    register: impl FnOnce(Resume<T>),
) -> Result<T, WaitError> {
    wait_inline(kind, register)
}

/// For a wait that has a frame of its own already.
#[inline(always)]
pub(crate) fn wait_inline<T: 'static>(
    kind: &'static str,
    register: impl FnOnce(Resume<T>),
) -> Result<T, WaitError> {
    let wait = Wait::begin(kind)?;
    let receiver = Receiver::register(&wait.task, register);
    wait.park()?;
    Ok(receiver
        .0
        .value
        .take()
        .expect("only a value settles this wait well"))
}

/// What a wait shares with its handles. It is on the heap, because a packed stack moves away.
struct Record<T> {
    /// Cleared before the task begins another wait.
    task: Cell<Option<Rc<Task>>>,
    /// Whom to tell of a late resume.
    scheduler: Weak<Scheduler>,
    value: Cell<Option<T>>,
}

impl<T> Record<T> {
    fn waiting_task(&self) -> Option<Rc<Task>> {
        let task = self.task.take();
        self.task.set(task.clone());
        task.filter(|task| task.is_waiting())
    }
}

/// The waiting task's hold on the record.
struct Receiver<T>(Rc<Record<T>>);

impl<T> Receiver<T> {
    #[inline(never)]
    fn register(task: &Rc<Task>, register: impl FnOnce(Resume<T>)) -> Self {
        let receiver = Self(Rc::new(Record {
            task: Cell::new(Some(task.clone())),
            scheduler: Rc::downgrade(&task.scheduler),
            value: Cell::new(None),
        }));
        without_waits(|| register(Resume(receiver.0.clone())));
        receiver
    }
}

impl<T> Drop for Receiver<T> {
    #[inline(never)]
    fn drop(&mut self) {
        self.0.task.set(None);
    }
}

/// Ends a [`wait`] with a value. Clones end the same wait, and the first value wins.
///
/// It stays on the loop's thread; [`RemoteResume`](crate::RemoteResume) is the one that can leave.
pub struct Resume<T>(Rc<Record<T>>);

impl<T> Resume<T> {
    /// Gives the waiter `value`. It goes on in a later turn of the loop, never inside this call.
    ///
    /// If the wait is over, `value` is dropped and the event `late-resume await` is logged.
    pub fn resume(&self, value: T) {
        if self.try_resume(value).is_err()
            && let Some(scheduler) = self.0.scheduler.upgrade()
        {
            scheduler.notify(Notice::LateResume("await"));
        }
    }

    /// Like [`resume`](Self::resume), but logs nothing.
    ///
    /// # Errors
    /// Hands `value` back if the wait is over. Otherwise the wait is certain to return it.
    pub fn try_resume(&self, value: T) -> Result<(), T> {
        let Some(task) = self.0.waiting_task() else {
            return Err(value);
        };
        self.0.value.set(Some(value));
        task.settle(Ok(()));
        Ok(())
    }

    /// Whether the wait is still on. Use it to prune a list of handles.
    #[must_use]
    pub fn is_waiting(&self) -> bool {
        self.0.waiting_task().is_some()
    }
}

impl<T> Clone for Resume<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Drop for Resume<T> {
    fn drop(&mut self) {
        // While the wait is on, one of the references is the receiver's.
        if Rc::strong_count(&self.0) == 2
            && let Some(task) = self.0.waiting_task()
        {
            task.fail(WaitError::Abandoned);
        }
    }
}

impl<T> fmt::Debug for Resume<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resume")
            .field("is_waiting", &self.is_waiting())
            .finish()
    }
}
