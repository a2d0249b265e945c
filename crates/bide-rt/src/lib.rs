//! Coroutines, waits, timers and thread pools for the Bide server. This crate knows no HTTP.
//!
//! A *task* is straight-line code on a coroutine. It calls a *wait* ([`sleep`], [`wait`],
//! [`resolve`], [`blocking`], ...) at any call depth, and the thread runs other tasks until the
//! wait ends. Every wait ends once, with its value or a [`WaitError`], and never by unwinding.
//!
//! **A `MutexGuard` or `RefCell` borrow stays held across a wait.** Another task that wants it
//! freezes the loop or panics. Do not wait inside a scoped thread-local (`scoped-tls`) either: as
//! with any stackful coroutine, other tasks would see its value, and can leave it dangling.
//!
//! The crate root is for code that waits. [`embed`] is for the event loop that runs it.
//!
//! ```
//! use std::time::Duration;
//! use bide_rt::embed::{Runtime, Settings};
//! use bide_rt::{WaitError, sleep, with_deadline};
//!
//! let runtime = Runtime::new(Settings::default(), |_| {})?;
//! let slept = runtime.block_on(|| with_deadline(Duration::from_millis(1), || sleep(Duration::MAX)));
//! assert_eq!(slept, Err(WaitError::DeadlinePassed));
//! # Ok::<(), std::io::Error>(())
//! ```

#![deny(unsafe_code)]

pub mod embed;
pub mod net;
pub mod sync;

mod blocking;
mod branches;
mod clock;
mod drain;
mod error;
mod inbox;
mod list;
mod poller;
mod pool;
mod ready;
mod remote;
mod resolve;
mod resume;
mod runtime;
mod scheduler;
mod scope;
mod spawn;
#[allow(unsafe_code)]
mod stack;
mod sweeper;
#[allow(unsafe_code)]
mod sys;
mod table;
mod task;
mod time;
mod wait;
mod wait_list;
mod waiters;
mod wheel;

pub use blocking::{BlockingError, blocking};
pub use branches::{AllBranches, RaceBranches, all, race};
pub use drain::{Drain, is_draining, wait_for_drain};
pub use error::WaitError;
pub use ready::{Ready, first_ready};
pub use remote::{RemoteResume, wait_remote};
pub use resolve::{ResolveError, resolve};
pub use resume::{Resume, wait};
pub use scope::{around_waits, defer_close, with_deadline};
pub use spawn::{JoinError, JoinHandle, spawn};
pub use time::{now, sleep, yield_now};
pub use wait_list::WaitList;
pub use waiters::{Waiter, waiters};
