//! Dispatch alone: matching a route, passing layers, and finding a host.
//!
//! Each case runs inside one request on the test host, and its handlers all give the same answer
//! back, so that neither parsing nor the making of a response is timed. Nor is percent-decoding,
//! which a request does once.

#![allow(missing_docs, reason = "criterion's macros declare public functions")]

use std::cell::Cell;
use std::hint::black_box;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bide_http::testing::{Call, Host};
use bide_http::{Answer, FrozenRouter, Handler, HostMux, Request, Response, Router, handler};
use criterion::{Bencher, Criterion, criterion_group, criterion_main};

thread_local! {
    static ANSWER: Cell<Option<Answer>> = const { Cell::new(None) };
}

fn answer(_req: &Request<'_>) -> Answer {
    ANSWER.take().expect("the loop puts the answer back")
}

fn dispatch(b: &mut Bencher<'_>, app: impl Handler + 'static, call: &Call) {
    let (rounds, elapsed) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(Duration::ZERO)));
    let host = Host::new(handler({
        let (rounds, elapsed) = (rounds.clone(), elapsed.clone());
        move |req| {
            let mut answer = Answer::from(Response::text(""));
            let start = Instant::now();
            for _ in 0..rounds.get() {
                ANSWER.set(Some(answer));
                req.set_route(None);
                answer = app.handle(black_box(req));
            }
            elapsed.set(start.elapsed());
            answer
        }
    }));
    b.iter_custom(|iterations| {
        rounds.set(iterations);
        assert_eq!(host.fetch(call.clone()).status(), 200);
        elapsed.get()
    });
}

fn router(patterns: impl IntoIterator<Item = String>, layers: usize) -> FrozenRouter {
    let mut app = Router::new();
    for pattern in patterns {
        app.get(&pattern, answer);
    }
    for _ in 0..layers {
        app.wrap(|req, next| next.run(req));
    }
    app.freeze().unwrap()
}

fn matching(c: &mut Criterion) {
    let flat = router((0..1000).map(|n| format!("/resource{n}/{{id}}")), 0);
    let endings = [
        "",
        "/{id}",
        "/search",
        "/{id}/comments",
        "/{id}/files/{*path}",
    ];
    let api = (0..200).flat_map(|n| endings.map(|end| format!("/api/v1/things{n}{end}")));
    let api = router(api, 0);
    let mut group = c.benchmark_group("1000 routes");
    for (name, app, path) in [
        ("siblings", &flat, "/resource637/42"),
        ("api, literal", &api, "/api/v1/things137"),
        ("api, capture", &api, "/api/v1/things137/42"),
        (
            "api, backtracking",
            &api,
            "/api/v1/things137/search/comments",
        ),
        (
            "api, tail",
            &api,
            "/api/v1/things137/42/files/docs/report.pdf",
        ),
        ("api, encoded", &api, "/api/v1/things137/caf%C3%A9"),
    ] {
        group.bench_function(name, |b| dispatch(b, app.clone(), &Call::get(path)));
    }
}

fn layers(c: &mut Criterion) {
    let mut group = c.benchmark_group("pass-through layers");
    for count in [0, 3, 10] {
        let app = router(["/users/{id}".into()], count);
        group.bench_function(count.to_string(), |b| {
            dispatch(b, app.clone(), &Call::get("/users/42"))
        });
    }
}

fn parameter(c: &mut Criterion) {
    let mut app = Router::new();
    app.get("/users/{id}", |req| {
        black_box(req.param("id"));
        answer(req)
    });
    let app = app.freeze().unwrap();
    c.bench_function("match and read a parameter", |b| {
        dispatch(b, app.clone(), &Call::get("/users/42"))
    });
}

fn hosts(c: &mut Criterion) {
    let mux = HostMux::new();
    for n in 0..100 {
        mux.set(&format!("site{n}.example.com"), answer).unwrap();
    }
    mux.set("*.example.org", answer).unwrap();
    let mut group = c.benchmark_group("100 hosts");
    for (name, host) in [
        ("exact", "site63.example.com"),
        ("wildcard", "a.example.org:8080"),
    ] {
        group.bench_function(name, |b| {
            dispatch(b, mux.clone(), &Call::get("/").header("host", host))
        });
    }
}

criterion_group!(benches, matching, layers, parameter, hosts);
criterion_main!(benches);
