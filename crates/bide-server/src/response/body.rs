//! The kinds of response body.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use bide_rt::{defer_close, yield_now};
use bytes::Bytes;

use super::window;
use crate::{Error, Upgraded};

/// How much of a body is handled at a stretch before other connections get a turn.
const STRETCH_BYTES: usize = 64 * 1024;

/// A response's body.
///
/// Bytes, vectors and strings convert into one without being copied. For a HEAD request, and for a
/// status that has no body, it is dropped unread: no producer or writer runs.
pub struct Body(pub(crate) Content);

pub(crate) enum Content {
    Bytes(Bytes),
    Segments(Vec<BodySegment>),
    Produced {
        length: Option<u64>,
        next: Producer,
        may_wait: bool,
    },
    Written {
        length: Option<u64>,
        write: Writer,
    },
    Upgrade(Box<dyn FnOnce(Upgraded) -> Result<(), Error>>),
}

pub(crate) type Producer = Box<dyn FnMut() -> Result<Option<Bytes>, Error>>;
type Writer = Box<dyn FnOnce(&mut dyn Write) -> Result<(), Error>>;

/// One part of a [segmented body](Body::segments).
#[derive(Debug, Clone)]
pub enum BodySegment {
    /// Bytes in memory.
    Bytes(Bytes),
    /// A range of a regular file. If the file turns out shorter, the connection is closed.
    File(Arc<File>, Range<u64>),
}

impl Body {
    /// A body of bytes and file ranges, in order. Its memory does not depend on the files' size,
    /// and a disk that is slow does not stall the loop.
    #[must_use]
    pub fn segments(segments: impl IntoIterator<Item = BodySegment>) -> Self {
        Self(Content::Segments(segments.into_iter().collect()))
    }

    /// A body from a producer, which is called for each next piece as the client takes them, until
    /// it gives `None`.
    ///
    /// It runs on the loop and cannot wait, unless a thunk returned it. If it fails, the connection
    /// is closed in a way that tells the client that the body is incomplete.
    ///
    /// ```
    /// use bide_http::{Body, Response};
    ///
    /// let mut lines = (1..=1000).map(|n| format!("{n}\n").into());
    /// let response = Response::text("").with_body(Body::producer(move || Ok(lines.next())));
    /// ```
    #[must_use]
    pub fn producer(next: impl FnMut() -> Result<Option<Bytes>, Error> + 'static) -> Self {
        Self(Content::Produced {
            length: None,
            next: Box::new(next),
            may_wait: false,
        })
    }

    /// A body that `write` writes from a coroutine of its own, where it can wait.
    ///
    /// Writes wait while the client is behind, and `flush` waits until the kernel has everything.
    /// The body is complete only if `write` returns `Ok`; after an error or a panic the client can
    /// tell that it is not.
    ///
    /// ```
    /// use std::time::Duration;
    /// use bide_http::{Body, Response, sleep};
    ///
    /// let countdown = Response::text("").with_body(Body::writer(|out| {
    ///     for left in (1..=3).rev() {
    ///         writeln!(out, "{left}")?;
    ///         sleep(Duration::from_secs(1))?;
    ///     }
    ///     Ok(())
    /// }));
    /// ```
    #[must_use]
    pub fn writer(write: impl FnOnce(&mut dyn Write) -> Result<(), Error> + 'static) -> Self {
        Self(Content::Written {
            length: None,
            write: Box::new(write),
        })
    }

    /// Declares the length of a producer's or writer's body, which is otherwise sent chunked. One
    /// that then gives more or less has failed. Other bodies know their length, and keep it.
    #[must_use]
    pub fn with_length(mut self, declared: u64) -> Self {
        if let Content::Produced { length, .. } | Content::Written { length, .. } = &mut self.0 {
            *length = Some(declared);
        }
        self
    }

    /// The length, if it is known before the body is sent.
    #[must_use]
    pub fn length(&self) -> Option<u64> {
        match &self.0 {
            Content::Bytes(bytes) => Some(bytes.len() as u64),
            Content::Segments(segments) => Some(
                segments
                    .iter()
                    .map(BodySegment::length)
                    .fold(0, u64::saturating_add),
            ),
            Content::Produced { length, .. } | Content::Written { length, .. } => *length,
            Content::Upgrade(_) => None,
        }
    }

    /// Whether it is a [`producer`](Self::producer)'s. The flushes that it gives
    /// [`write_to`](Self::write_to) then only mark where it might wait.
    #[must_use]
    pub fn is_producer(&self) -> bool {
        matches!(self.0, Content::Produced { .. })
    }

    /// Writes the whole body into `out`, from a coroutine. This is how a layer transforms a body:
    /// it calls this inside a [`writer`](Self::writer).
    ///
    /// A writer's flushes are passed on, and so is one after each piece from a producer that can
    /// wait. Other connections get their turns meanwhile.
    ///
    /// # Errors
    ///
    /// The body's own, those of `out`, and a body that disagrees with its declared length.
    pub fn write_to(self, out: &mut dyn Write) -> Result<(), Error> {
        let declared = self.length();
        let out = &mut Paced {
            out,
            written: 0,
            stretch: 0,
        };
        match self.0 {
            Content::Bytes(bytes) => out.write_all(&bytes)?,
            Content::Segments(segments) => {
                segments
                    .into_iter()
                    .try_for_each(|segment| segment.write_to(out))?;
            }
            Content::Produced {
                mut next, may_wait, ..
            } => {
                while let Some(piece) = next()? {
                    out.pace(1)?;
                    out.write_all(&piece)?;
                    if may_wait {
                        out.flush()?;
                    }
                }
            }
            Content::Written { write, .. } => write(out)?,
            Content::Upgrade(_) => return Err(Error::other("an upgrade has no body to write")),
        }
        match declared {
            Some(declared) if declared != out.written => Err(Error::other(format!(
                "the body was declared as {declared} bytes, and came to {}",
                out.written
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) fn allow_waits(&mut self) {
        if let Content::Produced { may_wait, .. } = &mut self.0 {
            *may_wait = true;
        }
    }
}

impl BodySegment {
    /// How many bytes it stands for.
    #[must_use]
    pub fn length(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(_, range) => range.end.saturating_sub(range.start),
        }
    }

    fn write_to(self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Bytes(bytes) => out.write_all(&bytes),
            Self::File(file, mut range) => {
                while !range.is_empty() {
                    let window = match window::read_cached(&file, &range) {
                        Some(window) => window,
                        None => {
                            let (file, range) = (file.clone(), range.clone());
                            window::on_pool(move || window::read(&file, &range))?
                        }
                    };
                    out.write_all(&window)?;
                    range.start += window.len() as u64;
                }
                Ok(())
            }
        }
    }
}

/// Counts what passes, and gives up the loop after each stretch. The sink may not: one that
/// compresses well has little to wait for.
struct Paced<'a> {
    out: &'a mut dyn Write,
    written: u64,
    stretch: usize,
}

impl Paced<'_> {
    fn pace(&mut self, work: usize) -> io::Result<()> {
        if self.stretch >= STRETCH_BYTES {
            defer_close(yield_now)?;
            self.stretch = 0;
        }
        self.stretch += work;
        Ok(())
    }
}

impl Write for Paced<'_> {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        let buf = &buf[..buf.len().min(STRETCH_BYTES)];
        self.pace(buf.len())?;
        self.out
            .write(buf)
            .inspect(|&written| self.written += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl<T: Into<Bytes>> From<T> for Body {
    fn from(bytes: T) -> Self {
        Self(Content::Bytes(bytes.into()))
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body")
            .field("length", &self.length())
            .finish_non_exhaustive()
    }
}
