//! Requests for tests to send.

use std::fmt;

use http::Method;

/// A well-formed HTTP/1.1 request, as bytes. For a malformed one, send the text itself.
///
/// ```
/// use bide_http::testing::Call;
///
/// let call = Call::post("/notes").header("content-type", "text/plain").body("milk");
/// assert!(call.as_ref().ends_with(b"content-length: 4\r\n\r\nmilk"));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Call {
    /// The request line and the headers that were given.
    head: Vec<u8>,
    has_host: bool,
    body: Option<Vec<u8>>,
    wire: Vec<u8>,
}

impl Call {
    /// A request for `target`. Its Host is `localhost` unless one is given.
    pub fn new(method: Method, target: &str) -> Self {
        let head = format!("{method} {target} HTTP/1.1\r\n").into_bytes();
        Self {
            head,
            has_host: false,
            body: None,
            wire: Vec::new(),
        }
        .rendered()
    }

    /// A GET.
    pub fn get(target: &str) -> Self {
        Self::new(Method::GET, target)
    }

    /// A POST.
    pub fn post(target: &str) -> Self {
        Self::new(Method::POST, target)
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.has_host |= name.eq_ignore_ascii_case("host");
        self.head
            .extend([name.as_bytes(), b": ", value.as_ref(), b"\r\n"].concat());
        self.rendered()
    }

    /// Sets the body, and with it Content-Length.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = Some(body.into());
        self.rendered()
    }

    pub(super) fn is_head(&self) -> bool {
        self.head.starts_with(b"HEAD ")
    }

    fn rendered(mut self) -> Self {
        let host = if self.has_host {
            ""
        } else {
            "host: localhost\r\n"
        };
        let length = self
            .body
            .as_ref()
            .map(|body| format!("content-length: {}\r\n", body.len()));
        let (length, body) = (
            length.unwrap_or_default(),
            self.body.as_deref().unwrap_or_default(),
        );
        self.wire = [
            &self.head,
            host.as_bytes(),
            length.as_bytes(),
            b"\r\n",
            body,
        ]
        .concat();
        self
    }
}

impl AsRef<[u8]> for Call {
    fn as_ref(&self) -> &[u8] {
        &self.wire
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call")
            .field(&String::from_utf8_lossy(&self.head))
            .finish()
    }
}
