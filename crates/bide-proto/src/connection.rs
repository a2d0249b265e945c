//! The state machine. Every transition is in this file.
//!
//! # Theory of operation
//!
//! A connection handles one request at a time, and is in one [`Phase`] of it:
//!
//! ```text
//!  ┌─> Idle ─> Head ─┬─> SizedBody ───────────────┬─> Answering ─┬─> Sending ─┬─> Closing
//!  │                 ├─> ChunkedBody ─> Trailers ─┤              └─> Tunnel ──│──────┤
//!  │                 └────────────────────────────┘                           │      v
//!  └──────────────────────────────────────────────────────────────────────────┘  Lingering
//! ```
//!
//! Nothing is read from `Answering` on, which is what keeps pipelined responses in order. There are
//! two short cuts. A refusal, or a response that begins before its request has ended, goes straight
//! to `Answering`; where the next request starts is then unknown, so keep-alive is given up. And
//! [`Connection::close`] goes to `Closing` from anywhere.
//!
//! Two clocks run. The read clock means what the phase says: idle time, a head's, a body's, or
//! lingering. The write clock is apart from the phase, because a response can sit in the driver's
//! buffer long after it has ended here.

use http::StatusCode;

use crate::chunked::{self, Decoded, Decoder};
use crate::clock::Clock;
use crate::head::Flags;
use crate::response::{CONTINUE, Plan};
use crate::scan::Scanner;
use crate::{Date, Event, Fields, Framing, Head, LengthMismatch, Limits, Millis};
use crate::{Refusal, ResponseHead, Timeout, parse};

/// Some clients end a body with a stray CR LF (RFC 9112, section 2.2). None sends many.
const MAX_BLANK_LINES: u8 = 8;

/// The server's side of one HTTP/1.x connection: 48 bytes, and nothing on the heap.
///
/// The driver calls [`receive`](Self::receive) for a request, answers it with
/// [`send_whole`](Self::send_whole) or with [`send_head`](Self::send_head), pieces and
/// [`end_response`](Self::end_response), reports each flush to [`wrote`](Self::wrote), and calls
/// [`expire`](Self::expire) at the [`deadline`](Self::deadline).
#[derive(Clone, Debug)]
pub struct Connection {
    phase: Phase,
    /// Of the request in hand; empty if there is none.
    request: Flags,
    read_clock: Clock,
    /// Runs exactly while output is blocked.
    write_clock: Clock,
}

const _: () = assert!(size_of::<Connection>() <= 48);

#[derive(Clone, Copy, Debug)]
enum Phase {
    Idle { used: bool, blank_lines: u8 },
    Head(Scanner),
    SizedBody { unread: u64 },
    ChunkedBody(Decoder),
    Trailers(Scanner),
    Answering,
    Sending(Outgoing),
    Tunnel,
    Closing,
    Lingering,
}

#[derive(Clone, Copy, Debug)]
enum Outgoing {
    Nothing,
    Sized { unsent: u64 },
    Chunked { in_chunk: bool },
    UntilClose,
}

type Received<'b> = Result<(usize, Event<'b>), Refusal>;

/// Receiving.
impl Connection {
    /// A connection that was accepted at `now`. The first head's timeout runs from then, so that it
    /// covers a TLS handshake too.
    #[must_use]
    pub fn new(now: Millis) -> Self {
        Self {
            phase: Phase::Idle {
                used: false,
                blank_lines: 0,
            },
            request: Flags::default(),
            read_clock: Clock::started(now),
            write_clock: Clock::PAUSED,
        }
    }

    /// Finds the next event in `input`, and says how many bytes it consumed.
    ///
    /// The caller keeps the rest and offers it again unchanged, with any new bytes behind it. Bytes
    /// may be consumed with `NeedMore`, and `End` may need none, so call until `NeedMore` or `Paused`.
    ///
    /// # Errors
    ///
    /// After a refusal nothing more is read, and the next response closes the connection.
    #[inline]
    pub fn receive<'b>(
        &mut self,
        input: &'b [u8],
        now: Millis,
        limits: &Limits,
    ) -> Result<(usize, Event<'b>), Refusal> {
        match self.phase {
            Phase::Idle { .. } if input.is_empty() => Ok((0, Event::NeedMore)),
            Phase::Idle { .. } => self.receive_request(input, now, limits),
            _ => self.receive_in_steps(input, now, limits),
        }
    }

    /// Whether the connection is between requests, with no byte of the next one seen.
    #[inline]
    #[must_use]
    pub fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::Idle { .. })
    }

    /// Whether a body's `End` is still to come. Once a response begins, no more of it is read.
    #[inline]
    #[must_use]
    pub fn is_receiving_body(&self) -> bool {
        use Phase::{ChunkedBody, SizedBody, Trailers};
        matches!(self.phase, SizedBody { .. } | ChunkedBody(_) | Trailers(_))
    }

    /// Never inlined: the parser's 3 KB of slots must stay out of the frames of callers that park.
    #[inline(never)]
    fn receive_request<'b>(
        &mut self,
        input: &'b [u8],
        now: Millis,
        limits: &Limits,
    ) -> Received<'b> {
        match parse::head_at_once(input, limits) {
            Some(head) => Ok(self.accept(head)),
            None => self.receive_in_steps(input, now, limits),
        }
    }

    fn receive_in_steps<'b>(
        &mut self,
        input: &'b [u8],
        now: Millis,
        limits: &Limits,
    ) -> Received<'b> {
        let received = self.advance(input, now, limits);
        if received.is_err() {
            self.abandon_request();
        }
        received
    }

    fn advance<'b>(&mut self, input: &'b [u8], now: Millis, limits: &Limits) -> Received<'b> {
        let mut rest = input;
        let event = loop {
            match &mut self.phase {
                Phase::Idle { used, blank_lines } => match rest {
                    [] | [b'\r'] => break Event::NeedMore,
                    [b'\r', b'\n', ..] if *blank_lines == MAX_BLANK_LINES => {
                        return Err(Refusal::TooManyBlankLines);
                    }
                    [b'\r', b'\n', after @ ..] => (rest, *blank_lines) = (after, *blank_lines + 1),
                    [b'\r', ..] => return Err(Refusal::BareCarriageReturn),
                    _ => {
                        if *used {
                            self.read_clock = Clock::started(now);
                        }
                        self.phase = Phase::Head(Scanner::HEAD);
                    }
                },
                Phase::Head(scanner) => {
                    // The answer to a HEAD has no body even if it is a refusal.
                    let is_head = limits.head_window(rest).starts_with(b"HEAD ");
                    self.request.set(Flags::HEAD, is_head);
                    let Some(bytes) = scanner.scan(rest, limits)? else {
                        break Event::NeedMore;
                    };
                    let (len, event) = self.accept(parse::scanned_head(bytes, limits)?);
                    rest = &rest[len..];
                    break event;
                }
                Phase::SizedBody { unread: 0 } => {
                    self.phase = Phase::Answering;
                    break Event::End(Fields::default());
                }
                Phase::SizedBody { .. } | Phase::Tunnel if rest.is_empty() => {
                    break Event::NeedMore;
                }
                Phase::SizedBody { unread } => {
                    break Event::Data(chunked::take_up_to(&mut rest, unread));
                }
                Phase::ChunkedBody(decoder) => {
                    let (len, decoded) = decoder.decode(rest, limits)?;
                    rest = &rest[len..];
                    match decoded {
                        Decoded::NeedMore => break Event::NeedMore,
                        Decoded::Data(data) => break Event::Data(data),
                        Decoded::Last => self.phase = Phase::Trailers(Scanner::TRAILERS),
                    }
                }
                Phase::Trailers(scanner) => {
                    let Some(bytes) = scanner.scan(rest, limits).map_err(in_trailers)? else {
                        break Event::NeedMore;
                    };
                    rest = &rest[bytes.len()..];
                    self.phase = Phase::Answering;
                    break Event::End(parse::scanned_trailers(bytes)?);
                }
                Phase::Tunnel => break Event::Data(std::mem::take(&mut rest)),
                Phase::Answering | Phase::Sending(_) | Phase::Closing | Phase::Lingering => {
                    break Event::Paused;
                }
            }
        };
        let consumed = input.len() - rest.len();
        if self.is_receiving_body() {
            self.read_clock.earn(consumed, now, limits);
        }
        Ok((consumed, event))
    }

    #[inline]
    fn accept<'b>(&mut self, head: Head<'b>) -> (usize, Event<'b>) {
        self.request = head.summary.flags;
        self.read_clock = Clock::PAUSED;
        self.phase = match head.body_length() {
            Some(0) => Phase::Answering,
            Some(unread) => Phase::SizedBody { unread },
            None => Phase::ChunkedBody(Decoder::default()),
        };
        (head.wire_len(), Event::Head(head))
    }

    /// Stops reading at a place that is not the end of a request.
    #[cold]
    fn abandon_request(&mut self) {
        self.phase = Phase::Answering;
        for flag in [Flags::KEEP_ALIVE, Flags::CONTINUE, Flags::UPGRADE] {
            self.request.set(flag, false);
        }
    }

    #[inline]
    fn has_whole_request(&self) -> bool {
        matches!(
            self.phase,
            Phase::Answering | Phase::SizedBody { unread: 0 }
        )
    }
}

/// Sending.
impl Connection {
    /// Writes `100 Continue`, if the client is waiting for it and no response has begun.
    #[inline]
    pub fn send_continue(&mut self, out: &mut Vec<u8>) {
        if self.request.has(Flags::CONTINUE) && self.may_respond() {
            self.request.set(Flags::CONTINUE, false);
            out.extend_from_slice(CONTINUE);
        }
    }

    /// Whether a response with this status may take the connection over: a 101 to an HTTP/1.1
    /// request that asked for an upgrade, or a 2xx to CONNECT, once the request has ended.
    #[inline]
    #[must_use]
    pub fn can_tunnel(&self, status: StatusCode) -> bool {
        let asked = match status {
            StatusCode::SWITCHING_PROTOCOLS => self.request.has(Flags::UPGRADE),
            _ => status.is_success() && self.request.has(Flags::CONNECT),
        };
        asked && self.has_whole_request()
    }

    /// Writes a whole response whose body is at hand, and says how many bytes of that body it
    /// wrote: none for HEAD, or for a status that has no body. `head.length` is ignored.
    #[inline]
    pub fn send_whole(
        &mut self,
        head: ResponseHead<'_>,
        body: &[u8],
        date: &Date,
        now: Millis,
        out: &mut Vec<u8>,
    ) -> usize {
        let length = Some(body.len() as u64);
        let Some(plan) = self.begin_response(&ResponseHead { length, ..head }, date, out) else {
            return 0;
        };
        self.finish_exchange(now);
        if plan.framing == Framing::NoBody {
            return 0;
        }
        out.extend_from_slice(body);
        body.len()
    }

    /// Writes a response's status line and headers, with `Date`, framing and `Connection`.
    ///
    /// It needs no request in hand. The connection will close unless the request has ended, and
    /// also after a final 1xx or any answer to CONNECT. If it is closing already, or a response
    /// is under way, this writes nothing and leaves it closing.
    pub fn send_head(&mut self, head: ResponseHead<'_>, date: &Date, out: &mut Vec<u8>) -> Framing {
        let Some(plan) = self.begin_response(&head, date, out) else {
            return Framing::NoBody;
        };
        let unsent = plan.length.unwrap_or(0);
        self.phase = match plan.framing {
            Framing::NoBody => Phase::Sending(Outgoing::Nothing),
            Framing::Sized => Phase::Sending(Outgoing::Sized { unsent }),
            Framing::Chunked => Phase::Sending(Outgoing::Chunked { in_chunk: false }),
            Framing::UntilClose => Phase::Sending(Outgoing::UntilClose),
            Framing::Tunnel => Phase::Tunnel,
        };
        plan.framing
    }

    /// Announces `len` bytes of the body, which the caller then queues itself before it calls
    /// [`end_piece`](Self::end_piece). An empty piece is ignored.
    ///
    /// # Errors
    ///
    /// If the response has no room for that many bytes. Do not send them: the connection is closing.
    #[inline]
    pub fn begin_piece(&mut self, len: u64, out: &mut Vec<u8>) -> Result<(), LengthMismatch> {
        match &mut self.phase {
            _ if len == 0 => {}
            Phase::Sending(Outgoing::Sized { unsent }) if len <= *unsent => *unsent -= len,
            Phase::Sending(Outgoing::Chunked { in_chunk }) if !*in_chunk => {
                *in_chunk = true;
                chunked::write_size(len, out);
            }
            Phase::Sending(Outgoing::UntilClose) | Phase::Tunnel => {}
            _ => return self.mismatch(),
        }
        Ok(())
    }

    /// Writes whatever follows a piece's bytes.
    #[inline]
    pub fn end_piece(&mut self, out: &mut Vec<u8>) {
        if let Phase::Sending(Outgoing::Chunked {
            in_chunk: in_chunk @ true,
        }) = &mut self.phase
        {
            *in_chunk = false;
            out.extend_from_slice(b"\r\n");
        }
    }

    /// The bytes that a [`Framing::Sized`] body still owes.
    #[inline]
    #[must_use]
    pub fn unsent(&self) -> Option<u64> {
        match self.phase {
            Phase::Sending(Outgoing::Sized { unsent }) => Some(unsent),
            _ => None,
        }
    }

    /// Ends the response that [`send_head`](Self::send_head) began, with the last chunk if it is
    /// chunked. The connection is then idle or closing.
    ///
    /// # Errors
    ///
    /// If the body is short of its length. The connection is closing, so the client can tell.
    pub fn end_response(&mut self, now: Millis, out: &mut Vec<u8>) -> Result<(), LengthMismatch> {
        match self.phase {
            Phase::Sending(Outgoing::Sized { unsent: 1.. }) => return self.mismatch(),
            Phase::Sending(Outgoing::Chunked { .. }) => {
                self.end_piece(out);
                out.extend_from_slice(chunked::LAST_CHUNK);
            }
            Phase::Sending(_) | Phase::Tunnel => {}
            _ => return Ok(()),
        }
        self.finish_exchange(now);
        Ok(())
    }

    /// Gives up, from any state: nothing more is read or framed, not even a last chunk.
    #[inline]
    pub fn close(&mut self) {
        if !self.is_closing() {
            self.phase = Phase::Closing;
        }
    }

    /// Whether no response is under way and none will follow: flush, then [`linger`](Self::linger).
    #[inline]
    #[must_use]
    pub fn is_closing(&self) -> bool {
        matches!(self.phase, Phase::Closing | Phase::Lingering)
    }

    #[inline]
    fn may_respond(&self) -> bool {
        !self.is_closing() && !matches!(self.phase, Phase::Sending(_) | Phase::Tunnel)
    }

    #[inline(always)]
    fn begin_response(
        &mut self,
        head: &ResponseHead<'_>,
        date: &Date,
        out: &mut Vec<u8>,
    ) -> Option<Plan> {
        if !self.has_whole_request() {
            if !self.may_respond() {
                self.close();
                return None;
            }
            self.abandon_request();
        }
        let plan = if head.tunnel && self.can_tunnel(head.status) {
            // A 100 that was expected must come before a 101 (RFC 9110, section 7.8).
            self.send_continue(out);
            Plan::TUNNEL
        } else {
            Plan::new(head, self.request)
        };
        plan.write_head(head, self.request, date, out);
        self.request.set(Flags::KEEP_ALIVE, plan.keep_alive);
        Some(plan)
    }

    #[inline]
    fn finish_exchange(&mut self, now: Millis) {
        self.phase = match self.request.has(Flags::KEEP_ALIVE) {
            true => Phase::Idle {
                used: true,
                blank_lines: 0,
            },
            false => Phase::Closing,
        };
        self.request = Flags::default();
        self.read_clock = Clock::started(now);
    }

    #[cold]
    fn mismatch(&mut self) -> Result<(), LengthMismatch> {
        self.close();
        Err(LengthMismatch)
    }
}

/// Time.
impl Connection {
    /// Says whether the server is waiting for more of the body. The client is timed only then.
    #[inline]
    pub fn want_body(&mut self, wanted: bool, now: Millis, _limits: &Limits) {
        if self.is_receiving_body() {
            self.read_clock.run(wanted, now);
        }
    }

    /// Reports a flush: the bytes that the socket took, and whether it left some.
    ///
    /// While output is blocked the client is timed on reading it. A slow download is not idleness,
    /// so the idle and head timeouts start afresh when the block clears.
    #[inline]
    pub fn wrote(&mut self, bytes: usize, blocked: bool, now: Millis, limits: &Limits) {
        let cleared = self.write_clock.is_running() && !blocked;
        if cleared && matches!(self.phase, Phase::Idle { used: true, .. } | Phase::Head(_)) {
            self.read_clock = Clock::started(now);
        }
        self.write_clock.earn(bytes, now, limits);
        self.write_clock.run(blocked, now);
    }

    /// Reports that blocked output is waiting for the server itself, so that the time until `now`
    /// is not held against the client.
    pub fn excuse_client(&mut self, now: Millis) {
        self.write_clock = Clock::started(now);
    }

    /// Reports that the sending side is shut. The caller discards input until the client closes or
    /// [`Timeout::Linger`] passes.
    pub fn linger(&mut self, now: Millis) {
        if !matches!(self.phase, Phase::Lingering) {
            self.phase = Phase::Lingering;
            self.read_clock = Clock::started(now);
            self.write_clock = Clock::PAUSED;
        }
    }

    /// When to call [`expire`](Self::expire), if nothing else happens first.
    #[inline]
    #[must_use]
    pub fn deadline(&self, limits: &Limits) -> Option<Millis> {
        self.next_timeout(limits).map(|(deadline, _)| deadline)
    }

    /// Acts on the deadline, if it has passed. A [`Timeout::Refused`] is like a refusal from
    /// [`receive`](Self::receive); any other leaves the connection closing, with no deadline.
    pub fn expire(&mut self, now: Millis, limits: &Limits) -> Option<Timeout> {
        let (_, timeout) = self.next_timeout(limits).filter(|&(due, _)| due <= now)?;
        match timeout {
            Timeout::Refused(_) => self.abandon_request(),
            Timeout::Idle | Timeout::Write | Timeout::Linger => {
                self.phase = Phase::Closing;
                self.write_clock = Clock::PAUSED;
            }
        }
        Some(timeout)
    }

    #[inline]
    fn next_timeout(&self, limits: &Limits) -> Option<(Millis, Timeout)> {
        let write = self.write_clock.deadline(limits.stall_timeout);
        let write = write.map(|due| (due, Timeout::Write));
        let (allowed, timeout) = match self.phase {
            // A connection that has sent no response is blocked only on a handshake.
            Phase::Idle { used: false, .. } => (limits.head_timeout, Timeout::Idle),
            Phase::Idle { .. } | Phase::Head(_) if write.is_some() => return write,
            Phase::Idle { .. } => (limits.idle_timeout, Timeout::Idle),
            Phase::Head(_) => (limits.head_timeout, Timeout::Refused(Refusal::HeadTimeout)),
            Phase::SizedBody { unread: 1.. } | Phase::ChunkedBody(_) | Phase::Trailers(_) => {
                (limits.stall_timeout, Timeout::Refused(Refusal::BodyStalled))
            }
            Phase::Lingering => (limits.linger_timeout, Timeout::Linger),
            _ => return write,
        };
        let read = self.read_clock.deadline(allowed).map(|due| (due, timeout));
        match (read, write) {
            (Some(read), Some(write)) if read.0 < write.0 => Some(read),
            _ => write.or(read),
        }
    }
}

/// Names the limits that trailers share with heads for the place where they were passed.
fn in_trailers(refusal: Refusal) -> Refusal {
    match refusal {
        Refusal::HeadTooLarge => Refusal::TrailersTooLarge,
        Refusal::TooManyHeaders => Refusal::TooManyTrailers,
        other => other,
    }
}
