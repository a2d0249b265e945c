//! Reading headers and trailers in place.

use std::{fmt, iter};

use memchr::memchr;

use crate::syntax::{checked_str, members};

/// The headers or trailers of a message, in the order and the spelling in which they were sent.
///
/// Names match without regard to case. Values are bytes, because HTTP does not promise UTF-8. They
/// have no whitespace at either end, and no control byte but the tab.
///
/// This is a view of the message's own bytes: it is free to copy and never allocates. A lookup scans
/// the lines, but most absent names are ruled out without a scan.
///
/// ```
/// # let mut buf = bide_proto::FieldBuf::default();
/// # buf.append("Accept-Encoding", b"gzip, br")?;
/// # buf.append("accept-encoding", b"zstd")?;
/// # let headers = buf.as_fields();
/// // Accept-Encoding: gzip, br
/// // accept-encoding: zstd
/// assert_eq!(headers.get("accept-encoding"), Some(&b"gzip, br"[..]));
/// assert_eq!(headers.get_all("accept-encoding").count(), 2);
/// assert_eq!(headers.get_only("accept-encoding"), None);
/// assert_eq!(headers.list("accept-encoding").count(), 3);
/// assert!(headers.has_token("accept-encoding", "zstd"));
/// assert_eq!(headers.get_str("cookie"), None);
/// # Ok::<(), bide_proto::InvalidField>(())
/// ```
#[derive(Clone, Copy, Default)]
pub struct Fields<'a> {
    /// Whole valid lines, each with its CR LF.
    pub(crate) lines: &'a [u8],
    pub(crate) names: NameFilter,
}

impl<'a> Fields<'a> {
    /// A view of lines that are known to be valid.
    pub(crate) fn index(lines: &'a [u8]) -> Self {
        let mut names = NameFilter::default();
        for (name, _) in split_fields(lines) {
            names.add(NameFilter::of(name));
        }
        Self { lines, names }
    }

    /// The value of the first field with this name.
    #[inline]
    #[must_use]
    pub fn get(&self, name: &str) -> Option<&'a [u8]> {
        self.get_all(name).next()
    }

    /// The value of the first field with this name, if there is one and it is UTF-8.
    #[inline]
    #[must_use]
    pub fn get_str(&self, name: &str) -> Option<&'a str> {
        str::from_utf8(self.get(name)?).ok()
    }

    /// The value of the field with this name, unless there are several: for a field that means
    /// nothing when it is repeated.
    #[inline]
    #[must_use]
    pub fn get_only(&self, name: &str) -> Option<&'a [u8]> {
        let mut values = self.get_all(name);
        values.next().filter(|_| values.next().is_none())
    }

    /// The value of each field with this name.
    #[inline]
    pub fn get_all<'n>(
        &self,
        name: &'n str,
    ) -> impl Iterator<Item = &'a [u8]> + Clone + use<'a, 'n> {
        let possible = self.names.may_have(name.as_bytes());
        let mut rest = if possible { self.lines } else { &[] };
        iter::from_fn(move || match rest {
            [] => None,
            _ => take_value(&mut rest, name),
        })
    }

    /// Whether any field has this name.
    #[inline]
    #[must_use]
    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The members of a comma-separated list, over all the fields with this name.
    ///
    /// Members are trimmed and empty ones are skipped. A comma inside a quoted string does not
    /// separate, and the quotes are kept. Cookies and dates are not such lists.
    #[inline]
    pub fn list<'n>(&self, name: &'n str) -> impl Iterator<Item = &'a [u8]> + Clone + use<'a, 'n> {
        self.get_all(name).flat_map(members)
    }

    /// Whether `token` is a whole member of the [`list`](Self::list), without regard to case.
    #[inline]
    #[must_use]
    pub fn has_token(&self, name: &str, token: &str) -> bool {
        self.list(name)
            .any(|member| member.eq_ignore_ascii_case(token.as_bytes()))
    }

    /// Each field's name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a [u8])> + Clone + use<'a> {
        split_fields(self.lines).map(|(name, value)| (checked_str(name), value))
    }

    /// Whether there are no fields.
    #[inline]
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// A copy that outlives the message. It takes one allocation, or none if it is empty.
    #[must_use]
    pub fn to_owned(&self) -> OwnedFields {
        OwnedFields {
            lines: self.lines.into(),
            names: self.names,
        }
    }
}

impl fmt::Debug for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |(name, value)| (name, String::from_utf8_lossy(value));
        f.debug_map().entries(self.iter().map(text)).finish()
    }
}

/// [`Fields`] that own their bytes.
#[derive(Clone, Default)]
pub struct OwnedFields {
    lines: Box<[u8]>,
    names: NameFilter,
}

impl OwnedFields {
    /// The fields, for reading.
    #[inline]
    #[must_use]
    pub fn as_fields(&self) -> Fields<'_> {
        Fields {
            lines: &self.lines,
            names: self.names,
        }
    }
}

impl fmt::Debug for OwnedFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_fields().fmt(f)
    }
}

/// A set of names with one bit for each, which may hold a name wrongly but never lacks one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NameFilter(u64);

impl NameFilter {
    /// The set of one name. The low five bits of a letter are the same in either case.
    #[inline]
    pub(crate) const fn of(name: &[u8]) -> Self {
        match name.last() {
            Some(&last) => Self(1 << ((name.len() + 2 * last as usize) % 64)),
            None => Self(0),
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    #[inline]
    fn may_have(self, name: &[u8]) -> bool {
        self.0 & Self::of(name).0 != 0
    }
}

/// The name and value of each of these valid lines.
pub(crate) fn split_fields(mut lines: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
    iter::from_fn(move || {
        let line = take_line(&mut lines)?;
        let colon = memchr(b':', line)?;
        Some((&line[..colon], line[colon + 1..].trim_ascii()))
    })
}

/// Takes the first line, with its CR LF, off `lines`.
#[inline]
pub(crate) fn take_line<'a>(lines: &mut &'a [u8]) -> Option<&'a [u8]> {
    lines.split_off(..=memchr(b'\n', lines)?)
}

/// The value on `line`, if that is the field `name`.
#[inline]
pub(crate) fn value_if_named<'a>(line: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let (start, [b':', value @ ..]) = line.split_at_checked(name.len())? else {
        return None;
    };
    // Were there a colon in `name`, the one found would be part of a value.
    let named = start.eq_ignore_ascii_case(name.as_bytes()) && !start.contains(&b':');
    named.then(|| value.trim_ascii())
}

/// Takes lines off `lines` up to and including the next with this name, and gives its value.
fn take_value<'a>(lines: &mut &'a [u8], name: &str) -> Option<&'a [u8]> {
    iter::from_fn(|| take_line(lines)).find_map(|line| value_if_named(line, name))
}
