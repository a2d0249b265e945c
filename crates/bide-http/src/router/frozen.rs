//! The finished router, and the dispatch of a request.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use super::entry::{Entry, Onion, RouteInfo, Target};
use super::miss::{Allow, Fallbacks, Misses, refuse};
use super::pattern::{Pattern, has_dot_segment, route_under};
use super::tree::{EntryId, Node, Search};
use super::{RouteError, Router};
use crate::{Answer, Handler, Request, Route, Segments, StatusCode};

/// A [`Router`] that can no longer change: the handler to serve or to mount. Clones are cheap.
#[derive(Clone)]
pub struct FrozenRouter(Rc<Table>);

struct Table {
    tree: Rc<Node>,
    /// One for each entry.
    endpoints: Vec<Endpoint>,
    misses: Misses,
    entries: Vec<Entry>,
    fallbacks: Fallbacks,
    onion: Onion,
    layer_count: usize,
}

enum Endpoint {
    Route(Destination),
    Misses(Misses),
}

struct Destination {
    route: Route,
    /// The handler inside all its layers.
    chain: Rc<dyn Handler>,
    /// The last outer route that this one was reached under, and the two joined.
    joined: Cell<Option<(Route, Route)>>,
}

impl FrozenRouter {
    pub(super) fn new(router: Router) -> Self {
        let Router {
            mut entries,
            tree,
            layers,
            layer_count,
            fallbacks,
            ..
        } = router;
        let (tree, layers) = (Rc::new(tree), Rc::new(layers));
        let mut onion = Onion::default();
        onion.enclose(&layers);
        for entry in &mut entries {
            entry.onion.enclose(&layers);
            if let Target::Misses(own) = &mut entry.target {
                own.inherit(&fallbacks);
            }
        }
        let allow = Rc::new(Allow::new(tree.clone(), &entries));
        let endpoint = |entry: &Entry| match &entry.target {
            Target::Route(_, handler) | Target::Mount(handler) => Endpoint::Route(Destination {
                route: entry.pattern.to_route(),
                chain: entry.onion.around(handler.clone()),
                joined: Cell::new(None),
            }),
            Target::Misses(own) => Endpoint::Misses(Misses::new(own, &entry.onion, &allow)),
        };
        Self(Rc::new(Table {
            tree,
            endpoints: entries.iter().map(endpoint).collect(),
            misses: Misses::new(&fallbacks, &onion, &allow),
            entries,
            fallbacks,
            onion,
            layer_count,
        }))
    }

    /// The routes and mounted handlers in the order that they were added, those of mounted routers
    /// among them.
    pub fn routes(&self) -> impl Iterator<Item = RouteInfo<'_>> {
        self.0
            .entries
            .iter()
            .filter(|entry| entry.is_route())
            .map(Entry::info)
    }

    /// How many [routes](Self::routes) there are.
    #[must_use]
    pub fn route_count(&self) -> usize {
        self.routes().count()
    }

    /// How many layers there are, those of mounted routers among them.
    #[must_use]
    pub fn layer_count(&self) -> usize {
        self.0.layer_count
    }

    /// The entries that stand for this router in one that mounts it at `prefix`.
    pub(super) fn entries_under(&self, prefix: &Pattern) -> Result<Vec<Entry>, RouteError> {
        let Table {
            entries,
            fallbacks,
            onion,
            ..
        } = &*self.0;
        let leaves_misses = !entries.iter().any(|entry| entry.pattern.is_root_prefix());
        let misses = leaves_misses.then(|| Entry {
            pattern: prefix.clone(),
            target: Target::Misses(fallbacks.clone()),
            onion: onion.clone(),
        });
        let moved = entries.iter().map(|entry| {
            Ok(Entry {
                pattern: entry.pattern.under(prefix)?,
                ..entry.clone()
            })
        });
        misses.map(Ok).into_iter().chain(moved).collect()
    }
}

impl Handler for FrozenRouter {
    fn handle(&self, req: &Request<'_>) -> Answer {
        let table = &*self.0;
        let outer = req.route();
        req.set_route(None);
        let segments = req.segments();
        let Some(path) = segments.remainder() else {
            // `OPTIONS *` asks about the whole server, and CONNECT names no path.
            return table.misses.answer(req, req.path() == "*");
        };
        // Another handler may have hidden this router from one that mounted it. That mount then
        // stays the request's route until a better one is found.
        let outer = outer.filter(|outer| outer.mount_depth() > 0);
        let segments = match &outer {
            None => segments,
            Some(outer) => {
                req.set_route(Some(outer.clone()));
                routed_segments(req)
            }
        };
        if has_dot_segment(path) {
            // The same answer as a file service's, which shows no difference among its refusals.
            let status = StatusCode::NOT_FOUND;
            return refuse(req, &table.onion, status, status.to_string());
        }
        let method = req.method();
        let mut search = Search::new(&method);
        let Some(id) = search.find(&table.tree, segments) else {
            return table.misses.answer(req, search.path_is_known);
        };
        let destination = match &table.endpoints[id] {
            Endpoint::Route(destination) => destination,
            Endpoint::Misses(misses) => return misses.answer(req, search.path_is_known),
        };
        // Decoding shortens a path, and only decoding can spoil a capture.
        if "/".len() + path.len() < req.path().len()
            && let Some(reason) = table.flaw_in_captures(req, id, &destination.route)
        {
            return refuse(
                req,
                &table.entries[id].onion,
                StatusCode::BAD_REQUEST,
                reason,
            );
        }
        req.set_route(Some(match outer {
            None => destination.route.clone(),
            Some(outer) => destination.route_under(outer),
        }));
        destination.chain.handle(req)
    }
}

impl Misses {
    fn answer(&self, req: &Request<'_>, path_is_known: bool) -> Answer {
        let chain = if path_is_known {
            &self.unknown_method
        } else {
            &self.unknown_path
        };
        chain.handle(req)
    }
}

impl Table {
    /// What makes a decoded capture unfit to be a parameter.
    fn flaw_in_captures(&self, req: &Request<'_>, id: EntryId, route: &Route) -> Option<String> {
        route.captures().iter().find_map(|capture| {
            let value = capture.value(req.mounted_segments());
            // A tail is one string, in which a slash that was encoded looks like any other. It
            // must not spell a path that would have gone elsewhere.
            let leads_elsewhere = || {
                let before = req.mounted_segments().take(capture.segment);
                let respelled = before.chain(value.split(|&byte| byte == b'/'));
                Search::new(&req.method()).find(&self.tree, respelled) != Some(id)
            };
            let flaw = if str::from_utf8(value).is_err() {
                "it is not UTF-8"
            } else if capture.tail && leads_elsewhere() {
                "an encoded slash makes it ambiguous"
            } else {
                return None;
            };
            Some(format!("bad path parameter `{}`: {flaw}", capture.name))
        })
    }
}

impl Destination {
    fn route_under(&self, outer: Route) -> Route {
        let joined = match self.joined.take() {
            Some((last, joined)) if last == outer => joined,
            _ => route_under(&outer, &self.route),
        };
        self.joined.set(Some((outer, joined.clone())));
        joined
    }
}

/// The segments for a router to match. The bare prefix of its mount counts as `/`.
#[inline]
pub(super) fn routed_segments<'a>(req: &Request<'a>) -> Segments<'a> {
    req.mounted_segments().or_root()
}

impl fmt::Debug for FrozenRouter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let routes: Vec<_> = self.routes().map(|route| route.to_string()).collect();
        f.debug_struct("FrozenRouter")
            .field("routes", &routes)
            .field("layers", &self.layer_count())
            .finish()
    }
}
