//! A file that a handler holds.

use std::borrow::Cow;
use std::ops::{Bound, RangeBounds};
use std::path::Path;

use super::origin::{Origin, Snapshot};
use super::respond::{body_of, slice};
use super::{EtagForm, Representation, media_type};
use crate::{Body, BodySegment, Error, Request, Response};

/// A regular file that is ready to be sent, with its [`Representation`].
///
/// ```no_run
/// use bide_http::files::OpenFile;
/// use bide_http::waits;
///
/// let latest = waits(|req| Ok(OpenFile::open("/var/backups/latest.tar")?.respond(req)));
/// ```
#[derive(Debug, Clone)]
pub struct OpenFile {
    representation: Representation,
    content: BodySegment,
}

impl OpenFile {
    /// Opens a path that the program trusts; for a client's, use [`Root::file`](super::Root::file).
    /// It waits for the blocking pool, so call it from [`waits`](crate::waits) or
    /// [`awaiting`](crate::awaiting).
    ///
    /// # Errors
    ///
    /// A 404 if there is no regular file to read there, and a 5xx for the server's own trouble.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_in(&Origin::ANYWHERE, path.as_ref())
    }

    /// Always waits, so that a call from a plain handler fails every time, and not only when cold.
    pub(super) fn open_in(origin: &Origin, path: &Path) -> Result<Self, Error> {
        let snapshot = origin.load_on_pool(path)?;
        Ok(Self::new(snapshot, media_type(path), EtagForm::Local))
    }

    pub(super) fn new(snapshot: Snapshot, content_type: Cow<'static, str>, form: EtagForm) -> Self {
        let content = snapshot.content;
        let mut representation = Representation::new(content.length(), content_type)
            .with_etag(&snapshot.stamp.etag(form, &content));
        if let Some(time) = snapshot.modified {
            representation = representation.with_modified(time);
        }
        Self {
            representation,
            content,
        }
    }

    /// The length, type, ETag and modification time, as they were when the file was opened.
    #[must_use]
    pub fn representation(&self) -> &Representation {
        &self.representation
    }

    /// The content, for [`Representation::respond`] with a type or an ETag of your own.
    #[must_use]
    pub fn content(&self) -> &BodySegment {
        &self.content
    }

    /// Answers `req`, honouring its method, preconditions and ranges.
    pub fn respond(&self, req: &Request<'_>) -> Response {
        self.representation.respond(req, &self.content)
    }

    /// The bytes in `range` as a body, with no headers. `..` is the whole file, and a range that
    /// goes past the end stops there.
    #[must_use]
    pub fn body(&self, range: impl RangeBounds<u64>) -> Body {
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => u64::MAX,
        };
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = end.min(self.representation.length());
        body_of(slice(&self.content, start.min(end)..end))
    }
}

/// A 200 with the whole file, whatever the request asked for.
impl From<OpenFile> for Response {
    fn from(file: OpenFile) -> Self {
        file.representation.whole(&file.content)
    }
}
