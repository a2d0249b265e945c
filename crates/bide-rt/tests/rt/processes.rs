//! Tests that crash, or change the whole process, and so run in a child.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};
use std::{env, thread};

use bide_rt::sleep;

use crate::host::{Host, Stack, at_depth, ms};

/// Runs the calling test again in a child process, where it calls `body` and gives `None`.
fn in_child(body: impl FnOnce()) -> Option<Output> {
    const MARKER: &str = "BIDE_RT_TEST_CHILD";
    if env::var_os(MARKER).is_some() {
        set_limit(libc::RLIMIT_CORE as _, 0);
        body();
        return None;
    }
    let test = thread::current().name().unwrap().to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    Some(
        child
            .args(["--exact", &test, "--nocapture"])
            .env(MARKER, "1")
            .output()
            .unwrap(),
    )
}

/// Runs `body` with a process to itself.
pub(crate) fn alone(body: impl FnOnce()) {
    if let Some(output) = in_child(body) {
        let passed = String::from_utf8_lossy(&output.stdout).contains("1 passed");
        assert!(passed, "{}", String::from_utf8_lossy(&output.stderr));
    }
}

pub(crate) fn set_limit(resource: u8, value: libc::rlim_t) {
    let limit = libc::rlimit {
        rlim_cur: value,
        rlim_max: value,
    };
    // SAFETY: the pointer is to a live value.
    let status = unsafe { libc::setrlimit(resource.into(), &raw const limit) };
    assert_eq!(status, 0);
}

/// The message of a child that aborts.
fn abort_message(body: impl FnOnce()) -> Option<String> {
    let output = in_child(body)?;
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{output:?}");
    Some(String::from_utf8_lossy(&output.stderr).into_owned())
}

fn assert_overflow_is_named(stack: Stack, prepare: fn()) {
    let overflow = || {
        prepare();
        let host = Host::new(stack);
        // A parked neighbour's stack lies just beyond the guard.
        host.start(|| sleep(ms(5)));
        host.start(|| sleep(ms(1)).map(|()| at_depth(usize::MAX, &mut || ())));
        host.advance(ms(1));
    };
    if let Some(message) = abort_message(overflow) {
        for part in ["stack overflow", "stack_bytes", "BIDE_HTTP_STACK_BYTES"] {
            assert!(message.contains(part), "{message}");
        }
    }
}

#[test]
fn a_private_stacks_overflow_names_the_setting() {
    assert_overflow_is_named(Stack::Private, || ());
}

#[test]
fn a_packed_stacks_overflow_names_the_setting() {
    assert_overflow_is_named(Stack::Packed, || ());
}

#[test]
fn an_overflow_is_named_on_a_thread_with_no_signal_stack() {
    assert_overflow_is_named(Stack::Private, || {
        let none = libc::stack_t {
            ss_sp: std::ptr::null_mut(),
            ss_flags: libc::SS_DISABLE,
            ss_size: libc::SIGSTKSZ,
        };
        // SAFETY: the pointer is to a live value.
        let status = unsafe { libc::sigaltstack(&raw const none, std::ptr::null_mut()) };
        assert_eq!(status, 0);
    });
}

#[test]
fn a_threads_own_overflow_is_still_reported_by_std() {
    let overflow = || {
        let host = Host::new(Stack::Private);
        host.start(|| sleep(ms(1)));
        at_depth(usize::MAX, &mut || ());
    };
    if let Some(message) = abort_message(overflow) {
        assert!(
            message.contains("has overflowed its stack") && !message.contains("stack_bytes"),
            "{message}"
        );
    }
}

#[test]
fn a_signal_ends_a_poll_without_an_error() {
    extern "C" fn ignore(_: libc::c_int) {}
    alone(|| {
        let host = Host::new(Stack::Private);
        // SAFETY: the handler does nothing.
        let polling = unsafe {
            libc::signal(libc::SIGUSR1, ignore as *const () as usize);
            libc::pthread_self() as usize
        };
        let (stop, stopped) = std::sync::mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                while stopped.recv_timeout(ms(2)).is_err() {
                    // SAFETY: the polling thread outlives this scope.
                    unsafe { libc::pthread_kill(polling as libc::pthread_t, libc::SIGUSR1) };
                }
            });
            let polled = host.runtime.poll(None, |_| {});
            stop.send(()).unwrap();
            polled.unwrap();
        });
    });
}

/// QEMU's user mode reports success for advice that it does not know. A filter here does the same.
#[cfg(target_os = "linux")]
#[test]
fn stacks_are_guarded_where_the_advice_to_mark_a_guard_is_ignored() {
    use std::mem::offset_of;

    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data};

    const MADV_GUARD_INSTALL: u32 = 102;
    assert_overflow_is_named(Stack::Private, || {
        let step = |code: u32, k, jf| libc::sock_filter {
            code: code as u16,
            jt: 0,
            jf,
            k,
        };
        let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0);
        let mut steps = [
            load(offset_of!(seccomp_data, nr)),
            step(BPF_JMP | BPF_JEQ, libc::SYS_madvise as u32, 3),
            load(offset_of!(seccomp_data, args) + 2 * size_of::<u64>()),
            step(BPF_JMP | BPF_JEQ, MADV_GUARD_INSTALL, 1),
            step(BPF_RET, libc::SECCOMP_RET_ERRNO, 0),
            step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        ];
        let filter = libc::sock_fprog {
            len: steps.len() as u16,
            filter: steps.as_mut_ptr(),
        };
        // SAFETY: the filter is live, and the kernel copies it.
        let status = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64);
            libc::prctl(
                libc::PR_SET_SECCOMP,
                libc::SECCOMP_MODE_FILTER,
                &raw const filter,
            )
        };
        assert_eq!(status, 0);
    });
}
