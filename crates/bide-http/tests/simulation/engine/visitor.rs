//! The client's side: what one connection sends, and the check of all that it has received.

use std::cell::Cell;
use std::rc::Rc;

use bide_http::Outcome;
use bide_http::testing::{Client, Reply};

use super::plan::{Ending, content};
use super::program::Job;

pub(super) struct Visitor {
    pub(super) client: Client,
    pub(super) left: Rc<Cell<bool>>,
    jobs: Vec<Rc<Job>>,
    unsent: Vec<u8>,
    received: Vec<u8>,
}

impl Visitor {
    pub(super) fn new(client: Client) -> Self {
        Self {
            client,
            left: Rc::default(),
            jobs: Vec::new(),
            unsent: Vec::new(),
            received: Vec::new(),
        }
    }

    pub(super) fn is_there(&self) -> bool {
        !self.left.get() && self.client.closed().is_none()
    }

    pub(super) fn queue(&mut self, job: Rc<Job>) {
        self.unsent.extend(job.plan.request(job.id));
        self.jobs.push(job);
    }

    pub(super) fn send(&mut self, max_bytes: usize) {
        let bytes = self.take_unsent(max_bytes);
        if !self.left.get() && !bytes.is_empty() {
            self.client.send(bytes);
        }
    }

    pub(super) fn read(&mut self, max_bytes: usize) {
        self.received.extend(self.client.read(max_bytes));
    }

    pub(super) fn half_close(&mut self, last_bytes: usize) {
        if !self.left.replace(true) {
            let bytes = self.take_unsent(last_bytes);
            self.client.send_and_half_close(bytes);
            self.check_told();
        }
    }

    pub(super) fn reset(&self) {
        self.left.set(true);
        self.client.reset();
        self.check_told();
    }

    fn take_unsent(&mut self, max_bytes: usize) -> Vec<u8> {
        let rest = self.unsent.split_off(max_bytes.min(self.unsent.len()));
        std::mem::replace(&mut self.unsent, rest)
    }

    fn check_told(&self) {
        for job in &self.jobs {
            assert!(
                !job.seen.listening.get() || job.seen.told.get(),
                "a close ends the pending wait"
            );
        }
    }

    /// Checks all that was received against the requests, once nothing more can happen.
    pub(super) fn check(mut self) {
        self.read(usize::MAX);
        let mut wire = &self.received[..];
        let mut open = true;
        for job in &self.jobs {
            let reply = if open {
                next_reply(&mut wire, job)
            } else {
                None
            };
            let excused = !open || self.left.get() || job.lobby.disturbed.get() || job.is_flawed();
            // The head of an empty body is complete only when the body's source has ended well.
            let withheld = job.seen.reached_ending.get() && job.plan.download_size == 0;
            let context = format!(
                "request {}: {:?}, {:?}, {reply:?}",
                job.id, job.plan, job.seen
            );
            assert!(
                reply.is_some() || excused || withheld,
                "each request is answered: {context}"
            );
            check_reply(job, reply.as_ref(), &context);
            check_done(job, reply.as_ref(), &context);
            match reply {
                Some(reply) if reply.status() == 101 || !reply.is_complete() => {
                    (wire, open) = (&[], false)
                }
                Some(reply) if reply.status() == 408 && !job.seen.handled.get() => {
                    (wire, open) = (&[], false)
                }
                Some(reply) => {
                    open = !reply
                        .header("connection")
                        .is_some_and(|value| value.contains("close"))
                }
                None if open => (wire, open) = (&[], false),
                None => {}
            }
        }
        assert_eq!(wire, b"", "nothing follows the last response");
    }
}

fn next_reply(wire: &mut &[u8], job: &Job) -> Option<Reply> {
    let mut next = || {
        let (reply, length) = Reply::parse(wire, job.plan.is_head, false)?;
        *wire = &wire[length..];
        Some(reply)
    };
    next().and_then(|first| match first.status().as_u16() {
        100 if job.plan.expects_continue => next(),
        _ => Some(first),
    })
}

fn check_reply(job: &Job, reply: Option<&Reply>, context: &str) {
    let Some(reply) = reply else { return };
    let status = reply.status().as_u16();
    match reply.header("id") {
        Some(id) => assert_eq!(id, job.id.to_string(), "answers come in order: {context}"),
        None => assert_eq!(
            status, 408,
            "only a head that timed out misses the layer: {context}"
        ),
    }
    // The server substitutes these for a response that cannot begin.
    let may_be_substitute = matches!(
        (status, &job.plan.ending),
        (400 | 503, Ending::Upgrade) | (503, Ending::Stream { .. })
    );
    if reply.header("id").is_some() && !may_be_substitute {
        let succeeded = matches!(status, 101 | 200);
        assert_eq!(
            succeeded,
            job.seen.reached_ending.get(),
            "the answer is the handler's: {context}"
        );
    }
    if status == 200 && !job.plan.is_head {
        let whole = content(job.id, job.plan.download_size);
        let intact = match reply.is_complete() {
            true => reply.body() == whole && !job.is_flawed(),
            false => whole.starts_with(reply.body()),
        };
        assert!(
            intact,
            "a body is intact, and complete only if it is whole: {context}"
        );
    }
}

fn check_done(job: &Job, reply: Option<&Reply>, context: &str) {
    let done = job.seen.done.borrow();
    assert_eq!(
        done.len(),
        usize::from(job.seen.handled.get()),
        "a hook runs once: {context}"
    );
    let Some(done) = done.first() else { return };
    let written = (done.outcome == Outcome::Written).then_some((done.status, done.bytes_sent));
    let whole = reply.filter(|reply| reply.is_complete());
    if whole.is_none_or(|reply| reply.status() != 101) {
        let arrived = whole.map(|reply| (Some(reply.status()), reply.body().len() as u64));
        assert_eq!(written, arrived, "a hook is told the truth: {context}");
    }
}
