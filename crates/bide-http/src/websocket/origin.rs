//! Which pages may open a socket.
//!
//! A browser sends its cookies with a handshake from any site, and CORS does not apply to it. Only
//! the server's look at Origin keeps a stranger's page from acting as the user.

use crate::Request;
use crate::web_origin::canonical;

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
