//! Running blocking code on another thread.

use std::cell::Cell;
use std::error::Error;
use std::{fmt, io};

use crate::embed::{Settings, carry};
use crate::pool::{JobError, Pool};
use crate::task::Task;
use crate::{WaitError, WaitList};

/// Runs `f` on a bounded pool of threads, and waits for its value.
///
/// Use it for anything that would stop the loop: a database call, a file, a password hash. When the
/// pool's queue is full, the caller waits for room. If the wait ends early, a job that has not
/// started never does; one that has runs to its end, and its value is dropped.
///
/// # Errors
/// [`Panicked`](BlockingError::Panicked) if `f` panics, and [`Wait`](BlockingError::Wait) as for any
/// wait.
///
/// ```
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let sum = bide_http::blocking(|| (1..=1000).sum::<u32>());
/// assert_eq!(sum, Ok(500_500));
/// # });
/// ```
pub fn blocking<T: Send + 'static>(
    f: impl FnOnce() -> T + Send + 'static,
) -> Result<T, BlockingError> {
    let task = Task::running().ok_or(WaitError::CannotWait)?;
    let jobs = &task.scheduler.blocking;
    let _place = jobs.admit()?;
    jobs.pool.run(f).map_err(|error| match error {
        JobError::Wait(error) => BlockingError::Wait(error),
        JobError::Panicked => BlockingError::Panicked,
        JobError::NoThread => BlockingError::NoThread,
    })
}

pub(crate) struct BlockingJobs {
    pool: Pool,
    places: usize,
    admitted: Cell<usize>,
    outside: WaitList<()>,
}

/// A caller's place in the pool or its queue. It passes straight to whoever has waited longest.
struct Place<'a>(&'a BlockingJobs);

impl BlockingJobs {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            pool: Pool::new("blocking", settings.blocking_threads),
            places: settings
                .blocking_threads
                .saturating_add(settings.blocking_queue),
            admitted: Cell::new(0),
            outside: WaitList::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.admitted.get()
    }

    fn admit(&self) -> Result<Place<'_>, WaitError> {
        if self.len() < self.places {
            self.admitted.set(self.len() + 1);
        } else {
            self.outside.wait_as("blocking-queue")?;
        }
        Ok(Place(self))
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        if self.0.outside.wake_one(()).is_err() {
            self.0.admitted.set(self.0.len() - 1);
        }
    }
}

/// Why [`blocking`] gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BlockingError {
    /// The wait ended before the job did.
    Wait(WaitError),
    /// The job panicked. The panic hook has reported its message.
    Panicked,
    /// The pool has no thread, and the system refused to start one.
    NoThread,
}

impl fmt::Display for BlockingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wait(error) => write!(f, "gave up on a blocking job: {error}"),
            Self::Panicked => f.write_str("a blocking job panicked"),
            Self::NoThread => f.write_str("the system refused a thread for a blocking job"),
        }
    }
}

impl Error for BlockingError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Wait(error) => Some(error),
            _ => None,
        }
    }
}

impl From<WaitError> for BlockingError {
    fn from(error: WaitError) -> Self {
        Self::Wait(error)
    }
}

impl From<BlockingError> for io::Error {
    fn from(error: BlockingError) -> Self {
        match error {
            BlockingError::Wait(wait) => carry(wait.io_kind(), error),
            _ => carry(io::ErrorKind::Other, error),
        }
    }
}
