//! Lets any thread wake watchers whose handles cannot leave their loops.

use std::cell::RefCell;
use std::sync::Arc;

use crate::Resume;
use crate::inbox::{Inbox, Message};
use crate::ready::Watchers;
use crate::scheduler::Scheduler;
use crate::table::{Key, Table};

/// Wakes its watchers when dropped, with one message to each loop however many watch there.
#[derive(Default)]
pub(super) struct Signal {
    loops: Vec<(Arc<Inbox>, Key)>,
}

impl Signal {
    pub(super) fn watch(&mut self, resume: Resume<()>) {
        let Some(scheduler) = Scheduler::current() else {
            return;
        };
        let mut groups = scheduler.signals.0.borrow_mut();
        let mut loops = self.loops.iter();
        let known = loops.find(|(inbox, _)| Arc::ptr_eq(inbox, &scheduler.inbox));
        let key = known.map(|&(_, key)| key).unwrap_or_else(|| {
            let key = groups.insert(Watchers::default());
            self.loops.push((scheduler.inbox.clone(), key));
            key
        });
        groups[key.index].add(resume);
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        for (inbox, key) in &self.loops {
            Scheduler::deliver(inbox, Message::Signalled(*key));
        }
    }
}

/// One loop's watchers, by signal.
pub(crate) struct Signals(RefCell<Table<Watchers>>);

impl Signals {
    pub(crate) const fn new() -> Self {
        Self(RefCell::new(Table::new()))
    }

    pub(crate) fn wake(&self, key: Key) {
        let watchers = self.0.borrow_mut().remove(key.index);
        watchers.wake();
    }
}
