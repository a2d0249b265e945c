//! How a response is framed (RFC 9112, section 6), and the bytes of its head.

use std::fmt;

use http::StatusCode;

use crate::head::Flags;
use crate::{Date, FieldBuf};

/// What the server needs to know to begin a response.
#[derive(Clone, Copy, Debug)]
pub struct ResponseHead<'a> {
    /// The status.
    pub status: StatusCode,
    /// The headers, other than those that the server writes.
    pub fields: &'a FieldBuf,
    /// The body's length, if it is known.
    pub length: Option<u64>,
    /// Whether to close the connection after this response.
    pub close: bool,
    /// Whether the handler takes the connection over. Where
    /// [`can_tunnel`](crate::Connection::can_tunnel) is false, this closes it instead.
    pub tunnel: bool,
}

impl<'a> ResponseHead<'a> {
    /// The head of an ordinary response of unknown length.
    #[inline]
    #[must_use]
    pub fn new(status: StatusCode, fields: &'a FieldBuf) -> Self {
        Self {
            status,
            fields,
            length: None,
            close: false,
            tunnel: false,
        }
    }
}

/// How the client will find the end of a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// It ends with its head: send no pieces.
    NoBody,
    /// It has a `Content-Length`.
    Sized,
    /// Each piece is a chunk.
    Chunked,
    /// It ends when the connection closes, because the client may not know chunks.
    UntilClose,
    /// Bytes now pass both ways unchanged.
    Tunnel,
}

/// A response's body was longer or shorter than its head said. The connection closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LengthMismatch;

impl fmt::Display for LengthMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a response's body did not have its declared length: \
             produce exactly that many bytes, or declare no length",
        )
    }
}

impl std::error::Error for LengthMismatch {}

pub(crate) const CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";

/// The decisions about one response.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub(crate) framing: Framing,
    /// The `Content-Length` to send, which a response without a body may have too.
    pub(crate) length: Option<u64>,
    /// Whether another request may follow.
    pub(crate) keep_alive: bool,
}

impl Plan {
    pub(crate) const TUNNEL: Self = Self {
        framing: Framing::Tunnel,
        length: None,
        keep_alive: false,
    };

    /// The plan for a response that does not start a tunnel.
    #[inline]
    pub(crate) fn new(head: &ResponseHead<'_>, request: Flags) -> Self {
        let status = head.status.as_u16();
        let (framing, length) = match (status, head.length) {
            (..200 | 204 | 304, _) => (Framing::NoBody, None),
            (..300, _) if request.has(Flags::CONNECT) => (Framing::NoBody, None),
            (205, _) => (Framing::NoBody, Some(0)),
            (_, length) if request.has(Flags::HEAD) => (Framing::NoBody, length),
            (_, Some(length)) => (Framing::Sized, Some(length)),
            (_, None) if request.has(Flags::HTTP_11) => (Framing::Chunked, None),
            (_, None) => (Framing::UntilClose, None),
        };
        // After a 1xx the client waits for a response that will not come. After a CONNECT it may
        // have sent bytes meant for the tunnel, which must not be taken for a request.
        let out_of_step = status < 200 || head.tunnel || request.has(Flags::CONNECT);
        let must_close = head.close || out_of_step || framing == Framing::UntilClose;
        Self {
            framing,
            length,
            keep_alive: request.has(Flags::KEEP_ALIVE) && !must_close,
        }
    }

    #[inline(always)]
    pub(crate) fn write_head(
        &self,
        head: &ResponseHead<'_>,
        request: Flags,
        date: &Date,
        out: &mut Vec<u8>,
    ) {
        let fields = head.fields.as_fields();
        match head.status {
            StatusCode::OK => out.extend_from_slice(b"HTTP/1.1 200 OK\r\n"),
            // An HTTP/1.0 client must never see a 1xx (RFC 9110, section 15.2).
            status if status.is_informational() && !request.has(Flags::HTTP_11) => {
                return write_bare_failure(date, out);
            }
            status => write_status_line(status, out),
        }
        out.extend_from_slice(fields.lines);
        out.extend_from_slice(&date.line);

        if let Some(length) = self.length {
            out.extend_from_slice(b"Content-Length: ");
            out.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
            out.extend_from_slice(b"\r\n");
        } else if self.framing == Framing::Chunked {
            out.extend_from_slice(b"Transfer-Encoding: chunked\r\n");
        }

        // Whoever sends Upgrade must name it in Connection too (RFC 9110, section 7.8).
        let upgrade = head.status == StatusCode::SWITCHING_PROTOCOLS || fields.contains("upgrade");
        if upgrade || !self.keep_alive || !request.has(Flags::HTTP_11) {
            out.extend_from_slice(self.connection_line(request, upgrade).as_bytes());
        }
        out.extend_from_slice(b"\r\n");
    }

    fn connection_line(&self, request: Flags, upgrade: bool) -> &'static str {
        let close = !self.keep_alive && self.framing != Framing::Tunnel;
        let keep_alive = self.keep_alive && !request.has(Flags::HTTP_11);
        match upgrade {
            false if close => "Connection: close\r\n",
            false if keep_alive => "Connection: keep-alive\r\n",
            false => "",
            true if close => "Connection: upgrade, close\r\n",
            true if keep_alive => "Connection: upgrade, keep-alive\r\n",
            true => "Connection: upgrade\r\n",
        }
    }
}

fn write_status_line(status: StatusCode, out: &mut Vec<u8>) {
    out.extend_from_slice(b"HTTP/1.1 ");
    out.extend_from_slice(status.as_str().as_bytes());
    out.push(b' ');
    out.extend_from_slice(status.canonical_reason().unwrap_or_default().as_bytes());
    out.extend_from_slice(b"\r\n");
}

#[cold]
fn write_bare_failure(date: &Date, out: &mut Vec<u8>) {
    write_status_line(StatusCode::INTERNAL_SERVER_ERROR, out);
    out.extend_from_slice(&date.line);
    out.extend_from_slice(b"Content-Length: 0\r\nConnection: close\r\n\r\n");
}
