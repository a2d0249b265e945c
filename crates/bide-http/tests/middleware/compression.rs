use std::cell::Cell;
use std::io::Read;
use std::rc::Rc;
use std::time::Duration;

use bide_http::middleware::{Compression, Effort};
use bide_http::testing::{Call, Host, Reply};
use bide_http::{
    Body, Bytes, Error, Layered, Method, Response, StatusCode, sleep, spawn, yield_now,
};

use crate::support::{WAYS, every_way, host, host_without_coroutines};

const CODINGS: &[&str] = &[
    #[cfg(feature = "zstd")]
    "zstd",
    #[cfg(feature = "brotli")]
    "br",
    #[cfg(feature = "gzip")]
    "gzip",
];
const SECOND: Duration = Duration::from_secs(1);
const DATE: &str = "Sat, 02 Jan 2027 10:00:00 GMT";

fn text(length: usize) -> String {
    let squares = (0_u64..).flat_map(|n| format!("{n} squared is {}\n", n * n).into_bytes());
    squares.take(length).map(char::from).collect()
}

/// Text that hardly compresses.
fn noise(length: usize) -> String {
    let mut state = 1_u64;
    let mut next = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        char::from((state >> 57) as u8)
    };
    (0..length).map(|_| next()).collect()
}

fn accepting(coding: &str, target: &str) -> Call {
    Call::get(target).header("accept-encoding", coding)
}

fn any(target: &str) -> Call {
    accepting("*", target)
}

fn serving(respond: impl Fn() -> Response + 'static) -> Host {
    host(Compression::new(), move |_req| respond())
}

/// As much as can be decoded, and whether the compressed stream came to its end.
fn decode(reply: &Reply) -> (String, bool) {
    let mut decoder: Box<dyn Read> = match reply.header("content-encoding") {
        #[cfg(feature = "gzip")]
        Some("gzip") => Box::new(flate2::read::GzDecoder::new(reply.body())),
        #[cfg(feature = "brotli")]
        Some("br") => Box::new(brotli::Decompressor::new(reply.body(), 4096)),
        #[cfg(feature = "zstd")]
        Some("zstd") => return decode_zstd(reply.body()),
        _ => panic!("not compressed: {reply:?}"),
    };
    let mut plain = Vec::new();
    let ended = decoder.read_to_end(&mut plain).is_ok();
    (String::from_utf8(plain).unwrap(), ended)
}

#[cfg(feature = "zstd")]
fn decode_zstd(body: &[u8]) -> (String, bool) {
    use zstd_safe::{DCtx, InBuffer, OutBuffer};
    let mut plain = Vec::with_capacity(2 << 20);
    let (sink, source) = (
        &mut OutBuffer::around(&mut plain),
        &mut InBuffer::around(body),
    );
    let ended = DCtx::create().decompress_stream(sink, source) == Ok(0);
    (String::from_utf8(plain).unwrap(), ended)
}

#[test]
fn bodies_of_any_size_come_back_whole_however_the_route_answers() {
    for effort in [Effort::Fast, Effort::Balanced, Effort::Thorough] {
        let host = host(Compression::new().effort(effort), |req| {
            Response::text(text(req.parse_query("n").unwrap().unwrap()))
        });
        for coding in CODINGS {
            for (path, length) in WAYS.into_iter().zip([512, 300_000, 65_536, 65_537]) {
                let reply = host.fetch(accepting(coding, &format!("{path}?n={length}")));
                assert_eq!(reply.header("content-encoding"), Some(*coding));
                assert_eq!(reply.header("vary"), Some("Accept-Encoding"));
                assert!(reply.body().len() < length * 2 / 3);
                assert!(decode(&reply) == (text(length), true), "{coding} {length}");
            }
        }
    }
}

#[test]
fn the_clients_weights_choose_the_coding() {
    let host = serving(|| Response::text(text(2000)));
    let (first, last) = (CODINGS[0], CODINGS[CODINGS.len() - 1]);
    for (accepted, chosen) in [
        ("gzip, deflate, br, zstd", Some(first)),
        (&format!("*;q=0.2, {last};q=0.3"), Some(last)),
        ("gzip;q=0, br;q=0, zstd;q=0, *", None),
        ("identity", None),
    ] {
        let reply = host.fetch(accepting(accepted, "/"));
        assert_eq!(reply.header("content-encoding"), chosen);
    }
    let reply = host.get("/");
    assert_eq!(reply.text(), text(2000));
    assert_eq!(reply.header("vary"), Some("Accept-Encoding"));
}

#[test]
fn what_should_not_be_compressed_is_left_alone() {
    for (name, value) in [
        ("content-type", "text/event-stream; charset=utf-8"),
        ("content-type", "image/png"),
        ("content-type", "application/zip"),
        ("content-type", "application/octet-stream"),
        ("content-encoding", "compress"),
        ("cache-control", "private, No-Transform"),
        ("content-digest", "sha-256=:e30=:"),
    ] {
        let host = serving(move || Response::text(text(2000)).with_header(name, value));
        let reply = host.fetch(any("/"));
        assert_eq!(reply.text(), text(2000), "{value}");
        assert_eq!(reply.header("vary"), None);
    }
    let tiny = serving(|| Response::text(text(511))).fetch(any("/"));
    assert_eq!(tiny.text(), text(511));
}

#[test]
fn partial_content_is_never_compressed() {
    let host = serving(|| {
        Response::text(text(2000))
            .with_status(StatusCode::PARTIAL_CONTENT)
            .with_header("etag", "\"v1\"")
    });
    let reply = host.fetch(any("/"));
    assert_eq!(reply.text(), text(2000));
    assert_eq!(reply.header("etag"), Some("\"v1\""));
    assert_eq!(reply.header("vary"), Some("Accept-Encoding"));
}

#[test]
fn structured_and_added_types_are_compressed() {
    for media_type in ["application/problem+JSON", "image/svg+xml", "a/mine; v=1"] {
        let host = host(Compression::new().also_type("a/mine"), move |_req| {
            Response::text(text(2000)).with_header("content-type", media_type)
        });
        assert_eq!(decode(&host.fetch(any("/"))).0, text(2000));
    }
}

#[test]
fn a_body_that_would_grow_goes_out_as_it_is() {
    let host = host(Compression::new().min_bytes(0), |_req| Response::text("hi"));
    assert_eq!(host.fetch(any("/")).text(), "hi");
}

#[test]
fn vary_is_merged_into_one_line() {
    for (set, sent) in [
        (&["Cookie", "Origin"][..], "Cookie, Origin, Accept-Encoding"),
        (&["accept-encoding"], "accept-encoding"),
        (&["*"], "*"),
    ] {
        let host = serving(move || {
            let mut response = Response::text(text(2000));
            set.iter()
                .for_each(|name| response.append_header("vary", name));
            response
        });
        let reply = host.fetch(any("/"));
        let vary: Vec<_> = reply.headers().filter(|(n, _)| *n == "vary").collect();
        assert_eq!(vary, [("vary", sent)]);
    }
}

#[test]
fn head_has_the_headers_of_get() {
    for length in [2000, 100_000] {
        let host = serving(move || Response::text(text(length)).with_header("etag", "\"v1\""));
        let get = host.fetch(any("/"));
        let head = host.fetch(Call::new(Method::HEAD, "/").header("accept-encoding", "*"));
        for name in ["content-encoding", "content-length", "etag", "vary"] {
            assert_eq!(head.header(name), get.header(name));
        }
        assert!(head.header("content-encoding").is_some());
    }
}

#[test]
fn the_changed_etag_revalidates_even_where_the_route_does_not_know_it() {
    let host = serving(|| Response::text(text(2000)).with_header("etag", "\"v1\""));
    assert_eq!(host.get("/").header("etag"), Some("\"v1\""));
    for path in WAYS {
        assert_eq!(host.fetch(any(path)).header("etag"), Some("W/\"v1\""));
        let reply = host.fetch(any(path).header("if-none-match", "\"v0\", W/\"v1\""));
        assert_eq!(reply.status(), 304);
        assert_eq!(reply.header("etag"), Some("W/\"v1\""));
        assert_eq!(reply.header("vary"), Some("Accept-Encoding"));
        let stale = any(path).header("if-none-match", "W/\"v0\"");
        assert_eq!(host.fetch(stale).status(), 200);
    }
}

#[test]
fn a_routes_304_has_the_etag_of_the_clients_copy() {
    let host = serving(|| Response::new(StatusCode::NOT_MODIFIED).with_header("etag", "\"v1\""));
    for (name, value, tag) in [
        ("if-none-match", "W/\"v1\"", "W/\"v1\""),
        ("if-none-match", "\"v1\"", "\"v1\""),
        ("if-modified-since", DATE, "W/\"v1\""),
    ] {
        let reply = host.fetch(any("/").header(name, value));
        assert_eq!(reply.header("etag"), Some(tag));
        assert_eq!(reply.header("vary"), Some("Accept-Encoding"));
    }
}

#[test]
fn a_compressed_response_gives_nothing_that_if_range_could_match() {
    let host = serving(|| {
        Response::text(text(2000))
            .with_header("accept-ranges", "bytes")
            .with_header("last-modified", DATE)
    });
    let reply = host.fetch(any("/"));
    assert_eq!(reply.header("accept-ranges"), Some("none"));
    assert_eq!(reply.header("last-modified"), None);
    let tag = reply.header("etag").unwrap();
    assert!(tag.starts_with("W/\""));
    assert_eq!(
        host.fetch(any("/").header("if-none-match", tag)).status(),
        304
    );
    assert_eq!(host.get("/").header("last-modified"), Some(DATE));
}

#[test]
fn a_stream_reaches_the_client_at_each_flush_and_each_wait() {
    let host = serving(|| {
        Response::text("").with_body(Body::writer(|out| {
            out.write_all(b"flushed ")?;
            out.flush()?;
            sleep(SECOND)?;
            out.write_all(b"unflushed ")?;
            sleep(SECOND)?;
            Ok(out.write_all(b"last")?)
        }))
    });
    for coding in CODINGS {
        let client = host.connect();
        client.send(accepting(coding, "/"));
        for so_far in ["flushed ", "flushed unflushed "] {
            assert_eq!(
                decode(&client.peek_reply().unwrap()),
                (so_far.into(), false)
            );
            host.advance(SECOND);
        }
        assert_eq!(
            decode(&client.reply()),
            ("flushed unflushed last".into(), true)
        );
    }
}

#[test]
fn a_flush_is_passed_on_where_the_length_is_declared() {
    let host = serving(|| {
        let body = Body::writer(|out| {
            out.write_all(text(600).as_bytes())?;
            out.flush()?;
            Ok(sleep(SECOND)?)
        });
        Response::text("").with_body(body.with_length(600))
    });
    for coding in CODINGS {
        let client = host.connect();
        client.send(accepting(coding, "/"));
        assert_eq!(decode(&client.peek_reply().unwrap()), (text(600), false));
    }
}

#[test]
fn a_failed_stream_looks_cut_short_and_leaves_nothing_in_the_next_response() {
    let host = host(Compression::new(), |req| match req.path() {
        "/fail" => Response::text("").with_body(Body::writer(|out| {
            out.write_all(b"another client's secret")?;
            Err(Error::other("broken"))
        })),
        _ => Response::text(text(2000)),
    });
    for coding in CODINGS {
        let client = host.connect();
        client.send(accepting(coding, "/fail"));
        let reply = client.peek_reply().unwrap();
        assert!(!reply.is_complete() && !decode(&reply).1);
        assert_eq!(
            decode(&host.fetch(accepting(coding, "/"))),
            (text(2000), true)
        );
    }
}

#[test]
fn a_large_body_is_compressed_in_turns_with_other_work() {
    let (turns, done) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(false)));
    let counted = turns.clone();
    let host = host(Compression::new(), move |req| {
        let (turns, done, ended) = (counted.clone(), done.clone(), done.clone());
        req.on_done(move |_| ended.set(true));
        spawn(move || {
            while !done.get() && yield_now().is_ok() {
                turns.update(|turns| turns + 1);
            }
        });
        Response::text("x".repeat(1 << 20))
    });
    let client = host.connect();
    client.send_and_half_close(any("/"));
    assert_eq!(decode(&client.reply()).0.len(), 1 << 20);
    assert!(turns.get() >= 12, "{turns:?}");
}

#[test]
fn a_small_body_takes_no_coroutine() {
    let app = Layered::new(every_way(|_req| Response::text(text(2000))));
    let host = host_without_coroutines(app.layer(Compression::new()));
    assert_eq!(decode(&host.fetch(any("/"))).0, text(2000));
}

#[test]
fn at_the_waiter_cap_a_large_body_goes_out_as_it_is() {
    let app = Layered::new(every_way(|_req| Response::text(text(100_000))));
    let host = host_without_coroutines(app.layer(Compression::new()));
    assert!(host.fetch(any("/")).text() == text(100_000));
}

#[test]
fn a_producer_that_can_wait_compresses_well_and_reaches_the_client_when_it_does_wait() {
    const LENGTH: usize = 100_000;
    let host = serving(|| {
        let mut rest = Bytes::from(text(LENGTH));
        let body = Body::producer(move || {
            if rest.is_empty() {
                sleep(SECOND)?;
                return Ok(None);
            }
            Ok(Some(rest.split_to(10)))
        });
        Response::text("").with_body(body)
    });
    for coding in CODINGS {
        let client = host.connect();
        client.send(accepting(coding, "/wait"));
        let reply = client.peek_reply().unwrap();
        assert!(
            reply.body().len() < LENGTH * 2 / 3,
            "{}",
            reply.body().len()
        );
        assert!(decode(&reply) == (text(LENGTH), false), "{coding}");
    }
}

#[test]
fn a_writer_of_declared_length_reaches_the_client_when_it_waits() {
    let host = serving(|| {
        let body = Body::writer(|out| {
            out.write_all(text(600).as_bytes())?;
            Ok(sleep(SECOND)?)
        });
        Response::text("").with_body(body.with_length(600))
    });
    let client = host.connect();
    client.send(any("/"));
    assert_eq!(decode(&client.peek_reply().unwrap()), (text(600), false));
}

#[test]
fn slow_clients_hold_only_so_many_encoders() {
    let host = host(Compression::new().max_streams(1), |_req| {
        Response::text(text(900_000))
    });
    let slow = host.connect();
    slow.set_window(100);
    slow.send(any("/"));
    assert!(host.fetch(any("/")).text() == text(900_000));
    drop(slow);
    assert!(decode(&host.fetch(any("/"))).0 == text(900_000));
}

#[cfg(feature = "static")]
#[test]
fn a_static_file_is_compressed_revalidated_and_never_spliced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.txt");
    std::fs::write(&path, text(300_000)).unwrap();
    let files = bide_http::files::Files::open(folder.path()).unwrap();
    let host = Host::new(Layered::new(files).layer(Compression::new()));

    let whole = host.fetch(any("/a.txt"));
    assert!(decode(&whole) == (text(300_000), true));
    assert_eq!(whole.header("last-modified"), None);
    let tag = whole.header("etag").unwrap();

    let current = host.fetch(any("/a.txt").header("if-none-match", tag));
    assert_eq!(current.status(), 304);
    assert_eq!(current.header("etag"), Some(tag));
    assert_eq!(current.header("last-modified"), None);

    let parts = host.fetch(any("/a.txt").header("range", "bytes=0-1,5-6"));
    assert_eq!(parts.header("vary"), whole.header("vary"));

    let range = any("/a.txt").header("range", "bytes=0-999");
    assert_eq!(host.fetch(range.clone()).text(), text(1000));
    assert_eq!(host.fetch(range.header("if-range", tag)).status(), 200);
}

#[test]
fn a_client_that_falls_behind_a_waiting_writer_misses_nothing() {
    let host = serving(|| {
        Response::text("").with_body(Body::writer(|out| {
            for piece in text(1_500_000).as_bytes().chunks(10_000) {
                out.write_all(piece)?;
                yield_now()?;
            }
            Ok(())
        }))
    });
    for coding in CODINGS {
        let client = host.connect();
        client.set_window(1000);
        client.send(accepting(coding, "/"));
        assert!(
            decode(&client.reply()) == (text(1_500_000), true),
            "{coding}"
        );
    }
}

#[test]
fn a_slow_client_gets_all_that_was_written_before_a_wait() {
    for length in (300_000..700_000).step_by(50_000) {
        let host = serving(move || {
            Response::text("").with_body(Body::writer(move |out| {
                out.write_all(noise(length).as_bytes())?;
                Ok(sleep(SECOND)?)
            }))
        });
        let client = host.connect();
        client.set_window(1000);
        client.send(any("/"));
        client.set_window(usize::MAX);
        host.run();
        let (so_far, _) = decode(&client.peek_reply().unwrap());
        assert_eq!(so_far.len(), length);
    }
}
