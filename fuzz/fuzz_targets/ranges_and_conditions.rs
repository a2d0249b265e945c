//! Any conditions and ranges get the status that RFC 9110 gives them, and exactly the bytes asked.
//!
//! The input is a byte for the content's length, and then header lines. The model shares no
//! arithmetic with the server: it asks of each byte whether some range covers it.

#![no_main]

use std::cell::Cell;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bide_http::files::Representation;
use bide_http::testing::{Call, Host, Reply};
use bide_http::{BodySegment, handler};

const TAG: &str = "\"v1\"";
const NAMES: [&str; 6] = [
    "range",
    "if-range",
    "if-match",
    "if-none-match",
    "if-modified-since",
    "if-unmodified-since",
];

thread_local! {
    static LENGTH: Cell<u8> = const { Cell::new(0) };
    /// Each byte of its content is its own position.
    static HOST: Host = Host::new(handler(|req| {
        Representation::new(LENGTH.get().into(), "a/b")
            .with_etag(TAG)
            .with_modified(modified())
            .respond(req, &BodySegment::Bytes((0..LENGTH.get()).collect()))
    }));
}

fn modified() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(784_111_777)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&length, lines)) = input.split_first() else {
        return;
    };
    let lines = String::from_utf8_lossy(lines);
    let headers = lines
        .lines()
        .filter(|line| !line.contains(|c: char| c.is_ascii_control() && c != '\t'))
        .filter_map(|line| line.split_once(':'))
        .filter(|(name, _)| NAMES.contains(name));
    let headers = Headers(headers.take(32).collect());
    let call = (headers.0.iter()).fold(Call::get("/"), |call, (name, value)| {
        call.header(name, value)
    });
    LENGTH.set(length);
    let reply = HOST.with(|host| host.fetch(call));

    let status = reply.status().as_u16();
    let sent = bytes_sent(&reply, length);
    if let Some(expected) = headers.outcome(length) {
        assert_eq!((status, sent), expected);
    }
});

struct Headers<'a>(Vec<(&'a str, &'a str)>);

impl Headers<'_> {
    /// The status and the bytes. `None` if a list of tags is malformed, which the RFC leaves open.
    fn outcome(&self, length: u8) -> Option<(u16, Vec<u8>)> {
        let failed = match self.tags("if-match")? {
            Some(tags) => !tags.contains(&"*") && !tags.contains(&TAG),
            None => self
                .date("if-unmodified-since")
                .is_some_and(|date| modified() > date),
        };
        let current = match self.tags("if-none-match")? {
            Some(tags) => ["*", TAG, "W/\"v1\""].iter().any(|tag| tags.contains(tag)),
            None => self
                .date("if-modified-since")
                .is_some_and(|date| modified() <= date),
        };
        let resumable = self.all("if-range").iter().all(|&validator| {
            validator == TAG || httpdate::parse_http_date(validator).ok() == Some(modified())
        });
        Some(match self.all("range")[..] {
            _ if failed => (412, Vec::new()),
            _ if current => (304, Vec::new()),
            [range] if resumable && let Some(outcome) = ranged(range, length) => outcome,
            _ => (200, (0..length).collect()),
        })
    }

    fn all(&self, name: &str) -> Vec<&str> {
        let named = self.0.iter().filter(|(other, _)| *other == name);
        named.map(|(_, value)| value.trim_ascii()).collect()
    }

    fn date(&self, name: &str) -> Option<SystemTime> {
        match self.all(name)[..] {
            [only] => httpdate::parse_http_date(only).ok(),
            _ => None,
        }
    }

    fn tags(&self, name: &str) -> Option<Option<Vec<&str>>> {
        let (lists, mut tags) = (self.all(name), Vec::new());
        for &list in &lists {
            let mut quoted = false;
            let members = list.split(|c| {
                quoted ^= c == '"';
                c == ',' && !quoted
            });
            for tag in members.map(str::trim_ascii).filter(|tag| !tag.is_empty()) {
                let pieces: Vec<_> = tag.split('"').collect();
                let well_formed = list == "*" || matches!(pieces[..], ["" | "W/", _, ""]);
                tags.push(well_formed.then_some(tag)?);
            }
        }
        Some((!lists.is_empty()).then_some(tags))
    }
}

/// `None` if the range is to be ignored.
fn ranged(header: &str, length: u8) -> Option<(u16, Vec<u8>)> {
    let number = |digits: &str| {
        let first = digits.chars().next()?.to_digit(10)?.into();
        digits.chars().skip(1).try_fold(first, |number: u64, c| {
            Some(
                number
                    .saturating_mul(10)
                    .saturating_add(c.to_digit(10)?.into()),
            )
        })
    };
    let header = header.to_ascii_lowercase();
    let specs = header.strip_prefix("bytes=")?.split(',');
    let specs: Vec<_> = specs
        .map(str::trim_ascii)
        .filter(|spec| !spec.is_empty())
        .collect();
    let (mut covered, mut wants_a_suffix) = (Vec::new(), false);
    for spec in specs.first().map(|_| &specs)? {
        let covers: Box<dyn Fn(u64) -> bool> = match spec.split('-').collect::<Vec<_>>()[..] {
            ["", suffix] => {
                let suffix = number(suffix)?;
                wants_a_suffix |= suffix > 0;
                Box::new(move |at| u64::from(length) - at <= suffix)
            }
            [first, ""] => {
                let first = number(first)?;
                Box::new(move |at| first <= at)
            }
            [first, last] if number(first)? <= number(last)? => {
                let span = number(first)?..=number(last)?;
                Box::new(move |at| span.contains(&at))
            }
            _ => return None,
        };
        covered.extend((0..length).filter(|&at| covers(at.into())));
    }
    covered.sort_unstable();
    covered.dedup();
    match covered.chunk_by(|a, b| a + 1 == *b).count() {
        0 if !wants_a_suffix => Some((416, covered)),
        1..=16 => Some((206, covered)),
        _ => None,
    }
}

/// The content in a reply, sorted. Each part must hold the bytes that its Content-Range names.
fn bytes_sent(reply: &Reply, length: u8) -> Vec<u8> {
    let named = |range: &str| {
        let range = range.strip_prefix("bytes ").unwrap();
        let range = range.strip_suffix(&format!("/{length}")).unwrap();
        let (first, last) = range.split_once('-').unwrap();
        Vec::<u8>::from_iter(first.parse().unwrap()..=last.parse().unwrap())
    };
    match (reply.status().as_u16(), reply.header("content-range")) {
        (200, None) => reply.body().to_vec(),
        (206, Some(range)) => {
            assert_eq!(reply.body(), named(range));
            named(range)
        }
        (206, None) => {
            let (_, boundary) = reply
                .header("content-type")
                .unwrap()
                .split_once('=')
                .unwrap();
            let head = format!("\r\n--{boundary}\r\ncontent-type: a/b\r\ncontent-range: ");
            let (mut rest, mut sent) = (reply.body(), Vec::new());
            while let Some(part) = rest.strip_prefix(head.as_bytes()) {
                let (range, part) = part.split_at(part.iter().position(|&b| b == b'\r').unwrap());
                let bytes = named(str::from_utf8(range).unwrap());
                rest = part
                    .strip_prefix(&[b"\r\n\r\n", &*bytes].concat()[..])
                    .unwrap();
                sent.extend(bytes);
            }
            assert_eq!(rest, format!("\r\n--{boundary}--\r\n").as_bytes());
            sent.sort_unstable();
            sent
        }
        (416, range) => {
            assert_eq!(range, Some(&*format!("bytes */{length}")));
            Vec::new()
        }
        (304 | 412, None) => Vec::new(),
        unexpected => panic!("{unexpected:?}"),
    }
}
