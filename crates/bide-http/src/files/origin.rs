//! Getting a file off the disk: on the loop if the kernel has it at hand, or else on the pool.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use memchr::memchr_iter;
use rustix::fs::{Mode, open};

use super::miss::Miss;
use super::root::open_beneath;
use super::stamp::Stamp;
use super::sys::{self, On, READING};
use crate::{BodySegment, blocking, defer_close};

/// A file up to this size is read whole. One write of it costs less than `sendfile` behind a head.
const SMALL_FILE_BYTES: u64 = 32 * 1024;

/// Where paths lead.
#[derive(Debug, Clone)]
pub(super) struct Origin {
    /// The folder that confines them, unless they are the program's own.
    root: Option<Arc<Path>>,
    /// No call is sure to be quick, so the loop makes none.
    remote: bool,
}

/// Whether the caller is on a coroutine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    CannotWait,
    Waits,
}

/// A regular file as it was when it was opened.
pub(super) struct Snapshot {
    pub(super) stamp: Stamp,
    pub(super) modified: Option<SystemTime>,
    pub(super) content: BodySegment,
    /// Whether a quick `stat` is sure to show any later change.
    pub(super) cacheable: bool,
}

impl Origin {
    /// Paths that the program chose, which may lead anywhere.
    pub(super) const ANYWHERE: Self = Self {
        root: None,
        remote: false,
    };

    /// Paths beneath `root`, which is open as `folder`.
    pub(super) fn beneath(root: &Path, folder: &File) -> Self {
        Self {
            root: Some(root.into()),
            remote: sys::is_remote(folder),
        }
    }

    /// The program's own path to `file`.
    #[cfg(feature = "file")]
    pub(super) fn of(file: &File) -> Self {
        Self {
            root: None,
            remote: sys::is_remote(file),
        }
    }

    pub(super) fn load(&self, path: &Path, patience: Patience) -> Result<Snapshot, Miss> {
        match self.load_on(On::Loop, path) {
            Err(Miss::Cold) if patience == Patience::Waits => self.load_on_pool(path),
            outcome => outcome,
        }
    }

    /// A client that has only half closed still wants its file, so its FIN does not end the wait.
    pub(super) fn load_on_pool(&self, path: &Path) -> Result<Snapshot, Miss> {
        let (origin, path) = (self.clone(), path.to_owned());
        defer_close(|| blocking(move || origin.load_on(On::Pool, &path)))
            .map_err(|error| Miss::Trouble(error.into()))?
    }

    fn load_on(&self, on: On, path: &Path) -> Result<Snapshot, Miss> {
        let failed = |error| Miss::from_io(error, path);
        let began = SystemTime::now();
        let file = self.open(on, path).ok_or(Miss::Cold)?.map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        if metadata.is_dir() {
            return Err(Miss::Folder);
        } else if !metadata.is_file() {
            return Err(Miss::Absent);
        }
        let stamp = Stamp::of(&metadata);
        Ok(Snapshot {
            stamp,
            modified: metadata.modified().ok(),
            cacheable: stamp.had_settled_by(began) && (on == On::Loop || !sys::is_remote(&file)),
            content: content(file, metadata.len(), on)
                .ok_or(Miss::Cold)?
                .map_err(failed)?,
        })
    }

    fn open(&self, on: On, path: &Path) -> Option<io::Result<File>> {
        match (&self.root, on) {
            (_, On::Loop) if self.remote => None,
            (Some(root), _) => open_beneath(root, path, on),
            (None, On::Loop) => sys::open_cached(path),
            (None, On::Pool) => Some(open_anywhere(path)),
        }
    }

    /// Prepares to check on `path` many times.
    pub(super) fn trail(&self, path: &Path) -> Trail {
        let whole = self.root.as_deref().unwrap_or(Path::new("")).join(path);
        Trail {
            root_length: (self.root.as_ref())
                .map(|_| whole.as_os_str().len() - path.as_os_str().len()),
            whole: whole.into(),
        }
    }
}

/// The whole way to a file, from the top of the file system.
pub(super) struct Trail {
    whole: Box<Path>,
    /// How much of it leads to the root, if there is one.
    root_length: Option<usize>,
}

impl Trail {
    /// Whether it still leads to the file that had `stamp`, and that file is unchanged.
    ///
    /// Below a root it must pass through no link: a folder that was moved out and linked to holds
    /// the same files, with the same stamps. So each name there costs one `lstat`.
    pub(super) fn leads_to(&self, stamp: Stamp) -> bool {
        let is_same = |now: io::Result<Metadata>| now.is_ok_and(|now| Stamp::of(&now) == stamp);
        let Some(root_length) = self.root_length else {
            return is_same(fs::metadata(&self.whole));
        };
        let whole = self.whole.as_os_str().as_bytes();
        memchr_iter(b'/', &whole[root_length..])
            .map(|end| OsStr::from_bytes(&whole[..root_length + end]))
            .all(|folder| fs::symlink_metadata(folder).is_ok_and(|folder| folder.is_dir()))
            && is_same(fs::symlink_metadata(&self.whole))
    }

    pub(super) fn len(&self) -> usize {
        self.whole.as_os_str().len()
    }
}

/// The bytes of a small file, or the handle of a large one. `None` if the loop would have to wait.
fn content(file: File, length: u64, on: On) -> Option<io::Result<BodySegment>> {
    if length > SMALL_FILE_BYTES {
        return Some(Ok(BodySegment::File(Arc::new(file), 0..length)));
    }
    let bytes = match on {
        On::Loop => Ok(sys::read_cached(&file, length as usize)?),
        On::Pool => {
            let mut bytes = Vec::with_capacity(length as usize);
            file.take(length).read_to_end(&mut bytes).map(|_| bytes)
        }
    };
    Some(bytes.map(|bytes| BodySegment::Bytes(bytes.into())))
}

pub(super) fn open_anywhere(path: &Path) -> io::Result<File> {
    Ok(open(path, READING, Mode::empty())?.into())
}

/// The error for a path that is found wanting at start-up.
pub(super) fn cannot_serve(path: &Path, error: &io::Error) -> io::Error {
    let message = format!("cannot serve {}: {error}", path.display());
    io::Error::new(error.kind(), message)
}
