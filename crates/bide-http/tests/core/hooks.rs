//! Response-done hooks.

use bide_http::testing::{Call, Host};
use bide_http::{Answer, Body, Error, Method, Response, consume_whole, handler, hold, sleep};

use crate::support::*;

fn watched(answer: impl Fn() -> Answer + 'static) -> (Host, Notes) {
    let notes = Notes::new();
    let host = Host::new(handler(move |req| {
        notes.watch(req);
        answer()
    }));
    (host, notes)
}

#[test]
fn hooks_run_once_and_newest_first_wherever_they_were_added() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = Host::new(handler(move |req| {
            req.on_done(move |_| notes.say("handler"));
            stack
                .awaiting(move |req| {
                    req.on_done(move |_| notes.say("thunk"));
                    Response::text("")
                })
                .map(req, move |req, _| req.on_done(move |_| notes.say("map")))
        }));
        host.get("/");
        drop(host);
        assert_eq!(notes.take(), ["map", "thunk", "handler"]);
    }
}

#[test]
fn a_hook_learns_the_status_and_the_bytes_of_the_body() {
    let bodies: [(fn() -> Body, u64); 5] = [
        (|| "four".into(), 4),
        (|| pattern(100_000).into(), 100_000),
        (|| produced(&["one", "two"]), 6),
        (|| produced(&["one", "two"]).with_length(6), 6),
        (|| produced(&[]).with_length(0), 0),
    ];
    for (body, length) in bodies {
        let (host, notes) = watched(move || Response::bytes(body()).into());
        host.get("/");
        host.fetch(Call::new(Method::HEAD, "/"));
        assert_eq!(
            notes.take(),
            [&format!("Written 200 {length}"), "Written 200 0"]
        );
    }
}

#[test]
fn a_panics_500_counts_as_written() {
    let (host, notes) = watched(|| panic!("boom"));
    host.get("/");
    assert_eq!(notes.take(), ["Written 500 26"]);
}

#[test]
fn a_hook_waits_until_its_own_response_has_been_written() {
    let (host, notes) = watched(|| Response::bytes(pattern(1000)).into());
    let client = host.connect();
    client.set_window(500);
    client.send(pipeline(&["/", "/"]));
    assert_eq!(notes.take(), NONE);
    drop(client.read(1000));
    assert_eq!(notes.take(), ["Written 200 1000"]);
    drop(client.read_all());
    assert_eq!(notes.take(), ["Written 200 1000"]);
}

#[test]
fn a_hook_learns_how_far_an_unfinished_response_got() {
    for outcome in ["ClientClosed", "Failed"] {
        let (host, notes) = watched(|| Response::bytes(pattern(100_000)).into());
        let client = host.connect();
        client.set_window(1000);
        client.send(Call::get("/"));
        match outcome {
            "Failed" => host.advance(secs(60)),
            _ => client.reset(),
        }
        let sent = client.peek_reply().unwrap().body().len();
        assert_eq!(notes.take(), [format!("{outcome} 200 {sent}")]);
    }
}

#[test]
fn a_hook_learns_that_a_producer_failed() {
    let (host, notes) = watched(|| {
        let mut piece = Some("four".into());
        let next = move || piece.take().map(Some).ok_or(Error::other("it broke"));
        Response::bytes(Body::producer(next)).into()
    });
    let _client = send(&host, Call::get("/"));
    assert_eq!(notes.take(), ["Failed 200 4"]);
}

#[test]
fn a_hook_learns_that_the_client_left_before_any_response() {
    for stack in Stack::each() {
        for (host, notes) in [
            watched(move || stack.awaiting(|_| Ok(sleep(secs(1)).map(|()| Response::text(""))?))),
            watched(|| consume_whole(|_, body| Response::bytes(body))),
            watched(|| hold(|req, responder| req.attach(responder))),
        ] {
            send(&host, upload(1)).half_close();
            send(&host, upload(1)).reset();
            assert_eq!(notes.take(), ["ClientClosed - 0"; 2]);
        }
    }
}

#[test]
fn a_hook_that_panics_or_tries_to_wait_harms_nothing() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = stack.host(move |req| {
            req.on_done(move |_| notes.show(sleep(secs(1))));
            req.on_done(|_| panic!("boom"));
            Ok(sleep(secs(1)).map(|()| Response::text(""))?)
        });
        let (stayer, leaver) = (send(&host, Call::get("/")), send(&host, Call::get("/")));
        leaver.reset();
        host.advance(secs(1));
        assert_eq!(
            (stayer.reply().status().as_u16(), stayer.closed()),
            (200, None)
        );
        assert_eq!(notes.take(), ["Err(CannotWait)"; 2]);
        assert_eq!(
            host.events(),
            ["task-failed a response-done hook panicked: boom"; 2]
        );
    }
}
