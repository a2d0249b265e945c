//! System calls that the standard library and socket2 do not wrap, and the choice between Linux's
//! fast calls and their portable forms. `--cfg bide_portable` selects the latter on Linux too.

use std::io;

#[cfg(all(target_os = "linux", not(bide_portable)))]
pub(crate) use self::linux::{
    MORE_TO_COME, accept, caches_unseen, is_cached, read_cached, receive, send, send_file,
};
#[cfg(not(all(target_os = "linux", not(bide_portable))))]
pub(crate) use self::portable::{
    MORE_TO_COME, accept, caches_unseen, is_cached, read_cached, receive, send, send_file,
};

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
    use std::ops::Range;
    use std::os::fd::AsRawFd;
    use std::{io, ptr};

    use socket2::{SockAddr, Socket};

    pub(crate) const MORE_TO_COME: libc::c_int = libc::MSG_MORE;

    pub(crate) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
        listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK)
    }

    // These two go round libc's wrappers, which in a process with threads make each call a
    // cancellation point at the price of two locked instructions. Rust cancels no threads.

    #[inline]
    pub(crate) fn receive(socket: &Socket, buf: &mut [u8]) -> io::Result<usize> {
        // SAFETY: `recvfrom` writes at most `buf.len()` bytes to `buf`, and needs no address.
        unsafe { transfer(libc::SYS_recvfrom, socket, buf.as_mut_ptr(), buf.len(), 0) }
    }

    #[inline]
    pub(crate) fn send(socket: &Socket, buf: &[u8], flags: libc::c_int) -> io::Result<usize> {
        // SAFETY: `sendto` only reads the bytes of `buf`, and needs no address.
        unsafe {
            transfer(
                libc::SYS_sendto,
                socket,
                buf.as_ptr().cast_mut(),
                buf.len(),
                flags,
            )
        }
    }

    /// # Safety
    /// `call` takes its arguments as `sendto` does, and may do what it does to `length` bytes at `buf`.
    #[inline]
    unsafe fn transfer(
        call: libc::c_long,
        socket: &Socket,
        buf: *mut u8,
        length: usize,
        flags: libc::c_int,
    ) -> io::Result<usize> {
        let [fd, flags] = [socket.as_raw_fd(), flags].map(libc::c_long::from);
        let no_address = ptr::null_mut::<libc::c_void>();
        // SAFETY: the caller answers for the buffer, and every argument is as wide as a register.
        let count = unsafe { libc::syscall(call, fd, buf, length, flags, no_address, 0_usize) };
        usize::try_from(count).map_err(|_| io::Error::last_os_error())
    }

    /// Appends up to `length` bytes from the page cache to `out`, and says how many. None come if
    /// the first of them is not there, or the file system cannot tell.
    pub(crate) fn read_cached(file: &File, offset: u64, length: usize, out: &mut Vec<u8>) -> usize {
        let Ok(offset) = offset.try_into() else {
            return 0;
        };
        out.reserve(length);
        let slice = libc::iovec {
            iov_base: out.spare_capacity_mut().as_mut_ptr().cast(),
            iov_len: length,
        };
        let descriptor = file.as_raw_fd();
        // SAFETY: the one slice describes `length` bytes of the vector's spare capacity.
        let read =
            unsafe { libc::preadv2(descriptor, &raw const slice, 1, offset, libc::RWF_NOWAIT) };
        let read = usize::try_from(read).unwrap_or(0);
        // SAFETY: the kernel has written the first `read` of those bytes.
        unsafe { out.set_len(out.len() + read) };
        read
    }

    /// Whether the kernel shows that all of `range`, which is not empty, is in memory.
    pub(crate) fn is_cached(file: &File, range: &Range<u64>) -> bool {
        match has_every_page(file, range) {
            // Pages count while they are still being read, which goes in order. The read also rules
            // out the network file systems that may ask their server before they use a cached page.
            Some(true) => {
                read_cached(file, range.end - 1, 1, &mut Vec::new()) == 1 || is_in_tmpfs(file)
            }
            Some(false) => false,
            None => is_in_tmpfs(file),
        }
    }

    /// Asks `cachestat`. `None` before Linux 6.5, or if the process neither owns the file nor may
    /// write to it. On overlayfs it sees no pages.
    fn has_every_page(file: &File, range: &Range<u64>) -> Option<bool> {
        const SYS_CACHESTAT: libc::c_long = 451;

        let asked: [u64; 2] = [range.start, range.end - range.start];
        let mut counts = [0_u64; 5];
        // SAFETY: the call reads a `cachestat_range` and writes a `cachestat`, which are two and
        // five `u64`s. `sysconf` takes no pointer.
        let (status, page) = unsafe {
            let descriptor = file.as_raw_fd();
            (
                libc::syscall(
                    SYS_CACHESTAT,
                    descriptor,
                    &raw const asked,
                    &raw mut counts,
                    0,
                ),
                libc::sysconf(libc::_SC_PAGESIZE) as u64,
            )
        };
        let [cached, ..] = counts;
        (status == 0).then(|| cached == range.end.div_ceil(page) - range.start / page)
    }

    /// Only files in memory have seals. Unlike `fstatfs`, asking for them never goes to a server.
    fn is_in_tmpfs(file: &File) -> bool {
        // SAFETY: this command takes no argument.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GET_SEALS) >= 0 }
    }

    /// Whether the file system keeps what is read, and yet has no read that cannot wait. It blocks.
    pub(crate) fn caches_unseen(file: &File) -> bool {
        let mut system = MaybeUninit::<libc::statfs>::uninit();
        // SAFETY: the pointer is to room for a `statfs`, which a call that succeeds has filled.
        let kind = unsafe {
            (libc::fstatfs(file.as_raw_fd(), system.as_mut_ptr()) == 0)
                .then(|| system.assume_init().f_type as u32)
        };
        [libc::OVERLAYFS_SUPER_MAGIC, libc::TMPFS_MAGIC]
            .iter()
            .any(|&magic| kind == Some(magic as u32))
    }

    /// `sendfile`, which waits for the disk if it must. `None` for a range that it cannot take.
    pub(crate) fn send_file(
        socket: &Socket,
        file: &File,
        range: &Range<u64>,
    ) -> Option<io::Result<usize>> {
        let offset = isize::try_from(range.start).ok()?.cast_unsigned();
        let length = NonZero::new(usize::try_from(range.end - range.start).ok()?)?;
        Some(without_sigpipe(length.get(), || {
            socket.sendfile(file, offset, Some(length))
        }))
    }

    /// Runs a write of `length` bytes that takes no `MSG_NOSIGNAL` with SIGPIPE blocked, and
    /// discards any that it raised.
    fn without_sigpipe(
        length: usize,
        write: impl FnOnce() -> io::Result<usize>,
    ) -> io::Result<usize> {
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
        // A write that met the reset midway raises the signal, and still returns its count.
        let may_have_raised = match &written {
            Ok(written) => *written < length,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        };
        // SAFETY: both sets were initialised above, zeros make a valid `timespec`, and the other
        // pointers may be null.
        unsafe {
            if may_have_raised {
                let at_once = MaybeUninit::<libc::timespec>::zeroed();
                libc::sigtimedwait(sigpipe.as_ptr(), ptr::null_mut(), at_once.as_ptr());
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        }
        written
    }
}

#[cfg(not(all(target_os = "linux", not(bide_portable))))]
mod portable {
    use std::fs::File;
    use std::io;
    use std::ops::Range;

    use socket2::{SockAddr, Socket};

    pub(crate) const MORE_TO_COME: libc::c_int = 0;

    pub(crate) fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
        let (socket, peer) = listener.accept()?;
        socket.set_nonblocking(true)?;
        Ok((socket, peer))
    }

    pub(crate) fn receive(mut socket: &Socket, buf: &mut [u8]) -> io::Result<usize> {
        io::Read::read(&mut socket, buf)
    }

    pub(crate) fn send(socket: &Socket, buf: &[u8], flags: libc::c_int) -> io::Result<usize> {
        socket.send_with_flags(buf, flags)
    }

    /// POSIX has no read that is sure not to wait for the disk, so files go through the pool.
    pub(crate) fn read_cached(_: &File, _offset: u64, _length: usize, _: &mut Vec<u8>) -> usize {
        0
    }

    pub(crate) fn is_cached(_: &File, _: &Range<u64>) -> bool {
        false
    }

    pub(crate) fn caches_unseen(_: &File) -> bool {
        false
    }

    pub(crate) fn send_file(_: &Socket, _: &File, _: &Range<u64>) -> Option<io::Result<usize>> {
        None
    }
}
