//! A limit on how many may do something at once.

use std::fmt;
use std::sync::Arc;

use super::exchange::Exchange;
use crate::WaitError;

/// A fixed number of permits, given out in the order asked for. Clones share them.
///
/// ```
/// use bide_http::sync::Semaphore;
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let upstream = Semaphore::new(1);
/// let permit = upstream.acquire()?;
/// assert!(upstream.try_acquire().is_none());
/// drop(permit);
/// assert_eq!(upstream.available(), 1);
/// # Ok::<(), bide_http::WaitError>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Semaphore(Arc<Exchange<()>>);

impl Semaphore {
    /// Makes a semaphore with this many permits.
    #[must_use]
    pub fn new(permits: usize) -> Self {
        Self(Arc::new(Exchange::new(permits, vec![(); permits])))
    }

    /// Waits for a permit.
    ///
    /// # Errors
    /// A [`WaitError`] if something else ends the wait.
    pub fn acquire(&self) -> Result<Permit, WaitError> {
        self.0.borrow("semaphore").map(|()| Permit(self.clone()))
    }

    /// Takes a permit if one is free. It never overtakes a waiter.
    #[must_use]
    pub fn try_acquire(&self) -> Option<Permit> {
        self.0.try_borrow().map(|()| Permit(self.clone()))
    }

    /// How many permits are free.
    #[must_use]
    pub fn available(&self) -> usize {
        self.0.len()
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("available", &self.available())
            .finish()
    }
}

/// One of a [`Semaphore`]'s permits, which goes back when dropped. It borrows nothing, so it can
/// move into a response body's closure or to another thread.
#[derive(Debug)]
#[must_use = "the permit goes back as soon as it is dropped"]
pub struct Permit(Semaphore);

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.0.give_back(());
    }
}
