//! A lock, a semaphore, a channel and a broadcast topic that wait instead of blocking the loop.
//!
//! Each is a cheap handle that can be cloned, and works across threads and reactors if its values
//! are [`Send`]. Waiters are served oldest first. A wait that fails has taken nothing and given
//! nothing. The `try_` forms and [`Topic::publish`] never wait, so plain handlers can call them.
//!
//! ```
//! use bide_http::sync::channel;
//!
//! # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
//! let (lines, from_thread) = channel(16);
//! std::thread::spawn(move || lines.send_blocking("hello"));
//! assert_eq!(from_thread.recv(), Ok("hello"));
//! # });
//! ```

mod channel;
mod error;
mod exchange;
mod line;
mod lock;
mod semaphore;
pub(crate) mod signal;
mod topic;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use channel::{Receiver, Sender, channel};
pub use error::{RecvError, SendError, TopicError};
pub use lock::{Lock, LockGuard};
pub use semaphore::{Permit, Semaphore};
pub use topic::{Subscriber, Topic};

/// The only user code that runs under these mutexes is a message's `clone`, which changes nothing.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
