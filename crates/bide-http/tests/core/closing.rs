//! How connections close: in stages, so that no response is lost.

use bide_http::testing::{Call, Closed, Host};
use bide_http::{Response, StatusCode, handler, sleep};

use crate::support::*;

fn refusing() -> impl Iterator<Item = Host> {
    let refusal = || Response::new(StatusCode::UNAUTHORIZED);
    let thunks = Stack::each().map(move |stack| stack.host(move |_| refusal()));
    thunks.chain([Host::new(handler(move |_| refusal()))])
}

#[test]
fn an_early_response_reaches_a_client_that_is_still_sending() {
    for host in refusing() {
        let client = send(&host, upload(10 << 20));
        client.send(vec![0; 1 << 20]);
        assert_eq!(client.unread_by_server(), 0);
        assert_eq!(client.closed(), Some(Closed::Half));
        let reply = client.reply();
        assert_eq!(
            (reply.status().as_u16(), reply.header("connection")),
            (401, Some("close"))
        );
    }
}

#[test]
fn a_refusal_reaches_a_client_that_is_still_sending() {
    let client = send(
        &plain_host(),
        [upload(64 << 20).as_ref(), &[0; 500_000]].concat(),
    );
    assert_eq!(
        (client.unread_by_server(), client.closed()),
        (0, Some(Closed::Half))
    );
    assert_eq!(client.reply().status(), 413);
}

#[test]
fn discarding_lasts_five_seconds_however_much_comes() {
    for host in refusing() {
        let client = send(&host, upload(1000));
        for _ in 0..5 {
            assert_eq!(client.closed(), Some(Closed::Half));
            client.send("more");
            host.advance(secs(1));
        }
        assert_eq!(
            (client.closed(), host.counters().connections),
            (Some(Closed::Fully), 0)
        );
    }
}

#[test]
fn discarding_ends_when_the_client_closes() {
    for host in refusing() {
        let client = send(&host, upload(1000));
        client.send_and_half_close("more");
        assert_eq!(
            (client.closed(), host.counters().connections),
            (Some(Closed::Fully), 0)
        );
    }
}

#[test]
fn the_close_begins_only_when_the_whole_response_is_written() {
    let host = serving(|| pattern(100_000).into());
    let client = host.connect();
    client.set_window(100);
    client.send(Call::get("/").header("connection", "close"));
    host.advance(secs(30));
    assert_eq!(client.closed(), None);
    assert_eq!(client.reply().body(), pattern(100_000));
    assert_eq!(client.closed(), Some(Closed::Half));
}

#[test]
fn the_connection_is_kept_if_the_unread_body_was_all_here() {
    for host in refusing() {
        for length in [3, 150_000] {
            let client = send(&host, Call::post("/").body(vec![0; length]));
            assert_eq!(client.reply().header("connection"), None);
            client.send(Call::get("/"));
            assert_eq!(client.reply().status(), 401);
        }
    }
}

#[test]
fn the_connection_is_kept_if_the_unread_body_came_during_a_wait() {
    for stack in Stack::each() {
        let host = stack.host(|_| Ok(sleep(secs(1)).map(|()| Response::text(""))?));
        let client = send(&host, upload(4));
        client.send("body");
        host.advance(secs(1));
        assert_eq!(
            (client.reply().header("connection"), client.closed()),
            (None, None)
        );
    }
}

#[test]
fn a_malformed_body_that_nobody_reads_still_closes() {
    for host in refusing() {
        let client = send(
            &host,
            [CHUNKED.as_bytes(), b"zz\r\n", &pipeline(&["/"])].concat(),
        );
        assert_eq!(client.reply().header("connection"), Some("close"));
        assert_eq!((client.read_all(), host.counters().requests), (vec![], 1));
    }
}

#[test]
fn a_fin_does_not_discard_the_requests_before_it() {
    let client = plain_host().connect();
    client.send_and_half_close([&pipeline(&["/a", "/b"]), &b"GET /cut"[..]].concat());
    assert_eq!([client.reply().text(), client.reply().text()], ["/a", "/b"]);
    assert_eq!(
        (client.read_all(), client.closed()),
        (vec![], Some(Closed::Fully))
    );
}

#[test]
fn requests_before_a_fin_run_until_one_lets_client_closed_out() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            match req.path() {
                "/catch" => drop(sleep(secs(1))),
                "/let-out" => sleep(secs(1))?,
                _ => {}
            }
            Ok(Response::text(req.path()))
        });
        let client = host.connect();
        client.send_and_half_close(pipeline(&["/a", "/catch", "/catch", "/let-out", "/never"]));
        for path in ["/a", "/catch", "/catch"] {
            assert_eq!(client.reply().text(), path);
        }
        assert_eq!(
            (client.read_all(), client.closed()),
            (vec![], Some(Closed::Fully))
        );
        assert_eq!((host.counters().requests, host.events()), (4, vec![]));
    }
}
