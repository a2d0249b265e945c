//! One interface to the compression libraries, and the encoders kept between responses.

use std::cell::RefCell;
use std::rc::Rc;
use std::{fmt, io};

use bide_rt::embed::at_waiter_cap;

use crate::Bytes;

/// Making an encoder costs more than compressing a small body, so this many of a coding are kept.
const SPARES_OF_A_CODING: usize = 4;

/// How hard [`Compression`](super::Compression) tries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Effort {
    /// The least time.
    Fast,
    /// Most of the saving, in a fraction of the time.
    #[default]
    Balanced,
    /// The smallest output that is still quick enough for a response.
    Thorough,
}

/// A content coding.
pub(super) struct Coding {
    pub(super) name: &'static str,
    pub(super) new_codec: fn(Effort) -> Box<dyn Codec>,
}

impl AsRef<str> for Coding {
    fn as_ref(&self) -> &str {
        self.name
    }
}

/// A compression library's state.
pub(super) trait Codec {
    /// Takes all of `input`, and appends to `output` what `step` calls for.
    fn encode(&mut self, input: &[u8], step: Step, output: &mut Vec<u8>) -> io::Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Whatever is ready.
    Continue,
    /// Enough to decode all the input so far.
    Flush,
    /// The body's end. The codec is then ready for another body.
    Finish,
}

/// A codec, with its output that has not been passed on.
pub(super) struct Encoder {
    coding: &'static str,
    codec: Box<dyn Codec>,
    pub(super) output: Vec<u8>,
}

impl Encoder {
    pub(super) fn encode(&mut self, input: &[u8], step: Step) -> io::Result<()> {
        self.codec.encode(input, step, &mut self.output)
    }
}

/// A layer's supply of encoders.
pub(super) struct Encoders {
    effort: Effort,
    spares: RefCell<Vec<Encoder>>,
    /// Each stream holds a clone, so its count is theirs.
    streams: Rc<()>,
}

/// A stream's right to an encoder.
pub(super) struct Ticket {
    pub(super) encoders: Rc<Encoders>,
    _counted: Rc<()>,
}

impl Encoders {
    pub(super) fn new(effort: Effort) -> Rc<Self> {
        Rc::new(Self {
            effort,
            spares: RefCell::default(),
            streams: Rc::default(),
        })
    }

    /// `body` compressed, if that makes it smaller.
    pub(super) fn shrink(&self, coding: &Coding, body: &[u8]) -> Option<Bytes> {
        let mut encoder = self.take(coding);
        encoder.encode(body, Step::Finish).ok()?;
        let output = &encoder.output;
        let shrunk = (output.len() < body.len()).then(|| Bytes::copy_from_slice(output));
        self.keep(encoder);
        shrunk
    }

    /// A stream needs a coroutine too, and a plain body is better than a 503.
    pub(super) fn admit_stream(self: &Rc<Self>, max_streams: usize) -> Option<Ticket> {
        let has_room = Rc::strong_count(&self.streams) <= max_streams && !at_waiter_cap();
        has_room.then(|| Ticket {
            encoders: self.clone(),
            _counted: self.streams.clone(),
        })
    }

    pub(super) fn take(&self, coding: &Coding) -> Encoder {
        let mut spares = self.spares.borrow_mut();
        match spares.iter().rposition(|spare| spare.coding == coding.name) {
            Some(index) => spares.remove(index),
            None => Encoder {
                coding: coding.name,
                codec: (coding.new_codec)(self.effort),
                output: Vec::new(),
            },
        }
    }

    /// Takes back an encoder that has finished its body. One that has not must be dropped.
    pub(super) fn keep(&self, mut encoder: Encoder) {
        let mut spares = self.spares.borrow_mut();
        let alike = spares.iter().filter(|spare| spare.coding == encoder.coding);
        if alike.count() < SPARES_OF_A_CODING {
            encoder.output.clear();
            spares.push(encoder);
        }
    }
}

impl fmt::Debug for Encoders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encoders")
            .field("effort", &self.effort)
            .finish_non_exhaustive()
    }
}
