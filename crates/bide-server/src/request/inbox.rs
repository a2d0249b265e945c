//! Bytes from the client on their way to a handler: a request's body, or an upgraded stream.

use std::cell::{Cell, OnceCell};
use std::task::Poll;

use bide_proto::{Fields, OwnedFields, Refusal};
use bytes::Bytes;

/// Holds at most one read's worth, which is what puts back-pressure on the client.
#[derive(Default)]
pub(crate) struct Inbox {
    piece: Cell<Bytes>,
    /// What comes after the piece, once that is known.
    end: Cell<Option<End>>,
    pub(crate) trailers: OnceCell<OwnedFields>,
    /// The bytes taken so far.
    taken: Cell<u64>,
    /// The cap that the first pull fixed.
    pub(crate) cap: Cell<Option<u64>>,
    /// The handler has asked for the body, so `100 Continue` is due.
    pub(crate) asked: Cell<bool>,
    /// The handler is waiting for more, so the driver reads and the stall clock runs.
    pub(crate) wanted: Cell<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Complete,
    Failed(Refusal),
    ClientClosed,
}

impl Inbox {
    /// Takes the piece at hand, but nothing past `cap` bytes in all.
    pub(crate) fn take(&self, cap: u64) -> Poll<Result<Bytes, End>> {
        let mut piece = self.piece.take();
        let room = usize::try_from(cap.saturating_sub(self.taken.get())).unwrap_or(usize::MAX);
        if piece.len() > room {
            piece.truncate(room);
            self.end.set(Some(End::Failed(Refusal::BodyTooLarge)));
        }
        if !piece.is_empty() {
            self.taken.update(|taken| taken + piece.len() as u64);
            return Poll::Ready(Ok(piece));
        }
        self.end
            .get()
            .map_or(Poll::Pending, |end| Poll::Ready(Err(end)))
    }

    /// Returns the unread end of the piece that was taken last.
    pub(crate) fn put_back(&self, unread: Bytes) {
        self.taken.update(|taken| taken - unread.len() as u64);
        let newer = self.piece.take();
        self.piece.set(if newer.is_empty() {
            unread
        } else {
            [unread, newer].concat().into()
        });
    }

    /// Fails the body as a whole, whatever of it is at hand.
    pub(crate) fn refuse(&self, refusal: Refusal) {
        self.piece.take();
        self.end.set(Some(End::Failed(refusal)));
    }

    /// Whether a take would find neither a piece nor an end.
    pub(crate) fn is_dry(&self) -> bool {
        let piece = self.piece.take();
        let dry = piece.is_empty() && self.end.get().is_none();
        self.piece.set(piece);
        dry
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.end.get(), Some(End::Failed(_)))
    }

    /// Fills a dry inbox.
    pub(crate) fn put(&self, piece: Bytes) {
        self.piece.set(piece);
    }

    pub(crate) fn complete(&self, trailers: Fields<'_>) {
        if !trailers.is_empty() {
            self.trailers.get_or_init(|| trailers.to_owned());
        }
        self.finish(End::Complete);
    }

    /// Notes the end, unless one is known.
    pub(crate) fn finish(&self, end: End) {
        self.end.update(|known| known.or(Some(end)));
    }

    /// Makes the inbox of an ended body serve the stream that follows it.
    pub(crate) fn reopen(&self) {
        self.piece.take();
        self.end.set(None);
    }
}
