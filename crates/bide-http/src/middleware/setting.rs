//! A layer's setting that cannot be used.

use std::error::Error;
use std::fmt;

use http::HeaderName;

/// A value that a layer cannot be built with. It displays the value and what to write instead.
#[derive(Clone, PartialEq, Eq)]
pub struct InvalidSetting {
    what: &'static str,
    value: String,
    advice: &'static str,
}

impl InvalidSetting {
    pub(super) fn new(what: &'static str, value: &str, advice: &'static str) -> Self {
        Self {
            what,
            value: value.to_owned(),
            advice,
        }
    }
}

pub(super) fn header_name(name: &str) -> Result<HeaderName, InvalidSetting> {
    let parsed = HeaderName::from_bytes(name.as_bytes()).ok();
    parsed.filter(|name| name != "*").ok_or_else(|| {
        let advice = "give one header's name, with no wildcard, comma or space";
        InvalidSetting::new("header name", name, advice)
    })
}

impl fmt::Display for InvalidSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bad {} {:?}: {}", self.what, self.value, self.advice)
    }
}

/// The same as `Display`, because this is what `main` prints when it returns the error.
impl fmt::Debug for InvalidSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for InvalidSetting {}

impl From<InvalidSetting> for crate::ServeError {
    fn from(error: InvalidSetting) -> Self {
        Self::Setup(error.into())
    }
}
