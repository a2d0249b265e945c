//! A hierarchical timer wheel.
//!
//! Read a tick as a number in base 64. A timer sits at the level of the highest digit in which it
//! differs from the present, in the slot of that digit. When the present reaches a slot, its timers
//! drop to lower levels or become due. Eleven levels cover every `u64`, so nothing wraps.

use std::mem;

use crate::list::{List, Nodes};
use crate::table::Key;

const DIGIT_BITS: u32 = 6;
const SLOTS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;

struct Timer<T> {
    at: u64,
    value: T,
}

pub(crate) struct Wheel<T> {
    timers: Nodes<Timer<T>>,
    slots: Slots,
}

impl<T> Wheel<T> {
    pub(crate) fn new() -> Self {
        let slots = Slots {
            now: 0,
            due: List::EMPTY,
            lists: [[List::EMPTY; SLOTS]; LEVELS],
            occupied: [0; LEVELS],
        };
        Self {
            timers: Nodes::new(),
            slots,
        }
    }

    pub(crate) fn insert(&mut self, at: u64, value: T) -> Key {
        self.slots
            .edit(at, |list| self.timers.push_back(list, Timer { at, value }))
    }

    /// Does nothing if the timer has been popped or cancelled.
    pub(crate) fn cancel(&mut self, key: Key) {
        if let Some(&Timer { at, .. }) = self.timers.get(key) {
            self.slots.edit(at, |list| self.timers.remove(list, key));
        }
    }

    /// When to [`advance`](Self::advance) next: no later than the earliest timer, and in the future
    /// unless one is due.
    pub(crate) fn next(&self) -> Option<u64> {
        match self.timers.front(self.slots.due) {
            Some(timer) => Some(timer.at),
            None => self.slots.earliest().map(|slot| self.slots.start_of(slot)),
        }
    }

    /// Makes the timers up to `now` due, earliest first.
    pub(crate) fn advance(&mut self, now: u64) {
        if now <= self.slots.now {
            return;
        }
        while let Some(mut reached) = self.slots.step_towards(now) {
            while let Some(&Timer { at, .. }) = self.timers.front(reached) {
                self.slots
                    .edit(at, |list| self.timers.move_front(&mut reached, list));
            }
        }
        self.slots.now = now;
    }

    pub(crate) fn pop_due(&mut self) -> Option<T> {
        self.timers
            .pop_front(&mut self.slots.due)
            .map(|timer| timer.value)
    }
}

#[derive(Clone, Copy)]
struct Slot {
    level: usize,
    digit: usize,
}

struct Slots {
    now: u64,
    due: List,
    lists: [[List; SLOTS]; LEVELS],
    /// A bit for each list that is not empty.
    occupied: [u64; LEVELS],
}

impl Slots {
    /// Changes the list where a timer for `at` belongs.
    fn edit<R>(&mut self, at: u64, change: impl FnOnce(&mut List) -> R) -> R {
        if at <= self.now {
            return change(&mut self.due);
        }
        let level = (at ^ self.now).ilog2() / DIGIT_BITS;
        let digit = (at >> (level * DIGIT_BITS)) as usize % SLOTS;
        let list = &mut self.lists[level as usize][digit];
        let result = change(list);
        let occupied = &mut self.occupied[level as usize];
        *occupied = *occupied & !(1 << digit) | u64::from(!list.is_empty()) << digit;
        result
    }

    fn earliest(&self) -> Option<Slot> {
        let level = self.occupied.iter().position(|&bits| bits != 0)?;
        Some(Slot {
            level,
            digit: self.occupied[level].trailing_zeros() as usize,
        })
    }

    fn start_of(&self, slot: Slot) -> u64 {
        let shift = slot.level as u32 * DIGIT_BITS;
        let higher_digits = (self.now >> shift) & !(SLOTS as u64 - 1);
        (higher_digits | slot.digit as u64) << shift
    }

    /// Moves the present to the earliest slot and empties it, unless that would pass `limit`.
    fn step_towards(&mut self, limit: u64) -> Option<List> {
        let slot = self
            .earliest()
            .filter(|&slot| self.start_of(slot) <= limit)?;
        self.now = self.start_of(slot);
        self.occupied[slot.level] &= !(1 << slot.digit);
        Some(mem::replace(
            &mut self.lists[slot.level][slot.digit],
            List::EMPTY,
        ))
    }
}
