use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::Shutdown;
use std::rc::Rc;
use std::thread;

use bide_rt::WaitError::{Abandoned, ClientClosed, DeadlinePassed};
use bide_rt::sync::channel;
use bide_rt::{Ready, first_ready, with_deadline};

use super::{STACK, pair, wait_error_in};
use crate::host::{Host, ms};

fn read_byte(mut stream: impl Read) -> io::Result<u8> {
    let mut byte = [0];
    stream.read_exact(&mut byte).map(|()| byte[0])
}

#[test]
fn two_tasks_send_and_receive_at_once_more_than_the_kernel_holds() {
    let host = Host::new(STACK);
    let (near, far) = pair(&host);
    let echo = thread::spawn(move || io::copy(&mut &far, &mut &far));
    let sent: Rc<[u8]> = (0..=250).collect::<Vec<_>>().repeat(100_000).into();
    let (reading, expected) = (Rc::new(near), sent.clone());
    let writing = reading.clone();
    let writer = host.start(move || {
        (&*writing).write_all(&sent)?;
        writing.shutdown(Shutdown::Write)
    });
    let reader = host.start(move || {
        let mut received = Vec::new();
        (&*reading).read_to_end(&mut received).map(|_| received)
    });
    host.finish(&writer).unwrap();
    assert!(host.finish(&reader).unwrap() == *expected);
    echo.join().unwrap().unwrap();
}

#[test]
fn a_deadline_or_a_close_ends_a_read_and_loses_no_byte() {
    let host = Host::new(STACK);
    let (near, mut far) = pair(&host);
    let task = host.start(move || {
        let timed_out = with_deadline(ms(1), || read_byte(&near));
        [timed_out, read_byte(&near), read_byte(&near)]
            .map(|read| read.map_err(|error| wait_error_in(&error).unwrap()))
    });
    host.advance(ms(1));
    far.write_all(&[7]).unwrap();
    host.close(&task);
    let expected = [Err(DeadlinePassed), Err(ClientClosed), Ok(7)];
    assert_eq!(host.finish(&task), expected);
}

#[test]
fn a_write_that_times_out_has_sent_nothing() {
    let host = Host::new(STACK);
    let (mut near, mut far) = pair(&host);
    let task = host.start(move || {
        let mut sent = 0;
        loop {
            match with_deadline(ms(1), || near.write(&[0; 16 << 10])) {
                Ok(count) => sent += count as u64,
                Err(error) => return (sent, error.kind()),
            }
        }
    });
    let (sent, kind) = loop {
        host.advance(ms(1));
        if let Some(result) = task.result() {
            break result;
        }
    };
    assert_eq!(kind, ErrorKind::TimedOut);
    assert_eq!(io::copy(&mut far, &mut io::sink()).unwrap(), sent);
}

#[test]
fn a_stream_that_never_blocks_shares_the_loop_and_meets_its_deadline() {
    let host = Host::new(STACK);
    let (near, mut far) = pair(&host);
    far.write_all(&[0; 1000]).unwrap();
    let near = Rc::new(near);
    host.until(|| near.is_ready().then_some(()));
    let same = near.clone();
    let task = host.start(move || {
        with_deadline(ms(1), || {
            (0..1000).try_for_each(|_| read_byte(&*same).map(drop))
        })
    });
    assert!(task.result().is_none());
    host.advance(ms(1));
    assert_eq!(host.finish(&task).unwrap_err().kind(), ErrorKind::TimedOut);
    assert!(near.is_ready());
}

#[test]
fn a_stream_is_ready_for_bytes_or_the_end_and_gives_up_neither() {
    let host = Host::new(STACK);
    let (mut near, mut far) = pair(&host);
    let task = host.start(move || {
        let (_open, quiet) = channel::<()>(1);
        [(); 3].map(|()| (first_ready(&[&quiet, &near]), near.read(&mut [0]).unwrap()))
    });
    far.write_all(b"ab").unwrap();
    host.settle();
    assert_eq!(task.result(), None);
    drop(far);
    assert_eq!(host.finish(&task), [(Ok(1), 1), (Ok(1), 1), (Ok(1), 0)]);
}

#[test]
fn a_shutdown_ends_another_tasks_read() {
    let host = Host::new(STACK);
    let (near, _far) = pair(&host);
    let near = Rc::new(near);
    let same = near.clone();
    let task = host.start(move || (&*same).read(&mut [0]));
    near.shutdown(Shutdown::Both).unwrap();
    assert_eq!(host.finish(&task).unwrap(), 0);
}

#[test]
fn a_vectored_write_takes_any_number_of_slices() {
    let host = Host::new(STACK);
    let (mut near, far) = pair(&host);
    let task = host.start(move || near.write_vectored(&vec![IoSlice::new(b"ab"); 2000]));
    assert_eq!(host.finish(&task).unwrap(), 2048);
    assert_eq!(io::read_to_string(far).unwrap(), "ab".repeat(1024));
}

#[test]
fn a_wait_on_another_loop_fails_instead_of_hanging() {
    let (home, away) = (Host::new(STACK), Host::new(STACK));
    let (near, _far) = pair(&home);
    let error = away.finish(&away.start(|| read_byte(near))).unwrap_err();
    assert_eq!(wait_error_in(&error), Some(Abandoned));
}

/// Rust ignores `SIGPIPE`, but Linux keeps even an ignored signal pending while it is blocked.
#[cfg(target_os = "linux")]
#[test]
fn a_write_to_a_closed_connection_raises_no_signal() {
    fn blocked_sigpipe_is_pending() -> bool {
        // SAFETY: all zeros is an empty set, and each pointer is to it or may be null.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigaddset(&raw mut set, libc::SIGPIPE);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const set, std::ptr::null_mut());
            libc::sigpending(&raw mut set);
            libc::sigismember(&raw const set, libc::SIGPIPE) == 1
        }
    }
    let on_its_own_thread = thread::spawn(|| {
        assert!(!blocked_sigpipe_is_pending());
        let host = Host::new(STACK);
        let (mut near, _far) = pair(&host);
        near.shutdown(Shutdown::Write).unwrap();
        let task =
            host.start(move || [near.write(b"x"), near.write_vectored(&[IoSlice::new(b"x")])]);
        for written in host.finish(&task) {
            assert_eq!(written.unwrap_err().kind(), ErrorKind::BrokenPipe);
        }
        assert!(!blocked_sigpipe_is_pending());

        io::pipe()
            .map(|ends| ends.1)
            .unwrap()
            .write(b"x")
            .unwrap_err();
        assert!(blocked_sigpipe_is_pending(), "the check can see a signal");
    });
    on_its_own_thread.join().unwrap();
}
