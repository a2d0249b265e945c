//! An open WebSocket: receiving, sending, keeping alive and closing.

use std::fmt;
use std::io::{BufRead, Cursor};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tungstenite::Message as Decoded;
use tungstenite::protocol::CloseFrame;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

use super::decoder::{Decoder, MAX_CONTROL_BYTES};
use super::{Arrival, Message, SocketError};
use crate::streaming::{Records, ready_within, wait_error};
use crate::{
    Drain, Error, Ready, Upgraded, WaitError, defer_close, is_draining, now, with_deadline,
    yield_now,
};

/// How long a client gets to answer the server's close frame with its own.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_UNMASKED_HEADER_BYTES: usize = 10;

/// A connection after its handshake.
///
/// Pings, pongs, the client's close and a drain are dealt with inside [`recv`](Self::recv) and
/// [`recv_or`](Self::recv_or), so those are the places to wait, even with nothing to receive.
///
/// They tell of the connection's end after the messages that came before it. Any other wait is told
/// at once, unless it is inside [`defer_close`].
pub struct WebSocket {
    records: Records<Upgraded>,
    decoder: Decoder,
    protocol: Option<String>,
    ping_interval: Duration,
    /// When the client was last heard from, or pinged.
    quiet_since: Instant,
    pinged: bool,
    /// The handler receives, and will learn of a drain that way.
    receives: bool,
    /// A pong that is due. It is kept here so that a deadline does not lose it.
    pong: Option<Bytes>,
    /// Nothing more may be sent.
    closed: bool,
    clients_close: Option<CloseFrame>,
}

impl WebSocket {
    pub(super) fn new(
        stream: Upgraded,
        protocol: Option<String>,
        max_message_bytes: usize,
        ping_interval: Duration,
    ) -> Self {
        Self {
            records: Records::new(stream),
            decoder: Decoder::new(max_message_bytes),
            protocol,
            ping_interval,
            quiet_since: now(),
            pinged: false,
            receives: false,
            pong: None,
            closed: false,
            clients_close: None,
        }
    }

    /// Waits for the next message. `None` says that the socket was closed in good order, or that
    /// the server is draining and the handler should return.
    ///
    /// # Errors
    ///
    /// If the client vanishes or breaks a rule, which closes the socket, or a wait ends early. What
    /// has come of a message before a deadline is kept for the next call.
    pub fn recv(&mut self) -> Result<Option<Message>, SocketError> {
        Ok(self.recv_or(&[])?.map(|arrival| match arrival {
            Arrival::Message(message) => message,
            Arrival::Ready(_) => unreachable!("there are no other sources"),
        }))
    }

    /// [`recv`](Self::recv), which also ends when one of `sources` is ready. Neither the client nor
    /// a source can starve the other, and half a message holds nothing up.
    ///
    /// ```
    /// use bide_http::sync::Topic;
    /// use bide_http::websocket::{Arrival, Message, WebSocket};
    ///
    /// fn chat(socket: &mut WebSocket, room: &Topic<Message>) -> Result<(), bide_http::Error> {
    ///     let news = room.subscribe();
    ///     while let Some(arrival) = socket.recv_or(&[&news])? {
    ///         match arrival {
    ///             Arrival::Message(message) => _ = room.publish(message),
    ///             Arrival::Ready(_) => {
    ///                 if let Some(message) = news.try_recv()? {
    ///                     socket.send(&message)?;
    ///                 }
    ///             }
    ///         }
    ///     }
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// As for `recv`.
    pub fn recv_or(&mut self, sources: &[&dyn Ready]) -> Result<Option<Arrival>, SocketError> {
        self.receives = true;
        while !self.closed {
            self.catch_up()?;
            if let Some(index) = self.wait(sources)? {
                return Ok(Some(Arrival::Ready(index)));
            }
            if is_draining() {
                // A drain ends the wait at once, before the loop has looked for more input.
                defer_close(yield_now)?;
            }
            // Input comes first: what was sent before a drain is delivered, and a late pong counts.
            if self.records.stream.is_ready() {
                if let Some(message) = self.take_input()? {
                    return Ok(Some(Arrival::Message(message)));
                }
            } else if is_draining() {
                break;
            } else if self.patience().is_zero() {
                self.probe()?;
            }
        }
        Ok(None)
    }

    /// Sends a message, and waits only while the client is behind.
    ///
    /// # Errors
    ///
    /// If the socket has closed, or a wait ends before the message has begun; none of it is sent
    /// then. One that a deadline cuts short counts as sent, and the next call finishes it. A handler
    /// that never receives is told of a drain here.
    pub fn send(&mut self, message: &Message) -> Result<(), SocketError> {
        match message {
            Message::Text(text) => self.send_text(text),
            Message::Binary(bytes) => self.send_binary(bytes),
        }
    }

    /// Sends a text message.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send).
    pub fn send_text(&mut self, text: &str) -> Result<(), SocketError> {
        self.send_data(Data::Text, text.as_bytes())
    }

    /// Sends a binary message.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send).
    pub fn send_binary(&mut self, bytes: &[u8]) -> Result<(), SocketError> {
        self.send_data(Data::Binary, bytes)
    }

    /// Closes with a code of the handler's choice, unless the socket has closed already. `reason`
    /// is cut to the 123 bytes that fit. Messages still on their way from the client are dropped.
    ///
    /// # Errors
    ///
    /// If RFC 6455 does not let `code` be sent, or the close frame could not be.
    pub fn close(&mut self, code: u16, reason: &str) -> Result<(), SocketError> {
        if !CloseCode::from(code).is_allowed() {
            return Err(SocketError::BadCloseCode(code));
        }
        if !self.closed {
            self.send_close(code.into(), reason)?;
            // The server has said all that it had to, however the client takes it.
            let _ = with_deadline(CLOSE_TIMEOUT, || self.await_close());
        }
        Ok(())
    }

    /// The subprotocol that the handshake [agreed on](super::Acceptor::protocols), if any.
    #[must_use]
    pub fn protocol(&self) -> Option<&str> {
        self.protocol.as_deref()
    }

    /// The code and reason in the client's close frame, if it has sent one that has them.
    #[must_use]
    pub fn client_close(&self) -> Option<(u16, &str)> {
        let frame = self.clients_close.as_ref()?;
        Some((frame.code.into(), &frame.reason))
    }

    /// Runs the handler, and closes in the way that its end calls for.
    pub(super) fn serve(
        mut self,
        handler: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let end = catch_unwind(AssertUnwindSafe(|| handler(&mut self)));
        let code = match &end {
            Ok(Ok(())) if is_draining() => CloseCode::Away,
            Ok(Ok(())) => CloseCode::Normal,
            Ok(Err(error)) if wait_error(error) == Some(WaitError::Drained) => CloseCode::Away,
            _ => CloseCode::Error,
        };
        // If this fails there is no close frame, which the client takes as a failure too.
        let _ = self.close(code.into(), "");
        let _ = self.records.catch_up();
        match end.unwrap_or_else(|panic| resume_unwind(panic)) {
            Err(error) if error.find().is_some_and(SocketError::is_clients_doing) => {
                Err(WaitError::ClientClosed.into())
            }
            end => end,
        }
    }

    /// Waits for one of `sources`, or for `None` if the socket has business of its own.
    fn wait(&self, sources: &[&dyn Ready]) -> Result<Option<usize>, WaitError> {
        let own: [&dyn Ready; 2] = [&self.records.stream, &Drain];
        let all = [&own, sources].concat();
        // The client's FIN is found by reading, after the messages that came before it.
        let ready = defer_close(|| ready_within(self.patience(), &all))?;
        Ok(ready.and_then(|index| index.checked_sub(own.len())))
    }

    /// How much longer the client may be silent.
    fn patience(&self) -> Duration {
        self.ping_interval.saturating_sub(now() - self.quiet_since)
    }

    /// Acts on the input that is at hand, up to the end of one message or control frame.
    fn take_input(&mut self) -> Result<Option<Message>, SocketError> {
        let decoded = self.decode().inspect_err(|error| self.fail(error))?;
        (self.quiet_since, self.pinged) = (now(), false);
        match decoded {
            Some(Decoded::Text(text)) => return Ok(Some(Message::Text(text.as_str().to_owned()))),
            Some(Decoded::Binary(bytes)) => return Ok(Some(Message::Binary(bytes))),
            Some(Decoded::Ping(payload)) => self.pong = Some(payload),
            Some(Decoded::Close(frame)) => {
                // A client that has closed need not be there for the answer.
                let _ = match &frame {
                    Some(frame) => self.send_close(frame.code, &frame.reason),
                    None => self.write(OpCode::Control(Control::Close), &[]),
                };
                (self.closed, self.clients_close) = (true, frame);
            }
            Some(Decoded::Pong(_) | Decoded::Frame(_)) | None => {}
        }
        Ok(None)
    }

    fn decode(&mut self) -> Result<Option<Decoded>, SocketError> {
        let stream = &mut self.records.stream;
        let mut input = stream.fill_buf().map_err(SocketError::from_stream)?;
        let length = input.len();
        if length == 0 {
            return Err(WaitError::ClientClosed.into());
        }
        let decoded = self.decoder.decode(&mut input);
        let taken = length - input.len();
        stream.consume(taken);
        decoded
    }

    /// Closes at once if `error` leaves nothing to read: RFC 6455, section 7.1.7.
    fn fail(&mut self, error: &SocketError) {
        if let Some(code) = error.close_code() {
            let _ = self.send_close(code, &error.to_string());
            self.closed = true;
        }
        self.closed |= *error == SocketError::Wait(WaitError::ClientClosed);
    }

    /// Pings a client that has gone quiet, or gives up on one that has stayed so.
    fn probe(&mut self) -> Result<(), SocketError> {
        if self.pinged {
            self.closed = true;
            return Err(SocketError::Unresponsive);
        }
        self.write(OpCode::Control(Control::Ping), &[])?;
        (self.quiet_since, self.pinged) = (now(), true);
        Ok(())
    }

    fn await_close(&mut self) -> Result<(), SocketError> {
        self.records.catch_up().map_err(SocketError::from_stream)?;
        loop {
            if let Some(Decoded::Close(frame)) = self.decode()? {
                self.clients_close = frame;
                return Ok(());
            }
        }
    }

    /// Writes what the socket owes the client.
    fn catch_up(&mut self) -> Result<(), SocketError> {
        if let Some(payload) = self.pong.clone() {
            self.write(OpCode::Control(Control::Pong), &payload)?;
            self.pong = None;
        }
        self.records.catch_up().map_err(SocketError::from_stream)
    }

    fn send_data(&mut self, kind: Data, payload: &[u8]) -> Result<(), SocketError> {
        if !self.receives && is_draining() {
            return Err(WaitError::Drained.into());
        }
        self.write(OpCode::Data(kind), payload)
    }

    fn send_close(&mut self, code: CloseCode, reason: &str) -> Result<(), SocketError> {
        let code = u16::from(code).to_be_bytes();
        let reason = &reason[..reason.floor_char_boundary(MAX_CONTROL_BYTES - code.len())];
        let payload = [&code, reason.as_bytes()].concat();
        self.write(OpCode::Control(Control::Close), &payload)?;
        self.closed = true;
        Ok(())
    }

    /// There is no flush: the frame leaves when the coroutine next waits, along with any others.
    fn write(&mut self, opcode: OpCode, payload: &[u8]) -> Result<(), SocketError> {
        if self.closed {
            return Err(SocketError::Closed);
        }
        let header = FrameHeader {
            opcode,
            ..FrameHeader::default()
        };
        let mut head = Cursor::new([0; MAX_UNMASKED_HEADER_BYTES]);
        header
            .format(payload.len() as u64, &mut head)
            .expect("any unmasked header fits");
        let head = &head.get_ref()[..head.position() as usize];
        self.records
            .write(head, payload)
            .map_err(SocketError::from_stream)
    }
}

impl fmt::Debug for WebSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebSocket")
            .field("protocol", &self.protocol)
            .field("closed", &self.closed)
            .finish_non_exhaustive()
    }
}
