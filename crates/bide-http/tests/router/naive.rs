//! The router beside a naive matcher, which ranks every rule against the request.
//!
//! Any bytes are a script: they choose nested routers, and then requests to send.

use bide_http::testing::{Call, Host};
use bide_http::{FrozenRouter, Method, Request, Response, Router, handler};

const METHODS: [&str; 6] = ["GET", "POST", "HEAD", "OPTIONS", "PURGE", "GET"];
const LITERALS: [&str; 4] = ["a", "b", "é", "a.b"];
const SEGMENTS: [&str; 20] = [
    "a", "a", "a", "a", "b", "b", "b", "c", "", "", "%61", "%C3%A9", "a.b", "a%2Fb", "%2Fa", "%FF",
    "%2561", "%", "..", "a%2F%2e",
];

/// In order of precedence.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Literal(&'static str),
    Capture,
    Tail,
    Below,
}

#[derive(Clone, PartialEq)]
enum Kind {
    Method(&'static str),
    Any,
    Mount,
    Misses,
}

#[derive(Clone)]
struct Rule {
    id: usize,
    kind: Kind,
    parts: Vec<Part>,
    /// The routers that the rule lies in, from the innermost out.
    routers: Vec<usize>,
}

struct Script<'a> {
    bytes: &'a [u8],
    ids: usize,
}

/// Panics if the router and the naive matcher disagree on anything in `script`.
pub(crate) fn compare(script: &[u8]) {
    let mut script = Script {
        bytes: script,
        ids: 0,
    };
    let (router, rules) = script.router(0);
    let host = Host::new(router);
    while !script.bytes.is_empty() {
        let method = script.pick(&METHODS);
        let path: String = (0..=script.below(4))
            .map(|_| format!("/{}", script.pick(&SEGMENTS)))
            .collect();
        let reply = host.fetch(Call::new(method.parse().unwrap(), &path));
        let routers = reply.headers().filter(|(name, _)| *name == "x-router");
        let seen = Expected {
            status: reply.status().as_u16(),
            detail: reply
                .header("x-rule")
                .or(reply.header("allow"))
                .unwrap_or_default()
                .into(),
            routers: routers.map(|(_, id)| id.parse().unwrap()).collect(),
        };
        assert_eq!(seen, expect(&rules, method, &path), "{method} {path}");
    }
}

impl Script<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.bytes
            .split_off_first()
            .map_or(0, |&byte| usize::from(byte) % bound)
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len())]
    }

    fn id(&mut self) -> usize {
        self.ids += 1;
        self.ids - 1
    }

    fn router(&mut self, depth: usize) -> (FrozenRouter, Vec<Rule>) {
        let (own, mut router, mut rules) = (self.id(), Router::new(), Vec::<Rule>::new());
        router.wrap(move |req, next| {
            next.run(req).map(req, move |_, response| {
                response.append_header("x-router", own.to_string())
            })
        });
        for _ in 0..self.below(12 >> depth) {
            let (added, mut new) = self.add_to(&mut router, depth);
            let is_free = |new: &Rule| !rules.iter().any(|old| old.clashes_with(new));
            assert_eq!(added, new.iter().all(is_free));
            new.iter_mut().for_each(|rule| rule.routers.push(own));
            rules.extend(new.into_iter().filter(|_| added));
        }
        (router.freeze().unwrap(), rules)
    }

    /// Tries one addition, and gives the rules that it stands for.
    fn add_to(&mut self, router: &mut Router, depth: usize) -> (bool, Vec<Rule>) {
        let id = self.id();
        let mut parts: Vec<_> = (0..self.below(3))
            .map(|_| match self.below(3) {
                0 => Part::Capture,
                _ => Part::Literal(self.pick(&LITERALS)),
            })
            .collect();
        let answer =
            handler(move |req| Response::text("").with_header("x-rule", describe(id, req)));
        let rule = |kind, parts| Rule {
            id,
            kind,
            parts,
            routers: Vec::new(),
        };
        let below = |parts: &[Part]| [parts, &[Part::Below]].concat();
        match self.below(8) {
            0 => (
                router.try_mount(&spell(id, &parts), answer).is_ok(),
                vec![rule(Kind::Mount, below(&parts))],
            ),
            1 if depth < 2 => {
                let inner_id = self.ids;
                let (inner, inner_rules) = self.router(depth + 1);
                let mut rules = Vec::new();
                if !inner_rules.iter().any(|rule| rule.parts == [Part::Below]) {
                    rules.push(Rule {
                        routers: vec![inner_id],
                        ..rule(Kind::Misses, below(&parts))
                    });
                }
                for rule in inner_rules {
                    if rule.parts == [Part::Literal("")] && !parts.is_empty() {
                        rules.push(Rule {
                            parts: parts.clone(),
                            ..rule.clone()
                        });
                    }
                    rules.push(Rule {
                        parts: [&parts[..], &rule.parts].concat(),
                        ..rule
                    });
                }
                (router.try_mount(&spell(id, &parts), inner).is_ok(), rules)
            }
            choice => {
                match self.below(4) {
                    0 => parts.push(Part::Tail),
                    end if end == 1 || parts.is_empty() => parts.push(Part::Literal("")),
                    _ => {}
                }
                // `any` has no `try_` form, so it is used only where it cannot clash.
                if choice == 2 && !router.routes().any(|route| route.method.is_none()) {
                    router.any(&spell(id, &parts), answer);
                    return (true, vec![rule(Kind::Any, parts)]);
                }
                let method = self.pick(&METHODS);
                let added = router.try_route(
                    method.parse::<Method>().unwrap(),
                    &spell(id, &parts),
                    answer,
                );
                (added.is_ok(), vec![rule(Kind::Method(method), parts)])
            }
        }
    }
}

fn spell(id: usize, parts: &[Part]) -> String {
    let spelled = parts.iter().enumerate().map(|(at, part)| match part {
        Part::Literal(text) => (*text).to_owned(),
        Part::Capture => format!("{{c{id}_{at}}}"),
        Part::Tail | Part::Below => format!("{{*c{id}_{at}}}"),
    });
    format!("/{}", spelled.collect::<Vec<_>>().join("/"))
}

fn describe(id: usize, req: &Request<'_>) -> String {
    let route = req.route().unwrap();
    let values: Vec<_> = route
        .captures()
        .iter()
        .map(|capture| req.param(&capture.name))
        .collect();
    format!("{id} {values:?}")
}

impl Rule {
    fn clashes_with(&self, other: &Self) -> bool {
        self.parts == other.parts
            && (self.kind == other.kind || self.parts.ends_with(&[Part::Below]))
    }

    fn matches(&self, path: &[Vec<u8>]) -> bool {
        match self.parts.split_last() {
            Some((Part::Below, fixed)) => starts_with(path, fixed),
            Some((Part::Tail, fixed)) => starts_with(path, fixed) && path.len() > fixed.len(),
            _ => starts_with(path, &self.parts) && path.len() == self.parts.len(),
        }
    }

    /// How well the rule suits `method`, the lower the better.
    fn fit(&self, method: &str) -> Option<u8> {
        match self.kind {
            Kind::Method(own) if own == method => Some(0),
            Kind::Method(own) => (own == "GET" && method == "HEAD").then_some(1),
            _ => Some(2),
        }
    }
}

fn starts_with(path: &[Vec<u8>], parts: &[Part]) -> bool {
    path.len() >= parts.len()
        && parts.iter().zip(path).all(|(part, segment)| match part {
            Part::Literal(text) => text.as_bytes() == segment,
            Part::Capture => !segment.is_empty(),
            Part::Tail | Part::Below => false,
        })
}

/// The rule that takes the request, and whether a better one has the path but not the method.
fn winner<'r>(rules: &'r [Rule], method: &str, path: &[Vec<u8>]) -> (Option<&'r Rule>, bool) {
    // A `//` that some pattern reaches shuts out that pattern and all worse ones.
    let barrier = path[..path.len() - 1]
        .iter()
        .position(Vec::is_empty)
        .and_then(|at| {
            let stems = rules.iter().filter_map(|rule| rule.parts.get(..at));
            stems.filter(|stem| starts_with(path, stem)).min()
        });
    let mut ranked: Vec<_> = rules.iter().filter(|rule| rule.matches(path)).collect();
    ranked.retain(|rule| {
        rule.kind == Kind::Misses || barrier.is_none_or(|stem| &rule.parts[..] < stem)
    });
    ranked.sort_by_key(|rule| (&rule.parts, rule.fit(method)));
    let at = ranked.iter().position(|rule| rule.fit(method).is_some());
    (at.map(|at| ranked[at]), at.unwrap_or(ranked.len()) > 0)
}

#[derive(Debug, PartialEq)]
struct Expected {
    status: u16,
    /// The rule and its parameters, or the allowed methods.
    detail: String,
    routers: Vec<usize>,
}

fn expect(rules: &[Rule], method: &str, path: &str) -> Expected {
    let path: Vec<_> = path[1..].split('/').map(decode).collect();
    let resplit = |segments: &[Vec<u8>]| -> Vec<Vec<u8>> {
        segments
            .join(&b'/')
            .split(|&byte| byte == b'/')
            .map(Vec::from)
            .collect()
    };
    if resplit(&path)
        .iter()
        .any(|piece| piece == b"." || piece == b"..")
    {
        return Expected {
            status: 404,
            detail: String::new(),
            routers: vec![0],
        };
    }
    let (rule, path_is_known) = winner(rules, method, &path);
    let routers = rule.map_or(vec![0], |rule| rule.routers.clone());
    let expected = |status, detail| Expected {
        status,
        detail,
        routers,
    };
    let Some(rule) = rule.filter(|rule| rule.kind != Kind::Misses) else {
        if !path_is_known {
            return expected(404, String::new());
        }
        let mut allowed = vec!["GET", "HEAD", "OPTIONS", "POST", "PURGE"];
        allowed.retain(|&method| {
            method == "OPTIONS"
                || winner(rules, method, &path)
                    .0
                    .is_some_and(|rule| rule.kind != Kind::Misses)
        });
        return expected(
            if method == "OPTIONS" { 204 } else { 405 },
            allowed.join(", "),
        );
    };
    let values = rule
        .parts
        .iter()
        .enumerate()
        .filter_map(|(at, part)| match part {
            Part::Capture => Some(String::from_utf8(path[at].clone()).ok()),
            Part::Tail => {
                let respelled = [&path[..at], &resplit(&path[at..])].concat();
                let stays = winner(rules, method, &respelled)
                    .0
                    .is_some_and(|other| other.id == rule.id);
                Some(
                    String::from_utf8(path[at..].join(&b'/'))
                        .ok()
                        .filter(|_| stays),
                )
            }
            Part::Literal(_) | Part::Below => None,
        });
    match values.collect::<Option<Vec<_>>>() {
        Some(values) => expected(200, format!("{} {values:?}", rule.id)),
        None => expected(400, String::new()),
    }
}

fn decode(segment: &str) -> Vec<u8> {
    let mut pieces = segment.split('%');
    let mut decoded = Vec::from(pieces.next().unwrap());
    for piece in pieces {
        match piece
            .get(..2)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok())
        {
            Some(byte) => decoded.extend([&[byte], &piece.as_bytes()[2..]].concat()),
            None => decoded.extend(format!("%{piece}").bytes()),
        }
    }
    decoded
}
