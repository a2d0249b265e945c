//! Lines on their way from the loop to a writer that may block.

use std::io::Write;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;
use std::{mem, thread};

const MAX_BACKLOG_BYTES: usize = 4 << 20;

/// The thread rests after each batch, so that a busy loop seldom pays for waking it.
const REST: Duration = Duration::from_millis(10);

/// How long a drop waits for a writer that may be stuck for good.
const PATIENCE: Duration = Duration::from_secs(1);

const UNPOISONED: &str = "nothing panics under the lock";

pub(super) struct Spool(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    backlog: String,
    /// The lines that found no room behind the backlog.
    dropped: usize,
    asleep: bool,
    closed: bool,
    finished: bool,
}

impl Spool {
    pub(super) fn start(out: impl Write + Send + 'static) -> Self {
        let shared = Arc::<Shared>::default();
        let spool = Self(shared.clone());
        thread::Builder::new()
            .name("bide-access-log".into())
            .spawn(move || shared.write_until_closed(out))
            .expect("the system grants a thread for the access log");
        spool
    }

    pub(super) fn push(&self, line: &str) {
        let mut state = self.0.lock();
        if state.backlog.len() < MAX_BACKLOG_BYTES {
            state.backlog.push_str(line);
        } else {
            state.dropped += 1;
        }
        if mem::take(&mut state.asleep) {
            drop(state);
            self.0.changed.notify_all();
        }
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.closed = true;
        self.0.changed.notify_all();
        drop((self.0.changed).wait_timeout_while(state, PATIENCE, |state| !state.finished));
    }
}

impl Shared {
    fn write_until_closed(&self, mut out: impl Write) {
        let mut lost = 0;
        while let Some((mut batch, dropped)) = self.next_batch() {
            let lines = batch.matches('\n').count();
            lost += dropped;
            if lost > 0 {
                batch += &format!("the access log dropped {lost} lines that it could not write\n");
            }
            lost = match out.write_all(batch.as_bytes()).and_then(|()| out.flush()) {
                Ok(()) => 0,
                Err(_) => lost + lines,
            };
            drop((self.changed).wait_timeout_while(self.lock(), REST, |state| !state.closed));
        }
        drop(out);
        self.lock().finished = true;
        self.changed.notify_all();
    }

    /// Waits for lines, and gives them with the count of those dropped after them.
    fn next_batch(&self) -> Option<(String, usize)> {
        let mut state = self.lock();
        while state.backlog.is_empty() {
            if state.closed {
                return None;
            }
            state.asleep = true;
            state = self.changed.wait(state).expect(UNPOISONED);
        }
        Some((mem::take(&mut state.backlog), mem::take(&mut state.dropped)))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(UNPOISONED)
    }
}
