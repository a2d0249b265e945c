//! A descriptor in the loop's poller, and the tasks that wait on it.
//!
//! Events are edges, and none is remembered. A task waits only once the kernel has just told it that
//! the descriptor is not ready, and asks again when woken, so a stray event is harmless.

use std::cell::RefCell;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::rc::{Rc, Weak};

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Interest, Token};
use slab::Slab;

use crate::poller::RUNTIME_BIT;
use crate::ready::Watchers;
use crate::resume::wait_as;
use crate::scheduler::Scheduler;
use crate::{Resume, WaitError, sys};

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Read,
    Write,
}

impl Direction {
    /// Whether a call in this direction would return now, even if with an error or the end.
    pub(super) fn is_ready(self, fd: impl AsFd) -> bool {
        let events = match self {
            Self::Read => libc::POLLIN,
            Self::Write => libc::POLLOUT,
        };
        sys::has_events(fd.as_fd(), events)
    }
}

#[derive(Default)]
struct Waiters {
    readers: Watchers,
    writers: Watchers,
}

/// One loop's registered descriptors, by token.
#[derive(Default)]
pub(crate) struct Sources(RefCell<Slab<Rc<Waiters>>>);

impl Sources {
    pub(crate) fn wake(&self, event: &Event) {
        let sources = self.0.borrow();
        let Some(waiters) = sources.get(event.token().0 & !RUNTIME_BIT) else {
            return;
        };
        if event.is_readable() || event.is_read_closed() || event.is_error() {
            waiters.readers.wake();
        }
        if event.is_writable() || event.is_write_closed() || event.is_error() {
            waiters.writers.wake();
        }
    }
}

pub(super) struct Source<T: AsFd> {
    pub(super) io: T,
    waiters: Rc<Waiters>,
    scheduler: Weak<Scheduler>,
    index: usize,
}

impl<T: AsFd> Source<T> {
    pub(super) fn new(io: T, interest: Interest) -> io::Result<Self> {
        let scheduler = Scheduler::current().ok_or(WaitError::CannotWait)?;
        let mut sources = scheduler.sources.0.borrow_mut();
        let (fd, token) = (io.as_fd(), Token(RUNTIME_BIT | sources.vacant_key()));
        let registry = &scheduler.registry;
        registry.register(&mut SourceFd(&fd.as_raw_fd()), token, interest)?;
        let waiters = Rc::<Waiters>::default();
        Ok(Self {
            io,
            index: sources.insert(waiters.clone()),
            waiters,
            scheduler: Rc::downgrade(&scheduler),
        })
    }

    /// Calls `operation` until it is not `WouldBlock`.
    ///
    /// Each call is made inside a wait. So a descriptor that is always ready still meets deadlines
    /// and shares the loop, and a wait that fails has moved no bytes.
    pub(super) fn retry<R>(
        &self,
        kind: &'static str,
        direction: Direction,
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        loop {
            let mut finished = None;
            wait_as(kind, |resume| match operation(&self.io) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.await_edge(direction, resume);
                }
                result => {
                    finished = Some(result);
                    resume.resume(());
                }
            })?;
            if let Some(result) = finished {
                return result;
            }
        }
    }

    pub(super) fn notify(&self, direction: Direction, resume: Resume<()>) {
        if direction.is_ready(&self.io) {
            let _ = resume.try_resume(());
        } else {
            self.await_edge(direction, resume);
        }
    }

    fn await_edge(&self, direction: Direction, resume: Resume<()>) {
        // No other loop would see the edge. Dropping the handle fails the wait instead of hanging it.
        if Scheduler::current().is_some_and(|now| Rc::as_ptr(&now) == self.scheduler.as_ptr()) {
            match direction {
                Direction::Read => self.waiters.readers.add(resume),
                Direction::Write => self.waiters.writers.add(resume),
            }
        }
    }
}

impl<T: AsFd> Drop for Source<T> {
    fn drop(&mut self) {
        if let Some(scheduler) = self.scheduler.upgrade() {
            // Closing is not enough: epoll keeps a descriptor for as long as it has a duplicate.
            let fd = self.io.as_fd().as_raw_fd();
            let _ = scheduler.registry.deregister(&mut SourceFd(&fd));
            scheduler.sources.0.borrow_mut().remove(self.index);
        }
    }
}
