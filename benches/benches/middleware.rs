//! The stock layers and helpers, through the test host.
//!
//! A `layers` or `json` iteration is a pipelined batch of 64 requests, so a layer's own cost is its
//! difference from `layers/none`, over 64. The features `brotli` and `zstd` add those codings.

#![allow(missing_docs, reason = "criterion's macros declare public functions")]

use std::hint::black_box;
use std::io;
use std::time::Duration;

use bide_http::middleware::{
    AccessLog, Auth, BodyCap, Compression, Cors, RequestIds, Timeout, TrustedProxies,
};
use bide_http::testing::{Call, Host};
use bide_http::{Bytes, Handler, Layered, Response, consume_whole, handler, waits};
use criterion::{Bencher, Criterion, Throughput, criterion_group, criterion_main};

const BATCH: usize = 64;

const CODINGS: &[&str] = &[
    "gzip",
    #[cfg(feature = "brotli")]
    "br",
    #[cfg(feature = "zstd")]
    "zstd",
];

type Record = (u32, String, f64, bool);

fn records(count: u32) -> Vec<Record> {
    let record = |n: u32| {
        let name = format!("user-{:x}@example.com", n.wrapping_mul(2_654_435_761));
        (n, name, f64::from(n % 977) / 8.0, n.is_multiple_of(3))
    };
    (0..count).map(record).collect()
}

fn json_of(count: u32) -> Bytes {
    let response = Response::json(&records(count));
    Bytes::copy_from_slice(response.body_bytes().unwrap())
}

/// Times `count` pipelined copies of `call`, having checked that it is served, in `coding` if any.
fn serve(
    bencher: &mut Bencher<'_>,
    app: impl Handler + 'static,
    (call, count): (&Call, usize),
    coding: Option<&str>,
) {
    let client = Host::new(app).connect();
    client.send(call);
    let reply = client.reply();
    assert_eq!(reply.status(), 200);
    assert_eq!(reply.header("content-encoding"), coding);
    let batch = call.as_ref().repeat(count);
    bencher.iter(|| {
        client.send(&batch);
        client.read_all()
    });
}

fn layers(c: &mut Criterion) {
    let bare = || Layered::new(handler(|_req| Response::text("Hello, World!")));
    let proxies = TrustedProxies::x_forwarded(["127.0.0.1"]).unwrap();
    let cors = Cors::origins(["https://app.example.com"]).unwrap();
    let may_wait = Auth::bearer("api", |_req, token| Ok(token == "0123456789abcdef"));
    let apps = [
        ("none", bare()),
        ("access_log", bare().layer(AccessLog::to(io::sink()))),
        (
            "access_hook",
            bare().layer(AccessLog::from_fn(|access| _ = black_box(access))),
        ),
        (
            "auth",
            bare().layer(Auth::bearer_token("api", "0123456789abcdef").unwrap()),
        ),
        ("auth_may_wait", bare().layer(may_wait)),
        ("body_cap", bare().layer(BodyCap::new(1024))),
        ("compression_skipped", bare().layer(Compression::new())),
        ("cors", bare().layer(cors)),
        ("proxies", bare().layer(proxies)),
        ("request_ids", bare().layer(RequestIds::new())),
        (
            "timeout",
            bare().layer(Timeout::new(Duration::from_secs(30))),
        ),
    ];
    let call = Call::get("/users/7?fields=name")
        .header("accept-encoding", "gzip, deflate, br, zstd")
        .header("authorization", "Bearer 0123456789abcdef")
        .header("origin", "https://app.example.com")
        .header("x-forwarded-for", "203.0.113.9")
        .header("x-forwarded-proto", "https");
    let mut group = c.benchmark_group("layers");
    group.throughput(Throughput::Elements(BATCH as u64));
    for (name, app) in apps {
        group.bench_function(name, |b| serve(b, app.clone(), (&call, BATCH), None));
    }
}

fn json(c: &mut Criterion) {
    let mut group = c.benchmark_group("json");
    group.throughput(Throughput::Elements(BATCH as u64));
    for (size, count) in [("small", 1), ("large", 1000)] {
        group.bench_function(format!("out/{size}"), |b| {
            let records = records(count);
            let app = handler(move |_req| Response::json(&records));
            serve(b, app, (&Call::get("/"), BATCH), None);
        });
        let call = Call::post("/").header("content-type", "application/json");
        let call = call.body(json_of(count));
        let counted = |records: Vec<Record>| Response::json(&records.len());
        group.bench_function(format!("in_thunk/{size}"), |b| {
            let app = waits(move |req| req.json().map(counted));
            serve(b, app, (&call, BATCH), None);
        });
        group.bench_function(format!("in_consumer/{size}"), |b| {
            let app = handler(move |_req| {
                consume_whole(move |req, body| req.parse_json(&body).map(counted))
            });
            serve(b, app, (&call, BATCH), None);
        });
    }
}

fn compression(c: &mut Criterion) {
    let mut group = c.benchmark_group("compression");
    for (size, count) in [("small", 25), ("medium", 750), ("large", 25_000)] {
        let body = json_of(count);
        group.throughput(Throughput::Bytes(body.len() as u64));
        let app = Layered::new(handler(move |_req| {
            Response::bytes(body.clone()).with_header("content-type", "application/json")
        }));
        let app = app.layer(Compression::new());
        for &coding in CODINGS {
            let call = Call::get("/").header("accept-encoding", coding);
            group.bench_function(format!("{coding}/{size}"), |b| {
                serve(b, app.clone(), (&call, 1), Some(coding));
            });
        }
    }
}

criterion_group!(benches, layers, json, compression);
criterion_main!(benches);
