//! Exclusive use of a value across waits.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::exchange::Exchange;
use crate::WaitError;

/// A lock that can be held across a wait, given out in the order asked for. Clones share the value.
///
/// It is not re-entrant. A holder that panics releases it, and does not poison it.
///
/// ```
/// use bide_http::sync::Lock;
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let journal = Lock::new(Vec::new());
/// let mut entries = journal.lock()?;
/// entries.push("begin");
/// bide_http::yield_now()?; // others who want the journal wait
/// entries.push("commit");
/// # Ok::<(), bide_http::WaitError>(()) }).unwrap();
/// ```
pub struct Lock<T>(Arc<Exchange<Box<T>>>);

impl<T> Lock<T> {
    /// Makes a free lock around `value`.
    #[must_use]
    pub fn new(value: T) -> Self {
        Self(Arc::new(Exchange::new(1, vec![Box::new(value)])))
    }

    /// Waits for the lock.
    ///
    /// # Errors
    /// A [`WaitError`] if something else ends the wait.
    pub fn lock(&self) -> Result<LockGuard<T>, WaitError> {
        self.0.borrow("lock").map(|value| self.guard(value))
    }

    /// Takes the lock if it is free. It never overtakes a waiter.
    #[must_use]
    pub fn try_lock(&self) -> Option<LockGuard<T>> {
        self.0.try_borrow().map(|value| self.guard(value))
    }

    fn guard(&self, value: Box<T>) -> LockGuard<T> {
        LockGuard {
            lock: self.clone(),
            value: Some(value),
        }
    }
}

impl<T> Clone for Lock<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default> Default for Lock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> fmt::Debug for Lock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock")
            .field("is_held", &(self.0.len() == 0))
            .finish()
    }
}

/// A [`Lock`]'s value, until this is dropped. It borrows nothing, so it can move into a closure.
#[must_use = "the lock is released as soon as the guard is dropped"]
pub struct LockGuard<T> {
    lock: Lock<T>,
    value: Option<Box<T>>,
}

impl<T> Deref for LockGuard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only `drop` takes the value")
    }
}

impl<T> DerefMut for LockGuard<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("only `drop` takes the value")
    }
}

impl<T> Drop for LockGuard<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take() {
            self.lock.0.give_back(value);
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for LockGuard<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
