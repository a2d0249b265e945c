//! Responses as a test reads them.

use std::fmt;

use http::StatusCode;
use httparse::Status;

const MAX_HEADERS: usize = 256;

/// A response as it came over the wire, with any chunking undone.
#[derive(Clone)]
pub struct Reply {
    status: StatusCode,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    complete: bool,
}

impl Reply {
    /// The status.
    #[must_use]
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// The first header called `name`, in any letter case.
    #[must_use]
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers()
            .find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
    }

    /// All the headers, in order.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The body.
    #[must_use]
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body as text.
    ///
    /// # Panics
    ///
    /// If it is not UTF-8.
    #[must_use]
    #[track_caller]
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).expect("the body is UTF-8")
    }

    /// Whether the body has come to its proper end.
    #[must_use]
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Reads the reply at the start of `bytes`, if its head is whole, and says how many bytes it
    /// took. This lets tests over real sockets read replies as those on the test host do.
    ///
    /// `to_head` says that it answers HEAD, and `ended` that the server has closed in good order.
    ///
    /// # Panics
    ///
    /// If the bytes are not an HTTP response.
    #[must_use]
    pub fn parse(bytes: &[u8], to_head: bool, ended: bool) -> Option<(Self, usize)> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Response::new(&mut headers);
        let Status::Complete(start) = head.parse(bytes).expect("the head is well formed") else {
            return None;
        };
        let owned = |header: &httparse::Header<'_>| {
            (
                header.name.to_owned(),
                String::from_utf8_lossy(header.value).into_owned(),
            )
        };
        let mut reply = Self {
            status: StatusCode::from_u16(head.code?).expect("the status has three digits"),
            headers: head.headers.iter().map(owned).collect(),
            body: Vec::new(),
            complete: true,
        };
        let rest = &bytes[start..];
        let length = if to_head || matches!(reply.status.as_u16(), 100..200 | 204 | 304) {
            0
        } else if reply.header("transfer-encoding").is_some() {
            reply.read_chunks(rest)
        } else {
            let declared = reply
                .header("content-length")
                .map(|length| length.parse().expect("a number"));
            reply.complete = declared.map_or(ended, |declared| declared <= rest.len());
            reply.body = rest[..declared.unwrap_or(usize::MAX).min(rest.len())].to_vec();
            reply.body.len()
        };
        Some((reply, start + length))
    }

    fn read_chunks(&mut self, bytes: &[u8]) -> usize {
        let mut at = 0;
        self.complete = false;
        while !self.complete
            && let Status::Complete((line, size)) =
                httparse::parse_chunk_size(&bytes[at..]).expect("the chunk's size is well formed")
        {
            let rest = &bytes[at + line..];
            let (data, after) = rest.split_at(rest.len().min(size as usize));
            self.body.extend_from_slice(data);
            let Some(line_end) = after.get(..2) else {
                break;
            };
            assert_eq!(line_end, b"\r\n", "a chunk ends with CRLF");
            at += line + data.len() + 2;
            self.complete = size == 0;
        }
        at
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("status", &self.status)
            .field("headers", &self.headers)
            .field(
                "body",
                &String::from_utf8_lossy(&self.body[..self.body.len().min(500)]),
            )
            .field("complete", &self.complete)
            .finish()
    }
}
