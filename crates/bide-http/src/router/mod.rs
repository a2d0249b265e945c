//! Routing by method and path, and by host.

mod entry;
mod error;
mod frozen;
mod hosts;
mod miss;
mod pattern;
mod tree;

use std::any::Any;
use std::fmt;
use std::rc::Rc;

pub use self::entry::RouteInfo;
use self::entry::{Entry, Target};
pub use self::error::{Rejected, RouteError};
pub use self::frozen::FrozenRouter;
pub use self::hosts::HostMux;
use self::miss::Fallbacks;
use self::pattern::Pattern;
use self::tree::Node;
use crate::layer::Layers;
use crate::{Handler, IntoAnswer, Layer, Method, Next, Request};

const DEFAULT_MAX_ROUTES: usize = 4096;

/// Routes and middleware, while they are being put together. [`freeze`](Self::freeze) makes a
/// handler of them.
///
/// Needs the `router` feature, which is on by default.
///
/// | Segment of a pattern | Matches |
/// |---|---|
/// | `users` | that text, once the request's segment is percent-decoded |
/// | `{id}` | any one segment that is not empty |
/// | `{*rest}`, at the end | the rest of the path, which may be empty |
///
/// From left to right, a literal beats a capture, which beats a tail, which beats a mount. The best
/// route that has both the path and the method wins, whatever order the routes were added in. A
/// final slash counts: `/users` and `/users/` are two paths. HEAD is served by GET, and 404, 405 and
/// OPTIONS are answered automatically. A path with `.` or `..` as a segment is a 404.
///
/// ```
/// use bide_http::testing::Host;
/// use bide_http::{Response, Router};
///
/// let mut app = Router::new();
/// app.get("/users/{id}", |req| Response::text(req.param("id")));
/// app.get("/double/{n}", |req| {
///     let n: u32 = req.parse_param("n")?;
///     Ok(Response::text((u64::from(n) * 2).to_string()))
/// });
///
/// let host = Host::new(app.freeze()?);
/// assert_eq!(host.get("/users/ada").text(), "ada");
/// assert_eq!(host.get("/double/x").status(), 400);
/// # Ok::<(), bide_http::RouteError>(())
/// ```
pub struct Router {
    entries: Vec<Entry>,
    tree: Node,
    fallbacks: Fallbacks,
    layers: Layers,
    route_count: usize,
    layer_count: usize,
    max_routes: usize,
    /// The first mistake, for `freeze` to report.
    error: Option<RouteError>,
}

macro_rules! method_routes {
    ($($name:ident => $method:ident,)*) => {$(
        #[doc = concat!("Adds a closure as the [route](Self::route) for ", stringify!($method), ".")]
        pub fn $name<R: IntoAnswer>(
            &mut self,
            pattern: &str,
            handler: impl Fn(&Request<'_>) -> R + 'static,
        ) -> &mut Self {
            self.route(Method::$method, pattern, handler)
        }
    )*};
}

impl Router {
    /// A router with no routes and no layers.
    #[must_use]
    pub fn new() -> Self {
        Self {
            entries: Vec::new(),
            tree: Node::default(),
            fallbacks: Fallbacks::default(),
            layers: Layers::default(),
            route_count: 0,
            layer_count: 0,
            max_routes: DEFAULT_MAX_ROUTES,
            error: None,
        }
    }

    method_routes! {
        get => GET,
        head => HEAD,
        post => POST,
        put => PUT,
        patch => PATCH,
        delete => DELETE,
        options => OPTIONS,
    }

    /// Adds a closure for every method that has no route of its own with this pattern.
    pub fn any<R: IntoAnswer>(
        &mut self,
        pattern: &str,
        handler: impl Fn(&Request<'_>) -> R + 'static,
    ) -> &mut Self {
        let outcome = self.try_add_route(None, pattern, handler);
        self.note(outcome)
    }

    /// Adds a route. If its pattern is bad or taken, [`freeze`](Self::freeze) says so.
    pub fn route(
        &mut self,
        method: Method,
        pattern: &str,
        handler: impl Handler + 'static,
    ) -> &mut Self {
        let outcome = self.try_route(method, pattern, handler);
        self.note(outcome)
    }

    /// Gives `handler` the path `prefix` and every path below it, but for those with a route.
    ///
    /// The prefix may have captures. The handler finds the rest of the path in
    /// [`Request::mounted_segments`].
    ///
    /// The routes of a [`FrozenRouter`] join this router's, and keep their own layers inside this
    /// router's. Its `/` is served at the prefix, with or without a slash. Misses below the prefix
    /// pass through its layers to its fallbacks, or to this router's if it has none.
    pub fn mount(&mut self, prefix: &str, handler: impl Handler + 'static) -> &mut Self {
        let outcome = self.try_mount(prefix, handler);
        self.note(outcome)
    }

    /// Adds a layer inside the earlier ones. It wraps every route and every miss, whenever those
    /// are added.
    pub fn layer(&mut self, layer: impl Layer + 'static) -> &mut Self {
        let outcome = self.try_layer(layer);
        self.note(outcome)
    }

    /// Adds a closure as a [layer](Self::layer).
    pub fn wrap<R: IntoAnswer>(
        &mut self,
        layer: impl Fn(&Request<'_>, Next<'_>) -> R + 'static,
    ) -> &mut Self {
        self.layer(layer)
    }

    /// Answers requests whose path has no route, in place of the 404.
    pub fn fallback<R: IntoAnswer>(
        &mut self,
        handler: impl Fn(&Request<'_>) -> R + 'static,
    ) -> &mut Self {
        self.fallbacks.path = Some(Rc::new(handler));
        self
    }

    /// Answers requests whose path has routes only for other methods, in place of the 405 and the
    /// automatic OPTIONS. A response that has no `Allow` header is given one.
    pub fn method_fallback<R: IntoAnswer>(
        &mut self,
        handler: impl Fn(&Request<'_>) -> R + 'static,
    ) -> &mut Self {
        self.fallbacks.method = Some(Rc::new(handler));
        self
    }

    /// Sets the most routes, and likewise the most layers, that can be added. It is 4,096 at first.
    pub fn max_routes(&mut self, max: usize) -> &mut Self {
        self.max_routes = max;
        self
    }

    /// Ends the building.
    ///
    /// # Errors
    ///
    /// The first route, mount or layer that could not be added.
    pub fn freeze(mut self) -> Result<FrozenRouter, RouteError> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        // The limit may have been lowered after the last addition.
        self.check_limits(0, &self.entries, 0)?;
        Ok(FrozenRouter::new(self))
    }

    /// [`route`](Self::route), with any mistake reported at once.
    ///
    /// # Errors
    ///
    /// If the pattern is bad or taken, or the router is full. The router is then unchanged.
    pub fn try_route<H: Handler + 'static>(
        &mut self,
        method: Method,
        pattern: &str,
        handler: H,
    ) -> Result<(), Rejected<H>> {
        self.try_add_route(Some(method), pattern, handler)
    }

    /// [`mount`](Self::mount), with any mistake reported at once.
    ///
    /// # Errors
    ///
    /// If the prefix is bad or taken, or a mounted router's routes are taken or do not fit. The
    /// router is then unchanged.
    pub fn try_mount<H: Handler + 'static>(
        &mut self,
        prefix: &str,
        handler: H,
    ) -> Result<(), Rejected<H>> {
        let prefix = Pattern::parse_prefix(prefix);
        let Some(router) = (&handler as &dyn Any).downcast_ref::<FrozenRouter>() else {
            return self.try_add_handler(prefix, handler, Target::Mount);
        };
        prefix
            .and_then(|prefix| self.add(router.entries_under(&prefix)?, router.layer_count()))
            .map_err(|error| Rejected {
                error,
                value: handler,
            })
    }

    /// [`layer`](Self::layer), with any mistake reported at once.
    ///
    /// # Errors
    ///
    /// If the router is full. It is then unchanged.
    pub fn try_layer<L: Layer + 'static>(&mut self, layer: L) -> Result<(), Rejected<L>> {
        if let Err(error) = self.add(Vec::new(), 1) {
            return Err(Rejected {
                error,
                value: layer,
            });
        }
        self.layers.0.push(Rc::new(layer));
        Ok(())
    }

    /// The routes and mounted handlers so far, those of mounted routers among them.
    pub fn routes(&self) -> impl Iterator<Item = RouteInfo<'_>> {
        self.entries
            .iter()
            .filter(|entry| entry.is_route())
            .map(Entry::info)
    }

    /// How many [routes](Self::routes) there are.
    #[must_use]
    pub fn route_count(&self) -> usize {
        self.route_count
    }

    /// How many layers there are, those of mounted routers among them.
    #[must_use]
    pub fn layer_count(&self) -> usize {
        self.layer_count
    }

    fn note<T>(&mut self, outcome: Result<(), Rejected<T>>) -> &mut Self {
        if let Err(rejected) = outcome {
            self.error.get_or_insert(rejected.error);
        }
        self
    }

    fn try_add_route<H: Handler + 'static>(
        &mut self,
        method: Option<Method>,
        pattern: &str,
        handler: H,
    ) -> Result<(), Rejected<H>> {
        self.try_add_handler(Pattern::parse(pattern), handler, |handler| {
            Target::Route(method, handler)
        })
    }

    fn try_add_handler<H: Handler + 'static>(
        &mut self,
        pattern: Result<Pattern, RouteError>,
        handler: H,
        target: impl FnOnce(Rc<dyn Handler>) -> Target,
    ) -> Result<(), Rejected<H>> {
        let handler = Rc::new(handler);
        let target = target(handler.clone());
        let outcome = pattern.and_then(|pattern| self.add(vec![Entry::new(pattern, target)], 0));
        outcome.map_err(|error| Rejected {
            error,
            value: Rc::into_inner(handler).expect("a refused entry has been dropped"),
        })
    }

    /// Adds all of `entries` and counts `layers` more, or changes nothing.
    fn add(&mut self, entries: Vec<Entry>, layers: usize) -> Result<(), RouteError> {
        self.check_limits(self.route_count, &entries, layers)?;
        entries
            .iter()
            .try_for_each(|entry| self.check_vacant(entry))?;
        self.layer_count += layers;
        for entry in entries {
            for form in entry.pattern.forms() {
                self.tree.insert(form, entry.claim(), self.entries.len());
            }
            self.route_count += usize::from(entry.is_route());
            self.entries.push(entry);
        }
        Ok(())
    }

    fn check_limits(
        &self,
        routes_before: usize,
        entries: &[Entry],
        more_layers: usize,
    ) -> Result<(), RouteError> {
        let max = self.max_routes;
        let mut routes = entries.iter().filter(|entry| entry.is_route());
        if let Some(excess) = routes.nth(max.saturating_sub(routes_before)) {
            return Err(RouteError::TooManyRoutes {
                route: excess.info().to_string(),
                max,
            });
        }
        if self.layer_count + more_layers > max {
            return Err(RouteError::TooManyLayers { max });
        }
        Ok(())
    }

    fn check_vacant(&self, entry: &Entry) -> Result<(), RouteError> {
        let claim = entry.claim();
        match entry
            .pattern
            .forms()
            .find_map(|form| self.tree.rival(form, &claim))
        {
            None => Ok(()),
            Some(rival) => Err(RouteError::Conflict {
                route: entry.info().to_string(),
                earlier: self.entries[rival].info().to_string(),
            }),
        }
    }
}

impl Default for Router {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router")
            .field("routes", &self.route_count)
            .field("layers", &self.layer_count)
            .field("error", &self.error)
            .finish_non_exhaustive()
    }
}
