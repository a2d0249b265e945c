//! The tree of path segments that finds a request's entry.
//!
//! It is not `matchit`, which compares undecoded paths, has no empty tail, and cannot back out of a
//! route that lacks the method. A node stands for one place in the path and has one parent, so a
//! search visits each node at most once however much it backtracks.

use rustc_hash::FxHashMap;

use super::pattern::Part;
use crate::Method;

/// An index among a router's entries.
pub(super) type EntryId = usize;

/// Which of the requests that reach a pattern an entry takes.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Claim {
    Method(Method),
    AnyMethod,
    /// Every path at or below the pattern.
    Mount,
    /// What no route takes at or below the pattern, where a router is mounted.
    Misses,
}

#[derive(Default)]
pub(super) struct Node {
    /// Only the program chooses the keys, so no client can make a quick hash collide.
    literals: FxHashMap<Box<[u8]>, Node>,
    capture: Option<Box<Node>>,
    /// The routes whose patterns end here.
    routes: Routes,
    /// The routes whose patterns go on with a tail.
    tails: Routes,
    mount: Option<(Claim, EntryId)>,
}

#[derive(Default)]
struct Routes(Vec<(Claim, EntryId)>);

/// One request's way through the tree.
pub(super) struct Search<'m> {
    method: &'m Method,
    /// Some route has the path, but not the method.
    pub(super) path_is_known: bool,
    /// The path has `//` where a pattern goes on. Nothing may take it: a handler that reads `//` as
    /// `/` would otherwise serve a path that belongs to another.
    doubled_slash: bool,
}

impl<'m> Search<'m> {
    #[inline]
    pub(super) fn new(method: &'m Method) -> Self {
        Self {
            method,
            path_is_known: false,
            doubled_slash: false,
        }
    }

    /// The entry for the path that goes on from `node` with `rest`.
    pub(super) fn find<'s>(
        &mut self,
        mut node: &Node,
        mut rest: impl Iterator<Item = &'s [u8]> + Clone,
    ) -> Option<EntryId> {
        let found = loop {
            let Some(segment) = rest.next() else {
                break self.choose(&node.routes);
            };
            if segment.is_empty() && rest.clone().next().is_some() {
                self.doubled_slash = true;
                break None;
            }
            let literal = node.literal(segment);
            let capture = node.capture.as_deref().filter(|_| !segment.is_empty());
            match (literal, capture) {
                // With one way on and nothing to come back to, there is no need to recurse.
                (Some(only), None) | (None, Some(only)) if !node.takes_rest() => node = only,
                _ => {
                    break literal
                        .and_then(|child| self.find(child, rest.clone()))
                        .or_else(|| self.find(capture?, rest))
                        .or_else(|| self.choose(&node.tails));
                }
            }
        };
        found.or_else(|| match node.mount {
            Some((Claim::Mount, _)) if self.doubled_slash => None,
            ref mount => mount.as_ref().map(|&(_, id)| id),
        })
    }

    #[inline]
    fn choose(&mut self, routes: &Routes) -> Option<EntryId> {
        if routes.0.is_empty() || self.doubled_slash {
            return None;
        }
        self.path_is_known = true;
        routes
            .for_method(self.method)
            .or_else(|| {
                routes
                    .for_method(&Method::GET)
                    .filter(|_| self.method == Method::HEAD)
            })
            .or_else(|| routes.claiming(&Claim::AnyMethod))
    }
}

impl Routes {
    #[inline]
    fn for_method(&self, wanted: &Method) -> Option<EntryId> {
        self.0.iter().find_map(|(claim, id)| match claim {
            Claim::Method(method) if method == wanted => Some(*id),
            _ => None,
        })
    }

    fn claiming(&self, wanted: &Claim) -> Option<EntryId> {
        self.0
            .iter()
            .find_map(|(claim, id)| (claim == wanted).then_some(*id))
    }
}

impl Node {
    /// The entry that already has `claim` on `parts`.
    pub(super) fn rival(&self, parts: &[Part], claim: &Claim) -> Option<EntryId> {
        match (parts, claim) {
            ([], Claim::Mount | Claim::Misses) => self.mount.as_ref().map(|&(_, id)| id),
            ([], _) => self.routes.claiming(claim),
            ([Part::Tail(_), ..], _) => self.tails.claiming(claim),
            ([Part::Capture(_), rest @ ..], _) => self.capture.as_ref()?.rival(rest, claim),
            ([Part::Literal(text), rest @ ..], _) => self.literal(text)?.rival(rest, claim),
        }
    }

    /// Adds an entry that has no [rival](Self::rival).
    pub(super) fn insert(&mut self, parts: &[Part], claim: Claim, id: EntryId) {
        match (parts, &claim) {
            ([], Claim::Mount | Claim::Misses) => self.mount = Some((claim, id)),
            ([], _) => self.routes.0.push((claim, id)),
            ([Part::Tail(_), ..], _) => self.tails.0.push((claim, id)),
            ([Part::Capture(_), rest @ ..], _) => {
                self.capture.get_or_insert_default().insert(rest, claim, id);
            }
            ([Part::Literal(text), rest @ ..], _) => {
                self.literals
                    .entry(text.clone())
                    .or_default()
                    .insert(rest, claim, id);
            }
        }
    }

    #[inline]
    fn takes_rest(&self) -> bool {
        !self.tails.0.is_empty() || self.mount.is_some()
    }

    #[inline(always)]
    fn literal(&self, segment: &[u8]) -> Option<&Self> {
        // Comparing with a lone literal, such as `api` or `v1`, costs less than hashing.
        if self.literals.len() == 1 {
            return self
                .literals
                .iter()
                .next()
                .and_then(|(text, node)| (**text == *segment).then_some(node));
        }
        self.literals.get(segment)
    }
}
