//! A request that outlives the call to its handler.
//!
//! The driver never lends a connection to a coroutine. The two meet here instead: one side leaves
//! something in the exchange and wakes the other.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use bide_proto::{Head, Millis, OwnedHead};
use bide_rt::embed::{Owner, wait_as};
use bide_rt::{Resume, WaitError, defer_close};

use crate::answer::hold::{Hold, NOT_HELD};
use crate::link::{Link, Presence};
use crate::request::State;
use crate::request::inbox::Inbox;
use crate::{Answer, Error, Request};

pub(crate) struct Exchange {
    head: OwnedHead,
    pub(crate) link: Rc<Link>,
    pub(crate) state: State,
    /// The request's body on its way in. Most requests have none, and never make one.
    inbox: OnceCell<Box<Inbox>>,
    /// An answer on its way between the driver, a coroutine and a responder.
    pub(crate) answer: Cell<Option<Answer>>,
    /// The request's place in the table of holds, while it has a responder.
    pub(crate) hold_slot: Cell<u32>,
    pub(crate) hold_deadline: Cell<Millis>,
    /// The coroutine, while it is parked on something that the driver or a responder provides.
    parked: Cell<Option<Resume<()>>>,
    /// A coroutine is working out the answer, so the driver keeps its hands off.
    pub(crate) on_coroutine: Cell<bool>,
    /// The code that is running is a thunk, and so may pull the body.
    pub(crate) in_thunk: Cell<bool>,
    /// The request has been told that its client closed.
    pub(crate) told_closed: Cell<bool>,
}

impl Exchange {
    pub(crate) fn new(head: &Head<'_>, link: Rc<Link>, state: State, answer: Answer) -> Rc<Self> {
        Rc::new(Self {
            head: head.to_owned(),
            link,
            state,
            inbox: OnceCell::new(),
            answer: Cell::new(Some(answer)),
            hold_slot: Cell::new(NOT_HELD),
            hold_deadline: Cell::new(Millis::MAX),
            parked: Cell::new(None),
            on_coroutine: Cell::new(false),
            in_thunk: Cell::new(false),
            told_closed: Cell::new(false),
        })
    }

    #[inline(never)]
    pub(crate) fn view<'a>(self: &'a Rc<Self>) -> View<'a> {
        View {
            head: self.head.as_head(),
            exchange: self,
        }
    }

    /// Logs `error`, unless it is one that ordinary service brings.
    pub(crate) fn report(self: &Rc<Self>, error: &Error) {
        self.view().request().report(error);
    }

    pub(crate) fn inbox(&self) -> Option<&Inbox> {
        self.inbox.get().map(Box::as_ref)
    }

    pub(crate) fn open_inbox(&self) -> &Inbox {
        self.inbox.get_or_init(Box::default)
    }

    /// Parks the coroutine until the next [`unpark`](Self::unpark).
    pub(crate) fn park(&self, kind: &'static str) -> Result<(), WaitError> {
        wait_as(kind, |resume| self.unpark_with(resume))
    }

    /// Gives the driver a turn, and parks until it has something to say.
    ///
    /// A FIN does not end this wait: bytes sent before it are still to be read, and the client may
    /// still be listening. Callers learn of a real end from the inbox or the link.
    pub(crate) fn park_for_driver(&self, kind: &'static str) -> Result<(), WaitError> {
        self.link.wake();
        defer_close(|| self.park(kind))
    }

    pub(crate) fn unpark_with(&self, resume: Resume<()>) {
        self.parked.set(Some(resume));
    }

    pub(crate) fn unpark(&self) {
        if let Some(resume) = self.parked.take() {
            // The wait may have met its deadline already, which is nobody's mistake.
            let _ = resume.try_resume(());
        }
    }

    /// The error for a read or write that found the client gone. It counts as the request's notice.
    pub(crate) fn client_closed(&self) -> WaitError {
        self.told_closed.set(true);
        WaitError::ClientClosed
    }
}

/// An exchange with its head unpacked, which a [`Request`] can borrow.
pub(crate) struct View<'a> {
    head: Head<'a>,
    exchange: &'a Rc<Exchange>,
}

impl View<'_> {
    #[inline]
    pub(crate) fn request(&self) -> Request<'_> {
        Request {
            head: &self.head,
            link: &self.exchange.link,
            state: &self.exchange.state,
            exchange: Some(self.exchange),
            announced: false,
        }
    }
}

impl Owner for Exchange {
    fn take_close_notice(&self) -> bool {
        self.link.presence.get() != Presence::Open && !self.told_closed.replace(true)
    }

    fn deadline(&self) -> Option<Millis> {
        self.state.deadline()
    }

    fn describe(&self) -> String {
        let head = self.head.as_head();
        format!("{} {}", head.method_str(), head.path())
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        Hold(self).disown_responder();
        // Hooks that are still here saw no response, because the connection went first.
        self.state.hooks.take().run_unanswered(&self.link);
    }
}
