//! The slot in which a router notes what it matched.

use std::fmt::Display;
use std::rc::Rc;
use std::str::FromStr;

use super::query::parse_named;
use crate::{Error, Request, Segments};

/// A matched pattern, and where in the path its captures lie.
///
/// A router makes one for each route when it is built, and [sets](Request::set_route) it on each
/// request that matches, which costs no allocation. Clones are cheap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route(Rc<Shape>);

#[derive(Debug, PartialEq, Eq)]
struct Shape {
    pattern: Box<str>,
    captures: Box<[Capture]>,
    mount_depth: usize,
}

/// One named capture of a [`Route`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Capture {
    /// The name that [`Request::param`] knows it by.
    pub name: Box<str>,
    /// Its index among the [segments](Request::segments) of the whole path.
    pub segment: usize,
    /// Whether it takes the following segments too.
    pub tail: bool,
}

impl Capture {
    /// The decoded bytes that it takes from `segments`.
    #[inline]
    #[must_use]
    pub fn value<'a>(&self, segments: Segments<'a>) -> &'a [u8] {
        let mut rest = segments.after(self.segment);
        let value = if self.tail {
            rest.remainder()
        } else {
            rest.next()
        };
        value.unwrap_or_default()
    }
}

impl Route {
    /// A route whose handler is mounted under the first `mount_depth` segments of the path.
    #[must_use]
    pub fn new(pattern: &str, captures: Vec<Capture>, mount_depth: usize) -> Self {
        Self(Rc::new(Shape {
            pattern: pattern.into(),
            captures: captures.into(),
            mount_depth,
        }))
    }

    /// The pattern, such as `/users/{id}`.
    #[inline]
    #[must_use]
    pub fn pattern(&self) -> &str {
        &self.0.pattern
    }

    /// The captures, from left to right.
    #[inline]
    #[must_use]
    pub fn captures(&self) -> &[Capture] {
        &self.0.captures
    }

    /// How many segments of the path lead to the mounted handler.
    #[inline]
    #[must_use]
    pub fn mount_depth(&self) -> usize {
        self.0.mount_depth
    }
}

impl<'a> Request<'a> {
    /// The route that matched, if a router has matched one.
    #[inline]
    #[must_use]
    pub fn route(&self) -> Option<Route> {
        let route = self.state.route.take();
        self.state.route.set(route.clone());
        route
    }

    /// Notes the route that matched, or that none did.
    #[inline]
    pub fn set_route(&self, route: Option<Route>) {
        self.state.route.set(route);
    }

    /// The [segments](Self::segments) below the prefix that the handler is mounted under. There are
    /// none when the path is the prefix itself, with no slash after it.
    #[inline]
    #[must_use]
    pub fn mounted_segments(&self) -> Segments<'a> {
        let depth = self.route().map_or(0, |route| route.mount_depth());
        self.segments().after(depth)
    }

    /// The decoded value of the route's capture called `name`.
    ///
    /// # Panics
    ///
    /// If the route has no such capture. Middleware, which sees every route, uses
    /// [`try_param`](Self::try_param).
    #[inline]
    #[must_use]
    #[track_caller]
    pub fn param(&self, name: &str) -> &'a str {
        let Some(value) = self.try_param(name) else {
            panic!("the matched route has no capture called `{name}`");
        };
        value
    }

    /// The decoded value of the capture called `name`, if a route with one has matched.
    #[inline]
    #[must_use]
    pub fn try_param(&self, name: &str) -> Option<&'a str> {
        let route = self.route()?;
        let capture = route
            .captures()
            .iter()
            .rfind(|capture| &*capture.name == name)?;
        str::from_utf8(capture.value(self.segments())).ok()
    }

    /// The capture called `name` as a `T`.
    ///
    /// # Errors
    ///
    /// A value that does not parse is a 400 that names the capture.
    ///
    /// # Panics
    ///
    /// As [`param`](Self::param) does.
    #[track_caller]
    pub fn parse_param<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Error> {
        parse_named("path parameter", name, self.param(name))
    }
}
