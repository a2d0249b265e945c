//! Thunks on the shared, packed stack: the opt-in, and the one place that relies on it.

use std::rc::Rc;

use bide_rt::embed::{StartError, TaskId};

use super::thunk::{Thunk, run_coroutine};
use super::{Later, Repr, Work};
use crate::exchange::Exchange;
use crate::{Answer, IntoAnswer, Request};

/// Proof that a thunk came from [`awaiting_packed`]. Only this module can make one.
pub(crate) struct Packed(());

/// [`awaiting`](crate::awaiting), for a few hundred bytes a wait in place of a page or more.
///
/// All packed thunks run on one stack, and each wait copies the thunk's live frames out of it.
/// Every wait works there. Whatever the thunk returns runs on a private stack, as usual.
///
/// # Safety
///
/// While the thunk waits, other thunks' frames lie at its stack's addresses. So during a wait,
/// nothing outside the thunk may use a reference or pointer to a local of the thunk, or of a
/// function that it has called. In practice: do not wait inside `std::thread::scope`, a rayon scope
/// or a scoped thread-local, nor while a pinned local (such as a future being polled) is linked
/// into a shared structure. The thunk's own references to its locals stay valid.
///
/// ```
/// use std::time::Duration;
/// use bide_http::{Response, awaiting_packed, handler, sleep};
///
/// // SAFETY: the thunk shares no local with anything.
/// let app = handler(|_req| unsafe {
///     awaiting_packed(|_req| {
///         sleep(Duration::from_secs(30))?;
///         Ok(Response::text("rested"))
///     })
/// });
/// ```
pub unsafe fn awaiting_packed<R: IntoAnswer>(
    thunk: impl FnOnce(&Request<'_>) -> R + 'static,
) -> Answer {
    Thunk::answer(thunk, Some(Packed(())))
}

impl Answer {
    pub(crate) fn is_packed(&self) -> bool {
        matches!(&self.0, Repr::Later(later) if matches!(**later, Later { work: Work::Thunk(Thunk { packed: Some(_), .. }), .. }))
    }
}

/// Starts a coroutine, of the kind that `answer` asks for, to work on it. After an error the answer
/// is in the exchange.
pub(crate) fn start_coroutine(
    exchange: &Rc<Exchange>,
    answer: Answer,
) -> Result<TaskId, StartError> {
    let packed = answer.is_packed();
    exchange.answer.set(Some(answer));
    let (runtime, own) = (&exchange.link.shared().runtime, exchange.clone());
    let life = move || run_coroutine(&own);
    if packed {
        // SAFETY: on a packed stack, `run_coroutine` lets only this one thunk wait, and its author
        // has answered for its locals. The server shares none of its own: what the driver and the
        // coroutine both touch is in the exchange, on the heap.
        unsafe { runtime.start_packed(exchange.clone(), life) }
    } else {
        runtime.start(exchange.clone(), life)
    }
}
