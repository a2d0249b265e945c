//! Scopes that change how the waits inside them behave.
//!
//! Their state is in thread-locals, which each task takes along when it suspends.

use std::cell::Cell;
use std::thread::{self, LocalKey};
use std::time::Duration;

use crate::clock::NEVER;
use crate::stack;
use crate::task::Task;

thread_local! {
    static WAITS_ALLOWED: Cell<bool> = const { Cell::new(false) };
    static CLOSE_DEFERRED: Cell<bool> = const { Cell::new(false) };
    static DEADLINE: Cell<u64> = const { Cell::new(NEVER) };
}

/// Runs `f` with a limit on how long it may wait, and passes on its result.
///
/// After `limit`, the pending wait and every further one within `f` fail with
/// [`DeadlinePassed`](crate::WaitError::DeadlinePassed). Running code is not pre-empted. Deadlines
/// nest, and the earliest applies.
///
/// ```
/// use std::time::Duration;
/// use bide_http::{WaitError, WaitList, with_deadline};
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let news = WaitList::<String>::new();
/// let heard = with_deadline(Duration::from_millis(5), || news.wait());
/// assert_eq!(heard, Err(WaitError::DeadlinePassed));
/// # });
/// ```
pub fn with_deadline<T>(limit: Duration, f: impl FnOnce() -> T) -> T {
    let _restore = Restore::after_setting(&DEADLINE, deadline_within(limit));
    f()
}

#[inline(never)]
fn deadline_within(limit: Duration) -> u64 {
    let deadline = Task::running().map_or(NEVER, |task| task.scheduler.clock.nanos_after(limit));
    deadline.min(DEADLINE.get())
}

/// Runs `f` with [`ClientClosed`](crate::WaitError::ClientClosed) held back, for work that must
/// finish. The first wait after `f` gets the notice. Deadlines and a drain still end waits.
///
/// ```
/// use bide_http::{Response, blocking, defer_close, waits};
///
/// # fn charge_card() {}
/// # fn send_receipt() {}
/// let pay = waits(|_req| {
///     defer_close(|| {
///         blocking(charge_card)?;
///         blocking(send_receipt) // even if the client has left by now
///     })?;
///     Ok(Response::text("paid\n"))
/// });
/// ```
#[inline]
pub fn defer_close<T>(f: impl FnOnce() -> T) -> T {
    let _restore = Restore::after_setting(&CLOSE_DEFERRED, true);
    f()
}

/// Runs `f`, calling `leave` as each wait inside it starts and `enter` as that wait resumes.
///
/// This is how a tracing span or another thread-local follows its request. Nested `leave` hooks run
/// innermost first, and `enter` hooks outermost first. Neither runs at the start or end of `f`, and
/// neither can wait. It is no place to release a resource.
///
/// ```
/// use std::cell::Cell;
/// use bide_http::{around_waits, yield_now};
///
/// thread_local!(static REQUEST: Cell<Option<u32>> = const { Cell::new(None) });
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// REQUEST.set(Some(7));
/// around_waits(|| REQUEST.set(Some(7)), || REQUEST.set(None), || {
///     yield_now().unwrap(); // other tasks see `None`
///     assert_eq!(REQUEST.get(), Some(7));
/// });
/// # });
/// ```
pub fn around_waits<T>(
    mut enter: impl FnMut(),
    mut leave: impl FnMut(),
    f: impl FnOnce() -> T,
) -> T {
    stack::with_hooks(&mut enter, &mut leave, f)
}

/// Runs `f` so that waits inside it fail with [`CannotWait`](crate::WaitError::CannotWait).
#[inline]
pub fn without_waits<T>(f: impl FnOnce() -> T) -> T {
    let _restore = Restore::after_setting(&WAITS_ALLOWED, false);
    f()
}

/// Whether a wait is possible here: on a coroutine, outside [`without_waits`], and not unwinding.
#[inline]
#[must_use]
pub fn can_wait() -> bool {
    // The panic count belongs to the thread, so other tasks would seem to be panicking too.
    WAITS_ALLOWED.get() && !thread::panicking()
}

/// The scopes in force on one stack.
#[derive(Clone, Copy)]
pub(crate) struct Scopes {
    waits_allowed: bool,
    pub(crate) close_deferred: bool,
    /// In nanoseconds, so that a limit shorter than a tick passes when it should.
    pub(crate) deadline: u64,
}

impl Scopes {
    pub(crate) const NEW_TASK: Self = Self {
        waits_allowed: true,
        close_deferred: false,
        deadline: NEVER,
    };

    pub(crate) fn current() -> Self {
        Self {
            waits_allowed: WAITS_ALLOWED.get(),
            close_deferred: CLOSE_DEFERRED.get(),
            deadline: DEADLINE.get(),
        }
    }

    pub(crate) fn install(self) {
        WAITS_ALLOWED.set(self.waits_allowed);
        CLOSE_DEFERRED.set(self.close_deferred);
        DEADLINE.set(self.deadline);
    }
}

struct Restore<T: Copy + 'static>(&'static LocalKey<Cell<T>>, T);

impl<T: Copy> Restore<T> {
    #[inline]
    fn after_setting(key: &'static LocalKey<Cell<T>>, value: T) -> Self {
        Self(key, key.replace(value))
    }
}

impl<T: Copy> Drop for Restore<T> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}
