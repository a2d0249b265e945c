//! What a request's conditions select (RFC 9110, section 13). Nothing here touches a file.

use std::iter;
use std::ops::Range;
use std::time::SystemTime;

use memchr::memchr;

use super::{Representation, ranges};
use crate::{Fields, Method};

/// What a request is to get of a [`Representation`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selection {
    /// 200: all of it.
    Whole,
    /// 206: from 1 to 16 ranges, of which none is empty and no two touch.
    Parts(Vec<Range<u64>>),
    /// 304: the client's copy is current.
    NotModified,
    /// 405: the method is neither GET nor HEAD.
    MethodNotAllowed,
    /// 412: If-Match or If-Unmodified-Since does not hold.
    PreconditionFailed,
    /// 416: every range lies past the end.
    Unsatisfiable,
}

#[derive(Clone, Copy, PartialEq)]
enum Comparison {
    Strong,
    Weak,
}

impl Representation {
    /// Evaluates a request's preconditions and then its ranges, in the order of RFC 9110.
    ///
    /// [`respond`](Self::respond) does this and builds the response too. Call it yourself when the
    /// bytes are costly to get, and you want to fetch only those that are needed.
    #[must_use]
    pub fn negotiate(&self, method: &Method, headers: Fields<'_>) -> Selection {
        if !is_read(method) {
            return Selection::MethodNotAllowed;
        }
        let as_expected = self
            .is_listed(headers, "if-match", Comparison::Strong)
            .or_else(|| self.is_unchanged_since(headers, "if-unmodified-since"));
        if as_expected == Some(false) {
            return Selection::PreconditionFailed;
        }
        let already_held = self
            .is_listed(headers, "if-none-match", Comparison::Weak)
            .or_else(|| self.is_unchanged_since(headers, "if-modified-since"));
        if already_held == Some(true) {
            return Selection::NotModified;
        }
        let range = headers
            .get_only("range")
            .filter(|_| self.meets_if_range(headers));
        match range.map_or(Selection::Whole, |range| {
            ranges::select(range, self.length())
        }) {
            // Content-Encoding would claim that the multipart wrapping is compressed too.
            Selection::Parts(parts) if parts.len() > 1 && self.encoding().is_some() => {
                Selection::Whole
            }
            selection => selection,
        }
    }

    /// Whether the header `name` lists this representation. `None` if there is no such header.
    #[inline]
    fn is_listed(&self, headers: Fields<'_>, name: &str, comparison: Comparison) -> Option<bool> {
        let mut lists = headers.get_all(name).peekable();
        lists.peek()?;
        Some(
            lists.any(|list| {
                list == b"*" || entity_tags(list).any(|tag| self.has_tag(tag, comparison))
            }),
        )
    }

    /// `None` if either time is unknown, which voids the condition.
    #[inline]
    fn is_unchanged_since(&self, headers: Fields<'_>, name: &str) -> Option<bool> {
        Some(date(headers.get_only(name)?)? >= self.modified()?)
    }

    fn meets_if_range(&self, headers: Fields<'_>) -> bool {
        headers.get_all("if-range").all(|validator| {
            self.has_tag(validator, Comparison::Strong)
                || date(validator).is_some_and(|date| Some(date) == self.modified())
        })
    }

    fn has_tag(&self, tag: &[u8], comparison: Comparison) -> bool {
        self.etag().map(str::as_bytes).is_some_and(|own| {
            let strong = own == tag && opaque(own) == own;
            strong || comparison == Comparison::Weak && opaque(own) == opaque(tag)
        })
    }
}

pub(super) fn is_read(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::HEAD)
}

fn date(value: &[u8]) -> Option<SystemTime> {
    httpdate::parse_http_date(str::from_utf8(value).ok()?).ok()
}

fn opaque(tag: &[u8]) -> &[u8] {
    tag.strip_prefix(b"W/").unwrap_or(tag)
}

/// The tags of a list, up to the first that is malformed. They are not quoted strings: a backslash
/// in one escapes nothing.
fn entity_tags(mut list: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let start = list.iter().position(|byte| !b", \t".contains(byte))?;
        let inside = opaque(&list[start..]).strip_prefix(b"\"")?;
        let end = list.len() - inside.len() + memchr(b'"', inside)? + 1;
        let tag = &list[start..end];
        list = &list[end..];
        Some(tag)
    })
}
