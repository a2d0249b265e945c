//! Background tasks.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::rc::{Rc, Weak};
use std::{fmt, io};

use crate::embed::{Notice, carry};
use crate::ready::Watchers;
use crate::resume::wait_as;
use crate::scheduler::Scheduler;
use crate::task::{Role, Task};
use crate::{Ready, Resume, WaitError};

type Orphan = Box<dyn FnOnce(&Rc<Scheduler>)>;

thread_local! {
    /// Tasks spawned while no runtime was current.
    static ORPHANS: RefCell<Vec<Orphan>> = const { RefCell::new(Vec::new()) };
}

/// Runs `f` as a background task on this thread's loop, where it can wait as a handler does.
///
/// It starts in a later turn, never inside this call. If it is spawned before the server runs, the
/// next loop to turn on this thread takes it. It belongs to no request, so no request's deadline or
/// close reaches it. Once a drain has seen the last connection go, its waits fail with
/// [`Drained`](WaitError::Drained), and it should return.
///
/// Dropping the handle leaves the task running.
///
/// ```
/// use std::time::Duration;
/// use bide_http::{sleep, spawn};
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// spawn(|| {
///     while sleep(Duration::from_secs(60)).is_ok() {
///         // Expire old sessions.
///     }
/// });
/// assert_eq!(spawn(|| 6 * 7).join(), Ok(42));
/// # });
/// ```
pub fn spawn<T: 'static>(f: impl FnOnce() -> T + 'static) -> JoinHandle<T> {
    let job = Rc::new(Job {
        task: RefCell::default(),
        cancelled: Cell::new(false),
        result: RefCell::new(None),
        joiners: Watchers::default(),
    });
    let (ending, started) = (job.clone(), job.clone());
    let body = reporting(f, move |result| {
        ending.result.replace(Some(result));
        ending.joiners.wake();
    });
    let start = move |scheduler: &Rc<Scheduler>| {
        if let Some(task) = start_later(scheduler, Role::Background, body) {
            started.task.replace(Rc::downgrade(&task));
            started.pass_on_cancellation();
        }
    };
    match Scheduler::current() {
        Some(scheduler) => start(&scheduler),
        // This fails only while the thread exits, and then the task is reported as not started.
        None => drop(ORPHANS.try_with(|orphans| orphans.borrow_mut().push(Box::new(start)))),
    }
    JoinHandle(job)
}

pub(crate) fn adopt_orphans(scheduler: &Rc<Scheduler>) {
    for start in ORPHANS.try_with(RefCell::take).unwrap_or_default() {
        start(scheduler);
    }
}

/// Queues a new task, or drops `body` and logs why.
pub(crate) fn start_later(
    scheduler: &Rc<Scheduler>,
    role: Role,
    body: impl FnOnce() + 'static,
) -> Option<Rc<Task>> {
    scheduler
        .admit(role, |stacks| stacks.private(body))
        .inspect(|task| scheduler.enqueue(task.clone()))
        .inspect_err(|error| scheduler.notify(Notice::SpawnFailed(error)))
        .ok()
}

/// Wraps `f` so that `report` is called once, whether `f` returns, panics or is never run.
pub(crate) fn reporting<T>(
    f: impl FnOnce() -> T,
    report: impl FnOnce(Result<T, JoinError>),
) -> impl FnOnce() {
    struct Reporter<T, R: FnOnce(Result<T, JoinError>)>(Option<(R, Result<T, JoinError>)>);

    impl<T, R: FnOnce(Result<T, JoinError>)> Reporter<T, R> {
        fn set(&mut self, result: Result<T, JoinError>) {
            self.0 = self.0.take().map(|(report, _)| (report, result));
        }
    }

    impl<T, R: FnOnce(Result<T, JoinError>)> Drop for Reporter<T, R> {
        fn drop(&mut self) {
            if let Some((report, result)) = self.0.take() {
                report(result);
            }
        }
    }

    let mut reporter = Reporter(Some((report, Err(JoinError::NotStarted))));
    move || {
        reporter.set(Err(JoinError::Panicked));
        reporter.set(Ok(f()));
    }
}

struct Job<T> {
    task: RefCell<Weak<Task>>,
    /// Remembered for a task that no runtime has taken yet.
    cancelled: Cell<bool>,
    result: RefCell<Option<Result<T, JoinError>>>,
    joiners: Watchers,
}

impl<T> Job<T> {
    fn pass_on_cancellation(&self) {
        if self.cancelled.get() {
            cancel(&self.task.borrow());
        }
    }
}

pub(crate) fn cancel(task: &Weak<Task>) {
    if let Some(task) = task.upgrade() {
        task.doom(WaitError::Cancelled);
    }
}

/// A handle to a task from [`spawn`]. It is [`Ready`] once the task has ended.
pub struct JoinHandle<T>(Rc<Job<T>>);

impl<T> JoinHandle<T> {
    /// Waits for the task to end, and takes its value. A task that has ended needs no wait.
    ///
    /// # Errors
    /// A [`JoinError`]. After [`Wait`](JoinError::Wait) the task goes on, and can be joined again.
    pub fn join(&self) -> Result<T, JoinError> {
        if !self.is_finished() {
            wait_as("join", |resume| self.notify(resume))?;
        }
        let result = self.0.result.replace(Some(Err(JoinError::AlreadyJoined)));
        result.expect("joiners are woken by the result")
    }

    /// Fails the task's pending wait, and every further one, with
    /// [`Cancelled`](WaitError::Cancelled). Running code is not pre-empted.
    pub fn cancel(&self) {
        self.0.cancelled.set(true);
        self.0.pass_on_cancellation();
    }

    /// Whether the task has ended, or could not start.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.0.result.borrow().is_some()
    }
}

impl<T> Ready for JoinHandle<T> {
    fn is_ready(&self) -> bool {
        self.is_finished()
    }

    fn notify(&self, resume: Resume<()>) {
        self.0.joiners.add(resume);
        if self.is_finished() {
            self.0.joiners.wake();
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("is_finished", &self.is_finished())
            .finish()
    }
}

/// Why [`JoinHandle::join`], [`all`](crate::all) or [`race`](crate::race) gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinError {
    /// The wait ended before the task did.
    Wait(WaitError),
    /// The task panicked. Its message has been logged.
    Panicked,
    /// There was no room for the task: the cap on waiters was reached, or no stack could be had.
    NotStarted,
    /// An earlier `join` took the result.
    AlreadyJoined,
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wait(error) => write!(f, "gave up on a task: {error}"),
            Self::Panicked => f.write_str("a task panicked"),
            Self::NotStarted => f.write_str("there was no room to start a task"),
            Self::AlreadyJoined => f.write_str("an earlier `join` took the task's result"),
        }
    }
}

impl Error for JoinError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Wait(error) => Some(error),
            _ => None,
        }
    }
}

impl From<WaitError> for JoinError {
    fn from(error: WaitError) -> Self {
        Self::Wait(error)
    }
}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        match error {
            JoinError::Wait(wait) => carry(wait.io_kind(), error),
            _ => carry(io::ErrorKind::Other, error),
        }
    }
}
