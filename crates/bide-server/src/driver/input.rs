//! Bytes that have been read and not yet consumed.

use std::io;
use std::ops::Range;

/// What a connection has left over between turns. Most have nothing.
pub(super) struct Leftover {
    bytes: Vec<u8>,
    start: usize,
}

/// A connection's input during its turn: in the loop's buffer, unless there was some left over.
pub(super) struct Input<'a> {
    buffer: &'a mut [u8],
    fresh: Range<usize>,
    leftover: Option<Box<Leftover>>,
}

impl<'a> Input<'a> {
    pub(super) fn new(buffer: &'a mut [u8], leftover: Option<Box<Leftover>>) -> Self {
        Self {
            buffer,
            fresh: 0..0,
            leftover,
        }
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        match &self.leftover {
            Some(leftover) => &leftover.bytes[leftover.start..],
            None => &self.buffer[self.fresh.clone()],
        }
    }

    /// Consumes all but the last `unconsumed` bytes.
    #[inline]
    pub(super) fn keep(&mut self, unconsumed: usize) {
        match &mut self.leftover {
            Some(_) if unconsumed == 0 => self.leftover = None,
            Some(leftover) => leftover.start = leftover.bytes.len() - unconsumed,
            None => self.fresh.start = self.fresh.end - unconsumed,
        }
    }

    /// Adds what `read` puts into the buffer, and returns its count.
    #[inline]
    pub(super) fn fill(
        &mut self,
        read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<usize> {
        self.set_aside();
        let length = read(self.buffer)?;
        match &mut self.leftover {
            Some(leftover) => {
                leftover.bytes.drain(..leftover.start);
                leftover.start = 0;
                leftover.bytes.extend_from_slice(&self.buffer[..length]);
            }
            None => self.fresh = 0..length,
        }
        Ok(length)
    }

    /// Ends the turn, after which the loop's buffer is another connection's.
    #[inline]
    pub(super) fn into_leftover(mut self) -> Option<Box<Leftover>> {
        self.set_aside();
        self.leftover
    }

    #[inline]
    fn set_aside(&mut self) {
        if !self.fresh.is_empty() {
            let bytes = self.buffer[self.fresh.clone()].to_vec();
            self.leftover = Some(Box::new(Leftover { bytes, start: 0 }));
            self.fresh = 0..0;
        }
    }
}
