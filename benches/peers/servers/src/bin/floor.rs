//! What the kernel alone costs: a mio loop that parses nothing and writes a fixed answer for each
//! request's worth of bytes.

use std::io::{self, ErrorKind, Read, Write};

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use servers::Options;
use slab::Slab;

const ANSWER: &[u8] = b"HTTP/1.1 200 OK\r\n\
    content-type: text/plain; charset=utf-8\r\n\
    content-length: 13\r\n\
    date: Tue, 14 Nov 2023 22:13:20 GMT\r\n\r\n\
    Hello, World!";
const LISTENER: Token = Token(usize::MAX);

struct Connection {
    stream: TcpStream,
    /// Bytes of a request whose end has yet to come.
    partial: usize,
}

fn main() -> io::Result<()> {
    let options = Options::from_env();
    let mut listener = TcpListener::from_std(options.listen()?);
    let mut poll = Poll::new()?;
    poll.registry()
        .register(&mut listener, LISTENER, Interest::READABLE)?;

    let mut events = Events::with_capacity(1024);
    let mut connections = Slab::new();
    let mut input = vec![0; 64 << 10];
    let answers = ANSWER.repeat(input.len() / options.request_len + 1);
    loop {
        match poll.poll(&mut events, None) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        }
        for token in events.iter().map(|event| event.token()) {
            if token == LISTENER {
                while let Ok((mut stream, _)) = listener.accept() {
                    let token = Token(connections.vacant_key());
                    poll.registry()
                        .register(&mut stream, token, Interest::READABLE)?;
                    connections.insert(Connection { stream, partial: 0 });
                }
            } else if connections[token.0]
                .answer(&mut input, options.request_len, &answers)
                .is_err()
            {
                connections.remove(token.0);
            }
        }
    }
}

impl Connection {
    /// One read and one write: the load never has more in flight than either can take.
    fn answer(&mut self, input: &mut [u8], request_len: usize, answers: &[u8]) -> io::Result<()> {
        let received = match self.stream.read(input) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            read => self.partial + read?,
        };
        self.partial = received % request_len;
        self.stream
            .write_all(&answers[..received / request_len * ANSWER.len()])
    }
}
