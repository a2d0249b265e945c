//! Shutting down without losing a request.

use std::time::Duration;

use bide_http::testing::{Call, Closed, Host};
use bide_http::{
    Body, Response, Server, consume_whole, defer_close, handler, hold, is_draining, sleep, spawn,
    wait_for_drain,
};

use crate::support::*;

#[test]
fn a_drain_closes_idle_and_unused_connections_and_takes_no_new_ones() {
    let host = plain_host();
    let (unused, idle) = (host.connect(), send(&host, Call::get("/")));
    assert!(!host.is_drained());
    host.drain();
    assert_eq!([unused.closed(), idle.closed()], [Some(Closed::Fully); 2]);
    assert_eq!(host.connect().closed(), Some(Closed::Reset));
    assert!(host.is_drained());
    assert_eq!(host.events(), ["drain-started with 2 open"]);
}

#[test]
fn requests_under_way_finish_and_then_close() {
    for stack in Stack::each() {
        let host = stack.host(|_| Ok(sleep(secs(2)).map(|()| Response::text(""))?));
        let pipelined = send(&host, pipeline(&["/", "/"]));
        let partial = send(&host, "GET / HTTP/1.1\r\n");
        host.drain();
        partial.send("host: a\r\n\r\n");
        host.advance(secs(4));
        assert_eq!(pipelined.reply().header("connection"), None);
        for client in [pipelined, partial] {
            let reply = client.reply();
            assert_eq!(
                (reply.status().as_u16(), reply.header("connection")),
                (200, Some("close"))
            );
            assert!(!host.is_drained());
            client.half_close();
        }
        assert!(host.is_drained());
    }
}

#[test]
fn a_download_that_began_before_the_drain_ends_with_a_staged_close() {
    let whole = || Body::from(pattern(100_000));
    let written = || Body::writer(|out| Ok(out.write_all(&pattern(100_000))?));
    for host in [serving(whole), serving(written)] {
        let client = host.connect();
        client.set_window(1000);
        client.send(Call::get("/"));
        host.drain();
        assert_eq!(client.reply().body(), pattern(100_000));
        client.send(Call::get("/too-late"));
        assert_eq!(
            (client.closed(), client.unread_by_server()),
            (Some(Closed::Half), 0)
        );
    }
}

#[test]
fn a_handler_can_start_a_drain_read_it_and_wait_for_it() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            let before = is_draining();
            if req.path() == "/stop" {
                req.server().drain();
            }
            wait_for_drain()?;
            Ok(Response::text(format!("{before} {}", is_draining())))
        });
        let watcher = send(&host, Call::get("/"));
        assert!(watcher.try_reply().is_none());
        assert_eq!(
            [host.get("/stop").text(), watcher.reply().text()],
            ["false true"; 2]
        );
    }
}

#[test]
fn whatever_still_waits_after_ten_seconds_is_a_503() {
    for stack in Stack::each() {
        let host = Host::new(handler(move |req| match req.path() {
            "/thunk" => stack.awaiting(|_| Ok(sleep(Duration::MAX).map(|()| Response::text(""))?)),
            "/hold" => hold(|req, responder| req.attach(responder)),
            _ => consume_whole(|_, body| Response::bytes(body)),
        }));
        let clients =
            [Call::get("/thunk"), Call::get("/hold"), upload(1)].map(|call| send(&host, call));
        host.drain();
        host.advance(secs(10) - ms(1));
        assert!(clients.iter().all(|client| client.try_reply().is_none()));
        host.advance(ms(1));
        assert!(clients.iter().all(|client| client.reply().status() == 503));
        assert_eq!(
            host.events(),
            ["drain-started with 3 open", "drain-expired with 3 open"]
        );
        host.advance(secs(1));
        assert!(host.is_drained());
    }
}

#[test]
fn a_thunk_can_catch_the_end_of_a_drain_but_not_wait_again() {
    for stack in Stack::each() {
        let host = stack.host_with(Server::new().drain_timeout(secs(1)), |_| {
            Response::text(format!("{:?}", [sleep(secs(9)), sleep(secs(9))]))
        });
        let client = send(&host, Call::get("/"));
        host.drain();
        host.advance(secs(1));
        assert_eq!(client.reply().text(), "[Err(Drained), Err(Drained)]");
    }
}

#[test]
fn a_client_that_does_not_read_cannot_prolong_a_drain() {
    let host = serving(|| pattern(2 << 20).into());
    let client = send(&host, Call::get("/"));
    host.drain();
    host.advance(secs(11));
    assert_eq!(
        (client.closed(), host.is_drained()),
        (Some(Closed::Reset), true)
    );
}

#[test]
fn work_that_outlives_its_client_is_waited_for() {
    for stack in Stack::each() {
        let host = stack.host(|_| {
            sleep(secs(9)).unwrap_err();
            Ok(sleep(secs(3)).map(|()| Response::text(""))?)
        });
        send(&host, Call::get("/")).reset();
        host.drain();
        assert!(!host.is_drained());
        host.advance(secs(3));
        assert!(host.is_drained());
    }
}

#[test]
fn background_tasks_end_when_the_last_connection_has() {
    let notes = Notes::new();
    let host = Host::new(handler(move |_| {
        spawn(move || notes.show(sleep(Duration::MAX)));
        Response::text("")
    }));
    host.get("/");
    host.drain();
    assert_eq!(
        (notes.take(), host.is_drained()),
        (vec!["Err(Drained)".to_owned()], true)
    );
}

#[test]
fn dropping_the_test_host_ends_every_wait() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = stack.host(move |_| {
            notes.show(defer_close(|| sleep(Duration::MAX)));
            Response::text("")
        });
        (0..2500).for_each(|_| send(&host, Call::get("/")).reset());
        drop(host);
        assert_eq!(notes.take(), ["Err(Drained)"; 2500]);
    }
}

#[test]
fn the_last_responses_get_longer_to_leave_the_more_there_are() {
    let host = Host::new(handler(|_| hold(|req, responder| req.attach(responder))));
    let clients: Vec<_> = (0..1000).map(|_| send(&host, Call::get("/"))).collect();
    let slow = &clients[0];
    slow.set_window(1);
    host.drain();
    host.advance(secs(10) + Duration::from_millis(300));
    assert_eq!(slow.reply().status(), 503);
}
