//! What event streams and WebSockets share: writes that never tear, and a wait with a pulse.

use std::io::{self, Write};
use std::time::Duration;

use bytes::{Buf, Bytes};

use crate::{Error, Ready, WaitError, first_ready, now, with_deadline};

/// A stream to the client that takes each record whole or not at all.
pub(crate) struct Records<W> {
    pub(crate) stream: W,
    /// The end of a record whose write was cut short. It goes before anything else.
    unsent: Bytes,
}

impl<W: Write> Records<W> {
    pub(crate) fn new(stream: W) -> Self {
        Self {
            stream,
            unsent: Bytes::new(),
        }
    }

    /// Writes `head` and then `body`. An error from a deadline means that nothing was taken.
    ///
    /// Once [caught up](Self::catch_up) it takes the record even if a deadline passes, and leaves
    /// that for the next call to meet, as a short `write` does.
    pub(crate) fn write(&mut self, mut head: &[u8], mut body: &[u8]) -> io::Result<()> {
        self.catch_up()?;
        let written = write_buf(&mut self.stream, &mut head)
            .and_then(|()| write_buf(&mut self.stream, &mut body));
        written.or_else(|error| {
            self.unsent = [head, body].concat().into();
            match error.kind() {
                io::ErrorKind::TimedOut => Ok(()),
                _ => Err(error),
            }
        })
    }

    /// Finishes the record that was cut short, if there is one.
    pub(crate) fn catch_up(&mut self) -> io::Result<()> {
        if !self.unsent.is_empty() {
            write_buf(&mut self.stream, &mut self.unsent)?;
            self.unsent = Bytes::new();
        }
        Ok(())
    }
}

/// `write_all`, but after an error `buf` holds what is left.
fn write_buf(stream: &mut impl Write, buf: &mut impl Buf) -> io::Result<()> {
    while buf.has_remaining() {
        match stream.write(buf.chunk())? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => buf.advance(written),
        }
    }
    Ok(())
}

/// The failed wait behind `error`, if that is its cause.
pub(crate) fn wait_error(error: &Error) -> Option<WaitError> {
    error.find().copied()
}

/// [`first_ready`], or `None` once `patience` has run out. The caller's deadline is still an error.
pub(crate) fn ready_within(
    patience: Duration,
    sources: &[&dyn Ready],
) -> Result<Option<usize>, WaitError> {
    let start = now();
    match with_deadline(patience, || first_ready(sources)) {
        Err(WaitError::DeadlinePassed) if now() - start >= patience => Ok(None),
        outcome => outcome.map(Some),
    }
}
