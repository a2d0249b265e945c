//! Runtimes and tasks with no server around them.

#![allow(dead_code, reason = "each benchmark uses a part")]

use std::rc::Rc;

use bide_rt::embed::{Owner, Runtime, Settings};

/// A runtime with the default settings.
pub(crate) fn runtime() -> Runtime {
    Runtime::new(Settings::default(), |_| {}).unwrap()
}

/// A runtime whose clock the benchmark moves.
pub(crate) fn simulated_runtime() -> Runtime {
    Runtime::new(
        Settings {
            simulated: true,
            ..Settings::default()
        },
        |_| {},
    )
    .unwrap()
}

/// A kind of stack.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stack {
    /// The default.
    Private,
    /// The shared run stack.
    Packed,
}

impl Stack {
    /// Each kind.
    pub(crate) const BOTH: [Self; 2] = [Self::Private, Self::Packed];

    /// Starts `f` for a client that stays. No benchmark lends a task's locals outside the task.
    pub(crate) fn start(self, runtime: &Runtime, f: impl FnOnce() + 'static) {
        thread_local!(static CLIENT: Rc<dyn Owner> = Rc::new(Patient));
        let owner = CLIENT.with(Rc::clone);
        let started = match self {
            Self::Private => runtime.start(owner, f),
            // SAFETY: nothing outside these tasks points into their stacks.
            Self::Packed => unsafe { runtime.start_packed(owner, f) },
        };
        started.unwrap();
    }
}

struct Patient;

impl Owner for Patient {
    fn take_close_notice(&self) -> bool {
        false
    }

    fn deadline(&self) -> Option<u64> {
        None
    }

    fn describe(&self) -> String {
        "GET /wait".to_owned()
    }
}
