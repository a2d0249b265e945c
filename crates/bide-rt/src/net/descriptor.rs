//! Waiting on a descriptor that the caller owns.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use mio::Interest;

use super::source::{Direction, Source};
use crate::resume::wait_as;

/// Waits until a read from `fd` would not block: it has data, has ended or has failed.
///
/// It suits a pipe, a socket, a terminal, or a library that exposes its descriptor. A regular file is
/// always ready. Make `fd` non-blocking, and wait again on `WouldBlock`: another reader may get there
/// first. Any number of tasks can wait on one descriptor.
///
/// # Errors
/// If the wait fails, or the system refuses to watch `fd`.
///
/// ```
/// use std::io::{Read, Write};
/// use std::os::unix::net::UnixStream;
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let (mut near, mut far) = UnixStream::pair()?;
/// near.set_nonblocking(true)?;
/// bide_http::spawn(move || far.write_all(b"ping"));
/// bide_http::net::wait_readable(&near)?;
/// assert_eq!(near.read(&mut [0; 16])?, 4);
/// # Ok::<(), std::io::Error>(()) }).unwrap();
/// ```
pub fn wait_readable(fd: &impl AsFd) -> io::Result<()> {
    wait_until_ready("readable", fd.as_fd(), Direction::Read)
}

/// Waits until a write to `fd` would not block. Otherwise it is like [`wait_readable`].
///
/// # Errors
/// If the wait fails, or the system refuses to watch `fd`.
pub fn wait_writable(fd: &impl AsFd) -> io::Result<()> {
    wait_until_ready("writable", fd.as_fd(), Direction::Write)
}

fn wait_until_ready(
    kind: &'static str,
    fd: BorrowedFd<'_>,
    direction: Direction,
) -> io::Result<()> {
    if direction.is_ready(fd) {
        return Ok(wait_as(kind, |resume| resume.resume(()))?);
    }
    let interest = match direction {
        Direction::Read => Interest::READABLE,
        Direction::Write => Interest::WRITABLE,
    };
    // A poller takes a descriptor once, and this one may be in it already. A duplicate never is.
    let source = Source::new(fd.try_clone_to_owned()?, interest)?;
    source.retry(kind, direction, |fd| {
        let is_ready = direction.is_ready(fd);
        is_ready
            .then_some(())
            .ok_or(io::ErrorKind::WouldBlock.into())
    })
}
