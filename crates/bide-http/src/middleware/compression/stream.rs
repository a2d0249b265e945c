//! Compressing a body as it is written.

use std::cell::RefCell;
use std::io::{self, Write};

use super::encoder::{Coding, Encoder, Step, Ticket};
use crate::{Body, around_waits};

/// The most input between flushes. Whatever it compresses to, a stream takes that without a wait.
const MAX_UNFLUSHED_BYTES: usize = 48 * 1024;

/// `body`, compressed on the way out. If it fails, the compressed stream is left without its end.
pub(super) fn compressed(body: Body, coding: &'static Coding, ticket: Ticket) -> Body {
    Body::writer(move |out| {
        // Naming the whole ticket keeps all of it, and so the stream counted, until the end.
        let ticket = ticket;
        let stream = RefCell::new(Stream {
            encoder: ticket.encoders.take(coding),
            out,
            holds_input: false,
            unflushed: 0,
            heeds_flushes: !body.is_producer(),
        });
        // What a body has given goes out when it waits, flushed or not, and so it must here. A
        // stream that is borrowed is itself waiting for the client. The next write meets any error.
        let before_wait = || {
            if let Ok(mut stream) = stream.try_borrow_mut() {
                let _ = stream.release();
            }
        };
        around_waits(|| {}, before_wait, || body.write_to(&mut Inlet(&stream)))?;

        let mut stream = stream.into_inner();
        stream.encoder.encode(&[], Step::Finish)?;
        stream.pass_on()?;
        ticket.encoders.keep(stream.encoder);
        Ok(())
    })
}

struct Stream<'a> {
    encoder: Encoder,
    out: &'a mut dyn Write,
    /// Whether the encoder has input that its output does not show yet.
    holds_input: bool,
    /// The input since the last flush.
    unflushed: usize,
    /// To flush each of a producer's small pieces would make them larger, and cost a write each.
    heeds_flushes: bool,
}

impl Stream<'_> {
    fn flush(&mut self) -> io::Result<()> {
        self.release()?;
        self.out.flush()?;
        self.unflushed = 0;
        Ok(())
    }

    /// Writes enough for the client to decode all the input so far.
    fn release(&mut self) -> io::Result<()> {
        if self.holds_input {
            self.encoder.encode(&[], Step::Flush)?;
            self.holds_input = false;
        }
        self.pass_on()
    }

    /// Unlike `write_all`, this can go on after a failure, such as a writer's own deadline.
    fn pass_on(&mut self) -> io::Result<()> {
        while !self.encoder.output.is_empty() {
            match self.out.write(&self.encoder.output)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => drop(self.encoder.output.drain(..written)),
            }
        }
        Ok(())
    }
}

/// The end of a stream that the plain body is written into.
struct Inlet<'s, 'a>(&'s RefCell<Stream<'a>>);

impl Write for Inlet<'_, '_> {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        let mut stream = self.0.borrow_mut();
        // Earlier output goes first, because a write that fails must have taken nothing.
        stream.pass_on()?;
        if stream.unflushed == MAX_UNFLUSHED_BYTES {
            stream.flush()?;
        }
        let buf = &buf[..buf.len().min(MAX_UNFLUSHED_BYTES - stream.unflushed)];
        stream.encoder.encode(buf, Step::Continue)?;
        stream.holds_input |= !buf.is_empty();
        stream.unflushed += buf.len();
        Ok(buf.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut stream = self.0.borrow_mut();
        if stream.heeds_flushes {
            stream.flush()?;
        }
        Ok(())
    }
}
