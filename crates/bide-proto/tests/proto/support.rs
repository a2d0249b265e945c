//! What the tests share.

use std::iter;
use std::time::UNIX_EPOCH;

use bide_proto::{
    Connection, Date, Event, FieldBuf, Framing, Limits, Millis, Refusal, ResponseHead,
};
use http::StatusCode;

use crate::transcript::{Request, Transcript, play};

pub(crate) const GET: &str = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
pub(crate) const CHUNKED: &str = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";

/// A request with `Host` and these header lines.
pub(crate) fn post(lines: &str) -> String {
    format!("POST / HTTP/1.1\r\nHost: a\r\n{lines}\r\n\r\n")
}

/// A request with this method and target, and a `Host`.
pub(crate) fn asking(method_and_target: &str) -> String {
    format!("{method_and_target} HTTP/1.1\r\nHost: a\r\n\r\n")
}

/// Plays `input` whole, byte by byte and cut in two, and checks that the split makes no difference.
#[track_caller]
pub(crate) fn every_way(input: impl AsRef<[u8]>, limits: &Limits) -> Transcript {
    let input = input.as_ref();
    let whole = play(input, [], limits);
    assert_eq!(play(input, iter::repeat(1), limits), whole, "byte by byte");
    for cut in (1..input.len()).step_by(input.len() / 100 * 8 + 1) {
        assert_eq!(play(input, [cut], limits), whole, "cut at {cut}");
    }
    whole
}

/// The one whole request that `input` is.
#[track_caller]
pub(crate) fn served(input: impl AsRef<[u8]>) -> Request {
    let input = input.as_ref();
    let seen = every_way(input, &Limits::default());
    assert_eq!(seen.refusal, None, "{}", input.escape_ascii());
    let [request] = seen.requests.try_into().expect("one request");
    assert_eq!(request.end, Some(input.len()));
    request
}

#[track_caller]
pub(crate) fn assert_refused(input: impl AsRef<[u8]>, refusal: Refusal) {
    let input = input.as_ref();
    let seen = every_way(input, &Limits::default());
    assert_eq!(seen.refusal, Some(refusal), "{}", input.escape_ascii());
}

/// A connection with the things that its driver would own.
pub(crate) struct Driver {
    pub(crate) connection: Connection,
    pub(crate) limits: Limits,
    pub(crate) now: Millis,
    pub(crate) fields: FieldBuf,
    pub(crate) out: Vec<u8>,
    unconsumed: Vec<u8>,
}

impl Driver {
    pub(crate) fn new() -> Self {
        Self {
            connection: Connection::new(0),
            limits: Limits::default(),
            now: 0,
            fields: FieldBuf::default(),
            out: Vec::new(),
            unconsumed: Vec::new(),
        }
    }

    #[track_caller]
    pub(crate) fn after(input: &str) -> Self {
        let mut driver = Self::new();
        driver.feed(input).unwrap();
        driver
    }

    /// Receives all that can be received.
    pub(crate) fn feed(&mut self, input: &str) -> Result<(), Refusal> {
        self.unconsumed.extend(input.as_bytes());
        loop {
            let (len, event) = self
                .connection
                .receive(&self.unconsumed, self.now, &self.limits)?;
            let done = matches!(event, Event::NeedMore | Event::Paused);
            self.unconsumed.drain(..len);
            if done {
                return Ok(());
            }
        }
    }

    pub(crate) fn is_paused(&mut self) -> bool {
        let received = self
            .connection
            .receive(GET.as_bytes(), self.now, &self.limits);
        matches!(received, Ok((0, Event::Paused)))
    }

    pub(crate) fn send_head_with(
        &mut self,
        status: u16,
        edit: impl FnOnce(&mut ResponseHead<'_>),
    ) -> Framing {
        let mut head = ResponseHead::new(StatusCode::from_u16(status).unwrap(), &self.fields);
        edit(&mut head);
        self.connection
            .send_head(head, &Date::new(UNIX_EPOCH), &mut self.out)
    }

    pub(crate) fn send_head(&mut self, status: u16, length: Option<u64>) -> Framing {
        self.send_head_with(status, |head| head.length = length)
    }

    #[track_caller]
    pub(crate) fn send_piece(&mut self, piece: &str) {
        self.connection
            .begin_piece(piece.len() as u64, &mut self.out)
            .unwrap();
        self.out.extend(piece.as_bytes());
        self.connection.end_piece(&mut self.out);
    }

    #[track_caller]
    pub(crate) fn end(&mut self) {
        self.connection
            .end_response(self.now, &mut self.out)
            .unwrap();
    }

    pub(crate) fn send_whole(&mut self, status: u16, body: &str) -> usize {
        let head = ResponseHead::new(StatusCode::from_u16(status).unwrap(), &self.fields);
        let date = Date::new(UNIX_EPOCH);
        self.connection
            .send_whole(head, body.as_bytes(), &date, self.now, &mut self.out)
    }

    /// Takes the output, with `|` for each line end and no `Date` line.
    pub(crate) fn sent(&mut self) -> String {
        let text = String::from_utf8(std::mem::take(&mut self.out)).unwrap();
        text.replace("Date: Thu, 01 Jan 1970 00:00:00 GMT\r\n", "")
            .replace("\r\n", "|")
    }
}
