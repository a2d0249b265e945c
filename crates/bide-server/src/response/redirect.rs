//! Responses that send the client elsewhere.

use std::borrow::Cow;

use http::StatusCode;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::Response;

/// What no URI holds (RFC 3986). Browsers would read a backslash as a slash, and drop a tab.
const NOT_IN_URI: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

impl Response {
    /// A `303 See Other`: the client goes on to GET `location`, as it should after a form.
    ///
    /// Characters that no URI may hold are percent-encoded, and existing escapes stay. The location
    /// may name any site, so check one that came from the client.
    ///
    /// ```
    /// let response = bide_http::Response::redirect("/menu/café au lait");
    /// assert_eq!(response.header("location"), Some("/menu/caf%C3%A9%20au%20lait"));
    /// ```
    pub fn redirect(location: impl AsRef<str>) -> Self {
        Self::pointing(StatusCode::SEE_OTHER, location.as_ref())
    }

    /// A [`redirect`](Self::redirect) with 307: the client repeats its method and body there.
    pub fn temporary_redirect(location: impl AsRef<str>) -> Self {
        Self::pointing(StatusCode::TEMPORARY_REDIRECT, location.as_ref())
    }

    /// A [`redirect`](Self::redirect) with 308: the client repeats its method and body there, and
    /// may remember to.
    pub fn permanent_redirect(location: impl AsRef<str>) -> Self {
        Self::pointing(StatusCode::PERMANENT_REDIRECT, location.as_ref())
    }

    fn pointing(status: StatusCode, location: &str) -> Self {
        let location = Cow::from(utf8_percent_encode(location, NOT_IN_URI));
        Self::new(status).with_header("location", &*location)
    }
}
