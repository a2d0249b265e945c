//! The opening handshake: RFC 6455, section 4.2.

use std::time::Duration;

use tungstenite::handshake::derive_accept_key;

use super::WebSocket;
use super::origin::Origins;
use crate::{Error, Method, Request, Response, StatusCode, Version, WaitError, is_draining};

const VERSION: &str = "13";

/// Answers a handshake with the [default settings](Acceptor::new). See [`Acceptor::accept`].
pub fn accept(
    req: &Request<'_>,
    serve: impl FnOnce(&mut WebSocket) -> Result<(), Error> + 'static,
) -> Response {
    Acceptor::new().accept(req, serve)
}

/// The settings with which handshakes are answered.
///
/// ```
/// use bide_http::handler;
/// use bide_http::websocket::Acceptor;
///
/// let acceptor = Acceptor::new()
///     .protocols(["chat.v2", "chat.v1"])
///     .allow_origin("https://app.example.com")
///     .max_message_bytes(4096);
/// let app = handler(move |req| acceptor.accept(req, |socket| Ok(socket.send_text("hello")?)));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Acceptor {
    protocols: Vec<String>,
    origins: Origins,
    max_message_bytes: usize,
    ping_interval: Duration,
}

impl Acceptor {
    /// No subprotocol, no page but the server's own, messages of up to 1 MiB, and a ping after 30 s.
    pub fn new() -> Self {
        Self {
            protocols: Vec::new(),
            origins: Origins::Listed(Vec::new()),
            max_message_bytes: 1 << 20,
            ping_interval: Duration::from_secs(30),
        }
    }

    /// Sets the subprotocols that the server speaks, best first. The first that the client offers
    /// is [chosen](WebSocket::protocol). If it offers none of them, the socket opens with none.
    pub fn protocols(mut self, protocols: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.protocols = protocols.into_iter().map(Into::into).collect();
        self
    }

    /// Lets pages from `origin`, such as `https://app.example.com`, connect as well as those from
    /// the request's own host.
    ///
    /// # Panics
    ///
    /// If `origin` has no scheme, or has a path or a wildcard, so that no page could match it.
    #[track_caller]
    pub fn allow_origin(mut self, origin: &str) -> Self {
        self.origins.add(origin);
        self
    }

    /// Lets any site's pages connect. That is safe only if the socket grants nothing on the
    /// strength of cookies, HTTP authentication or the client's address.
    pub fn allow_any_origin(mut self) -> Self {
        self.origins = Origins::Any;
        self
    }

    /// Sets the size of the largest message that a client may send. More closes with 1009.
    pub fn max_message_bytes(mut self, max_bytes: usize) -> Self {
        self.max_message_bytes = max_bytes;
        self
    }

    /// Sets how long a client may be silent before it is pinged, and then before it is given up.
    /// `Duration::MAX` is never.
    ///
    /// # Panics
    ///
    /// If `interval` is zero.
    #[track_caller]
    pub fn ping_interval(mut self, interval: Duration) -> Self {
        assert!(!interval.is_zero(), "for no pings, use Duration::MAX");
        self.ping_interval = interval;
        self
    }

    /// Answers a handshake with a 101, after which `serve` has the socket, on a coroutine.
    ///
    /// Any other request is refused with the reason as text, and `serve` is dropped:
    ///
    /// | Status | Request |
    /// |---|---|
    /// | 405 | is not a GET |
    /// | 426 | asks for no upgrade to WebSocket, or for a version other than 13 |
    /// | 400 | has a bad key, or a body |
    /// | 403 | is from a page whose origin is not allowed |
    /// | 503 | comes during a drain |
    pub fn accept(
        &self,
        req: &Request<'_>,
        serve: impl FnOnce(&mut WebSocket) -> Result<(), Error> + 'static,
    ) -> Response {
        let key = match self.check(req) {
            Ok(key) => key,
            Err(refusal) => return refusal,
        };
        let protocol = self.choose_protocol(req);
        let (agreed, max_bytes, pings) = (
            protocol.cloned(),
            self.max_message_bytes,
            self.ping_interval,
        );
        let mut response = Response::upgrade("websocket", move |stream| {
            WebSocket::new(stream, agreed, max_bytes, pings).serve(serve)
        });
        response.set_header("sec-websocket-accept", derive_accept_key(key));
        if let Some(protocol) = protocol {
            response.set_header("sec-websocket-protocol", protocol);
        }
        response
    }

    /// The key of a good handshake, or else the refusal.
    fn check<'a>(&self, req: &Request<'a>) -> Result<&'a [u8], Response> {
        let refusal = |status, reason: &str| Response::from(Error::new(status, reason));
        let upgrade_required = |reason| {
            refusal(StatusCode::UPGRADE_REQUIRED, reason)
                .with_header("upgrade", "websocket")
                .with_header("sec-websocket-version", VERSION)
        };
        let headers = req.headers();

        if req.method() != Method::GET {
            let reason = "a WebSocket opens with GET";
            return Err(refusal(StatusCode::METHOD_NOT_ALLOWED, reason).with_header("allow", "GET"));
        }
        if req.version() != Version::HTTP_11
            || !headers.has_token("upgrade", "websocket")
            || !headers.has_token("connection", "upgrade")
        {
            return Err(upgrade_required(
                "this is a WebSocket: it needs HTTP/1.1 with `Upgrade: websocket` and \
                 `Connection: upgrade`, which a proxy must pass on",
            ));
        }
        if headers.get_only("sec-websocket-version") != Some(VERSION.as_bytes()) {
            return Err(upgrade_required("Sec-WebSocket-Version must be 13"));
        }
        let Some(key) = headers
            .get_only("sec-websocket-key")
            .filter(|key| is_key(key))
        else {
            let reason = "there must be one Sec-WebSocket-Key, of 16 bytes in base64";
            return Err(refusal(StatusCode::BAD_REQUEST, reason));
        };
        if req.body_length() != Some(0) {
            return Err(refusal(
                StatusCode::BAD_REQUEST,
                "a WebSocket handshake has no body",
            ));
        }
        if !self.origins.admit(req) {
            let reason =
                "Origin is neither this request's Host nor an origin that the server allows";
            return Err(refusal(StatusCode::FORBIDDEN, reason));
        }
        if is_draining() {
            return Err(Error::from(WaitError::Drained).into());
        }
        Ok(key)
    }

    fn choose_protocol(&self, req: &Request<'_>) -> Option<&String> {
        let offered = req.headers().list("sec-websocket-protocol");
        let is_offered = |ours: &&String| offered.clone().any(|theirs| theirs == ours.as_bytes());
        self.protocols.iter().find(is_offered)
    }
}

impl Default for Acceptor {
    fn default() -> Self {
        Self::new()
    }
}

/// Sixteen bytes in base64 are 22 digits and two of padding.
fn is_key(key: &[u8]) -> bool {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    key.strip_suffix(b"==")
        .is_some_and(|digits| digits.len() == 22 && digits.iter().all(is_digit))
}
