//! A queue of waiters that keeps nothing of those who leave.

use std::cell::RefCell;
use std::rc::Rc;
use std::{fmt, iter};

use crate::list::{List, Nodes};
use crate::resume::wait_inline;
use crate::table::Key;
use crate::{Resume, WaitError};

/// Tasks waiting for a value, oldest first. Clones share one list.
///
/// A waiter whose deadline passes or whose client leaves is forgotten in constant time.
///
/// ```
/// use bide_http::{Bytes, Response, WaitList, forever, waits};
///
/// let pollers = forever(WaitList::<Bytes>::new());
///
/// let poll = waits(move |_req| Ok(Response::bytes(pollers.wait()?)));
/// let wake = waits(move |req| {
///     let woken = pollers.wake_all(req.body().read_whole(1024)?);
///     Ok(Response::text(format!("woke {woken}\n")))
/// });
/// ```
pub struct WaitList<T>(Rc<RefCell<Queue<T>>>);

struct Queue<T> {
    nodes: Nodes<Resume<T>>,
    order: List,
}

impl<T> WaitList<T> {
    /// An empty list.
    #[must_use]
    pub fn new() -> Self {
        Self(Rc::new(RefCell::new(Queue {
            nodes: Nodes::new(),
            order: List::EMPTY,
        })))
    }

    /// Joins the list and waits to be woken.
    ///
    /// # Errors
    /// A [`WaitError`] if something else ends the wait.
    pub fn wait(&self) -> Result<T, WaitError>
    where
        T: 'static,
    {
        self.wait_as("wait-list")
    }

    #[inline(never)]
    pub(crate) fn wait_as(&self, kind: &'static str) -> Result<T, WaitError>
    where
        T: 'static,
    {
        let mut place = None;
        let result = wait_inline(kind, |resume| {
            let Queue { nodes, order } = &mut *self.0.borrow_mut();
            place = Some(nodes.push_back(order, resume));
        });
        if let (Err(_), Some(place)) = (&result, place) {
            self.forget(place);
        }
        result
    }

    #[inline(never)]
    fn forget(&self, place: Key) {
        let Queue { nodes, order } = &mut *self.0.borrow_mut();
        nodes.remove(order, place);
    }

    /// Gives every waiter a clone of `value`, and returns how many there were.
    pub fn wake_all(&self, value: T) -> usize
    where
        T: Clone,
    {
        let waiters = iter::from_fn(|| self.pop()).take(self.len());
        waiters
            .filter(|waiter| waiter.try_resume(value.clone()).is_ok())
            .count()
    }

    /// Gives `value` to the oldest waiter.
    ///
    /// # Errors
    /// Hands `value` back if nobody is waiting.
    pub fn wake_one(&self, value: T) -> Result<(), T> {
        match iter::from_fn(|| self.pop()).find(Resume::is_waiting) {
            Some(waiter) => waiter.try_resume(value),
            None => Err(value),
        }
    }

    /// The number of waiters. One whose wait has failed counts until its task next runs.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.borrow().nodes.len()
    }

    /// Whether [`len`](Self::len) is zero.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn pop(&self) -> Option<Resume<T>> {
        let Queue { nodes, order } = &mut *self.0.borrow_mut();
        nodes.pop_front(order)
    }
}

impl<T> Clone for WaitList<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for WaitList<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for WaitList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitList")
            .field("len", &self.len())
            .finish()
    }
}
