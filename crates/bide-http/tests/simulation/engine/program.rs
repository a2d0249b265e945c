//! The server's side: handlers that follow their plans, and check what each wait and pull gives.
//!
//! A failed check is a panic that the server catches, and that the engine then finds in its events.

use std::cell::{Cell, RefCell};
use std::io::{self, Read, Write};
use std::panic::resume_unwind;
use std::rc::Rc;
use std::time::Duration;

use bide_http::{
    Answer, Body, Bytes, Done, Error, Request, Responder, Response, Resume, Upgraded, WaitError,
    awaiting, awaiting_packed, consume, defer_close, hold, is_draining, now, sleep, wait,
    with_deadline,
};

use super::plan::{Act, Deed, Ending, Flaw, Plan, Stage, Upload, content};

pub(super) const ON_PURPOSE: &str = "on purpose";

/// What is waiting for the engine, or for another handler.
#[derive(Default)]
pub(super) struct Lobby {
    pub(super) waits: RefCell<Vec<Ticket>>,
    pub(super) holds: RefCell<Vec<Held>>,
    /// A drain or a timeout may have closed connections whose clients did nothing to earn it.
    pub(super) disturbed: Cell<bool>,
}

pub(super) struct Ticket {
    resume: Resume<usize>,
    /// The value that the wait must give, once it has been resumed in time.
    first: Rc<Cell<Option<usize>>>,
}

impl Ticket {
    pub(super) fn resume(&self, value: usize) {
        if self.resume.is_waiting() {
            assert_eq!(self.first.replace(Some(value)), None, "a wait ends once");
        }
        self.resume.resume(value);
    }
}

pub(super) struct Held {
    pub(super) responder: Responder,
    job: Rc<Job>,
    next: usize,
}

impl Held {
    pub(super) fn respond(self) {
        self.responder
            .respond_with(move |_| self.job.answer(self.next));
    }
}

/// One request, and all that has been seen of it. Every closure that works on it has a clone of its
/// `Rc`, so the count shows whether all of them have been dropped.
pub(super) struct Job {
    pub(super) id: usize,
    pub(super) plan: Plan,
    pub(super) lobby: Rc<Lobby>,
    pub(super) client_left: Rc<Cell<bool>>,
    pub(super) seen: Seen,
}

#[derive(Debug, Default)]
pub(super) struct Seen {
    pub(super) handled: Cell<bool>,
    pub(super) reached_ending: Cell<bool>,
    /// It is in a wait that a close must end.
    pub(super) listening: Cell<bool>,
    pub(super) told: Cell<bool>,
    pub(super) done: RefCell<Vec<Done>>,
    pulled: Cell<usize>,
}

impl Job {
    pub(super) fn handle(self: Rc<Self>, req: &Request<'_>) -> Answer {
        assert!(
            !self.seen.handled.replace(true),
            "a request is handled once"
        );
        let (id, job) = (self.id, self.clone());
        req.attach(self.clone());
        req.on_done(move |done| job.seen.done.borrow_mut().push(*done));
        self.plan.time_limit.inspect(|&limit| req.limit_time(limit));
        Answer::plainly(|| self.answer(0)).map(req, move |_, response| {
            response.set_header("id", id.to_string())
        })
    }

    fn answer(self: Rc<Self>, stage: usize) -> Answer {
        let next = stage + 1;
        match self.plan.stages.get(stage) {
            None => self.ending().into(),
            Some(Stage::Private) => awaiting(move |req| self.thunk(req, next)),
            // SAFETY: the thunk shares nothing of its stack.
            Some(Stage::Packed) => unsafe { awaiting_packed(move |req| self.thunk(req, next)) },
            Some(Stage::Settle) => awaiting(move |req| self.answer(next).settle(req)),
            Some(Stage::Hold) => hold(move |_, responder| {
                let job = self.clone();
                responder.on_client_closed(move || job.hear_of_close());
                self.lobby.holds.borrow_mut().push(Held {
                    responder,
                    job: self.clone(),
                    next,
                });
            }),
            Some(Stage::Consume) => consume(move |_, piece| {
                let more = self.check_piece(piece);
                self.perform(None)?;
                Ok((!more).then(|| self.clone().answer(next)))
            }),
        }
    }

    fn thunk(self: Rc<Self>, req: &Request<'_>, next: usize) -> Result<Answer, Error> {
        let path = req.path();
        self.perform(Some(req))?;
        assert_eq!(path, format!("/{}", self.id), "a borrow survives waits");
        Ok(self.answer(next))
    }

    fn ending(self: Rc<Self>) -> Response {
        if self.plan.ending == Ending::Panic {
            panic_on_purpose();
        }
        self.seen.reached_ending.set(true);
        let whole = content(self.id, self.plan.download_size);
        let Ending::Stream {
            writer,
            declared,
            flaw,
        } = self.plan.ending
        else {
            return match self.plan.ending {
                Ending::Upgrade => Response::upgrade("test", move |stream| self.converse(stream)),
                _ => Response::bytes(whole),
            };
        };
        let extra = (flaw == Some(Flaw::TooLong)).then_some(&b"!"[..]);
        let mut pieces = whole.chunks(whole.len() / 3 + 1).chain(extra);
        let job = self.clone();
        let mut next = move || {
            job.perform(None)?;
            match pieces.next() {
                None if flaw == Some(Flaw::Panic) => panic_on_purpose(),
                piece => Ok(piece.map(Bytes::from)),
            }
        };
        let body = match writer {
            false => Body::producer(next),
            true => Body::writer(move |out| {
                while let Some(piece) = next()? {
                    self.note_io(out.write_all(&piece).and_then(|()| out.flush()))?;
                }
                Ok(())
            }),
        };
        Response::bytes(match flaw {
            Some(Flaw::TooShort) => body.with_length(whole.len() as u64 + 1),
            _ if declared || extra.is_some() => body.with_length(whole.len() as u64),
            _ => body,
        })
    }

    fn converse(&self, mut stream: Upgraded) -> Result<(), Error> {
        self.note_io(stream.write_all(content(self.id, self.plan.download_size)))?;
        self.perform(None)?;
        self.note_io(with_deadline(Duration::from_millis(50), || {
            stream.read(&mut [0]).map(drop)
        }))
    }

    fn note_io(&self, outcome: io::Result<()>) -> Result<(), Error> {
        outcome
            .map_err(Error::from)
            .inspect_err(|error| self.note(error))
    }

    fn note(&self, error: &Error) {
        self.seen
            .told
            .update(|told| told || error.status().is_none());
    }

    fn perform(&self, req: Option<&Request<'_>>) -> Result<(), Error> {
        for &act in &self.plan.acts {
            let limit = act.deadline.unwrap_or(Duration::MAX);
            let deed = || with_deadline(limit, || self.act(act, req));
            let outcome = if act.defers_close {
                defer_close(deed)
            } else {
                deed()
            };
            if let Err(error) = outcome {
                self.note(&error);
                if !self.plan.catches && error.find() != Some(&WaitError::CannotWait) {
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn act(&self, act: Act, req: Option<&Request<'_>>) -> Result<(), Error> {
        match (act.deed, req) {
            (Deed::Sleep(time), _) => {
                let start = now();
                self.watch_wait(act, || sleep(time))?;
                assert!(now() - start >= time, "a sleep is never early");
            }
            (Deed::Wait, _) => {
                let first = Rc::<Cell<_>>::default();
                let enter = |resume| {
                    let first = first.clone();
                    self.lobby.waits.borrow_mut().push(Ticket { resume, first });
                };
                let given = self.watch_wait(act, || wait(enter));
                assert_eq!(given.ok(), first.get(), "a wait gives its first value");
                given?;
            }
            (Deed::PullOne, Some(req)) => drop(self.check_piece(req.body().next_piece()?)),
            (Deed::PullAll, Some(req)) => while self.check_piece(req.body().next_piece()?) {},
            (Deed::PullOne | Deed::PullAll, None) => {}
            (Deed::ResumeAnother, _) => {
                let ticket = self.lobby.waits.borrow_mut().pop();
                ticket.inspect(|ticket| ticket.resume(self.id));
            }
        }
        Ok(())
    }

    /// Runs a wait, and checks that it has a reason for any error.
    fn watch_wait<T>(
        &self,
        act: Act,
        wait: impl FnOnce() -> Result<T, WaitError>,
    ) -> Result<T, WaitError> {
        let start = now();
        self.seen.listening.set(!act.defers_close);
        let outcome = wait();
        self.seen.listening.set(false);
        match outcome {
            Err(WaitError::ClientClosed) => {
                assert!(!act.defers_close, "a deferred close is held back");
                self.hear_of_close();
            }
            Err(WaitError::DeadlinePassed) => assert!(
                act.deadline.is_some_and(|limit| now() - start >= limit)
                    || self.plan.time_limit.is_some(),
                "a deadline is never early"
            ),
            Err(WaitError::Drained) => assert!(is_draining()),
            _ => {}
        }
        outcome
    }

    fn hear_of_close(&self) {
        assert!(!self.seen.told.replace(true), "a close is told once");
        let cut = self.lobby.disturbed.get() || self.is_flawed();
        assert!(self.client_left.get() || cut, "only a real close is told");
    }

    pub(super) fn is_flawed(&self) -> bool {
        matches!(self.plan.ending, Ending::Stream { flaw: Some(_), .. })
    }

    /// True if there may be more.
    fn check_piece(&self, piece: Option<Bytes>) -> bool {
        let rest = &content(self.id, self.plan.upload_size)[self.seen.pulled.get()..];
        let Some(piece) = piece else {
            assert!(
                rest.is_empty() && self.plan.upload != Upload::Malformed,
                "only a whole body ends"
            );
            return false;
        };
        assert!(
            !piece.is_empty() && rest.starts_with(&piece),
            "pieces are the body, in order"
        );
        self.seen.pulled.update(|pulled| pulled + piece.len());
        true
    }
}

/// Unwinds with no call of the panic hook, which prints in a test and aborts in a fuzzer.
fn panic_on_purpose() -> ! {
    resume_unwind(Box::new(ON_PURPOSE))
}
