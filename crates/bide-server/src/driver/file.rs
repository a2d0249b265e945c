//! Sending a range of a file without ever waiting for the disk.
//!
//! | The next bytes are | They go |
//! |---|---|
//! | known to be in the page cache | by `sendfile`, or through memory for TLS |
//! | found there by a read that cannot wait | through memory |
//! | anywhere else | through memory, read by the blocking pool |

use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use socket2::Socket;

use super::output::Stop;
use super::resident;
use crate::link::Link;
use crate::response::window;
use crate::sys;

/// The state of the one range that a connection is sending.
#[derive(Default)]
pub(super) struct FileSender {
    /// Where the blocking pool will leave the next window.
    loading: Option<Rc<Cell<Option<io::Result<Bytes>>>>>,
    /// The range has needed the disk. From then on the kernel reads ahead, and counts pages that it
    /// is still filling as cached, so only a read can tell what is there.
    cold: bool,
}

/// What became of the start of a range.
pub(super) enum Progress {
    Sent(usize),
    /// It is in memory, and yet to be written.
    Read(Bytes),
}

impl Progress {
    pub(super) fn length(&self) -> usize {
        match self {
            Self::Sent(length) => *length,
            Self::Read(window) => window.len(),
        }
    }
}

impl FileSender {
    /// Moves the start of `range` along. With a `socket`, it may send up to `budget` bytes.
    pub(super) fn step(
        &mut self,
        socket: Option<&Socket>,
        link: &Rc<Link>,
        file: &Arc<File>,
        range: &Range<u64>,
        budget: usize,
    ) -> Result<Progress, Stop> {
        if let Some(loading) = &self.loading {
            let window = loading.take().ok_or(Stop::Disk)?;
            self.loading = None;
            return window.map(Progress::Read).map_err(Stop::File);
        }
        let wanted = range.start..range.end.min(range.start.saturating_add(budget as u64));
        let mut cached = resident::known(file, &wanted);
        if let Some(socket) = socket {
            if cached.is_empty() && !self.cold && sys::is_cached(file, &wanted) {
                resident::note(file, wanted.clone());
                cached = wanted;
            }
            if let Some(sent) = send(socket, file, &cached) {
                return sent.map(Progress::Sent).map_err(Stop::Transport);
            }
        }
        if let Some(window) = window::read_cached(file, range) {
            note_read(file, range.start, &window);
            Ok(Progress::Read(window))
        } else if socket.is_none() && !cached.is_empty() {
            let window = window::read(file, &cached);
            window.map(Progress::Read).map_err(Stop::File)
        } else {
            Err(self.load(link, file.clone(), range.clone()))
        }
    }

    /// A response that has begun must be finished, so the cap on waiters does not apply. That
    /// adds at most one coroutine for each connection.
    fn load(&mut self, link: &Rc<Link>, file: Arc<File>, range: Range<u64>) -> Stop {
        self.cold = true;
        let slot = self.loading.insert(Rc::default()).clone();
        let waker = link.clone();
        let started = link.shared().runtime.start_past_cap(link.clone(), move || {
            slot.set(Some(read_on_pool(&file, range)));
            waker.wake();
        });
        started.map_or_else(|error| Stop::File(io::Error::other(error)), |_| Stop::Disk)
    }
}

/// `None` if the bytes have to go through memory after all.
///
/// `sendfile` does not say which side an error is from. Unless it can only be the socket's, a read
/// and a write are tried in its place, of which each reports its own.
fn send(socket: &Socket, file: &File, range: &Range<u64>) -> Option<io::Result<usize>> {
    use ErrorKind::{BrokenPipe, ConnectionReset, WouldBlock};

    Some(sys::send_file(socket, file, range)?).filter(|sent| match sent {
        Ok(sent) => *sent > 0,
        Err(error) => matches!(error.kind(), WouldBlock | BrokenPipe | ConnectionReset),
    })
}

fn read_on_pool(file: &Arc<File>, range: Range<u64>) -> io::Result<Bytes> {
    let (lent, offset) = (file.clone(), range.start);
    let (window, stays) =
        window::on_pool(move || Ok((window::read(&lent, &range)?, sys::caches_unseen(&lent))))?;
    if stays {
        note_read(file, offset, &window);
    }
    Ok(window)
}

fn note_read(file: &Arc<File>, offset: u64, window: &[u8]) {
    resident::note(file, offset..offset + window.len() as u64);
}
