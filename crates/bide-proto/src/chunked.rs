//! The chunked transfer coding (RFC 9112, section 7.1), up to the trailers.
//!
//! ```text
//! chunk     = 1*HEXDIG *extension CRLF data CRLF
//! extension = BWS ";" BWS token [ BWS "=" BWS ( token / quoted-string ) ]
//! ```
//!
//! The decoder consumes all the framing that it sees, so the caller never keeps any. Extensions are
//! checked and ignored.

use crate::syntax::{expect_line_feed, is_blank, is_text, is_token};
use crate::{Limits, Refusal};

/// The framing that any chunk may have for free: a size of 16 digits and two line ends. Each byte
/// of data pays for one more.
const FREE_FRAMING: u64 = 20;

/// How far framing may run ahead of what has paid for it. This bounds one line as well.
const MAX_OVERHEAD: u16 = 16 * 1024;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Decoder {
    /// The size being read; then what is left of that chunk's data.
    size: u64,
    /// The sum of the sizes before it.
    total: u64,
    overhead: u16,
    step: Step,
}

pub(crate) enum Decoded<'b> {
    NeedMore,
    Data(&'b [u8]),
    /// The last chunk has been read, and the trailers are next.
    Last,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Step {
    #[default]
    SizeStart,
    Size,
    BeforeSemicolon,
    NameStart,
    Name,
    AfterName,
    ValueStart,
    Token,
    Quoted,
    Escaped,
    AfterQuoted,
    SizeLineFeed,
    Data,
    DataReturn,
    DataLineFeed,
    Last,
}

impl Decoder {
    /// Decodes up to and including the next run of data, and says how many bytes that took.
    #[inline]
    pub(crate) fn decode<'b>(
        &mut self,
        input: &'b [u8],
        limits: &Limits,
    ) -> Result<(usize, Decoded<'b>), Refusal> {
        let mut rest = input;
        let decoded = loop {
            match (self.step, rest) {
                (Step::Last, _) => break Decoded::Last,
                (_, []) => break Decoded::NeedMore,
                (Step::Data, _) => {
                    let data = take_up_to(&mut rest, &mut self.size);
                    if self.size == 0 {
                        self.step = Step::DataReturn;
                    }
                    break Decoded::Data(data);
                }
                (_, [byte, after @ ..]) => {
                    self.overhead += 1;
                    if self.overhead > MAX_OVERHEAD {
                        return Err(Refusal::ChunkOverhead);
                    }
                    self.step = self.next_step(*byte, limits)?;
                    rest = after;
                }
            }
        };
        Ok((input.len() - rest.len(), decoded))
    }

    #[inline]
    fn next_step(&mut self, byte: u8, limits: &Limits) -> Result<Step, Refusal> {
        use Step::*;

        Ok(match (self.step, byte) {
            (SizeStart | Size, _) if byte.is_ascii_hexdigit() => self.push_digit(byte)?,
            (Size | Name | Token | AfterQuoted, b'\r') => SizeLineFeed,
            (SizeLineFeed, _) => expect_line_feed(byte).and_then(|()| self.start_chunk(limits))?,
            (DataReturn, b'\r') => DataLineFeed,
            (DataLineFeed, b'\n') => SizeStart,
            (DataReturn | DataLineFeed, _) => return Err(Refusal::InvalidChunkEnd),
            (_, b'\n') => return Err(Refusal::BareLineFeed),

            (Size | BeforeSemicolon | Name | AfterName | Token | AfterQuoted, b';') => NameStart,
            (Size | BeforeSemicolon | Token | AfterQuoted, _) if is_blank(byte) => BeforeSemicolon,
            (SizeStart | Size, _) => return Err(Refusal::InvalidChunkSize),

            (NameStart | ValueStart, _) if is_blank(byte) => self.step,
            (NameStart | Name, _) if is_token(byte) => Name,
            (Name | AfterName, _) if is_blank(byte) => AfterName,
            (Name | AfterName, b'=') => ValueStart,
            (ValueStart | Token, _) if is_token(byte) => Token,
            (ValueStart, b'"') => Quoted,
            (Quoted, b'"') => AfterQuoted,
            (Quoted, b'\\') => Escaped,
            (Quoted | Escaped, _) if is_text(byte) => Quoted,
            _ => return Err(Refusal::InvalidChunkExtension),
        })
    }

    #[inline]
    fn push_digit(&mut self, byte: u8) -> Result<Step, Refusal> {
        let shifted = self.size.checked_mul(16);
        let digit = char::from(byte).to_digit(16);
        let (shifted, digit) = shifted.zip(digit).ok_or(Refusal::InvalidChunkSize)?;
        self.size = shifted + u64::from(digit);
        Ok(Step::Size)
    }

    #[inline]
    fn start_chunk(&mut self, limits: &Limits) -> Result<Step, Refusal> {
        self.total = self.total.saturating_add(self.size);
        if self.total > limits.max_body_bytes {
            return Err(Refusal::BodyTooLarge);
        }
        let paid = self.size.saturating_add(FREE_FRAMING);
        self.overhead = u64::from(self.overhead).saturating_sub(paid) as u16;
        Ok(if self.size == 0 {
            Step::Last
        } else {
            Step::Data
        })
    }
}

/// Takes as much as `wanted` allows off `input`, and counts it off `wanted`.
#[inline]
pub(crate) fn take_up_to<'b>(input: &mut &'b [u8], wanted: &mut u64) -> &'b [u8] {
    let (taken, rest) = input.split_at((input.len() as u64).min(*wanted) as usize);
    *input = rest;
    *wanted -= taken.len() as u64;
    taken
}

pub(crate) const LAST_CHUNK: &[u8] = b"0\r\n\r\n";

/// Writes the line that starts a chunk of `len` bytes.
#[inline]
pub(crate) fn write_size(len: u64, out: &mut Vec<u8>) {
    let digits = (len | 1).ilog2() / 4 + 1;
    let digit = |place| b"0123456789abcdef"[(len >> (4 * place)) as usize & 0xf];
    out.extend((0..digits).rev().map(digit));
    out.extend_from_slice(b"\r\n");
}
