//! Turns a fault on a coroutine's guard page into a message and an abort, as std does for threads.

use std::cell::{Cell, OnceCell};
use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{io, mem, process, ptr};

use crate::sys::{Mapping, check};

const MESSAGE: &str = "\na waiting handler or task has overflowed its coroutine stack\n\
    fatal runtime error: stack overflow; raise `stack_bytes` (BIDE_HTTP_STACK_BYTES), aborting\n";

/// Linux reports a guard page with the first, macOS with the second.
const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
const SIGNAL_STACK_BYTES: usize = 256 << 10;

static EARLIER_ACTIONS: OnceLock<[libc::sigaction; 2]> = OnceLock::new();

thread_local! {
    /// The start and end of the running coroutine's guard page.
    pub(super) static GUARD: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
    static SIGNAL_STACK: OnceCell<SignalStack> = const { OnceCell::new() };
}

/// Prepares the process and this thread to report an overflow.
pub(super) fn watch() -> io::Result<()> {
    static INSTALL: Once = Once::new();
    // SAFETY: all zeros is a valid `sigaction`, each pointer is live or null, and `on_fault` has
    // the signature that `SA_SIGINFO` calls for. These signals can be caught, so no call fails.
    INSTALL.call_once(|| unsafe {
        EARLIER_ACTIONS.get_or_init(|| {
            SIGNALS.map(|signal| {
                let mut earlier = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &raw mut earlier);
                earlier
            })
        });
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for signal in SIGNALS {
            libc::sigaction(signal, &raw const action, ptr::null_mut());
        }
    });
    SignalStack::ensure()
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = extern "C" fn(c_int);
    type WithInfo = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

    let (start, end) = GUARD.get();
    // SAFETY: the kernel passes a valid `info`.
    if (start..end).contains(&unsafe { (*info).si_addr() }.addr()) {
        // SAFETY: the pointer and length are the message's, and `write` is safe in a handler.
        unsafe { libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len()) };
        process::abort();
    }
    let Some(actions) = EARLIER_ACTIONS.get() else {
        process::abort()
    };
    let earlier = &actions[usize::from(signal == SIGNALS[1])];
    // SAFETY: the earlier action is called as its own flags say, or put back as it was.
    unsafe {
        match earlier.sa_sigaction {
            // The signal stays blocked until this handler returns, and then meets the old action.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, earlier, ptr::null_mut());
                libc::raise(signal);
            }
            handler if earlier.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, WithInfo>(handler)(signal, info, context);
            }
            handler => mem::transmute::<usize, Plain>(handler)(signal),
        }
    }
}

/// Where the handler runs, since the faulting stack is full. std gives one to the threads of a Rust
/// program, but not when the library is loaded into another language's.
struct SignalStack {
    _memory: Mapping,
}

impl SignalStack {
    fn ensure() -> io::Result<()> {
        // SAFETY: all zeros is a valid `stack_t`.
        let mut stack: libc::stack_t = unsafe { mem::zeroed() };
        // SAFETY: this only reads the thread's setting into a live value.
        check(unsafe { libc::sigaltstack(ptr::null(), &raw mut stack) })?;
        if stack.ss_flags & libc::SS_DISABLE == 0 {
            return Ok(());
        }
        let memory = Mapping::new(SIGNAL_STACK_BYTES)?;
        stack.ss_sp = ptr::with_exposed_provenance_mut(memory.start());
        stack.ss_size = SIGNAL_STACK_BYTES;
        stack.ss_flags = 0;
        if SIGNAL_STACK.with(|kept| kept.set(Self { _memory: memory }).is_ok()) {
            // SAFETY: the memory stays mapped until `drop` has withdrawn it.
            check(unsafe { libc::sigaltstack(&raw const stack, ptr::null_mut()) })?;
        }
        Ok(())
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        // macOS checks the size even when disabling.
        let none = libc::stack_t {
            ss_sp: ptr::null_mut(),
            ss_flags: libc::SS_DISABLE,
            ss_size: SIGNAL_STACK_BYTES,
        };
        // SAFETY: the pointer is to a live value.
        unsafe { libc::sigaltstack(&raw const none, ptr::null_mut()) };
    }
}
