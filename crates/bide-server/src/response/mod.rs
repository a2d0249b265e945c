//! The response, as a handler builds it.

pub(crate) mod body;
pub(crate) mod cookie;
#[cfg(feature = "json")]
mod json;
pub(crate) mod outbox;
mod redirect;
pub(crate) mod upgrade;
pub(crate) mod window;

use std::cell::RefCell;
use std::io::Write as _;
use std::{fmt, mem};

use bide_proto::{FieldBuf, Fields, InvalidField, StaticField};
use bytes::Bytes;
use http::StatusCode;

use self::body::Content;
use crate::{Body, Error, Request};

const PLAIN_TEXT: StaticField = StaticField::new("content-type: text/plain; charset=utf-8\r\n");
const HTML: StaticField = StaticField::new("content-type: text/html; charset=utf-8\r\n");
const OCTETS: StaticField = StaticField::new("content-type: application/octet-stream\r\n");

/// The pool's bounds: enough for a turn's worth of woken waiters, and never much memory.
const POOLED_RESPONSES: usize = 256;
const POOLED_BUFFER_BYTES: usize = 2048;

thread_local! {
    #[expect(clippy::vec_box, reason = "the boxes are what is pooled")]
    static POOL: RefCell<Vec<Box<Parts>>> = const { RefCell::new(Vec::new()) };
}

/// A status, headers and a body.
///
/// The server writes Date, Connection and the body's framing. A response with a header that cannot
/// be written safely, or that is one of those, is never sent: it becomes a 500 and
/// `handler-failed`. [`try_append_header`](Self::try_append_header) tells at once instead.
///
/// ```
/// use bide_http::{Response, StatusCode};
///
/// let response = Response::text("made it\n")
///     .with_status(StatusCode::CREATED)
///     .with_header("location", "/things/7");
/// assert_eq!(response.header("Location"), Some("/things/7"));
/// ```
#[must_use = "a response does nothing until the handler returns it"]
pub struct Response(pub(crate) Box<Parts>);

#[derive(Default)]
pub(crate) struct Parts {
    pub(crate) status: StatusCode,
    pub(crate) fields: FieldBuf,
    /// The body, if there is no other. Its capacity is reused by later responses.
    pub(crate) text: Vec<u8>,
    pub(crate) body: Option<Body>,
    pub(crate) close: bool,
    /// The error that this response stands for.
    error: Option<Error>,
    reported: bool,
    /// A header or body that could not be made, which spoils the response.
    flaw: Option<Error>,
}

impl Response {
    /// A response with no headers and no body.
    #[inline]
    pub fn new(status: StatusCode) -> Self {
        let mut parts = POOL.with_borrow_mut(Vec::pop).unwrap_or_default();
        parts.status = status;
        Self(parts)
    }

    /// A 200 with a copy of `text` as `text/plain`. A short text costs no allocation.
    #[inline]
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::copied(PLAIN_TEXT, text.as_ref().as_bytes())
    }

    /// A 200 with a copy of `html` as `text/html`. Escaping what goes into it is up to the caller.
    pub fn html(html: impl AsRef<str>) -> Self {
        Self::copied(HTML, html.as_ref().as_bytes())
    }

    /// A 200 with `body` as `application/octet-stream`: bytes, which are not copied if they are
    /// large, or any other [`Body`].
    pub fn bytes(body: impl Into<Body>) -> Self {
        Self::copied(OCTETS, &[]).with_body(body)
    }

    /// A response whose body is its status as plain text, such as `404 Not Found`.
    pub fn status_page(status: StatusCode) -> Self {
        Self::explained(status, &status)
    }

    #[inline]
    fn copied(content_type: StaticField, body: &[u8]) -> Self {
        let mut response = Self::new(StatusCode::OK);
        response.0.fields.push_static(content_type);
        response.0.text.extend_from_slice(body);
        response
    }

    fn explained(status: StatusCode, message: &dyn fmt::Display) -> Self {
        let mut response = Self::text("").with_status(status);
        writeln!(response.0.text, "{message}").expect("a vector takes any write");
        response
    }

    /// The status.
    #[must_use]
    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    /// Replaces the status.
    pub fn set_status(&mut self, status: StatusCode) {
        self.0.status = status;
    }

    /// [`set_status`](Self::set_status), for chaining.
    pub fn with_status(mut self, status: StatusCode) -> Self {
        self.set_status(status);
        self
    }

    /// The first header called `name`, in any letter case, if it is UTF-8.
    #[must_use]
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers().get(name)?).ok()
    }

    /// All the headers set so far.
    #[must_use]
    pub fn headers(&self) -> Fields<'_> {
        self.0.fields.as_fields()
    }

    /// Sets a header, in place of any others of that name.
    #[inline]
    pub fn set_header(&mut self, name: &str, value: impl AsRef<[u8]>) {
        let outcome = self.0.fields.set(name, value.as_ref());
        self.note(outcome);
    }

    /// [`set_header`](Self::set_header), for chaining.
    #[inline]
    pub fn with_header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.set_header(name, value);
        self
    }

    /// Adds a header beside any others of that name, as `Set-Cookie` needs.
    #[inline]
    pub fn append_header(&mut self, name: &str, value: impl AsRef<[u8]>) {
        let outcome = self.try_append_header(name, value);
        self.note(outcome);
    }

    /// [`append_header`](Self::append_header) for text that may be unfit.
    ///
    /// # Errors
    ///
    /// If the header cannot be sent. The response is then unchanged, and still good.
    #[inline]
    pub fn try_append_header(
        &mut self,
        name: &str,
        value: impl AsRef<[u8]>,
    ) -> Result<(), InvalidField> {
        self.0.fields.append(name, value.as_ref())
    }

    /// Removes every header called `name`.
    pub fn remove_header(&mut self, name: &str) {
        self.0.fields.remove(name);
    }

    #[inline]
    fn note(&mut self, outcome: Result<(), impl Into<Error>>) {
        if let Err(flaw) = outcome {
            self.0.flaw.get_or_insert(flaw.into());
        }
    }

    /// The body's length, if it is known before it is sent.
    #[must_use]
    pub fn body_length(&self) -> Option<u64> {
        self.0
            .body
            .as_ref()
            .map_or(Some(self.0.text.len() as u64), Body::length)
    }

    /// The body, if it is all in memory in one piece.
    #[inline]
    #[must_use]
    pub fn body_bytes(&self) -> Option<&[u8]> {
        match &self.0.body {
            None => Some(&self.0.text),
            Some(Body(Content::Bytes(bytes))) => Some(bytes),
            Some(_) => None,
        }
    }

    /// Replaces the body. The headers, Content-Type among them, stay.
    pub fn set_body(&mut self, body: impl Into<Body>) {
        self.0.text.clear();
        self.0.body = Some(body.into());
    }

    /// [`set_body`](Self::set_body), for chaining.
    pub fn with_body(mut self, body: impl Into<Body>) -> Self {
        self.set_body(body);
        self
    }

    /// Takes the body out, and leaves an empty one.
    pub fn take_body(&mut self) -> Body {
        self.0
            .body
            .take()
            .unwrap_or_else(|| Bytes::from(mem::take(&mut self.0.text)).into())
    }

    /// Has the connection closed after this response.
    pub fn closing(mut self) -> Self {
        self.0.close = true;
        self
    }

    /// The error that this response was made from, if it was.
    #[must_use]
    pub fn error(&self) -> Option<&Error> {
        self.0.error.as_ref()
    }

    /// Whether the body is all at hand, in memory or in files.
    #[inline]
    pub(crate) fn is_whole(&self) -> bool {
        matches!(
            self.0.body,
            None | Some(Body(Content::Bytes(_) | Content::Segments(_)))
        ) || self.is_abandoned()
    }

    /// Whether this stands for a client that has left, and is not to be sent.
    #[inline]
    pub(crate) fn is_abandoned(&self) -> bool {
        self.error().is_some_and(|error| error.status().is_none())
    }

    /// Turns a spoiled response into a 500, and logs a failure the first time that it is seen.
    #[inline]
    pub(crate) fn report(&mut self, req: &Request<'_>) {
        if self.is_troubled() {
            self.report_trouble(req);
        }
    }

    #[inline]
    pub(crate) fn is_troubled(&self) -> bool {
        self.0.flaw.is_some() || self.0.error.is_some()
    }

    #[cold]
    fn report_trouble(&mut self, req: &Request<'_>) {
        if let Some(error) = self.0.error.as_ref().filter(|_| !self.0.reported) {
            req.report(error);
        }
        self.0.reported = true;
        if let Some(flaw) = self.0.flaw.take() {
            *self = flaw.into();
            self.report_trouble(req);
        }
    }

    /// The error's response, in place of this one that cannot be sent. The layers have had their
    /// say by now, so it keeps the headers that are not about the body or the upgrade.
    #[cold]
    pub(crate) fn overruled_by(self, error: Error) -> Self {
        let mut response = Self::from(error);
        response.0.close = self.0.close;
        for (name, value) in self.headers().iter() {
            if !is_about_the_outcome(&name.to_ascii_lowercase()) {
                response.append_header(name, value);
            }
        }
        response
    }

    pub(crate) fn allow_waits(&mut self) {
        if let Some(body) = &mut self.0.body {
            body.allow_waits();
        }
    }

    /// Hands the allocations of a response that has been sent to the next one.
    #[inline]
    pub(crate) fn recycle(self) {
        let mut parts = self.0;
        if parts.text.capacity().max(parts.fields.capacity()) > POOLED_BUFFER_BYTES {
            return;
        }
        parts.fields.clear();
        parts.text.clear();
        parts.body = None;
        parts.error = None;
        (parts.close, parts.reported, parts.flaw) = (false, false, None);
        POOL.with_borrow_mut(|pool| {
            if pool.len() < POOLED_RESPONSES {
                pool.push(parts);
            }
        });
    }
}

/// Whether a header would be untrue of an error, or have a cache keep it.
fn is_about_the_outcome(name: &str) -> bool {
    match name {
        "accept-ranges" | "etag" | "expires" | "last-modified" | "location" | "upgrade" => true,
        _ if name.starts_with("content-") => !name.starts_with("content-security-policy"),
        _ => {
            name.starts_with("sec-websocket-")
                || name.ends_with("digest")
                || name.ends_with("cache-control")
                || name == "surrogate-control"
        }
    }
}

/// The response that the error earns. See [`Error`].
impl From<Error> for Response {
    #[cold]
    fn from(error: Error) -> Self {
        // nginx's code for a client that left. A layer may see it, but it is never sent.
        let client_left = || StatusCode::from_u16(499).expect("499 has three digits");
        let status = error.status().unwrap_or_else(client_left);
        let mut response = Self::explained(status, error.public_message().unwrap_or(&status));
        response.0.error = Some(error);
        response
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response")
            .field("status", &self.0.status)
            .field("headers", &self.headers())
            .field("body_length", &self.body_length())
            .field("error", &self.0.error)
            .finish()
    }
}
