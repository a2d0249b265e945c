//! Turning the client's bytes into messages, with no memory kept between them.
//!
//! tungstenite checks and assembles the frames. But it allocates whatever length a header claims,
//! and its buffer stays as large as the largest message that it has seen. So it is given only whole
//! frames, one at a time, and is dropped after each message.

use std::borrow::Cow;
use std::io::{self, Chain, Cursor, ErrorKind, Read, Write};
use std::mem;

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::OpCode;
use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message};

use super::SocketError;

/// tungstenite zeroes this much before each copy, so it should fit the processor's first cache.
const STEP_BYTES: usize = 4096;
pub(super) const MAX_CONTROL_BYTES: usize = 125;

pub(super) struct Decoder {
    /// The start of a frame whose end has not come.
    partial: Vec<u8>,
    context: Option<Box<WebSocketContext>>,
    in_fragments: bool,
    max_bytes: usize,
}

/// What a frame's header tells.
struct Outline {
    header: FrameHeader,
    header_bytes: usize,
    frame_bytes: usize,
}

type Frame<'a> = (Outline, Cow<'a, [u8]>);

impl Decoder {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self {
            partial: Vec::new(),
            context: None,
            in_fragments: false,
            max_bytes,
        }
    }

    /// Takes from `input` up to the end of the next message or control frame, or else all of it.
    pub(super) fn decode(&mut self, input: &mut &[u8]) -> Result<Option<Message>, SocketError> {
        while let Some(frame) = self.take_frame(input)? {
            if let Some(message) = self.feed(frame)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    fn take_frame<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Frame<'a>>, SocketError> {
        if self.partial.is_empty()
            && let Some(outline) = self.outline(input)?
            && let Some(bytes) = input.split_off(..outline.frame_bytes)
        {
            return Ok(Some((outline, bytes.into())));
        }
        loop {
            let missing = match self.outline(&self.partial)? {
                Some(outline) if outline.frame_bytes == self.partial.len() => {
                    return Ok(Some((outline, mem::take(&mut self.partial).into())));
                }
                Some(outline) => outline.frame_bytes - self.partial.len(),
                None => 1,
            };
            match input.split_off(..missing.min(input.len())) {
                Some([]) | None => return Ok(None),
                Some(more) => self.partial.extend_from_slice(more),
            }
        }
    }

    /// `None` until `start` holds a whole header.
    fn outline(&self, start: &[u8]) -> Result<Option<Outline>, SocketError> {
        let mut cursor = Cursor::new(start);
        let parsed = FrameHeader::parse(&mut cursor).map_err(|error| self.explain(error))?;
        let Some((header, length)) = parsed else {
            return Ok(None);
        };
        let (header_bytes, max_bytes) = (cursor.position() as usize, self.max_bytes);
        let frame_bytes = (usize::try_from(length).ok())
            .filter(|&length| length <= max_bytes.max(MAX_CONTROL_BYTES))
            .and_then(|length| length.checked_add(header_bytes))
            .ok_or(SocketError::TooLarge { max_bytes })?;
        Ok(Some(Outline {
            header,
            header_bytes,
            frame_bytes,
        }))
    }

    fn feed(&mut self, (outline, bytes): Frame<'_>) -> Result<Option<Message>, SocketError> {
        if let OpCode::Data(_) = outline.header.opcode {
            self.in_fragments = !outline.header.is_final;
        }
        let context = self.context.get_or_insert_with(|| {
            let step = match self.in_fragments {
                true => STEP_BYTES,
                false => STEP_BYTES.min(bytes.len()),
            };
            let config = WebSocketConfig::default()
                .read_buffer_size(step)
                .max_message_size(Some(self.max_bytes))
                .max_frame_size(None);
            Box::new(WebSocketContext::new(Role::Server, Some(config)))
        });
        // With the header alone it reserves just the payload's length, and has nothing to move.
        let (header, payload) = bytes.split_at(outline.header_bytes);
        let read = context.read(&mut Feed(header.chain(payload)));
        self.context.take_if(|_| !self.in_fragments);
        match read {
            Ok(message) => Ok(Some(message)),
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(self.explain(error)),
        }
    }

    fn explain(&self, error: Error) -> SocketError {
        match error {
            Error::Capacity(_) => SocketError::TooLarge {
                max_bytes: self.max_bytes,
            },
            Error::Utf8(_) => SocketError::NotUtf8,
            error => SocketError::Protocol(error.to_string()),
        }
    }
}

/// The stream that the context sees: one frame, and then nothing for now.
struct Feed<'a>(Chain<&'a [u8], &'a [u8]>);

impl Read for Feed<'_> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buf)? {
            0 => Err(ErrorKind::WouldBlock.into()),
            length => Ok(length),
        }
    }
}

/// The socket answers pings and closes itself, so the context's answers go nowhere.
impl Write for Feed<'_> {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        Ok(buf.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
