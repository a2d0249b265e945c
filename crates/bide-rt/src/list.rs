//! First-in, first-out lists that share one table and lose any entry in constant time.

use crate::table::{Key, Table};

/// A ring of nodes, named by its oldest.
#[derive(Clone, Copy)]
pub(crate) struct List(u32);

impl List {
    pub(crate) const EMPTY: Self = Self(u32::MAX);

    pub(crate) fn is_empty(self) -> bool {
        self.0 == Self::EMPTY.0
    }

    fn first(self) -> Option<u32> {
        (!self.is_empty()).then_some(self.0)
    }
}

struct Node<T> {
    value: T,
    previous: u32,
    next: u32,
}

pub(crate) struct Nodes<T>(Table<Node<T>>);

impl<T> Nodes<T> {
    pub(crate) const fn new() -> Self {
        Self(Table::new())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        self.0.get(key).map(|node| &node.value)
    }

    pub(crate) fn front(&self, list: List) -> Option<&T> {
        list.first().map(|first| &self.0[first].value)
    }

    pub(crate) fn push_back(&mut self, list: &mut List, value: T) -> Key {
        let key = self.0.insert(Node {
            value,
            previous: 0,
            next: 0,
        });
        self.link(list, key.index);
        key
    }

    pub(crate) fn pop_front(&mut self, list: &mut List) -> Option<T> {
        let first = list.first()?;
        self.unlink(list, first);
        Some(self.0.remove(first).value)
    }

    /// Removes an entry of `list`, unless it has left already.
    pub(crate) fn remove(&mut self, list: &mut List, key: Key) -> Option<T> {
        self.0.get(key)?;
        self.unlink(list, key.index);
        Some(self.0.remove(key.index).value)
    }

    /// Moves the oldest entry of `from` to the back of `to`. It keeps its key.
    pub(crate) fn move_front(&mut self, from: &mut List, to: &mut List) {
        if let Some(first) = from.first() {
            self.unlink(from, first);
            self.link(to, first);
        }
    }

    fn link(&mut self, list: &mut List, index: u32) {
        let (previous, next) = match list.first() {
            Some(first) => (self.0[first].previous, first),
            None => (index, index),
        };
        list.0 = next;
        let node = &mut self.0[index];
        (node.previous, node.next) = (previous, next);
        self.0[previous].next = index;
        self.0[next].previous = index;
    }

    fn unlink(&mut self, list: &mut List, index: u32) {
        let Node { previous, next, .. } = self.0[index];
        self.0[previous].next = next;
        self.0[next].previous = previous;
        if list.0 == index {
            *list = if next == index {
                List::EMPTY
            } else {
                List(next)
            };
        }
    }
}
