//! Bytes that are due to be written, and the hooks that wait for them to be.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IoSlice};
use std::mem;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Buf;
use http::StatusCode;

use super::file::{FileSender, Progress};
use super::heap;
use super::transport::Transport;
use crate::link::Link;
use crate::request::done::Hooks;
use crate::{BodySegment, Done, Outcome, sys};

/// Shorter bodies are copied behind their heads, which is cheaper than a longer vector of slices.
pub(super) const COPY_BELOW: usize = 8 * 1024;

/// So are shorter ranges of files, which is cheaper than `sendfile` behind a write of the head.
const READ_BELOW: u64 = 32 * 1024;

/// No further response is begun, and no further piece produced, with this much unwritten in the buffer.
const HIGH_WATER: u64 = 64 * 1024;

/// The same with large pieces counted in. Several of those in one write fill TCP's segments better.
const HIGH_WATER_SPLICED: u64 = 256 * 1024;

const MAX_SLICES: usize = 32;

/// A buffer of heads and small bodies, with large bodies and files spliced in by reference.
///
/// The loop has one, which it lends to each connection in turn. A connection gets its own only
/// for what the kernel did not take.
#[derive(Default)]
pub(super) struct Output {
    pub(super) buffer: Vec<u8>,
    /// How much of `buffer` has been written.
    sent: usize,
    splices: VecDeque<Splice>,
    /// The bytes that remain in `splices`.
    spliced: u64,
    /// All the bytes written from here, which is the scale that receipts are marked on.
    written: u64,
    receipts: VecDeque<Receipt>,
    file_sender: FileSender,
}

struct Splice {
    /// The place in the buffer that the segment belongs at.
    at: usize,
    segment: BodySegment,
}

struct Receipt {
    hooks: Hooks,
    /// What to tell the hooks when `written` reaches `end`.
    done: Done,
    end: u64,
}

/// Why a flush stopped short.
pub(super) enum Stop {
    /// The transport is full, or has failed.
    Transport(io::Error),
    /// The turn's budget is spent.
    Budget,
    /// The blocking pool is reading a file, and the connection will be woken.
    Disk,
    /// A file could not be read to its declared end.
    File(io::Error),
}

impl Output {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.backlog() == 0
    }

    /// Whether more may be added. A file counts as full, since it holds a descriptor.
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.backlog() < HIGH_WATER_SPLICED
            && self.buffered() < HIGH_WATER
            && self
                .splices
                .iter()
                .all(|splice| matches!(splice.segment, BodySegment::Bytes(_)))
    }

    #[inline]
    fn backlog(&self) -> u64 {
        self.buffered().saturating_add(self.spliced)
    }

    #[inline]
    fn buffered(&self) -> u64 {
        (self.buffer.len() - self.sent) as u64
    }

    pub(super) fn push(&mut self, mut segment: BodySegment) {
        let length = segment.length();
        if let BodySegment::File(file, range) = &mut segment
            && (1..READ_BELOW).contains(&length)
            && self.backlog() < HIGH_WATER
        {
            let read = sys::read_cached(file, range.start, length as usize, &mut self.buffer);
            range.start += read as u64;
        }
        match segment {
            _ if segment.length() == 0 => {}
            BodySegment::Bytes(bytes)
                if bytes.len() < COPY_BELOW && self.buffered() < HIGH_WATER =>
            {
                self.buffer.extend_from_slice(&bytes)
            }
            segment => {
                heap::note_piece(segment.length() as usize);
                self.spliced = self.spliced.saturating_add(segment.length());
                self.splices.push_back(Splice {
                    at: self.buffer.len(),
                    segment,
                });
            }
        }
    }

    /// Has `hooks` run when all that is here now has been written.
    #[inline]
    pub(super) fn mark(
        &mut self,
        hooks: Hooks,
        status: StatusCode,
        bytes_sent: u64,
        outcome: Outcome,
    ) {
        if !hooks.is_empty() {
            let done = Done {
                outcome,
                status: Some(status),
                bytes_sent,
            };
            let end = self.written.saturating_add(self.backlog());
            self.receipts.push_back(Receipt { hooks, done, end });
        }
    }

    /// Writes until all is written or something stops it. Each byte is taken off `budget`.
    /// `then_fin` says that the sending side will be shut as soon as all is written.
    #[inline]
    pub(super) fn flush(
        &mut self,
        transport: &mut impl Transport,
        link: &Rc<Link>,
        budget: &mut usize,
        then_fin: bool,
    ) -> Result<(), Stop> {
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.is_empty() {
            outcome = self
                .write_some(transport, link, *budget, then_fin)
                .map(|length| {
                    self.advance(length);
                    *budget = budget.saturating_sub(length);
                });
        }
        while let Some(receipt) = self
            .receipts
            .pop_front_if(|receipt| receipt.end <= self.written)
        {
            receipt.hooks.run(&receipt.done, link);
        }
        if outcome.is_ok() {
            self.buffer.clear();
            self.sent = 0;
        }
        outcome
    }

    #[inline]
    fn write_some(
        &mut self,
        transport: &mut impl Transport,
        link: &Rc<Link>,
        budget: usize,
        then_fin: bool,
    ) -> Result<usize, Stop> {
        match self.splices.front() {
            _ if budget == 0 => Err(Stop::Budget),
            None => transport
                .write(&[IoSlice::new(&self.buffer[self.sent..])], then_fin)
                .map_err(Stop::Transport),
            Some(Splice {
                at,
                segment: BodySegment::File(file, range),
            }) if *at == self.sent => {
                let (file, range) = (file.clone(), range.clone());
                self.write_file(transport, link, file, range, budget)
            }
            Some(_) => self
                .write_gathered(transport, budget)
                .map_err(Stop::Transport),
        }
    }

    /// Writes what is in memory, up to the first file, in one call.
    fn write_gathered(
        &self,
        transport: &mut impl Transport,
        mut budget: usize,
    ) -> io::Result<usize> {
        let mut slices = [IoSlice::new(&[]); MAX_SLICES];
        let mut count = 0;
        let mut add = |bytes| {
            let bytes: &[u8] = bytes;
            let length = bytes.len().min(budget);
            if length > 0 && count < MAX_SLICES {
                slices[count] = IoSlice::new(&bytes[..length]);
                count += 1;
                budget -= length;
            }
        };
        let mut from = self.sent;
        let file_follows = self.splices.iter().take(MAX_SLICES).any(|splice| {
            add(&self.buffer[mem::replace(&mut from, splice.at)..splice.at]);
            let BodySegment::Bytes(bytes) = &splice.segment else {
                return true;
            };
            add(bytes);
            false
        });
        if !file_follows {
            add(&self.buffer[from..]);
        }
        transport.write(&slices[..count], file_follows)
    }

    /// Sends the start of a file directly or, failing that, puts it in front as bytes.
    fn write_file(
        &mut self,
        transport: &mut impl Transport,
        link: &Rc<Link>,
        file: Arc<File>,
        range: Range<u64>,
        budget: usize,
    ) -> Result<usize, Stop> {
        let (sender, socket) = (&mut self.file_sender, transport.bare_socket());
        let progress = sender.step(socket, link, &file, &range, budget)?;
        if progress.length() as u64 == range.end - range.start {
            *sender = FileSender::default();
        }
        let window = match progress {
            Progress::Sent(length) => return Ok(length),
            Progress::Read(window) => window,
        };
        let rest = BodySegment::File(file, range.start + window.len() as u64..range.end);
        self.splices.pop_front();
        for segment in [rest, BodySegment::Bytes(window)] {
            if segment.length() > 0 {
                self.splices.push_front(Splice {
                    at: self.sent,
                    segment,
                });
            }
        }
        Ok(0)
    }

    #[inline]
    fn advance(&mut self, mut length: usize) {
        self.written += length as u64;
        while let Some(splice) = self.splices.front_mut() {
            let before = length.min(splice.at - self.sent);
            let within = ((length - before) as u64).min(splice.segment.length());
            self.sent += before;
            self.spliced -= within;
            length -= before + within as usize;
            match &mut splice.segment {
                BodySegment::Bytes(bytes) => bytes.advance(within as usize),
                BodySegment::File(_, range) => range.start += within,
            }
            if splice.segment.length() > 0 {
                return;
            }
            self.splices.pop_front();
        }
        self.sent += length;
    }

    /// Drops the written part of the buffer once that is most of it, so that each byte is moved
    /// about once however many turns the rest takes.
    pub(super) fn compact(&mut self) {
        if self.sent as u64 > self.buffered() {
            *self = self.detach();
        }
    }

    /// Moves what is unwritten into an output of just its size, and keeps the buffer's capacity.
    pub(super) fn detach(&mut self) -> Self {
        let buffer = self.buffer[self.sent..].to_vec();
        self.splices
            .iter_mut()
            .for_each(|splice| splice.at -= self.sent);
        self.buffer.clear();
        self.sent = 0;
        let emptied = Self {
            buffer: mem::take(&mut self.buffer),
            ..Self::default()
        };
        Self {
            buffer,
            ..mem::replace(self, emptied)
        }
    }

    /// Gives up on all that is unwritten, and tells the hooks how far their responses got.
    pub(super) fn abandon(&mut self, link: &Link, outcome: Outcome) {
        if self.is_empty() && self.receipts.is_empty() {
            return;
        }
        let Self {
            receipts, written, ..
        } = self.detach();
        for Receipt {
            hooks,
            mut done,
            end,
        } in receipts
        {
            if end > written && done.outcome == Outcome::Written {
                done.outcome = outcome;
            }
            done.bytes_sent = done.bytes_sent.saturating_sub(end.saturating_sub(written));
            hooks.run(&done, link);
        }
    }
}
