//! What HTTP needs to know of some content, wherever it is kept.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hasher};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// Reproducible builds give every file the time 0 or 1, which says nothing of when it changed.
const FIRST_MEANINGFUL_SECOND: u64 = 2;

const UNFIT_FOR_A_TAG: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

/// The length, type and validators of some content.
///
/// It gives bytes from anywhere the same 304, 412, 206 and 416 that files get.
///
/// ```
/// use bide_http::files::Representation;
/// use bide_http::testing::{Call, Host};
/// use bide_http::{Bytes, BodySegment, handler};
///
/// const LOGO: &[u8] = b"<svg/>"; // or include_bytes!("logo.svg")
/// let logo = Representation::from_bytes(LOGO, "image/svg+xml");
/// let content = BodySegment::Bytes(Bytes::from_static(LOGO));
/// let host = Host::new(handler(move |req| logo.respond(req, &content)));
///
/// let part = host.fetch(Call::get("/").header("range", "bytes=1-3"));
/// assert_eq!((part.status().as_u16(), part.text()), (206, "svg"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Representation {
    length: u64,
    content_type: Cow<'static, str>,
    encoding: Option<&'static str>,
    etag: Option<String>,
    /// In whole seconds, and as Last-Modified spells it.
    modified: Option<(SystemTime, String)>,
}

impl Representation {
    /// Content of `length` bytes, with no validators yet.
    #[must_use]
    pub fn new(length: u64, content_type: impl Into<Cow<'static, str>>) -> Self {
        Self {
            length,
            content_type: content_type.into(),
            encoding: None,
            etag: None,
            modified: None,
        }
    }

    /// Describes `bytes`, with a hash of them as the ETag. Copies of one program agree on it.
    #[must_use]
    pub fn from_bytes(bytes: &[u8], content_type: impl Into<Cow<'static, str>>) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(bytes);
        Self::new(bytes.len() as u64, content_type).with_etag(&format!("{:016x}", hasher.finish()))
    }

    /// Sets the ETag. A whole tag, such as `"v1"` or `W/"v1"`, is taken as it is. Any other text
    /// becomes a strong tag, which promises that it changes whenever a byte does.
    #[must_use]
    pub fn with_etag(mut self, tag: &str) -> Self {
        self.etag = Some(if is_entity_tag(tag) {
            tag.to_owned()
        } else {
            format!("\"{}\"", utf8_percent_encode(tag, UNFIT_FOR_A_TAG))
        });
        self
    }

    /// Sets Last-Modified. A time in the future becomes the present, and one at or before the
    /// first second of 1970 counts as unknown.
    #[must_use]
    pub fn with_modified(mut self, time: SystemTime) -> Self {
        let since_1970 = time.min(SystemTime::now()).duration_since(UNIX_EPOCH);
        let second = since_1970.unwrap_or_default().as_secs();
        let time = UNIX_EPOCH + Duration::from_secs(second);
        self.modified =
            (second >= FIRST_MEANINGFUL_SECOND).then(|| (time, httpdate::fmt_http_date(time)));
        self
    }

    /// Replaces the Content-Type.
    #[must_use]
    pub fn with_content_type(mut self, content_type: impl Into<Cow<'static, str>>) -> Self {
        self.content_type = content_type.into();
        self
    }

    /// Says that the bytes are compressed with `coding`, such as `br`. Each coding of a resource
    /// needs an ETag of its own.
    #[must_use]
    pub fn with_encoding(mut self, coding: &'static str) -> Self {
        self.encoding = Some(coding);
        self
    }

    /// The length in bytes.
    #[must_use]
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The Content-Type.
    #[must_use]
    pub fn content_type(&self) -> &str {
        &self.content_type
    }

    /// The Content-Encoding.
    #[must_use]
    pub fn encoding(&self) -> Option<&str> {
        self.encoding
    }

    /// The ETag, with its quotes.
    #[must_use]
    pub fn etag(&self) -> Option<&str> {
        self.etag.as_deref()
    }

    /// The modification time, in whole seconds.
    #[must_use]
    pub fn modified(&self) -> Option<SystemTime> {
        self.modified.as_ref().map(|&(time, _)| time)
    }

    pub(super) fn last_modified(&self) -> Option<&str> {
        self.modified.as_ref().map(|(_, text)| text.as_str())
    }
}

fn is_entity_tag(text: &str) -> bool {
    match text.strip_prefix("W/").unwrap_or(text).as_bytes() {
        [b'"', inside @ .., b'"'] => inside
            .iter()
            .all(|&byte| byte.is_ascii_graphic() && byte != b'"'),
        _ => false,
    }
}
