//! The small pieces of grammar that requests and responses share (RFC 9110, section 5.6).

use std::iter;

use crate::Refusal;

/// A set of bytes with a one-load membership test.
pub(crate) struct ByteSet([bool; 256]);

impl ByteSet {
    /// ASCII letters and digits, and `others`.
    pub(crate) const fn alphanumeric_and(others: &[u8]) -> Self {
        let mut set = [false; 256];
        let mut i = 0;
        while i < set.len() {
            set[i] = (i as u8).is_ascii_alphanumeric();
            i += 1;
        }
        i = 0;
        while i < others.len() {
            set[others[i] as usize] = true;
            i += 1;
        }
        Self(set)
    }

    #[inline]
    pub(crate) const fn has(&self, byte: u8) -> bool {
        self.0[byte as usize]
    }
}

/// Whether `byte` may be in a token: a method, a field's name or a chunk extension's.
#[inline]
pub(crate) const fn is_token(byte: u8) -> bool {
    static TOKEN: ByteSet = ByteSet::alphanumeric_and(b"!#$%&'*+-.^_`|~");
    TOKEN.has(byte)
}

/// Whether `byte` may be in a field's value: anything but a control byte, though a tab may.
#[inline]
pub(crate) const fn is_text(byte: u8) -> bool {
    (byte >= b' ') & (byte != 0x7f) | (byte == b'\t')
}

#[inline]
pub(crate) const fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// Compares without regard to case, in a few wide operations when `lower` is a constant.
///
/// Exact only if `text` holds no control bytes and `lower` only letters, digits and hyphens.
#[inline(always)]
pub(crate) const fn is_word(text: &[u8], lower: &[u8]) -> bool {
    if text.len() != lower.len() {
        return false;
    }
    let (mut text, mut lower) = (text, lower);
    while let (Some((a, text_rest)), Some((b, lower_rest))) =
        (text.split_first_chunk(), lower.split_first_chunk())
    {
        if u32::from_ne_bytes(*a) | 0x2020_2020 != u32::from_ne_bytes(*b) {
            return false;
        }
        (text, lower) = (text_rest, lower_rest);
    }
    while let ([a, text_rest @ ..], [b, lower_rest @ ..]) = (text, lower) {
        if *a | 0x20 != *b {
            return false;
        }
        (text, lower) = (text_rest, lower_rest);
    }
    true
}

/// Checks the byte after a CR.
#[inline]
pub(crate) fn expect_line_feed(byte: u8) -> Result<(), Refusal> {
    match byte {
        b'\n' => Ok(()),
        _ => Err(Refusal::BareCarriageReturn),
    }
}

/// Parses `1*DIGIT`. Unlike `str::parse`, it takes no sign.
#[inline]
pub(crate) fn decimal(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() {
        return None;
    }
    digits.iter().try_fold(0_u64, |number, &byte| {
        let digit = char::from(byte).to_digit(10)?;
        number.checked_mul(10)?.checked_add(digit.into())
    })
}

/// The trimmed, non-empty members of a comma-separated list. Commas in quotes do not separate.
pub(crate) fn members(mut list: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    iter::from_fn(move || {
        if list.is_empty() {
            return None;
        }
        let (member, rest) = list.split_at(member_len(list));
        list = rest.get(1..).unwrap_or_default();
        Some(member.trim_ascii())
    })
    .filter(|member| !member.is_empty())
}

fn member_len(list: &[u8]) -> usize {
    let (mut quoted, mut escaped) = (false, false);
    for (at, &byte) in list.iter().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if quoted => escaped = true,
            b'"' => quoted = !quoted,
            b',' if !quoted => return at,
            _ => {}
        }
    }
    list.len()
}

/// Bytes that were checked to be UTF-8 when they were parsed, as text.
#[inline]
pub(crate) fn checked_str(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("checked when it was parsed")
}
