//! The response for each [`Selection`].

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use super::{Representation, Selection};
use crate::{Body, BodySegment, Error, Request, Response, StatusCode};

impl Representation {
    /// Answers `req` with what [`negotiate`](Self::negotiate) selects of `content`. Content of
    /// another length than the representation's is a mistake, and gives a 500.
    pub fn respond(&self, req: &Request<'_>, content: &BodySegment) -> Response {
        if content.length() != self.length() {
            let (declared, actual) = (self.length(), content.length());
            let mistake = format!("a representation of {declared} bytes was given {actual}");
            return Error::other(mistake).into();
        }
        match self.negotiate(&req.method(), req.headers()) {
            Selection::Whole => self.whole(content),
            Selection::Parts(parts) => match &parts[..] {
                [part] => self.part(content, part.clone()),
                parts => self.multipart(content, parts),
            },
            Selection::NotModified => self.validated(StatusCode::NOT_MODIFIED),
            Selection::MethodNotAllowed => method_not_allowed(),
            Selection::PreconditionFailed => Response::status_page(StatusCode::PRECONDITION_FAILED),
            Selection::Unsatisfiable => Response::status_page(StatusCode::RANGE_NOT_SATISFIABLE)
                .with_header("content-range", format!("bytes */{}", self.length())),
        }
    }

    pub(super) fn whole(&self, content: &BodySegment) -> Response {
        self.described(StatusCode::OK)
            .with_body(body_of(content.clone()))
    }

    fn part(&self, content: &BodySegment, part: Range<u64>) -> Response {
        self.described(StatusCode::PARTIAL_CONTENT)
            .with_header("content-range", self.content_range(&part))
            .with_body(body_of(slice(content, part)))
    }

    fn multipart(&self, content: &BodySegment, parts: &[Range<u64>]) -> Response {
        // Whoever wrote the content must not be able to foresee the boundary.
        let boundary = format!("{:016x}", RandomState::new().hash_one(()));
        let text = |text: String| BodySegment::Bytes(text.into());
        let segments = parts.iter().flat_map(|part| {
            let head = format!(
                "\r\n--{boundary}\r\ncontent-type: {}\r\ncontent-range: {}\r\n\r\n",
                self.content_type(),
                self.content_range(part)
            );
            [text(head), slice(content, part.clone())]
        });
        let body = Body::segments(segments.chain([text(format!("\r\n--{boundary}--\r\n"))]));
        // The parts' type goes through the check that any header gets before it is replaced.
        self.described(StatusCode::PARTIAL_CONTENT)
            .with_header(
                "content-type",
                format!("multipart/byteranges; boundary={boundary}"),
            )
            .with_body(body)
    }

    fn described(&self, status: StatusCode) -> Response {
        let mut response = self.validated(status);
        response.append_header("content-type", self.content_type());
        if let Some(coding) = self.encoding() {
            response.append_header("content-encoding", coding);
        }
        response.append_header("accept-ranges", "bytes");
        response.append_header("x-content-type-options", "nosniff");
        response
    }

    fn validated(&self, status: StatusCode) -> Response {
        let mut response = Response::new(status);
        if let Some(etag) = self.etag() {
            response.append_header("etag", etag);
        }
        if let Some(date) = self.last_modified() {
            response.append_header("last-modified", date);
        }
        response
    }

    fn content_range(&self, part: &Range<u64>) -> String {
        format!("bytes {}-{}/{}", part.start, part.end - 1, self.length())
    }
}

pub(super) fn method_not_allowed() -> Response {
    Response::status_page(StatusCode::METHOD_NOT_ALLOWED).with_header("allow", "GET, HEAD")
}

/// The bytes of `content` in `part`, which lies within it.
pub(super) fn slice(content: &BodySegment, part: Range<u64>) -> BodySegment {
    match content {
        BodySegment::Bytes(bytes) => {
            BodySegment::Bytes(bytes.slice(part.start as usize..part.end as usize))
        }
        BodySegment::File(file, whole) => BodySegment::File(
            file.clone(),
            whole.start + part.start..whole.start + part.end,
        ),
    }
}

pub(super) fn body_of(content: BodySegment) -> Body {
    match content {
        BodySegment::Bytes(bytes) => bytes.into(),
        file => Body::segments([file]),
    }
}
