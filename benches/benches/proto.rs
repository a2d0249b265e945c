//! The HTTP/1.1 machine alone: parsing, chunk decoding and encoding.

#![allow(missing_docs, reason = "criterion's macros declare public functions")]

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::time::SystemTime;

use bide_proto::{Connection, Date, Event, FieldBuf, Limits, ResponseHead, StaticField};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use http::StatusCode;

const MINIMAL: &[u8] = b"GET /plaintext HTTP/1.1\r\nHost: localhost:8080\r\n\r\n";

const BROWSER: &[u8] = b"GET /plaintext HTTP/1.1\r\n\
    Host: localhost:8080\r\n\
    User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0\r\n\
    Accept: text/html,application/xhtml+xml,*/*;q=0.8\r\n\
    Accept-Language: en-US,en;q=0.5\r\n\
    Accept-Encoding: gzip, deflate\r\n\
    Connection: keep-alive\r\n\r\n";

const TEXT: StaticField = StaticField::new("Content-Type: text/plain; charset=utf-8\r\n");

/// A connection that has just received `head`.
fn after(head: &[u8], limits: &Limits) -> Connection {
    let mut connection = Connection::new(0);
    connection.receive(head, 0, limits).unwrap();
    connection
}

fn parsing(c: &mut Criterion) {
    let limits = Limits::default();
    let mut group = c.benchmark_group("parse");
    for (name, request) in [("minimal", MINIMAL), ("browser", BROWSER)] {
        group.bench_function(name, |b| {
            b.iter(|| {
                black_box(&Connection::new(0).receive(black_box(request), 0, &limits));
            });
        });
    }
    group.bench_function("browser, httparse alone", |b| {
        b.iter(|| {
            let mut slots = [const { MaybeUninit::uninit() }; 100];
            let mut request = httparse::Request::new(&mut []);
            black_box(&request.parse_with_uninit_headers(black_box(BROWSER), &mut slots));
            black_box(&request);
        });
    });
    for (name, step) in [("browser, in two reads", 200), ("browser, byte by byte", 1)] {
        group.bench_function(name, |b| {
            b.iter(|| {
                let mut connection = Connection::new(0);
                for len in (step..BROWSER.len()).step_by(step).chain([BROWSER.len()]) {
                    black_box(&connection.receive(black_box(&BROWSER[..len]), 0, &limits));
                }
            });
        });
    }
    group.finish();
}

fn lookups(c: &mut Criterion) {
    let Ok((_, Event::Head(head))) = Connection::new(0).receive(BROWSER, 0, &Limits::default())
    else {
        panic!("the request is valid");
    };
    let mut group = c.benchmark_group("lookup");
    for name in ["host", "connection", "authorization"] {
        group.bench_function(name, |b| b.iter(|| head.fields().get(black_box(name))));
    }
    group.bench_function("owned copy", |b| b.iter(|| black_box(&head).to_owned()));
    group.finish();
}

fn chunk_decoding(c: &mut Criterion) {
    let limits = Limits::default();
    let head = b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
    let start = after(head, &limits);
    let mut group = c.benchmark_group("chunks");
    for size in [16, 1024, 16 * 1024] {
        let chunks = 64 * 1024 / size;
        let body = format!("{size:x}\r\n{}\r\n", "x".repeat(size)).repeat(chunks) + "0\r\n\r\n";
        group.throughput(Throughput::Elements(chunks as u64));
        group.bench_function(format!("64 KiB in chunks of {size}"), |b| {
            b.iter(|| {
                let (mut connection, mut rest) = (start.clone(), body.as_bytes());
                while connection.is_receiving_body() {
                    let (consumed, event) = connection.receive(rest, 0, &limits).unwrap();
                    black_box(&event);
                    rest = &rest[consumed..];
                }
            });
        });
    }
    group.finish();
}

fn encoding(c: &mut Criterion) {
    let (limits, date) = (Limits::default(), Date::new(SystemTime::now()));
    let (mut fields, mut out) = (FieldBuf::default(), Vec::new());
    let start = after(MINIMAL, &limits);
    let mut group = c.benchmark_group("encode");
    group.bench_function("append a field", |b| {
        b.iter(|| {
            fields.clear();
            fields.append(
                black_box("Cache-Control"),
                black_box(b"public, max-age=3600"),
            )
        });
    });
    fields.clear();
    fields.push_static(TEXT);
    for status in [StatusCode::OK, StatusCode::NOT_FOUND] {
        group.bench_function(format!("whole {}", status.as_str()), |b| {
            b.iter(|| {
                out.clear();
                let head = black_box(ResponseHead::new(status, &fields));
                let mut connection = black_box(&start).clone();
                connection.send_whole(head, black_box(b"Hello, World!"), &date, 0, &mut out)
            });
        });
    }
    group.bench_function("head and 16 chunks", |b| {
        b.iter(|| {
            out.clear();
            let mut connection = black_box(&start).clone();
            connection.send_head(ResponseHead::new(StatusCode::OK, &fields), &date, &mut out);
            for _ in 0..16 {
                connection.begin_piece(black_box(4096), &mut out).unwrap();
                connection.end_piece(&mut out);
            }
            connection.end_response(0, &mut out)
        });
    });
    group.finish();
}

/// Everything that the machine does for one request on a kept connection.
fn exchange(c: &mut Criterion) {
    let (limits, date) = (Limits::default(), Date::new(SystemTime::now()));
    let (mut fields, mut out) = (FieldBuf::default(), Vec::new());
    let mut connection = Connection::new(0);
    c.bench_function("exchange/browser", |b| {
        b.iter(|| {
            let Ok((_, Event::Head(head))) = connection.receive(black_box(BROWSER), 0, &limits)
            else {
                panic!("the request is valid");
            };
            black_box(head.path());
            out.clear();
            fields.clear();
            fields.push_static(TEXT);
            let head = black_box(ResponseHead::new(StatusCode::OK, &fields));
            connection.send_whole(head, black_box(b"Hello, World!"), &date, 0, &mut out)
        });
    });
}

criterion_group!(
    benches,
    parsing,
    lookups,
    chunk_decoding,
    encoding,
    exchange
);
criterion_main!(benches);
