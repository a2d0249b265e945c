//! Reading the start of a file's range into memory, where it cannot go out by `sendfile`.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bide_rt::{blocking, defer_close};
use bytes::Bytes;

use crate::sys;

/// The most of a file that a connection holds in memory.
const WINDOW_BYTES: u64 = 256 * 1024;

fn length_for(range: &Range<u64>) -> usize {
    (range.end - range.start).min(WINDOW_BYTES) as usize
}

/// Reads as much of a window as takes no trip to the disk, if that is anything.
pub(crate) fn read_cached(file: &File, range: &Range<u64>) -> Option<Bytes> {
    let mut window = Vec::new();
    let read = sys::read_cached(file, range.start, length_for(range), &mut window);
    (read > 0).then(|| window.into())
}

/// Reads a window, however long that takes.
pub(crate) fn read(file: &File, range: &Range<u64>) -> io::Result<Bytes> {
    let mut window = vec![0; length_for(range)];
    match file.read_exact_at(&mut window, range.start) {
        Ok(()) => Ok(window.into()),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(io::Error::new(
            error.kind(),
            "the file is shorter than its response declared",
        )),
        Err(error) => Err(error),
    }
}

/// Waits for the blocking pool to run `job`. A client's FIN does not stop it.
pub(crate) fn on_pool<T: Send + 'static>(
    job: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    defer_close(|| blocking(job))?
}
