//! A queue of held requests that does not grow with those who leave.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::{fmt, iter};

use crate::{IntoAnswer, Responder};

/// [Held](crate::hold) requests, oldest first. Clones share one list.
///
/// It is to holds what [`WaitList`](bide_rt::WaitList) is to waits. A request whose deadline passes
/// or whose client leaves is passed over, and its place is reused.
///
/// ```
/// use std::time::Duration;
/// use bide_http::testing::{Call, Host};
/// use bide_http::{HoldList, Response, forever, handler, hold};
///
/// let pollers = forever(HoldList::new());
/// let host = Host::new(handler(move |_req| {
///     hold(move |_req, responder| {
///         responder.set_deadline(Duration::from_secs(30));
///         pollers.push(responder);
///     })
/// }));
///
/// let client = host.connect();
/// client.send(Call::get("/"));
/// assert_eq!(pollers.respond_all(|| Response::text("news")), 1);
/// assert_eq!(client.reply().text(), "news");
/// ```
#[derive(Clone, Default)]
pub struct HoldList(Rc<RefCell<VecDeque<Responder>>>);

impl HoldList {
    /// An empty list.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a request at the back, in amortized constant time.
    pub fn push(&self, responder: Responder) {
        let mut queue = self.0.borrow_mut();
        if queue.len() == queue.capacity() {
            queue.retain(Responder::is_waiting);
            // Room for as many again, so that each pass is paid for by the pushes before the next.
            let still_held = queue.len();
            queue.reserve(still_held);
        }
        queue.push_back(responder);
    }

    /// Takes the oldest request that is still held.
    #[must_use = "a responder that is dropped answers with a 500"]
    pub fn pop(&self) -> Option<Responder> {
        iter::from_fn(|| self.0.borrow_mut().pop_front()).find(Responder::is_waiting)
    }

    /// Answers each request that is still held with a call of `answer`, and returns how many there
    /// were. Bodies that are clones of one [`Bytes`](bytes::Bytes) share its memory.
    pub fn respond_all<R: IntoAnswer>(&self, mut answer: impl FnMut() -> R) -> usize {
        let mut answered = 0;
        for responder in self.0.take().into_iter().filter(Responder::is_waiting) {
            responder.respond(answer());
            answered += 1;
        }
        answered
    }
}

impl fmt::Debug for HoldList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HoldList").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Call, Host};
    use crate::{handler, hold};

    #[test]
    fn clients_that_leave_do_not_grow_the_list() {
        let list = HoldList::new();
        let kept = list.clone();
        let host = Host::new(handler(move |_| {
            let kept = kept.clone();
            hold(move |_, responder| kept.push(responder))
        }));
        for _ in 0..100 {
            let client = host.connect();
            client.send(Call::get("/"));
            client.reset();
        }
        assert!((1..=8).contains(&list.0.borrow().capacity()));
    }
}
