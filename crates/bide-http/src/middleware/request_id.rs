//! An id for each request, to follow it through logs and services.

use std::cell::Cell;
use std::fmt;
use std::hash::{BuildHasher, RandomState};

use http::HeaderName;

use super::InvalidSetting;
use super::setting::header_name;
use crate::{Answer, Layer, Next, Request};

const MAX_ID_BYTES: usize = 64;

/// Gives each request a [`RequestId`], and sends it back in `X-Request-Id`.
///
/// An id that the request brings is kept if it is at most 64 letters, digits and `-_.=:`, and starts
/// with a letter or digit. Otherwise it gets a new one, of 32 random hex digits.
///
/// ```
/// use bide_http::middleware::RequestId;
/// use bide_http::{Response, handler};
///
/// let route = handler(|req| {
///     Response::text(req.attached::<RequestId>().map_or("none", RequestId::as_str))
/// });
/// ```
#[derive(Debug)]
#[must_use = "a layer does nothing until it is registered"]
pub struct RequestIds {
    header: HeaderName,
    keeps_incoming: bool,
    keys: RandomState,
    made: Cell<u64>,
}

impl RequestIds {
    /// The layer, with its defaults.
    pub fn new() -> Self {
        Self {
            header: HeaderName::from_static("x-request-id"),
            keeps_incoming: true,
            keys: RandomState::new(),
            made: Cell::new(0),
        }
    }

    /// Uses the header called `name`.
    ///
    /// # Errors
    ///
    /// If that is no header's name.
    pub fn header(mut self, name: &str) -> Result<Self, InvalidSetting> {
        self.header = header_name(name)?;
        Ok(self)
    }

    /// Makes a new id for every request, so that no client can reuse another's.
    pub fn ignore_incoming(mut self) -> Self {
        self.keeps_incoming = false;
        self
    }

    /// Hashes a counter under random keys, which takes no system call and shows nothing of the count.
    fn fresh(&self) -> RequestId {
        let mut bytes = [0; MAX_ID_BYTES];
        for digits in bytes[..32].chunks_exact_mut(16) {
            let bits = self.keys.hash_one(self.made.replace(self.made.get() + 1));
            for (place, digit) in digits.iter_mut().enumerate() {
                *digit = b"0123456789abcdef"[(bits >> (4 * place)) as usize % 16];
            }
        }
        RequestId { bytes, length: 32 }
    }
}

impl Default for RequestIds {
    fn default() -> Self {
        Self::new()
    }
}

impl Layer for RequestIds {
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        let incoming = req.headers().get(self.header.as_str());
        let id = incoming
            .filter(|_| self.keeps_incoming)
            .and_then(RequestId::if_harmless)
            .unwrap_or_else(|| self.fresh());
        req.attach(id);
        let header = self.header.clone();
        next.run(req).map(req, move |_req, response| {
            response.set_header(header.as_str(), id.as_bytes());
        })
    }
}

/// The id that [`RequestIds`] attaches to a request. It needs no escaping in a log or a header.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RequestId {
    bytes: [u8; MAX_ID_BYTES],
    length: u8,
}

impl RequestId {
    /// The id as text.
    #[must_use]
    pub fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).expect("an id is ASCII")
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    fn if_harmless(id: &[u8]) -> Option<Self> {
        let mut bytes = [0; MAX_ID_BYTES];
        bytes.get_mut(..id.len())?.copy_from_slice(id);
        let allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.=:".contains(byte);
        (id.first()?.is_ascii_alphanumeric() && id.iter().all(allowed)).then_some(Self {
            bytes,
            length: id.len() as u8,
        })
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RequestId").field(&self.as_str()).finish()
    }
}
