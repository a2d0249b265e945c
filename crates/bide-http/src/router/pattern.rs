//! Path patterns, and what to tell someone who wrote one in another router's syntax.

use memchr::memchr_iter;
use percent_encoding::percent_decode_str;

use super::RouteError;
use crate::{Capture, Route};

/// Matching recurses once for each segment of a pattern, and may do so on a coroutine's stack.
const MAX_SEGMENTS: usize = 64;

#[derive(Clone)]
pub(super) struct Pattern {
    text: String,
    parts: Vec<Part>,
    /// How many of the parts come from the prefixes of mounts.
    mount_depth: usize,
}

#[derive(Clone)]
pub(super) enum Part {
    /// Decoded, as the segments that it is compared with are.
    Literal(Box<[u8]>),
    Capture(Box<str>),
    Tail(Box<str>),
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Result<Self, RouteError> {
        let bad = |reason| RouteError::bad_pattern(text, reason);
        let Some(path) = text.strip_prefix('/') else {
            return Err(bad(format!(
                "a pattern starts with a slash: write `/{text}`"
            )));
        };
        if text.contains("//") {
            return Err(bad("`//` never matches: write one slash".into()));
        }
        let parts = path.split('/').map(Part::parse).collect::<Result<_, _>>();
        Self {
            text: text.to_owned(),
            parts: parts.map_err(bad)?,
            mount_depth: 0,
        }
        .checked()
    }

    /// Parses the prefix of a mount, to which a final slash adds nothing.
    pub(super) fn parse_prefix(text: &str) -> Result<Self, RouteError> {
        let mut prefix = Self::parse(text)?;
        if prefix.has_tail() {
            let reason = "a mount takes every path below its prefix: leave the tail out";
            return Err(RouteError::bad_pattern(text, reason));
        }
        if text.ends_with('/') {
            prefix.text.pop();
            prefix.parts.pop();
        }
        prefix.mount_depth = prefix.parts.len();
        Ok(prefix)
    }

    /// This pattern of a router, as seen from outside once the router is mounted at `prefix`.
    pub(super) fn under(&self, prefix: &Self) -> Result<Self, RouteError> {
        Self {
            text: join(&prefix.text, &self.text),
            parts: [&prefix.parts[..], &self.parts].concat(),
            mount_depth: prefix.parts.len() + self.mount_depth,
        }
        .checked()
    }

    fn checked(self) -> Result<Self, RouteError> {
        let bad = |reason| Err(RouteError::bad_pattern(self.text(), reason));
        if self.parts.len() > MAX_SEGMENTS {
            return bad(format!("a pattern has at most {MAX_SEGMENTS} segments"));
        }
        for (at, part) in self.parts.iter().enumerate() {
            let (Some(name), later) = (part.name(), &self.parts[at + 1..]) else {
                continue;
            };
            if matches!(part, Part::Tail(_)) && !later.is_empty() {
                return bad(format!(
                    "`{{*{name}}}` takes the rest of the path, so it must come last"
                ));
            }
            if later.iter().any(|other| other.name() == Some(name)) {
                return bad(format!("two captures are called `{name}`: rename one"));
            }
        }
        Ok(self)
    }

    pub(super) fn text(&self) -> &str {
        if self.text.is_empty() {
            "/"
        } else {
            &self.text
        }
    }

    pub(super) fn is_root_prefix(&self) -> bool {
        self.parts.is_empty()
    }

    fn has_tail(&self) -> bool {
        matches!(self.parts.last(), Some(Part::Tail(_)))
    }

    /// The forms of path that match. A mounted router's `/` has two: with the slash and without.
    pub(super) fn forms(&self) -> impl Iterator<Item = &[Part]> {
        let bare = match self.parts.split_at(self.mount_depth) {
            (prefix @ [_, ..], [Part::Literal(last)]) if last.is_empty() => Some(prefix),
            _ => None,
        };
        [&self.parts[..]].into_iter().chain(bare)
    }

    pub(super) fn to_route(&self) -> Route {
        let captures = self.parts.iter().enumerate().filter_map(|(segment, part)| {
            Some(Capture {
                name: part.name()?.into(),
                segment,
                tail: matches!(part, Part::Tail(_)),
            })
        });
        // A handler that works on the mounted segments, as the file service does, gets the tail.
        let mount_depth = if self.has_tail() {
            self.parts.len() - 1
        } else {
            self.mount_depth
        };
        Route::new(self.text(), captures.collect(), mount_depth)
    }
}

/// `route`, of a router that is reached through a handler which `outer` has mounted.
pub(super) fn route_under(outer: &Route, route: &Route) -> Route {
    let depth = outer.mount_depth();
    let prefix: Vec<_> = outer.pattern().split('/').take(depth + 1).collect();
    let in_prefix = outer
        .captures()
        .iter()
        .filter(|capture| capture.segment < depth);
    let own = route.captures().iter().map(|capture| Capture {
        segment: depth + capture.segment,
        ..capture.clone()
    });
    Route::new(
        &join(&prefix.join("/"), route.pattern()),
        in_prefix.cloned().chain(own).collect(),
        depth + route.mount_depth(),
    )
}

fn join(prefix: &str, pattern: &str) -> String {
    match pattern {
        "/" if !prefix.is_empty() => prefix.to_owned(),
        _ => format!("{prefix}{pattern}"),
    }
}

/// Whether decoded text has `.` or `..` as a segment. A slash that was encoded bounds one too.
#[inline]
pub(super) fn has_dot_segment(decoded: &[u8]) -> bool {
    // Most paths have no dot, and are too short to repay a call to find that out.
    let has_dot = decoded
        .iter()
        .fold(false, |found, &byte| found | (byte == b'.'));
    has_dot
        && memchr_iter(b'.', decoded).any(|dot| {
            matches!(decoded[..dot], [] | [.., b'/'])
                && matches!(
                    decoded[dot + 1..],
                    [] | [b'.'] | [b'/', ..] | [b'.', b'/', ..]
                )
        })
}

impl Part {
    fn parse(text: &str) -> Result<Self, String> {
        match between(text, "{", "}").filter(|inside| !inside.contains(['{', '}'])) {
            Some(inside) => Self::parse_capture(inside),
            None => Self::parse_literal(text),
        }
    }

    fn parse_capture(inside: &str) -> Result<Self, String> {
        if let Some(name) = ["...", "..", ":.*", ":path"]
            .iter()
            .find_map(|end| inside.strip_suffix(end))
        {
            return Err(tail_hint(name));
        }
        let (name, part): (_, fn(_) -> _) = match inside.strip_prefix('*') {
            Some(name) => (name, Self::Tail),
            None => (inside, Self::Capture),
        };
        if let Some((name, _)) = name.split_once(':') {
            return Err(format!(
                "a capture has no type or expression: write `{{{name}}}`, and check it with `parse_param`"
            ));
        }
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
        {
            return Err(
                "a capture needs a name of letters, digits, `_` and `-`, as in `{id}`".into(),
            );
        }
        Ok(part(name.into()))
    }

    fn parse_literal(text: &str) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix('*') {
            return Err(tail_hint(name));
        }
        let angled = between(text, "<", ">");
        if let Some(name) = angled.and_then(|inside| inside.strip_prefix("path:")) {
            return Err(tail_hint(name));
        }
        let untyped = angled.and_then(|inside| inside.rsplit(':').next());
        if let Some(name) = text.strip_prefix(':').or(untyped) {
            return Err(format!("write `{{{name}}}` to capture a segment"));
        }
        if text.contains(['?', '#']) {
            return Err("a pattern matches the path alone: read the query with `req.query`".into());
        }
        if text.contains(['{', '}']) {
            return Err(
                "a capture is a whole segment, as in `/{name}/`; a literal brace is `%7B` or `%7D`"
                    .into(),
            );
        }
        let decoded: Box<[u8]> = percent_decode_str(text).collect();
        if has_dot_segment(&decoded) {
            return Err("a path with `.` or `..` as a segment never matches".into());
        }
        Ok(Self::Literal(decoded))
    }

    fn name(&self) -> Option<&str> {
        match self {
            Self::Literal(_) => None,
            Self::Capture(name) | Self::Tail(name) => Some(name),
        }
    }
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

fn tail_hint(name: &str) -> String {
    let is_name = name.starts_with(char::is_alphabetic);
    let name = if is_name { name } else { "rest" };
    format!("write `{{*{name}}}` to capture the rest of the path")
}
