//! The tree of path segments that finds a request's entry.
//!
//! It is not `matchit`, which compares undecoded paths, has no empty tail, and cannot back out of a
//! route that lacks the method. A node stands for one place in the path and has one parent, so a
//! search visits each node at most once however much it backtracks.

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
    /// Sorted by key.
    literals: Vec<Literal>,
    capture: Option<Box<Node>>,
    /// The routes whose patterns end here.
    routes: Routes,
    /// The routes whose patterns go on with a tail.
    tails: Routes,
    mount: Option<(Claim, EntryId)>,
}

struct Literal {
    key: u64,
    text: Box<[u8]>,
    node: Box<Node>,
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
        node: &Node,
        mut rest: impl Iterator<Item = &'s [u8]> + Clone,
    ) -> Option<EntryId> {
        let found = match rest.next() {
            None => self.choose(&node.routes),
            Some([]) if rest.clone().next().is_some() => {
                self.doubled_slash = true;
                None
            }
            Some(segment) => node
                .literal(segment)
                .and_then(|child| self.find(child, rest.clone()))
                .or_else(|| {
                    let child = node.capture.as_ref().filter(|_| !segment.is_empty())?;
                    self.find(child, rest)
                })
                .or_else(|| self.choose(&node.tails)),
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
                let at = self.position(text).unwrap_or_else(|at| {
                    let literal = Literal {
                        key: key(text),
                        text: text.clone(),
                        node: Box::default(),
                    };
                    self.literals.insert(at, literal);
                    at
                });
                self.literals[at].node.insert(rest, claim, id);
            }
        }
    }

    #[inline]
    fn literal(&self, segment: &[u8]) -> Option<&Self> {
        Some(&self.literals[self.position(segment).ok()?].node)
    }

    /// Where the literal `text` is, or else where it would go.
    #[inline]
    fn position(&self, text: &[u8]) -> Result<usize, usize> {
        if self.literals.is_empty() {
            return Err(0);
        }
        let key = key(text);
        let first = self.literals.partition_point(|literal| literal.key < key);
        self.literals[first..]
            .iter()
            .take_while(|literal| literal.key == key)
            .position(|literal| *literal.text == *text)
            .map(|offset| first + offset)
            .ok_or(first)
    }
}

/// A cheap digest, so that the search among siblings compares integers.
#[inline]
fn key(text: &[u8]) -> u64 {
    text.iter()
        .rev()
        .take(16)
        .fold(0, |key: u64, &byte| key.rotate_left(7) ^ u64::from(byte))
}
