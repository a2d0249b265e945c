//! How other threads reach the loop: a queue, and one wake-up for any burst of messages.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, iter};

use crossbeam_queue::SegQueue;
use mio::{Registry, Token, Waker};

use crate::table::Key;
use crate::task::TaskId;

#[derive(Debug)]
pub(crate) enum Message {
    /// The task's remote wait may have been settled.
    Settled(TaskId),
    /// This signal's watchers are to be woken.
    Signalled(Key),
    LateResume(&'static str),
}

#[derive(Debug)]
pub(crate) struct Inbox {
    messages: SegQueue<Message>,
    waker: Waker,
    /// A wake-up is on its way, so further senders need no syscall.
    woken: AtomicBool,
}

impl Inbox {
    pub(crate) fn new(registry: &Registry, token: Token) -> io::Result<Self> {
        let waker = Waker::new(registry, token)?;
        Ok(Self {
            messages: SegQueue::new(),
            waker,
            woken: AtomicBool::new(false),
        })
    }

    pub(crate) fn send(&self, message: Message) {
        self.messages.push(message);
        self.wake();
    }

    fn wake(&self) {
        if !self.woken.swap(true, Ordering::AcqRel) && self.waker.wake().is_err() {
            // Let the next sender try again.
            self.woken.store(false, Ordering::Release);
        }
    }

    /// Called on the wake-up's event, before the loop looks for work. The swap shows it everything
    /// written by the senders who relied on that wake-up.
    pub(crate) fn acknowledge(&self) {
        self.woken.swap(false, Ordering::AcqRel);
    }

    /// The messages that are here now, so that a busy sender cannot hold the loop.
    pub(crate) fn take(&self) -> impl Iterator<Item = Message> {
        iter::from_fn(|| self.messages.pop()).take(self.messages.len())
    }
}

/// Ends a blocked [`Runtime::poll`](crate::embed::Runtime::poll) from any thread.
#[derive(Clone, Debug)]
pub struct LoopWaker(pub(crate) Arc<Inbox>);

impl LoopWaker {
    /// Ends the current poll, or else the next. Calls in a burst share one syscall.
    pub fn wake(&self) {
        self.0.wake();
    }
}
