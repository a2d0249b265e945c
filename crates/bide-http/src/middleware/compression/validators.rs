//! Keeping conditional and range requests right when a body is compressed (RFC 9110, section 13).
//!
//! The compressed response gets the weak form of the route's ETag. `If-None-Match` compares weakly,
//! so it still matches. `If-Range` compares strongly, so it never does, and a range of the plain
//! bytes cannot be joined to compressed ones.

use crate::{Method, Request, Response, StatusCode};

/// Fits the headers of a response to its compressed body.
pub(super) fn fit_compressed(response: &mut Response) {
    if let Some(tag) = weak_tag(response) {
        response.set_header("etag", tag);
    }
    if offers_ranges(response) {
        // A date in `If-Range` could not tell the codings apart. The ETag does the date's work.
        response.remove_header("last-modified");
        response.set_header("accept-ranges", "none");
    }
}

/// Fits a route's 304 to the compressed copy that the client may have. A cache takes over a 304's
/// headers, so a strong ETag here would end up on that copy.
pub(super) fn fit_not_modified(req: &Request<'_>, response: &mut Response) {
    if !req.headers().contains("if-none-match") || names_weak_tag(req, response) {
        fit_compressed(response);
        if response.headers().contains("etag") {
            response.remove_header("last-modified");
        }
    }
}

/// Whether the request revalidates with the weak ETag, which the route may not know as its own.
pub(super) fn client_has_compressed_copy(req: &Request<'_>, response: &Response) -> bool {
    req.headers().contains("if-none-match")
        && response.status() == StatusCode::OK
        && matches!(req.method(), Method::GET | Method::HEAD)
        && names_weak_tag(req, response)
}

fn names_weak_tag(req: &Request<'_>, response: &Response) -> bool {
    let mut named = req.headers().list("if-none-match");
    weak_tag(response).is_some_and(|tag| named.any(|named| named == tag))
}

/// The ETag of the response when it is compressed. One that loses its date gets a tag made of it.
fn weak_tag(response: &Response) -> Option<Vec<u8>> {
    let headers = response.headers();
    if let Some(tag) = headers.get("etag") {
        return Some([b"W/", tag.strip_prefix(b"W/").unwrap_or(tag)].concat());
    }
    let date = headers
        .get("last-modified")
        .filter(|_| offers_ranges(response))?;
    let date = date.iter().filter(|byte| byte.is_ascii_alphanumeric());
    Some(b"W/\"".iter().chain(date).chain(b"\"").copied().collect())
}

fn offers_ranges(response: &Response) -> bool {
    response.headers().has_token("accept-ranges", "bytes")
}
