//! A blocking client that sends exactly the bytes that it is given.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use bide_http::testing::{Call, Reply};
use socket2::SockRef;

use crate::PATIENCE;

/// One connection, over TCP or any other stream. Its methods panic on what a test does not expect.
#[derive(Debug)]
pub struct Client<S = TcpStream> {
    /// The stream itself.
    pub stream: S,
    received: Vec<u8>,
}

impl Client {
    /// Connects over TCP.
    #[must_use]
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).expect("the server is listening");
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self::over(stream)
    }

    /// Shuts the sending side.
    pub fn half_close(&self) {
        self.stream.shutdown(Shutdown::Write).unwrap();
    }

    /// Closes with a reset.
    pub fn reset(self) {
        SockRef::from(&self.stream)
            .set_linger(Some(Duration::ZERO))
            .unwrap();
    }
}

impl<S: Read + Write> Client<S> {
    /// Speaks over a stream that is connected already.
    pub fn over(stream: S) -> Self {
        Self {
            stream,
            received: Vec::new(),
        }
    }

    /// Sends bytes, text or a [`Call`].
    #[track_caller]
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.stream
            .write_all(bytes.as_ref())
            .expect("the server takes the bytes");
    }

    /// Sends a GET, and reads its reply.
    #[track_caller]
    pub fn get(&mut self, target: &str) -> Reply {
        self.send(Call::get(target));
        self.reply()
    }

    /// Reads the next reply, which must come whole.
    #[track_caller]
    pub fn reply(&mut self) -> Reply {
        self.try_reply().expect("a whole reply comes")
    }

    /// Reads the next reply.
    ///
    /// # Errors
    ///
    /// If the connection ends or fails first.
    pub fn try_reply(&mut self) -> io::Result<Reply> {
        self.read_until(Reply::is_complete).map(|(reply, length)| {
            self.received.drain(..length);
            reply
        })
    }

    /// Reads until the reply so far meets `condition`, and leaves it unread.
    #[track_caller]
    pub fn peek_until(&mut self, condition: impl Fn(&Reply) -> bool) -> Reply {
        self.read_until(condition)
            .expect("the reply gets that far")
            .0
    }

    /// Reads everything up to the server's close.
    ///
    /// # Errors
    ///
    /// If the close is a reset, or does not come.
    pub fn read_to_end(&mut self) -> io::Result<Vec<u8>> {
        self.stream.read_to_end(&mut self.received)?;
        Ok(std::mem::take(&mut self.received))
    }

    fn read_until(&mut self, condition: impl Fn(&Reply) -> bool) -> io::Result<(Reply, usize)> {
        let mut ended = false;
        loop {
            match Reply::parse(&self.received, false, ended) {
                Some(parsed) if condition(&parsed.0) => return Ok(parsed),
                _ if ended => return Err(io::ErrorKind::UnexpectedEof.into()),
                _ => {}
            }
            // Each pass parses from the start, so a large reply is read in ever larger steps.
            let mut buffer = vec![0; self.received.len().max(16 * 1024)];
            let length = self.stream.read(&mut buffer)?;
            self.received.extend_from_slice(&buffer[..length]);
            ended = length == 0;
        }
    }
}
