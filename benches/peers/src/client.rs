//! A small HTTP/1.1 client that sends bytes as given and counts what comes back.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use httparse::Status;
use memchr::memmem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::call::{Answer, Call};

/// The most that one read or write moves.
const BLOCK: usize = 256 << 10;

#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub tls: Option<TlsConnector>,
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub struct Connection {
    stream: Box<dyn Stream>,
    input: Vec<u8>,
    /// How much of `input` is already used.
    start: usize,
}

impl Endpoint {
    pub async fn connect(&self) -> Result<Connection> {
        let stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match &self.tls {
            Some(tls) => Box::new(tls.connect("localhost".try_into()?, stream).await?),
            None => Box::new(stream),
        };
        Ok(Connection {
            stream,
            input: Vec::with_capacity(1024),
            start: 0,
        })
    }
}

impl Connection {
    /// Sends one request and checks its answer.
    pub async fn call(&mut self, call: &Call) -> Result<Answer> {
        self.send(&call.bytes(), call.filler).await?;
        self.receive(call).await
    }

    pub async fn send(&mut self, bytes: &[u8], mut filler: usize) -> Result<()> {
        static FILLER: [u8; BLOCK] = [b'x'; BLOCK];
        // One write, so that a small body arrives with its head.
        let first = filler.min(16 << 10);
        if first == 0 {
            self.stream.write_all(bytes).await?;
        } else {
            self.stream
                .write_all(&[bytes, &FILLER[..first]].concat())
                .await?;
            filler -= first;
        }
        while filler > 0 {
            filler -= self.stream.write(&FILLER[..filler.min(BLOCK)]).await?;
        }
        Ok(self.stream.flush().await?)
    }

    /// Reads the next answer, and checks it against `call`.
    pub async fn receive(&mut self, call: &Call) -> Result<Answer> {
        let (mut answer, len) = self.head().await?;
        let keep = call.reads_body();
        match len {
            Some(len) => self.body(len, keep, &mut answer).await?,
            None => self.chunks(keep, &mut answer).await?,
        }
        call.check(&answer)?;
        Ok(answer)
    }

    /// Reads a head, and gives the length of the body unless it is chunked.
    pub async fn head(&mut self) -> Result<(Answer, Option<usize>)> {
        let head = self.through(b"\r\n\r\n").await?;
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut response = httparse::Response::new(&mut headers);
        response.parse(head)?;
        let header = |name: &str| {
            let mut headers = response.headers.iter();
            Some(
                headers
                    .find(|header| header.name.eq_ignore_ascii_case(name))?
                    .value,
            )
        };

        let status = response.code.context("a head with no status")?;
        let len = match header("content-length") {
            _ if matches!(status, 101 | 304) => Some(0),
            Some(len) => Some(str::from_utf8(len)?.parse()?),
            None if header("transfer-encoding") == Some(b"chunked") => None,
            None => bail!("status {status} with neither a length nor chunks"),
        };
        let gzipped = header("content-encoding") == Some(b"gzip");
        Ok((
            Answer {
                status,
                gzipped,
                wire_len: head.len(),
                ..Answer::default()
            },
            len,
        ))
    }

    async fn chunks(&mut self, keep: bool, answer: &mut Answer) -> Result<()> {
        loop {
            let line = self.through(b"\r\n").await?;
            let Ok(Status::Complete((line_len, len))) = httparse::parse_chunk_size(line) else {
                bail!("a broken chunk size");
            };
            answer.wire_len += line_len + 2;
            self.body(len.try_into()?, keep, answer).await?;
            self.expect(b"\r\n").await?;
            if len == 0 {
                return Ok(());
            }
        }
    }

    async fn body(&mut self, mut len: usize, keep: bool, answer: &mut Answer) -> Result<()> {
        answer.body_len += len;
        answer.wire_len += len;
        loop {
            let piece = self.take(len.min(self.unread().len()));
            len -= piece.len();
            if keep {
                answer.body.extend_from_slice(piece);
            }
            if len == 0 {
                return Ok(());
            }
            self.fill().await?;
        }
    }

    /// Reads exactly these bytes.
    pub async fn expect(&mut self, bytes: &[u8]) -> Result<()> {
        while self.unread().len() < bytes.len() {
            self.fill().await?;
        }
        ensure!(self.take(bytes.len()) == bytes, "the wrong bytes came back");
        Ok(())
    }

    /// Reads up to the end of the next `mark`.
    pub async fn through(&mut self, mark: &[u8]) -> Result<&[u8]> {
        loop {
            if let Some(at) = memmem::find(self.unread(), mark) {
                return Ok(self.take(at + mark.len()));
            }
            self.fill().await?;
        }
    }

    /// Waits until the server sends anything or closes, and says whether it closed.
    pub async fn closed(&mut self) -> bool {
        self.unread().is_empty() && self.fill().await.is_err()
    }

    fn unread(&self) -> &[u8] {
        &self.input[self.start..]
    }

    fn take(&mut self, len: usize) -> &[u8] {
        self.start += len;
        &self.input[self.start - len..self.start]
    }

    async fn fill(&mut self) -> Result<()> {
        let was_full = self.input.len() == self.input.capacity();
        self.input.drain(..self.start);
        self.start = 0;
        if was_full {
            self.input.reserve((2 * self.input.capacity()).min(BLOCK));
        }
        let read = self.stream.read_buf(&mut self.input).await?;
        ensure!(read > 0, "the server closed the connection");
        Ok(())
    }
}
