//! Compressing a body as it is written.

use std::cell::RefCell;
use std::io::{self, Write};

use super::encoder::{Coding, Encoder, Step, Ticket};
use crate::{Body, around_waits};

/// `body`, compressed on the way out. If it fails, the compressed stream is left without its end.
pub(super) fn compressed(body: Body, coding: &'static Coding, ticket: Ticket) -> Body {
    Body::writer(move |out| {
        // Naming the whole ticket keeps all of it, and so the stream counted, until the end.
        let ticket = ticket;
        let stream = RefCell::new(Stream {
            encoder: ticket.encoders.take(coding),
            out,
            holds_input: false,
        });
        // What a writer has written goes out when it waits, flushed or not, and so it must here. A
        // stream that is borrowed is itself waiting for the client. What `out` cannot take without
        // a wait goes with the next write, which also meets any lasting error.
        let is_live = body.length().is_none();
        let before_wait = || {
            if is_live && let Ok(mut stream) = stream.try_borrow_mut() {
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
}

impl Stream<'_> {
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
        stream.encoder.encode(buf, Step::Continue)?;
        stream.holds_input |= !buf.is_empty();
        Ok(buf.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut stream = self.0.borrow_mut();
        stream.release()?;
        stream.out.flush()
    }
}
