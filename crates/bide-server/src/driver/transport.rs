//! What the driver needs of a byte stream.

use std::io::{self, IoSlice};

use socket2::Socket;

/// A stream that never blocks: where it would, it fails with `WouldBlock`, and its shell signals
/// the driver when that has changed.
pub(crate) trait Transport {
    /// Reads what has arrived. Less than a full buffer means that nothing more has, unless it
    /// [`has_more`](Self::has_more).
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize>;

    /// Whether the last read stopped short of something that will not be signalled again.
    fn has_more(&self) -> bool {
        false
    }

    /// Writes what fits. `more` says that a file or the FIN follows at once, and should share the packet.
    fn write(&mut self, slices: &[IoSlice<'_>], more: bool) -> io::Result<usize>;

    /// The socket, if bytes go onto it unchanged, so that the kernel can send a file there itself.
    fn bare_socket(&self) -> Option<&Socket> {
        None
    }

    /// Passes on what the transport itself has buffered.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// The bytes that have left since the last call, if the transport buffers what is written.
    fn take_sent(&mut self) -> Option<usize> {
        None
    }

    /// Shuts the sending side.
    fn shut_down(&mut self) -> io::Result<()>;

    /// Makes the coming close a reset, which no client can take for the end of a body.
    fn reset(&mut self);
}

/// What a transport has become ready for.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Readiness {
    pub(crate) readable: bool,
    pub(crate) writable: bool,
    /// The client's FIN has arrived, perhaps behind bytes that are still unread.
    pub(crate) half_closed: bool,
    /// The connection was reset.
    pub(crate) broken: bool,
}
