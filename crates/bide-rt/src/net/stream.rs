//! A connected socket whose reads and writes wait.

use std::fmt;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

use super::source::{Direction, Source};
use crate::{Ready, Resume, sys};

/// A TCP connection from [`connect`](super::connect), whose reads and writes wait.
///
/// `&TcpStream` reads and writes too, so two tasks can share an `Rc<TcpStream>` for full duplex. It is
/// [`Ready`] when a read would not wait. Set time limits with
/// [`with_deadline`](crate::with_deadline). A `read` or `write` whose wait fails has moved no bytes,
/// and can be tried again. A write to a closed connection is an error, never a `SIGPIPE`.
///
/// It can outlive its request, as in a pool, but belongs to the loop that made it. On another, a wait
/// fails with [`Abandoned`](crate::WaitError::Abandoned).
pub struct TcpStream(pub(super) Source<mio::net::TcpStream>);

impl TcpStream {
    /// The address of the other end.
    ///
    /// # Errors
    /// If the connection has been reset.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.0.io.peer_addr()
    }

    /// The address of this end.
    ///
    /// # Errors
    /// If the system call fails.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.io.local_addr()
    }

    /// Closes one direction or both. A task that waits in that direction goes on.
    ///
    /// # Errors
    /// If the connection has already ended.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.0.io.shutdown(how)
    }

    /// Whether small writes are sent at once (`TCP_NODELAY`). They are by default.
    ///
    /// # Errors
    /// If the system call fails.
    pub fn nodelay(&self) -> io::Result<bool> {
        self.0.io.nodelay()
    }

    /// Sets [`nodelay`](Self::nodelay).
    ///
    /// # Errors
    /// If the system call fails.
    pub fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        self.0.io.set_nodelay(nodelay)
    }
}

impl Read for &TcpStream {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        self.0
            .retry("tcp-read", Direction::Read, |mut io| io.read(buf))
    }

    fn read_vectored(&mut self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.0
            .retry("tcp-read", Direction::Read, |mut io| io.read_vectored(bufs))
    }
}

impl Write for &TcpStream {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        self.0
            .retry("tcp-write", Direction::Write, |mut io| io.write(buf))
    }

    fn write_vectored(&mut self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        self.0.retry("tcp-write", Direction::Write, |io| {
            sys::send_vectored(io.as_fd(), bufs)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for TcpStream {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buf)
    }

    fn read_vectored(&mut self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        (&*self).read_vectored(bufs)
    }
}

impl Write for TcpStream {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        (&*self).write(buf)
    }

    fn write_vectored(&mut self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        (&*self).write_vectored(bufs)
    }

    fn flush(&mut self) -> io::Result<()> {
        (&*self).flush()
    }
}

impl Ready for TcpStream {
    fn is_ready(&self) -> bool {
        Direction::Read.is_ready(self)
    }

    fn notify(&self, resume: Resume<()>) {
        self.0.notify(Direction::Read, resume);
    }
}

impl AsFd for TcpStream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.io.as_fd()
    }
}

impl AsRawFd for TcpStream {
    fn as_raw_fd(&self) -> RawFd {
        self.0.io.as_raw_fd()
    }
}

impl fmt::Debug for TcpStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.io.fmt(f)
    }
}
