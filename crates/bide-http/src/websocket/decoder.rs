//! Turning the client's bytes into messages, with no memory kept between them.
//!
//! tungstenite checks and assembles the frames, but its buffer stays as large as the largest
//! message that it has seen. So it is given no byte past the end of the current frame, which leaves
//! it with nothing to remember after a message, and it is dropped then.

use std::io::{self, Cursor, ErrorKind, Read, Write};

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::OpCode;
use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message};

use super::SocketError;

const MIN_BUFFER_BYTES: usize = 512;
const MAX_HEADER_BYTES: usize = 14;
pub(super) const MAX_CONTROL_BYTES: usize = 125;

pub(super) struct Decoder {
    context: Option<Box<WebSocketContext>>,
    place: Place,
    max_bytes: usize,
}

/// How far into the client's frames the context has been fed.
#[derive(Default)]
struct Place {
    /// The start of a header whose end has not come.
    header: Vec<u8>,
    left_in_frame: u64,
    more_fragments: bool,
}

impl Decoder {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self {
            context: None,
            place: Place::default(),
            max_bytes,
        }
    }

    /// Takes from `input` up to the end of the next message or control frame, or else all of it.
    pub(super) fn decode(&mut self, input: &mut &[u8]) -> Result<Option<Message>, SocketError> {
        let max_bytes = self.max_bytes;
        let context = self.context.get_or_insert_with(|| {
            let config = WebSocketConfig::default()
                .read_buffer_size(first_frame_at_hand(input).max(MIN_BUFFER_BYTES))
                .max_message_size(Some(max_bytes))
                .max_frame_size(Some(max_bytes.max(MAX_CONTROL_BYTES)));
            Box::new(WebSocketContext::new(Role::Server, Some(config)))
        });
        let place = &mut self.place;
        match context.read(&mut Feed { input, place }) {
            Ok(message) => {
                if !self.place.more_fragments {
                    self.context = None;
                }
                Ok(Some(message))
            }
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(Error::Capacity(_)) => Err(SocketError::TooLarge { max_bytes }),
            Err(Error::Utf8(_)) => Err(SocketError::NotUtf8),
            Err(error) => Err(SocketError::Protocol(error.to_string())),
        }
    }
}

/// How much of `input` belongs to its first frame. A buffer of that size takes it in one read, and
/// is sized by bytes that have come, not by a claim.
fn first_frame_at_hand(input: &[u8]) -> usize {
    Place::default().admit(input)
}

impl Place {
    /// How much of `input` belongs to the current frame. All of that must then be fed.
    fn admit(&mut self, input: &[u8]) -> usize {
        if self.left_in_frame == 0 {
            let fed = self.header.len();
            let fresh = &input[..input.len().min(MAX_HEADER_BYTES - fed)];
            let mut bytes = [0; MAX_HEADER_BYTES];
            bytes[..fed].copy_from_slice(&self.header);
            bytes[fed..][..fresh.len()].copy_from_slice(fresh);
            let mut cursor = Cursor::new(&bytes[..fed + fresh.len()]);
            // The context is about to refuse a bad header too.
            let Ok(Some((header, length))) = FrameHeader::parse(&mut cursor) else {
                self.header.extend_from_slice(fresh);
                return fresh.len();
            };
            self.header.clear();
            self.left_in_frame = length.saturating_add(cursor.position() - fed as u64);
            if let OpCode::Data(_) = header.opcode {
                self.more_fragments = !header.is_final;
            }
        }
        let admitted = self.left_in_frame.min(input.len() as u64);
        self.left_in_frame -= admitted;
        admitted as usize
    }
}

/// The stream that the context sees.
struct Feed<'a, 'b> {
    input: &'a mut &'b [u8],
    place: &'a mut Place,
}

impl Read for Feed<'_, '_> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        if self.input.is_empty() {
            return Err(ErrorKind::WouldBlock.into());
        }
        let fitting = &self.input[..self.input.len().min(buf.len())];
        let admitted = self.place.admit(fitting);
        self.input.read(&mut buf[..admitted])
    }
}

/// The socket answers pings and closes itself, so the context's answers go nowhere.
impl Write for Feed<'_, '_> {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        Ok(buf.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
