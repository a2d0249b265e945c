//! Keeping the allocator's pages warm for bodies in transit.
//!
//! A turn makes and frees a piece for each such body. glibc gives back the top of its heap once
//! 128 KiB are free there, and faulting that in again each turn makes an upload cost five times as
//! much. Freeing one large block raises the threshold to twice its size, unless the program has set
//! its own: see `M_MMAP_THRESHOLD` in mallopt(3).

use std::hint::black_box;
use std::sync::Once;

const LARGE_PIECE_BYTES: usize = 16 * 1024;
const BLOCK_BYTES: usize = 4 << 20;

/// Notes a piece of a body. A process that moves no large ones keeps its heap as tight as before.
#[inline]
pub(super) fn note_piece(length: usize) {
    static RAISED: Once = Once::new();
    if length >= LARGE_PIECE_BYTES {
        RAISED.call_once(|| drop(black_box(Vec::<u8>::with_capacity(BLOCK_BYTES))));
    }
}
