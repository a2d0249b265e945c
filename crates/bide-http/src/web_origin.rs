//! The origin of a web page (RFC 6454), as CORS and WebSocket compare it.

use http::uri::Authority;

/// `origin` as browsers send it: in lower case, with no default port and no final slash.
///
/// `None` if no page has it: it lacks a scheme, or has a path, a user or a wildcard.
pub(crate) fn canonical(origin: &str) -> Option<String> {
    let origin = origin.trim().trim_end_matches('/').to_ascii_lowercase();
    let (scheme, rest) = origin.split_once("://")?;
    let authority: Authority = rest.parse().ok()?;
    let host = authority.host();
    if scheme.is_empty() || host.is_empty() || origin.contains(['*', ',']) {
        return None;
    }
    let port = match rest.strip_prefix(host)? {
        "" => None,
        _ => Some(authority.port_u16()?),
    };
    Some(match (scheme, port) {
        (_, None) | ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{host}"),
        (_, Some(port)) => format!("{scheme}://{host}:{port}"),
    })
}
