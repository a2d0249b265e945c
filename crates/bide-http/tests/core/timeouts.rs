//! No client can hold a connection for ever, and none is blamed for the server's time.

use std::time::Duration;

use bide_http::testing::{Call, Client, Closed, Host};
use bide_http::{Response, Server, consume_whole, handler, hold, sleep, with_deadline};

use crate::support::*;

/// Shows that the connection stays open for exactly `time`, and then closes as `how`.
#[track_caller]
fn assert_closes_after(host: &Host, client: &Client, time: Duration, how: Closed) {
    host.advance(time - ms(1));
    assert_eq!(client.closed(), None);
    host.advance(ms(1));
    assert_eq!(client.closed(), Some(how));
}

/// A host for each way to read a body.
fn readers() -> impl Iterator<Item = Host> {
    let consumer = handler(|_| consume_whole(|_, body| Response::bytes(body)));
    Stack::each()
        .map(|stack| stack.host(|req| Ok(Response::bytes(req.body().read_whole(1 << 20)?))))
        .chain([Host::new(consumer)])
}

#[test]
fn a_connection_that_sends_nothing_is_closed_without_a_word() {
    let host = plain_host();
    let client = host.connect();
    assert_closes_after(&host, &client, secs(30), Closed::Fully);
    assert_eq!((client.read_all(), host.events()), (vec![], vec![]));
}

#[test]
fn a_head_has_thirty_seconds_however_it_trickles() {
    let host = plain_host();
    let client = send(&host, Call::get("/"));
    client.reply();
    host.advance(secs(70));
    client.send("GET / HTTP/1.1\r\n");
    host.advance(secs(20));
    client.send("host: a\r\n");
    assert_closes_after(&host, &client, secs(10), Closed::Half);
    assert_eq!(client.reply().status(), 408);
    assert_eq!(
        host.events(),
        ["request-refused head-timeout (408) from 127.0.0.1:50000"]
    );
}

#[test]
fn an_idle_connection_has_75_seconds_from_its_last_response() {
    let host = plain_host();
    let client = send(&host, Call::get("/"));
    host.advance(secs(74));
    client.send(Call::get("/"));
    assert_closes_after(&host, &client, secs(75), Closed::Fully);
}

#[test]
fn timeouts_follow_the_settings() {
    let host = Host::with_settings(
        Server::new().idle_timeout(ms(7)),
        handler(|_| Response::text("")),
    );
    assert_closes_after(&host, &send(&host, Call::get("/")), ms(7), Closed::Fully);
}

#[test]
fn a_body_that_stalls_for_a_minute_is_a_408() {
    for host in readers() {
        let client = send(&host, upload(100_000));
        host.advance(secs(59));
        client.send([0; 50_000]);
        assert_closes_after(&host, &client, secs(60), Closed::Half);
        assert_eq!(client.reply().status(), 408);
    }
}

#[test]
fn a_body_that_trickles_below_the_minimum_rate_is_a_408() {
    for host in readers() {
        let client = send(&host, upload(1000));
        for _ in 0..7 {
            host.advance(secs(10));
            client.send("x");
        }
        assert_eq!(client.reply().status(), 408);
    }
}

#[test]
fn a_slow_body_above_the_minimum_rate_may_take_as_long_as_it_needs() {
    for host in readers() {
        let client = send(&host, upload(300_000));
        for _ in 0..100 {
            host.advance(secs(10));
            client.send([0; 3000]);
        }
        assert_eq!(client.reply().body().len(), 300_000);
    }
}

#[test]
fn a_client_that_stops_reading_is_reset_after_a_minute() {
    let host = serving(|| pattern(100_000).into());
    let client = host.connect();
    client.set_window(1000);
    client.send(Call::get("/"));
    assert_closes_after(&host, &client, secs(60), Closed::Reset);
}

#[test]
fn a_reader_is_held_to_the_minimum_rate_and_to_nothing_else() {
    for (bytes, closed) in [(10, Some(Closed::Reset)), (3000, None)] {
        let host = serving(|| pattern(1 << 20).into());
        let client = host.connect();
        client.set_window(bytes);
        client.send(Call::get("/"));
        for _ in 0..100 {
            host.advance(secs(10));
            drop(client.read(bytes));
        }
        assert_eq!(client.closed(), closed);
    }
}

#[test]
fn a_client_is_not_timed_while_the_handler_is_the_one_that_waits() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            sleep(secs(3600))?;
            Ok(Response::bytes(req.body().read_whole(9)?))
        });
        let client = send(&host, upload(4));
        host.advance(secs(3659));
        client.send("bodyGET / HT");
        assert_eq!(client.reply().text(), "body");
    }
}

#[test]
fn a_client_is_not_timed_for_a_pull_that_was_given_up() {
    for stack in Stack::each() {
        let responders = shared(std::cell::RefCell::new(Vec::new()));
        let host = stack.host(move |req| {
            with_deadline(secs(1), || req.body().next_piece()).unwrap_err();
            hold(move |_, responder| responders.borrow_mut().push(responder))
        });
        let client = send(&host, upload(4));
        host.advance(secs(3600));
        client.send("body");
        responders
            .take()
            .remove(0)
            .respond(consume_whole(|_, body| Response::bytes(body)));
        assert_eq!(client.reply().text(), "body");
    }
}

#[test]
fn the_test_clock_takes_the_longest_duration_and_goes_on() {
    let host = plain_host();
    host.advance(Duration::MAX);
    assert_closes_after(&host, &host.connect(), secs(30), Closed::Fully);
}
