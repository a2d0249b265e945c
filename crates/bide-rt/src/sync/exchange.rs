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
use crate::remote::wait_remote_as;
use crate::scheduler::Scheduler;
use crate::table::Key;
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
        locked(&self.0).attempt(side, hand)
    }

    /// Gives or takes, waiting in line if need be.
    pub(super) fn wait(
        &self,
        kind: &'static str,
        side: Side,
        hand: &mut Option<T>,
    ) -> Result<(), WaitError> {
        let mut place = None;
        let outcome = wait_remote_as(kind, |resume| {
            let mut state = locked(&self.0);
            if state.attempt(side, hand) {
                resume.resume(());
            } else {
                place = Some(state.join(side, Waiter::Task(resume), hand.take()));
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
        let mut state = locked(&self.0);
        if !state.attempt(side, hand) {
            let place = state.join(side, Waiter::Thread(thread::current()), hand.take());
            while !state.line(side).is_called(place) {
                drop(state);
                thread::park();
                state = locked(&self.0);
            }
            *hand = state.line(side).leave(place);
        }
        Ok(())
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
        state.wake_watchers();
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
    fn attempt(&mut self, side: Side, hand: &mut Option<T>) -> bool {
        match side {
            Side::Give => self.is_closed || self.takers.trade(hand) || self.store(hand),
            Side::Take => {
                // The oldest giver's value moves into the room that this makes.
                let mut given = None;
                self.givers.trade(&mut given);
                *hand = self.buffer.pop_front().or_else(|| given.take());
                self.buffer.extend(given);
                hand.is_some() || self.is_closed
            }
        }
    }

    fn store(&mut self, hand: &mut Option<T>) -> bool {
        let has_room = self.buffer.len() < self.capacity;
        if has_room {
            self.buffer.extend(hand.take());
            self.wake_watchers();
        }
        has_room
    }

    fn join(&mut self, side: Side, waiter: Waiter, hand: Option<T>) -> Key {
        // With no buffer, it is a waiting giver that makes a take possible.
        if hand.is_some() {
            self.wake_watchers();
        }
        self.line(side).join(waiter, hand)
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

    fn wake_watchers(&mut self) {
        self.signal = Signal::default();
    }
}
