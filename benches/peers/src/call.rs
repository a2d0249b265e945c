//! A request as it goes on the wire, and the answer that it must get.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use memchr::memmem;

/// With a request line, about 270 B.
const BROWSER_HEADERS: &str = "Host: localhost\r\n\
    User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0\r\n\
    Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n\
    Accept-Language: en-US,en;q=0.5\r\n\
    Sec-Fetch-Mode: navigate\r\n";

#[derive(Clone)]
pub struct Call {
    /// The request line and headers, without the blank line.
    head: String,
    body: Vec<u8>,
    /// Bytes of body that the client makes up as it sends them.
    pub filler: usize,
    /// The server is asked to close the connection after it.
    pub closes: bool,
    status: u16,
    gzipped: bool,
    expected: Expected,
}

#[derive(Clone)]
enum Expected {
    Exactly(String),
    Mention(&'static str),
    Length(usize),
}

#[derive(Default)]
pub struct Answer {
    pub status: u16,
    pub gzipped: bool,
    /// Empty unless [`Call::reads_body`].
    pub body: Vec<u8>,
    pub body_len: usize,
    /// Head, body and chunk framing.
    pub wire_len: usize,
}

impl Call {
    fn new(method: &str, path: &str) -> Self {
        Self {
            head: format!("{method} {path} HTTP/1.1\r\n{BROWSER_HEADERS}"),
            body: Vec::new(),
            filler: 0,
            closes: false,
            status: 200,
            gzipped: false,
            expected: Expected::Length(0),
        }
    }

    pub fn get(path: &str) -> Self {
        Self::new("GET", path)
    }

    pub fn post(path: &str, media_type: &str, body: &[u8]) -> Self {
        let call = Self {
            body: body.into(),
            ..Self::new("POST", path)
        };
        call.header("Content-Type", media_type)
            .header("Content-Length", &body.len().to_string())
    }

    pub fn upload(path: &str, len: usize) -> Self {
        Self {
            filler: len,
            ..Self::new("POST", path)
        }
        .header("Content-Length", &len.to_string())
    }

    pub fn chunks(path: &str, data: &[u8], count: usize) -> Self {
        let chunk = [format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat();
        let body = [&chunk.repeat(count)[..], b"0\r\n\r\n"].concat();
        Self {
            body,
            ..Self::new("POST", path)
        }
        .header("Transfer-Encoding", "chunked")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head += &format!("{name}: {value}\r\n");
        self
    }

    pub fn padded_to(self, headers: usize) -> Self {
        let present = self.head.lines().count() - 1;
        (present..headers).fold(self, |call, n| {
            call.header(&format!("X-Trace-Field-{n}"), "4bf92f3577b34da6a3ce929d")
        })
    }

    pub fn closing(self) -> Self {
        Self {
            closes: true,
            ..self
        }
        .header("Connection", "close")
    }

    pub fn gzipped(self) -> Self {
        Self {
            gzipped: true,
            ..self
        }
        .header("Accept-Encoding", "gzip")
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn answers(self, body: impl Into<String>) -> Self {
        Self {
            expected: Expected::Exactly(body.into()),
            ..self
        }
    }

    pub fn mentions(self, text: &'static str) -> Self {
        Self {
            expected: Expected::Mention(text),
            ..self
        }
    }

    pub fn answers_len(self, len: usize) -> Self {
        Self {
            expected: Expected::Length(len),
            ..self
        }
    }

    /// Everything but the filler.
    pub fn bytes(&self) -> Vec<u8> {
        [self.head.as_bytes(), b"\r\n", &self.body].concat()
    }

    /// Whether [`Self::check`] needs the body, or only its length.
    pub fn reads_body(&self) -> bool {
        self.gzipped || !matches!(self.expected, Expected::Length(_))
    }

    pub fn check(&self, answer: &Answer) -> Result<()> {
        let (status, expected) = (answer.status, self.status);
        ensure!(status == expected, "status {status}, not {expected}");
        ensure!(answer.gzipped == self.gzipped, "the wrong content encoding");

        let mut inflated = Vec::new();
        let (body, len) = if answer.gzipped {
            let len = GzDecoder::new(&answer.body[..]).read_to_end(&mut inflated);
            (&inflated, len.context("a broken gzip body")?)
        } else {
            (&answer.body, answer.body_len)
        };
        let right = match &self.expected {
            Expected::Exactly(text) => body == text.as_bytes(),
            Expected::Mention(text) => memmem::find(body, text.as_bytes()).is_some(),
            Expected::Length(expected) => len == *expected,
        };
        ensure!(right, "the wrong body, of {len} B");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(status: u16, body: &str) -> Answer {
        Answer {
            status,
            body: body.into(),
            body_len: body.len(),
            ..Answer::default()
        }
    }

    #[test]
    fn only_the_right_answer_passes() {
        let call = Call::get("/").answers("right");
        assert!(call.check(&answer(200, "right")).is_ok());
        assert!(call.check(&answer(503, "right")).is_err());
        assert!(call.check(&answer(200, "wrong")).is_err());
        assert!(
            call.clone()
                .answers_len(6)
                .check(&answer(200, "short"))
                .is_err()
        );
        assert!(call.gzipped().check(&answer(200, "right")).is_err());
    }

    #[test]
    fn a_request_is_browser_sized() {
        assert!((260..280).contains(&Call::get("/plaintext").bytes().len()));
    }
}
