//! A slab whose keys go stale instead of naming a later value, and which shrinks after a burst.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use slab::Slab;

/// A table this small keeps its memory.
const KEPT_CAPACITY: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) index: u32,
    serial: NonZeroU32,
}

pub(crate) struct Table<T> {
    slots: Slab<(NonZeroU32, T)>,
    /// One counter for the whole table, because a slot's own would be lost when it shrinks.
    serial: NonZeroU32,
    /// Shrinking walks the slots, so it waits for the length to fall this far.
    shrink_at: usize,
}

impl<T> Table<T> {
    pub(crate) const fn new() -> Self {
        Self {
            slots: Slab::new(),
            serial: NonZeroU32::MIN,
            shrink_at: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// The key that the next [`insert`](Self::insert) returns.
    pub(crate) fn next_key(&self) -> Key {
        let index = self
            .slots
            .vacant_key()
            .try_into()
            .expect("fewer than 2^32 entries");
        Key {
            index,
            serial: self.serial,
        }
    }

    pub(crate) fn insert(&mut self, value: T) -> Key {
        let key = self.next_key();
        self.slots.insert((key.serial, value));
        self.serial = self.serial.checked_add(1).unwrap_or(NonZeroU32::MIN);
        self.shrink_at = self.shrink_at.max(self.len() / 4);
        key
    }

    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        let (serial, value) = self.slots.get(key.index as usize)?;
        (*serial == key.serial).then_some(value)
    }

    /// Removes the value at an index that is in use.
    pub(crate) fn remove(&mut self, index: u32) -> T {
        let (_, value) = self.slots.remove(index as usize);
        if self.len() <= self.shrink_at && self.slots.capacity() > KEPT_CAPACITY {
            self.slots.shrink_to_fit();
            self.shrink_at = self.len() / 2;
        }
        value
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().map(|(_, (_, value))| value)
    }
}

impl<T> Index<u32> for Table<T> {
    type Output = T;

    fn index(&self, index: u32) -> &T {
        &self.slots[index as usize].1
    }
}

impl<T> IndexMut<u32> for Table<T> {
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.slots[index as usize].1
    }
}
