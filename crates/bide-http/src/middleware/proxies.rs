//! The client behind a proxy, by `Forwarded` (RFC 7239) or `X-Forwarded-For`.
//!
//! Each proxy adds its peer at the right of whatever the client sent. So headers are read from the
//! right, and nothing left of the first address that is not a named proxy is even parsed.

use std::iter;
use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net};

use super::InvalidSetting;
use crate::{Answer, Layer, Next, Request};

/// Believes the proxies that you name about who the client is. [`ClientInfo::of`] gives the result.
///
/// A proxy is an address (`10.0.0.7`), a network (`fd00::/8`), or `unix` for whatever connects to a
/// Unix socket. Choose the constructor for the header that your proxies write: the other header
/// comes from the client, and is never read.
///
/// ```
/// use bide_http::middleware::{ClientInfo, TrustedProxies};
/// use bide_http::{Response, handler};
///
/// let layer = TrustedProxies::x_forwarded(["127.0.0.1", "10.0.0.0/8", "unix"])?;
/// let route = handler(|req| Response::text(format!("{:?}", ClientInfo::of(req).ip)));
/// # Ok::<(), bide_http::middleware::InvalidSetting>(())
/// ```
#[derive(Debug, Clone)]
#[must_use = "a layer does nothing until it is registered"]
pub struct TrustedProxies {
    dialect: Dialect,
    networks: Vec<IpNet>,
    unix: bool,
}

#[derive(Debug, Clone, Copy)]
enum Dialect {
    Forwarded,
    XForwarded,
}

/// Who made a request, and how.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientInfo {
    /// The client's address, unless it came over a Unix socket, or its proxy hid or garbled it. An
    /// IPv4 address is never in its IPv6 form.
    pub ip: Option<IpAddr>,
    /// Whether the client spoke HTTPS.
    pub https: bool,
}

impl ClientInfo {
    /// What [`TrustedProxies`] found, or else the connection's own peer and scheme.
    #[must_use]
    pub fn of(req: &Request<'_>) -> Self {
        req.attached()
            .copied()
            .unwrap_or_else(|| Self::connected(req))
    }

    /// `https` or `http`.
    #[must_use]
    pub fn scheme(&self) -> &'static str {
        if self.https { "https" } else { "http" }
    }

    fn connected(req: &Request<'_>) -> Self {
        Self {
            ip: req.peer_addr().map(|peer| peer.ip().to_canonical()),
            https: req.is_tls(),
        }
    }
}

impl TrustedProxies {
    /// For proxies that add to `X-Forwarded-For` and set `X-Forwarded-Proto`. If none of them sets
    /// the second, the scheme is the client's own word.
    ///
    /// # Errors
    ///
    /// If a proxy is not an address, a network or `unix`.
    pub fn x_forwarded(
        proxies: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, InvalidSetting> {
        Self::new(Dialect::XForwarded, proxies)
    }

    /// For proxies that add to `Forwarded`, with `for` and `proto`.
    ///
    /// # Errors
    ///
    /// If a proxy is not an address, a network or `unix`.
    pub fn forwarded(proxies: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, InvalidSetting> {
        Self::new(Dialect::Forwarded, proxies)
    }

    fn new(
        dialect: Dialect,
        proxies: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, InvalidSetting> {
        let (mut networks, mut unix) = (Vec::new(), false);
        for proxy in proxies {
            match proxy.as_ref().trim() {
                "unix" => unix = true,
                network => networks.push(parse_network(network)?),
            }
        }
        Ok(Self {
            dialect,
            networks,
            unix,
        })
    }

    fn trusts(&self, ip: IpAddr) -> bool {
        self.networks.iter().any(|network| network.contains(&ip))
    }

    /// Follows the chain of proxies back from `peer`, which is one of them.
    fn client_behind(&self, peer: ClientInfo, req: &Request<'_>) -> ClientInfo {
        let headers = req.headers();
        let mut client = peer;
        let name = match self.dialect {
            Dialect::Forwarded => "forwarded",
            Dialect::XForwarded => {
                let line = headers.get_all("x-forwarded-proto").last();
                let scheme = line.and_then(|line| from_the_right(line, b',').next());
                client.https = scheme.map_or(peer.https, is_secure);
                "x-forwarded-for"
            }
        };
        let lines: Vec<_> = headers.get_all(name).collect();
        for entry in lines
            .iter()
            .rev()
            .flat_map(|line| from_the_right(line, b','))
        {
            match self.dialect {
                Dialect::Forwarded => {
                    client.ip = parameter(entry, "for").and_then(parse_node);
                    client.https = parameter(entry, "proto").map_or(client.https, is_secure);
                }
                Dialect::XForwarded => client.ip = parse_node(entry),
            }
            if !client.ip.is_some_and(|ip| self.trusts(ip)) {
                break;
            }
        }
        client
    }
}

impl Layer for TrustedProxies {
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        let peer = ClientInfo::connected(req);
        if peer.ip.map_or(self.unix, |ip| self.trusts(ip)) {
            req.attach(self.client_behind(peer, req));
        }
        next.run(req)
    }
}

fn parse_network(text: &str) -> Result<IpNet, InvalidSetting> {
    // An address is parsed by the standard library, which refuses the ambiguous `010.0.0.1`.
    let (address, prefix) = text.split_once('/').unzip();
    let network = address.unwrap_or(text).parse().ok().and_then(|ip: IpAddr| {
        prefix.map_or(Some(ip.into()), |bits| {
            IpNet::new(ip, bits.parse().ok()?).ok()
        })
    });
    network.map(canonical).ok_or_else(|| {
        let advice = "give an IP address, a network such as 10.0.0.0/8, or `unix`";
        InvalidSetting::new("proxy", text, advice)
    })
}

/// Peers are compared in their IPv4 form, so a network within `::ffff:0:0/96` has to be too.
fn canonical(network: IpNet) -> IpNet {
    match (network.addr().to_canonical(), network.prefix_len()) {
        (IpAddr::V4(ip), bits @ 96..) => Ipv4Net::new_assert(ip, bits - 96).into(),
        _ => network,
    }
}

/// The trimmed, non-empty parts of `text`, last first. A separator in quotes does not separate.
///
/// Read from the left, a quote that the client left open would swallow what the proxy added.
fn from_the_right(mut text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let mut start = Some(text.len()).filter(|&length| length > 0)?;
        let mut quoted = false;
        while let [before @ .., byte] = &text[..start]
            && (quoted || *byte != separator)
        {
            if *byte == b'"' {
                // The quote that opens a value follows an equals sign, never a backslash.
                quoted = !quoted || before.ends_with(b"\\");
            }
            start -= 1;
        }
        let part = &text[start..];
        text = &text[..start.saturating_sub(1)];
        Some(part.trim_ascii())
    })
    .filter(|part| !part.is_empty())
}

/// The unquoted value of the parameter `name` in one element of `Forwarded`, if it has just one.
fn parameter<'a>(element: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut values = from_the_right(element, b';').filter_map(|pair| {
        let (key, rest) = pair.split_at_checked(name.len())?;
        rest.strip_prefix(b"=")
            .filter(|_| key.eq_ignore_ascii_case(name.as_bytes()))
    });
    match (values.next()?, values.next()) {
        ([b'"', value @ .., b'"'] | value, None) => Some(value),
        (_, Some(_)) => None,
    }
}

/// An address, with or without brackets and a port.
fn parse_node(node: &[u8]) -> Option<IpAddr> {
    let node = str::from_utf8(node).ok()?;
    let host = match (node.strip_prefix('['), node.split_once(':')) {
        (Some(bracketed), _) => bracketed.split_once(']')?.0,
        (None, Some((host, port))) if !port.contains(':') => host,
        (None, _) => node,
    };
    host.parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

/// Some proxies say `wss` of a WebSocket handshake.
fn is_secure(scheme: &[u8]) -> bool {
    scheme.eq_ignore_ascii_case(b"https") || scheme.eq_ignore_ascii_case(b"wss")
}
