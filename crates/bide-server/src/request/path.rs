//! The request's path as decoded segments: the one view that middleware, routers and files share.

use std::cell::{Cell, OnceCell};

use percent_encoding::percent_decode_str;

use crate::Request;

impl<'a> Request<'a> {
    /// The path split on `/`, with each segment then percent-decoded once, so that an encoded slash
    /// never splits.
    ///
    /// `/` has one empty segment, and `/a/` has `a` and an empty one. The targets `*` and
    /// `host:port` have none. Segments are bytes, because a file's name need not be UTF-8.
    #[inline(always)]
    #[must_use]
    pub fn segments(&self) -> Segments<'a> {
        let Some(path) = self.path().strip_prefix('/') else {
            return Segments {
                rest: None,
                lengths: &[],
            };
        };
        if find(b'%', path.as_bytes()).is_none() {
            return Segments {
                rest: Some(path.as_bytes()),
                lengths: &[],
            };
        }
        self.decoded_segments(path)
    }

    #[inline(never)]
    fn decoded_segments(&self, path: &str) -> Segments<'a> {
        let buffers = (self.state.decoded_path.0).get_or_init(|| Buffers::decode(path));
        Segments {
            rest: Some(&buffers.joined),
            lengths: &buffers.lengths,
        }
    }
}

/// The decoded segments of a path. See [`Request::segments`].
#[derive(Debug, Clone)]
pub struct Segments<'a> {
    rest: Option<&'a [u8]>,
    /// The remaining segments' lengths. It is empty if nothing was encoded, and slashes tell.
    lengths: &'a [usize],
}

impl<'a> Segments<'a> {
    /// The remaining segments joined by `/`, or `None` if none remain.
    #[must_use]
    pub fn remainder(&self) -> Option<&'a [u8]> {
        self.rest
    }

    /// These segments, or the one empty segment of the path `/` if none remain.
    #[inline]
    #[must_use]
    pub fn or_root(mut self) -> Self {
        self.rest.get_or_insert_default();
        self
    }

    #[inline]
    pub(super) fn after(mut self, count: usize) -> Self {
        self.by_ref().take(count).for_each(drop);
        self
    }
}

impl<'a> Iterator for Segments<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = self.rest?;
        let length = match self.lengths.split_off_first() {
            Some(&length) => length,
            None => find(b'/', rest).unwrap_or(rest.len()),
        };
        self.rest = rest.get(length + 1..);
        Some(&rest[..length])
    }
}

/// `memchr` a word at a time and inline, because a segment is too short to repay a call.
#[inline]
fn find(wanted: u8, bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let (words, rest) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        let zeroed = u64::from_le_bytes(word) ^ (ONES * u64::from(wanted));
        // The lowest bit that is left marks the first zero byte.
        let hits = zeroed.wrapping_sub(ONES) & !zeroed & (ONES << 7);
        if hits != 0 {
            return Some(index * 8 + hits.trailing_zeros() as usize / 8);
        }
    }
    let at = rest.iter().position(|&byte| byte == wanted)?;
    Some(words.len() * 8 + at)
}

/// A request's path, once it has needed decoding. Its buffers pass to the next such path.
#[derive(Default)]
pub(super) struct DecodedPath(OnceCell<Box<Buffers>>);

#[derive(Default)]
struct Buffers {
    joined: Vec<u8>,
    lengths: Vec<usize>,
}

thread_local! {
    static SPARE: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

impl Buffers {
    fn decode(path: &str) -> Box<Self> {
        let mut buffers = SPARE.take().unwrap_or_default();
        let Self { joined, lengths } = &mut *buffers;
        joined.clear();
        lengths.clear();
        for segment in path.split('/') {
            let start = joined.len();
            joined.extend(percent_decode_str(segment));
            lengths.push(joined.len() - start);
            joined.push(b'/');
        }
        joined.pop();
        buffers
    }
}

impl Drop for DecodedPath {
    #[inline]
    fn drop(&mut self) {
        if let Some(buffers) = self.0.take() {
            // While the thread is ending there is no next path, and the buffers are simply freed.
            let _ = SPARE.try_with(|spare| spare.set(Some(buffers)));
        }
    }
}
