//! Draining on SIGTERM and SIGINT.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};
use signal_hook::{flag, low_level};

use crate::ServerHandle;

const SIGNALS: [i32; 2] = [SIGTERM, SIGINT];

/// A signal's default action cannot be put back once it has a handler, so it is imitated while no
/// server is watching. Otherwise the process could no longer be ended.
static UNWATCHED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let unwatched = Arc::new(AtomicBool::new(false));
    for signal in SIGNALS {
        flag::register_conditional_default(signal, unwatched.clone())
            .expect("both signals have a default action, and may be caught");
    }
    unwatched
});

/// Listens on a thread of its own, so that a second Ctrl-C works on a loop that is stuck.
pub(crate) struct Watch(Handle);

impl Watch {
    pub(crate) fn start(server: ServerHandle) -> io::Result<Self> {
        let mut signals = Signals::new(SIGNALS)?;
        let watch = Self(signals.handle());
        count_watches(1);
        thread::Builder::new()
            .name("bide-signals".into())
            .spawn(move || {
                let mut interrupted = false;
                for signal in signals.forever() {
                    // A repeated SIGTERM is not a person insisting: supervisors send it to the process
                    // and again to its group.
                    if signal == SIGINT && std::mem::replace(&mut interrupted, true) {
                        let _ = low_level::emulate_default_handler(SIGINT);
                    }
                    server.drain();
                }
            })?;
        Ok(watch)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.close();
        count_watches(-1);
    }
}

/// Under a lock, or a server that ends as another starts could have the last word on the flag.
fn count_watches(change: isize) {
    static WATCHES: Mutex<isize> = Mutex::new(0);
    let mut watches = WATCHES.lock().unwrap_or_else(PoisonError::into_inner);
    *watches += change;
    UNWATCHED.store(*watches == 0, SeqCst);
}
