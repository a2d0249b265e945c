//! Linux's calls that open beneath a folder and that never wait for the disk, and what stands in
//! for them elsewhere. `--cfg bide_portable` selects the latter on Linux too.

use rustix::fs::OFlags;

#[cfg(all(target_os = "linux", not(bide_portable)))]
pub(super) use self::linux::{is_remote, open_beneath, open_cached, read_cached};
#[cfg(not(all(target_os = "linux", not(bide_portable))))]
pub(super) use self::portable::{is_remote, open_beneath, open_cached, read_cached};

/// Opening must not wait for a pipe's writer, or adopt a terminal, before the type is known.
pub(super) const READING: OFlags = OFlags::RDONLY
    .union(OFlags::CLOEXEC)
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY);

/// Where a call is made, which decides whether it may wait for the disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum On {
    Loop,
    Pool,
}

#[cfg(all(target_os = "linux", not(bide_portable)))]
mod linux {
    use std::fs::File;
    use std::io::{self, IoSliceMut};
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, fstatfs, openat2};
    use rustix::io::{Errno, ReadWriteFlags, preadv2};

    use super::{On, READING};

    /// `f_type` of NFS, SMB in its three forms, FUSE, Ceph, 9P, AFS in its two, and Lustre.
    const REMOTE_FILE_SYSTEMS: [u32; 10] = [
        0x6969,
        0x517b,
        0xfe53_4d42,
        0xff53_4d42,
        0x6573_5546,
        0x00c3_6400,
        0x0102_1997,
        0x5346_414f,
        0x6b41_4653,
        0x0bd0_0bd0,
    ];

    /// Has the kernel open `path` without leaving `root`. `None` if it gave no final answer: the
    /// lookup is cold, a link is absolute or leads up, a rename got in the way, or it lacks the call.
    pub(in super::super) fn open_beneath(
        root: &Path,
        path: &Path,
        on: On,
    ) -> Option<io::Result<File>> {
        let (to_root, below) = match on {
            // What is mounted below the root may be remote.
            On::Loop => (
                ResolveFlags::CACHED,
                ResolveFlags::CACHED | ResolveFlags::NO_XDEV,
            ),
            On::Pool => (ResolveFlags::empty(), ResolveFlags::empty()),
        };
        let folder = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let confined = below | ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS;
        let root = openat2(CWD, root, folder, Mode::empty(), to_root);
        if_final(root.and_then(|root| openat2(root, path, READING, Mode::empty(), confined)))
    }

    /// Opens `path` if that takes no trip to the disk.
    pub(in super::super) fn open_cached(path: &Path) -> Option<io::Result<File>> {
        let opened = openat2(CWD, path, READING, Mode::empty(), ResolveFlags::CACHED);
        if_final(opened)
    }

    fn if_final(opened: Result<OwnedFd, Errno>) -> Option<io::Result<File>> {
        match opened {
            // Seccomp filters refuse calls that they do not know with EPERM.
            Err(Errno::AGAIN | Errno::XDEV | Errno::NOSYS | Errno::INVAL | Errno::PERM) => None,
            opened => Some(opened.map(File::from).map_err(io::Error::from)),
        }
    }

    /// The first `length` bytes, if all are in the page cache and the file system can tell.
    pub(in super::super) fn read_cached(file: &File, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let slices = &mut [IoSliceMut::new(&mut bytes)];
        (preadv2(file, slices, 0, ReadWriteFlags::NOWAIT) == Ok(length)).then_some(bytes)
    }

    /// Whether any call on the file may wait for another machine or process.
    pub(in super::super) fn is_remote(file: &File) -> bool {
        fstatfs(file).is_ok_and(|system| REMOTE_FILE_SYSTEMS.contains(&(system.f_type as u32)))
    }
}

/// POSIX has no open or read that is sure not to wait, so all of them go through the pool.
#[cfg(not(all(target_os = "linux", not(bide_portable))))]
mod portable {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use super::On;

    pub(in super::super) fn open_beneath(_: &Path, _: &Path, _: On) -> Option<io::Result<File>> {
        None
    }

    pub(in super::super) fn open_cached(_: &Path) -> Option<io::Result<File>> {
        None
    }

    pub(in super::super) fn read_cached(_: &File, _length: usize) -> Option<Vec<u8>> {
        None
    }

    pub(in super::super) fn is_remote(_: &File) -> bool {
        false
    }
}
