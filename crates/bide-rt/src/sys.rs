//! The crate's syscalls, apart from the signal handling in `stack::overflow`.

use std::ffi::{CStr, c_int, c_short};
use std::io::IoSlice;
use std::net::{IpAddr, Ipv4Addr};
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::{io, iter, mem, ptr};

pub(crate) fn check(status: c_int) -> io::Result<c_int> {
    if status == -1 {
        Err(io::Error::last_os_error())
    } else {
        Ok(status)
    }
}

fn sysconf(name: c_int) -> Option<usize> {
    // SAFETY: `sysconf` takes no pointer.
    unsafe { libc::sysconf(name) }.try_into().ok()
}

pub(crate) fn page_size() -> usize {
    sysconf(libc::_SC_PAGESIZE).expect("POSIX requires a page size")
}

pub(crate) fn physical_memory() -> usize {
    sysconf(libc::_SC_PHYS_PAGES).map_or(usize::MAX, |pages| pages.saturating_mul(page_size()))
}

pub(crate) fn address_space_limit() -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: the pointer is to a live `rlimit`. A failure leaves it at infinity.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) };
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}

/// How many mappings the process may have. Only Linux sets a limit.
pub(crate) fn mapping_limit() -> usize {
    const LINUX_DEFAULT: usize = 65_530;
    if !cfg!(target_os = "linux") {
        return usize::MAX;
    }
    let text = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap_or_default();
    text.trim().parse().unwrap_or(LINUX_DEFAULT)
}

/// Has the allocator give its free pages to the kernel. By itself, glibc's gives back only those
/// above its highest live block.
pub(crate) fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes no pointer, and touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Anonymous memory that costs nothing until it is touched. Ranges are page-aligned addresses in it.
pub(crate) struct Mapping(Range<usize>);

impl Mapping {
    pub(crate) fn new(len: usize) -> io::Result<Self> {
        // SAFETY: without `MAP_FIXED` the kernel picks unused addresses.
        let start = unsafe { map(0, len, 0) }?;
        let mapping = Self(start..start + len);
        // One huge page would be 2 MiB for a stack that needs 4 KiB. A kernel without them refuses.
        #[cfg(target_os = "linux")]
        // SAFETY: this advice changes no contents.
        let _ = unsafe { mapping.advise(mapping.0.clone(), libc::MADV_NOHUGEPAGE) };
        Ok(mapping)
    }

    pub(crate) fn start(&self) -> usize {
        self.0.start
    }

    /// Makes any access to `range` fault, without splitting the mapping. Needs Linux 6.13.
    ///
    /// # Safety
    /// Nothing may be using `range`.
    pub(crate) unsafe fn mark_guard(&self, range: Range<usize>) -> io::Result<()> {
        const MADV_GUARD_INSTALL: c_int = 102;
        if !cfg!(all(target_os = "linux", not(bide_portable))) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        // SAFETY: the caller gives up the contents.
        unsafe { self.advise(range, MADV_GUARD_INSTALL) }
    }

    /// Whether reading the first byte would fault. The kernel tries it, so no signal is raised.
    pub(crate) fn faults(&self) -> bool {
        // SAFETY: the kernel checks the pointer, and only reads through it.
        check(unsafe { libc::access(self.pointer_to(&self.0).cast(), libc::F_OK) })
            .is_err_and(|error| error.raw_os_error() == Some(libc::EFAULT))
    }

    /// Makes any access to `range` fault, at the cost of two more mappings.
    ///
    /// # Safety
    /// Nothing may be using `range`.
    pub(crate) unsafe fn protect(&self, range: Range<usize>) -> io::Result<()> {
        // SAFETY: the caller gives up the contents.
        check(unsafe { libc::mprotect(self.pointer_to(&range), range.len(), libc::PROT_NONE) })
            .map(drop)
    }

    /// Gives the memory behind `range` back to the kernel.
    ///
    /// # Safety
    /// Nothing may be using `range`, and it must hold no guard.
    pub(crate) unsafe fn discard(&self, range: Range<usize>) -> io::Result<()> {
        if cfg!(all(target_os = "linux", not(bide_portable))) {
            // SAFETY: the caller gives up the contents.
            unsafe { self.advise(range, libc::MADV_DONTNEED) }
        } else {
            // Elsewhere that advice is only a hint, but fresh pages replace the old ones for certain.
            // SAFETY: the range is ours, and the caller gives up the contents.
            unsafe { map(self.pointer_to(&range).addr(), range.len(), libc::MAP_FIXED) }.map(drop)
        }
    }

    /// The address of the lowest page in `range` that takes memory.
    pub(crate) fn lowest_resident(
        &self,
        range: Range<usize>,
        page: usize,
    ) -> io::Result<Option<usize>> {
        let mut flags = [0_u8; 512];
        for start in range.clone().step_by(flags.len() * page) {
            let part = start..range.end.min(start + flags.len() * page);
            // SAFETY: `flags` has a byte for each page of `part`.
            check(unsafe {
                libc::mincore(
                    self.pointer_to(&part),
                    part.len(),
                    flags.as_mut_ptr().cast(),
                )
            })?;
            if let Some(nth) = flags[..part.len() / page]
                .iter()
                .position(|flag| flag & 1 != 0)
            {
                return Ok(Some(start + nth * page));
            }
        }
        Ok(None)
    }

    unsafe fn advise(&self, range: Range<usize>, advice: c_int) -> io::Result<()> {
        // SAFETY: the range is ours, and the caller answers for the advice.
        check(unsafe { libc::madvise(self.pointer_to(&range), range.len(), advice) }).map(drop)
    }

    fn pointer_to(&self, range: &Range<usize>) -> *mut libc::c_void {
        assert!(self.0.start <= range.start && range.end <= self.0.end);
        ptr::with_exposed_provenance_mut(range.start)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whoever made pointers from this mapping's addresses keeps it alive for them.
        unsafe { libc::munmap(self.pointer_to(&self.0), self.0.len()) };
    }
}

unsafe fn map(address: usize, len: usize, more_flags: c_int) -> io::Result<usize> {
    #[cfg(target_os = "linux")]
    let more_flags = more_flags | libc::MAP_NORESERVE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | more_flags;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the caller answers for what `MAP_FIXED` replaces.
    match unsafe {
        libc::mmap(
            ptr::without_provenance_mut(address),
            len,
            access,
            flags,
            -1,
            0,
        )
    } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        start => Ok(start.expose_provenance()),
    }
}

/// The host's addresses in the resolver's order, or an `EAI_*` code.
pub(crate) fn getaddrinfo(host: &CStr) -> Result<Vec<IpAddr>, c_int> {
    // SAFETY: all zeros is how POSIX says to start the hints.
    let mut hints: libc::addrinfo = unsafe { mem::zeroed() };
    hints.ai_socktype = libc::SOCK_STREAM;
    let mut first = ptr::null_mut();
    // SAFETY: each pointer is to a live value, and the service may be null.
    match unsafe { libc::getaddrinfo(host.as_ptr(), ptr::null(), &raw const hints, &raw mut first) }
    {
        0 => {}
        code => return Err(code),
    }
    // SAFETY: `first` heads a list that is valid until it is freed, after its last use. Each
    // entry's `ai_addr` points to the socket address of its family.
    unsafe {
        let entries = iter::successors(first.as_ref(), |entry| entry.ai_next.as_ref());
        let addresses = entries.filter_map(|entry| match entry.ai_family {
            libc::AF_INET => {
                let address = entry.ai_addr.cast::<libc::sockaddr_in>().read_unaligned();
                Some(Ipv4Addr::from(u32::from_be(address.sin_addr.s_addr)).into())
            }
            libc::AF_INET6 => {
                let address = entry.ai_addr.cast::<libc::sockaddr_in6>().read_unaligned();
                Some(address.sin6_addr.s6_addr.into())
            }
            _ => None,
        });
        let addresses = addresses.collect();
        libc::freeaddrinfo(first);
        Ok(addresses)
    }
}

/// Whether `fd` has one of `poll`'s `events` now, or has hung up or failed.
pub(crate) fn has_events(fd: BorrowedFd<'_>, events: c_short) -> bool {
    let mut entry = libc::pollfd {
        fd: fd.as_raw_fd(),
        events,
        revents: 0,
    };
    // With one descriptor, only a signal or a passing lack of memory can fail the call.
    // SAFETY: the pointer is to one live entry.
    while unsafe { libc::poll(&raw mut entry, 1, 0) } == -1 {}
    entry.revents != 0
}

/// `writev` for a socket, without the `SIGPIPE`.
pub(crate) fn send_vectored(socket: BorrowedFd<'_>, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    /// Linux, macOS and the BSDs refuse a longer list.
    const IOV_MAX: usize = 1024;
    // SAFETY: all zeros is a message with no address, data or control part.
    let mut message: libc::msghdr = unsafe { mem::zeroed() };
    message.msg_iov = bufs.as_ptr().cast_mut().cast();
    message.msg_iovlen = bufs.len().min(IOV_MAX) as _;
    // SAFETY: `IoSlice` has the layout of `iovec`, and the call only reads the slices.
    let sent = unsafe { libc::sendmsg(socket.as_raw_fd(), &raw const message, libc::MSG_NOSIGNAL) };
    sent.try_into().map_err(|_| io::Error::last_os_error())
}

#[cfg(all(target_os = "linux", not(bide_portable)))]
pub(crate) use timer_fd::TimerFd;

#[cfg(all(target_os = "linux", not(bide_portable)))]
mod timer_fd {
    use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
    use std::time::Duration;

    use super::{check, io, mem, ptr};

    /// A one-shot timer. Each expiry is a new edge for epoll, so it is never read.
    pub(crate) struct TimerFd(OwnedFd);

    impl TimerFd {
        pub(crate) fn new() -> io::Result<Self> {
            let flags = libc::TFD_CLOEXEC | libc::TFD_NONBLOCK;
            // SAFETY: the call takes no pointer.
            let fd = check(unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, flags) })?;
            // SAFETY: the descriptor is new, so nothing else owns it.
            Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) }))
        }

        pub(crate) fn set(&self, after: Duration) -> io::Result<()> {
            // Zero would disarm it.
            let after = after.max(Duration::from_nanos(1));
            // SAFETY: the struct is all integers.
            let mut setting: libc::itimerspec = unsafe { mem::zeroed() };
            setting.it_value.tv_sec = after.as_secs() as _;
            setting.it_value.tv_nsec = after.subsec_nanos() as _;
            // SAFETY: the new setting is live, and the old one is not asked for.
            check(unsafe {
                libc::timerfd_settime(self.as_raw_fd(), 0, &raw const setting, ptr::null_mut())
            })
            .map(drop)
        }
    }

    impl AsRawFd for TimerFd {
        fn as_raw_fd(&self) -> RawFd {
            self.0.as_raw_fd()
        }
    }
}
