//! Whole requests on the test host: the real driver, and no kernel.

#![allow(missing_docs, reason = "criterion's macros declare public functions")]

use std::hint::black_box;
use std::time::Duration;

use bide_http::testing::{Call, Host};
use bide_http::{
    Answer, Handler, Response, awaiting, awaiting_packed, consume_whole, handler, hold, sleep,
};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

/// The host polls once for each send, so a batch shows the cost of the requests themselves.
const BATCH: usize = 64;

fn browser(call: Call) -> Call {
    call.header(
        "User-Agent",
        "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    )
    .header(
        "Accept",
        "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    )
    .header("Accept-Language", "en-US,en;q=0.5")
    .header("Sec-Fetch-Mode", "navigate")
}

fn hello() -> Response {
    Response::text("Hello, World!")
}

fn answers(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("request");
    group.throughput(Throughput::Elements(BATCH as u64));
    let mut measure = |name: &str, call: Call, answer: fn() -> Answer| {
        let host = Host::new(handler(move |_| answer()));
        let (client, batch) = (host.connect(), browser(call).as_ref().repeat(BATCH));
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                client.send(&batch);
                black_box(client.read_all())
            });
        });
        assert!(
            client.closed().is_none() && host.events().is_empty(),
            "{name} failed"
        );
    };
    let upload = || Call::post("/").body([b'x'; 1024]);
    measure("plain", Call::get("/"), || hello().into());
    measure("thunk", Call::get("/"), || awaiting(|_| hello()));
    // SAFETY: the thunk shares none of its locals.
    measure("packed thunk", Call::get("/"), || unsafe {
        awaiting_packed(|_| hello())
    });
    measure("hold", Call::get("/"), || {
        hold(|_, responder| responder.respond(hello()))
    });
    measure("consume 1 KiB", upload(), || consume_whole(|_, _| hello()));
    measure("pull 1 KiB", upload(), || {
        awaiting(|req| Ok(req.body().read_whole(1024).map(|_| hello())?))
    });
    group.finish();
}

fn sleeper() -> impl Handler {
    handler(|_| awaiting(|_| Ok(sleep(Duration::from_secs(30)).map(|()| hello())?)))
}

/// What one test of a timeout costs, from making the host to dropping it.
fn timeout_test(criterion: &mut Criterion) {
    criterion.bench_function("a test of a 30 s wait", |bencher| {
        bencher.iter(|| {
            let host = Host::new(sleeper());
            let client = host.connect();
            client.send(Call::get("/"));
            host.advance(Duration::from_secs(30));
            client.reply()
        });
    });
}

criterion_group!(benches, answers, timeout_test);
criterion_main!(benches);
