//! System calls that the standard library and socket2 do not wrap, and the choice between Linux's
//! fast calls and their portable forms. `--cfg bide_portable` selects the latter on Linux too.

use std::io;

#[cfg(all(target_os = "linux", not(bide_portable)))]
pub(crate) use self::linux::{MORE_TO_COME, accept, read_cached, send_cached};
#[cfg(not(all(target_os = "linux", not(bide_portable))))]
pub(crate) use self::portable::{MORE_TO_COME, accept, read_cached, send_cached};

/// Keeps a write to a reset connection from raising SIGPIPE. On Apple's systems, socket2 sets the
/// socket option for it when it accepts.
#[cfg(not(target_vendor = "apple"))]
pub(crate) const NO_SIGPIPE: libc::c_int = libc::MSG_NOSIGNAL;
#[cfg(target_vendor = "apple")]
pub(crate) const NO_SIGPIPE: libc::c_int = 0;

/// How many descriptors the process may have open.
pub(crate) fn descriptor_limit() -> io::Result<usize> {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the pointer is to a live `rlimit`, which is all that the call writes.
    if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX))
}

#[cfg(all(target_os = "linux", not(bide_portable)))]
mod linux {
    use std::fs::File;
    use std::mem::MaybeUninit;
    use std::num::NonZero;
    use std::os::fd::AsRawFd;
    use std::{io, ptr};

    use socket2::{SockAddr, Socket};

    pub(crate) const MORE_TO_COME: libc::c_int = libc::MSG_MORE;

    pub(crate) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
        listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK)
    }

    /// Reads up to `length` bytes from the page cache. `None` if the first of them is not there,
    /// or the file system cannot tell.
    pub(crate) fn read_cached(file: &File, offset: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::<u8>::with_capacity(length);
        let slice = libc::iovec {
            iov_base: bytes.as_mut_ptr().cast(),
            iov_len: length,
        };
        let offset = offset.try_into().ok()?;
        // SAFETY: the one slice describes `length` bytes of the vector's capacity.
        let read = unsafe {
            libc::preadv2(
                file.as_raw_fd(),
                &raw const slice,
                1,
                offset,
                libc::RWF_NOWAIT,
            )
        };
        let read = usize::try_from(read).ok().filter(|&read| read > 0)?;
        // SAFETY: the kernel has written the first `read` bytes, and `read` is at most `length`.
        unsafe { bytes.set_len(read) };
        Some(bytes)
    }

    /// `sendfile`, if the range seems to be in the page cache.
    pub(crate) fn send_cached(
        socket: &Socket,
        file: &File,
        offset: u64,
        length: usize,
    ) -> Option<io::Result<usize>> {
        read_cached(file, offset + length as u64 - 1, 1)?;
        let offset = usize::try_from(offset).ok()?;
        Some(without_sigpipe(|| {
            socket.sendfile(file, offset, NonZero::new(length))
        }))
    }

    /// Runs a write that takes no `MSG_NOSIGNAL` with SIGPIPE blocked, and discards any it raised.
    fn without_sigpipe(write: impl FnOnce() -> io::Result<usize>) -> io::Result<usize> {
        let mut sigpipe = MaybeUninit::<libc::sigset_t>::uninit();
        let mut before = MaybeUninit::<libc::sigset_t>::uninit();
        // SAFETY: `sigemptyset` initialises `sigpipe` before it is read, and `pthread_sigmask`,
        // which fails only for an unknown `how`, initialises `before`.
        unsafe {
            libc::sigemptyset(sigpipe.as_mut_ptr());
            libc::sigaddset(sigpipe.as_mut_ptr(), libc::SIGPIPE);
            libc::pthread_sigmask(libc::SIG_BLOCK, sigpipe.as_ptr(), before.as_mut_ptr());
        }
        let written = write();
        // SAFETY: both sets were initialised above, and the other pointers may be null. A write
        // that met the reset midway raises the signal and still returns its count, so look always.
        unsafe {
            let at_once = libc::timespec {
                tv_sec: 0,
                tv_nsec: 0,
            };
            libc::sigtimedwait(sigpipe.as_ptr(), ptr::null_mut(), &raw const at_once);
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        }
        written
    }
}

#[cfg(not(all(target_os = "linux", not(bide_portable))))]
mod portable {
    use std::fs::File;
    use std::io;

    use socket2::{SockAddr, Socket};

    pub(crate) const MORE_TO_COME: libc::c_int = 0;

    pub(crate) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
        let (socket, peer) = listener.accept()?;
        socket.set_nonblocking(true)?;
        Ok((socket, peer))
    }

    /// POSIX has no read that is sure not to wait for the disk, so files go through the pool.
    pub(crate) fn read_cached(_file: &File, _offset: u64, _length: usize) -> Option<Vec<u8>> {
        None
    }

    pub(crate) fn send_cached(
        _: &Socket,
        _: &File,
        _offset: u64,
        _length: usize,
    ) -> Option<io::Result<usize>> {
        None
    }
}
