//! Tasks and threads that wait their turn to give or take a value.

use std::cell::Cell;
use std::thread::Thread;

use crate::RemoteResume;
use crate::list::{List, Nodes};
use crate::table::Key;

#[derive(Clone)]
pub(super) enum Waiter {
    Task(RemoteResume<()>),
    Thread(Thread),
}

impl Waiter {
    fn is_waiting(&self) -> bool {
        match self {
            Self::Task(resume) => resume.is_waiting(),
            Self::Thread(_) => true,
        }
    }

    /// Whether the wait was still on, and so is now certain to succeed.
    fn claim(&self) -> bool {
        match self {
            Self::Task(resume) => resume.decide(()).is_ok(),
            Self::Thread(_) => true,
        }
    }

    /// Lets a claimed waiter go on.
    pub(super) fn wake(&self) {
        match self {
            Self::Task(resume) => resume.announce(),
            Self::Thread(thread) => thread.unpark(),
        }
    }
}

/// A waiter keeps its place until it comes back for what is in its hand. The hand is here, and not
/// in the waiter's frame, because a packed stack moves away.
struct Place<T> {
    waiter: Waiter,
    hand: Cell<Option<T>>,
    is_called: Cell<bool>,
}

pub(super) struct Line<T> {
    places: Nodes<Place<T>>,
    waiting: List,
    /// Those who have been served, or were found to have given up.
    called: List,
}

impl<T> Line<T> {
    pub(super) const fn new() -> Self {
        Self {
            places: Nodes::new(),
            waiting: List::EMPTY,
            called: List::EMPTY,
        }
    }

    pub(super) fn join(&mut self, waiter: Waiter, hand: Option<T>) -> Key {
        let place = Place {
            waiter,
            hand: Cell::new(hand),
            is_called: Cell::new(false),
        };
        self.places.push_back(&mut self.waiting, place)
    }

    /// Gives up a place, and returns what is in its hand.
    pub(super) fn leave(&mut self, key: Key) -> Option<T> {
        let list = if self.is_called(key) {
            &mut self.called
        } else {
            &mut self.waiting
        };
        self.places.remove(list, key)?.hand.into_inner()
    }

    pub(super) fn is_called(&self, key: Key) -> bool {
        let place = self.places.get(key);
        place.is_some_and(|place| place.is_called.get())
    }

    /// Swaps hands with the oldest waiter, whom the caller must then wake.
    pub(super) fn trade(&mut self, hand: &mut Option<T>) -> Option<Waiter> {
        loop {
            let place = self.places.front(self.waiting)?;
            let served = place.waiter.claim().then(|| {
                *hand = place.hand.replace(hand.take());
                place.waiter.clone()
            });
            self.call_front();
            if served.is_some() {
                return served;
            }
        }
    }

    /// Wakes every waiter, and leaves its hand as it is.
    pub(super) fn dismiss(&mut self) {
        while let Some(place) = self.places.front(self.waiting) {
            if place.waiter.claim() {
                place.waiter.wake();
            }
            self.call_front();
        }
    }

    pub(super) fn has_waiter(&mut self) -> bool {
        while let Some(place) = self.places.front(self.waiting) {
            if place.waiter.is_waiting() {
                return true;
            }
            self.call_front();
        }
        false
    }

    fn call_front(&mut self) {
        if let Some(place) = self.places.front(self.waiting) {
            place.is_called.set(true);
            self.places.move_front(&mut self.waiting, &mut self.called);
        }
    }
}
