//! Which pages may open a socket.
//!
//! A browser sends its cookies with a handshake from any site, and CORS does not apply to it. Only
//! the server's look at Origin keeps a stranger's page from acting as the user.

use crate::Request;

/// The origins that are allowed besides the server's own.
#[derive(Debug, Clone)]
pub(super) enum Origins {
    Listed(Vec<String>),
    Any,
}

impl Origins {
    #[track_caller]
    pub(super) fn add(&mut self, origin: &str) {
        let Some(origin) = canonical(origin) else {
            panic!(
                "{origin:?} is not an origin: write it as \"https://example.com\", with no path or wildcard"
            );
        };
        if let Self::Listed(listed) = self {
            listed.push(origin);
        }
    }

    /// Whether `req` may go on. One with no Origin is not from a browser.
    pub(super) fn admit(&self, req: &Request<'_>) -> bool {
        let Self::Listed(listed) = self else {
            return true;
        };
        req.headers().get_all("origin").all(|origin| {
            let origin = str::from_utf8(origin).ok().and_then(canonical);
            origin.is_some_and(|origin| listed.contains(&origin) || is_own(&origin, req))
        })
    }
}

/// A plain connection may have been TLS as far as a proxy, so its own page may have either scheme.
fn is_own(origin: &str, req: &Request<'_>) -> bool {
    let own = |scheme| canonical(&format!("{scheme}://{}", req.host()?));
    let has = |scheme| own(scheme).is_some_and(|own| own == origin);
    has("https") || (!req.is_tls() && has("http"))
}

/// An origin as browsers write it: in lower case, with no default port and no final slash.
fn canonical(origin: &str) -> Option<String> {
    let origin = origin.trim().to_ascii_lowercase();
    let (scheme, host) = origin.split_once("://")?;
    let host = host.strip_suffix('/').unwrap_or(host);
    let portless = match scheme {
        "http" => host.strip_suffix(":80"),
        "https" => host.strip_suffix(":443"),
        _ => None,
    };
    let host = portless.unwrap_or(host);
    let valid = !host.is_empty() && !host.contains(['/', '*', '?', '#', '@', ',', ' ']);
    valid.then(|| format!("{scheme}://{host}"))
}
