//! Just enough of an HTTP client. It is ordinary blocking code, on a stream that waits instead.

use std::io::{BufRead, BufReader, Read, Write};

use bide_http::net::{TcpStream, connect};
use bide_http::{Bytes, Error, Request, Response, StatusCode};
use httparse::Status;

const MAX_HEAD_BYTES: usize = 32 * 1024;
const PASSED_ON: [&str; 4] = [
    "cache-control",
    "content-encoding",
    "content-type",
    "location",
];

/// A response whose head has been read.
pub(crate) struct Upstream {
    stream: BufReader<TcpStream>,
    chunked: bool,
    /// What is left of the body, or of the current chunk.
    left: u64,
    /// What comes before the next chunk's size: the line end of the chunk before, if any.
    before_size: &'static [u8],
}

impl Upstream {
    /// Asks for what `req` asks for, and gives the response without its body.
    pub(crate) fn get(port: u16, req: &Request<'_>) -> Result<(Response, Self), Error> {
        let query = req.query_string().map(|query| format!("?{query}"));
        let target = req.path().to_owned() + &query.unwrap_or_default();
        let call =
            format!("GET {target} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\nconnection: close\r\n\r\n");
        let mut stream = BufReader::new(connect("127.0.0.1", port)?);
        stream.get_mut().write_all(call.as_bytes())?;
        Self::read_head(stream)
    }

    fn read_head(mut stream: BufReader<TcpStream>) -> Result<(Response, Self), Error> {
        let mut bytes = Vec::new();
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut head = httparse::Response::new(&mut headers);
        // An interim response, such as 103 Early Hints, is skipped.
        while bytes.is_empty() || bytes.starts_with(b"HTTP/1.1 1") {
            bytes.clear();
            while !bytes.ends_with(b"\r\n\r\n") {
                read_line(&mut stream, &mut bytes)?;
            }
        }
        head.parse(&bytes)?;

        let mut response = Response::new(StatusCode::from_u16(head.code.unwrap_or(0))?);
        let mut framing = Vec::new();
        for header in head.headers.iter() {
            match header.name.to_ascii_lowercase().as_str() {
                "content-length" => framing.push((false, str::from_utf8(header.value)?.parse()?)),
                "transfer-encoding" if header.value.eq_ignore_ascii_case(b"chunked") => {
                    framing.push((true, 0))
                }
                "transfer-encoding" => return Err(Error::other("an unknown transfer coding")),
                name if PASSED_ON.contains(&name) => {
                    response.try_append_header(name, header.value)?
                }
                _ => {}
            }
        }
        let (chunked, left) = match framing[..] {
            _ if matches!(head.code, Some(204 | 304)) => (false, 0),
            [framing] => framing,
            // Where only the close ends a body, a cut one could not be told from a whole one.
            _ => {
                return Err(Error::other(
                    "the body needs one Content-Length, or to be chunked",
                ));
            }
        };
        Ok((
            response,
            Self {
                stream,
                chunked,
                left,
                before_size: b"",
            },
        ))
    }

    /// The length of the rest of the body, if it was declared.
    pub(crate) fn length(&self) -> Option<u64> {
        (!self.chunked).then_some(self.left)
    }

    /// The next piece of the body. `None` is its proper end, and any other end is an error.
    pub(crate) fn next_piece(&mut self) -> Result<Option<Bytes>, Error> {
        if self.left == 0 && self.chunked {
            self.left = self.next_chunk_size()?;
            self.before_size = b"\r\n";
        }
        if self.left == 0 {
            return Ok(None);
        }
        let mut rest = (&mut self.stream).take(self.left);
        let piece = Bytes::copy_from_slice(rest.fill_buf()?);
        if piece.is_empty() {
            return Err(Error::other("the upstream's body was cut short"));
        }
        rest.consume(piece.len());
        self.left = rest.limit();
        Ok(Some(piece))
    }

    fn next_chunk_size(&mut self) -> Result<u64, Error> {
        let mut bytes = Vec::new();
        while bytes.len() <= self.before_size.len() {
            read_line(&mut self.stream, &mut bytes)?;
        }
        let line = bytes.strip_prefix(self.before_size).unwrap_or_default();
        match httparse::parse_chunk_size(line) {
            // httparse would take an empty line for the last chunk.
            Ok(Status::Complete((_, size))) if line[0].is_ascii_hexdigit() => Ok(size),
            _ => Err(Error::other("the upstream sent a bad chunk")),
        }
    }
}

/// Appends a whole line to `bytes`, which stay within the limit for a head.
fn read_line(stream: &mut impl BufRead, bytes: &mut Vec<u8>) -> Result<(), Error> {
    let room = MAX_HEAD_BYTES - bytes.len();
    let read = stream.take(room as u64).read_until(b'\n', bytes)?;
    if read == 0 || !bytes.ends_with(b"\r\n") {
        return Err(Error::other(
            "a line from the upstream was cut short, or too long",
        ));
    }
    Ok(())
}
