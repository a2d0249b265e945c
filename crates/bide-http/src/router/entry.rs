//! What a router's table is made of.

use std::fmt;
use std::rc::Rc;

use super::miss::Fallbacks;
use super::pattern::Pattern;
use super::tree::Claim;
use crate::layer::Layers;
use crate::{Handler, Layered, Method};

/// A route, a mounted handler, or the misses of a mounted router.
///
/// Mounting a router copies its entries, so that one search finds the final route.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) pattern: Pattern,
    pub(super) target: Target,
    pub(super) onion: Onion,
}

#[derive(Clone)]
pub(super) enum Target {
    /// `None` stands for every method.
    Route(Option<Method>, Rc<dyn Handler>),
    Mount(Rc<dyn Handler>),
    Misses(Fallbacks),
}

impl Entry {
    pub(super) fn new(pattern: Pattern, target: Target) -> Self {
        Self {
            pattern,
            target,
            onion: Onion::default(),
        }
    }

    pub(super) fn claim(&self) -> Claim {
        match &self.target {
            Target::Route(Some(method), _) => Claim::Method(method.clone()),
            Target::Route(None, _) => Claim::AnyMethod,
            Target::Mount(_) => Claim::Mount,
            Target::Misses(_) => Claim::Misses,
        }
    }

    pub(super) fn is_route(&self) -> bool {
        !matches!(self.target, Target::Misses(_))
    }

    pub(super) fn info(&self) -> RouteInfo<'_> {
        let (method, is_mount) = match &self.target {
            Target::Route(method, _) => (method.as_ref(), false),
            Target::Mount(_) | Target::Misses(_) => (None, true),
        };
        RouteInfo {
            method,
            pattern: self.pattern.text(),
            is_mount,
        }
    }
}

/// The layers of each router that an entry lies in, from the innermost out.
#[derive(Clone, Default)]
pub(super) struct Onion(Vec<Rc<Layers>>);

impl Onion {
    pub(super) fn enclose(&mut self, layers: &Rc<Layers>) {
        if !layers.0.is_empty() {
            self.0.push(layers.clone());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn around(&self, handler: Rc<dyn Handler>) -> Rc<dyn Handler> {
        self.0.iter().fold(handler, |inner, layers| {
            Rc::new(Layered::sharing(layers.clone(), inner))
        })
    }
}

/// One line of a router's [listing](crate::FrozenRouter::routes). It displays as `GET /users/{id}`,
/// `ANY /echo` or `MOUNT /static`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RouteInfo<'a> {
    /// The method, unless every method is taken.
    pub method: Option<&'a Method>,
    /// The whole pattern, with the prefixes of any mounts.
    pub pattern: &'a str,
    /// Whether the paths below the pattern are taken too.
    pub is_mount: bool,
}

impl fmt::Display for RouteInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_mount { "MOUNT" } else { "ANY" };
        write!(
            f,
            "{} {}",
            self.method.map_or(kind, Method::as_str),
            self.pattern
        )
    }
}
