//! What a handler gives back: a response, or a way of getting one later.

pub(crate) mod consumer;
pub(crate) mod hold;
pub(crate) mod hold_list;
pub(crate) mod holds;
#[allow(unsafe_code)]
pub(crate) mod packed;
pub(crate) mod thunk;

use std::fmt;

use bide_rt::embed::without_waits;

use self::consumer::Consumer;
use self::hold::Registration;
use self::thunk::Thunk;
use crate::{Error, Request, Response};

/// A handler's answer to a request.
///
/// | Made by | Then |
/// |---|---|
/// | a [`Response`] or an [`Error`] | it is sent |
/// | [`consume`](crate::consume), [`consume_whole`](crate::consume_whole) | a callback gets the body |
/// | [`awaiting`](crate::awaiting) | a closure runs on a coroutine, where it can wait |
/// | [`hold`](crate::hold) | a [`Responder`](crate::Responder) answers later, with no coroutine |
#[must_use = "an answer does nothing until the handler returns it"]
pub struct Answer(pub(crate) Repr);

pub(crate) enum Repr {
    Ready(Response),
    Later(Box<Later>),
}

pub(crate) struct Later {
    pub(crate) work: Work,
    /// What the layers that the answer has passed through will do to its response.
    pub(crate) map: Option<Map>,
}

pub(crate) enum Work {
    Thunk(Thunk),
    Consume(Consumer),
    Hold(Registration),
    /// Code that a responder wants run as a plain handler.
    Plain(Callback),
}

pub(crate) type Callback = Box<dyn FnOnce(&Request<'_>) -> Answer>;
type Change = Box<dyn FnOnce(&Request<'_>, &mut Response)>;

/// Changes from the innermost layer's out. It is flat so that a deep chain needs no deep stack.
pub(crate) type Map = Vec<Change>;

/// How far an [`Answer`] has come. In none of these states has anything been written yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AnswerState {
    /// The response exists.
    Ready,
    /// A thunk will run on a coroutine.
    Awaiting,
    /// A consumer will read the body.
    Consuming,
    /// A responder will answer.
    Held,
}

impl Answer {
    pub(crate) fn later(work: Work) -> Self {
        Self(Repr::Later(Box::new(Later { work, map: None })))
    }

    /// Runs `code` as the server runs a plain handler: waits inside it fail even on a coroutine,
    /// and a panic becomes a 500. It is for code that calls handlers, such as a router.
    #[inline]
    pub fn plainly<R: IntoAnswer>(code: impl FnOnce() -> R) -> Self {
        without_waits(|| Self::catching(|| code().into_answer()))
    }

    #[inline]
    pub(crate) fn catching(code: impl FnOnce() -> Self) -> Self {
        Error::catch(code).into_answer()
    }

    /// Whether the response exists yet, and if not, what it is waiting for.
    #[must_use]
    pub fn state(&self) -> AnswerState {
        match &self.0 {
            Repr::Ready(_) => AnswerState::Ready,
            Repr::Later(later) => match later.work {
                Work::Thunk(_) => AnswerState::Awaiting,
                Work::Consume(_) => AnswerState::Consuming,
                Work::Hold(_) | Work::Plain(_) => AnswerState::Held,
            },
        }
    }

    /// Changes the response, whenever it comes: at once if it is ready, and otherwise just before
    /// it is sent.
    ///
    /// An error has become a response by then, which [`Response::error`] tells. `change` cannot
    /// wait, and does not run if the client has left and there is no response.
    ///
    /// ```
    /// use bide_http::{Answer, Request};
    ///
    /// fn stamped(req: &Request<'_>, answer: Answer) -> Answer {
    ///     answer.map(req, |_req, response| response.set_header("x-frame-options", "DENY"))
    /// }
    /// ```
    #[inline]
    pub fn map(
        self,
        req: &Request<'_>,
        change: impl FnOnce(&Request<'_>, &mut Response) + 'static,
    ) -> Self {
        match self.0 {
            Repr::Ready(mut response) => {
                response.report(req);
                if !response.is_abandoned() {
                    without_waits(|| change(req, &mut response));
                }
                Self(Repr::Ready(response))
            }
            Repr::Later(later) => later.followed_by(vec![Box::new(change)]),
        }
    }

    /// Takes over the changes that were meant for the answer that this one replaces.
    #[inline(never)]
    pub(crate) fn inherit(self, req: &Request<'_>, map: Option<Map>) -> Self {
        match (self.0, map) {
            (repr, None) => Self(repr),
            (Repr::Later(later), Some(map)) => later.followed_by(map),
            // Outer layers get to see the 500 of an inner one, as they do when it panics at once.
            (ready, Some(map)) => map.into_iter().fold(Self(ready), |answer, change| {
                Self::catching(|| answer.map(req, change))
            }),
        }
    }

    /// Marks the answer as one that waiting code gave, whose consumer or producer may wait too.
    #[inline(never)]
    pub(crate) fn allow_waits(mut self) -> Self {
        match &mut self.0 {
            Repr::Ready(response) => response.allow_waits(),
            Repr::Later(later) => {
                if let Work::Consume(consumer) = &mut later.work {
                    consumer.may_wait = true;
                }
            }
        }
        self
    }
}

impl Later {
    /// Gives the work up. The layers change the error's response as they would have the real one.
    #[cold]
    pub(crate) fn fail(self, error: Error, req: &Request<'_>) -> Answer {
        error.into_answer().inherit(req, self.map)
    }

    fn followed_by(mut self: Box<Self>, outer: Map) -> Answer {
        match &mut self.map {
            Some(inner) => inner.extend(outer),
            None => self.map = Some(outer),
        }
        Answer(Repr::Later(self))
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Ready(response) => f.debug_tuple("Answer").field(response).finish(),
            Repr::Later(_) => f.debug_tuple("Answer").field(&self.state()).finish(),
        }
    }
}

/// What a handler may return: a [`Response`], an [`Answer`], an [`Error`], or a `Result` of them.
#[diagnostic::on_unimplemented(
    message = "a handler cannot answer with `{Self}`",
    label = "this must give a `Response`, an `Answer`, or a `Result<_, bide_http::Error>` of either",
    note = "for text use `Response::text(text)`, and for a bare status `Response::new(status)`",
    note = "a closure that never ends in a response needs its type: `|req| -> Result<Response, Error> {{ .. }}`"
)]
pub trait IntoAnswer {
    /// Converts the value.
    fn into_answer(self) -> Answer;
}

impl IntoAnswer for Answer {
    #[inline]
    fn into_answer(self) -> Answer {
        self
    }
}

impl IntoAnswer for Response {
    #[inline]
    fn into_answer(self) -> Answer {
        Answer(Repr::Ready(self))
    }
}

impl IntoAnswer for Error {
    #[cold]
    #[inline(never)]
    fn into_answer(self) -> Answer {
        Response::from(self).into_answer()
    }
}

// The only impl for `Result`, which is what lets `?` in a closure infer its error type.
impl<T: IntoAnswer> IntoAnswer for Result<T, Error> {
    #[inline]
    fn into_answer(self) -> Answer {
        self.map_or_else(Error::into_answer, T::into_answer)
    }
}

impl From<Response> for Answer {
    #[inline]
    fn from(response: Response) -> Self {
        response.into_answer()
    }
}
