//! The answers to requests that no route takes.

use std::cell::Cell;
use std::mem;
use std::rc::Rc;

use super::entry::{Entry, Onion, Target};
use super::frozen::routed_segments;
use super::tree::{Node, Search};
use crate::{Answer, Error, Handler, Method, Request, Response, StatusCode, discard_body, handler};

/// Past this, a new connection costs the client less than sending the rest of an unwanted body.
const MAX_DISCARDED_BYTES: u64 = 256 * 1024;

/// The program's replacements for the automatic answers.
#[derive(Clone, Default)]
pub(super) struct Fallbacks {
    pub(super) path: Option<Rc<dyn Handler>>,
    pub(super) method: Option<Rc<dyn Handler>>,
}

impl Fallbacks {
    pub(super) fn inherit(&mut self, outer: &Self) {
        self.path = self.path.take().or_else(|| outer.path.clone());
        self.method = self.method.take().or_else(|| outer.method.clone());
    }
}

/// One router's answers to misses, each inside its layers.
pub(super) struct Misses {
    pub(super) unknown_path: Rc<dyn Handler>,
    pub(super) unknown_method: Rc<dyn Handler>,
}

impl Misses {
    pub(super) fn new(fallbacks: &Fallbacks, onion: &Onion, allow: &Rc<Allow>) -> Self {
        let unknown_path = match &fallbacks.path {
            Some(fallback) => onion.around(fallback.clone()),
            None => automatic(
                onion,
                Rc::new(handler(|_| Response::status_page(StatusCode::NOT_FOUND))),
            ),
        };
        let unknown_method = match &fallbacks.method {
            Some(fallback) => onion.around(allow.told_by(fallback.clone())),
            None => automatic(onion, allow.told_by(Rc::new(options_or_405))),
        };
        Self {
            unknown_path,
            unknown_method,
        }
    }
}

fn options_or_405(req: &Request<'_>) -> Response {
    match req.method() {
        Method::OPTIONS => Response::new(StatusCode::NO_CONTENT),
        _ => Response::status_page(StatusCode::METHOD_NOT_ALLOWED),
    }
}

/// Answers a path that must reach no handler, not even a fallback, through the layers.
#[cold]
pub(super) fn refuse(
    req: &Request<'_>,
    onion: &Onion,
    status: StatusCode,
    reason: String,
) -> Answer {
    let refusal = handler(move |_| Error::new(status, &reason));
    automatic(onion, Rc::new(refusal)).handle(req)
}

/// Puts the layers around an answer of the router's own, which has no use for the request's body.
fn automatic(onion: &Onion, answer: Rc<dyn Handler>) -> Rc<dyn Handler> {
    let (chain, has_layers) = (onion.around(answer), !onion.is_empty());
    Rc::new(handler(move |req| match req.body_length() {
        Some(0) => chain.handle(req),
        _ if !has_layers || req.expects_continue() => closing(req, chain.handle(req)),
        _ => {
            let chain = chain.clone();
            discard_body(MAX_DISCARDED_BYTES, move |req| chain.handle(req))
        }
    }))
}

fn closing(req: &Request<'_>, answer: Answer) -> Answer {
    answer.map(req, |_, response| {
        *response = mem::replace(response, Response::new(StatusCode::OK)).closing();
    })
}

/// Works out the `Allow` header, by asking the tree about each method that the router knows.
pub(super) struct Allow {
    tree: Rc<Node>,
    /// Sorted by name.
    methods: Vec<Method>,
    /// For each entry, whether it is a route.
    is_route: Vec<bool>,
    buffer: Cell<String>,
}

impl Allow {
    pub(super) fn new(tree: Rc<Node>, entries: &[Entry]) -> Self {
        let mut methods = vec![Method::OPTIONS];
        for entry in entries {
            if let Target::Route(Some(method), _) = &entry.target {
                methods.push(method.clone());
                methods.extend((method == Method::GET).then_some(Method::HEAD));
            }
        }
        methods.sort_by(|a, b| a.as_str().cmp(b.as_str()));
        methods.dedup();
        let is_route = entries.iter().map(Entry::is_route).collect();
        Self {
            tree,
            methods,
            is_route,
            buffer: Cell::default(),
        }
    }

    /// `inner`, with `Allow` added to each response that lacks it.
    fn told_by(self: &Rc<Self>, inner: Rc<dyn Handler>) -> Rc<dyn Handler> {
        let allow = self.clone();
        Rc::new(handler(move |req| {
            let allow = allow.clone();
            inner
                .handle(req)
                .map(req, move |req, response| allow.tell(req, response))
        }))
    }

    fn tell(&self, req: &Request<'_>, response: &mut Response) {
        if response.headers().get("allow").is_some() {
            return;
        }
        let mut list = self.buffer.take();
        list.clear();
        for method in self
            .methods
            .iter()
            .filter(|method| self.allows(req, method))
        {
            list += if list.is_empty() { "" } else { ", " };
            list += method.as_str();
        }
        response.set_header("allow", &list);
        self.buffer.set(list);
    }

    fn allows(&self, req: &Request<'_>, method: &Method) -> bool {
        method == Method::OPTIONS
            || req.path() == "*"
            || Search::new(method)
                .find(&self.tree, routed_segments(req))
                .is_some_and(|id| self.is_route[id])
    }
}
