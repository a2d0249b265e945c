//! The syntax and limits of a head or of trailers, checked as the bytes arrive.
//!
//! The scanner looks at each byte once, however the input is split, and refuses at the first byte
//! that no valid request could have there. So the refusal does not depend on the split, and garbage
//! does not wait for a timeout.

use crate::syntax::{expect_line_feed, is_blank, is_text, is_token};
use crate::{Limits, Refusal};

/// The longest registered method, `UPDATEREDIRECTREF`, has 17 bytes.
pub(crate) const MAX_METHOD_BYTES: usize = 64;

/// The content type that starts a TLS ClientHello.
const TLS_HANDSHAKE: u8 = 0x16;

/// `#` stands for any digit.
const VERSION: &[u8] = b"HTTP/#.#\r";

/// Progress through a section whose bytes the caller keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scanner {
    scanned: u32,
    /// Bytes of the current part of the request line; after that line, field lines.
    count: u32,
    step: Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Method,
    Target,
    Version,
    UnsupportedVersion,
    LineFeed,
    LineStart,
    Name,
    Value,
    LastLineFeed,
    Done,
}

impl Scanner {
    pub(crate) const HEAD: Self = Self::at(Step::Method);
    pub(crate) const TRAILERS: Self = Self::at(Step::LineStart);

    const fn at(step: Step) -> Self {
        Self {
            scanned: 0,
            count: 0,
            step,
        }
    }

    /// Scans what is new in `input`, and gives the section's bytes once its blank line is there.
    pub(crate) fn scan<'b>(
        &mut self,
        input: &'b [u8],
        limits: &Limits,
    ) -> Result<Option<&'b [u8]>, Refusal> {
        let window = limits.head_window(input);
        let mut rest = window.get(self.scanned as usize..).unwrap_or_default();
        while let Some(&byte) = rest.split_off_first() {
            self.step = self.next_step(byte, limits)?;
            match self.step {
                Step::Done => return Ok(Some(&window[..window.len() - rest.len()])),
                Step::Value => rest = skip_text(rest),
                _ => {}
            }
        }
        self.scanned = self.scanned.max(window.len() as u32);
        match self.step {
            _ if window.len() < limits.head_room() => Ok(None),
            Step::Target => Err(Refusal::TargetTooLong),
            _ => Err(Refusal::HeadTooLarge),
        }
    }

    #[inline]
    fn next_step(&mut self, byte: u8, limits: &Limits) -> Result<Step, Refusal> {
        use Step::*;

        match (self.step, byte) {
            (LineFeed, _) => expect_line_feed(byte).map(|()| LineStart),
            (LastLineFeed | Done, _) => expect_line_feed(byte).map(|()| Done),
            (_, b'\n') => Err(Refusal::BareLineFeed),

            (Method, b' ') if self.count > 0 => Ok(self.start(Target)),
            (Method, _) if is_token(byte) => {
                self.count_up_to(MAX_METHOD_BYTES, Refusal::MethodTooLong)?;
                Ok(Method)
            }
            (Method, TLS_HANDSHAKE) if self.count == 0 => Err(Refusal::TlsHandshake),
            (Method, _) => Err(Refusal::InvalidMethod),

            (Target, b' ') if self.count > 0 => Ok(self.start(Version)),
            (Target, b'\r') if self.count > 0 => Err(Refusal::InvalidVersion),
            (Target, _) if is_text(byte) && !is_blank(byte) => {
                self.count_up_to(limits.max_target_bytes, Refusal::TargetTooLong)?;
                Ok(Target)
            }
            (Target, _) => Err(Refusal::InvalidTarget),

            (Version | UnsupportedVersion, _) => self.next_in_version(byte),

            (LineStart, b'\r') => Ok(LastLineFeed),
            (LineStart, _) if is_blank(byte) => Err(Refusal::FoldedLine),
            (LineStart, _) if is_token(byte) => {
                self.count_up_to(limits.max_headers, Refusal::TooManyHeaders)?;
                Ok(Name)
            }
            (Name, _) if is_token(byte) => Ok(Name),
            (Name, b':') => Ok(Value),
            (LineStart | Name, _) => Err(Refusal::InvalidFieldName),

            (Value, b'\r') => Ok(LineFeed),
            (Value, _) if is_text(byte) => Ok(Value),
            (Value, _) => Err(Refusal::InvalidFieldValue),
        }
    }

    /// Only a well-formed version can be unsupported, so that verdict waits for the line's end.
    fn next_in_version(&mut self, byte: u8) -> Result<Step, Refusal> {
        let at = self.count as usize;
        self.count += 1;
        match (VERSION[at], byte) {
            (b'\r', b'\r') if self.step == Step::Version => Ok(self.start(Step::LineFeed)),
            (b'\r', b'\r') => Err(Refusal::UnsupportedVersion),
            (b'#', b'0' | b'2'..=b'9') if at == "HTTP/".len() => Ok(Step::UnsupportedVersion),
            (b'#', b'0'..=b'9') => Ok(self.step),
            (expected, _) if expected == byte && expected != b'#' => Ok(self.step),
            _ => Err(Refusal::InvalidVersion),
        }
    }

    fn start(&mut self, step: Step) -> Step {
        self.count = 0;
        step
    }

    fn count_up_to(&mut self, max: usize, too_many: Refusal) -> Result<(), Refusal> {
        self.count += 1;
        if self.count as usize > max {
            Err(too_many)
        } else {
            Ok(())
        }
    }
}

/// Skips whole blocks of text. Values are most of a large head, and this loop vectorises.
fn skip_text(mut rest: &[u8]) -> &[u8] {
    while let Some((block, after)) = rest.split_first_chunk::<16>()
        && block.iter().fold(true, |all, &byte| all & is_text(byte))
    {
        rest = after;
    }
    rest
}
