//! Whatever a handler does, a strict client reads exactly one response, or sees it cut short.

#![no_main]

use std::time::{Duration, UNIX_EPOCH};

use arbitrary::Arbitrary;
use bide_proto::{Connection, Date, Event, FieldBuf, Framing, Limits, ResponseHead};
use http::StatusCode;
use httparse::Status;

const REQUESTS: &[&str] = &[
    "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
    "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n",
    "GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: b\r\n\r\n",
    "GET / HTTP/1.0\r\n\r\n",
    "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
    "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n",
    "HEAD / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
    "HEAD / HTTP/1.1\r\nrefused\r\n\r\n",
    "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nx",
    "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nx",
    "CONNECT a:1 HTTP/1.1\r\nHost: a\r\n\r\n",
    "",
];

const SERVER_FIELDS: [&str; 4] = ["Date", "Content-Length", "Transfer-Encoding", "Connection"];

#[derive(Arbitrary, Debug)]
struct Script<'a> {
    request: u8,
    status: u16,
    close: bool,
    tunnel: bool,
    second: u32,
    sending: Sending,
    edits: Vec<Edit<'a>>,
    pieces: Vec<&'a [u8]>,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Sending {
    Whole,
    Unsized,
    Sized { error: i8 },
    Abandoned,
}

#[derive(Arbitrary, Debug)]
enum Edit<'a> {
    Append(&'a str, &'a [u8]),
    Set(&'a str, &'a [u8]),
    Remove(&'a str),
}

libfuzzer_sys::fuzz_target!(|script: Script<'_>| {
    let request = REQUESTS[usize::from(script.request) % REQUESTS.len()];
    let status = StatusCode::from_u16(100 + script.status % 900).unwrap();
    let (fields, expected_fields) = edit(&script.edits);
    let head = ResponseHead {
        close: script.close,
        tunnel: script.tunnel,
        ..ResponseHead::new(status, &fields)
    };
    let mut connection = after(request);
    let tunnel = script.tunnel && connection.can_tunnel(status);
    let (wire, finished) = respond(&mut connection, head, &script);
    assert_ne!(connection.is_idle(), connection.is_closing());
    assert!(finished || connection.is_closing());

    let http_11 = request.contains("HTTP/1.1") && !request.contains("refused");
    if status.is_informational() && !http_11 {
        assert!(wire.starts_with(b"HTTP/1.1 500 ") && connection.is_closing());
        assert!(wire.ends_with(b"Content-Length: 0\r\nConnection: close\r\n\r\n"));
        return;
    }
    let mut slots = vec![httparse::EMPTY_HEADER; expected_fields.len() + SERVER_FIELDS.len()];
    let mut response = httparse::Response::new(&mut slots);
    let (raw_head, rest) = wire.split_at(response.parse(&wire).unwrap().unwrap());
    let mut lines = raw_head.split_inclusive(|&byte| byte == b'\n');
    assert!(lines.all(|line| line.ends_with(b"\r\n")));
    assert_eq!(response.code, Some(status.as_u16()));
    let (theirs, ours) = response.headers.split_at(expected_fields.len());
    assert!(
        theirs
            .iter()
            .map(|field| (field.name, field.value))
            .eq(expected_fields)
    );
    assert!(ours.iter().all(|field| SERVER_FIELDS.contains(&field.name)));

    let [date, length, encoding, options] = SERVER_FIELDS.map(|name| {
        let mut named = response
            .headers
            .iter()
            .filter(|field| field.name.eq_ignore_ascii_case(name));
        let value = named
            .next()
            .map(|field| str::from_utf8(field.value).unwrap());
        assert!(named.next().is_none(), "{name} is repeated");
        value
    });
    assert!(date.is_some() && (length.is_none() || encoding.is_none()));
    assert!(encoding.is_none() || (encoding == Some("chunked") && http_11));

    // RFC 9112, sections 6.3 and 9.3, as a client applies them.
    let has_option = |option| options.is_some_and(|options| options.contains(option));
    let mut persists = !has_option("close") && (http_11 || has_option("keep-alive"));
    let connected = request.starts_with("CONNECT") && status.is_success();
    let unframed = connected || status.is_informational() || status == 204;
    assert!(!unframed || (length, encoding) == (None, None));
    let sent = script.pieces.concat();
    let (body, expected) = if tunnel {
        persists = false;
        (Some(rest.to_vec()), &sent[..])
    } else if unframed || status == 304 || request.starts_with("HEAD") {
        (Some(rest.to_vec()), &[][..])
    } else if encoding.is_some() {
        (dechunk(rest), &sent[..])
    } else if let Some(length) = length.map(|digits| digits.parse::<usize>().unwrap()) {
        assert!(rest.len() <= length);
        let expected = if status == 205 { &[] } else { &sent[..] };
        ((rest.len() == length).then(|| rest.to_vec()), expected)
    } else {
        assert!(!persists);
        (Some(rest.to_vec()), &sent[..])
    };
    if finished {
        assert_eq!(body.as_deref(), Some(expected));
        assert_eq!(persists, connection.is_idle());
    } else if let Some(body) = body {
        // Only a body with no framing, or one that met its length before it overran, looks whole.
        assert!(encoding.is_none() && expected.starts_with(&body));
    }
});

/// Applies the edits to a `FieldBuf`, and those that it accepts to a plain list.
fn edit<'a>(edits: &[Edit<'a>]) -> (FieldBuf, Vec<(&'a str, &'a [u8])>) {
    let (mut fields, mut list) = (FieldBuf::default(), Vec::<(&str, &[u8])>::new());
    for edit in edits {
        let (name, removed, added) = match *edit {
            Edit::Append(name, value) if fields.append(name, value).is_ok() => {
                (name, false, Some(value))
            }
            Edit::Set(name, value) if fields.set(name, value).is_ok() => (name, true, Some(value)),
            Edit::Remove(name) => {
                let present = list.iter().any(|field| field.0.eq_ignore_ascii_case(name));
                assert_eq!(fields.remove(name), present);
                (name, true, None)
            }
            _ => continue,
        };
        list.retain(|field| !(removed && field.0.eq_ignore_ascii_case(name)));
        list.extend(added.map(|value| (name, value.trim_ascii())));
    }
    (fields, list)
}

fn after(request: &str) -> Connection {
    let (mut connection, mut rest) = (Connection::new(0), request.as_bytes());
    while let Ok((len, Event::Head(_) | Event::Data(_))) =
        connection.receive(rest, 0, &Limits::default())
    {
        rest = &rest[len..];
    }
    connection
}

/// The bytes sent, and whether the response ended properly.
fn respond(
    connection: &mut Connection,
    mut head: ResponseHead<'_>,
    script: &Script<'_>,
) -> (Vec<u8>, bool) {
    let date = Date::new(UNIX_EPOCH + Duration::from_secs(u64::from(script.second) * 100));
    let (body, mut wire) = (script.pieces.concat(), Vec::new());
    if script.sending == Sending::Whole {
        connection.send_whole(head, &body, &date, 0, &mut wire);
        return (wire, true);
    }
    if let Sending::Sized { error } = script.sending {
        head.length = Some((body.len() as u64).saturating_add_signed(error.into()));
    }
    if connection.send_head(head, &date, &mut wire) != Framing::NoBody {
        for piece in &script.pieces {
            if connection
                .begin_piece(piece.len() as u64, &mut wire)
                .is_err()
            {
                return (wire, false);
            }
            wire.extend(*piece);
            connection.end_piece(&mut wire);
        }
    }
    let abandoned = script.sending == Sending::Abandoned;
    if abandoned {
        connection.close();
    }
    let ended = connection.end_response(0, &mut wire).is_ok();
    (wire, ended && !abandoned)
}

/// The data of these chunks, if they end with a last chunk. Nothing may follow that.
fn dechunk(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    while let Status::Complete((start, size)) = httparse::parse_chunk_size(rest).unwrap() {
        assert!(rest[0].is_ascii_hexdigit());
        let (data, after) = rest[start..].split_at(size as usize);
        rest = after.strip_prefix(b"\r\n").unwrap();
        if size == 0 {
            assert!(rest.is_empty());
            return Some(body);
        }
        body.extend(data);
    }
    None
}
