//! Routing by the host that a request names.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::{self, Write as _};
use std::net::Ipv6Addr;
use std::rc::Rc;

use super::RouteError;
use crate::{Answer, AnswerState, Handler, Request, Response, StatusCode};

/// Hands each request to the router, or other handler, for its host.
///
/// Needs the `router` feature, which is on by default.
///
/// Letter case, the port and a final dot do not count. `*.example.com` takes every name below
/// `example.com`, at any depth, but not that name itself. An exact name beats a wildcard, and a
/// longer wildcard a shorter one. Any other request goes to the [default](Self::set_default), or is
/// a 421.
///
/// Clones are the same mux, so one that is kept can change the hosts while serving. A request in
/// flight keeps the handler that it began with.
///
/// ```
/// use bide_http::testing::{Call, Host};
/// use bide_http::{HostMux, Response, handler};
///
/// let hosts = HostMux::new();
/// hosts.set("example.com", handler(|_req| Response::text("old")))?;
/// let server = Host::new(hosts.clone());
///
/// hosts.set("example.com", handler(|_req| Response::text("new")))?;
/// assert_eq!(server.fetch(Call::get("/").header("host", "Example.com:8080")).text(), "new");
/// assert_eq!(server.fetch(Call::get("/").header("host", "example.org")).status(), 421);
/// # Ok::<(), bide_http::RouteError>(())
/// ```
#[derive(Clone, Default)]
pub struct HostMux(Rc<RefCell<Hosts>>);

#[derive(Default)]
struct Hosts {
    /// By canonical name. A wildcard is kept without its star, as `.example.com`.
    named: BTreeMap<Box<str>, Rc<dyn Handler>>,
    default: Option<Rc<dyn Handler>>,
    /// Room for the current request's canonical name.
    buffer: String,
}

/// The longest name that DNS can carry. It also bounds the search for a wildcard.
const MAX_NAME_BYTES: usize = 253;

// A handler that is let go of is dropped after the borrow has ended: its `Drop` may use the mux.
impl HostMux {
    /// A mux with no hosts.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives `host` to `handler`, in place of any earlier one.
    ///
    /// # Errors
    ///
    /// If `host` is not a name, a wildcard or an IP address. The mux is then unchanged.
    pub fn set(&self, host: &str, handler: impl Handler + 'static) -> Result<(), RouteError> {
        let key = parse_host(host).map_err(|reason| RouteError::bad_pattern(host, reason))?;
        let _earlier = self
            .0
            .borrow_mut()
            .named
            .insert(key.into(), Rc::new(handler));
        Ok(())
    }

    /// Takes away the handler that was [set](Self::set) for `host`, and says whether there was one.
    pub fn remove(&self, host: &str) -> bool {
        let earlier = parse_host(host)
            .ok()
            .and_then(|key| self.0.borrow_mut().named.remove(&*key));
        earlier.is_some()
    }

    /// Gives `handler` the requests that name no known host, in place of any earlier default.
    pub fn set_default(&self, handler: impl Handler + 'static) {
        let _earlier = self.0.borrow_mut().default.replace(Rc::new(handler));
    }
}

impl Handler for HostMux {
    fn handle(&self, req: &Request<'_>) -> Answer {
        let Some(handler) = self.0.borrow_mut().find(req.host().unwrap_or_default()) else {
            return Response::status_page(StatusCode::MISDIRECTED_REQUEST).into();
        };
        let answer = handler.handle(req);
        if answer.state() != AnswerState::Ready {
            req.attach(InFlight { _handler: handler });
        }
        answer
    }
}

/// Keeps a handler, and what its layers own, alive for a request that is not answered yet.
struct InFlight {
    _handler: Rc<dyn Handler>,
}

impl Hosts {
    fn find(&mut self, authority: &str) -> Option<Rc<dyn Handler>> {
        let name = &mut self.buffer;
        write_canonical(without_port(authority), name);
        let is_name = name.len() <= MAX_NAME_BYTES && !name.starts_with('.');
        let wildcards = name.match_indices('.').map(|(dot, _)| &name[dot..]);
        let mut keys = [name.as_str()]
            .into_iter()
            .chain(wildcards)
            .take_while(|_| is_name);
        keys.find_map(|key| self.named.get(key))
            .or(self.default.as_ref())
            .cloned()
    }
}

fn without_port(authority: &str) -> &str {
    match authority.rsplit_once(':') {
        Some((host, _)) if !authority.ends_with(']') => host,
        _ => authority,
    }
}

/// Writes the one spelling that all spellings of `host` share.
fn write_canonical(host: &str, out: &mut String) {
    out.clear();
    if let Some(address) = ipv6(host) {
        write!(out, "[{address}]").expect("a string takes any write");
    } else {
        out.push_str(host.strip_suffix('.').unwrap_or(host));
        out.make_ascii_lowercase();
    }
}

fn ipv6(host: &str) -> Option<Ipv6Addr> {
    host.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
}

/// The key for a host as a program writes it.
fn parse_host(host: &str) -> Result<String, &'static str> {
    if let Some(address) = ipv6(host).or_else(|| host.parse().ok()) {
        return Ok(format!("[{address}]"));
    }
    let mut key = String::new();
    write_canonical(host, &mut key);
    let name = key.strip_prefix("*.").unwrap_or(&key);
    let is_label = |label: &str| {
        !label.is_empty()
            && label
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if name.contains('/') {
        Err("write the host alone, with no scheme or path")
    } else if name.contains(':') {
        Err("ports are ignored: leave it out")
    } else if name.contains('*') {
        Err("a wildcard is written `*.example.com`; `set_default` takes every host")
    } else if !name.is_ascii() {
        Err("clients send such a name in Punycode: write its `xn--` form")
    } else if name.len() > MAX_NAME_BYTES || !name.split('.').all(is_label) {
        Err("a host is up to 253 letters, digits, `-` and `_`, in labels joined by dots")
    } else {
        Ok(key.trim_start_matches('*').to_owned())
    }
}

impl fmt::Debug for HostMux {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.0.borrow();
        f.debug_struct("HostMux")
            .field("hosts", &hosts.named.keys())
            .field("has_default", &hosts.default.is_some())
            .finish()
    }
}
