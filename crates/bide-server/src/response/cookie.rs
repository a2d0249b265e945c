//! Setting cookies (RFC 6265).

use std::error::Error as StdError;
use std::fmt;
use std::time::Duration;

use http::HeaderName;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::Response;

/// Browsers silently drop a cookie whose name and value come to more.
const MAX_COOKIE_BYTES: usize = 4096;

const NOT_IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b';');
const NOT_IN_VALUE: &AsciiSet = &NOT_IN_PATH.add(b'"').add(b',').add(b'\\').add(b'%');

/// A cookie to [set](Response::set_cookie).
///
/// Unless told otherwise it is `Path=/; Secure; HttpOnly; SameSite=Lax`, goes to this host alone,
/// and lasts for the browser's session. The value may be any text: it is percent-encoded, and
/// [`Request::cookie`](crate::Request::cookie) decodes it.
///
/// ```
/// use std::time::Duration;
/// use bide_http::{Cookie, Response};
///
/// let theme = Cookie::new("theme", "dark; blue").max_age(Duration::from_secs(3600));
/// assert_eq!(
///     Response::redirect("/").with_cookie(theme).header("set-cookie"),
///     Some("theme=dark%3B%20blue; Path=/; Max-Age=3600; Secure; HttpOnly; SameSite=Lax"),
/// );
/// ```
#[derive(Clone, Copy)]
#[must_use = "a cookie does nothing until it is set on a response"]
pub struct Cookie<'a> {
    name: &'a str,
    value: &'a str,
    path: &'a str,
    domain: Option<&'a str>,
    max_age: Option<Duration>,
    secure: bool,
    http_only: bool,
    same_site: SameSite,
}

/// Which requests from other sites carry a [`Cookie`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SameSite {
    /// None of them.
    Strict,
    /// Those that follow a link.
    Lax,
    /// All of them. The cookie must be secure.
    None,
}

impl<'a> Cookie<'a> {
    /// A cookie with the safe defaults.
    pub fn new(name: &'a str, value: &'a str) -> Self {
        Self {
            name,
            value,
            path: "/",
            domain: None,
            max_age: None,
            secure: true,
            http_only: true,
            same_site: SameSite::Lax,
        }
    }

    /// Makes the browser forget the cookie called `name`. Give the path and domain that it had.
    pub fn removal(name: &'a str) -> Self {
        Self::new(name, "").max_age(Duration::ZERO)
    }

    /// Has it sent only to `path` and below.
    pub fn path(self, path: &'a str) -> Self {
        Self { path, ..self }
    }

    /// Has it sent to `domain` and all its subdomains.
    pub fn domain(self, domain: &'a str) -> Self {
        let domain = Some(domain);
        Self { domain, ..self }
    }

    /// Has it kept for this long, rounded up to whole seconds.
    pub fn max_age(self, max_age: Duration) -> Self {
        let max_age = Some(max_age);
        Self { max_age, ..self }
    }

    /// Whether it is for HTTPS alone. A site on plain HTTP has to turn this off.
    pub fn secure(self, secure: bool) -> Self {
        Self { secure, ..self }
    }

    /// Whether it is hidden from scripts.
    pub fn http_only(self, http_only: bool) -> Self {
        Self { http_only, ..self }
    }

    /// Which requests from other sites carry it.
    pub fn same_site(self, same_site: SameSite) -> Self {
        Self { same_site, ..self }
    }

    fn header_value(&self) -> Result<String, UnfitCookie> {
        let mut line = String::with_capacity(128);
        line.extend([self.name, "="]);
        line.extend(utf8_percent_encode(self.value, NOT_IN_VALUE));
        if let Some(reason) = self.fault(line.len() - "=".len()) {
            let name = self.name.to_owned();
            return Err(UnfitCookie { name, reason });
        }
        line += "; Path=";
        line.extend(utf8_percent_encode(self.path, NOT_IN_PATH));
        if let Some(domain) = self.domain {
            line.extend(["; Domain=", domain]);
        }
        if let Some(max_age) = self.max_age {
            let seconds = max_age.as_nanos().div_ceil(1_000_000_000);
            line.extend(["; Max-Age=", &seconds.to_string()]);
        }
        if self.secure {
            line += "; Secure";
        }
        if self.http_only {
            line += "; HttpOnly";
        }
        line += match self.same_site {
            SameSite::Strict => "; SameSite=Strict",
            SameSite::Lax => "; SameSite=Lax",
            SameSite::None => "; SameSite=None",
        };
        Ok(line)
    }

    /// Why a browser would drop or misread the cookie, whose name and value come to `size` bytes.
    fn fault(&self, size: usize) -> Option<&'static str> {
        let is_host = |domain: &str| {
            let in_host = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
            !domain.is_empty() && domain.bytes().all(in_host)
        };
        let has_prefix = |prefix: &str| {
            let start = self.name.get(..prefix.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        };
        // Cookies and headers have the same grammar of names.
        Some(if HeaderName::from_bytes(self.name.as_bytes()).is_err() {
            "its name must be letters, digits or !#$%&'*+-.^_`|~"
        } else if size > MAX_COOKIE_BYTES {
            "its name and encoded value must come to at most 4096 bytes"
        } else if !self.path.starts_with('/') {
            "its path must start with a slash"
        } else if !self.domain.is_none_or(is_host) {
            "its domain must be an ASCII host name, with no scheme or port"
        } else if !self.secure && self.same_site == SameSite::None {
            "with SameSite=None it must be secure"
        } else if !self.secure && has_prefix("__Secure-") {
            "a __Secure- cookie must be secure"
        } else if has_prefix("__Host-")
            && (!self.secure || self.path != "/" || self.domain.is_some())
        {
            "a __Host- cookie must be secure, with the path / and no domain"
        } else {
            return None;
        })
    }
}

/// Leaves out the value, which may be a secret.
impl fmt::Debug for Cookie<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cookie")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

impl Response {
    /// Adds a Set-Cookie header beside any others.
    ///
    /// With a cookie that browsers would drop, such as one over 4096 bytes, the response is never
    /// sent: it becomes a 500, and `handler-failed` gives the reason.
    pub fn set_cookie(&mut self, cookie: Cookie<'_>) {
        let outcome = cookie
            .header_value()
            .map(|value| self.append_header("set-cookie", value));
        self.note(outcome);
    }

    /// [`set_cookie`](Self::set_cookie), for chaining.
    pub fn with_cookie(mut self, cookie: Cookie<'_>) -> Self {
        self.set_cookie(cookie);
        self
    }
}

#[derive(Debug)]
struct UnfitCookie {
    name: String,
    reason: &'static str,
}

impl fmt::Display for UnfitCookie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot set the cookie `{}`: {}", self.name, self.reason)
    }
}

impl StdError for UnfitCookie {}
