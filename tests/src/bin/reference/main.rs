//! The one server that benchmarks, load tests and conformance suites talk to.
//!
//! It uses only the public API of `bide-http`, with the library's defaults. It reads the
//! `BIDE_HTTP_*` settings, writes each event to standard error, and drains on SIGTERM.

mod basics;
mod polling;
mod waiting;

use std::cell::Cell;
use std::env;
use std::io::{self, Write};

use bide_http::files::Files;
use bide_http::middleware::Compression;
use bide_http::{Error, Outcome, Response, Router, ServeError, Server, forever};

const USAGE: &str = "usage: reference [--root DIR] [--layers] [--gzip] [--tls CERT.pem KEY.pem]";

fn main() -> Result<(), ServeError> {
    #[cfg_attr(not(feature = "tls"), expect(unused_mut))]
    let mut server = Server::from_env()?.drain_on_signals().on_event(|event| {
        let _ = io::stderr().write_all(format!("{event}\n").as_bytes());
    });
    let mut app = Router::new();
    let tally = forever(Tally::default());

    let mut arguments = env::args().skip(1);
    while let Some(flag) = arguments.next() {
        let mut value = || arguments.next().ok_or_else(|| Error::other(USAGE));
        match flag.as_str() {
            "--root" => _ = app.mount("/static", Files::open(value()?)?),
            "--layers" => add_layers(&mut app, tally),
            "--gzip" => _ = app.layer(Compression::new()),
            #[cfg(feature = "tls")]
            "--tls" => server = server.tls(bide_http::Tls::from_pem_files(value()?, value()?)?),
            _ => return Err(Error::other(USAGE).into()),
        }
    }

    basics::add_routes(&mut app);
    waiting::add_routes(&mut app);
    polling::add_routes(&mut app);
    app.get("/stats", move |req| {
        let counters = req.counters();
        Response::json(&serde_json::json!({
            "connections": counters.connections,
            "waiting": counters.waiting,
            "stack_bytes": counters.stack_bytes,
            "deepest_stack": counters.deepest_stack,
            "accepted": counters.accepted,
            "requests": counters.requests,
            "layer_requests": tally.requests.get(),
            "written": tally.written.get(),
            "client_closed": tally.client_closed.get(),
            "failed": tally.failed.get(),
        }))
    });
    server.serve(app.freeze()?)
}

/// What `--layers` counts.
#[derive(Default)]
struct Tally {
    requests: Cell<u64>,
    written: Cell<u64>,
    client_closed: Cell<u64>,
    failed: Cell<u64>,
}

fn add_layers(app: &mut Router, tally: &'static Tally) {
    app.wrap(move |req, next| {
        tally.requests.update(|count| count + 1);
        next.run(req)
    });
    app.wrap(|req, next| {
        next.run(req)
            .map(req, |_, response| response.set_header("x-layer", "on"))
    });
    app.wrap(move |req, next| {
        req.on_done(move |done| {
            let count = match done.outcome {
                Outcome::Written => &tally.written,
                Outcome::ClientClosed => &tally.client_closed,
                Outcome::Failed => &tally.failed,
            };
            count.update(|count| count + 1);
        });
        next.run(req)
    });
}
