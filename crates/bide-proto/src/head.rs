//! A request's line and headers, once they have been accepted.

use std::fmt;

use http::{Method, Version};

use crate::Fields;
use crate::fields::NameFilter;
use crate::syntax::checked_str;
use crate::target::Parts;

/// A request's line and headers, borrowed from the bytes that carried them.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    pub(crate) method: &'a [u8],
    pub(crate) target: &'a str,
    /// The header lines, without the blank one.
    pub(crate) lines: &'a [u8],
    pub(crate) summary: Summary,
}

impl<'a> Head<'a> {
    /// The method. Only an extension method of more than 15 bytes allocates.
    #[inline(always)]
    #[must_use]
    pub fn method(&self) -> Method {
        self.summary.verb.method_or(|| self.extension_method())
    }

    #[cold]
    fn extension_method(&self) -> Method {
        self.method_str().parse().expect("a method is a token")
    }

    /// The method as it was sent. Methods are case-sensitive.
    #[inline]
    #[must_use]
    pub fn method_str(&self) -> &'a str {
        checked_str(self.method)
    }

    /// The request target as it was sent, in any of its four forms.
    #[inline]
    #[must_use]
    pub fn target(&self) -> &'a str {
        self.target
    }

    /// The target's path, not decoded.
    ///
    /// It is `/` for an absolute target that has none, `*` for `OPTIONS *`, and empty for CONNECT.
    #[inline]
    #[must_use]
    pub fn path(&self) -> &'a str {
        match self.summary.parts.path(self.target) {
            "" if self.summary.verb != Verb::Connect => "/",
            path => path,
        }
    }

    /// What follows the target's first `?`, not decoded.
    #[inline]
    #[must_use]
    pub fn query(&self) -> Option<&'a str> {
        self.summary.parts.query(self.target)
    }

    /// The host that the client asked for, with its port if it named one.
    ///
    /// A host in the target wins over the `Host` header. Only HTTP/1.0 may have neither.
    #[inline]
    #[must_use]
    pub fn host(&self) -> Option<&'a str> {
        let in_target = self.summary.parts.authority(self.target);
        in_target.or_else(|| self.fields().get_str("host"))
    }

    /// HTTP/1.0 or HTTP/1.1. A later minor version counts as 1.1.
    #[inline]
    #[must_use]
    pub fn version(&self) -> Version {
        match self.summary.flags.has(Flags::HTTP_11) {
            true => Version::HTTP_11,
            false => Version::HTTP_10,
        }
    }

    /// The headers.
    #[inline]
    #[must_use]
    pub fn fields(&self) -> Fields<'a> {
        Fields {
            lines: self.lines,
            names: self.summary.names,
        }
    }

    /// The body's length: `Some(0)` if there is no body, and `None` if it is chunked.
    #[inline]
    #[must_use]
    pub fn body_length(&self) -> Option<u64> {
        (!self.summary.flags.has(Flags::CHUNKED)).then_some(self.summary.length)
    }

    /// Whether the client may be holding its body back until it gets `100 Continue`.
    #[inline]
    #[must_use]
    pub fn expects_continue(&self) -> bool {
        self.summary.flags.has(Flags::CONTINUE) && self.body_length() != Some(0)
    }

    /// A copy that outlives the read buffer, in one allocation of the head's size.
    #[inline]
    #[must_use]
    pub fn to_owned(&self) -> OwnedHead {
        OwnedHead {
            bytes: [self.method, self.target.as_bytes(), self.lines]
                .concat()
                .into(),
            summary: self.summary,
        }
    }
}

impl Head<'_> {
    /// How many bytes it took on the wire.
    #[inline]
    pub(crate) fn wire_len(&self) -> usize {
        request_line_len(self.method.len(), self.target.len()) + self.lines.len() + "\r\n".len()
    }
}

impl fmt::Debug for Head<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Head")
            .field("method", &self.method_str())
            .field("target", &self.target)
            .field("version", &self.version())
            .field("fields", &self.fields())
            .finish()
    }
}

/// A [`Head`] that owns its bytes.
#[derive(Clone)]
pub struct OwnedHead {
    /// The method, the target and the header lines, with nothing between them.
    bytes: Box<[u8]>,
    summary: Summary,
}

const _: () = assert!(size_of::<OwnedHead>() <= 48);

impl OwnedHead {
    /// The head, for reading. Nothing is parsed again; the cost is a UTF-8 check of the target.
    #[inline]
    #[must_use]
    pub fn as_head(&self) -> Head<'_> {
        let (method, rest) = self.bytes.split_at(self.summary.method_len.into());
        let (target, lines) = rest.split_at(self.summary.target_len as usize);
        Head {
            method,
            target: checked_str(target),
            lines,
            summary: self.summary,
        }
    }
}

impl fmt::Debug for OwnedHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_head().fmt(f)
    }
}

/// The header lines of a whole, valid head.
#[inline]
pub(crate) fn field_lines(head: &[u8], method_len: usize, target_len: usize) -> &[u8] {
    &head[request_line_len(method_len, target_len)..head.len() - "\r\n".len()]
}

#[inline]
fn request_line_len(method_len: usize, target_len: usize) -> usize {
    method_len + " ".len() + target_len + " HTTP/1.1\r\n".len()
}

/// What parsing learned, with offsets in place of pointers so that it can move with the bytes.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub(crate) names: NameFilter,
    /// The `Content-Length`, or zero.
    pub(crate) length: u64,
    pub(crate) parts: Parts,
    pub(crate) target_len: u32,
    pub(crate) method_len: u8,
    pub(crate) verb: Verb,
    pub(crate) flags: Flags,
}

/// What a request says about its body, its response and its connection.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flags(u8);

impl Flags {
    pub(crate) const HTTP_11: Self = Self(1);
    pub(crate) const KEEP_ALIVE: Self = Self(1 << 1);
    pub(crate) const CHUNKED: Self = Self(1 << 2);
    /// `100 Continue` is expected, and has not been sent.
    pub(crate) const CONTINUE: Self = Self(1 << 3);
    pub(crate) const UPGRADE: Self = Self(1 << 4);
    pub(crate) const HEAD: Self = Self(1 << 5);
    pub(crate) const CONNECT: Self = Self(1 << 6);

    #[inline]
    pub(crate) fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    #[inline]
    pub(crate) fn set(&mut self, flag: Self, on: bool) {
        self.0 = self.0 & !flag.0 | if on { flag.0 } else { 0 };
    }
}

/// Declares a one-byte form of the standard methods.
macro_rules! verbs {
    ($($verb:ident = $method:ident,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Verb { $($verb,)* Extension }

        impl Verb {
            #[inline(always)]
            pub(crate) fn new(method: &str) -> Self {
                match method { $(stringify!($method) => Self::$verb,)* _ => Self::Extension }
            }

            #[inline(always)]
            fn method_or(self, extension: impl FnOnce() -> Method) -> Method {
                match self {
                    $(Self::$verb => Method::$method,)*
                    Self::Extension => extension(),
                }
            }
        }
    };
}

verbs! {
    Get = GET,
    Post = POST,
    Head = HEAD,
    Put = PUT,
    Delete = DELETE,
    Patch = PATCH,
    Options = OPTIONS,
    Connect = CONNECT,
    Trace = TRACE,
}
