//! What a client may ask of a connection, in bytes and in time.

/// A span of milliseconds, or an instant counted from any fixed start on a monotonic clock.
pub type Millis = u64;

/// The bounds on a request's size and on a client's pace.
///
/// Sizes are inclusive. Arithmetic on them saturates, so a type's `MAX` means "no limit".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The request line and headers with their line ends; also the trailers, counted apart.
    /// 16 KiB by default, and never more than 4 GiB.
    pub max_head_bytes: usize,
    /// The request target. 8 KiB by default.
    pub max_target_bytes: usize,
    /// Header lines; also trailer lines, counted apart. 100 by default.
    pub max_headers: usize,
    /// A request's body, without its chunk framing. 32 MiB by default.
    pub max_body_bytes: u64,
    /// The time for a whole head: from its first byte, or from the start of the connection for the
    /// first request. 30 s by default.
    pub head_timeout: Millis,
    /// The time between a response and the first byte of the next request. 75 s by default.
    pub idle_timeout: Millis,
    /// The longest wait for more of a body, or for the client to take more of a response. It is
    /// also how far a transfer may fall behind `min_transfer_rate`. 60 s by default.
    pub stall_timeout: Millis,
    /// The bytes a second that a body or a response must average while the server waits on the
    /// client. Zero turns the check off. 256 by default.
    pub min_transfer_rate: u64,
    /// How long input is discarded after the last response, so that a client that is still sending
    /// reads that response and not a reset. 5 s by default.
    pub linger_timeout: Millis,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_head_bytes: 16 * 1024,
            max_target_bytes: 8 * 1024,
            max_headers: 100,
            max_body_bytes: 32 * 1024 * 1024,
            head_timeout: 30_000,
            idle_timeout: 75_000,
            stall_timeout: 60_000,
            min_transfer_rate: 256,
            linger_timeout: 5_000,
        }
    }
}

impl Limits {
    /// `max_head_bytes`, capped so that any offset into a head fits a `u32`.
    #[inline]
    pub(crate) fn head_room(&self) -> usize {
        self.max_head_bytes.min(u32::MAX as usize)
    }

    /// The part of `input` that a head may fill. Nothing beyond it may affect the outcome.
    #[inline]
    pub(crate) fn head_window<'b>(&self, input: &'b [u8]) -> &'b [u8] {
        &input[..input.len().min(self.head_room())]
    }
}
