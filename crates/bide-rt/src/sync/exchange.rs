//! A bounded buffer with a line of givers and a line of takers.
//!
//! A channel is one of these. A semaphore is one that holds its permits, and a lock is one that
//! holds its value. A value goes straight to the oldest waiter, so no newcomer can overtake.
//!
//! Every operation works on the caller's *hand*: a giver's is full and a taker's is empty. If the
//! hand comes back as it went in, the operation did not happen.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::{mem, thread};

use super::line::{Line, Waiter};
use super::locked;
use super::signal::Signal;
use crate::remote::finish_remotely;
use crate::scheduler::Scheduler;
use crate::table::Key;
use crate::wait::Wait;
use crate::{Resume, WaitError};

#[derive(Clone, Copy)]
pub(super) enum Side {
    Give,
    Take,
}

pub(super) struct Exchange<T>(Mutex<State<T>>);

struct State<T> {
    buffer: VecDeque<T>,
    capacity: usize,
    is_closed: bool,
    givers: Line<T>,
    takers: Line<T>,
    /// For those who want to know when they could take.
    signal: Signal,
}

/// Whom an operation wakes. That happens once the mutex is free, since they want it next.
#[derive(Default)]
struct Wakes {
    served: Option<Waiter>,
    watchers: Signal,
}

impl Drop for Wakes {
    fn drop(&mut self) {
        self.served.iter().for_each(Waiter::wake);
    }
}

impl<T> Exchange<T> {
    pub(super) fn new(capacity: usize, contents: Vec<T>) -> Self {
        Self(Mutex::new(State {
            buffer: contents.into(),
            capacity,
            is_closed: false,
            givers: Line::new(),
            takers: Line::new(),
            signal: Signal::default(),
        }))
    }

    /// Gives or takes at once. Returns false if the caller would have to wait.
    pub(super) fn attempt(&self, side: Side, hand: &mut Option<T>) -> bool {
        let mut wakes = Wakes::default();
        locked(&self.0).attempt(side, hand, &mut wakes)
    }

    /// Gives or takes, waiting in line if need be.
    pub(super) fn wait(
        &self,
        kind: &'static str,
        side: Side,
        hand: &mut Option<T>,
    ) -> Result<(), WaitError> {
        let wait = Wait::begin(kind)?;
        if self.attempt(side, hand) {
            wait.task.settle(Ok(()));
            return wait.park();
        }
        let mut place = None;
        let outcome = finish_remotely(&wait, |resume| {
            place = self.attempt_or_join(side, hand, || Waiter::Task(resume.clone()));
            if place.is_none() {
                resume.resume(());
            }
        });
        if let Some(place) = place {
            *hand = locked(&self.0).line(side).leave(place);
        }
        outcome
    }

    /// Like [`wait`](Self::wait), but blocks the thread unless it runs a loop.
    pub(super) fn block(
        &self,
        kind: &'static str,
        side: Side,
        hand: &mut Option<T>,
    ) -> Result<(), WaitError> {
        if Scheduler::current().is_some() {
            return self.wait(kind, side, hand);
        }
        if let Some(place) = self.attempt_or_join(side, hand, || Waiter::Thread(thread::current()))
        {
            while !locked(&self.0).line(side).is_called(place) {
                thread::park();
            }
            *hand = locked(&self.0).line(side).leave(place);
        }
        Ok(())
    }

    fn attempt_or_join(
        &self,
        side: Side,
        hand: &mut Option<T>,
        waiter: impl FnOnce() -> Waiter,
    ) -> Option<Key> {
        let mut wakes = Wakes::default();
        let mut state = locked(&self.0);
        if state.attempt(side, hand, &mut wakes) {
            return None;
        }
        // With no buffer, it is a waiting giver that makes a take possible.
        if hand.is_some() {
            wakes.watchers = mem::take(&mut state.signal);
        }
        Some(state.line(side).join(waiter(), hand.take()))
    }

    /// Takes from an exchange that is never closed.
    pub(super) fn borrow(&self, kind: &'static str) -> Result<T, WaitError> {
        let mut hand = None;
        self.wait(kind, Side::Take, &mut hand)?;
        Ok(hand.expect("an open exchange wakes a taker only to serve it"))
    }

    pub(super) fn try_borrow(&self) -> Option<T> {
        let mut hand = None;
        self.attempt(Side::Take, &mut hand);
        hand
    }

    /// Returns what was borrowed, for which there is always room.
    pub(super) fn give_back(&self, value: T) {
        self.attempt(Side::Give, &mut Some(value));
    }

    pub(super) fn can_take(&self) -> bool {
        locked(&self.0).can_take()
    }

    pub(super) fn watch(&self, resume: Resume<()>) {
        let mut state = locked(&self.0);
        if state.can_take() {
            let _ = resume.try_resume(());
        } else {
            state.signal.watch(resume);
        }
    }

    /// Refuses further values and ends every wait. What is buffered can still be taken.
    pub(super) fn close(&self) {
        let mut state = locked(&self.0);
        state.is_closed = true;
        state.givers.dismiss();
        state.takers.dismiss();
        state.signal = Signal::default();
    }

    /// Empties the buffer. The caller drops the values, whose destructors may use this exchange.
    pub(super) fn clear(&self) -> VecDeque<T> {
        mem::take(&mut locked(&self.0).buffer)
    }

    pub(super) fn is_closed(&self) -> bool {
        locked(&self.0).is_closed
    }

    pub(super) fn len(&self) -> usize {
        locked(&self.0).buffer.len()
    }
}

impl<T> State<T> {
    fn attempt(&mut self, side: Side, hand: &mut Option<T>, wakes: &mut Wakes) -> bool {
        match side {
            Side::Give if self.is_closed => true,
            Side::Give => {
                wakes.served = self.takers.trade(hand);
                if hand.is_some() && self.buffer.len() < self.capacity {
                    self.buffer.extend(hand.take());
                    wakes.watchers = mem::take(&mut self.signal);
                }
                hand.is_none()
            }
            Side::Take => {
                // The oldest giver's value moves into the room that this makes.
                let mut given = None;
                wakes.served = self.givers.trade(&mut given);
                *hand = self.buffer.pop_front().or_else(|| given.take());
                self.buffer.extend(given);
                hand.is_some() || self.is_closed
            }
        }
    }

    fn line(&mut self, side: Side) -> &mut Line<T> {
        match side {
            Side::Give => &mut self.givers,
            Side::Take => &mut self.takers,
        }
    }

    fn can_take(&mut self) -> bool {
        !self.buffer.is_empty() || self.is_closed || self.givers.has_waiter()
    }
}
