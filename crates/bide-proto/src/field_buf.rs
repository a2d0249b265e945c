//! Building a response's headers, so that nothing unsafe can reach the wire.

use std::fmt;

use crate::Fields;
use crate::fields::{NameFilter, take_line, value_if_named};
use crate::syntax::{is_text, is_token, is_word};

/// A response's headers, checked and serialised as they are added.
///
/// ```
/// use bide_proto::{FieldBuf, InvalidField};
///
/// let mut headers = FieldBuf::default();
/// headers.append("Set-Cookie", b"a=1")?;
/// headers.append("Set-Cookie", b"b=2")?;
/// assert_eq!(headers.as_fields().get_all("set-cookie").count(), 2);
/// assert_eq!(headers.set("Location", b"/\r\nX: y"), Err(InvalidField::Value));
/// # Ok::<(), InvalidField>(())
/// ```
#[derive(Clone, Default)]
pub struct FieldBuf {
    lines: Vec<u8>,
    names: NameFilter,
}

impl FieldBuf {
    /// Adds a field after any others of its name. Blanks around the value are dropped.
    ///
    /// # Errors
    ///
    /// Fails, and changes nothing, if the field cannot be sent safely.
    #[inline]
    pub fn append(&mut self, name: &str, value: &[u8]) -> Result<(), InvalidField> {
        check(name.as_bytes(), value)?;
        self.push(name, value);
        Ok(())
    }

    /// Adds a field in place of any others of its name.
    ///
    /// # Errors
    ///
    /// Fails, and changes nothing, if the field cannot be sent safely.
    #[inline]
    pub fn set(&mut self, name: &str, value: &[u8]) -> Result<(), InvalidField> {
        check(name.as_bytes(), value)?;
        self.remove(name);
        self.push(name, value);
        Ok(())
    }

    /// Adds a field that was checked at compile time, after any others of its name.
    #[inline]
    pub fn push_static(&mut self, field: StaticField) {
        self.lines.extend_from_slice(field.line.as_bytes());
        self.names.add(field.name);
    }

    /// Adds all the fields of `other`, after any others of their names.
    #[inline]
    pub fn extend(&mut self, other: &Self) {
        self.lines.extend_from_slice(&other.lines);
        self.names.add(other.names);
    }

    /// Removes every field with this name, and says whether there was one.
    #[inline]
    pub fn remove(&mut self, name: &str) -> bool {
        let present = self.as_fields().contains(name);
        if present {
            self.remove_lines(name);
        }
        present
    }

    /// Removes every field and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.lines.clear();
        self.names = NameFilter::default();
    }

    /// The bytes of memory held.
    #[inline]
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.lines.capacity()
    }

    /// The fields, for reading.
    #[inline]
    #[must_use]
    pub fn as_fields(&self) -> Fields<'_> {
        Fields {
            lines: &self.lines,
            names: self.names,
        }
    }

    #[inline]
    fn push(&mut self, name: &str, value: &[u8]) {
        self.lines.reserve(name.len() + value.len() + 4);
        self.lines.extend_from_slice(name.as_bytes());
        self.lines.extend_from_slice(b": ");
        self.lines.extend_from_slice(value.trim_ascii());
        self.lines.extend_from_slice(b"\r\n");
        self.names.add(NameFilter::of(name.as_bytes()));
    }

    fn remove_lines(&mut self, name: &str) {
        let (mut read, mut kept) = (0, 0);
        while let Some(line) = take_line(&mut &self.lines[read..]) {
            let len = line.len();
            if value_if_named(line, name).is_none() {
                self.lines.copy_within(read..read + len, kept);
                kept += len;
            }
            read += len;
        }
        self.lines.truncate(kept);
    }
}

impl fmt::Debug for FieldBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_fields().fmt(f)
    }
}

/// A header line that is checked at compile time, so that adding it is one copy.
///
/// ```
/// # use bide_proto::{FieldBuf, StaticField};
/// const NO_STORE: StaticField = StaticField::new("Cache-Control: no-store\r\n");
/// FieldBuf::default().push_static(NO_STORE);
/// ```
///
/// ```compile_fail,E0080
/// # use bide_proto::StaticField;
/// const FRAMING: StaticField = StaticField::new("Content-Length: 0\r\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct StaticField {
    line: &'static str,
    name: NameFilter,
}

impl StaticField {
    /// Checks one whole line: a name, a colon, a value and CR LF.
    ///
    /// # Panics
    ///
    /// If it is not such a line, or [`FieldBuf::append`] would refuse the field. In a constant,
    /// that is a compile error.
    #[must_use]
    pub const fn new(line: &'static str) -> Self {
        let [field @ .., b'\r', b'\n'] = line.as_bytes() else {
            panic!("a static field must end with \\r\\n");
        };
        let mut colon = 0;
        while colon < field.len() && field[colon] != b':' {
            colon += 1;
        }
        let (name, [b':', value @ ..]) = field.split_at(colon) else {
            panic!("a static field needs a colon after its name");
        };
        if let Err(invalid) = check(name, value) {
            panic!("{}", invalid.message());
        }
        Self {
            line,
            name: NameFilter::of(name),
        }
    }
}

/// Why a header cannot be put on a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InvalidField {
    /// The name is empty, or holds a byte that HTTP does not allow in a name.
    Name,
    /// The value holds CR, LF or another control byte that is not a tab.
    Value,
    /// The server writes this header: `Content-Length`, `Transfer-Encoding`, `Connection`,
    /// `Keep-Alive` or `Date`.
    Reserved,
}

impl InvalidField {
    const fn message(self) -> &'static str {
        match self {
            Self::Name => {
                "invalid header name: use one or more letters, digits or !#$%&'*+-.^_`|~, \
                 with no space or colon"
            }
            Self::Value => {
                "a header value holds a line break or another control byte: remove or encode it"
            }
            Self::Reserved => {
                "the server writes Content-Length, Transfer-Encoding, Connection, Keep-Alive and \
                 Date itself: leave them off the response"
            }
        }
    }
}

impl fmt::Display for InvalidField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for InvalidField {}

/// The loops have no early exit, so that they vectorise, and fold away for a constant.
#[inline]
const fn check(name: &[u8], value: &[u8]) -> Result<(), InvalidField> {
    let (mut valid, mut i) = (!name.is_empty(), 0);
    while i < name.len() {
        valid &= is_token(name[i]);
        i += 1;
    }
    if !valid {
        return Err(InvalidField::Name);
    }
    if is_word(name, b"content-length")
        || is_word(name, b"transfer-encoding")
        || is_word(name, b"connection")
        || is_word(name, b"keep-alive")
        || is_word(name, b"date")
    {
        return Err(InvalidField::Reserved);
    }
    i = 0;
    while i < value.len() {
        valid &= is_text(value[i]);
        i += 1;
    }
    if valid {
        Ok(())
    } else {
        Err(InvalidField::Value)
    }
}
