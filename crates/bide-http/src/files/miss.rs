//! Why a path gave no file.

use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::io::Errno;

use crate::{Error, StatusCode};

#[derive(Debug)]
pub(super) enum Miss {
    /// Nothing is there that may be served. The client is not told why.
    Absent,
    Folder,
    /// The answer takes a trip to the disk, which the loop must not make.
    Cold,
    /// The server's own.
    Trouble(Error),
}

impl Miss {
    /// Sorts a failure to open or read `path` into what the path explains and what it does not.
    pub(super) fn from_io(error: io::Error, path: &Path) -> Self {
        let by_kind = matches!(
            error.kind(),
            ErrorKind::NotFound
                | ErrorKind::NotADirectory
                | ErrorKind::PermissionDenied
                | ErrorKind::InvalidFilename
                | ErrorKind::InvalidInput
        );
        // Links that go round or are not to be followed, names that the file system cannot spell,
        // sockets, and devices without a driver.
        let by_number = matches!(
            Errno::from_io_error(&error),
            Some(
                Errno::LOOP
                    | Errno::MLINK
                    | Errno::ILSEQ
                    | Errno::NXIO
                    | Errno::NODEV
                    | Errno::OPNOTSUPP
            )
        );
        if by_kind || by_number {
            Self::Absent
        } else {
            Self::Trouble(Error::other(format!("cannot read {path:?}: {error}")))
        }
    }
}

impl From<Miss> for Error {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Absent | Miss::Folder => Self::new(StatusCode::NOT_FOUND, StatusCode::NOT_FOUND),
            Miss::Cold => Self::other("a file was looked for where nothing can wait"),
            Miss::Trouble(error) => error,
        }
    }
}
